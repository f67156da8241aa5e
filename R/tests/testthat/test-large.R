# A factor that is large enough to be eliminated, and small enough for glm.
levelled <- local({
  set.seed(3)
  data <- data.frame(x = rnorm(780L), zip = sprintf("z%03d", 1:260))
  data$a <- sample(c("p", "q"), 780L, TRUE)
  data$y <- data$x + rnorm(780L)
  data
})

test_that("an eliminated factor changes no result", {
  fits <- list(
    ours = pirls(y ~ x + zip + a, data = levelled), theirs = glm(y ~ x + zip + a, data = levelled)
  )
  expect_length(large_columns(fits$ours), 259L)
  expect_same(fits, function(fit) summary(fit)[c("coefficients", "cov.scaled")])
  expect_same(fits, function(fit) predict(fit, levelled[1:5, ], se.fit = TRUE)[1:2])
  expect_same(fits, function(fit) drop1(fit, ~zip, test = "F"))
  some <- c("aq", "zipz007", "x")
  expect_equal(vcov(fits$ours, columns = some), vcov(fits$theirs)[some, some])
  expect_equal(vcov(fits$ours, columns = "zip"), vcov(fits$theirs)[3:261, 3:261])
  expect_equal(confint(fits$ours, some), confint.default(fits$theirs, some), tolerance = 1e-5)
  expect_output(print(summary(fits$ours)), "zipz004 .*aq .*Not shown: 256 more.*zipz005 to zipz260")
  skip_if_not_installed("sandwich")
  expect_same(fits, function(fit) sandwich::vcovHC(fit, "HC1"))
})

test_that("str() does not decompose the model matrix of a large factor", {
  fit <- pirls(y ~ x + zip + a, data = levelled)
  expect_output(str(fit), "linear.predictors")
  expect_null(state_of(fit$effects)$live$qr)
  expect_null(state_of(fit$effects)$live$effects)
  expect_identical(dim(fit$qr$qr), c(780L, 262L))
})

test_that("nothing is of levels squared, and what would be is refused with its size", {
  rows <- 80000L
  data <- data.frame(x = sin(seq_len(rows)), id = seq_len(rows) %% 40000L, y = cos(seq_len(rows)^2))
  fit <- pirls(as.formula("y ~ x + factor(id)", globalenv()), data = data)
  within <- function(v) v - rep(v[1:40000] + v[-(1:40000)], 2L) / 2
  x <- within(data$x)
  scores <- x * residuals(fit)
  expect_equal(coef(fit)[["x"]], sum(x * within(data$y)) / sum(x^2))
  robust <- summary(fit, type = "HC0")
  expect_equal(coef(robust)["x", 2L], sqrt(sum(scores^2)) / sum(x^2))
  expect_lt(length(serialize(list(fit, summary(fit)), NULL)), 500 * rows)
  for (square in c(vcov, model.matrix, influence, function(fit) fit$qr)) {
    expect_error(square(fit), "by 40,001 would take .* GB", class = "pirls_error_limit")
  }
})

test_that("a vector is a diagonal penalty, and a named matrix covers only its columns", {
  fit <- function(penalty) pirls(y ~ x + zip + a, data = levelled, penalty = penalty)
  x <- model.matrix(~ x + zip + a, levelled)
  solved <- function(penalty) drop(solve(crossprod(x) + penalty, crossprod(x, levelled$y)))
  ridge <- fit(c(zip = 2, x = 30))
  expect_equal(coef(ridge), solved(diag(c(0, 30, rep(2, 259L), 0))))
  expect_equal(coef(fit(5)), solved(diag(c(0, rep(5, 261L)))))
  ends <- fit(matrix(c(9, 2, 2, 40), 2L, dimnames = list(NULL, c("aq", "x"))))
  expect_identical(dim(penalty_of(ends)$matrix), c(2L, 2L))
  expect_equal(coef(ends), solved(ends$penalty))
  without <- update(ridge, ~ . - x, penalty = c(zip = 2))
  expect_equal(drop1(ridge, ~x)$Deviance[[2L]], deviance(without))
})
