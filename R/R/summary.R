# What a fit says about its coefficients and its likelihood.

# The inverse of X'WX + S over every column, NaN where a coefficient is not finite.
unscaled_covariance <- function(fit) {
  core <- core_of(fit)
  if (isTRUE(core$finite)) return(held_as_known(finite_parts(fit)$covariance, fit))
  names <- names(core$coefficients)
  kept <- seq_along(names)
  inverse <- call_core("unscaled_covariance", fit = core$bytes)[kept, kept, drop = FALSE]
  structure(inverse, dimnames = list(names, names))
}

vcov.pirls <- function(object, complete = TRUE, dispersion = NULL, type = NULL, cluster = NULL,
                       ...) {
  check_arguments()
  complete <- as_flag(complete, "complete")
  object <- with_covariance(object, type, cluster, dispersion)
  covariance <- sandwich_covariance(object) %||% (object$dispersion * unscaled_covariance(object))
  aliased <- is.na(object$coefficients)
  covariance[outer(aliased, aliased, "|")] <- NA
  if (complete) covariance else covariance[!aliased, !aliased, drop = FALSE]
}

two_sided <- function(statistic, df) {
  2 * stats::pt(abs(statistic), replace(df, df <= 0, NaN), lower.tail = FALSE)
}

# Half the width of a Wald interval, in standard errors.
wald_reach <- function(fit, level) {
  if (!is_number(level) || level <= 0 || level >= 1) {
    refuse(sprintf("`level` is %s", deparse1(level)), "give a probability such as 0.95")
  }
  stats::qt((1 + level) / 2, core_of(fit)$df_test)
}

coefficient_table <- function(estimate, covariance, df) {
  se <- sqrt(diag(covariance))
  statistic <- estimate / se
  p <- two_sided(statistic, df)
  letter <- if (is.finite(df)) "t" else "z"
  matrix(c(estimate, se, statistic, p), ncol = 4L, dimnames = list(
    names(estimate), c("Estimate", "Std. Error", sprintf(c("%s value", "Pr(>|%s|)"), letter))
  ))
}

summary.pirls <- function(object, dispersion = NULL, correlation = FALSE, symbolic.cor = FALSE,
                          type = NULL, cluster = NULL, ...) {
  check_arguments()
  object <- with_covariance(object, type, cluster, dispersion)
  df <- core_of(object)$df_test
  dispersion <- object$dispersion
  aliased <- is.na(object$coefficients)
  unscaled <- unscaled_covariance(object)[!aliased, !aliased, drop = FALSE]
  robust <- sandwich_covariance(object)[!aliased, !aliased, drop = FALSE]
  scaled <- robust %||% (dispersion * unscaled)
  shared <- c(
    "call", "terms", "family", "deviance", "aic", "contrasts", "df.residual", "null.deviance",
    "df.null", "iter", "na.action", "theta", "SE.theta", "twologlik"
  )
  result <- c(.subset(object, intersect(shared, names(object))), list(
    deviance.resid = residuals(object),
    coefficients = coefficient_table(object$coefficients[!aliased], scaled, df),
    aliased = aliased, dispersion = dispersion,
    df = c(object$rank, object$df.residual, length(aliased)),
    cov.unscaled = unscaled, cov.scaled = scaled, notes = notes(object)
  ))
  result$smooths <- smooth_table(object)
  result$in_smooth <- in_smooth(object)
  if (correlation && object$rank > 0L) {
    basis <- robust %||% unscaled
    result$correlation <- basis / tcrossprod(sqrt(diag(basis)))
    result$symbolic.cor <- symbolic.cor
  }
  structure(result, class = c("summary.pirls", "summary.glm"))
}

# What glm's printed output has no place for.
notes <- function(fit) {
  c(
    sprintf("Theta: %.5g, with standard error %.3g", fit$theta, fit$SE.theta),
    if (!is.null(fit$penalty)) sprintf("Effective degrees of freedom: %.4g", fit$edf),
    sprintf("%s criterion: %.7g", names(fit$criterion), fit$criterion),
    if (core_of(fit)$settings$firth) "The estimates are under Firth's penalty.",
    sprintf("Held at a bound: %s", listing("column", names(which(fit$at_bound != 0L)))),
    sprintf(
      "Tied to an aliased column, so not determined by the data: %s",
      listing("column", fit[["tied"]])
    ),
    sprintf("Standard errors are from the %s sandwich.", core_of(fit)$sandwich$kind),
    if (core_of(fit)$observed) "Standard errors use the observed curvature.",
    if (fit$outcome != "converged") paste("Outcome:", outcome_text(fit))
  )
}

# A smooth is printed as one line, in place of its coefficients.
in_smooth <- function(fit) {
  columns <- lapply(core_of(fit)$bases, function(basis) basis$columns)
  if (length(columns)) seq_along(fit$coefficients) %in% unlist(columns)
}

print_additions <- function(smooths, notes) {
  if (!is.null(smooths)) {
    writeLines("Smooth terms:")
    print(smooths, digits = 4L)
  }
  writeLines(strwrap(notes, exdent = 2L))
}

print.pirls <- function(x, ...) {
  check_arguments(strict = FALSE)
  shown <- x
  if (any(in_smooth(x))) shown$coefficients <- x$coefficients[!in_smooth(x)]
  shown$df.residual <- round(x$df.residual, 2L)
  utils::getS3method("print", "glm")(shown, ...)
  print_additions(smooth_table(x), notes(x))
  invisible(x)
}

print.summary.pirls <- function(x, ...) {
  check_arguments(strict = FALSE)
  shown <- x
  class(shown) <- "summary.glm"
  if (any(x$in_smooth)) {
    shown$coefficients <- x$coefficients[!x$in_smooth[!x$aliased], , drop = FALSE]
    shown$aliased <- x$aliased[!x$in_smooth]
  }
  # printCoefmat() leaves the estimates blank if it is told to round them and none is finite.
  finite <- any(is.finite(shown$coefficients[, 1L]))
  if (finite) print(shown, ...) else print(shown, ..., cs.ind = integer())
  print_additions(x$smooths, x$notes)
  invisible(x)
}

# As for glm(), BIC() counts the rows of weight zero although nobs() does not.
logLik.pirls <- function(object, ...) {
  check_arguments()
  check_od_test(object, parent.frame())
  core <- core_of(object)
  structure(core$loglik, nobs = core$rows, df = core$df_loglik, class = "logLik")
}

nobs.pirls <- function(object, use.fallback = FALSE, ...) {
  check_arguments()
  core_of(object)$observations
}

# As for MASS::glm.nb(), an estimated theta is not counted here.
extractAIC.pirls <- function(fit, scale = 0, k = 2, ...) {
  check_arguments()
  uncounted <- fit$edf + !is.null(fit[["theta"]])
  c(fit$edf, fit$aic - 2 * uncounted + k * fit$edf)
}
