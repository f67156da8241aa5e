test_that("a family is known by what it computes, not by its name", {
  disguised <- poisson()
  disguised[c("family", "link")] <- list("gaussian", "identity")
  expect_equal(coef(pirls(y ~ x, disguised, mixed)), coef(pirls(y ~ x, poisson, mixed)))

  altered <- list(
    modifyList(poisson(), list(linkinv = function(eta) exp(eta) + 1e-3)),
    modifyList(poisson(), list(variance = function(mu) 2 * mu)),
    modifyList(poisson(), list(dev.resids = gaussian()$dev.resids)),
    modifyList(poisson(), list(aic = function(y, n, mu, wt, dev) dev))
  )
  for (family in altered) {
    fits <- both(glm(y ~ x, family, mixed))
    expect_same(fits, function(fit) c(coef(summary(fit))[, 1:2], fit$aic))
  }
  expect_error(pirls(y ~ x, list(family = "poisson", link = "log"), mixed), "lacks.*pirls_family",
               class = "pirls_error_argument")
})

test_that("the families that R lacks agree with mgcv", {
  skip_if_not_installed("mgcv")
  fits <- both(glm(y ~ x + a, mgcv::Tweedie(1.4, "log"), mixed))
  expect_same(fits, function(fit) coef(summary(fit)))
  expect_same(fits, AIC)
  own <- pirls(y ~ x + a, pirls_family("tweedie", power = 1.4), mixed)
  expect_equal(coef(summary(own)), coef(summary(fits$ours)))

  share <- transform(mixed, y = (y + 1) / (y + k + 2))
  theirs <- mgcv::gam(y ~ x, mgcv::betar(theta = 7), share)
  ours <- pirls(y ~ x, pirls_family("beta", theta = 7), share)
  expect_equal(coef(ours), coef(theirs), tolerance = 1e-6)
  expect_equal(coef(pirls(y ~ x, mgcv::betar(theta = 7), share)), coef(ours))
})

test_that("beta and Student t fits maximize R's densities", {
  expect_maximum <- function(at, loglik) {
    best <- optim(at * 1.05, loglik, method = "BFGS", control = list(fnscale = -1, reltol = 1e-14))
    expect_equal(at, best$par, tolerance = 1e-4)
  }
  share <- with(mixed, (y + 1) / (y + k + 2))
  fit <- pirls(share ~ x, "beta", mixed)
  expect_maximum(c(coef(fit), log(fit$theta)), function(b) {
    mu <- plogis(b[[1L]] + b[[2L]] * mixed$x)
    sum(dbeta(share, mu * exp(b[[3L]]), (1 - mu) * exp(b[[3L]]), log = TRUE))
  })
  fit <- pirls(y ~ x, pirls_family("student_t", nu = 4, sigma = 2), mixed)
  expect_maximum(coef(fit), function(b) {
    sum(dt((mixed$y - b[[1L]] - b[[2L]] * mixed$x) / 2, 4, log = TRUE))
  })
})

test_that("the log-log link mirrors the complementary log-log", {
  fit <- pirls(z ~ x, pirls_family("binomial", "loglog"), mixed)
  expect_equal(coef(fit), -coef(pirls(1 - z ~ x, binomial("cloglog"), mixed)))
  expect_equal(fit$family$linkinv(predict(fit)), fitted(fit))
})

test_that("custom families agree with glm", {
  expect_poisson(poisson_by_body())
  expect_poisson(pirls_family(builtin = poisson))
  expect_poisson(pirls_family(
    mean = "exp(eta)", deviance = expression(2 * (ifelse(y > 0, y * log(y / mu), 0) - y + mu)),
    variance = quote(mu)
  ))
  fits <- list(
    ours = expect_poisson(poisson_by_expressions()),
    theirs = both(glm(y ~ x + a, poisson, mixed))$theirs
  )
  for (of in c(AIC, hatvalues, residuals, cooks.distance)) expect_same(fits, of)
  expect_same(fits, function(fit) drop1(fit, test = "LRT"))
  expect_same(fits, function(fit) predict(fit, mixed[1:5, ], "response", se.fit = TRUE))
  skip_if_not_installed("emmeans")
  expect_same(fits, function(fit) {
    unname(as.matrix(summary(emmeans::emmeans(fit, ~a, type = "response"))[-1L]))
  })
})

