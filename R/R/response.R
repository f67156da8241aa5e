# The response, the prior weights and the offset, as the core takes them.

# Rows are matched by position, which is not meant for the same names in another order. Rows that
# are only numbered may have been numbered anew.
check_row_order <- function(given, row_names, name) {
  if (is.null(given) || length(given) != length(row_names)) return(invisible())
  if (is.integer(row_names) && !is.unsorted(row_names)) return(invisible())
  row_names <- as.character(row_names)
  if (!identical(given, row_names) && setequal(given, row_names)) {
    refuse(
      sprintf("%s has the rows' names in another order", name),
      "order it like the rows, or unname() it to match them by position"
    )
  }
}

# Doubles, or with `whole` also integers or logicals, which the core reads without a copy.
as_numbers <- function(x, name, rows, row_names = NULL, whole = FALSE) {
  if (is.null(x)) return(NULL)
  check_numbers(x, gsub("`", "", name), row_names)
  check_row_order(names(x), row_names, name)
  x <- as_plain(x)
  if (!is.numeric(x) && !is.logical(x) && !inherits(x, "difftime")) {
    refuse(sprintf("%s is of class %s", name, class(x)[[1L]]), "give numbers", "data")
  }
  if (length(x) != rows) {
    refuse(sprintf("%s has %d values for %d rows", name, length(x), rows), "give one for each row")
  }
  if (whole && all(oldClass(x) == "AsIs")) `attributes<-`(x, NULL) else as.double(x)
}

# A list of `y`, `weights` and `offset`. A two-column response with weights also has `trials`.
as_response <- function(y, weights, offset, spec, design) {
  rows <- design$rows
  numbers <- function(x, name) as_numbers(x, name, rows, design$row_names)
  response <- list(weights = numbers(weights, "`weights`"), offset = numbers(offset, "`offset`"))
  if (is.null(y)) refuse_no_response()
  if (inherits(y, "Surv")) refuse_censored()
  if (is.factor(y)) check_text(y, NULL, design$row_names, least = 2L)
  if (is.character(y)) {
    check_numbers(y, NULL, design$row_names)
    refuse("the response holds strings", "make it numeric, logical or a factor", "data")
  }
  if (!is.null(spec$own)) return(own_response(y, response, spec$own, rows))
  if (is.factor(y) || NCOL(y) > 1L) check_binomial(y, spec)
  if (is.factor(y)) y <- unclass(y) != 1L
  if (NCOL(y) == 2L) return(add_counts(response, plain_matrix(y), design))
  response$y <- as_numbers(y, "the response", rows, design$row_names, whole = TRUE)
  response
}

check_binomial <- function(y, spec) {
  if (NCOL(y) > 2L || !(is.null(spec$name) || call_core("describe", family = spec)$takes_trials)) {
    refuse(
      if (is.factor(y)) "the response is a factor" else "the response has several columns",
      "give one column of numbers; a binomial model also takes a factor or two columns of counts",
      "data"
    )
  }
}

add_counts <- function(response, counts, design) {
  check_row_order(rownames(counts), design$row_names, "the response")
  column <- function(k) as_numbers(counts[, k], "the response", design$rows)
  made <- call_core(
    "from_counts",
    design = design, successes = column(1L), failures = column(2L), repeats = response$weights
  )
  if (is.null(response$weights)) made$trials <- NULL
  replace(response, names(made), made)
}

frame_response <- function(frame) if (attr(attr(frame, "terms"), "response")) frame[[1L]]

# The design and the response of a model frame.
frame_inputs <- function(frame, spec, contrasts, names = NULL) {
  design <- frame_design(attr(frame, "terms"), frame, contrasts, names)
  y <- frame_response(frame)
  list(
    design = design,
    response = as_response(y, stats::model.weights(frame), stats::model.offset(frame), spec, design)
  )
}

refuse_no_response <- function() {
  refuse("the model has no response", "put one on the left of the formula")
}
