plants <- transform(as.data.frame(CO2), Plant = as.character(Plant), dose = log(conc / 400))

test_that("a linear model agrees with lme", {
  fit <- pirls(uptake ~ Type + dose + (dose || Plant), data = plants)
  theirs <- nlme::lme(
    uptake ~ Type + dose, plants, list(Plant = nlme::pdDiag(~dose)),
    control = list(niterEM = 300L)
  )
  expect_equal(fixef(fit), fixef(theirs), tolerance = 1e-5)
  expect_equal(vcov(fit), vcov(theirs), tolerance = 1e-4)
  expect_equal(c(logLik(fit)), c(logLik(theirs)))
  expect_equal(AIC(fit), AIC(theirs))
  spreads <- as.numeric(VarCorr(theirs)[, 2L])
  expect_equal(as.data.frame(VarCorr(fit))$sdcor, spreads, tolerance = 1e-4)
  modes <- as.matrix(ranef(fit)$Plant)
  expect_equal(modes, as.matrix(ranef(theirs))[rownames(modes), ], tolerance = 1e-4)
  expect_equal(residuals(fit), c(residuals(theirs)), tolerance = 1e-4, ignore_attr = TRUE)
  limits <- nlme::intervals(theirs)
  expect_equal(confint(fit)["sigma", ], limits$sigma[-2L], tolerance = 1e-2, ignore_attr = TRUE)
  part <- 1 - mean(attr(ranef(fit)$Plant, "postVar")[[1L]]) / spreads[[1L]]^2
  powers <- (unlist(limits$reStruct$Plant[1L, -2L]) / spreads[[1L]])^(2 * part)
  ends <- spreads[[1L]] * sqrt(1 + (powers - 1) / part)
  expect_equal(confint(fit)["sd_(Intercept)|Plant", ], ends, tolerance = 1e-2, ignore_attr = TRUE)
  expect_named(as.data.frame(ranef(fit)), c("grpvar", "term", "grp", "condval", "condsd"))
  expect_output(print(summary(fit)), "Restricted log-likelihood")

  smaller <- update(fit, . ~ . - Type)
  ratio <- anova(fit, smaller)
  logliks <- vapply(list(smaller, fit), function(x) c(logLik(update(x, select = "ml"))), 0)
  expect_equal(ratio$Chisq[[2L]], 2 * diff(logliks))
  plain <- pirls(uptake ~ dose, data = plants)
  expect_equal(anova(fit, plain)$Df[[2L]], 3)
  expect_equal(anova(plain, fit), anova(fit, plain))
  dropped <- drop1(fit)
  expected <- c(1, ratio$AIC[[1L]], ratio$Chisq[[2L]], ratio$`Pr(>Chisq)`[[2L]])
  expect_equal(unname(unlist(dropped["Type", ])), expected, tolerance = 1e-6)
  expect_equal(drop1(fit, ~dose), dropped[-2L, ], ignore_attr = TRUE)
  expect_error(hatvalues(fit), "random effects", class = "pirls_error")
  expect_equal(tidy_mixed(fit, conf.int = TRUE)$conf.low, unname(confint(fit)[, 1L]))
})

test_that("predictions have the effects of the levels that are known", {
  fit <- pirls(
    round(uptake) ~ dose + (1 | Type / Plant) + (0 + scale(conc) | Treatment), poisson, plants,
    subset = conc > 95
  )
  expect_named(ranef(fit), c("Type", "Plant:Type", "Treatment"))
  expect_equal(nrow(as.data.frame(ranef(fit))), 16L)
  file <- tempfile()
  saveRDS(fit, file)
  expect_equal(predict(readRDS(file), plants[2:4, ]), predict(fit)[1:3])
  new <- transform(plants[c(2L, 2L, 2L), ], Plant = c("Qn1", "new", NA))
  own <- ranef(fit)$`Plant:Type`["Qn1:Quebec", ]
  expect_equal(unname(predict(fit, new)), predict(fit)[[1L]] - c(0, own, NA))
  population <- predict(fit, data.frame(dose = 1), re.form = NA, se.fit = TRUE)
  expect_equal(unlist(population), c(sum(fixef(fit)), sqrt(sum(vcov(fit)))), ignore_attr = TRUE)
  expect_equal(predict(fit, re.form = ~0), drop(model.matrix(fit) %*% fixef(fit)))
  expect_error(predict(fit, data.frame(dose = 1)), "re.form", class = "pirls_error")
})

