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

# car's default would match the terms of the first formula to the wrong coefficients.
anova_car_joint <- function(mod, type = "II", test.statistic = "LR", ...) {
  check_arguments()
  enum(test.statistic, "LR", "test.statistic")
  second <- enum(as.character(type), c("II", "2", "III", "3"), "type") < 2L
  terms <- joint_terms(mod)
  parts <- core_of(mod)$layout$parts
  refit <- refitter_without(mod, terms)
  tests <- vapply(seq_len(nrow(terms)), FUN.VALUE = c(0, 0), function(row) {
    part <- terms$part[[row]]
    relatives <- if (second) relatives_of(parts[[part]], terms$number[[row]])
    left_out <- which(terms$part == part & terms$number %in% relatives)
    ratio(refit(c(row, left_out)), if (length(left_out)) refit(left_out) else mod)
  })
  as_anova(
    c(sprintf("Likelihood ratio tests of type %s\n", if (second) "II" else "III"), model_text(mod)),
    "LR Chisq" = tests[1L, ], Df = tests[2L, ], "Pr(>Chisq)" = chi_squared_tail(tests),
    labels = terms$label
  )
}

vif_joint <- function(mod, ...) {
  refuse("variance inflation is not defined for this family", "take it from lm() on the same terms")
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

# `.fitted` is the mean, or the likeliest class.
augment_joint <- function(x, newdata = NULL, ...) {
  check_arguments()
  if (is.null(newdata)) x$na.action <- NULL
  classes <- !is.null(x[["classes"]])
  table <- as.data.frame(newdata %||% model.frame(x))
  table$.fitted <- unname(predict(x, newdata, if (classes) "class" else "response"))
  if (is.null(newdata) && !classes) table$.resid <- unname(residuals(x, "response"))
  as_tibble(`row.names<-`(table, NULL))
}

as_tibble <- function(table) structure(table, class = c("tbl_df", "tbl", "data.frame"))
