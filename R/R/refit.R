# Methods that fit further models. R's own glm methods do the work, with the core as their fitter,
# so the tables are glm's in every version of R.

# A stand-in for glm.fit() with the settings of `fit`, and its penalty and bounds on the columns
# that remain. A submodel of a fit on the boundary or at infinity is often there too, which is no
# news.
refitter <- function(fit) {
  settings <- core_of(fit)$settings
  settings$trace <- FALSE
  penalty <- fit$penalty
  bounds <- list(lower = fit$lower, upper = fit$upper)
  function(x, y, weights = NULL, offset = NULL, family = NULL, intercept = TRUE, ...) {
    design <- as_design(x)
    kept <- design$kept %||% TRUE
    part <- c(list(penalty = penalty[kept, kept, drop = FALSE]), lapply(bounds, `[`, kept))
    # Score tests regress working residuals by least squares, and give no family.
    if (is.null(family)) {
      family <- pirls_family("gaussian")
      part <- NULL
      settings$firth <- FALSE
    }
    result <- fit_design(design, y, weights, offset, family, settings, intercept, restraints = part)
    warn_of_outcome(result, expected = c("converged", "boundary", "separation"))
    result$rank <- result$edf
    result
  }
}

# A stand-in for model.matrix() that expands no factor.
design_for <- function(object, data = model.frame(object), contrasts.arg = object$contrasts) {
  frame_design(stats::terms(object), data, contrasts.arg)
}

# Calls the glm method of `generic`, in which the names of `stand_ins` then mean their values.
call_glm_method <- function(generic, fit, ..., stand_ins = list(model.matrix = design_for),
                            home = asNamespace("stats")) {
  method <- utils::getS3method(generic, "glm", envir = home)
  fit$method <- stand_ins$glm.fit <- refitter(fit)
  environment(method) <- list2env(stand_ins, parent = environment(method))
  fit$model <- model.frame(fit)
  fit$rank <- fit$edf
  fit$x <- NULL
  method(fit, ...)
}

drop1.pirls <- function(object, ...) call_glm_method("drop1", object, ...)

add1.pirls <- function(object, ...) {
  check_unpenalized(object)
  call_glm_method("add1", object, ...)
}

# MASS's default methods go through update(), which estimates theta for each model.
call_mass_method <- function(generic, fit, ...) {
  home <- asNamespace("MASS")
  if (is.null(fit[["theta"]])) return(call_glm_method(generic, fit, ..., home = home))
  utils::getS3method(generic, "default", envir = home)(fit, ...)
}

dropterm_pirls <- function(object, ...) call_mass_method("dropterm", object, ...)

addterm_pirls <- function(object, ...) {
  check_unpenalized(object)
  call_mass_method("addterm", object, ...)
}

check_unpenalized <- function(fit) {
  if (is_restrained(fit)) {
    refuse("the penalty or the bounds do not cover new terms", "fit the larger model with its own")
  }
}

anova.pirls <- function(object, ...) {
  others <- Filter(function(x) inherits(x, "glm"), list(...))
  if (!length(others)) return(call_glm_method("anova", object, ...))
  fits <- c(list(object), others)
  for (other in others) warn_of_other_rows(object, other)
  with_theta <- vapply(fits, function(fit) !is.null(fit[["theta"]]), NA)
  if (any(with_theta)) likelihood_ratios(fits) else NextMethod()
}

# glm's method compares only the names of the responses and the numbers of rows. It takes the same
# rows in another order too, so this is no error.
warn_of_other_rows <- function(a, b) {
  rows <- lapply(list(a, b), function(fit) unname(cbind(fit$y, fit$prior.weights)))
  dropped <- lapply(list(a, b), function(fit) as.vector(fit$na.action))
  same <- isTRUE(all.equal(rows[[1L]], rows[[2L]])) &&
    (any(lengths(dropped) == 0L) || identical(dropped[[1L]], dropped[[2L]]))
  if (same || !identical(dim(rows[[1L]]), dim(rows[[2L]]))) return(invisible())
  warning(warningCondition(
    paste(
      "the models have different responses, weights or rows.",
      "Fix: fit all to the same ones, dropping rows with missing values first."
    ),
    class = "pirls_warning"
  ))
}

# Deviances at different values of theta cannot be compared, so these tests use the likelihoods.
likelihood_ratios <- function(fits) {
  if (!all(vapply(fits, inherits, NA, "pirls"))) {
    refuse("a model has an estimated theta, and not all are from pirls", "fit each with pirls()")
  }
  each <- function(name) vapply(fits, function(fit) fit[[name]] %||% NA_real_, 0)
  logliks <- lapply(fits, logLik)
  sizes <- vapply(logliks, attr, 0, "df")
  order <- order(sizes)
  fits <- fits[order]
  tests <- cbind(NA, vapply(seq_along(fits)[-1L], function(k) {
    if (sizes[[order[[k]]]] == sizes[[order[[k - 1L]]]]) return(c(NA, 0))
    call_core("compare", smaller = core_of(fits[[k - 1L]])$bytes, larger = core_of(fits[[k]])$bytes)
  }, numeric(2L)))
  table <- data.frame(
    theta = each("theta"), "Resid. Df" = each("df.residual"),
    "2 x log-lik." = 2 * unlist(logliks)[order], Df = tests[2L, ], "LR stat." = tests[1L, ],
    "Pr(>Chi)" = stats::pchisq(tests[1L, ], tests[2L, ], lower.tail = FALSE), check.names = FALSE
  )
  formulas <- vapply(fits, function(fit) deparse1(stats::formula(fit)), "")
  heading <- c("Likelihood ratio tests\n", sprintf("Model %d: %s", seq_along(fits), formulas))
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

# Before R 4.4 the profile methods for glm are in MASS.
profile.pirls <- function(fitted, which = seq_along(fitted$coefficients), ...) {
  if (!is_plain(fitted)) {
    refuse("a penalized or bounded fit is not profiled", "use confint() for Wald intervals")
  }
  if (is.character(which)) which <- match(which, names(fitted$coefficients))
  which <- which[!is.infinite(fitted$coefficients[which])]
  home <- asNamespace(if (getRversion() < "4.4") "MASS" else "stats")
  tryCatch(
    call_glm_method("profile", fitted, which = which, ..., stand_ins = list(), home = home),
    pirls_error_start = function(e) {
      refuse(
        "the profile of a coefficient leaves the range of valid means",
        "leave that coefficient out, or use a link that cannot reach the edge", "start"
      )
    }
  )
}

confint.pirls <- function(object, parm, level = 0.95, ..., type = NULL, cluster = NULL) {
  robust <- sandwich_covariance(object, type, cluster, ...)
  if (is_plain(object) && is.null(robust)) return(NextMethod())
  se <- sqrt(diag(robust %||% vcov(object)))
  limits <- object$coefficients + outer(se, c(-1, 1) * wald_reach(object, level))
  tails <- (1 + c(-1, 1) * level) / 2
  colnames(limits) <- paste(format(100 * tails, trim = TRUE, digits = 3L), "%")
  limits[if (missing(parm)) TRUE else parm, ]
}
