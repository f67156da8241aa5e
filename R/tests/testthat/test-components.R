again <- function(x) unserialize(serialize(x, NULL))

test_that("a fit has glm's components, however they are reached", {
  data <- holed
  fits <- both(glm(y ~ x + a + I(0 * k), poisson, data, weights = w - 1, offset = log(time)))
  expect_identical(names(fits$ours)[seq_along(fits$theirs)], names(fits$theirs))
  shared <- c(
    "residuals", "fitted.values", "effects", "R", "linear.predictors", "weights", "prior.weights",
    "y", "offset", "model", "data"
  )
  saved <- again(fits$ours)
  for (fit in list(fits$ours, saved)) {
    expect_equal(unclass(fit)[shared], fits$theirs[shared], tolerance = 1e-6,
                 ignore_formula_env = TRUE)
    expect_true(identical(fit[shared], unclass(fit)[shared]))
    expect_identical(fit$qr, unclass(fit)$qr)
    expect_equal(qr.R(unclass(fit)$qr), qr.R(fits$theirs$qr), tolerance = 1e-6)
    expect_output(str(fit), "linear.predictors")
  }
  expect_same(fits, function(fit) with(fit, sum(weights * residuals^2) / df.residual))
  expect_true(all.equal(fits$ours, saved, check.environment = FALSE))
  expect_null(update(fits$ours, y = FALSE)$y)

  values <- unclass(fits$ours)$y
  values[[1L]] <- -1
  expect_identical(again(values), values)
  expect_identical(unclass(fits$ours)$y, fits$ours$y)
  bare <- update(fits$ours, model = FALSE)
  expect_identical(with(bare, fitted.values), fitted(fits$ours))
  expect_identical(bare[c("y", "data")], fits$ours[c("y", "data")])
})

test_that("a saved fit holds its frame once, and nothing else by row", {
  rows <- 20000L
  wide <- data.frame(x = sin(1:rows), y = 1:rows %% 5, unused = I(matrix(0.5, rows, 9L)))
  wide$x[[2L]] <- NA
  formula <- y ~ x
  environment(formula) <- globalenv()
  fit <- pirls(formula, poisson, wide)
  fit$family <- NULL
  size <- function(x) length(serialize(x, NULL))
  expect_lt(size(fit), 1.1 * size(model.frame(formula, wide)))
  before <- size(fit)
  expect_output(str(fit), "unused")
  expect_lt(size(fit), before + 100)

  saved <- again(fit)
  expect_identical(unclass(saved)$fitted.values, fit$fitted.values)
  expect_error(saved$data, class = "pirls_error_data")
  expect_warning(expect_true(is.na(unclass(saved)$data$y[[1L]])), class = "pirls_warning")
})

test_that("`data` is the data of this fit", {
  fits <- list()
  for (level in c("p", "q")) {
    part <- mixed[mixed$a == level, ]
    fits[[level]] <- pirls(y ~ x, poisson, part)
  }
  expect_identical(fits$p$data, mixed[mixed$a == "p", ])
  expect_identical(model.frame(fits$p, subset = quote(k > 4))$x, with(fits$p$data, x[k > 4]))
  saved <- list(p = again(fits$p), q = again(fits$q))
  expect_identical(saved$q$data, part)
  expect_error(saved$p$data, "changed", class = "pirls_error_data")

  bare <- pirls(y ~ x, poisson, part, model = FALSE)
  part$k[[5L]] <- 0L
  expect_error(bare$data, "changed", class = "pirls_error_data")
})

test_that("changes in place do not change what a fit reports", {
  skip_if_not_installed("data.table")
  expected <- pirls(y ~ I(x) + a + log(time), poisson, mixed)
  for (change in list(
    function(data) data.table::setorderv(data, "k"),
    function(data) data.table::set(data, 3L, "x", 2.5),
    function(data) data.table::set(data, 3L, "y", 70L)
  )) {
    table <- data.table::as.data.table(mixed)
    fit <- update(expected, data = table)
    path <- pirls_path(y ~ x, poisson, table, lambdas = 0.1)
    before <- predict(path)
    change(table)
    expect_identical(residuals(fit), residuals(expected))
    expect_identical(model.matrix(fit), model.matrix(expected))
    expect_identical(as.data.frame(fit$data), mixed)
    expect_identical(predict(path), before)

    frame <- data.table::copy(mixed)
    fit <- pirls(y ~ x + a + log(time), poisson, frame)
    path <- pirls_path(y ~ x, poisson, frame, lambdas = 0.1)
    change(frame)
    for (of in c(residuals, fitted, model.matrix, function(fit) fit$model, function(fit) fit$data,
                 function(fit) sum(unclass(fit)$y))) {
      expect_error(of(fit), "changed", class = "pirls_error_data")
    }
    expect_error(predict(path), "changed", class = "pirls_error_data")
  }
})

