# What a fit says about its coefficients and its likelihood.

# The inverse of X'WX + S over every column, NaN where a coefficient is not finite.
unscaled_covariance <- function(fit) {
  core <- core_of(fit)
  names <- names(core$coefficients)
  kept <- seq_along(names)
  inverse <- call_core("covariance", fit = core$bytes)[kept, kept, drop = FALSE] / core$dispersion
  # The core's covariance includes the dispersion, which an exact fit leaves at 0 or NaN.
  if (!isTRUE(core$dispersion > 0) && fit$rank > 0L && is.null(fit$penalty) &&
        fit$outcome == "converged") {
    estimated <- !is.na(core$coefficients)
    inverse[estimated, estimated] <- chol2inv(fit$qr$qr, size = fit$rank)
  }
  structure(inverse, dimnames = list(names, names))
}

vcov.pirls <- function(object, complete = TRUE, dispersion = NULL, ...) {
  covariance <- (dispersion %||% object$dispersion) * unscaled_covariance(object)
  aliased <- is.na(object$coefficients)
  covariance[outer(aliased, aliased, "|")] <- NA
  if (complete) covariance else covariance[!aliased, !aliased, drop = FALSE]
}

coefficient_table <- function(estimate, covariance, df) {
  se <- sqrt(diag(covariance))
  statistic <- estimate / se
  p <- if (df > 0) 2 * stats::pt(abs(statistic), df, lower.tail = FALSE) else statistic * NaN
  letter <- if (is.finite(df)) "t" else "z"
  matrix(c(estimate, se, statistic, p), ncol = 4L, dimnames = list(
    names(estimate), c("Estimate", "Std. Error", sprintf(c("%s value", "Pr(>|%s|)"), letter))
  ))
}

summary.pirls <- function(object, dispersion = NULL, correlation = FALSE, symbolic.cor = FALSE,
                          ...) {
  df <- if (is.null(dispersion)) core_of(object)$df_test else Inf
  dispersion <- dispersion %||% object$dispersion
  aliased <- is.na(object$coefficients)
  unscaled <- unscaled_covariance(object)[!aliased, !aliased, drop = FALSE]
  shared <- c(
    "call", "terms", "family", "deviance", "aic", "contrasts", "df.residual", "null.deviance",
    "df.null", "iter", "na.action", "theta", "SE.theta", "twologlik"
  )
  result <- c(.subset(object, intersect(shared, names(object))), list(
    deviance.resid = residuals(object),
    coefficients = coefficient_table(object$coefficients[!aliased], dispersion * unscaled, df),
    aliased = aliased, dispersion = dispersion,
    df = c(object$rank, object$df.residual, length(aliased)),
    cov.unscaled = unscaled, cov.scaled = dispersion * unscaled, notes = notes(object)
  ))
  if (correlation && object$rank > 0L) {
    result$correlation <- unscaled / tcrossprod(sqrt(diag(unscaled)))
    result$symbolic.cor <- symbolic.cor
  }
  structure(result, class = c("summary.pirls", "summary.glm"))
}

# What glm's printed output has no place for.
notes <- function(fit) {
  c(
    sprintf("Theta: %.5g, with standard error %.3g", fit$theta, fit$SE.theta),
    if (!is.null(fit$penalty)) sprintf("Effective degrees of freedom: %.4g", fit$edf),
    if (core_of(fit)$observed) "Standard errors use the observed curvature.",
    if (fit$outcome != "converged") paste("Outcome:", outcome_text(fit))
  )
}

print.pirls <- function(x, ...) {
  NextMethod()
  writeLines(strwrap(notes(x), exdent = 2L))
  invisible(x)
}

print.summary.pirls <- function(x, ...) {
  # printCoefmat() leaves the estimates blank if it is told to round them and none is finite.
  if (any(is.finite(x$coefficients[, 1L]))) NextMethod() else NextMethod(cs.ind = integer())
  writeLines(strwrap(x$notes, exdent = 2L))
  invisible(x)
}

# As for glm(), BIC() counts the rows of weight zero although nobs() does not.
logLik.pirls <- function(object, ...) {
  core <- core_of(object)
  structure(core$loglik, nobs = core$rows, df = core$df_loglik, class = "logLik")
}

nobs.pirls <- function(object, ...) core_of(object)$observations

# As for MASS::glm.nb(), an estimated theta is not counted here.
extractAIC.pirls <- function(fit, scale = 0, k = 2, ...) {
  uncounted <- fit$edf + !is.null(fit[["theta"]])
  c(fit$edf, fit$aic - 2 * uncounted + k * fit$edf)
}
