# Families that glm() takes and the core lacks.

exposed <- function(days) {
  force(days)
  structure(class = "link-glm", list(
    linkfun = function(mu) qlogis(mu^(1 / days)), linkinv = function(eta) plogis(eta)^days,
    mu.eta = function(eta) days * plogis(eta)^(days - 1) * dlogis(eta),
    valideta = function(eta) TRUE, name = "exposed"
  ))
}

softplus <- structure(class = "link-glm", list(
  linkfun = function(mu) log(expm1(mu)), linkinv = function(eta) log1p(exp(eta)), mu.eta = plogis,
  valideta = function(eta) TRUE, name = "softplus"
))

test_that("power links are built in", {
  for (family in list(Gamma(power(1 / 3)), quasi(power(0.7), "mu"), gaussian(power(2 / 3)))) {
    fits <- both(glm(Volume ~ Girth, family, trees))
    expect_null(fits$ours$core$spec$own)
    expect_same_fit(fits)
    expect_same_rows(fits)
  }
  expected <- coef(pirls(Volume ~ Girth, Gamma(power(1 / 3)), trees))
  for (link in list("power(1/3)", power(1 / 3))) {
    fit <- pirls(Volume ~ Girth, pirls_family("gamma", link), trees)
    expect_equal(coef(fit), expected)
    expect_equal(fit$family$linkinv(predict(fit)), fitted(fit))
  }
  skip_if_not_installed("statmod")
  expect_as_glm(glm(time ~ x + a, statmod::tweedie(1.6, -0.6), mixed))
  expect_as_glm(glm(time ~ x + a, statmod::tweedie(0.5, 0), mixed))
})

test_that("quasi() takes responses of zero", {
  for (variance in c("constant", "mu", "mu^2")) {
    family <- do.call(quasi, list("log", variance))
    fits <- both(glm(count ~ spray, family, InsectSprays, start = c(2, 0, 0, 0, 0, 0)))
    expect_same_fit(fits)
    expect_same_rows(fits)
  }
  fits <- both(glm(y ~ x + a + offset(log(time)), quasi("log", "mu^2"), mixed, weights = w))
  expect_same(fits, function(fit) fit[c("coefficients", "deviance")])
  expect_same(fits, function(fit) drop1(fit, test = "F"), 1e-4)
  expect_equal(fits$ours$null.deviance, deviance(update(fits$theirs, . ~ offset(log(time)))),
               tolerance = 1e-5)
  fit <- pirls(count ~ spray, quasi("log", "mu^3"), InsectSprays)
  expect_equal(unname(fitted(fit)), with(InsectSprays, ave(count, spray)))
  many <- pirls_many(cbind(x = mixed$x), cbind(mixed$y, mixed$k), quasi("log", "mu^2"))
  expect_equal(coef(many)[, 1L], coef(pirls(y ~ x, quasi("log", "mu^2"), mixed)))
})

test_that("a link of one's own works through every method", {
  fits <- both(glm(y ~ x + a, poisson(softplus), mixed, weights = w))
  expect_same_fit(fits)
  expect_same_rows(fits)
  expect_same(fits, logLik)
  expect_same(fits, function(fit) anova(fit, test = "Chisq"))
  expect_same(fits, function(fit) drop1(fit, test = "LRT"))
  expect_same(fits, function(fit) anova(update(fit, . ~ x), fit)$Deviance)
  expect_same(fits, function(fit) confint(fit, "x"), 1e-4)
  expect_same(fits, function(fit) predict(fit, mixed[1:3, ], "response"))
  again <- unserialize(serialize(fits$ours, NULL))
  expect_identical(residuals(again), residuals(fits$ours))
  expect_equal(coef(glm(y ~ x + a, poisson(softplus), mixed, w, method = pirls_fit)), coef(again))
  expect_error(pirls(y ~ x, poisson(softplus), mixed, backend = "gpu"), "GPU cannot call",
               class = "pirls_error_argument")
})

test_that("a link may hold a value for each row", {
  family <- binomial(exposed(mixed$time))
  fits <- both(glm(z ~ x + a, family, mixed))
  expect_same(fits, function(fit) list(coef(summary(fit)), deviance(fit), AIC(fit), fitted(fit)))
  expect_same(fits, function(fit) drop1(fit, test = "LRT"))
  expect_equal(fits$ours$null.deviance, deviance(glm(z ~ 1, family, mixed)))
  expect_same(both(glm(cbind(y, k) ~ x, family, mixed, weights = w)), function(fit) fit$aic)
  expect_error(predict(fits$ours, mixed[1:4, ], "response"), "400 rows", class = "pirls_error_data")
  expect_error(pirls(z ~ x, family, mixed, subset = k > 1), "400 rows", class = "pirls_error_data")
  mixed$sure <- mixed$z * mixed$x^2
  expect_warning(pirls(z ~ sure, family, mixed), class = "pirls_warning_separation")
})

test_that("a variance of one's own needs no deviance to match", {
  variance <- list(
    varfun = function(mu) mu + mu^1.5, validmu = function(mu) all(mu > 0), name = "own",
    dev.resids = function(y, mu, wt) wt * (y - mu)^2 / (mu + mu^1.5),
    initialize = expression(mustart <- y + 0.1)
  )
  fits <- both(glm(y ~ x + a, quasi("log", variance), mixed))
  expect_same_fit(fits)
  expect_same_rows(fits)
})

test_that("the family's own checks are heard", {
  expect_error(pirls(x ~ k, poisson(softplus), mixed), "negative val", class = "pirls_error_data")
  line <- modifyList(poisson("identity"), list(aic = function(y, n, mu, wt, dev) dev))
  steps <- data.frame(x = 0:7, y = c(0, 0, 0, 1, 4, 9, 12, 20))
  expect_warning(fit <- pirls(y ~ x, line, steps), class = "pirls_warning_boundary")
  expect_equal(unname(coef(fit)), c(0, 46 / 28), tolerance = 1e-6)

  calls <- 0
  failing <- poisson(softplus)
  failing$mu.eta <- function(eta) {
    calls <<- calls + 1
    if (calls > 8) stop("out of order") else plogis(eta)
  }
  expect_error(pirls(y ~ x, failing, mixed), "out of order")
  expect_true(pirls(y ~ x, poisson(softplus), mixed)$converged)
})

test_that("mgcv's extended families are honoured or refused", {
  skip_if_not_installed("mgcv")
  theta <- function(family) pirls(breaks ~ wool, family, warpbreaks)$theta
  expect_equal(theta(mgcv::nb()), theta("negative_binomial"))
  expect_equal(theta(mgcv::nb(theta = -3)), theta("negative_binomial"))
  expect_equal(deviance(pirls(breaks ~ wool, mgcv::nb(3, "sqrt"), warpbreaks)),
               deviance(glm(breaks ~ wool, MASS::negative.binomial(3, "sqrt"), warpbreaks)))
  expect_equal(deviance(pirls(y ~ x, mgcv::tw(1.3), mixed)),
               deviance(glm(y ~ x, mgcv::Tweedie(1.3), mixed)))
  expect_equal(coef(pirls(y ~ x, mgcv::scat(c(4, 2)), mixed)),
               coef(pirls(y ~ x, pirls_family("student_t", nu = 4, sigma = 2), mixed)))
  for (family in list(mgcv::tw(), mgcv::tw(-1.3), mgcv::scat(), mgcv::ziP(), mgcv::gaulss())) {
    expect_error(pirls(y ~ x, family, mixed), "only mgcv", class = "pirls_error_argument")
  }
})
