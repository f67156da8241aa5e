examples <- list(
  offsets = both(glm(y ~ x + a * b + offset(log(time)), poisson, mixed, offset = k / 20)),
  trials = both(glm(cbind(y, k) ~ poly(x, 2) + a + b, binomial("probit"), mixed)),
  excluded = both(glm(time ~ x + a + b, Gamma("log"), holed, w, na.action = na.exclude)),
  aliased = both(glm(time ~ x + I(2 * x) + a + b, gaussian, mixed))
)

for (name in names(examples)) {
  fits <- examples[[name]]

  test_that(paste("components and summaries agree with glm:", name), {
    for (component in c("fitted.values", "linear.predictors", "residuals", "weights", "y", "fitted",
                        "prior.weights", "offset", "coef", "data", "model", "R", "effects")) {
      expect_same(fits, function(fit) fit[[component, exact = FALSE]])
    }
    expect_same(fits, function(fit) list(logLik(fit), AIC(fit), BIC(fit), extractAIC(fit, k = 3)))
    expect_same(fits, function(fit) list(vcov(fit, FALSE), model.matrix(fit), weights(fit)))
    expect_same(fits, function(fit) {
      summary(fit, dispersion = 2, correlation = TRUE)[c("coefficients", "correlation")]
    })
    body_of <- function(x) {
      lines <- capture.output(print(x))
      lines <- lines[-seq_len(grep("^Coefficients", lines))]
      grep("iterations|^Tied", lines, invert = TRUE, value = TRUE)
    }
    expect_same(fits, body_of)
    expect_same(fits, function(fit) body_of(summary(fit)))
  })

  test_that(paste("predictions and residuals agree with glm:", name), {
    for (type in c("link", "response", "terms")) {
      expect_same(fits, function(fit) predict(fit, type = type))
      expect_same(fits, function(fit) predict(fit, type = type, se.fit = TRUE))
      expect_same(fits, function(fit) {
        suppressWarnings(predict(fit, holed[1:9, ], type, se.fit = TRUE, dispersion = 3))
      })
    }
    for (type in c("deviance", "pearson", "working", "response", "partial")) {
      expect_same(fits, function(fit) residuals(fit, type))
    }
  })

  test_that(paste("influence and plots agree with glm:", name), {
    for (measure in c(hatvalues, cooks.distance, rstandard, rstudent, influence, dfbeta, dffits)) {
      expect_same(fits, measure)
    }
    pdf(NULL)
    on.exit(dev.off())
    expect_silent(plot(fits$ours, which = 1:6))
  })

  test_that(paste("methods that refit agree with glm:", name), {
    skip_if_not_installed("MASS")
    for (test in c("LRT", "Rao", "F")) {
      expect_same(fits, function(fit) suppressWarnings(anova(fit, test = test)), 1e-5)
      expect_same(fits, function(fit) suppressWarnings(drop1(fit, test = test)), 1e-5)
    }
    expect_same(fits, function(fit) add1(fit, ~ . + flag + o, test = "LRT"))
    expect_same(fits, function(fit) MASS::dropterm(fit, test = "Chisq"))
    expect_same(fits, function(fit) anova(fit, update(fit, . ~ . + flag), test = "Chisq"))
    expect_same(fits, confint, 1e-5)
  })

  test_that(paste("sandwich and lmtest agree with glm:", name), {
    skip_if_not_installed("sandwich")
    skip_if_not_installed("lmtest")
    expect_same(fits, sandwich::sandwich)
    expect_same(fits, function(fit) sandwich::vcovHC(fit, "HC3"))
    expect_same(fits, function(fit) sandwich::vcovCL(fit, cluster = ~k))
    expect_same(fits, function(fit) lmtest::coeftest(fit, sandwich::sandwich))
    expect_same(fits, lmtest::coefci)
    larger <- function(fit) {
      fit <- update(fit, . ~ . + flag)
      update(fit, start = replace(coef(fit), is.na(coef(fit)), 0))
    }
    expect_same(fits, function(fit) lmtest::lrtest(fit, larger(fit)))
    if (name != "aliased") expect_same(fits, function(fit) lmtest::waldtest(fit, larger(fit)))
  })

  test_that(paste("broom agrees with glm, and does not warn:", name), {
    skip_if_not_installed("broom")
    expect_silent(broom::glance(fits$ours))
    expect_same(fits, function(fit) broom::tidy(fit, conf.int = TRUE, exponentiate = TRUE), 1e-5)
    expect_same(fits, broom::glance)
    if (name != "excluded") expect_same(fits, function(fit) broom::augment(fit, se_fit = TRUE))
    expect_same(fits, function(fit) suppressWarnings(broom::augment(fit, newdata = mixed)))
  })

  test_that(paste("emmeans agrees with glm:", name), {
    skip_if_not_installed("emmeans")
    expect_same(fits, function(fit) summary(emmeans::emmeans(fit, ~ a | b, type = "response")))
    expect_same(fits, function(fit) summary(pairs(emmeans::emmeans(fit, ~a))))
  })
}

