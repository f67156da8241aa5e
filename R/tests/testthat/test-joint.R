counts <- transform(holed, y = y * z)
inflated <- pirls(
  y ~ x + a + offset(log(time)), "zero_inflated_poisson", counts, weights = w,
  na.action = na.exclude, formulas = list(zero = ~ I(x - mean(x, na.rm = TRUE)) + b + offset(k / 9))
)

test_that("each predictor has its formula and offset, on the rows that all of them have", {
  skip_if_not_installed("pscl")
  theirs <- pscl::zeroinfl(
    y ~ x + a + offset(log(time)) | centred + b + offset(k / 9),
    transform(counts, centred = x - mean(x, na.rm = TRUE)), weights = w, reltol = 1e-15
  )
  same <- function(a, b) expect_equal(a, b, tolerance = 1e-4, ignore_attr = TRUE)
  same(coef(inflated), coef(theirs))
  same(vcov(inflated, "zero"), vcov(theirs, "zero"))
  same(logLik(inflated), logLik(theirs))
  same(na.omit(fitted(inflated)), fitted(theirs))
  expect_named(coef(inflated, "mu"), c("(Intercept)", "x", "aq", "ar"))
  expect_identical(predict(inflated, counts[1:9, ], "response"), fitted(inflated)[1:9])
  zero <- predict(inflated, counts[4:6, c("x", "b", "k")], "response", TRUE, predictor = "zero")
  same(zero$fit, predict(theirs, type = "zero")[3:5])
  expect_true(all(zero$se.fit > 0))
})

test_that("the usual methods work, on a saved fit too", {
  saved <- unserialize(serialize(inflated, NULL))
  expect_identical(residuals(saved, "pearson"), residuals(inflated, "pearson"))
  expect_equal(residuals(update(inflated, model = FALSE)), counts$y - fitted(inflated))
  expect_output(print(summary(saved)), "mu [(]log link.*zero [(]logit link.*bv .*AIC")
  smaller <- update(inflated, formulas = list(zero = ~ . - b))
  rise <- 2 * c(logLik(inflated) - logLik(smaller))
  expect_equal(anova(smaller, inflated)$LRT[[2L]], rise)
  expect_equal(drop1(inflated, "zero:b")$LRT[[2L]], rise)
  expect_equal(anova(inflated)["zero:b", "LRT"], rise)
  expect_identical(fitted(saved, "zero"), predict(saved, type = "response", predictor = "zero"))
  expect_error(sigma(saved), "no constant")
  skip_if_not_installed("car")
  expect_equal(car::Anova(inflated)[["LR Chisq"]], drop1(inflated)$LRT[-1L])
  skip_if_not_installed("sandwich")
  plain <- update(inflated, na.action = na.omit)
  expect_equal(sandwich::vcovCL(plain, ~k), vcov(inflated, cluster = ~k))
})

test_that("a censored response may be a Surv or columns with gaps", {
  skip_if_not_installed("survival")
  data <- transform(
    mixed, lower = ifelse(k < 3L, NA, time), upper = ifelse(k > 7L, NA, time + k %% 2L)
  )
  formula <- survival::Surv(lower, upper, type = "interval2") ~ x + a
  theirs <- survival::survreg(formula, data)
  fit <- pirls(formula, "weibull", data)
  expect_equal(coef(fit, "mu"), coef(theirs), tolerance = 1e-6)
  expect_equal(c(logLik(fit)), c(logLik(theirs)))
  bounded <- pirls(lower ~ x + a, "weibull", data, columns = list(lower = lower, upper = "upper"))
  expect_equal(coef(bounded), coef(fit))
  exact <- with(data, lower == upper) %in% TRUE
  expect_identical(unname(!is.na(residuals(fit, "response"))), exact)
  expect_equal(residuals(fit)[exact], residuals(fit, "quantile")[exact])
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_silent(plot(fit))
  for (type in c("right", "left")) {
    formula <- survival::Surv(time, flag, type = type) ~ x
    expected <- survival::survreg(formula, data, dist = "gaussian")
    expect_equal(coef(pirls(formula, "tobit", data), "mu"), coef(expected), tolerance = 1e-6)
  }
  expect_error(pirls(update(formula, ~ . + survival::strata(a)), "weibull", data), "sigma = ~")
  expect_error(pirls(formula, binomial, data), "censored", class = "pirls_error_data")
})

test_that("classes keep their labels, in fits and in paths", {
  skip_if_not_installed("MASS")
  ordinal <- pirls(o ~ x + b, pirls_family("ordinal", "probit"), mixed)
  theirs <- MASS::polr(o ~ x + b, mixed, method = "probit", control = list(reltol = 1e-14))
  expect_equal(coef(ordinal, "threshold"), theirs$zeta, tolerance = 1e-5)
  expect_equal(fitted(ordinal), fitted(theirs), tolerance = 1e-5)
  two <- pirls(b ~ x + a, "multinomial", mixed)
  expect_equal(coef(two), coef(glm(b == "v" ~ x + a, binomial, mixed)), tolerance = 1e-6)
  fit <- pirls(a ~ x + b, "multinomial", mixed)
  path <- pirls_path(a ~ x + b, "multinomial", mixed, lambdas = c(0.01, 1e-9), l1_ratio = 0)
  expect_equal(predict(path, mixed, 1e-9, "response"), fitted(fit), tolerance = 1e-5)
  expect_identical(predict(path, mixed, 1e-9, "class"), predict(fit, type = "class"))
  expect_identical(dimnames(coef(path))[1:2], list(c("(Intercept)", "x", "bv"), levels(mixed$a)))
  expect_warning(pirls(a ~ I(mixed$a == "r"), "multinomial", data.frame(a = mixed$a)), "class `r`")
})

