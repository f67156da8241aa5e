# Evaluates a call of glm() by pirls and by glm. A smaller epsilon would hide aliased columns from
# glm, so it is restarted from its own answer until that stops moving.
both <- function(call, home = parent.frame(), backend = "cpu") {
  call <- match.call(glm, substitute(call))
  ours <- call
  ours[[1L]] <- quote(pirls)
  ours$backend <- backend
  call$control <- list(epsilon = 1e-10, maxit = 500L)
  again <- call
  for (round in 1:30) {
    theirs <- suppressWarnings(eval(again, home))
    reached <- replace(coef(theirs), is.na(coef(theirs)), 0)
    if (isTRUE(all.equal(reached, again$start, tolerance = 1e-10))) break
    again$start <- reached
  }
  theirs$call <- call
  ours <- suppressWarnings(eval(ours, home), classes = "pirls_warning_aliased")
  list(ours = ours, theirs = theirs)
}

expect_same <- function(fits, of, tolerance = 1e-6) {
  testthat::expect_equal(
    suppressMessages(suppressWarnings(of(fits$ours), classes = "pirls_warning_aliased")),
    suppressMessages(suppressWarnings(of(fits$theirs))),
    tolerance = tolerance, label = deparse1(substitute(of))
  )
}

expect_same_fit <- function(fits) {
  testthat::expect_identical(fits$ours$outcome, "converged")
  expect_same(fits, coef)
  expect_same(fits, vcov)
  expect_same(fits, function(fit) summary(fit)[c("coefficients", "dispersion", "df", "aliased")])
  expect_same(fits, function(fit) fit[c("deviance", "null.deviance", "df.residual", "df.null")])
  expect_same(fits, function(fit) fit[c("rank", "contrasts", "xlevels")])
  expect_same(fits, function(fit) list(as.double(AIC(fit)), nobs(fit), fit$na.action))
  expect_same(fits, fitted)
}

expect_same_rows <- function(fits) {
  for (type in c("deviance", "pearson", "working")) {
    expect_same(fits, function(fit) residuals(fit, type))
  }
  expect_same(fits, hatvalues)
  expect_same(fits, function(fit) predict(fit, type = "response", se.fit = TRUE)[1:2])
}

expect_as_glm <- function(call, home = parent.frame()) {
  expect_same_fit(do.call(both, list(substitute(call), home)))
}

# Every kind of variable, with fixed values.
mixed <- local({
  set.seed(1)
  rows <- 400L
  data <- data.frame(
    x = rnorm(rows), k = sample(9L, rows, TRUE), flag = runif(rows) < 0.4,
    a = factor(sample(c("p", "q", "r"), rows, TRUE)), b = sample(c("v", "u"), rows, TRUE),
    o = ordered(sample(4L, rows, TRUE)), day = as.Date("2020-01-01") + sample(300L, rows, TRUE),
    time = runif(rows, 1, 3), w = sample(3L, rows, TRUE)
  )
  data$y <- rpois(rows, data$time * exp(1 + 0.3 * data$x + 0.2 * data$flag))
  data$z <- rbinom(rows, 1L, plogis(data$x))
  data
})

holed <- mixed
holed$x[c(3L, 50L)] <- NA
holed$a[7L] <- NA
row.names(holed) <- paste0("r", seq_len(nrow(holed)))

poisson_by_expressions <- function() {
  pirls_family(
    mean = ~ exp(eta), deviance = ~ 2 * (xlogy(y, y / mu) - y + mu), variance = ~mu,
    loglik = ~ wp * (xlogy(y, mu) - mu - lgamma(y + 1))
  )
}

poisson_by_body <- function(factor = 1) {
  pirls_family(params = list(k = factor), body = c(
    "mu = exp(eta_i);",
    "dev = 2 * wp * ((y_i > 0 ? y_i * log(y_i / mu) : 0) - y_i + mu);",
    "grad_eta = k * wp * (y_i - mu);",
    "w_fisher = w_hessian = w_solver = wp * mu;",
    "z_f = z_h = eta_i + (y_i - mu) / mu;"
  ))
}

expect_poisson <- function(family, backend = "cpu") {
  fit <- pirls(y ~ x + a, family, mixed, backend = backend)
  expected <- both(glm(y ~ x + a, poisson, mixed))$theirs
  testthat::expect_equal(coef(summary(fit)), coef(summary(expected)), tolerance = 1e-6)
  testthat::expect_equal(deviance(fit), deviance(expected))
  invisible(fit)
}
