skip_if_not_installed("mgcv")

wavy <- local({
  set.seed(2)
  rows <- 400L
  data <- data.frame(
    u = runif(rows), v = runif(rows), x = rnorm(rows), w = sample(3L, rows, TRUE),
    a = factor(sample(c("p", "q"), rows, TRUE)), g = factor(sample(letters[1:8], rows, TRUE))
  )
  eta <- with(data, sin(6 * u) + 4 * (v - 0.5)^2 + sin(5 * v) * (x + (a == "q")) / 2 + rnorm(8L)[g])
  transform(data, t = eta + rnorm(rows) / 2, y = rpois(rows, exp(eta)),
            z = rbinom(rows, 1L, plogis(eta)))
})

with_gam <- function(formula, family = gaussian, select = "REML", data = wavy, ...) {
  strict <- mgcv::gam.control(epsilon = 1e-11, newton = list(conv.tol = 1e-10))
  gcv <- select == "GCV"
  list(
    ours = pirls(formula, family, data, select = select, ...),
    # At this tolerance mgcv may warn that its last step failed.
    theirs = suppressWarnings(mgcv::gam(
      formula, family, data,
      method = if (gcv) "GCV.Cp" else "REML", scale = -gcv, control = strict, ...
    ))
  )
}

expect_as_gam <- function(fits, tolerance = 1e-4) {
  ours <- fits$ours
  theirs <- fits$theirs
  same <- function(a, b) testthat::expect_equal(as.vector(a), as.vector(b), tolerance = tolerance)
  testthat::expect_identical(ours$outcome, "converged")
  same(fitted(ours), fitted(theirs))
  same(summary(ours)$smooths$edf, summary(theirs)$edf)
  new <- replace(wavy[1:20, ], c("u", "v"), list(wavy$u[1:20] * 0.9, wavy$v[20:1]))
  ours <- predict(ours, new, se.fit = TRUE, dispersion = theirs$sig2)
  theirs <- predict(theirs, new, se.fit = TRUE)
  same(ours$fit, theirs$fit)
  same(ours$se.fit, theirs$se.fit)
}

test_that("REML and GCV select mgcv's multipliers", {
  for (fits in list(
    with_gam(t ~ x + s(u) + s(v, bs = "cr", k = 7)),
    with_gam(t ~ x + s(u, bs = "ps") + s(v), select = "GCV"),
    with_gam(y ~ a + offset(x / 9) + s(u) + s(v), poisson),
    with_gam(z ~ s(u) + s(g, bs = "re"), binomial("probit"))
  )) {
    expect_as_gam(fits)
    expect_equal(fits$ours$smoothing, fits$theirs$sp, tolerance = 1e-3)
    expect_equal(unname(fits$ours$criterion), as.vector(fits$theirs$gcv.ubre), tolerance = 1e-7)
    expect_equal(sum(fits$ours$term_edf), fits$ours$edf)
  }
})

test_that("tensors, `by`, nesting, knots and fixed multipliers are mgcv's", {
  expect_as_gam(with_gam(t ~ te(u, v, k = 4)))
  expect_as_gam(with_gam(t ~ s(u) + s(v) + ti(v, x, k = 4)), 1e-3)
  expect_as_gam(with_gam(t ~ s(u) + te(u, v, k = 4)), 1e-3)
  expect_as_gam(with_gam(t ~ a + s(u, by = a) + s(v, by = x)))
  expect_as_gam(with_gam(t ~ s(u, bs = "cc"), knots = list(u = c(0, 1.05))))
  expect_as_gam(with_gam(t ~ s(u) + s(v, sp = 0.3) + s(x, k = 4, fx = TRUE)))
})

test_that("a basis is built from the fitted rows, whatever the columns are called", {
  data <- transform(wavy, g = as.character(g))
  data$u[c(4L, 9L)] <- NA
  data$t[11L] <- NA
  names(data)[[1L]] <- "u u"
  size <- 6L
  fit <- pirls(t ~ poly(x, 2) + mgcv::s(`u u`, k = size) + s(g, bs = "re"), data = data,
               subset = g != "c", weights = w, na.action = na.exclude, model = FALSE)
  kept <- complete.cases(data) & data$g != "c"
  clean <- pirls(t ~ x + I(x^2) + s(u, k = 6) + s(g, bs = "re"), data = wavy[kept, ], weights = w)
  expect_equal(na.omit(fitted(fit)), fitted(clean), ignore_attr = TRUE, tolerance = 1e-6)
  again <- predict(fit, data[data$g != "c", ])[-fit$na.action]
  expect_equal(again, predict(clean), tolerance = 1e-6)
  expect_identical(unname(is.na(predict(fit, replace(data[3:4, ], "g", "a")))), c(FALSE, TRUE))
  new <- replace(data[kept, ][c(1L, 1L), ], "g", c("a", "c"))
  expect_equal(diff(unname(predict(fit, new))), -coef(clean)[[9L]], tolerance = 1e-5)
})

