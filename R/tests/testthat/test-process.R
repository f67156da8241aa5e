test_that("a fit holds nothing by row but its frame, and can do without that", {
  size <- function(data) object.size(pirls(y ~ x + a, poisson, data, model = FALSE))
  expect_lt(size(mixed[rep(1:400, 50L), ]), size(mixed) + 1000)

  data <- mixed
  fit <- pirls(y ~ x + a, poisson, data, model = FALSE)
  expect_identical(residuals(fit), residuals(update(fit, model = TRUE)))
  data <- mixed[order(mixed$x), ]
  expect_error(residuals(fit), "changed", class = "pirls_error_data")
  data <- transform(mixed, x = rev(x))
  expect_error(residuals(fit), "changed", class = "pirls_error_data")
  expect_length(predict(fit, mixed), nrow(mixed))
})

test_that("an interrupt stops a fit as it stops any R code", {
  expected <- coef(pirls(z ~ x + a, binomial, mixed))
  messages <- 0L
  result <- tryCatch(
    withCallingHandlers(pirls(z ~ x + a, binomial, mixed, trace = TRUE), message = function(m) {
      messages <<- messages + 1L
      tools::pskill(Sys.getpid(), tools::SIGINT)
      invokeRestart("muffleMessage")
    }),
    interrupt = function(condition) "interrupted"
  )
  expect_identical(result, "interrupted")
  expect_identical(messages, 1L)
  expect_identical(coef(pirls(z ~ x + a, binomial, mixed)), expected)
})

test_that("a handler may fit a model in the middle of another fit", {
  inner <- NULL
  outer <- withCallingHandlers(pirls(z ~ x, binomial, mixed, trace = TRUE), message = function(m) {
    inner <<- pirls(z ~ x, binomial, mixed)
    invokeRestart("muffleMessage")
  })
  expect_identical(coef(inner), coef(outer))
})

test_that("forked children fit on the CPU after the parent's threads have run", {
  large <- mixed[rep(1:400, 500L), ]
  fit <- function(family) coef(pirls(y ~ x + a, family, large, backend = "cpu"))
  families <- list(poisson(), gaussian(), poisson_by_expressions())
  expected <- lapply(families, fit)
  expect_identical(parallel::mclapply(families, fit, mc.cores = 2L), expected)
})

test_that("unloading the package stops its threads", {
  skip_if_not_installed("callr")
  skip_if_not(dir.exists("/proc/self/task"))
  counts <- callr::r(function() {
    threads <- function() length(dir("/proc/self/task"))
    options(pirls.threads = 2L)
    before <- threads()
    x <- seq(0, 1, length.out = 5e5)
    pirls::pirls(x^2 ~ x, backend = "cpu")
    during <- threads()
    unloadNamespace("pirls")
    Sys.sleep(0.1)
    c(during, threads()) - before
  })
  expect_gt(counts[[1L]], 0L)
  expect_identical(counts[[2L]], 0L)
})
