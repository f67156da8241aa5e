panel <- local({
  set.seed(4)
  n <- 400L
  data <- data.frame(
    x = rnorm(n), z = runif(n), firm = sample(99990:100029, n, TRUE),
    year = sample(5L, n, TRUE) + 0,
    region = sample(c("north", "south", "east"), n, TRUE), kind = gl(2L, 1L, n), w = runif(n, 1, 2)
  )
  data$y <- rpois(n, exp(1 + 0.3 * data$x + sin(data$firm)))
  data$year[3L] <- data$region[7L] <- NA
  data
})

test_that("absorbed effects give what glm() gives with factors", {
  fit <- pirls(
    y ~ x + kind + offset(z) | firm + year^region, quasipoisson, panel, w, x > -2, na.exclude
  )
  theirs <- glm(
    y ~ factor(firm) + interaction(year, region) + x + kind + offset(z), quasipoisson, panel, w,
    x > -2, na.exclude, epsilon = 1e-13
  )
  expect_equal(coef(summary(fit)), coef(summary(theirs))[c("x", "kind2"), ], tolerance = 1e-6)
  for (of in list(deviance, df.residual, nobs, sigma, fitted, residuals, weights)) {
    expect_equal(of(fit), of(theirs), tolerance = 1e-7)
  }
  expect_equal(predict(fit, panel), predict(theirs, panel), tolerance = 1e-7)
  skip_if_not_installed("sandwich")
  ours <- vcov(fit, cluster = ~ firm + year^region, small_sample = "plain")
  ways <- with(panel[rownames(theirs$model), ], list(firm, interaction(year, region, drop = TRUE)))
  theirs$na.action <- NULL
  expected <- sandwich::vcovCL(theirs, as.data.frame(ways), type = "HC0")
  expect_equal(ours, expected[rownames(ours), colnames(ours)], tolerance = 1e-6)
})

test_that("the effects add up to predictions, and new levels get none", {
  fit <- unserialize(serialize(pirls(y ~ x | firm + year:region, poisson, panel), NULL))
  effects <- pirls_effects(fit)
  expect_identical(effects[["year^region"]][1L], c("1_east" = 0))
  new <- panel[11:20, ]
  cells <- paste(new$year, new$region, sep = "_")
  expected <- coef(fit) * new$x + effects$firm[as.character(new$firm)] + effects[[2L]][cells]
  new$firm <- as.double(new$firm)
  new$firm[1L] <- 7
  new$year[2L] <- NA
  expect_warning(values <- predict(fit, new), "row 11,", class = "pirls_warning_undetermined")
  expect_equal(unname(values), unname(replace(expected, 1:2, NA)))
})

test_that("slopes are those of ordinary interactions", {
  fit <- pirls(y ~ x | firm[year] + year + kind^region[[z, w]], data = panel)
  theirs <- glm(
    y ~ factor(firm) * year + factor(year) + interaction(kind, region):(z + w) + x, data = panel
  )
  expect_equal(df.residual(fit), df.residual(theirs))
  expect_equal(deviance(fit), deviance(theirs))
  expect_equal(coef(summary(fit))[1L, ], coef(summary(theirs))["x", ])
  expect_identical(names(pirls_effects(fit))[c(2L, 5L)], c("firm[[year]]", "kind^region[[w]]"))
  new <- panel[11:20, ]
  new$z <- c(NA, 2:10)
  expect_equal(predict(fit, new), suppressWarnings(predict(theirs, new)))
})

test_that("clustered tests are those of fixest", {
  fit <- pirls(y ~ x | firm + year, data = panel)
  found <- summary(fit, cluster = ~ firm + year)
  expect_identical(found$df, 4)
  bare <- vcov(fit, cluster = panel[c("firm", "year")], small_sample = "none")
  expect_equal(coef(found)[[2L]]^2, c(bare) * 5 / 4 * 398 / 397)
  expect_output(print(found), "clustered by firm, year")
  limits <- confint(fit, cluster = ~ firm + year)
  expect_equal(diff(c(limits)), 2 * qt(0.975, 4) * coef(found)[[2L]])
})

test_that("an ordinary fit is clustered in several ways", {
  skip_if_not_installed("sandwich")
  data <- na.omit(panel)
  fit <- pirls(y ~ x, poisson, data)
  expected <- sandwich::vcovCL(glm(y ~ x, poisson, data, epsilon = 1e-13), data[c("firm", "year")])
  for (cluster in list(~ firm + year, data[c("firm", "year")])) {
    expect_equal(vcov(fit, cluster = cluster), expected, tolerance = 1e-6)
  }
})

