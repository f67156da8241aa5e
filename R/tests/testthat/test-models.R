test_that("the models of glm's help pages agree with glm", {
  trial <- data.frame(counts = c(18, 17, 15, 20, 10, 20, 25, 13, 12), outcome = gl(3, 1, 9))
  trial$treatment <- gl(3, 3)
  expect_as_glm(glm(counts ~ outcome + treatment, poisson(), trial))
  expect_as_glm(glm(counts ~ outcome + treatment, quasipoisson(), trial))

  clotting <- data.frame(
    u = c(5, 10, 15, 20, 30, 40, 60, 80, 100), lot1 = c(118, 58, 42, 35, 27, 25, 21, 19, 18),
    lot2 = c(69, 35, 26, 21, 18, 16, 13, 12, 12)
  )
  expect_as_glm(glm(lot1 ~ log(u), Gamma, clotting))
  expect_as_glm(glm(lot2 ~ log(u) + log(u^2), Gamma, clotting))

  expect_as_glm(glm(case ~ spontaneous + induced, binomial(), infert))
  expect_as_glm(glm(cbind(ncases, ncontrols) ~ agegp + tobgp * alcgp, binomial(), esoph))
  skip_if_not_installed("MASS")
  expect_as_glm(glm(Postwt ~ Prewt + Treat + offset(Prewt), gaussian, MASS::anorexia))
})

test_that("the models of MASS's help pages agree with glm", {
  skip_if_not_installed("MASS")
  expect_as_glm(glm(cbind(Menarche, Total - Menarche) ~ Age, binomial, MASS::menarche))
  expect_as_glm(glm(Claims ~ District + Group + Age + offset(log(Holders)), poisson,
                    MASS::Insurance))
  expect_as_glm(glm(low ~ age + lwt + factor(race) + smoke + I(ptl > 0), binomial, MASS::birthwt))
  expect_as_glm(glm(y ~ trt * week, binomial, MASS::bacteria))
  expect_as_glm(glm(Freq ~ Infl * Type * Cont + Sat, poisson, MASS::housing))
  expect_as_glm(glm(y ~ lbase * trt + lage + V4, poisson, MASS::epil))
  expect_as_glm(glm(Days ~ .^2, MASS::negative.binomial(2), MASS::quine))
  expect_as_glm(glm(Days ~ Sex + Age, MASS::negative.binomial(1 / 3, "sqrt"), MASS::quine))
})

test_that("an estimated theta agrees with glm.nb", {
  skip_if_not_installed("MASS")
  pair <- function(formula) {
    list(
      ours = pirls(formula, "negative_binomial", MASS::quine),
      theirs = MASS::glm.nb(formula, MASS::quine, control = glm.control(1e-13, 100L))
    )
  }
  small <- pair(Days ~ Sex / (Age + Eth * Lrn))
  large <- pair(Days ~ Sex / (Age + Eth * Lrn) + Sex:Age:Lrn)
  for (fits in list(small, large)) {
    expect_same(fits, function(fit) coef(summary(fit)))
    expect_same(fits, function(fit) c(fit$theta, fit$twologlik, AIC(fit), BIC(fit)))
    expect_same(fits, function(fit) fit$SE.theta, 1e-4)
    expect_same(fits, function(fit) fit[c("deviance", "null.deviance", "df.residual")])
    expect_same(fits, function(fit) predict(fit, type = "response", se.fit = TRUE))
  }
  expect_same(small, function(fit) drop1(fit, test = "LRT"))
  expect_same(small, function(fit) MASS::dropterm(fit, test = "Chisq"), 1e-5)
  expect_same(small, function(fit) anova(fit, test = "Chisq")[-1L, "Pr(>Chi)"])
  expect_same(small, function(fit) confint(fit, 2:3), 1e-5)
  expect_same(small, function(fit) simulate(fit, 2L, seed = 1L)[0L, ])
  ours <- anova(large$ours, small$ours)
  theirs <- anova(small$theirs, large$theirs)
  expect_equal(ours[["LR stat."]], theirs[["LR stat."]], tolerance = 1e-6)
  expect_equal(ours[["Pr(>Chi)"]], theirs[["Pr(Chi)"]], tolerance = 1e-6)
})

test_that("each R family and link agrees with glm", {
  for (link in c("logit", "probit", "cloglog", "cauchit")) {
    expect_as_glm(glm(z ~ x + a, binomial(link), mixed))
  }
  expect_as_glm(glm(z ~ x + a, quasibinomial, mixed))
  expect_as_glm(glm(y ~ flag + a, poisson("sqrt"), mixed))
  expect_as_glm(glm(y ~ flag + a, poisson("identity"), mixed))
  for (family in list(gaussian("log"), gaussian("inverse"), Gamma("log"), Gamma("identity"),
                      inverse.gaussian(), inverse.gaussian("log"), quasi(),
                      quasi(power(0.5), "mu"), quasi("log", "mu^2"), quasi("log", "mu^3"))) {
    expect_as_glm(glm(time ~ x + a, family, mixed, weights = w))
  }
  expect_as_glm(glm(z ~ x, quasi("probit", "mu(1-mu)"), mixed))
})

