# The solver's settings, from `control` and from the arguments that glm() also gathers there.

# `epsilon` is accepted for glm.control()'s sake and unused: the core has its own stopping rule.
default_settings <- list(
  backend = "auto", curvature = "auto", maxit = 200L, tolerance = 0, trace = FALSE, firth = FALSE,
  select = "reml", epsilon = NULL
)

as_settings <- function(control, allowed = names(default_settings)) {
  given <- names(control) %||% character(length(control))
  known <- allowed[pmatch(given, allowed, duplicates.ok = TRUE)]
  if (anyNA(known)) {
    refuse(
      sprintf("`%s` is not an argument or a setting", given[is.na(known)][[1L]]),
      paste("see the help page; the settings are", toString(allowed))
    )
  }
  settings <- default_settings
  settings[known] <- control
  if (is_string(settings$select)) settings$select <- tolower(settings$select)
  settings$firth <- as_flag(settings$firth, "firth")
  enum(settings$backend, backends, "backend")
  settings$tolerance <- as_number(settings$tolerance, "tolerance")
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
