# Model frames. They equal glm()'s, but share the data's columns unless rows must go.

as_formula <- function(x, home) if (is.character(x)) stats::as.formula(x, home) else x

# The arguments of a call that are looked up in the data.
row_arguments <- function(call) {
  as.list(call)[intersect(c("subset", "weights", "etastart", "mustart", "offset"), names(call))]
}

# `extras` holds the unevaluated `subset`, `weights` and the like. `action` is a list that holds
# the na.action, or is empty for the default.
build_frame <- function(formula, data, extras, action, knots = NULL) {
  action <- chosen_action(action, data)
  plain <- function(formula) {
    request <- as.call(c(
      quote(stats::model.frame),
      list(formula = quote(formula), data = quote(data), na.action = quote(action)), extras
    ))
    drop_levels(eval(request, list(formula = formula, data = data, action = action)))
  }
  if (has_smooths(formula)) smooth_frame(formula, data, knots, plain) else plain(formula)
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
  taken <- lapply(frame, function(x) if (length(dim(x)) == 2L) x[rows, , drop = FALSE] else x[rows])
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

# The frame with its predictors as the core reads them: strings as factors, and bit64's integers,
# whose bits are stored in doubles, as numbers.
plain_predictors <- function(frame, terms) {
  for (k in setdiff(seq_len(length(attr(terms, "variables")) - 1L), attr(terms, "response"))) {
    if (is.character(frame[[k]])) frame[[k]] <- factor(frame[[k]])
    if (inherits(frame[[k]], "integer64")) frame[[k]] <- as.double(frame[[k]])
  }
  frame
}

# add1() also calls this, on a bare list of a call and its terms.
model.frame.pirls <- function(formula, ...) {
  changes <- list(...)
  changes <- changes[intersect(names(changes), c("data", "subset", "na.action"))]
  kept <- .subset2(formula, "model")
  if (!length(changes) && !is.null(kept)) return(kept)

  request <- formula$call
  request[[1L]] <- quote(pirls::pirls)
  request[names(changes)] <- changes
  # Fitted bases are not defined on the rows that `subset` left out, so those are built again.
  rebuilt <- !length(changes) && !is.null(.subset2(formula, "core")$bases)
  request$formula <- if (rebuilt) stats::formula(formula$terms) else formula$terms
  request$method <- "model.frame"
  frame <- eval(request, environment(formula$terms))
  if (!length(changes) && !is.null(.subset2(formula, "core"))) check_unchanged(formula, frame)
  frame
}

# A number that changes when rows change places, as the deviance does not.
order_mark <- function(residuals) sum(residuals * cos(seq_along(residuals)))

# A fit that keeps no frame finds its data by name, and must not answer from other data.
check_unchanged <- function(fit, frame) {
  fit$model <- frame
  slack <- 1e-7 * fit$deviance + 1e-12 * max(fit$null.deviance, 0, na.rm = TRUE)
  residuals <- if (nrow(frame) == fit$core$rows) {
    tryCatch(diagnose(fit, "deviance"), pirls_error_argument = function(e) NULL)
  }
  same <- !is.null(residuals) && isTRUE(all(
    abs(sum(residuals^2) - fit$deviance) <= slack,
    abs(order_mark(residuals) - fit$core$order_mark) <= sqrt(slack)
  ))
  if (!same) {
    refuse(
      "the data have changed since this fit, which does not keep them",
      "restore the data, or fit again with model = TRUE", "data"
    )
  }
}
