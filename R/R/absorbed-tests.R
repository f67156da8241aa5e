# Tests between fits with absorbed effects.

# The smaller fit's linear predictor must be one of the larger's, which least squares shows.
check_absorbed_nesting <- function(smaller, larger) {
  small <- core_of(smaller)
  large <- core_of(larger)
  rows <- function(core) {
    response <- core$inputs$response
    weights <- response$weights %||% rep(1, core$rows)
    lapply(list(response$y, weights, core$positions), as.double)
  }
  if (!identical(rows(small), rows(large))) {
    refuse(
      "the models have different responses, weights or rows",
      "fit all to the same ones, dropping rows with missing values first"
    )
  }
  if (!identical(small$spec, large$spec)) refuse("the models differ in family", "give all the same")
  eta <- predict_rows(smaller, small$inputs$design, small$inputs$response$offset, "link")$fit
  eta <- eta - (large$inputs$response$offset %||% 0)
  used <- is.finite(eta) & rows(small)[[2L]] > 0
  eta[!used] <- 0
  left <- fit_design(
    large$inputs$design, eta, as.double(used), NULL, stats::gaussian(), default_settings, TRUE
  )$deviance
  if (smaller$df.residual <= larger$df.residual || !isTRUE(left <= 1e-13 * sum(eta^2))) {
    refuse(
      "the models are not nested, each in a larger one",
      "compare their AIC, or test each against a model that holds both"
    )
  }
}

check_testable <- function(fit) {
  if (!inherits(fit, "pirls_absorbed") || !is_plain(fit)) {
    refuse("this test is for fits with absorbed effects and no penalty", "give only such fits")
  }
  if (!fit$outcome %in% c("converged", "separation")) {
    refuse("a model did not reach its optimum", "see its `outcome`")
  }
}

anova.pirls_absorbed <- function(object, ..., test = NULL) {
  fits <- unname(list(object, ...))
  if (length(fits) == 1L) refuse("absorbed effects have tests between fits", "give two or more")
  for (fit in fits) check_testable(fit)
  fits <- fits[order(-vapply(fits, function(fit) fit$df.residual, 0))]
  for (k in seq_along(fits)[-1L]) check_absorbed_nesting(fits[[k - 1L]], fits[[k]])
  largest <- fits[[length(fits)]]
  df_test <- core_of(largest)$df_test
  tests <- c(if (is.finite(df_test)) "F", "Chisq", "LRT")
  test <- test %||% tests[[1L]]
  if (!isTRUE(test %in% tests)) {
    refuse(sprintf("`test` is %s", deparse1(test)), paste("give one of", toString(tests)))
  }
  each <- function(of) vapply(fits, function(fit) as.double(of(fit)), 0)
  df <- each(stats::df.residual)
  # Deviances at different values of theta cannot be compared.
  has_theta <- !is.null(largest[["theta"]])
  loss <- if (has_theta) -2 * each(stats::logLik) else each(stats::deviance)
  table <- data.frame(df, loss, c(NA, -diff(df)), c(NA, pmax(-diff(loss), 0)))
  names(table) <- c("Resid. Df", "Resid. Dev", "Df", "Deviance")
  table <- stats::stat.anova(table, test, largest$dispersion, df_test, stats::nobs(largest))
  if (has_theta) names(table)[c(2L, 4L)] <- c("-2 x log-lik.", "LR stat.")
  formulas <- vapply(fits, function(fit) deparse1(fit$formula), "")
  heading <- c("Tests of nested models\n", sprintf("Model %d: %s", seq_along(fits), formulas))
  structure(table, heading = heading, class = c("anova", "data.frame"))
}