test_that("beside a smooth, a random term is mgcv's random smooth", {
  rows <- transform(plants, Plant = factor(Plant), w = rep(1:4, 21L))
  for (family in list(gaussian(), Gamma("log"))) {
    fit <- pirls(uptake ~ Type + s(dose, k = 5) + (1 | Plant), family, rows, weights = w)
    ridge <- pirls(uptake ~ Type + s(dose, k = 5) + s(Plant, bs = "re"), family, rows, weights = w)
    expect_equal(fitted(fit), fitted(ridge), tolerance = 1e-5)
    new <- transform(rows[1:3, ], Plant = c("Qn1", "new", NA))
    expect_equal(predict(fit, new), predict(ridge, new), tolerance = 1e-5)
    expect_equal(summary(fit)$smooths, summary(ridge)$smooths[1L, ], tolerance = 0.05)
    curves <- lapply(list(fit, ridge), function(x) pirls_plot_terms(x, plot = FALSE)[[1L]]$fit)
    expect_equal(curves[[1L]], curves[[2L]], tolerance = 1e-3)
    expect_equal(
      predict(fit, rows[1:9, ], se.fit = TRUE), predict(ridge, rows[1:9, ], se.fit = TRUE)[1:2],
      tolerance = if (family$family == "gaussian") 1e-4 else 0.05
    )
  }
})

test_that("emmeans gives the population's means", {
  skip_if_not_installed("emmeans")
  rows <- plants[plants$Type == "Quebec" | plants$Treatment == "chilled", ]
  fit <- pirls(round(uptake) ~ Type * Treatment + log(conc) + (1 | Plant), poisson, rows)
  means <- summary(emmeans::emmeans(fit, ~ Type * Treatment, type = "response"))
  grid <- transform(means[c("Type", "Treatment")], conc = mean(rows$conc))
  expected <- predict(fit, grid[-2L, ], "response", se.fit = TRUE, re.form = NA)
  expect_equal(means[[3L]], append(unname(expected$fit), NA, 1L))
  expect_equal(means$SE[-2L], unname(expected$se.fit))

  formulas <- c(round(uptake) ~ Type + offset(log(conc)) + (1 | Plant), log(uptake) ~ (1 | Plant))
  for (fit in list(
    pirls(formulas[[1L]], poisson, plants),
    pirls(round(uptake) ~ Type + (1 | Plant), poisson, plants, offset = log(conc))
  )) {
    means <- summary(emmeans::emmeans(fit, ~Type))
    expect_equal(means$emmean, unname(cumsum(fixef(fit))) + mean(log(plants$conc)))
  }
  logged <- function(formula) pirls(update(formula, . ~ . + Type), data = plants)
  fit <- logged(formulas[[2L]])
  means <- summary(emmeans::emmeans(fit, ~Type, type = "response"))
  expect_equal(means$response, unname(exp(cumsum(fixef(fit)))))
})

test_that("a variance of zero is a normal outcome", {
  data <- data.frame(y = rep(c(0, 1, 1, 0), 6L), g = gl(6L, 4L))
  expect_silent(fit <- pirls(y ~ (1 | g), binomial, data))
  expect_identical(c(VarCorr(fit)$g), 0)
  expect_equal(logLik(fit)[[1L]], 24 * log(0.5))
  expect_output(print(fit), "normal outcome")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  expect_identical(plot(fit), fit)
})

test_that("a bar between logical values is still an or", {
  formula <- uptake ~ dose + (conc > 500 | Type == "Quebec")
  expect_equal(coef(pirls(formula, data = plants)), coef(glm(formula, data = plants)))
})

test_that("what random effects cannot do is refused", {
  refuses <- function(right, message, ...) {
    formula <- stats::reformulate(right, "uptake")
    expect_error(pirls(formula, data = plants, ...), message, fixed = TRUE, class = "pirls_error")
  }
  refuses("(dose | Plant)", "(dose || Plant), which is (1 | Plant) + (0 + dose | Plant)")
  refuses("(0 + Type | Plant)", "one column of numbers")
  refuses("dose:(1 | Plant)", "multiplies")
  refuses("(1 | 1)", "no random term")
  refuses("(1 | Plant) | Type", "absorbed")
  refuses("(1 | Plant)", "likelihood", family = quasipoisson)
  refuses("(1 | Plant)", "several predictors", family = "zero_inflated_poisson")
  refuses("dose + (1 | Plant)", "bounds", lower = 0)
  expect_error(pirls_path(uptake ~ dose + (1 | Plant), data = plants), "random effects")
})