test_that("formulas with a bar are updated, and their mistakes refused", {
  fit <- pirls(y ~ 1 | firm, poisson, panel)
  expect_equal(logLik(fit), logLik(glm(y ~ factor(firm), poisson, panel)))
  expect_equal(formula(update(fit, . ~ . + x | . + year)), y ~ x | firm + year, ignore_attr = TRUE)
  expect_warning(wider <- update(fit, ~ x + sin(firm), family = gaussian), "`sin\\(firm\\)`")
  expect_identical(is.na(coef(wider)), c(x = FALSE, "sin(firm)" = TRUE))
  refused <- function(formula, message, ...) {
    expect_error(pirls(formula, poisson, panel, ...), message, class = "pirls_error")
  }
  refused(y ~ x | firm[[z]], "only slopes")
  refused(y ~ x | firm[region], "no slope")
  refused(y ~ x | firm[log(z)], "no variable to absorb")
  refused(y ~ x | firm * year, "no variable to absorb")
  refused(y ~ x | firm | year, "no variable to absorb")
  refused(y ~ x | frim, "frim")
  refused(y ~ x | y, "response")
  refused(y ~ x | firm, "`lower`", lower = 0)
  refused(y ~ x | firm, "Firth", firth = TRUE)
  expect_error(drop1(fit), "absorbed", class = "pirls_error")
})

test_that("the summary counts the rows and the clusters, which may be named", {
  fit <- pirls(y ~ x | firm, poisson, na.omit(panel))
  expect_equal(vcov(fit, cluster = c("firm", "year")), vcov(fit, cluster = ~ firm + year))
  text <- paste(capture.output(summary(fit, cluster = "firm")), collapse = " ")
  expect_match(text, "K = 2, G = 40.*Observations: 398")
  expect_no_match(text, "components")
  expect_error(pirls(y ~ 1 | firm | x ~ z, poisson, panel), "instruments", class = "pirls_error")
})

test_that("anova() of absorbed fits is that of ordinary factors", {
  data <- na.omit(panel)
  for (family in c("poisson", "quasipoisson")) {
    small <- pirls(y ~ x | firm, family, data, w)
    large <- pirls(y ~ x + z | firm + year, family, data, w)
    theirs <- glm(y ~ x + factor(firm), family, data, w, epsilon = 1e-13)
    test <- if (family == "poisson") "Chisq" else "F"
    expected <- anova(theirs, update(theirs, ~ . + z + factor(year)), test = test)
    expect_equal(unlist(anova(large, small)), unlist(expected), tolerance = 1e-6)
  }
  expect_error(anova(small, update(large, ~ . - x)), "not nested")
  expect_error(anova(small, update(large, ~ . | year + region)), "not nested")
  expect_error(anova(small, update(large, data = data[-1L, ])), "different responses")
  expect_error(anova(small, update(large, family = poisson)), "differ in family")
  counts <- function(formula) pirls(formula, pirls_family("negative_binomial"), data)
  fits <- lapply(c(y ~ 1 | year, y ~ x | year), counts)
  plain <- lapply(c(y ~ factor(year), y ~ x + factor(year)), counts)
  expect_equal(do.call(anova, fits)$`LR stat.`, do.call(anova, plain)$`LR stat.`, tolerance = 1e-6)
})

test_that("tidy() and coeftest() give the clustered tests of summary()", {
  skip_if_not_installed("generics")
  skip_if_not_installed("lmtest")
  fit <- pirls(y ~ x + z | firm + year, gaussian, panel)
  expected <- cbind(coef(summary(fit, cluster = ~ year)), confint(fit, cluster = ~ year))
  table <- generics::tidy(fit, conf.int = TRUE, cluster = ~ year)
  expect_equal(unname(as.matrix(table[-1L])), unname(expected))
  expect_equal(generics::glance(fit)$AIC, AIC(fit))
  expect_equal(lmtest::coeftest(fit, vcov(fit, cluster = ~ year))[, 4L], expected[, 4L])
  expect_equal(lmtest::coeftest(fit, vcov, cluster = ~ year)[, 4L], expected[, 4L])
})
