# What other packages need of a fit with several predictors, beyond their default methods.

estfun_joint <- function(x, ...) {
  check_arguments(strict = FALSE)
  if (identical(topenv(parent.frame()), asNamespace("sandwich"))) {
    check_clusters(x, parent.frame())
    check_counts(x, parent.frame())
  }
  inputs <- inputs_of(x)
  scores <- on_rows("scores", x, inputs)
  dimnames(scores) <- list(inputs$design$row_names, names(x$coefficients))
  stats::naresid(x$na.action, scores[, !is.na(x$coefficients), drop = FALSE])
}

bread_joint <- function(x, ...) {
  check_arguments(strict = FALSE)
  known <- which(!is.na(x$coefficients))
  bread <- unscaled_covariance(as_finite(x), known)
  diag(bread)[is.infinite(x$coefficients[known])] <- NaN
  bread * core_of(x)$rows
}

vcov_hc_joint <- function(x, type = "HC0", ...) {
  check_arguments()
  vcov(x, complete = FALSE, type = sub("^HC$", "HC0", type))
}

# lmtest's defaults would use t. They give `...` to a function `vcov.`.
lmtest_joint <- function(x, ..., df = Inf, cluster = NULL) {
  method <- utils::getS3method(.Generic, "default", envir = asNamespace("lmtest")) # nolint
  if (is.null(cluster)) return(method(x, ..., df = df))
  if (any(vapply(list(...), is.function, NA))) return(method(x, ..., df = df, cluster = cluster))
  check_one_covariance(Find(is.matrix, list(...)), cluster)
  method(with_covariance(x, cluster = cluster), ..., df = df)
}

tidy_joint <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...,
                       type = NULL, cluster = NULL) {
  check_arguments()
  about <- summary(x, type = type, cluster = cluster)
  table <- data.frame(about$predictor, about$names, about$coefficients, row.names = NULL)
  names(table) <- c("predictor", "term", "estimate", "std.error", "statistic", "p.value")
  if (conf.int) {
    reach <- wald_reach(x, conf.level) * table$std.error
    table[c("conf.low", "conf.high")] <- list(table$estimate - reach, table$estimate + reach)
  }
  scaled <- intersect(c("estimate", "conf.low", "conf.high"), names(table))
  if (exponentiate) table[scaled] <- exp(table[scaled])
  as_tibble(table)
}

glance_joint <- function(x, ...) {
  check_arguments()
  as_tibble(data.frame(
    logLik = c(logLik(x)), AIC = x$aic, BIC = stats::BIC(x), df.residual = x$df.residual,
    nobs = nobs(x)
  ))
}

as_tibble <- function(table) structure(table, class = c("tbl_df", "tbl", "data.frame"))
