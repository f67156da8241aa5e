test_that("what a term learned from the fitted rows is frozen, for other packages too", {
  limit <- 2
  for (formula in c(
    y ~ I(x - mean(x)), y ~ scale(x)[, 1L], y ~ cut(x, 3), y ~ I(scale(x)^2), y ~ I(x / sd(x)),
    y ~ as.numeric(factor(b)), y ~ relevel(factor(b), "v"), y ~ factor(b, labels = c("m", "n")),
    y ~ cut(x, quantile(x), include.lowest = TRUE), y ~ I(x > median(x)), y ~ poly(x, 2)[, 2L],
    y ~ poly(x - min(x), 2), y ~ as.integer(cut(k, 4)), y ~ tapply(time, a, mean)[a],
    y ~ base::scale(x, TRUE, FALSE), y ~ pmin(k, limit), y ~ I(x - x[[1L]]), y ~ ecdf(x)(x),
    y ~ as.numeric(day - min(day)), y ~ x + offset(log(time / mean(time))),
    y ~ x + offset(rep(0.5, length(x))), y ~ as.numeric(interaction(a, b)),
    y ~ get(c("k", "x")[[limit]]), y ~ I(k %in% seq(2, 800, 2))
  )) {
    limit <- 2
    fit <- pirls(formula, poisson, mixed)
    expected <- glm.fit(model.matrix(formula, mixed), mixed$y, family = poisson(),
                        offset = model.offset(model.frame(formula, mixed)))$linear.predictors
    names(expected) <- row.names(mixed)
    limit <- 5
    label <- deparse1(formula)
    for (rows in list(7L, c(9L, 3L))) {
      new <- droplevels(mixed[rows, ])
      expect_equal(predict(fit, new), expected[rows], tolerance = 1e-6, label = label)
      expect_equal(model.frame(terms(fit), mixed[rows, ], xlev = fit$xlevels),
                   model.frame(fit)[rows, ], ignore_attr = TRUE, label = label)
    }
  }
  fit <- pirls(y ~ x, poisson, mixed, offset = log(time / max(time)))
  expect_equal(predict(fit, mixed[1:2, ]), predict(fit)[1:2])
  path <- pirls_path(y ~ I(x - mean(x)), poisson, mixed, lambdas = 0.01)
  expect_equal(predict(path, mixed[1:2, ]), predict(path)[1:2, , drop = FALSE])
  fit <- pirls(y ~ as.numeric(factor(b)), poisson, mixed)
  expect_error(predict(fit, data.frame(b = "z")), "new level", class = "pirls_error_data")
  skip_if_not_installed("mgcv")
  fit <- pirls(y ~ s(I(x - mean(x)), k = 5), poisson, mixed)
  expect_equal(predict(fit, mixed[1:2, ]), predict(fit)[1:2])
})

test_that("a term that depends on other rows takes the fitted rows and no others", {
  centre <- function(x) x - mean(x)
  clip <- function(x) pmin(x, quantile(x, 0.99))
  for (formula in c(
    y ~ rank(x), y ~ centre(x), y ~ clip(x), y ~ cumsum(x), y ~ ave(x, a), y ~ seq_along(x),
    y ~ I(x * c(1, -1)), y ~ I(duplicated(k))
  )) {
    fit <- pirls(formula, poisson, mixed)
    expect_equal(predict(fit, mixed), predict(fit))
    for (new in list(mixed[1L, ], mixed[400:1, ])) {
      expect_error(predict(fit, new), "other rows", class = "pirls_error_data")
    }
  }
  fill <- function(x) replace(x, is.na(x), mean(x, na.rm = TRUE))
  fit <- pirls(y ~ fill(x), poisson, mixed)
  expect_equal(predict(fit, mixed[1:4, ]), predict(fit)[1:4])
  expect_error(predict(fit, holed[1:9, ]), "other rows", class = "pirls_error_data")
})

