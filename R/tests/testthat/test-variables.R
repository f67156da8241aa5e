plain_coef <- function(formula, data) unname(coef(glm(formula, poisson, data)))
our_coef <- function(formula, data) unname(coef(pirls(formula, poisson, data)))

test_that("integers do not overflow in a term, in the data or in new rows", {
  data <- transform(mixed, big = k * 100000L, other = w * 70000L)
  doubles <- transform(data, big = as.double(big), other = as.double(other))
  product <- function(a, b) a * b
  for (formula in c(
    y ~ I(big * other), y ~ log(product(big, other)), y ~ I(flag * big * 30000L),
    y ~ suppressWarnings(big * other), y ~ local(big * other),
    y ~ x + offset(log(big * other) / 10)
  )) {
    expected <- glm(formula, poisson, doubles)
    expect_silent(fit <- pirls(formula, poisson, data))
    expect_equal(fitted(fit), fitted(expected), tolerance = 1e-6)
    expect_equal(predict(fit, data[1:5, ]), predict(expected)[1:5], tolerance = 1e-6)
  }
  fit <- pirls(y ~ I(k * w), poisson, data)
  expect_equal(predict(fit, data.frame(k = 1e5L, w = 1e5L))[[1L]], sum(coef(fit) * c(1, 1e10)))
  expect_equal(coef(pirls(y ~ x, poisson, data, weights = big * other)),
               coef(glm(y ~ x, poisson, doubles, weights = big * other)))
  hidden <- function(a) as.integer(a) * 100000L
  expect_error(pirls(y ~ hidden(big), poisson, data), "overflow", class = "pirls_error_data")
})

test_that("integer64 is a number in every role, and the frame is plain", {
  skip_if_not_installed("bit64")
  long <- mixed
  long[c("y", "k", "w")] <- lapply(mixed[c("y", "k", "w")], bit64::as.integer64)
  for (formula in c(
    y ~ k * a, y ~ I(k * 0.5), y ~ poly(k, 2), y ~ ifelse(flag, k, 0), y ~ I((k - 5) %% 3),
    y ~ I((k - 5) %/% 2), y ~ I(k > 2.5), y ~ I(k %in% c(1, 4)), y ~ factor(k), y ~ I(k - mean(k)),
    y ~ I(k^20), y ~ cut(k, 3), y ~ scale(k), y ~ x + offset(log(k)), y ~ I(w / k), y ~ pmin(k, 4.5)
  )) {
    fit <- pirls(formula, poisson, long, weights = w, offset = w / 7, subset = k != 2)
    expected <- pirls(formula, poisson, mixed, weights = w, offset = w / 7, subset = k != 2)
    expect_equal(coef(fit), coef(expected))
    expect_equal(model.matrix(fit), model.matrix(expected))
    expect_false(any(vapply(model.frame(fit), inherits, NA, "integer64")))
    rows <- which(mixed$k != 2)[1:6]
    for (new in list(long[rows, ], mixed[rows, ])) {
      expect_equal(predict(fit, new), predict(expected)[1:6])
      expect_equal(predict(expected, new), predict(expected)[1:6])
    }
  }
  expect_equal(coef(pirls(cbind(y, k) ~ x, binomial, long)),
               coef(pirls(cbind(y, k) ~ x, binomial, mixed)))
  columns <- c("x", "k")
  expect_equal(pirls_fit(long[columns], long$y, long$w)$coefficients,
               pirls_fit(mixed[columns], mixed$y, mixed$w)$coefficients)
  expect_equal(coef(pirls_many(long[columns], long[c("y", "w")])),
               coef(pirls_many(mixed[columns], mixed[c("y", "w")])))
  expect_equal(pirls_path(y ~ k + x, poisson, long, folds = w, lambda_count = 3L)$cv_deviance,
               pirls_path(y ~ k + x, poisson, mixed, folds = w, lambda_count = 3L)$cv_deviance)
  expect_error(glm(time ~ k, data = long, method = pirls_fit), "integer64", class = "pirls_error")
})

