# One fit by the core, as the part of a glm object that needs no formula.

# `inputs` holds a design and a response; `spec` is the core's description of `family`.
fit_inputs <- function(inputs, family, spec, settings, intercept, start = NULL, restraints = NULL) {
  design <- inputs$design
  check_ordinary(spec, "glm()")
  if (!length(design$names)) restraints <- NULL
  spec <- spec_for_rows(
    spec, family, inputs$response$y, inputs$response$weights,
    smoothed = length(restraints$smooths) > 0L
  )
  from <- function(start) {
    core_fit(design, inputs$response, spec, settings, intercept, start, restraints)
  }
  result <- from_start(from, inputs, family, settings, start, restraints$penalty)
  fit <- with_restraints(new_fit(result, design, family, spec, settings), result, restraints)
  fit$tied <- tied_names(result$tied, design)
  if (!is.nan(result$theta) && !"theta" %in% names(spec$params)) fit <- with_theta(fit, result)
  if (is.null(spec$own)) follow_r_conventions(fit) else with_own_results(fit, inputs, intercept)
}

# Another `routine` takes the same model, and what else it needs in the dots.
core_fit <- function(design, response, spec, settings, intercept, start, restraints,
                     routine = "fit", ...) {
  call_core(
    routine, ...,
    design = design, family = spec, y = response$y, weights = response$weights,
    offset = response$offset, intercept = intercept, start = start,
    penalty = restraints$penalty$matrix, diagonal_penalty = restraints$penalty$diagonal,
    penalty_columns = if (length(restraints$penalty$columns)) restraints$penalty$columns - 1L,
    smooths = restraints$smooths, lower = restraints$lower,
    upper = restraints$upper, select = enum(settings$select, criteria, "select"),
    counts_selection = isTRUE(restraints$counts_selection),
    defers_edf = isTRUE(design$defers_edf) && is.null(spec$own),
    firth = settings$firth && length(design$names),
    maxit = settings$maxit, tolerance = settings$tolerance,
    backend = enum(settings$backend, backends, "backend"),
    curvature = enum(settings$curvature, curvatures, "curvature"),
    method = enum(settings$solver %||% "auto", solvers, "solver"), trials = response$trials,
    trace = if (settings$trace) tracer()
  )
}

# The tied coefficients of numeric columns, or NULL. Those of the constant and of a factor are
# always relative to the levels that have none.
tied_names <- function(tied, design) {
  tied <- which(tied[seq_along(design$names)])
  if (!length(tied)) return(NULL)
  tied <- tied[is_numeric_column(design, tied) & !is_intercept(design)[tied]]
  if (length(tied)) design$names[tied]
}

nan_to_na <- function(x) replace(x, is.nan(x), NA)
tidy_count <- function(x) if (isTRUE(x == trunc(x))) as.integer(x) else x

new_fit <- function(result, design, family, spec, settings) {
  note_backend(result$backend)
  coefficients <- stats::setNames(nan_to_na(result$coef[seq_along(design$names)]), design$names)
  core <- new_core(
    bytes = result$bytes, spec = spec, settings = settings,
    coefficients = coefficients, rows = design$rows, observations = result$observations,
    loglik = nan_to_na(result$loglik), df_loglik = result$df_loglik, df_test = result$df_test,
    dispersion = result$dispersion, observed = result$observed, eliminated = result$eliminated
  )
  if (isTRUE(result$iterative)) core$wide <- wide_columns(design)
  structure(class = "pirls", list(
    coefficients = coefficients, rank = result$rank, family = family, deviance = result$deviance,
    aic = nan_to_na(result$aic), null.deviance = result$null_deviance, iter = result$iterations,
    df.residual = tidy_count(result$df_residual), df.null = tidy_count(result$df_null),
    converged = result$outcome %in% c("converged", "boundary"),
    boundary = result$outcome == "boundary", outcome = result$outcome, advice = result$advice,
    flagged_rows = (design$row_names %||% seq_len(design$rows))[result$flagged],
    dispersion = result$dispersion, pearson_dispersion = result$pearson_dispersion,
    edf = result$edf, objective = result$objective, backend = result$backend,
    backend_reason = result$backend_reason, passes = result$passes, core = core
  ))
}

# The names are those of MASS::glm.nb(). The fit's family is the one at the estimate.
with_theta <- function(fit, result) {
  fit$theta <- result$theta
  fit$SE.theta <- result$theta_se # nolint: object_name_linter.
  fit$twologlik <- 2 * result$loglik
  spec <- fit$core$spec
  spec$params[["theta"]] <- result$theta
  fit$family <- new_family(spec)
  fit
}

# Where glm() reports on an R family otherwise than the core does on its own.
follow_r_conventions <- function(fit) {
  spec <- fit$core$spec
  if (isFALSE(spec$likelihood)) fit$core$loglik <- fit$aic <- NA_real_
  if (isTRUE(spec$pearson)) {
    fit$dispersion <- fit$pearson_dispersion
    fit$core$df_test <- fit$df.residual
  }
  fit
}

check_singular <- function(fit, ok) {
  aliased <- names(which(is.na(fit$coefficients)))
  if (!as_flag(ok, "singular.ok") && length(aliased)) {
    refuse(
      "the fit is singular, as this column depends on earlier ones",
      "drop it, or use singular.ok = TRUE", "data", column = aliased[[1L]]
    )
  }
}
