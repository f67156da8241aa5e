refused <- function(call, pattern) testthat::expect_error(call, pattern, class = "pirls_error")
few <- mixed[1:50, ]

# Firth's objective on the columns of `x`, minimized with those in `held` at `values`.
firth_minimum <- function(x, held = integer(), values = 0) {
  free <- setdiff(seq_len(ncol(x)), held)
  objective <- function(part) {
    beta <- replace(rep_len(values, ncol(x)), free, part)
    mu <- plogis(drop(x %*% beta))
    -2 * sum(dbinom(few$z, 1, mu, log = TRUE)) - log(det(crossprod(x * sqrt(mu * (1 - mu)))))
  }
  nlminb(numeric(length(free)), objective, control = list(rel.tol = 1e-13))$objective
}

firth_ratio <- function(formula, term) {
  x <- model.matrix(formula, few)
  held <- which(attr(x, "assign") == match(term, labels(terms(formula))))
  firth_minimum(x, held) - firth_minimum(x)
}

test_that("a test between fits is refused unless one is nested in the other", {
  small <- pirls(y ~ x, poisson, mixed)
  others <- list(
    pirls(y ~ k + a, poisson, mixed), pirls(y ~ k, poisson, mixed),
    pirls(k ~ x + a, poisson, mixed),
    pirls(y ~ x + a, poisson, mixed[400:1, ]), pirls(y ~ x + a, poisson, mixed[-1L, ]),
    pirls(y ~ x + a + offset(log(time)), poisson, mixed), pirls(y ~ x + a, poisson, mixed, w),
    pirls(y ~ x + a, poisson("sqrt"), mixed), glm(y ~ k + a, poisson, mixed),
    pirls(y ~ k + a, "negative_binomial", mixed)
  )
  for (other in others) refused(anova(small, other, test = "LRT"), "Fix")
  if (getRversion() < "4.4") expect_equal(anova(small, others[[1L]])$Df, c(NA, 2))
  skip_if_not_installed("lmtest")
  for (other in others[-5L]) refused(suppressWarnings(lmtest::lrtest(small, other)), "Fix")
})

test_that("nesting is by span, so an offset may become a term and glm's fits may join", {
  small <- both(glm(y ~ x + offset(log(time)), poisson, mixed))
  large <- both(glm(y ~ poly(x, 2) + log(time), poisson, mixed))
  want <- anova(large$theirs, small$theirs, test = "LRT")
  expect_equal(anova(large$ours, small$ours, test = "LRT"), want)
  expect_equal(anova(large$ours, small$theirs, test = "LRT"), want)
  again <- update(small$ours, . ~ I(2 * x) + offset(log(time)))
  expect_true(is.na(anova(small$ours, again, test = "LRT")[2L, "Pr(>Chi)"]))
})

test_that("Firth fits get the penalized ratio from every function", {
  fit <- pirls(z ~ x + a, binomial, few, firth = TRUE)
  want <- c(firth_ratio(~ x + a, "x"), firth_ratio(~ x + a, "a"))
  close <- function(got, want) expect_equal(got, want, tolerance = 1e-6)
  dropped <- drop1(fit, test = "LRT")
  close(dropped$LRT[-1L], want)
  close(dropped[-1L, "Pr(>Chi)"], pchisq(want, 1:2, lower.tail = FALSE))
  close(anova(fit, test = "LRT")$Deviance[-1L], c(firth_ratio(~x, "x"), want[[2L]]))
  close(anova(fit)$Deviance[[3L]], want[[2L]])
  small <- update(fit, . ~ x)
  close(anova(small, fit)$Deviance[[2L]], want[[2L]])
  close(add1(small, ~ . + k + a, test = "LRT")["a", "LRT"], want[[2L]])
  refused(drop1(fit, test = "Rao"), "score")
  refused(anova(update(small, firth = FALSE), fit), "Firth")
  for (name in c("car", "MASS", "lmtest")) skip_if_not_installed(name)
  close(MASS::dropterm(fit, test = "Chisq", sorted = TRUE)[c("x", "a"), "LRT"], want)
  close(MASS::addterm(small, ~ . + k + a, test = "Chisq", sorted = TRUE)["a", "LRT"], want[[2L]])
  close(lmtest::lrtest(small, fit)$Chisq[[2L]], want[[2L]])
  close(car::Anova(fit, type = 3)[["LR Chisq"]], want)
  close(car::Anova(update(fit, . ~ x * a))[["LR Chisq"]], c(want, firth_ratio(~ x * a, "x:a")))
  pdf(NULL)
  on.exit(dev.off())
  capture.output(curvature <- car::residualPlots(fit, plot = FALSE))
  close(curvature["x", 1L], firth_ratio(~ x + a + I(x^2), "I(x^2)"))
})

test_that("Firth intervals end where the penalized ratio reaches its quantile", {
  fit <- pirls(z ~ x + I(x > 1.2), binomial, few, firth = TRUE)
  x <- model.matrix(fit)
  limits <- confint(fit, level = 0.9)
  for (j in 1:3) {
    rises <- vapply(limits[j, ], firth_minimum, 0, x = x, held = j) - firth_minimum(x)
    expect_equal(unname(rises), rep(qchisq(0.9, 1), 2L), tolerance = 1e-6)
  }
  aliased <- suppressWarnings(update(fit, . ~ . + I(2 * x)))
  expect_equal(confint(aliased, level = 0.9)[1:3, ], limits, tolerance = 1e-6)
  skip_if_not_installed("MASS")
  expect_equal(confint(profile(fit, "x"), "x", level = 0.9), limits["x", ], tolerance = 1e-3)
})

test_that("there is no test against a zero that the bounds exclude, or short of the optimum", {
  bounded <- pirls(y ~ x + a, poisson, mixed, lower = c(x = 0.9))
  refused(drop1(bounded, test = "LRT"), "`x`.*exclude zero")
  refused(anova(bounded, test = "LRT"), "exclude zero")
  expect_equal(drop1(bounded, ~a, test = "LRT")$Df, c(NA, 2))
  early <- suppressWarnings(pirls(y ~ x + a, poisson, mixed, maxit = 1))
  refused(suppressWarnings(drop1(early, test = "LRT")), "optimum")
})

test_that("add1 uses the fit's own data, and its score test holds no second offset", {
  data <- mixed
  small <- pirls(y ~ x + offset(log(time)), poisson, data)
  want <- anova(small, update(small, . ~ . + a), test = "Rao")
  data <- mixed[1:100, ]
  expect_equal(add1(small, ~ . + a, test = "Rao")[2L, "Rao score"], want$Rao[[2L]])
})

test_that("car and lmtest keep a penalty and a smooth, on effective degrees of freedom", {
  for (name in c("car", "lmtest", "mgcv")) skip_if_not_installed(name)
  pdf(NULL)
  on.exit(dev.off())
  ridge <- pirls(y ~ x + a, poisson, mixed, penalty = diag(c(0, 300, 300, 300)))
  for (fit in list(ridge, pirls(y ~ s(x, k = 5) + a, poisson, mixed))) {
    want <- drop1(fit, test = "LRT")[-1L, c("LRT", "Df", "Pr(>Chi)")]
    for (type in 2:3) expect_equal(car::Anova(fit, type), want, ignore_attr = TRUE)
    refused(car::avPlots(fit), "penalty")
  }
  small <- pirls(y ~ x, poisson, mixed, penalty = diag(c(0, 300)))
  expect_equal(lmtest::lrtest(small, ridge)[2L, 5L], anova(small, ridge, test = "LRT")[2L, 5L])
})
