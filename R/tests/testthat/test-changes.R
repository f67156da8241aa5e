test_that("one changed cell of a large table is seen in any column", {
  skip_if_not_installed("data.table")
  rows <- seq_len(100000L)
  for (name in c("x", "y", "unused", "id", "label")) {
    data <- data.frame(
      x = sin(rows), y = rows %% 5, unused = cos(rows), id = rows %% 50L,
      label = letters[rows %% 7L + 1L]
    )
    fit <- pirls(y ~ x, poisson, data)
    expect_identical(fit$data, data)
    data.table::set(data, 54321L, name, data[[name]][[54322L]])
    expect_error(fit$data, "changed", class = "pirls_error_data")
    if (name %in% c("x", "y", "id")) {
      expect_error(vcov(fit, cluster = ~id), "changed", class = "pirls_error_data")
    }
    expect_error(unserialize(serialize(fit, NULL))$data, "changed", class = "pirls_error_data")
  }
})

test_that("columns that are added after a fit serve as clusters and as new terms", {
  data <- mixed
  fit <- pirls(y ~ x, poisson, data)
  data$pair <- seq_len(nrow(data)) %/% 2L
  expect_identical(vcov(fit, cluster = ~pair), vcov(fit, cluster = data$pair))
  expect_equal(add1(fit, ~ . + pair)$Deviance[[2L]], deviance(update(fit, . ~ . + pair)))
  data <- data[rev(seq_len(nrow(data))), ]
  expect_error(vcov(fit, cluster = ~pair), "pair", class = "pirls_error_data")
})

test_that("other packages get the fit's own data, or are stopped", {
  for (package in c("insight", "performance", "sandwich")) skip_if_not_installed(package)
  data <- mixed
  fit <- pirls(y ~ x + log(time) + a, poisson, data)
  reports <- function() {
    list(coef(step(fit, trace = 0L)), insight::get_response(fit), performance::r2_mcfadden(fit))
  }
  before <- reports()
  expect_equal(sandwich::vcovCL(fit, ~k, type = "HC0"), vcov(fit, cluster = ~k))
  data$k <- rev(data$k)
  expect_error(sandwich::vcovCL(fit, ~k), "by name", class = "pirls_error_data")
  data$y <- rev(data$y)
  expect_equal(reports(), before)
  expect_error(sandwich::vcovCL(fit, ~w), "by name", class = "pirls_error_data")
  expect_error(termplot(fit, plot = FALSE), "by name", class = "pirls_error_data")
  expect_identical(unname(update(fit)$y), as.double(data$y))
})

test_that("lazy components survive garbage collection and other processes", {
  skip_if_not_installed("callr")
  data <- holed[1:12, ]
  fit <- pirls(y ~ x + b, poisson, data)
  gctorture2(200L)
  saved <- unserialize(serialize(fit, NULL))
  fitted <- unclass(saved)$fitted.values + 0
  gctorture2(0L)
  expect_identical(fitted, fitted(fit))
  total <- function(fit) sum(unclass(fit)$residuals^2)
  expect_equal(callr::r(total, list(fit)), sum(fit$residuals^2))
  expect_equal(total(unserialize(serialize(fit, NULL, version = 2L))), sum(fit$residuals^2))
})