test_that("R expressions keep their meaning when compiled", {
  means <- list(
    quote(-eta^2 + 2^-eta - (1 - eta) - eta / (3 / eta) * (eta^2)^0.3),
    quote(if (!eta > 1 & eta != 0.5 | eta >= 2) pmax(eta, 0.3) else gamma(eta) + TRUE),
    bquote(.(quote(eta + 1)) * .(-1 / 3)^2 + pnorm(eta) * plogis(eta) - 1e-3 * abs(eta) + pi)
  )
  for (mean in means) {
    family <- pirls_family(mean = mean, deviance = ~ (y - mu)^2)
    for (eta in c(0.2, 0.5, 1.5, 2.5)) expect_equal(family$linkinv(eta), eval(mean))
  }
})

test_that("a family that cannot be compiled says why", {
  attempt <- function(mean) pirls_family(mean = mean, deviance = ~ (y - mu)^2)
  expect_error(attempt(~ exp(beta)), "unknown name `beta`", class = "pirls_error_compile")
  expect_error(attempt(~ dt(eta, 3, ncp = 1)), "ncp", class = "pirls_error_compile")
  expect_error(attempt(~ eta %% 2), class = "pirls_error_compile")
  expect_error(attempt(~ `eta + 1`), class = "pirls_error_compile")
  expect_error(attempt(exp), class = "pirls_error_argument")
  expect_error(pirls(y ~ x, pirls_family(body = "mu = ;"), mixed), class = "pirls_error_compile")
  expect_error(pirls_family("poisson", body = "mu = 1;"), "one family")
  expect_error(pirls_family("poison"), "poison", class = "pirls_error_argument")
  expect_error(pirls_family("tweedie", power = "a"), "parameter")
  expect_error(pirls_path(y ~ x, pirls_family("tweedie"), mixed), "power")
})

test_that("validation passes a right family and finds a planted fault", {
  expect_true(pirls_validate(poisson_by_expressions(), poisson, backend = "cpu")$ok)
  check <- function(factor) {
    pirls_validate(poisson_by_body(factor), eta = c(-1, 0, 2), y = c(0, 3, 5), backend = "cpu")
  }
  expect_output(print(check(1)), "No check failed")
  report <- check(2)
  expect_false(report$ok)
  expect_true("grad_eta" %in% report$checks$field[report$checks$verdict == "failed"])
  worst <- subset(report$checks, name == "gradient")
  expect_identical(worst$y, c(0, 3, 5)[[worst$row]])
  expect_match(worst$message, paste("in row", worst$row))
  expect_error(pirls_validate(poisson, eta = 1:3, y = 1:2), class = "pirls_error_argument")
})

test_that("compiled code goes to the chosen cache, by default R's", {
  folder <- tempfile()
  old <- options(pirls.cache = folder)
  on.exit(options(old))
  squares <- pirls_family(body = c(
    "mu = eta_i; dev = wp * (y_i - mu) * (y_i - mu); grad_eta = wp * (y_i - mu);",
    "w_fisher = w_hessian = w_solver = wp; z_f = z_h = y_i;"
  ))
  pirls(time ~ x, squares, mixed, backend = "cpu")
  expect_gt(length(list.files(folder)), 0L)

  skip_if_not_installed("callr")
  default <- function(...) {
    callr::r(function() asNamespace("pirls")$cache_folder(), env = c(R_USER_CACHE_DIR = "/c", ...))
  }
  skip_if(nzchar(Sys.getenv("PIRLS_CACHE_DIR")))
  expect_identical(default("_R_CHECK_PACKAGE_NAME_" = ""), "/c/R/pirls")
  expect_match(default("_R_CHECK_PACKAGE_NAME_" = "pirls"), "Rtmp")
})

test_that("R's densities and distribution functions keep their meaning in an expression", {
  calls <- expression(
    dnorm(eta, 1, sd = 2), dlogis(eta, scale = 3, log = TRUE), dlnorm(eta, 0.5, 2), dt(eta, 3),
    dexp(2, eta), dgamma(2, eta, 3), dgamma(eta, 2, scale = 3), dweibull(eta, 1.5, 2),
    dbeta(eta, 2, 3), dpois(3, eta, TRUE), dbinom(2, 5, eta), dnbinom(3, 2.5, mu = eta),
    dnbinom(0, eta, mu = 2), pnorm(eta, 1, 2, lower.tail = FALSE, log.p = TRUE),
    plogis(eta, 2) * lfactorial(eta)
  )
  for (mean in calls) {
    family <- pirls_family(mean = mean, deviance = ~ (y - mu)^2)
    eta <- c(0.2, 0.7)
    expect_equal(family$linkinv(eta), eval(mean), tolerance = 1e-12, label = deparse1(mean))
  }
})
