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

# By number or by name. The label of a term stands for all its columns.
coefficient_positions <- function(chosen, fit, argument) {
  names <- names(fit$coefficients)
  at <- if (is.character(chosen)) match(chosen, names) else seq_along(names)[chosen]
  if (isTRUE(chosen)) return(seq_along(names))
  terms <- if (anyNA(at) && is.character(chosen) && !is.null(fit$terms)) term_columns(fit)
  whole <- if (length(terms)) which(is.na(at) & chosen %in% names(terms))
  if (length(whole)) at <- unlist(replace(as.list(at), whole, terms[chosen[whole]]))
  if (anyNA(at)) {
    refuse(
      sprintf("`%s` asks for a coefficient that the fit does not have", argument),
      paste("choose from the", listing("column", sprintf("`%s`", names)))
    )
  }
  at
}

# A function that holds coefficient `j` at a value, and gives the signed root `z` of the rise in the
# objective, with the `coefficients` there. Aliased columns are held at zero, except that they would
# then stay in Firth's penalty.
held_path <- function(fit, j) {
  inputs <- inputs_of(fit)
  settings <- replace(core_of(fit)$settings, "trace", FALSE)
  aliased <- is.na(fit$coefficients)
  kept <- !(aliased & is_firth(fit))
  if (!all(kept)) inputs$design <- as_design(dense_design(fit)[, kept, drop = FALSE])
  spec <- family_spec(fit$family)
  start <- if (!is_separated(fit)) fit$coefficients
  function(value) {
    holding <- function(others) replace(ifelse(aliased, 0, others), j, value)[kept]
    bounds <- list(lower = holding(-Inf), upper = holding(Inf))
    from <- if (!is.null(start)) holding(start)
    held <- fit_inputs(inputs, fit$family, spec, settings, TRUE, from, bounds)
    warn_of_outcome(held, c("converged", fit$outcome))
    z <- sign(value - fit$coefficients[[j]]) * sqrt(max(held$objective - fit$objective, 0))
    list(z = z, coefficients = replace(fit$coefficients, kept, held$coefficients))
  }
}

# The values of coefficient `j` at which that root is each of `z`.
held_limits <- function(fit, j, z) {
  if (!is.finite(fit$coefficients[[j]])) return(z * NA)
  path <- held_path(fit, j)
  tolerance <- if (is_firth(fit)) 1e-9 else 1e-5 * sqrt(fit$dispersion)
  at <- function(steps) fit$coefficients[[j]] + steps * se
  se <- sqrt(unscaled_covariance(fit, j)[[1L]])
  vapply(z, FUN.VALUE = 0, function(target) {
    if (target == 0) return(at(0))
    # Each value takes a fit. A miss of exactly zero ends the search, which then asks for it again.
    root <- NA
    miss <- function(steps) {
      if (identical(steps, root)) return(0)
      value <- (if (steps == 0) 0 else path(at(steps))$z) - target
      if (abs(value) > tolerance) return(value)
      root <<- steps
      0
    }
    at(stats::uniroot(miss, sort(c(0, 1.2 * target)), extendInt = "upX", tol = tolerance)$root)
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
    points <- lapply(held_limits(fit, j, z), held_path(fit, j))
    profile <- data.frame(z = z)
    profile$par.vals <- do.call(rbind, lapply(points, function(point) point$coefficients))
    profile
  })
  structure(
    profiles,
    original.fit = fit, summary = summary(fit), class = c("profile.glm", "profile")
  )
}

# A profile takes a dozen fits, which is too many for every level of a large factor.
worth_profiling <- function(fit, parm) {
  large <- parm %in% large_columns(fit)
  if (sum(large) <= 100L) return(seq_along(parm))
  message("The large factor gets Wald intervals. Ask for 100 levels or fewer to profile them.")
  which(!large)
}

confint.pirls <- function(object, parm, level = 0.95, trace = FALSE, ..., type = NULL,
                          cluster = NULL, dispersion = NULL) {
  check_arguments()
  object <- with_covariance(object, type, cluster, dispersion)
  parm <- coefficient_positions(if (missing(parm)) TRUE else parm, object, "parm")
  reach <- wald_reach(object, level)
  profiled <- !any(is_restrained(object), is_joint(object), !is.null(core_of(object)$sandwich)) &&
    !is_iterative(object)
  if (profiled && !is_firth(object) && !has_large_term(object)) {
    return(profile_method("confint")(object, parm, level, trace))
  }
  limits <- object$coefficients[parm] + outer(standard_errors(object, parm), c(-1, 1) * reach)
  z <- stats::qnorm((1 + c(-1, 1) * level) / 2) * sqrt(object$dispersion)
  for (k in if (profiled) worth_profiling(object, parm)) {
    limits[k, ] <- held_limits(object, parm[[k]], z)
  }
  tails <- paste(format(100 * (1 + c(-1, 1) * level) / 2, trim = TRUE, digits = 3L), "%")
  drop(structure(limits, dimnames = list(names(object$coefficients)[parm], tails)))
}
