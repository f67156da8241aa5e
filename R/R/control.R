# The solver's settings, from `control` and from the arguments that glm() also gathers there.

# The core iterates to the optimum, which meets any `epsilon` of glm.control().
default_settings <- list(
  backend = "auto", curvature = "auto", maxit = 200L, tolerance = 0, trace = FALSE, firth = FALSE,
  select = "reml", solver = "auto", epsilon = 1e-8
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
  enum(settings$solver, solvers, "solver")
  settings$tolerance <- as_number(settings$tolerance, "tolerance")
  if (as_number(settings$epsilon, "epsilon") <= 0) {
    refuse("`epsilon` is not positive", "give a positive number, or leave it out")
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