test_that("large ids stay exact as levels and in differences", {
  skip_if_not_installed("bit64")
  first <- bit64::as.integer64("9007199254740992")
  data <- transform(mixed, double = 4e15 + w)
  data$id <- first + data$w
  expected <- plain_coef(y ~ factor(w), data)
  for (formula in c(y ~ factor(id), y ~ as.character(id), y ~ paste(id), y ~ factor(double))) {
    fit <- pirls(formula, poisson, data)
    expect_equal(unname(coef(fit)), expected, tolerance = 1e-6)
    expect_equal(predict(fit, data[2:3, ]), predict(fit)[2:3])
  }
  expect_named(coef(pirls(y ~ factor(id), poisson, data))[2L], "factor(id)9007199254740994")
  expect_equal(our_coef(y ~ I(id - first), data), plain_coef(y ~ w, data), tolerance = 1e-6)
  expect_equal(our_coef(y ~ I(id == first + 1), data), plain_coef(y ~ I(w == 1), data),
               tolerance = 1e-6)
  expect_error(pirls(y ~ factor(pmax(id, 0)), poisson, data), "digits", class = "pirls_error")
})

test_that("a term draws its random numbers as it does in glm", {
  fits <- lapply(c(ours = pirls, theirs = glm), function(fitter) {
    set.seed(2)
    fitter(rnorm(400) ~ jitter(k) + runif(400), data = mixed)
  })
  expect_same(fits, coef)
})

test_that("missing values stay missing in labels, and R's own tests of them are kept", {
  expect_identical(nobs(pirls(y ~ paste(a, b), poisson, holed)), 399L)
  fit <- suppressWarnings(pirls(y ~ factor(sqrt(k - 2) %/% 1), poisson, mixed))
  expect_identical(nobs(fit), sum(mixed$k >= 2))
  expect_as_glm(glm(y ~ ifelse(is.na(x), 0, x) + is.na(x) + I(a %in% "p"), poisson, holed))
})

test_that("arithmetic that term algebra would swallow is refused with its spelling", {
  for (formula in c(
    y ~ x + x^2, y ~ x * x, y ~ x:x, y ~ a:x:x, y ~ x - k, y ~ -x, y ~ 2 * x, y ~ x / 10, y ~ 1 / x,
    y ~ x / time, y ~ (x + 1)^2, y ~ log(time)^2, y ~ time^0.5, y ~ x - log(time), y ~ x - 5
  )) {
    expect_error(pirls(formula, poisson, mixed), "write I\\(", class = "pirls_error_argument")
  }
  expect_error(pirls_path(y ~ x + x^2, poisson, mixed), "I(x^2)", fixed = TRUE)
  expect_error(pirls_many(cbind(y, k) ~ x * x, poisson, mixed), "I(x * x)", fixed = TRUE)
  expect_error(pirls(y ~ x - offset(time), poisson, mixed), "offset(-time)", fixed = TRUE)
  expect_error(pirls(y ~ x + (time | k), poisson, mixed), "correlated", class = "pirls_error")
  expect_error(pirls(y ~ x * offset(time), poisson, mixed), class = "pirls_error")
  for (formula in c(
    y ~ (x + k)^2, y ~ (x + k + w)^3 - x:k:w, y ~ a / x - 1, y ~ z / x, y ~ x * k - k, y ~ (a)^2,
    y ~ (x + k) * (x + a), y ~ -1 + x, y ~ x - a, y ~ (x + k)^2 - x:k:w
  )) {
    expect_equal(our_coef(formula, mixed), plain_coef(formula, mixed), tolerance = 1e-6)
  }
  fit <- pirls(y ~ x + k, poisson, mixed)
  expect_equal(coef(update(fit, . ~ . - k)), coef(pirls(y ~ x, poisson, mixed)))
})

