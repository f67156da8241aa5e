# Model frames. They equal glm()'s, but share the data's columns unless rows must go.

as_formula <- function(x, home) {
  if (is.character(x)) evaluated(x, stats::as.formula(x, home)) else x
}

# The arguments of a call that are looked up in the data.
row_arguments <- function(call) {
  as.list(call)[intersect(c("subset", "weights", "etastart", "mustart", "offset"), names(call))]
}

as_data <- function(data, name) {
  if (is.object(data) && !is.data.frame(data) && !is.environment(data)) data <- as.data.frame(data)
  if (!is.null(data) && !is.list(data) && !is.environment(data)) {
    refuse(sprintf("`%s` is not a data frame, a list or an environment", name), "give a data frame")
  }
  data
}

# `extras` holds the unevaluated `subset`, `weights` and the like. `action` is a list that holds
# the na.action, or is empty for the default.
build_frame <- function(formula, data, extras, action, knots = NULL) {
  build_model(formula, data, extras, action, knots)$frame
}

# The `frame`, and the record of its `variables` that checked_frame() needs.
build_model <- function(formula, data, extras, action, knots = NULL) {
  action <- chosen_action(action, data)
  data <- as_data(data, "data")
  if (!inherits(formula, "terms")) {
    formula <- evaluated(quote(formula), stats::as.formula(formula, globalenv()))
    check_algebra(formula, data)
  }
  terms <- evaluated(formula, stats::terms(formula, data = data))
  plain <- function(terms, given = list()) {
    model <- evaluate_terms(terms, data, extras, given)
    check_lengths(terms, c(model$values, model$extras))
    frame <- assemble_frame(model$terms, model$values, model$extras, data, action)
    list(frame = drop_levels(frame), variables = model$variables)
  }
  model <- if (has_smooths(terms)) smooth_model(terms, data, knots, plain) else plain(terms)
  check_knots(knots, attr(model$frame, "terms"))
  # The terms hold the predictors' expressions, which may be large.
  model$variables$predictors <- lapply(model$variables$predictors, replace, "expr", NULL)
  model
}

# `values` are those of the variables, and then the named ones of the call's arguments.
check_lengths <- function(terms, values) {
  rows <- vapply(values, NROW, 0)
  written <- as.list(attr(terms, "variables"))[-1L]
  name <- function(k) if (k > length(written)) names(values)[[k]] else deparse1(written[[k]])
  for (k in which(rows != rows[1L])) {
    if (name(k) == "subset" || k > length(written) && is.null(values[[k]])) next
    refuse(
      sprintf("%s has %.0f values, but %s has %.0f", name(k), rows[[k]], name(1L), rows[[1L]]),
      "give each a value for every row", "data"
    )
  }
}

# model.frame() on values that are already there.
assemble_frame <- function(terms, values, extras, data, action, xlev = NULL) {
  keys <- sprintf("value%d", seq_len(length(values) + length(extras)))
  symbols <- lapply(keys, as.name)
  source <- stats::setNames(c(values, extras), keys)
  if (is.data.frame(data)) attr(source, "row.names") <- .row_names_info(data, 0L)
  lookup <- structure(terms, predvars = as.call(c(quote(list), symbols[seq_along(values)])))
  frame <- eval(as.call(c(
    quote(stats::model.frame), alist(lookup, source, na.action = action, xlev = xlev),
    stats::setNames(symbols[length(values) + seq_along(extras)], names(extras))
  )))
  attr(attr(frame, "terms"), "predvars") <- attr(terms, "predvars")
  frame
}

chosen_action <- function(action, data) {
  if (length(action)) return(hasten(action[[1L]]))
  own <- attr(data, "na.action")
  hasten(if (is.null(own) || is.numeric(own)) getOption("na.action", na.fail) else own)
}

drop_levels <- function(frame) {
  for (k in which(vapply(frame, is.factor, NA))) {
    frame[[k]] <- drop_unused(frame[[k]], names(frame)[[k]])
  }
  frame
}

# na.omit() and na.exclude() copy every column and check the row names even when no row goes.
hasten <- function(action) {
  if (is_string(action)) action <- get(action, globalenv(), mode = "function")
  if (identical(action, na.omit)) return(function(frame) drop_incomplete(frame, "omit"))
  if (identical(action, na.exclude)) return(function(frame) drop_incomplete(frame, "exclude"))
  action
}

# Which rows have a missing value, or NULL if none has.
incomplete_rows <- function(frame) {
  holed <- vapply(frame, function(x) anyNA(if (is.factor(x)) unclass(x) else x), NA)
  if (any(holed)) !stats::complete.cases(frame[holed])
}

take_rows <- function(frame, rows) {
  shape <- attributes(frame)
  shape$row.names <- shape$row.names[rows]
  taken <- lapply(frame, rows_of, rows)
  attributes(taken) <- shape
  taken
}

drop_incomplete <- function(frame, class) {
  incomplete <- incomplete_rows(frame)
  if (is.null(incomplete)) return(frame)
  gone <- which(incomplete)
  names(gone) <- attr(frame, "row.names")[gone]
  structure(take_rows(frame, which(!incomplete)), na.action = structure(gone, class = class))
}

drop_unused <- function(x, name) {
  used <- tabulate(x, nlevels(x)) > 0L
  if (all(used)) return(x)
  if (!is.null(attr(x, "contrasts"))) {
    warning(sprintf("factor %s has unused levels, so its contrasts are dropped", name),
            call. = FALSE)
  }
  structure(cumsum(used)[x], names = names(x), levels = levels(x)[used], class = class(x))
}

check_rows <- function(frame) {
  if (!nrow(frame)) {
    refuse("there are no rows to fit", "check `data`, `subset` and the missing values", "data")
  }
}

# Missing values that an na.action let through.
check_complete <- function(frame) {
  check_rows(frame)
  incomplete <- incomplete_rows(frame)
  if (is.null(incomplete)) return(invisible())
  row <- which.max(incomplete)
  refuse(
    "the value is missing", "fill it in, or use na.action = na.omit", "data",
    row.names(frame)[[row]], names(frame)[vapply(take_rows(frame, row), anyNA, NA)][[1L]]
  )
}

# The frame with its predictors as the core reads them: strings as factors.
plain_predictors <- function(frame, terms) {
  for (k in setdiff(seq_len(length(attr(terms, "variables")) - 1L), attr(terms, "response"))) {
    if (is.character(frame[[k]])) frame[[k]] <- factor(frame[[k]])
  }
  frame
}