test_that("values of the fitted rows are never used for new ones", {
  outside <- mixed$time
  lookup <- function(x) x * outside
  other <- transform(mixed, time = 1, k = 1L)
  for (call in alist(
    pirls(y ~ x + outside, poisson, mixed), pirls(y ~ mixed$time, poisson, mixed),
    pirls(y ~ x, poisson, mixed, offset = log(mixed$time)), pirls(y ~ I(1:400), poisson, mixed),
    pirls(y ~ x + offset(log(outside)), poisson, mixed), pirls(y ~ mixed[, "k"], poisson, mixed),
    pirls(y ~ c(NA, head(x, -1L)), poisson, mixed),
    pirls_path(y ~ x, poisson, mixed, offset = log(outside), lambdas = 0.1)
  )) {
    fit <- eval(call)
    expect_error(predict(fit, other), class = "pirls_error_data", label = deparse1(call))
    expect_error(predict(fit, mixed[1:3, ]), class = "pirls_error_data")
    expect_equal(na.omit(predict(fit, mixed)), predict(fit), ignore_attr = TRUE)
  }
  expect_error(predict(pirls(y ~ lookup(x), poisson, mixed), other[1:4, ]), class = "pirls_error")
  fit <- pirls(mixed$y ~ outside, poisson)
  expect_equal(predict(fit, list(outside = 2))[[1L]], sum(coef(fit) * 1:2))
  expect_error(predict(fit, other), "`outside`", class = "pirls_error_data")
})

test_that("new data are held to the fitted types inside expressions", {
  data <- transform(mixed, span = as.difftime(k, units = "days"), big = k * 100000L)
  data$when <- as.POSIXct("2020-01-01", "Asia/Tokyo") + 3600 * data$k
  agrees <- function(formula, ...) {
    fit <- pirls(formula, poisson, data)
    expect_equal(predict(fit, transform(data[1:5, ], ...)), predict(fit)[1:5])
  }
  agrees(y ~ I(k * 2 > 9) + I(k > 10 - 4), k = as.character(k))
  agrees(y ~ factor(k), k = factor(k))
  agrees(y ~ factor(big), big = as.double(big))
  agrees(y ~ as.numeric(a), a = factor(a, c("r", "q", "p")))
  agrees(y ~ I(o > 2), o = as.integer(o))
  agrees(y ~ I(!flag), flag = as.double(flag))
  agrees(y ~ span, span = as.difftime(24 * k, units = "hours"))
  agrees(y ~ as.numeric(format(when, "%H")), when = structure(when, tzone = "UTC"))
  agrees(y ~ as.numeric(day), day = format(day))

  refused <- function(formula, ...) {
    fit <- pirls(formula, poisson, data)
    expect_error(predict(fit, transform(data[1:5, ], ...)), class = "pirls_error_data")
  }
  refused(y ~ day, day = as.POSIXct(day))
  refused(y ~ I(k > 3), k = "many")
  refused(y ~ k, k = "3")
  refused(y ~ as.numeric(a), a = "s")
  refused(y ~ a, a = "s")
  fit <- pirls(y ~ I(a == "p") + x, poisson, data)
  expect_equal(unname(predict(fit, data.frame(a = "s", x = 0))), coef(fit)[[1L]])
  expect_identical(unname(predict(fit, data.frame(a = "p", x = NA))), NA_real_)

  data$m <- as.matrix(data[c("x", "k")])
  fit <- pirls(y ~ m, poisson, data)
  expect_equal(predict(fit, list(m = data$m[1:5, 2:1])), predict(fit)[1:5])
  expect_error(predict(fit, list(m = cbind(x = 1, w = 1))), "columns", class = "pirls_error")
})

test_that("many models predict what separation and aliasing leave", {
  data <- transform(mixed, none = y * (a != "p"))
  many <- suppressWarnings(pirls_many(cbind(y, none) ~ a, poisson, data))
  means <- predict(many, data.frame(a = c("p", "q", "r", NA)), type = "response")
  expect_equal(unname(means[, "none"]), c(tapply(data$none, data$a, mean), NA), ignore_attr = TRUE)

  empty <- data$a == "r" & data$b == "v"
  many <- pirls_many(cbind(y, k) ~ a * b, poisson, data[!empty, ])
  expect_silent(predict(many, data[!empty, ]))
  expect_warning(predict(many, data), "models y, k", class = "pirls_warning")
})
