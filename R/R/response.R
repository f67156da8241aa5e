# The response, the prior weights and the offset, as the core takes them.

as_numbers <- function(x, name, rows) {
  if (is.null(x)) return(NULL)
  if (!is.numeric(x) && !is.logical(x) && !inherits(x, "difftime")) {
    refuse(sprintf("%s is of class %s", name, class(x)[[1L]]), "give numbers", "data")
  }
  if (length(x) != rows) {
    refuse(sprintf("%s has %d values for %d rows", name, length(x), rows), "give one for each row")
  }
  as.double(x)
}

# A list of `y`, `weights` and `offset`. A two-column response with weights also has `trials`.
as_response <- function(y, weights, offset, spec, design) {
  rows <- design$rows
  response <- list(
    weights = as_numbers(weights, "`weights`", rows), offset = as_numbers(offset, "`offset`", rows)
  )
  if (is.null(y)) refuse("the model has no response", "put one on the left of the formula")
  if (is.character(y)) {
    refuse("the response holds strings", "make it numeric, logical or a factor", "data")
  }
  if (is.factor(y) || NCOL(y) > 1L) check_binomial(y, spec)
  if (is.factor(y)) y <- unclass(y) != 1L
  if (NCOL(y) == 2L) return(add_counts(response, y, design))
  response$y <- as_numbers(y, "the response", rows)
  response
}

check_binomial <- function(y, spec) {
  if (NCOL(y) > 2L || !(spec$name %||% "binomial") %in% c("binomial", "quasibinomial")) {
    refuse(
      if (is.factor(y)) "the response is a factor" else "the response has several columns",
      "give one column of numbers; a binomial model also takes a factor or two columns of counts",
      "data"
    )
  }
}

add_counts <- function(response, counts, design) {
  successes <- as_numbers(counts[, 1L], "the response", design$rows)
  trials <- successes + as_numbers(counts[, 2L], "the response", design$rows)
  negative <- which(successes < 0 | trials < successes)
  if (length(negative)) {
    refuse(
      "a count is negative", "give the numbers of successes and of failures", "data",
      label_at(negative[[1L]], design$row_names)
    )
  }
  response$y <- replace(successes / trials, trials == 0, 0)
  if (!is.null(response$weights)) response$trials <- trials
  response$weights <- (response$weights %||% 1) * trials
  response
}

frame_response <- function(frame) if (attr(attr(frame, "terms"), "response")) frame[[1L]]

# The design and the response of a model frame.
frame_inputs <- function(frame, spec, contrasts) {
  design <- frame_design(attr(frame, "terms"), frame, contrasts)
  y <- frame_response(frame)
  list(
    design = design,
    response = as_response(y, stats::model.weights(frame), stats::model.offset(frame), spec, design)
  )
}