test_that("a list of penalties gives the fit of the smooths that they come from", {
  fit <- pirls(y ~ s(u) + s(v), poisson, wavy)
  setup <- mgcv::gam(y ~ s(u) + s(v), poisson, wavy, fit = FALSE)
  x <- setup$X[, -1L]
  colnames(x) <- 1:18
  first <- `colnames<-`(setup$S[[1L]], paste0("x", 1:9))
  second <- diag(0, 19L)
  second[11:19, 11:19] <- setup$S[[2L]]
  listed <- pirls(wavy$y ~ x, poisson, penalties = list("s(u)" = first, "s(v)" = second))
  expect_equal(listed$smoothing, fit$smoothing, tolerance = 1e-6)
  fixed <- pirls(wavy$y ~ x, poisson, penalty = listed$penalty)
  expect_equal(vcov(fixed), vcov(fit), ignore_attr = TRUE, tolerance = 1e-6)
})

test_that("term plots draw mgcv's curves and bands", {
  fits <- with_gam(t ~ a + s(u, by = a) + te(v, x, k = 4) + s(g, bs = "re"))
  pdf(NULL)
  on.exit(dev.off())
  curves <- expect_silent(pirls_plot_terms(fits$ours, points = 30, col = "blue"))
  expect_named(curves, c("s(u):ap", "s(u):aq", "te(v,x)", "s(g)"))
  for (label in names(curves)) {
    curve <- curves[[label]]
    at <- wavy[rep(which(wavy$a == if (label == "s(u):ap") "p" else "q")[[1L]], nrow(curve)), ]
    at[intersect(names(curve), names(at))] <- curve[intersect(names(curve), names(at))]
    theirs <- predict(fits$theirs, at, type = "terms", se.fit = TRUE)
    expect_equal(curve$fit, unname(theirs$fit[, label]), tolerance = 1e-3)
    expect_equal(curve$se, unname(theirs$se.fit[, label]), tolerance = 1e-3)
    expect_equal(curve$upper - curve$fit, qt(0.975, df.residual(fits$ours)) * curve$se)
  }
  expect_error(pirls_plot_terms(fits$ours, "s(w)"), "s\\(u\\):ap")
  expect_error(pirls_plot_terms(pirls(t ~ u, data = wavy)), "no smooth")
})

test_that("the usual methods work on smooths", {
  fits <- with_gam(y ~ a + s(u) + s(v), poisson)
  fit <- pirls(y ~ a + s(u) + s(v), poisson, wavy)
  expect_same(fits, function(fit) predict(fit, type = "terms", se.fit = TRUE)$se.fit[, -1L], 1e-4)
  terms <- predict(fit, wavy[1:5, ], type = "terms")
  expect_equal(rowSums(terms) + attr(terms, "constant"), predict(fit)[1:5])
  for (printed in list(capture.output(fit), capture.output(summary(fit)))) {
    expect_match(printed, "^s\\(u\\) +9 ", all = FALSE)
    expect_no_match(printed, "s(u).1", fixed = TRUE)
  }
  held <- pirls(y ~ a + s(u, sp = fit$smoothing[[1L]]), poisson, wavy)
  expect_equal(drop1(fit)["s(v)", "Deviance"], deviance(held))
  expect_equal(anova(fit)["s(u)", "Resid. Dev"], deviance(held))
  expect_equal(coef(update(fit, . ~ . - s(v))), coef(pirls(y ~ a + s(u), poisson, wavy)))
  expect_equal(predict(unserialize(serialize(fit, NULL)), wavy), predict(fit))
  skip_if_not_installed("emmeans")
  at <- data.frame(a = c("p", "q"), u = mean(wavy$u), v = mean(wavy$v))
  means <- summary(emmeans::emmeans(fit, ~a))
  expect_equal(means$SE, unname(predict(fit, at, se.fit = TRUE)$se.fit))
})

test_that("a custom family selects what the built-in one does", {
  custom <- pirls(y ~ s(u), poisson_by_expressions(), wavy)
  expect_equal(custom$smoothing, pirls(y ~ s(u), poisson, wavy)$smoothing, tolerance = 1e-5)
})

