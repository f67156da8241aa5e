has_gpu <- tryCatch(pirls_probe("gpu"), pirls_error = function(e) FALSE)

test_that("asking for a GPU that is not there is an error", {
  skip_if(has_gpu, "there is a GPU")
  expect_error(pirls_probe("gpu"), "Fix: ", class = "pirls_error_no_gpu")
  expect_error(pirls(y ~ x, poisson, mixed, backend = "gpu"), class = "pirls_error_no_gpu")
})

test_that("built-in and custom families agree with glm on the GPU", {
  skip_if_not(has_gpu, "there is no GPU")
  fits <- both(glm(z ~ x + a * b + o, binomial, mixed, weights = w), backend = "gpu")
  expect_equal(fits$ours$backend, "gpu")
  expect_same_fit(fits)
  expect_poisson(poisson_by_body(), "gpu")
  expect_poisson(poisson_by_expressions(), "gpu")
  expect_true(pirls_validate(poisson_by_expressions(), poisson, backend = "gpu")$ok)
})

test_that("absorbed effects on the GPU agree with the CPU", {
  skip_if_not(has_gpu, "there is no GPU")
  fit <- pirls(y ~ x + o | k + a^b, poisson, mixed, weights = w, backend = "gpu")
  expected <- update(fit, backend = "cpu")
  expect_equal(fit$backend, "gpu")
  for (of in list(coef, vcov, fitted, pirls_effects)) expect_equal(of(fit), of(expected))
})

test_that("penalties, sandwiches, paths and many models on the GPU agree with the CPU", {
  skip_if_not(has_gpu, "there is no GPU")
  on_both <- function(call, of = coef) {
    fits <- lapply(c(ours = "gpu", theirs = "cpu"), function(backend) eval(call))
    expect_equal(fits$ours$backend, "gpu")
    expect_same(fits, of)
  }
  on_both(quote(pirls(z ~ x + a, binomial, mixed, firth = TRUE, backend = backend)))
  on_both(
    quote(pirls(y ~ x + a, poisson, mixed, upper = 0.1, backend = backend)),
    function(fit) vcov(fit, type = "HC3")
  )
  on_both(quote(pirls_path(y ~ x + a, poisson, mixed, lambda_count = 9, backend = backend)))
  on_both(quote(pirls_many(cbind(y, k) ~ x + a, poisson, mixed, backend = backend)))
  skip_if_not_installed("mgcv")
  on_both(quote(pirls(y ~ s(x), poisson, mixed, backend = backend)), fitted)
})

test_that("the options for devices are checked", {
  fit_with <- function(...) {
    old <- options(...)
    on.exit(options(old))
    pirls(y ~ x, poisson, mixed, backend = "cpu")
  }
  expect_error(fit_with(pirls.device = c(0, -1)), "pirls.device")
  expect_error(fit_with(pirls.device = integer()), "0 devices")
  expect_error(fit_with(pirls.device_memory = "8GB"), "pirls.device_memory")
  expect_equal(coef(fit_with(pirls.device = 0:1, pirls.device_memory = 8e9)), coef(fit_with()))
})

test_that("a table stays on the GPU from formula to formula", {
  skip_if_not(has_gpu, "there is no GPU")
  table <- pirls_data(holed[rep(seq_len(nrow(holed)), 6L), ])
  fits <- lapply(c(y ~ x + a, y ~ a + x + b), pirls, poisson, table, backend = "gpu")
  mirrors <- lapply(fits, function(fit) state_of(.subset2(fit, "model"))$live$mirrors)
  expect_identical(mirrors[[2L]][c(1L, 3L, 2L)], mirrors[[1L]])
  expect_equal(fitted(fits[[2L]]), fitted(pirls(y ~ a + x + b, poisson, table, backend = "cpu")))
})
