# Likelihood-ratio tests between fits with random effects.

by_ml <- function(fit) {
  if (!inherits(fit, "pirls_mixed")) return(as_pirls(fit))
  if (mixture_of(fit)$restricted) refit_by_ml(fit) else fit
}

# From the fit's own rows, in which the `excluded` columns are zero.
refit_by_ml <- function(fit, excluded = NULL) {
  if (length(excluded)) {
    x <- model.matrix(fit)
    x[, excluded] <- 0
    effects <- Filter(is_random_block, fit$inputs$design$blocks)
    fit$inputs$design$blocks <- c(list(matrix_block(x)), effects)
  }
  settings <- replace(fit$core$settings, "select", "ml")
  new <- fit_inputs(fit$inputs, fit$family, fit$core$spec, settings, attr(fit$terms, "intercept"))
  fit$core[c("bytes", "loglik", "df_loglik")] <- new$core[c("bytes", "loglik", "df_loglik")]
  fit
}

anova.pirls_mixed <- function(object, ..., test = "Chisq") {
  mixed_ratios(list(object, ...), substitute(list(object, ...)), test)
}

# `written` is the call that lists the fits.
mixed_ratios <- function(fits, written, test) {
  if (length(fits) == 1L || !isTRUE(test %in% c("Chisq", "LRT"))) {
    refuse("random effects have likelihood-ratio tests between fits", "give two fits or more")
  }
  labels <- vapply(as.list(written)[-1L], deparse1, "")
  fits <- lapply(fits, by_ml)
  sizes <- vapply(fits, function(fit) core_of(fit)$df_loglik, 0)
  loglik <- vapply(fits, function(fit) core_of(fit)$loglik, 0)
  at <- order(sizes)
  ratios <- cbind(NA, mapply(ratio, fits[at[-length(at)]], fits[at[-1L]]))
  table <- data.frame(
    npar = sizes[at], AIC = 2 * (sizes - loglik)[at], logLik = loglik[at], Chisq = ratios[1L, ],
    Df = ratios[2L, ], `Pr(>Chisq)` = chi_squared_tail(ratios),
    row.names = make.unique(labels[at]), check.names = FALSE
  )
  structure(table, heading = "Likelihood-ratio tests\n", class = c("anova", "data.frame"))
}

drop1.pirls_mixed <- function(object, scope, test = "Chisq", ...) {
  check_arguments()
  if (!isTRUE(test %in% c("Chisq", "LRT"))) {
    refuse("random effects have likelihood-ratio tests", 'give `test = "Chisq"`')
  }
  if (!is.null(core_of(object)$bases)) {
    refuse(
      "smooths beside random effects are fitted by REML, which gives no likelihood ratio",
      "use the tests in the summary"
    )
  }
  labels <- attr(object$terms, "term.labels")
  if (missing(scope)) scope <- stats::drop.scope(object$terms)
  if (!is.character(scope)) scope <- labels(stats::terms(stats::update(object$terms, scope)))
  terms <- vapply(scope, function(term) enum(term, labels, "scope") + 1L, 0L)
  whole <- by_ml(object)
  assign <- attr(model.matrix(object), "assign")
  fits <- lapply(terms, function(term) refit_by_ml(object, which(assign == term)))
  ratios <- vapply(c(list(whole), fits), function(fit) {
    df <- whole$core$df_loglik - fit$core$df_loglik
    if (df > 0) ratio(fit, whole) else c(NA, 0)
  }, c(0, 0))
  aic <- vapply(c(list(whole), fits), function(x) 2 * (x$core$df_loglik - x$core$loglik), 0)
  table <- data.frame(
    npar = c(NA, ratios[2L, -1L]), AIC = aic, LRT = ratios[1L, ],
    `Pr(>Chi)` = chi_squared_tail(ratios), row.names = c("<none>", scope), check.names = FALSE
  )
  structure(table, heading = "Single term deletions\n", class = c("anova", "data.frame"))
}
