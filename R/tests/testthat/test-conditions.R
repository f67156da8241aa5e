test_that("bad data is an error that names the row and the column", {
  bad <- holed
  bad$time[10L] <- Inf
  error <- expect_error(pirls(y ~ a + x + time, poisson, bad), class = "pirls_error_data")
  expect_identical(error[c("row", "column")], list(row = "r10", column = "time"))
  expect_match(conditionMessage(error), "^row r10, column `time`: .*Fix: ")

  expect_error(pirls(y ~ x, binomial, mixed[-1L, ]), "^row 2: ", class = "pirls_error_data")
  expect_error(pirls(y ~ x, poisson, mixed, weights = 1 - 2 * (seq_along(y) == 5)), "^row 5: ")
  expect_error(pirls(y ~ k + a, poisson, holed, na.action = na.pass), "^row r7, column `a`")
  expect_error(pirls(y ~ x + I(2 * x), poisson, mixed, singular.ok = FALSE), "I\\(2 \\* x\\)")
  expect_error(pirls(cbind(-y, -k) ~ x, binomial, mixed), "negative", class = "pirls_error_data")
})

test_that("a wrong call is an error with a fix", {
  for (call in alist(
    pirls(b ~ x, binomial, mixed), pirls(a ~ x, poisson, mixed), pirls(~x, poisson, mixed),
    pirls(cbind(y, k) ~ x, gaussian, mixed), pirls(y ~ x, poisson, mixed[0L, ]),
    pirls(y ~ x, 3, mixed), pirls(y ~ x, poisson, mixed, weights = b),
    pirls(y ~ x, poisson, mixed, start = 1), pirls(y ~ x, poisson, mixed, backend = "tpu"),
    pirls(y ~ x, poisson, mixed, maxit = 0), pirls(y ~ x, poisson, mixed, wieghts = 1),
    pirls(y ~ x, poisson, mixed, penalty = diag(3)), pirls(y ~ x, poisson, mixed, method = "other"),
    pirls(y ~ x, poisson, mixed, penalty = -diag(2)), pirls_fit(mixed, mixed$y),
    pirls_fit(diag(3), 1:2)
  )) {
    expect_error(eval(call), "Fix: ", class = "pirls_error", label = deparse1(call))
  }
})

test_that("separation is named, and the methods cope with it", {
  data <- transform(mixed, y = y * (a != "r"))
  warning <- expect_warning(fit <- pirls(y ~ x + a, poisson, data), "`ar`",
                            class = "pirls_warning_separation")
  expect_identical(warning$columns, "ar")
  expect_identical(warning$rows, row.names(data)[data$a == "r"])
  expect_identical(coef(fit)[["ar"]], -Inf)

  rest <- both(glm(y ~ x + a, poisson, data, subset = a != "r"))$theirs
  expect_equal(coef(summary(fit))[1:3, ], coef(summary(rest)), tolerance = 1e-6)
  expect_output(print(summary(fit)), "Outcome: separation")
  expect_equal(unname(fitted(fit)[data$a == "r"]), numeric(sum(data$a == "r")))
  expect_equal(hatvalues(fit)[data$a != "r"], hatvalues(rest), tolerance = 1e-6)
  expect_true(all(is.finite(c(residuals(fit), cooks.distance(fit), AIC(fit)))))
  expect_equal(anova(fit)["a", "Resid. Dev"], deviance(rest))
  expect_equal(drop1(fit)["x", "Deviance"], deviance(update(rest, . ~ a)))
  pdf(NULL)
  on.exit(dev.off())
  expect_error(suppressWarnings(plot(fit)), NA)

  skip_if_not_installed("MASS")
  intervals <- suppressMessages(confint(fit))
  expect_equal(intervals[1:3, ], suppressMessages(confint(rest)), tolerance = 1e-5)
  expect_true(all(is.na(intervals["ar", ])))
  skip_if_not_installed("broom")
  expect_equal(broom::augment(fit)$.hat, unname(hatvalues(fit)))
  skip_if_not_installed("emmeans")
  means <- function(fit) summary(emmeans::emmeans(fit, ~a, at = list(x = 0)))$emmean
  expect_equal(means(fit), c(means(rest), NA), tolerance = 1e-6)
})

test_that("complete separation can be printed and predicted from", {
  expect_warning(fit <- pirls(I(x > 0.1) ~ x, binomial, mixed), class = "pirls_warning_separation")
  expect_false(fit$converged)
  expect_output(print(summary(fit)), "Inf")
  expect_equal(unname(predict(fit, data.frame(x = c(-1, 1)), "response")), c(0, 1))
  expect_equal(drop1(fit)["x", "Deviance"], fit$null.deviance)
})

test_that("a boundary and the iteration limit are classed warnings", {
  data <- data.frame(x = 0:5, y = c(0, 0, 1, 4, 6, 9), row.names = letters[1:6])
  expect_warning(fit <- pirls(y ~ x, poisson("identity"), data), "row a",
                 class = "pirls_warning_boundary")
  expect_equal(unname(coef(fit)), c(0, 20 / 15))
  expect_true(fit$boundary)
  expect_true(all(is.finite(c(residuals(fit), hatvalues(fit), drop1(fit)$Deviance))))
  expect_error(profile(fit), "valid means", class = "pirls_error_start")
  complete <- suppressWarnings(glm(y ~ x, poisson("identity"), data, method = pirls_fit))
  expect_equal(coef(complete), coef(fit))
  expect_warning(fit <- pirls(z ~ x, binomial, mixed, control = glm.control(maxit = 1)),
                 class = "pirls_warning_iteration_limit")
  expect_false(fit$converged)
})

test_that("an infinite theta gives the Poisson fit, and its methods work", {
  warning <- expect_warning(fit <- pirls(w ~ x + a, "negative_binomial", mixed),
                            class = "pirls_warning_boundary")
  expect_match(conditionMessage(warning), "Poisson")
  expect_identical(fit$theta, Inf)
  fits <- list(ours = fit, theirs = both(glm(w ~ x + a, poisson, mixed))$theirs)
  for (of in c(coef, vcov, residuals, function(fit) anova(fit, test = "LRT"))) {
    expect_same(fits, function(fit) as.matrix(of(fit)))
  }
})
