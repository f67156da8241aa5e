test_that("a saved fit works in a new process that has not loaded pirls", {
  skip_if_not_installed("callr")
  fits <- list(
    pirls(y ~ poly(k, 2) + a * b, "negative_binomial", mixed, offset = -x),
    pirls(y ~ x + a, poisson_by_expressions(), holed)
  )
  report <- function(fit, new) {
    list(predict(fit, new, "response", se.fit = TRUE), residuals(fit), coef(summary(fit)))
  }
  environment(report) <- globalenv()
  for (fit in fits) {
    environment(fit$terms) <- environment(fit$formula) <- globalenv()
    environment(attr(fit$model, "terms")) <- globalenv()
    path <- tempfile()
    saveRDS(fit, path)
    elsewhere <- callr::r(
      function(path, report, new) report(readRDS(path), new), list(path, report, mixed[1:5, ]),
      env = c(PIRLS_CACHE_DIR = "")
    )
    expect_identical(elsewhere, report(fit, mixed[1:5, ]))
  }
})

test_that("fits saved in format version 1 still answer", {
  saved <- readRDS(test_path("fixtures", "version-1.rds"))
  counts <- glm(breaks ~ wool * tension, poisson, warpbreaks, epsilon = 1e-12)
  expect_equal(predict(saved$path, warpbreaks, 0), predict(counts), tolerance = 1e-7)
  skip_if_not_installed("mgcv")
  for (fit in saved[c("counts", "custom", "smooth")]) {
    fresh <- update(fit)
    new <- fit$data[c(1L, 20L, 45L), ]
    expect_identical(fit$core$version, 1L)
    for (of in c(vcov, residuals, AIC, function(x) predict(x, new, "response", se.fit = TRUE))) {
      expect_equal(of(fit), of(fresh), tolerance = 1e-6)
    }
    expect_equal(fit$family$linkinv(predict(fit)), fitted(fresh), tolerance = 1e-6)
  }
})

test_that("a later format or damaged bytes are refused", {
  later <- damaged <- pirls(y ~ x, poisson, mixed)
  later$core$version <- later$core$version + 1L
  expect_error(predict(later), "later version", class = "pirls_error")
  damaged$core$bytes <- head(damaged$core$bytes, -9L)
  expect_error(predict(damaged), class = "pirls_error")
})

test_that("a fit holds nothing by row but its frame, and can do without that", {
  size <- function(data) object.size(pirls(y ~ x + a, poisson, data, model = FALSE))
  expect_lt(size(mixed[rep(1:400, 50L), ]), size(mixed) + 1000)

  data <- mixed
  fit <- pirls(y ~ x + a, poisson, data, model = FALSE)
  expect_identical(residuals(fit), residuals(update(fit, model = TRUE)))
  data$x <- rev(data$x)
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