test_that("a typed likelihood reads its columns, and equals the built-in one", {
  typed <- pirls_family(
    loglik = ~ lchoose(n, y) + lbeta(y + p * size, n - y + (1 - p) * size) -
      lbeta(p * size, (1 - p) * size),
    predictors = c(p = "logit", size = "log"), columns = "n", mean = ~ n * p
  )
  fit <- pirls(y ~ x, typed, mixed, columns = list(n = y + k), formulas = list(size = ~flag))
  builtin <- pirls(cbind(y, k) ~ x, "beta_binomial", mixed, formulas = list(theta = ~flag))
  expect_equal(unname(coef(summary(fit))), unname(coef(summary(builtin))), tolerance = 1e-6)
  expect_equal(predict(fit, mixed, "response"), fitted(builtin) * (mixed$y + mixed$k))
  found <- update(fit, data = transform(mixed, n = y + k), columns = NULL)
  expect_identical(coef(found), coef(fit))
  rows <- list(eta = cbind(-1:1, 2), y = 0:2, columns = list(n = 3:5))
  expect_true(do.call(pirls_validate, c(list(typed, backend = "cpu"), rows))$ok)
  refused <- function(call, pattern) expect_error(call, pattern, class = "pirls_error_argument")
  refused(update(fit, columns = NULL), "reads column n")
  refused(update(builtin, formulas = list(size = ~x)), "choose from theta")
  refused(pirls(y ~ x, poisson, mixed, formulas = list(zero = ~x)), "one predictor")
  refused(pirls(y ~ x | k, "hurdle_poisson", mixed), "zero = ~ k")
  refused(pirls_many(cbind(y, k) ~ x, "hurdle_poisson", mixed), "several predictors")
})

test_that("any predictor may have smooths, which can be drawn and excluded", {
  skip_if_not_installed("mgcv")
  fit <- pirls(y ~ s(x, k = 5), gaussian, mixed, formulas = c(sigma = "s(x, k = 4)"))
  theirs <- mgcv::gam(list(formula(fit), ~ s(x, k = 4)), mgcv::gaulss(b = 0), mixed)
  expect_equal(fitted(fit, "sigma"), 1 / fitted(theirs)[, 2L], tolerance = 1e-3, ignore_attr = TRUE)
  expect_equal(unname(fit$term_edf), summary(fit)$smooths$edf)
  curve <- pirls_plot_terms(fit, points = 3L, plot = FALSE)[["sigma:s(x)"]]
  at <- function(...) unname(predict(fit, curve, predictor = "sigma", ...))
  expect_equal(at() - at(exclude = "sigma:s(x)"), curve$fit)
  expect_equal(at(exclude = "mu:s(x)"), at())
  expect_equal(at(exclude = "s(x)"), rep(coef(fit, "sigma")[[1L]], 3L))
})

test_that("simulated responses have the fitted distribution", {
  data <- transform(mixed, share = time / 4, amount = y * time)
  varying <- list(sigma = ~x)
  fits <- list(
    update(inflated, weights = NULL, na.action = na.omit),
    pirls(y * z ~ x, "hurdle_negative_binomial", data), pirls(amount ~ x, "tweedie", data),
    pirls(cbind(y, k) ~ x, "beta_binomial", data), pirls(time ~ x, "weibull", data),
    pirls(y ~ x, gaussian, data, weights = w, formulas = varying), pirls(o ~ x, "ordinal", data),
    pirls(share ~ x, "beta", data, formulas = list(theta = ~x)), pirls(a ~ x, "multinomial", data)
  )
  for (fit in fits) {
    inputs <- inputs_of(fit)
    scores <- vapply(simulate(fit, 5L, seed = 1L), FUN.VALUE = inputs$response$y, function(y) {
      inputs$response$y <- as.double(y) - is.factor(y)
      on_rows("quantile_residuals", fit, inputs, seed = sum(rank(y)[1:9]))
    })
    expect_lt(max(abs(c(mean(scores), sd(scores) - 1))), 0.08, label = fit$family$family)
  }
})

test_that("a name stands for a predictor, or for a term in every predictor", {
  fit <- pirls(y ~ x + a, gaussian, mixed, formulas = list(sigma = ~ a + k),
               penalty = c(sigma = 1, x = 2, "sigma:a" = 2, "sigma:ar" = 3), upper = c(x = 0))
  expect_equal(unname(fit$penalty), c(0, 2, 0, 0, 1, 2, 3, 1))
  expect_identical(coef(fit)[["mu:x"]], 0)
  expect_identical(rownames(confint(fit, "a")), c("mu:aq", "mu:ar", "sigma:aq", "sigma:ar"))
})

test_that("broom gives a row for each coefficient, and for each fitted row", {
  skip_if_not_installed("broom")
  table <- broom::tidy(inflated, conf.int = TRUE)
  expect_identical(paste(table$predictor, table$term, sep = ":"), names(coef(inflated)))
  expect_equal(table$conf.low, unname(confint(inflated)[, 1L]))
  rows <- broom::augment(inflated)
  expect_equal(rows$.fitted + rows$.resid, rows$y)
  expect_identical(broom::augment(inflated, counts)$.fitted, unname(fitted(inflated)))
})
