# Model frames. They equal glm()'s, but share the data's columns unless rows must go, and hold
# strings as factors. with_text() gives what others expect.

as_formula <- function(x, home) {
  if (is.character(x)) evaluated(x, stats::as.formula(x, home)) else x
}

# The arguments of a call that are looked up in the data.
row_arguments <- function(call) {
  as.list(call)[match(c("subset", "weights", "etastart", "mustart", "offset"), names(call), 0L)]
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
build_model <- function(formula, data, extras, action, knots = NULL, contrasts = NULL) {
  chosen <- chosen_action(action, data)
  data <- as_data(data, "data")
  terms <- checked_terms(formula, data, extras, action, knots, contrasts)
  smooths <- if (has_smooths(terms)) read_smooths(terms, data) else list()
  model <- evaluate_terms(terms, data, extras, smooths)
  check_lengths(terms, c(model$values, model$extras))
  frame <- with_bases(drop_levels(coded_frame(model, data, chosen)), smooths, knots)
  check_knots(knots, list(attr(frame, "terms")))
  list(frame = frame, variables = without_expressions(model$variables))
}

# A dot stands for the columns of `dot`.
checked_terms <- function(formula, data, extras, action, knots, contrasts, dot = data) {
  if (inherits(formula, "terms")) return(formula)
  formula <- evaluated(quote(formula), stats::as.formula(formula, globalenv()))
  if (!is.null(random_parts(formula, data))) {
    refuse("only the first formula of pirls() takes random effects", "write ordinary terms")
  }
  check_expansion(formula, dot, contrasts, function(formula) {
    build_frame(stats::terms(formula), data, extras, action, knots)
  })
  check_algebra(formula, data)
  evaluated(formula, stats::terms(formula, data = dot))
}

# The terms hold the predictors' expressions, which may be large.
without_expressions <- function(variables) {
  variables$predictors <- lapply(variables$predictors, replace, "expr", NULL)
  variables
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

# Our own na.actions run outside model.frame(), which would copy what they give. They code strings
# as they drop rows.
coded_frame <- function(model, data, action) {
  extras <- model$extras
  text <- which(vapply(model$values, function(x) is.character(x) && is_bare(x), NA))
  text <- text[text > attr(model$terms, "response")]
  class <- attr(action, "drops")
  subset <- if (!is.null(class) && is_plain_subset(extras[["subset"]], model$values)) extras$subset
  if (!is.null(subset)) extras$subset <- NULL
  frame <- assemble_frame(model$terms, model$values, extras, data, if (is.null(class)) action)
  if (!is.null(class)) frame <- drop_incomplete(frame, class, text, subset)
  recast(frame, text, is.character, text_factor)
}

# The frame with change() made to those of the columns `at` that pass a `test`.
recast <- function(frame, at, test, change) {
  columns <- unclass(frame)
  for (k in at) if (test(columns[[k]])) columns[[k]] <- change(columns[[k]])
  `class<-`(columns, oldClass(frame))
}

is_plain_subset <- function(subset, values) {
  rows <- NROW(values[1L][[1L]])
  is_tall(subset) && is.logical(subset) && length(subset) == rows && !anyNA(subset)
}

with_text <- function(frame, text = as.character) {
  classes <- attr(attr(frame, "terms"), "dataClasses")
  recast(frame, which(names(frame) %in% names(classes)[classes == "character"]), is.factor, text)
}

# model.frame() on values that are already there.
assemble_frame <- function(terms, values, extras, data, action) {
  keys <- sprintf("value%d", seq_len(length(values) + length(extras)))
  symbols <- lapply(keys, as.name)
  source <- stats::setNames(c(values, extras), keys)
  if (is.data.frame(data)) attr(source, "row.names") <- .row_names_info(data, 0L)
  lookup <- `attr<-`(terms, "predvars", as.call(c(quote(list), symbols[seq_along(values)])))
  frame <- eval(as.call(c(
    quote(stats::model.frame.default), alist(lookup, source, na.action = action),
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
  for (k in seq_along(frame)) {
    x <- .subset2(frame, k)
    used <- if (is.factor(x)) used_levels(x)
    if (!all(used)) frame[[k]] <- drop_unused(x, used, names(frame)[[k]])
  }
  frame
}

# na.omit() and na.exclude() copy every column and check the row names even when no row goes.
hasten <- function(action) {
  if (is_string(action)) action <- get(action, globalenv(), mode = "function")
  class <- if (identical(action, na.omit)) "omit" else if (identical(action, na.exclude)) "exclude"
  if (is.null(class)) return(action)
  `attr<-`(function(frame) drop_incomplete(frame, class), "drops", class)
}

# The columns at the positions `text` become factors, for which the rows must be in order.
take_rows <- function(frame, rows, text = NULL) {
  shape <- attributes(frame)
  shape$row.names <- if (.row_names_info(frame) < 0L) rows else taken(shape$row.names, rows)
  columns <- lapply(seq_along(frame), function(k) {
    x <- .subset2(frame, k)
    if (k %in% text) text_factor(x, rows) else with_attributes_of(x, taken(x, rows))
  })
  `attributes<-`(columns, shape)
}

# As after an na.action in model.frame(), `part` has those that do not go by row.
with_attributes_of <- function(x, part) {
  for (name in setdiff(names(attributes(x)), c("names", "dim", "dimnames", "tsp"))) {
    value <- attr(x, name)
    if (name == "class") value <- setdiff(value, "ts")
    if (!identical(attr(part, name), value)) attr(part, name) <- value
  }
  part
}

drop_incomplete <- function(frame, class, text = NULL, subset = NULL) {
  if (!is.null(subset)) frame <- take_rows(frame, which(subset), text)
  rows <- gaps(frame)
  if (is.null(rows)) return(frame)
  gone <- structure(rows$gone, names = attr(frame, "row.names")[rows$gone], class = class)
  `attr<-`(take_rows(frame, rows$kept, if (is.null(subset)) text), "na.action", gone)
}

check_rows <- function(frame) {
  if (!nrow(frame)) {
    refuse("there are no rows to fit", "check `data`, `subset` and the missing values", "data")
  }
}

# Missing values that an na.action let through.
check_complete <- function(frame) {
  check_rows(frame)
  row <- gaps(frame)$gone[1L]
  if (is.null(row)) return(invisible())
  refuse(
    "the value is missing", "fill it in, or use na.action = na.omit", "data",
    label_at(row, attr(frame, "row.names")),
    names(frame)[vapply(take_rows(frame, row), anyNA, NA)][[1L]]
  )
}

# The frame with its predictors as the core reads them: strings as factors.
plain_predictors <- function(frame, terms) {
  recast(frame, predictor_positions(terms), is.character, text_factor)
}

# The component `xlevels`, from such a frame.
factor_levels <- function(frame) {
  predictors <- .subset(frame, predictor_positions(attr(frame, "terms")))
  if (length(predictors)) lapply(predictors[vapply(predictors, is.factor, NA)], levels)
}

predictor_positions <- function(terms) {
  positions <- seq_len(length(attr(terms, "variables")) - 1L)
  positions[positions > attr(terms, "response")]
}
