test_that("asking for a GPU that is not there is an error", {
  skip_if(pirls_available("gpu"), "there is a GPU")
  expect_match(attr(pirls_available("gpu"), "reason"), "Fix: ")
  expect_error(pirls(y ~ x, poisson, mixed, backend = "gpu"), class = "pirls_error_no_gpu")
})

test_that("built-in and custom families agree with glm on the GPU", {
  skip_if_not(pirls_available("gpu"), "there is no GPU")
  fits <- both(glm(z ~ x + a * b + o, binomial, mixed, weights = w), backend = "gpu")
  expect_equal(fits$ours$backend, "gpu", ignore_attr = TRUE)
  expect_same_fit(fits)
  expect_poisson(poisson_by_body(), "gpu")
  expect_poisson(poisson_by_expressions(), "gpu")
  expect_true(pirls_validate(poisson_by_expressions(), poisson, backend = "gpu")$ok)
})
