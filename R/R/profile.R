# Profiles of the likelihood, and confidence intervals.

# Before R 4.4 the profile methods for glm are in MASS.
profile_method <- function(generic) {
  glm_method(generic, if (getRversion() < "4.4") "MASS" else "stats")
}

profile.pirls <- function(fitted, which = seq_along(fitted$coefficients), ...) {
  method <- profile_method("profile")
  check_arguments(method)
  if (is_restrained(fitted)) {
    refuse("a penalized or bounded fit is not profiled", "use confint() for Wald intervals")
  }
  which <- coefficient_positions(which, fitted, "which")
  if (is_firth(fitted)) return(firth_profile(fitted, which, ...))
  which <- which[!is.infinite(fitted$coefficients[which])]
  fitted$model <- model.frame(fitted)
  tryCatch(
    with_stand_ins(method, list(glm.fit = refitter(fitted)))(fitted, which = which, ...),
    pirls_error_start = function(e) {
      refuse(
        "the profile of a coefficient leaves the range of valid means",
        "leave that coefficient out, or use a link that cannot reach the edge", "start"
      )
    }
  )
}

coefficient_positions <- function(chosen, fit, argument) {
  names <- names(fit$coefficients)
  at <- if (is.character(chosen)) match(chosen, names) else seq_along(names)[chosen]
  if (anyNA(at)) {
    refuse(
      sprintf("`%s` asks for a coefficient that the fit does not have", argument),
      paste("choose from the", listing("column", sprintf("`%s`", names)))
    )
  }
  at
}

# A function that holds coefficient `j` at a value, and gives the signed root `z` of the penalized
# ratio, with the `coefficients` there. The column stays in the penalty.
firth_path <- function(fit, j) {
  inputs <- inputs_of(fit)
  core <- core_of(fit)
  core$settings$trace <- FALSE
  known <- !is.na(fit$coefficients)
  if (!all(known)) inputs$design <- as_design(dense_design(fit)[, known, drop = FALSE])
  function(value) {
    holding <- function(others) replace(rep_len(others, length(known)), j, value)[known]
    bounds <- list(lower = holding(-Inf), upper = holding(Inf))
    held <- fit_inputs(
      inputs, fit$family, core$spec, core$settings, TRUE, holding(fit$coefficients), bounds
    )
    warn_of_outcome(held)
    z <- sign(value - fit$coefficients[[j]]) * sqrt(max(held$objective - fit$objective, 0))
    list(z = z, coefficients = replace(fit$coefficients, known, held$coefficients))
  }
}

# The values of coefficient `j` at which that root is each of `z`.
firth_limits <- function(fit, j, z) {
  if (is.na(fit$coefficients[[j]])) return(z * NA)
  path <- firth_path(fit, j)
  at <- function(steps) fit$coefficients[[j]] + steps * se
  se <- sqrt(unscaled_covariance(fit)[j, j])
  vapply(z, FUN.VALUE = 0, function(target) {
    if (target == 0) return(at(0))
    miss <- function(steps) path(at(steps))$z - target
    at(stats::uniroot(miss, sort(c(0, target)), extendInt = "upX", tol = 1e-9)$root)
  })
}

# glm's profile object. Its points are even in z, since such profiles are far from quadratic.
firth_profile <- function(fit, which, alpha = 0.01, maxsteps = 10, del = reach / 5, trace = FALSE,
                          ...) {
  reach <- stats::qnorm(1 - alpha / 2)
  steps <- min(ceiling(reach / del) + 1, maxsteps)
  z <- del * seq(-steps, steps)
  profiles <- lapply(stats::setNames(which, names(fit$coefficients)[which]), function(j) {
    if (is.na(fit$coefficients[[j]])) return(NULL)
    if (trace) message("Parameter: ", names(fit$coefficients)[[j]])
    points <- lapply(firth_limits(fit, j, z), firth_path(fit, j))
    profile <- data.frame(z = z)
    profile$par.vals <- do.call(rbind, lapply(points, function(point) point$coefficients))
    profile
  })
  structure(
    profiles,
    original.fit = fit, summary = summary(fit), class = c("profile.glm", "profile")
  )
}

confint.pirls <- function(object, parm, level = 0.95, trace = FALSE, ..., type = NULL,
                          cluster = NULL, dispersion = NULL) {
  check_arguments()
  object <- with_covariance(object, type, cluster, dispersion)
  parm <- coefficient_positions(if (missing(parm)) TRUE else parm, object, "parm")
  reach <- wald_reach(object, level)
  profiled <- !is_restrained(object) && is.null(core_of(object)$sandwich)
  if (profiled && !is_firth(object)) return(profile_method("confint")(object, parm, level, trace))
  limits <- if (profiled) {
    z <- c(-1, 1) * reach * sqrt(object$dispersion)
    t(vapply(parm, firth_limits, z, fit = object, z = z))
  } else {
    object$coefficients[parm] + outer(sqrt(diag(vcov(object)))[parm], c(-1, 1) * reach)
  }
  tails <- paste(format(100 * (1 + c(-1, 1) * level) / 2, trim = TRUE, digits = 3L), "%")
  drop(structure(limits, dimnames = list(names(object$coefficients)[parm], tails)))
}
