# Likelihood-ratio tests between fits. The core checks that each is a real one.

is_firth <- function(fit) inherits(fit, "pirls") && core_of(fit)$settings$firth

check_glms <- function(fits) {
  for (k in which(!vapply(fits, inherits, NA, "glm"))) {
    name <- c(names(fits), character(length(fits)))[[k]]
    refuse(
      sprintf("%s is not a model", if (nzchar(name)) sprintf("`%s`", name) else "an argument"),
      "give fits by pirls() or glm(), and name `test` and `dispersion` in full"
    )
  }
}

# The statistic and its degrees of freedom, or an error if `smaller` is not nested in `larger`.
ratio <- function(smaller, larger) {
  backend <- row_backend(core_of(larger))
  call_core(
    "compare",
    smaller = fit_and_rows(smaller), larger = fit_and_rows(larger), backend = backend
  )
}

# A fit by glm() or glm.nb(), fitted again so that the core can check it.
as_pirls <- function(fit) {
  if (inherits(fit, c("pirls", "pirls_joint"))) return(fit)
  if (!class(fit)[[1L]] %in% c("glm", "negbin")) {
    refuse(
      sprintf("a model of class %s cannot be checked for this test", class(fit)[[1L]]),
      "fit it with pirls()"
    )
  }
  family <- fit$family
  if (inherits(fit, "negbin")) family <- pirls_family("negative_binomial", family$link)
  y <- fit$y %||% (fit$fitted.values + fit$residuals * family$mu.eta(fit$linear.predictors))
  design <- as_design(stats::model.matrix(fit))
  fit_design(design, y, fit$prior.weights, fit$offset, family, default_settings, TRUE)
}

model_size <- function(fit) fit$edf + !is.null(fit[["theta"]])

# A column for each fit after the first, against the one before it, whichever is the larger. One
# model written in two ways has no test.
ratios_between <- function(fits) {
  fits <- lapply(fits, as_pirls)
  vapply(seq_along(fits)[-1L], FUN.VALUE = c(0, 0), function(k) {
    pair <- fits[c(k - 1L, k)]
    sizes <- vapply(pair, model_size, 0)
    if (abs(diff(sizes)) > 1e-8) return(do.call(ratio, unname(pair[order(sizes)])))
    means <- lapply(pair, fitted_on, "response")
    if (isTRUE(all.equal(unname(means[[1L]]), unname(means[[2L]]), 1e-6))) return(c(NA, 0))
    refuse(
      sprintf("models %d and %d are of one size, so neither is nested in the other", k - 1L, k),
      "compare their AIC, or test each against a model that holds both"
    )
  })
}

p_column <- function(table) grep("^Pr\\(", names(table))

chi_squared_tail <- function(ratios) stats::pchisq(ratios[1L, ], ratios[2L, ], lower.tail = FALSE)

# A penalty can shrink a term to almost no degrees of freedom, on which any statistic would be
# significant. So a test in a table by glm's methods has at least one, as the core's tests have.
on_one_df <- function(table, df_residual) {
  column <- p_column(table)
  df <- abs(table[["Df"]] %||% 0)
  rows <- which(df > 0 & df < 1)
  if (!length(column) || !length(rows)) return(table)
  table[rows, column] <- if (startsWith(names(table)[[column - 1L]], "F")) {
    stats::pf(table[rows, column - 1L] * df[rows], 1, df_residual, lower.tail = FALSE)
  } else {
    chi_squared_tail(rbind(stats::qchisq(table[rows, column], df[rows], lower.tail = FALSE), 1))
  }
  table
}

# The table with these tests in `rows`. The statistic keeps the sign of the row's `Df`, if `signed`.
with_ratios <- function(table, statistic, rows, ratios, firth = FALSE, signed = FALSE) {
  table[rows, statistic] <- ratios[1L, ] * if (signed) sign(table$Df[rows]) else 1
  for (column in p_column(table)) table[rows, column] <- chi_squared_tail(ratios)
  note <- if (firth) "Likelihood ratios include Firth's penalty.\n"
  structure(table, heading = c(attr(table, "heading"), note))
}

# A penalized fit does not minimize the deviance, which may therefore fall a little without a term.
never_negative <- function(table, statistic) {
  for (column in intersect(statistic, names(table))) table[[column]] <- pmax(table[[column]], 0)
  table
}

# `columns` are the names in a table of tests.
check_test <- function(columns, fit) {
  if (any(grepl("Rao", columns, fixed = TRUE)) && inherits(fit, "pirls") && !is_plain(fit)) {
    refuse("a score test is not defined under a penalty or bounds", "use the likelihood ratio")
  }
  if (any(grepl("^F", columns)) && is_firth(fit)) {
    refuse("an F test is not defined under Firth's penalty", "use the likelihood ratio")
  }
}

anova.pirls <- function(object, ..., dispersion = NULL, test = NULL) {
  fits <- list(object, ...)
  if (any(vapply(fits, is_joint, NA))) return(anova.pirls_joint(object, ..., test = test))
  if (any(vapply(fits, inherits, NA, "pirls_mixed"))) {
    return(mixed_ratios(fits, substitute(list(object, ...)), test %||% "Chisq"))
  }
  check_glms(fits)
  if (!is.null(dispersion) && any(vapply(fits, is_firth, NA))) {
    refuse("Firth's penalty is for a dispersion of 1", "leave out `dispersion`")
  }
  if (length(fits) == 1L) {
    if (inherits(object, "negbin")) test <- test %||% "Chisq"
    return(sequential_tests(object, dispersion, test))
  }
  fits <- unname(fits)
  if (any(vapply(fits, function(fit) !is.null(fit[["theta"]]), NA))) {
    return(likelihood_ratios(fits, dispersion, test))
  }
  deviance_tests(fits, dispersion, test)
}

