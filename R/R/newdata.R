# The model frame of new rows. Each row's variables come from that row alone, and from columns of
# the types that were fitted.

# For a fit, a path or many models. With `offset`, that argument of the call is evaluated too.
checked_frame <- function(fit, newdata, action = na.pass, offset = TRUE) {
  newdata <- as_data(newdata, "newdata")
  known <- core_of(fit)$variables %||% former_variables(fit)
  terms <- stats::delete.response(fit$terms)
  with_expr <- function(record, expr) replace(record, "expr", list(record$expr %||% expr))
  records <- Map(with_expr, known$predictors, as.list(attr(terms, "predvars"))[-1L])
  records <- c(records, if (offset) known$offset)
  scope <- new_scope(newdata, environment(terms))
  scope$env <- new.env(parent = scope$env)
  # A vector from elsewhere belongs to the fitted rows, and so serves for the same data alone.
  same <- !is.null(known$marks) && !is.null(marked_columns(newdata, known$marks))
  values <- lapply(records, new_values, scope, same)

  rows <- if (is.data.frame(newdata)) nrow(newdata) else NROW(values[1L][[1L]])
  blank <- vapply(values, function(x) is.logical(x) && all(is.na(x)), NA)
  for (k in which(blank)) {
    if (deparse1(records[[k]]$written) %in% names(fit$xlevels)) mode(values[[k]]) <- "character"
  }
  for (record in records[vapply(values, NROW, 0) != rows]) refuse_tied(record)
  predictors <- seq_along(values) <= length(known$predictors)
  extras <- stats::setNames(values[!predictors], rep("offset", sum(!predictors)))
  tryCatch(
    {
      frame <- assemble_frame(terms, values[predictors], extras, newdata, action)
      for (name in names(fit$xlevels)) {
        frame[[name]] <- with_fitted_levels(frame[[name]], fit$xlevels[[name]], name)
      }
      stats::.checkMFClasses(attr(terms, "dataClasses"), frame)
      frame
    },
    simpleError = function(e) {
      refuse(conditionMessage(e), "give `newdata` the types and levels that were fitted", "data")
    }
  )
}

# What model.frame() does with `xlev`. A variable of another type is left to the check of types.
with_fitted_levels <- function(x, levels, name) {
  if (!is_text(x)) return(x)
  if (is.character(x)) {
    return(by_distinct(x, function(x) with_fitted_levels(factor(x, unique(x)), levels, name)))
  }
  codes <- if (identical(levels(x), levels)) seq_along(levels) else match(levels(x), levels)
  new <- levels(x)[is.na(codes) & used_levels(x)]
  if (length(new)) stop("factor ", name, " has new ", listing("level", new))
  if (anyNA(levels)) return(factor(x, levels, exclude = NULL))
  if (identical(levels(x), levels)) `attr<-`(x, "contrasts", NULL) else recoded(x, codes, levels)
}

# Format 1 recorded nothing of its variables. They are learned again if the data are at hand.
former_variables <- function(fit) {
  terms <- fit$terms
  offset <- as.list(fit$call)[intersect("offset", names(fit$call))]
  learned <- if (inherits(fit, "pirls") && is.null(fit$core$bases) && !is.null(fit$call$data)) {
    tryCatch(
      suppressWarnings(evaluate_terms(terms, fit$data, offset)$variables),
      error = function(e) NULL
    )
  }
  unknown <- function(expr) list(written = expr, expr = expr, tied = FALSE)
  learned %||% list(
    predictors = lapply(as.list(attr(stats::delete.response(terms), "predvars"))[-1L], unknown),
    offset = lapply(offset, unknown)
  )
}

refuse_tied <- function(record) {
  refuse(
    sprintf("%s has values that belong to the fitted rows", deparse(record$written, nlines = 1L)),
    "put them in a column of the data and of `newdata`, and use its bare name in the model", "data"
  )
}

new_values <- function(record, scope, same) {
  absent <- setdiff(record$inputs, names(scope$data))
  if (record$tied || length(absent)) {
    if (same && !is.null(record$mark)) {
      value <- evaluate_variable(record$expr, scope)$value
      return(if (identical(marks(list(value)), record$mark)) value else changed())
    }
    if (record$tied || !identical(record$reads, record$inputs)) refuse_tied(record)
    refuse("`newdata` does not have it", "add it there", "data", column = absent[[1L]])
  }
  bare <- is.symbol(record$written)
  for (name in names(record$types)) {
    assign(name, as_fitted_type(scope$data[[name]], record$types[[name]], name, bare), scope$env)
  }
  node <- evaluate_variable(record$expr, scope)
  check_new_levels(record, node$value, scope)
  check_own_row(record, node, scope)
  rm(list = names(record$types), envir = scope$env)
  node$value
}

# A function may look at other rows only for some values, as one that fills gaps does.
check_own_row <- function(record, node, scope) {
  scope$rows <- NROW(node$value)
  inputs <- record$inputs %||% intersect(free_names(record$expr), names(scope$data))
  if (is.null(record$opaque) && !length(inputs)) refuse_tied(record)
  node[c("expr", "inputs")] <- list(record$expr, inputs)
  node$opaque <- record$opaque %||% is.call(record$expr)
  depends <- if (is.null(record$input_marks)) {
    length(inputs) && depends_on_other_rows(node, scope)
  } else {
    !identical(marks(mget(inputs, scope$env, inherits = TRUE)), record$input_marks)
  }
  if (depends) {
    refuse(
      sprintf("%s at one row depends on the other rows", deparse1(record$written)),
      "compute it as a column of the data and of `newdata`", "data"
    )
  }
}

# A new level may be compared with others, but it has no code.
check_new_levels <- function(record, value, scope) {
  for (name in names(Filter(is.factor, record$types))) {
    x <- scope$env[[name]]
    fitted <- levels(record$types[[name]])
    if (nlevels(x) == length(fitted)) next
    shifted <- factor(x, append(levels(x), strrep("?", max(nchar(levels(x))) + 1L), length(fitted)))
    other <- evaluate_variable(record$expr, new_scope(stats::setNames(list(shifted), name),
                                                      scope$env))
    if (!identical(comparable(other$value), comparable(value))) with_levels(x, fitted, name)
  }
}
