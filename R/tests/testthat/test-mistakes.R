test_that("a difference of times keeps its fitted unit in new rows", {
  data <- transform(mixed, start = as.POSIXct("2021-01-01", tz = "UTC") + 3600 * k)
  data$end <- data$start + c(5, 1e5 * data$time[-1L])
  for (formula in c(y ~ as.numeric(end - start), y ~ difftime(end, min(end)), y ~ I(end - start))) {
    fit <- pirls(formula, poisson, data)
    expect_equal(predict(fit, data[5:7, ]), predict(fit)[5:7])
  }
})

test_that("a comparison does not swallow the terms beside it", {
  for (formula in c(y ~ x + k == 2, y ~ k > 2 + x, y ~ x + !flag + k, y ~ x * k > 0 & flag)) {
    expect_error(pirls(formula, poisson, mixed), "one variable", class = "pirls_error")
  }
  expect_as_glm(glm(y ~ (k == 2) + (x + k > 4) + !flag, poisson, mixed))
  expect_as_glm(glm(y ~ k > 2, poisson, mixed))
  expect_error(add1(pirls(y ~ x, poisson, mixed), ~ . + k + x^2), "I(x^2)", fixed = TRUE)
})

test_that("measurements that are text are not fitted as levels", {
  for (text in with(mixed, list(
    as.character(round(time, 2L)), replace(sprintf("%.1f%%", 10 * time), 3L, NA),
    format(round(700 * time), big.mark = ","), chartr(".", ",", round(time, 2L))
  ))) {
    expect_error(pirls(y ~ text, poisson, mixed), "text", class = "pirls_error_data")
  }
  expect_as_glm(glm(y ~ id, poisson, transform(mixed, id = as.character(100L * w + k))))
})

test_that("R's errors in a formula have this package's class", {
  for (call in alist(
    pirls(y ~ absent, poisson, mixed), pirls(absent ~ x, poisson, mixed), pirls("y ~~+"),
    pirls(y ~ log(b), poisson, mixed), pirls(y ~ x + 0.5, poisson, mixed),
    pirls(y ~ b, poisson, mixed, subset = b == "u"), pirls(y ~ x, poisson, mixed, weights = 1:3),
    predict(pirls(y ~ x, poisson, mixed), cbind(x = 1:2))
  )) {
    expect_error(eval(call), "Fix: ", class = "pirls_error", label = deparse1(call))
  }
  expect_identical(predict(pirls(y ~ a, poisson, mixed), data.frame(a = NA)), c("1" = NA_real_))
})

test_that("a term that is shrunk to nothing is not significant", {
  for (package in c("car", "lmtest")) skip_if_not_installed(package)
  smaller <- pirls(y ~ x + offset(log(time)), poisson, mixed)
  larger <- update(smaller, . ~ . + k, penalty = diag(c(0, 0, 1e9)))
  want <- pchisq(deviance(smaller) - deviance(larger), 1, lower.tail = FALSE)
  expect_gt(want, 0.9)
  for (table in list(
    anova(smaller, larger, test = "LRT"), anova(larger, test = "LRT"), drop1(larger, test = "LRT"),
    car::Anova(larger), lmtest::lrtest(smaller, larger)
  )) {
    expect_equal(table[nrow(table), ncol(table)], want, tolerance = 1e-4)
  }
  table <- drop1(update(larger, family = quasipoisson, penalty = diag(c(0, 0, 1e6))), test = "F")
  expect_gt(table["k", "Pr(>F)"], 0.5)
})

test_that("labels in another order are matched or refused", {
  for (package in c("car", "emmeans", "sandwich")) skip_if_not_installed(package)
  fit <- pirls(y ~ x + a, poisson, holed)
  turned <- vcov(fit)[4:1, 4:1]
  for (of in c(
    function(...) car::linearHypothesis(fit, "x = 0", ...)$Chisq,
    function(...) car::Anova(fit, test.statistic = "Wald", ...)$Chisq,
    function(...) car::deltaMethod(fit, "exp(x)", ...)$SE,
    function(...) summary(emmeans::emmeans(fit, ~a, ...))$SE
  )) {
    expect_equal(of(vcov. = turned), of())
  }
  labelled <- rev(stats::setNames(holed$k, row.names(holed)))
  expect_error(sandwich::vcovCL(fit, labelled), "another order", class = "pirls_error")
  expect_error(pirls(y ~ labelled, poisson, holed), "another order", class = "pirls_error")
})

test_that("other packages keep their digits beside raw powers of a year, or are stopped", {
  for (package in c("emmeans", "sandwich")) skip_if_not_installed(package)
  data <- transform(mixed, year = 2000 + k * w)
  raw <- pirls(y ~ a + year + I(year^2) + I(year^3), poisson, data)
  centred <- update(raw, data = transform(data, year = year - 2010))
  for (of in c(
    function(fit) diag(sandwich::vcovHC(fit))[c(2L, 6L)] * c(1, 1e6),
    function(fit) summary(emmeans::emmeans(fit, ~a))[2:3]
  )) {
    expect_equal(of(raw), of(centred), tolerance = 1e-6)
  }
  expect_error(sandwich::sandwich(raw), "collinear", class = "pirls_error_data")
  expect_error(emmeans::emmeans(raw, ~a, cluster = ~k), "collinear", class = "pirls_error_data")
})

test_that("performance and pscl count a penalty, and read integer64", {
  for (package in c("bit64", "performance", "pscl")) skip_if_not_installed(package)
  fit <- pirls(breaks ~ tension, poisson, warpbreaks, penalty = diag(c(0, 300, 300)))
  expect_equal(performance::performance_aic(fit), AIC(fit))
  expect_equal(performance::check_overdispersion(fit)$dispersion_ratio, fit$pearson_dispersion)
  expect_error(pscl::odTest(update(fit, family = "negative_binomial")), class = "pirls_error")
  expect_error(pscl::predprob(fit, offset = 1), "offset", class = "pirls_error")
  long <- transform(warpbreaks, breaks = bit64::as.integer64(breaks))
  fit <- pirls(breaks ~ tension, poisson, long)
  expect_equal(performance::performance_aic(fit), AIC(fit))
})

test_that("insight takes a fit that holds nothing by row", {
  skip_if_not_installed("insight")
  fit <- pirls(y ~ x, quasipoisson, mixed)
  limits <- function(fit) as.data.frame(insight::get_predicted(fit, ci = 0.95))
  expect_equal(limits(update(fit, model = FALSE)), limits(fit))
})

test_that("a fit at the Poisson limit simulates Poisson counts", {
  data <- data.frame(x = 1:30, y = rep(2:4, 10L))
  fit <- suppressWarnings(pirls(y ~ x, "negative_binomial", data))
  expect_equal(simulate(fit, seed = 1L), simulate(pirls(y ~ x, poisson, data), seed = 1L))
})

test_that("a path warns of the means that its unpenalized columns leave undetermined", {
  data <- mixed[mixed$a != "r" | mixed$b != "v", ]
  path <- pirls_path(y ~ a * b, poisson, data, lambdas = c(0.01, 0))
  new <- data.frame(a = c("p", "r"), b = "v")
  expect_warning(values <- predict(path, new), "at lambda 0,", class = "pirls_warning_undetermined")
  expect_equal(values[, 2L], suppressWarnings(predict(pirls(y ~ a * b, poisson, data), new)))
  expect_silent(predict(path, new[1L, ]))
  expect_silent(predict(path, new, 0.01))
})