sequential_tests <- function(fit, dispersion, test) {
  if (!is_plain(fit)) {
    null <- submodel(fit, NULL)
    fit$null.deviance <- null$deviance
    fit$df.null <- null$df.residual
  }
  method <- refitting(glm_method("anova"), refitter(fit))
  models <- function(row, label) lapply(row - 2:1, function(last) submodel(fit, seq_len(last)))
  tested(method(fit, dispersion = dispersion, test = test), fit, models, "Deviance")
}

# glm's method takes differences of residual degrees of freedom, and the dispersion of the largest
# fit. With selected multipliers, the others are set apart from that one as the core's tests say.
glm_tests <- function(fits, ratios, dispersion, test) {
  method <- function(fits) {
    asNamespace("stats")$anova.glmlist(fits, dispersion = dispersion, test = test)
  }
  if (is.null(ratios) || !length(unlist(lapply(fits, `[[`, "smoothing")))) return(method(fits))
  residual <- vapply(fits, `[[`, 0, "df.residual")
  apart <- cumsum(c(0, sign(diff(residual)) * ratios[2L, ]))
  apart <- min(residual) + apart - apart[[which.min(residual)]]
  table <- method(Map(`[[<-`, fits, "df.residual", apart))
  table[["Resid. Df"]] <- residual
  table
}

# From R 4.4, anova() tests unless it is told not to.
deviance_tests <- function(fits, dispersion, test) {
  testing <- if (is.null(test)) getRversion() >= "4.4" else !isFALSE(test) && test != "Cp"
  firth <- any(vapply(fits, is_firth, NA))
  ratios <- if (testing || firth) ratios_between(fits)
  for (fit in fits) {
    if (testing) check_test(test, fit) else warn_of_other_rows(fits[[1L]], fit)
  }
  fits <- lapply(fits, function(fit) {
    if (inherits(fit, "pirls")) fit$method <- refitter(fit)
    fit
  })
  table <- glm_tests(fits, ratios, dispersion, test)
  if (is.null(ratios)) return(table)
  rows <- seq_along(fits)[-1L]
  if (firth) return(with_ratios(table, "Deviance", rows, ratios, firth, signed = TRUE))
  against <- which(table$Deviance * table$Df < 0)
  table[against, intersect(c("Deviance", "F"), names(table))] <- 0
  table[against, p_column(table)] <- 1
  on_one_df(table, min(table[["Resid. Df"]]))
}

# glm's method compares only the names of the responses and the numbers of rows. It takes the same
# rows in another order too, so without a test this is no error.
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
likelihood_ratios <- function(fits, dispersion, test) {
  if (!is.null(dispersion) || !(test %||% "LRT") %in% c("LRT", "Chisq")) {
    refuse(
      "models with an estimated theta have only the likelihood-ratio test",
      "leave out `test` and `dispersion`"
    )
  }
  formulas <- vapply(fits, function(fit) deparse1(stats::formula(fit)), "")
  fits <- lapply(fits, as_pirls)
  order <- order(vapply(fits, model_size, 0))
  fits <- fits[order]
  formulas <- formulas[order]
  each <- function(name) vapply(fits, function(fit) fit[[name]] %||% NA_real_, 0)
  tests <- cbind(NA, ratios_between(fits))
  table <- data.frame(
    theta = each("theta"), "Resid. Df" = each("df.residual"),
    "2 x log-lik." = 2 * vapply(fits, logLik, 0), Df = tests[2L, ], "LR stat." = tests[1L, ],
    "Pr(>Chi)" = chi_squared_tail(tests), check.names = FALSE
  )
  heading <- c("Likelihood ratio tests\n", sprintf("Model %d: %s", seq_along(fits), formulas))
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

# lmtest hands each model to `name`, those that it has made from formulas too. It would round
# effective degrees of freedom, and give a fall in the likelihood as a rise.
lrtest_pirls <- function(object, ..., name = NULL) {
  check_arguments(strict = FALSE)
  fits <- list()
  name <- name %||% function(fit) paste(deparse(stats::formula(fit)), collapse = "\n")
  keeping <- function(fit) {
    fits <<- c(fits, list(fit))
    name(fit)
  }
  table <- if (...length()) {
    lmtest::lrtest.default(object, ..., name = keeping)
  } else {
    lmtest::lrtest.default(with_own_data(object), null_formula(object), name = keeping)
  }
  if (!all(vapply(fits, inherits, NA, c("glm", "pirls_joint")))) return(table)
  ratios <- ratios_between(fits)
  rows <- seq_along(fits)[-1L]
  if (!is_firth(object)) {
    rise <- pmax(2 * diff(table$LogLik) * sign(table$Df[rows]), 0)
    ratios[1L, ] <- ifelse(is.na(ratios[1L, ]), NA, rise)
  }
  with_ratios(table, "Chisq", rows, ratios, is_firth(object))
}

# `. ~ 1` would lose the offsets, and so not be nested.
null_formula <- function(fit) {
  offsets <- as.list(attr(fit$terms, "variables"))[attr(fit$terms, "offset") + 1L]
  right <- Reduce(function(a, b) call("+", a, b), offsets, as.double(attr(fit$terms, "intercept")))
  stats::as.formula(call("~", quote(.), right))
}