test_that("a user's own s() stays theirs, and smooths that cannot be fitted are refused", {
  refused <- function(formula, pattern, ...) {
    expect_error(pirls(formula, data = wavy, ...), pattern, class = "pirls_error")
  }
  refused(t ~ s(u):a, "interaction")
  refused(t ~ t2(u, v), "te\\(\\)")
  refused(t ~ s(u, id = 1), "`id`")
  refused(t ~ s(w), "cannot build s\\(w\\)")
  refused(t ~ s(log(w - 1)), "row [0-9]+.*infinite")
  refused(t ~ s(u), "bounds", lower = 0)
  refused(t ~ s(u), "reml", select = "AIC")
  refused(t ~ s(u), "`select`", method = "REML")
  s <- function(x) x^2
  expect_as_glm(glm(t ~ s(u), data = wavy))
})

test_that("tests of smooths and AICs are mgcv's", {
  for (fits in list(
    with_gam(t ~ s(u) + s(x) + s(w, k = 3, fx = TRUE) + s(g, bs = "re") + s(a, bs = "re")),
    with_gam(z ~ a + s(v, by = a, bs = "ps") + s(u, bs = "cc"), binomial)
  )) {
    ours <- unname(as.matrix(summary(fits$ours)$smooths[-1L]))
    theirs <- unname(summary(fits$theirs)$s.table)
    expect_equal(ours[, 1:2], theirs[, 1:2], tolerance = 1e-3)
    # mgcv scales the statistic of a random effect otherwise where there are several.
    expect_equal(ours[1:3, 3L], theirs[1:3, 3L], tolerance = 1e-3)
    expect_lt(max(abs(ours[, 4L] - theirs[, 4L])), 2e-3)
    expect_lt(abs(AIC(fits$ours) - AIC(fits$theirs)), 0.2)
    expect_gt(attr(logLik(fits$ours), "df"), fits$ours$edf + 0.3)
  }
})

test_that("theta and a gamma's dispersion are part of the criterion", {
  fits <- with_gam(y ~ s(u, bs = "ps"), mgcv::nb())
  expect_equal(fits$ours$theta, fits$theirs$family$getTheta(TRUE), tolerance = 1e-5)
  expect_equal(unname(fitted(fits$ours)), as.vector(fitted(fits$theirs)), tolerance = 1e-5)
  ours <- pirls(exp(t) ~ s(u), Gamma("log"), wavy, weights = w)
  theirs <- mgcv::gam(exp(t) ~ s(u), Gamma("log"), wavy, weights = w, method = "REML")
  expect_equal(ours$dispersion, theirs$reml.scale, tolerance = 1e-5)
  expect_equal(ours$edf, sum(theirs$edf), tolerance = 1e-4)
})

test_that("a dropped term has the degrees of freedom that it had in the fit", {
  fit <- pirls(y ~ x + s(u) + s(v) + s(a, bs = "re"), "negative_binomial", wavy)
  expect_equal(drop1(fit, test = "LRT")$Df[-1L], unname(fit$term_edf[-1L]))
  expect_equal(anova(fit)$Df[-1L], unname(fit$term_edf[-1L]))
})

test_that("smooths beside absorbed effects are those beside dummies", {
  absorbed <- pirls(y ~ x + s(u) | g, poisson, wavy)
  dummies <- pirls(y ~ x + g + s(u), poisson, wavy)
  expect_equal(predict(absorbed, wavy), predict(dummies, wavy), tolerance = 1e-5)
  expect_equal(AIC(absorbed), AIC(dummies), tolerance = 1e-6)
  curves <- lapply(list(absorbed, dummies), pirls_plot_terms, plot = FALSE)
  expect_equal(curves[[1L]], curves[[2L]], tolerance = 1e-5, ignore_attr = TRUE)
  printed <- capture.output(summary(absorbed))
  expect_match(printed, "^s\\(u\\) +9 .*<2e-16", all = FALSE)
  expect_no_match(printed, "s(u).1", fixed = TRUE)
})

test_that("a comparison counts the selection as mgcv does", {
  for (case in list(list(t ~ s(u), gaussian, "F"), list(z ~ s(u), binomial, "Chisq"))) {
    smaller <- with_gam(case[[1L]], case[[2L]])
    larger <- with_gam(update(case[[1L]], . ~ . + s(v)), case[[2L]])
    ours <- anova(smaller$ours, larger$ours, test = case[[3L]])
    theirs <- anova(smaller$theirs, larger$theirs, test = case[[3L]])
    expect_equal(ours$Df, theirs$Df, tolerance = 0.02)
    expect_equal(log(ours[2L, ncol(ours)]), log(theirs[2L, ncol(theirs)]), tolerance = 0.02)
    expect_equal(anova(larger$ours, smaller$ours, test = case[[3L]])$Df, -ours$Df)
  }
})