test_that("the response is not its own predictor", {
  for (formula in c(
    y ~ x + y, y ~ x:y, y ~ log(y + 1), log(time) ~ x + time, time ~ poly(time, 2),
    I(y > 3) ~ x + y, mixed[["time"]] ~ ., mixed$time ~ x + log(mixed$time), log(time) ~ time,
    y ~ x + mixed$y, y ~ rank(y), y - k ~ I(y - k), y - k ~ y + log(k), cbind(y, k) ~ sqrt(k)
  )) {
    expect_error(pirls(formula, gaussian, mixed), "from the response", class = "pirls_error")
  }
  expect_named(coef(pirls(log(time) ~ ., data = mixed[c("time", "x")])), c("(Intercept)", "x"))
  expect_as_glm(glm(I(time - x) ~ x + k, gaussian, mixed))
  expect_as_glm(glm(cbind(y, k) ~ I(y + k), binomial, mixed))
  expect_as_glm(glm(cbind(w, 4L * k + 3L - w) ~ k, binomial, mixed))
  expect_as_glm(glm(I(time - x) ~ I(time + x), gaussian, mixed))
  expect_as_glm(glm(sin(x) ~ poly(x, 3), gaussian, mixed))
  expect_as_glm(glm(time ~ x + c(NA, head(time, -1L)), gaussian, mixed))
  both <- cbind(mixed$time, mixed$x)
  expect_as_glm(glm(both[, 1L] ~ both[, 2L]))
})

test_that("a column of numbers with a stray cell is refused with its row", {
  data <- transform(holed, text = replace(as.character(round(time, 2L)), 9L, "?"))
  data$levels <- factor(data$text)
  data$typo <- replace(data$text, 9L, "1,5")
  for (call in alist(
    pirls(y ~ text, poisson, data), pirls(y ~ levels, poisson, data), pirls(text ~ k, data = data),
    pirls(y ~ typo, poisson, data), pirls(y ~ log(text), poisson, data),
    pirls(y ~ I(text > 2), poisson, data), pirls(y ~ as.numeric(levels), poisson, data),
    pirls(y ~ k, poisson, data, weights = text), pirls_path(y ~ text, poisson, data),
    pirls_many(cbind(y, k) ~ text, poisson, data), pirls_fit(data[c("k", "text")], data$y)
  )) {
    expect_error(eval(call), "^row r9.*not a number", class = "pirls_error_data",
                 label = deparse1(call))
  }
  data$grade <- c("0", "1", "2", "3+")[data$o]
  data$few <- replace(as.character(data$w), 1:20, "?")
  expect_error(pirls(y ~ few, poisson, data), "^row r1,")
  expect_as_glm(glm(y ~ grade + factor(few), poisson, data))
  expect_as_glm(glm(y ~ . - text, poisson, data[c("y", "k", "text")]))
})

test_that("labels are matched or refused", {
  fit <- pirls(z ~ x + k, binomial, mixed)
  again <- update(fit, start = rev(coef(fit)))
  expect_identical(again$iter, update(fit, start = coef(fit))$iter)
  expect_error(update(fit, start = c(k = 0, other = 0, x = 0)), "`other`", class = "pirls_error")

  penalty <- matrix(c(9, 1, 1, 2), 2L, dimnames = list(c("x", "k"), c("x", "k")))
  expected <- coef(update(fit, penalty = penalty))
  expect_equal(coef(update(fit, penalty = penalty[2:1, ])), expected)
  expect_equal(coef(update(fit, penalty = `colnames<-`(penalty[2:1, 2:1], NULL))), expected)
  expect_error(update(fit, penalty = `rownames<-`(penalty, 1:2)), class = "pirls_error")

  turned <- rev(setNames(holed$w, row.names(holed)))
  x <- as.matrix(holed[c("k", "time")])
  for (call in alist(
    pirls(y ~ k, poisson, holed, weights = turned), pirls_fit(x, turned),
    pirls_path(y ~ k, poisson, holed, folds = turned), pirls_path(x, holed$y, folds = turned),
    pirls_many(x, cbind(turned, turned)), pirls_fit(x, holed$y, offset = turned)
  )) {
    expect_error(eval(call), "another order", class = "pirls_error", label = deparse1(call))
  }
})

test_that("the intercept is the constant, whatever its name or place", {
  x <- cbind("(Intercept)" = mixed$x, one = 1, k = mixed$k)
  path <- pirls_path(x, mixed$time, intercept = FALSE, lambdas = 100, penalty_factor = c(k = 2))
  expect_equal(unname(coef(path, 100)), c(0, mean(mixed$time), 0))
  fit <- pirls(time ~ 0 + x + one, data = cbind(mixed, one = 1), upper = -1)
  expect_identical(fit$upper, c(x = -1, one = Inf))
})