test_that("step and stepAIC take glm's path", {
  fits <- both(glm(y ~ a + k, poisson, mixed))
  scope <- ~ (x + a + k + flag + time)^2
  expect_same(fits, function(fit) step(fit, scope, trace = 0)[c("coefficients", "anova")])
  expect_s3_class(step(fits$ours, trace = 0), "pirls")
  skip_if_not_installed("MASS")
  expect_same(fits, function(fit) coef(MASS::stepAIC(fit, scope, trace = 0)))
})

test_that("refits need no start where glm's do", {
  fit <- pirls(y ~ x + flag + a, gaussian("log"), mixed)
  expect_error(glm(y ~ x + flag, gaussian("log"), mixed), "starting values")
  expect_equal(drop1(fit)["a", "Deviance"], deviance(update(fit, . ~ . - a)))
})

test_that("rows of weight zero are left out of influence, as by glm", {
  fits <- both(glm(y ~ x + a, poisson, mixed, weights = w - 1))
  for (of in c(hatvalues, cooks.distance, dfbeta, BIC, residuals)) expect_same(fits, of)
})

test_that("an exact fit takes a given dispersion, as glm's does", {
  fits <- both(glm(time ~ x, gaussian, mixed[1:2, ]))
  expect_same(fits, function(fit) coef(summary(fit, dispersion = 2)))
})

test_that("new data may have strings, some of the levels, or no usable row", {
  fits <- both(glm(y ~ x + a + b + o, poisson, mixed))
  new <- data.frame(x = 1:2, a = "r", b = "v", o = ordered(2L))
  expect_same(fits, function(fit) predict(fit, new))
  expect_same(fits, function(fit) predict(fit, as.list(new)))
  expect_same(fits, function(fit) predict(fit, holed[c(3L, 7L), ], se.fit = TRUE))
  expect_length(predict(fits$ours, new[0L, ]), 0L)
  expect_error(predict(fits$ours, transform(new, a = "s")), "new level")
})

test_that("predictions follow edited coefficients", {
  fit <- pirls(y ~ x, poisson, mixed)
  fit$coefficients[] <- c(1, 2)
  expect_equal(unname(predict(fit, data.frame(x = 3))), 7)
})

test_that("glm with method = pirls_fit is a complete glm object", {
  theirs <- both(glm(y ~ x + I(-x) + a, poisson, holed, w - 1, offset = log(time)))$theirs
  expect_warning(
    ours <- glm(y ~ x + I(-x) + a, poisson, holed, w - 1, offset = log(time), method = pirls_fit),
    class = "pirls_warning_aliased"
  )
  expect_true(all(names(theirs) %in% names(ours)))
  expect_same_fit(list(ours = ours, theirs = theirs))

  class(ours) <- c("glm", "lm")
  fits <- list(ours = ours, theirs = theirs)
  for (of in c(vcov, hatvalues, residuals, effects, anova, logLik)) expect_same(fits, of)
  expect_same(fits, function(fit) predict(fit, se.fit = TRUE))
})

test_that("glm with method = pirls_fit takes pirls's families and settings", {
  formula <- y ~ a + offset(x / 10)
  ours <- glm(formula, pirls_family("negative_binomial"), mixed, method = pirls_fit,
              backend = "reference")
  parts <- c("coefficients", "theta", "null.deviance", "aic")
  expect_equal(ours[parts], pirls(formula, "negative_binomial", mixed)[parts])
  expect_equal(ours$backend, "reference", ignore_attr = TRUE)
})

test_that("anova tells of models that have as many rows, but other ones", {
  data <- mixed
  data$x[[1L]] <- data$k[[2L]] <- NA
  data$y[1:2] <- c(0, 9)
  pair <- function(family) lapply(c(y ~ x, y ~ k + a), pirls, family, data)
  expect_warning(do.call(anova, pair(poisson)), "different responses", class = "pirls_warning")
  data$y <- data$y^2
  expect_error(suppressWarnings(do.call(anova, pair("negative_binomial"))), "different responses")
  data <- na.omit(data)
  expect_silent(do.call(anova, pair(poisson)))
})

test_that("an exact fit and repeated binomial rows have glm's statistics", {
  expect_same(both(glm(time ~ x, gaussian, mixed[1:2, ])), function(fit) summary(fit)$cov.unscaled)
  expect_same(both(glm(cbind(y, k) ~ x, binomial, mixed, w)), function(fit) as.double(AIC(fit)))
})
