test_that("Firth's penalty gives brglm2's estimates, also under separation", {
  skip_if_not_installed("brglm2")
  data <- transform(mixed[1:80, ], z = ifelse(a == "r", 1L, z))
  expect_warning(pirls(z ~ x + a, binomial, data), "firth|Firth")
  for (family in list(binomial(), binomial("cloglog"), poisson())) {
    fits <- list(
      ours = pirls(z ~ x + a, family, data, w, firth = TRUE),
      theirs = glm(z ~ x + a, family, data, w, method = brglm2::brglmFit, type = "MPL_Jeffreys",
                   epsilon = 1e-11, maxit = 500L)
    )
    for (of in c(coef, vcov, deviance, confint.default)) expect_same(fits, of)
  }
})

test_that("Firth's penalty is kept by refits and by glm, and refused where it is not defined", {
  fit <- pirls(z ~ x + a, binomial, mixed, firth = TRUE)
  expect_equal(drop1(fit)["a", "Deviance"], deviance(update(fit, . ~ x)))
  expect_equal(coef(glm(z ~ x + a, binomial, mixed, method = pirls_fit, firth = TRUE)), coef(fit))
  expect_output(print(fit), "Firth")
  expect_error(update(fit, family = gaussian), "Firth", class = "pirls_error")
  expect_error(update(fit, lower = 0), "Firth", class = "pirls_error")
})

test_that("a coefficient at its bound acts as an offset", {
  fit <- pirls(y ~ x + a + flag, poisson, mixed, upper = c(x = 0.1), lower = list(flagTRUE = 0))
  known <- both(glm(y ~ a + flag + offset(0.1 * x), poisson, mixed))$theirs
  expect_equal(fit$at_bound, c("(Intercept)" = 0L, x = 1L, aq = 0L, ar = 0L, flagTRUE = 0L))
  expect_equal(coef(summary(fit))[-2L, ], coef(summary(known)), tolerance = 1e-6)
  expect_equal(confint(fit)[-2L, ], confint.default(known), tolerance = 1e-6)
  expect_equal(dfbeta(fit)[, -2L], dfbeta(known), tolerance = 1e-6)
  expect_equal(dfbetas(fit)[, -2L], dfbetas(known), tolerance = 1e-6)
  expect_equal(predict(fit, se.fit = TRUE), predict(known, se.fit = TRUE), tolerance = 1e-6)
  expect_equal(drop1(fit)["a", "Deviance"], deviance(update(fit, . ~ . - a)))
  expect_output(print(summary(fit)), "Held at a bound: column x")
  skip_if_not_installed("sandwich")
  expect_equal(vcov(fit, type = "HC0")[-2L, -2L], sandwich::sandwich(known), tolerance = 1e-6)
  expect_equal(sandwich::sandwich(fit)[-2L, -2L], sandwich::sandwich(known), tolerance = 1e-6)
})

test_that("bounds agree with glmnet's, and one number spares the intercept", {
  skip_if_not_installed("glmnet")
  fit <- pirls(z ~ x + k + a + time, binomial, mixed, lower = 0, upper = 0.5)
  theirs <- glmnet::glmnet(model.matrix(fit)[, -1L], mixed$z, "binomial", lambda = 0,
                           lower.limits = 0, upper.limits = 0.5, thresh = 1e-16)
  expect_equal(unname(coef(fit)), as.vector(coef(theirs)), tolerance = 1e-6)
})

test_that("bounds that make no sense are refused", {
  refused <- function(pattern, ...) {
    expect_error(pirls(y ~ x + a, poisson, mixed, ...), pattern, class = "pirls_error")
  }
  refused("`b` in `lower`.*`aq`", lower = c(b = 0))
  refused("not 4 numbers", lower = 1:2)
  refused("not 4 numbers", upper = NA)
  refused("column `x`", lower = c(x = 1), upper = c(x = 0))
})

