# The solver's settings, from `control` and from the arguments that glm() also gathers there.

# `epsilon` is accepted for glm.control()'s sake and unused: the core has its own stopping rule.
default_settings <- list(
  backend = "auto", curvature = "auto", maxit = 200L, tolerance = 0, trace = FALSE, epsilon = NULL
)

as_settings <- function(control) {
  given <- names(control) %||% character(length(control))
  known <- pmatch(given, names(default_settings), duplicates.ok = TRUE)
  if (anyNA(known)) {
    refuse(
      sprintf("`%s` is not a setting", given[is.na(known)][[1L]]),
      paste("use", toString(names(default_settings)))
    )
  }
  settings <- default_settings
  settings[known] <- control
  enum(settings$backend, backends, "backend")
  if (!is_number(settings$tolerance)) {
    refuse("`tolerance` is not a number", "give one such as 1e-8, or 0 for the default")
  }
  settings$maxit <- as_count(settings$maxit, "maxit", least = 1L)
  settings$trace <- as_flag(settings$trace, "trace")
  settings
}

# The core reports before every pass; this speaks once an iteration.
tracer <- function() {
  last <- -1
  function(iteration, objective) {
    if (iteration == last || is.na(objective)) return()
    last <<- iteration
    message(sprintf("Iteration %.0f: objective %.10g", iteration, objective))
  }
}

as_start <- function(start, names) {
  if (is.null(start)) return(NULL)
  if (!is.numeric(start) || length(start) != length(names)) {
    refuse(
      sprintf("`start` is not %d numbers", length(names)),
      paste("give one for each of the", listing("column", names) %||% "columns")
    )
  }
  # The coefficients of an earlier fit are a fair start, aliased or separated ones included.
  if (length(start)) replace(as.double(start), !is.finite(start), 0)
}

as_penalty <- function(penalty, names) {
  if (is.null(penalty)) return(NULL)
  size <- length(names)
  if (length(dim(penalty)) == 2L) penalty <- as.matrix(penalty)
  if (!is.numeric(penalty) || !identical(dim(penalty), c(size, size))) {
    refuse(
      sprintf("`penalty` is not a numeric matrix of %d by %d", size, size),
      "give it a row and a column for each coefficient, the intercept included"
    )
  }
  order <- match(names, colnames(penalty) %||% names)
  if (anyNA(order)) {
    refuse(
      sprintf("`penalty` has column names, but none is `%s`", names[is.na(order)][[1L]]),
      "name its columns after the coefficients, or remove the names"
    )
  }
  if (!is.null(colnames(penalty))) penalty <- penalty[order, order]
  matrix(as.double(penalty), size, size, dimnames = list(names, names))
}