test_that("every form of binomial response agrees with glm", {
  expect_as_glm(glm(a ~ x, binomial, mixed))
  expect_as_glm(glm(flag ~ x, "binomial", mixed))
  expect_as_glm(glm(y / (y + k) ~ x, binomial, mixed, weights = y + k))
  expect_as_glm(glm(cbind(y, k) ~ x, binomial, mixed, weights = w))
  expect_as_glm(glm(cbind(y * z, k * z) ~ x, binomial, mixed))
})

test_that("weights, offsets, subsets and missing values agree with glm", {
  expect_as_glm(glm(y ~ x + offset(log(time)), poisson, mixed, w - 1, offset = k / 10))
  expect_as_glm(glm(y ~ x + a + b, poisson, mixed, subset = a != "p" & k > 2))
  expect_as_glm(glm(y ~ poly(k, 2) + x + a, poisson, holed))
  expect_as_glm(glm(y ~ x + a, poisson, holed, na.action = na.exclude))
  expect_as_glm(glm("y ~ x", poisson, holed, na.action = "na.omit", mustart = y + 1))
  expect_as_glm(glm(mixed$y ~ mixed$x, poisson, start = c(1, 0)))
  expect_as_glm(glm(mixed[c("time", "x", "a")]))
  expect_error(pirls(y ~ x, poisson, holed, na.action = na.fail), "missing values")
})

test_that("every kind of term gets R's columns", {
  for (formula in c(
    y ~ 1, y ~ a * b * flag, y ~ a:b, y ~ 0 + a + b, y ~ 0 + x + a:b, y ~ 0 + x:flag + a,
    y ~ a / x + k, y ~ x:k:a + x * k, y ~ o * a + x, y ~ 0 + o + a, y ~ x + a:o, y ~ day + b,
    y ~ poly(x, 3) * b + splines::ns(k, 2), y ~ scale(x) + cut(k, 3) + I(x > 0),
    y ~ b:flag:I(x > 0):I(k > 4):I(w > 1) - 1, y ~ C(a, contr.sum) + x, y ~ . - day - z
  )) {
    expect_as_glm(glm(formula, poisson, mixed))
  }
  for (contrast in list("contr.SAS", "contr.helmert", contr.treatment(3, base = 2), contr.sum)) {
    expect_as_glm(glm(y ~ a * b + a:x, poisson, mixed, contrasts = list(a = contrast)))
  }
  odd <- setNames(mixed[c("y", "x", "a")], c("the count", "2 x", "caf\u00e9 `a`"))
  expect_as_glm(glm(`the count` ~ .^2, poisson, odd))

  old <- options(contrasts = c("contr.sum", "contr.treatment"))
  on.exit(options(old))
  expect_as_glm(glm(y ~ a * flag + o, poisson, mixed))
})

test_that("factors reach the core as codes, unless their contrasts have few columns", {
  fit <- pirls(y ~ x + a * o + flag:x + C(factor(k), poly, 1), poisson, mixed,
               contrasts = list(a = "contr.SAS"))
  kinds <- vapply(inputs_of(fit)$design$blocks, `[[`, "", "kind")
  expect_identical(
    kinds, c("intercept", "column", "factors", "factors", "matrix", "factors", "factors")
  )
})

test_that("a model without columns agrees with glm", {
  fits <- both(glm(y ~ 0 + offset(log(4 * time)), poisson, mixed))
  expect_length(coef(fits$ours), 0L)
  expect_same(fits, function(fit) c(deviance(fit), AIC(fit), df.residual(fit), fitted(fit)))
  expect_output(print(summary(fits$ours)), "No Coefficients")
})

test_that("a penalty gives the ridge solution", {
  x <- model.matrix(~ x + a, mixed)
  penalty <- diag(c(0, 30, 50, 70))
  inverse <- solve(crossprod(x) + penalty)
  fit <- pirls(time ~ x + a, gaussian, mixed, penalty = penalty)
  expect_equal(coef(fit), drop(inverse %*% crossprod(x, mixed$time)))
  expect_equal(vcov(fit), inverse * fit$dispersion)
  expect_equal(hatvalues(fit), rowSums(x %*% inverse * x))
  expect_equal(fit$edf, sum(hatvalues(fit)))
  reach <- qt(0.975, df.residual(fit)) * sqrt(diag(vcov(fit)))
  expect_equal(unname(confint(fit)), unname(coef(fit) + outer(reach, c(-1, 1))))
  expect_output(print(fit), "Effective degrees")

  smaller <- pirls(time ~ x, gaussian, mixed, penalty = penalty[1:2, 1:2])
  expect_equal(unlist(drop1(fit)["a", 1:2]), ignore_attr = TRUE,
               c(sum(diag(inverse %*% crossprod(x))[3:4]), deviance(smaller)))
  expect_equal(anova(fit)["x", "Resid. Dev"], deviance(smaller))
  expect_error(add1(fit, ~ . + k), class = "pirls_error_argument")

  dimnames(penalty) <- dimnames(inverse)
  expect_equal(coef(pirls(time ~ x + a, gaussian, mixed, penalty = penalty[4:1, 4:1])), coef(fit))
})
