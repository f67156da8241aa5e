# The model frame of new rows. Each row's variables come from that row alone, and from columns of
# the types that were fitted.

# For a fit, a path or many models. With `offset`, that argument of the call is evaluated too.
checked_frame <- function(fit, newdata, action = na.pass, offset = TRUE) {
  newdata <- as_data(newdata, "newdata")
  known <- core_of(fit)$variables %||% former_variables(fit)
  terms <- stats::delete.response(fit$terms)
  records <- c(known$predictors, if (offset) known$offset)
  scope <- new_scope(newdata, environment(terms))
  scope$env <- new.env(parent = scope$env)
  # A vector from elsewhere belongs to the fitted rows, and so serves for the same data alone.
  same <- !is.null(known$marks) && !is.null(marked_columns(newdata, known$marks))
  values <- lapply(records, new_values, scope, same)

  rows <- if (is.data.frame(newdata)) nrow(newdata) else NROW(values[1L][[1L]])
  for (record in records[vapply(values, NROW, 0) != rows]) refuse_tied(record)
  predictors <- seq_along(values) <= length(known$predictors)
  extras <- stats::setNames(values[!predictors], rep("offset", sum(!predictors)))
  tryCatch(
    {
      frame <- assemble_frame(terms, values[predictors], extras, newdata, action, fit$xlevels)
      stats::.checkMFClasses(attr(terms, "dataClasses"), frame)
      frame
    },
    simpleError = function(e) {
      refuse(conditionMessage(e), "give `newdata` the types and levels that were fitted", "data")
    }
  )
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

type_of <- function(x) {
  timed <- intersect(c("Date", "POSIXt", "difftime"), class(x))
  if (length(timed)) return(timed[[1L]])
  if (is.factor(x)) "factor" else if (is.numeric(x)) "numeric" else typeof(x)
}

# `x` in the type of `fitted`, where that loses nothing. A `bare` variable is held to its type as
# glm() holds it, and one inside an expression is converted.
as_fitted_type <- function(x, fitted, name, bare) {
  if (is.logical(x) && is.null(dim(fitted)) && all(is.na(x))) return(fitted[rep(NA, length(x))])
  if (!is.null(dim(fitted))) return(as_fitted_columns(x, colnames(fitted), name))
  same <- type_of(x) == type_of(fitted)
  held <- if (same || !bare) convert_type(x, fitted, name)
  if (is.null(held) || !same && any(is.na(held) & !is.na(x))) {
    refuse(
      sprintf(
        "it was fitted with type \"%s\" but type \"%s\" was supplied", type_of(fitted), type_of(x)
      ),
      "give it the type that it had in the data", "data", column = name
    )
  }
  held
}

# NULL, or missing values, where it cannot be done.
convert_type <- function(x, fitted, name) {
  from <- type_of(x)
  text <- from %in% c("factor", "character")
  switch(type_of(fitted),
    numeric = if (text || from %in% c("numeric", "logical")) as_fitted_numbers(x, fitted, text),
    logical = if (from == "numeric") c(FALSE, TRUE)[match(as_plain(x), 0:1)] else if (text) {
      as.logical(as.character(x))
    } else if (from == "logical") x,
    character = as.character(as_labels(x)),
    factor = as_fitted_factor(x, fitted, name),
    Date = if (text) as.Date(as.character(x), "%Y-%m-%d") else if (from == "Date") x,
    POSIXt = if (from == "POSIXt") structure(as.POSIXct(x), tzone = attr(fitted, "tzone")),
    difftime = if (from == "difftime") `units<-`(x, units(fitted)),
    if (from == type_of(fitted)) x
  )
}

as_fitted_numbers <- function(x, fitted, text) {
  if (identical(class(x), class(fitted))) return(x)
  if (text) {
    labels <- as.character(x)
    x <- suppressWarnings(as.double(labels))
    if (is_long(fitted) && all(grepl("^-?[0-9]+$", labels) | is.na(labels))) {
      return(bit64::as.integer64(labels))
    }
  }
  if (is_long(x) && (is_long(fitted) || !is_whole(as_plain(x), 2^53 - 1))) return(x)
  x <- as_plain(x)
  if (is_long(fitted)) return(if (is_whole(x, 2^62)) bit64::as.integer64(x) else x)
  whole <- is.integer(fitted) && is_whole(x, .Machine$integer.max)
  `storage.mode<-`(x, if (whole) "integer" else "double")
}

as_fitted_factor <- function(x, fitted, name) {
  labels <- as.character(as_labels(x))
  new <- if (!is.ordered(fitted)) setdiff(labels, c(levels(fitted), NA))
  structure(with_levels(labels, c(levels(fitted), new), name), class = class(fitted))
}

# Columns are matched by name if both matrices have names.
as_fitted_columns <- function(x, names, name) {
  given <- colnames(x)
  if (is.null(names) || is.null(given) || identical(given, names)) return(x)
  if (anyDuplicated(names) || !all(table(factor(given, names)) == 1L)) {
    refuse(
      sprintf("`%s` does not have the columns that were fitted", name),
      paste("give it the", listing("column", sprintf("`%s`", names))), "data"
    )
  }
  x[, match(names, given), drop = FALSE]
}