test_that("a penalty stays with its columns when two share a name", {
  data <- transform(mixed, aq = x)
  fit <- pirls(y ~ a + aq, poisson, data, penalty = diag(c(0, 1, 1, 500)))
  alone <- pirls(y ~ aq, poisson, data, penalty = diag(c(0, 500)))
  expect_equal(drop1(fit)["a", "Deviance"], deviance(alone))
  expect_error(update(fit, lower = c(aq = 0)), "exactly one")
})

test_that("sandwiches agree with the package sandwich", {
  skip_if_not_installed("sandwich")
  for (fits in list(
    both(glm(y ~ x + a * b + offset(log(time)), poisson, mixed, w)),
    both(glm(time ~ x + I(2 * x) + o, Gamma("log"), holed, subset = w > 1)),
    both(glm(cbind(y, k) ~ x + a, binomial("probit"), holed, na.action = na.exclude))
  )) {
    for (type in c("HC0", "HC1", "HC2", "HC3")) {
      theirs <- sandwich::vcovHC(fits$theirs, type)
      expect_equal(vcov(fits$ours, FALSE, type = type), theirs, tolerance = 1e-6)
    }
    labels <- fits$theirs$data[row.names(model.frame(fits$theirs)), "k"]
    fits$theirs$na.action <- NULL
    theirs <- sandwich::vcovCL(fits$theirs, labels, type = "HC0")
    for (cluster in list(~k, labels, letters[holed$k], holed["k"])) {
      expect_equal(vcov(fits$ours, FALSE, cluster = cluster), theirs, tolerance = 1e-6)
    }
  }
})

test_that("summary and confint take a sandwich", {
  skip_if_not_installed("lmtest")
  fit <- pirls(y ~ x + a, poisson, mixed)
  robust <- vcov(fit, cluster = ~k)
  expect_equal(coef(summary(fit, cluster = ~k)), lmtest::coeftest(fit, robust)[, ])
  expect_equal(confint(fit, cluster = ~k), lmtest::coefci(fit, vcov. = robust))
  expect_output(print(summary(fit, type = "HC3")), "HC3 sandwich")
})

test_that("sandwiches that make no sense are refused", {
  fit <- pirls(y ~ x, poisson, holed)
  refused <- function(pattern, ...) expect_error(vcov(fit, ...), pattern, class = "pirls_error")
  refused("HC3", type = "HC4")
  refused("not defined for clusters", type = "HC3", cluster = ~k)
  refused("row r7.*missing", cluster = ~a)
  refused("`type`, `cluster`", groups = holed$k)
  refused("`complete`", "HC3")
  expect_error(confint(fit, level = 95, type = "HC0"), "`level`", class = "pirls_error")
  refused("one variable", cluster = ~ k:b)
  refused("does not match", cluster = 1:5)
})

test_that("clusters are not taken from data that were sorted after the fit", {
  data <- infert
  fit <- pirls(case ~ spontaneous, binomial, data)
  data <- data.frame(infert[order(infert$age), ], row.names = NULL)
  expect_equal(vcov(fit, cluster = ~ stratum), vcov(fit, cluster = infert$stratum))
  expect_error(predict(fit, scale = "response"), "`scale`.*`type`")
})

test_that("a level of zeros leaves the other coefficients their sandwich and influence", {
  skip_if_not_installed("sandwich")
  data <- data.frame(g = gl(3, 3), y = c(1:4, 2, 5, 0, 0, 0), x = c(1:3, 1:3, 2, 2, 1))
  fit <- suppressWarnings(pirls(y ~ g + x, poisson, data))
  rest <- glm(y ~ g + x, poisson, data[1:6, ], epsilon = 1e-14)
  for (type in c("HC0", "HC3")) {
    covariance <- sandwich::vcovHC(fit, type)
    expect_equal(covariance[-3L, -3L], sandwich::vcovHC(rest, type), tolerance = 1e-6)
    expect_true(is.nan(covariance[3L, 3L]))
  }
  expect_equal(dfbeta(fit)[1:6, -3L], dfbeta(rest), tolerance = 1e-6)
})
