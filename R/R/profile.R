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

# The `limits` of coefficient `j` at which the signed root of the rise in the objective is each of
# `z`, with a column of `coef` for each.
held_limits <- function(fit, j, z) {
  inputs <- inputs_of(fit)
  core <- core_of(fit)
  spec <- spec_for_rows(
    family_spec(fit$family), fit$family, inputs$response$y, inputs$response$weights
  )
  core_fit(
    inputs$design, inputs$response, spec, replace(core$settings, "trace", FALSE), TRUE, NULL, NULL,
    "profile", fit = core$bytes, column = as.integer(j), z = z / sqrt(core$dispersion)
  )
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
    profile <- data.frame(z = z)
    profile$par.vals <- t(nan_to_na(held_limits(fit, j, z)$coef))
    colnames(profile$par.vals) <- names(fit$coefficients)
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
    limits[k, ] <- nan_to_na(held_limits(object, parm[[k]], z)$limits)
  }
  tails <- paste(format(100 * (1 + c(-1, 1) * level) / 2, trim = TRUE, digits = 3L), "%")
  drop(structure(limits, dimnames = list(names(object$coefficients)[parm], tails)))
}