test_that("a coefficient that is tied to an aliased column is named", {
  data <- transform(mixed, total = x + k)
  warning <- expect_warning(fit <- pirls(y ~ x + k + time + total, poisson, data),
                            class = "pirls_warning_aliased")
  expect_identical(fit$tied, c("x", "k"))
  expect_identical(warning$columns, fit$tied)
  expect_warning(glm(y ~ x + k + total, poisson, data, method = pirls_fit), "`x`, `k`")
  expect_silent(fit <- pirls(y ~ x + a + I(a == "p"), poisson, data))
  expect_null(fit$tied)
})

test_that("etastart and mustart choose among local optima", {
  x <- c(-4, -0.5, -0.4, -0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.9, 1.3, 1.5, 2)
  y <- c(1, 0, 0, 0, 1, 0, rep(1, 11L))
  family <- binomial("cauchit")
  deviances <- vapply(c(0.1, 5), FUN.VALUE = 0, function(slope) {
    eta <- 0.8 + slope * x
    best <- deviance(glm(y ~ x, family, etastart = eta, epsilon = 1e-12, maxit = 500L))
    expect_equal(deviance(pirls(y ~ x, family, etastart = eta)), best)
    expect_equal(deviance(pirls(y ~ x, family, mustart = pcauchy(eta))), best)
    expect_equal(pirls_fit(cbind(1, x), y, etastart = eta, family = family)$deviance, best)
    best
  })
  expect_gt(abs(diff(deviances)), 0.1)
  expected <- coef(pirls(y ~ x, poisson, mixed))
  expect_equal(coef(pirls(y ~ x, poisson, mixed, mustart = y)), expected)
  expect_equal(coef(pirls(y ~ x, poisson_by_expressions(), mixed, etastart = x)), expected)
  expect_equal(coef(pirls(y ~ x, poisson_by_expressions(), mixed, mustart = y)), expected)
  expect_equal(eta_of(c(0.01, 7), poisson_by_expressions()), log(c(0.01, 7)), tolerance = 1e-4)
  expect_equal(coef(pirls(y ~ x, "negative_binomial", mixed, mustart = y + 1)),
               coef(pirls(y ~ x, "negative_binomial", mixed)), tolerance = 1e-6)
})

test_that("an exposure of zero fits in rows of no weight", {
  data <- transform(mixed, time = time * (k > 1), y = y * (k > 1))
  fit <- pirls(y ~ x + offset(log(time)), poisson, data, weights = as.double(k > 1))
  expect_equal(coef(fit), coef(pirls(y ~ x + offset(log(time)), poisson, data, subset = k > 1)))
  expect_equal(unname(fitted(fit)[data$k == 1]), numeric(sum(data$k == 1)))
  expect_true(all(is.finite(c(fit$effects, hatvalues(fit), residuals(fit), AIC(fit)))))
})

test_that("no argument is swallowed", {
  path <- pirls_path(y ~ x, poisson, mixed, lambdas = 0.1)
  many <- pirls_many(cbind(y, k) ~ x, poisson, mixed)
  for (call in alist(
    pirls(y ~ x, poisson, mixed, knots = list(x = 1:3)), pirls(y ~ x, poisson, mixed, y = "no"),
    pirls(y ~ x, poisson, mixed, epsilon = -1), pirls(y ~ x, poisson, mixed, cluster = 1),
    pirls_path(y ~ x, poisson, mixed, intercept = FALSE), summary(path, lambda = 0.1),
    summary(many, cluster = ~k), coef(many, model = 1L), print(path, lambda = 0.1),
    print(many, model = 1L)
  )) {
    expect_error(eval(call), "Fix: ", class = "pirls_error", label = deparse1(call))
  }
})
