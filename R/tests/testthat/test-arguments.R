fit <- pirls(y ~ x + a, poisson, holed, offset = log(time))
new <- mixed[1:4, ]
refused <- function(call, pattern) testthat::expect_error(call, pattern, class = "pirls_error")

test_that("R's methods refuse an argument that they do not have", {
  for (method in c(predict, summary, vcov, confint, residuals, anova, drop1, profile, logLik, nobs,
                   extractAIC, hatvalues, influence, dfbeta, dfbetas, coef, fitted, deviance,
                   weights, simulate, rstandard, rstudent, cooks.distance, df.residual)) {
    refused(method(fit, new_data = new), "`new_data`")
  }
  refused(add1(fit, ~ . + k, cluster = ~k), "`cluster`")
  refused(fitted(fit, new), "too many")
  refused(anova(fit, "Chisq"), "not a model")
  refused(predict(fit, interval = "confidence"), "`interval`")
  refused(predict(fit, terms = "x"), "`terms`")
  refused(predict(fit, type = "prob"), "`type`")
  refused(vcov(fit, type = "HC3", dispersion = 2), "`dispersion`")
  refused(confint(fit, "absent"), "`parm`")
  refused(lapply(list(fit), predict, new_data = new), "`new_data`")
  refused(Map(predict, list(fit), new_data = list(new)), "`new_data`")
  refused(do.call(predict, list(fit, new_data = new)), "`new_data`")
})

test_that("a package may pass its own arguments, but none that would change the answer", {
  package <- function(fit, ...) predict(fit, interval = "none", ...)
  environment(package) <- asNamespace("utils")
  expect_equal(package(fit, verbose = FALSE), predict(fit))
  refused(package(fit, cluster = ~k), "`cluster`")
  applying <- function(fit) sapply(list(fit), deviance, verbose = FALSE)
  environment(applying) <- asNamespace("utils")
  expect_equal(applying(fit), fit$deviance)
  expect_s3_class(step(pirls(y ~ x + k, poisson, mixed), trace = 0, test = "LRT"), "pirls")
})

test_that("update does not swallow arithmetic", {
  refused(update(fit, . ~ . + x^2), "I\\(x\\^2\\)")
  expect_named(coef(update(fit, ~ (. + k)^2 - a:k - a:x))[6L], "x:k")
})

test_that("predict takes an offset in place of the fit's", {
  bare <- predict(fit, transform(new, time = 1))
  expect_equal(predict(fit, new[c("x", "a")], offset = log(100)), bare + log(100))
  expect_equal(predict(fit, new, offset = log(k)), bare + log(new$k))
  expect_equal(predict(fit, new, offset = c("4" = 4, "3" = 3, "2" = 2, "1" = 1)), bare + 1:4)
  expect_equal(predict(fit, offset = 0), predict(fit) - fit$offset)
  refused(predict(fit, new, offset = 1:3), "3 values for 4 rows")
  refused(predict(pirls(y ~ offset(x), poisson, mixed), new, offset = 1), "formula has an offset")
})

test_that("an exposure of zero gives a mean of zero", {
  fits <- both(glm(y ~ x + offset(log(time)), poisson, mixed))
  new <- data.frame(x = 1, time = 0:1)
  for (type in c("link", "response")) expect_same(fits, function(fit) predict(fit, new, type))
  expect_equal(unname(predict(fits$ours, new, "response", TRUE)$se.fit[[1L]]), 0)
})

test_that("predict leaves out the terms that `exclude` names, as mgcv does", {
  skip_if_not_installed("mgcv")
  model <- time ~ a + s(x, by = a, k = 4, fx = TRUE) + s(o, bs = "re", sp = 3) + flag
  ours <- pirls(model, data = mixed)
  theirs <- mgcv::gam(model, data = mixed)
  for (exclude in list("s(o)", c("s(x):aq", "flag"))) {
    want <- predict(theirs, new, exclude = exclude, se.fit = TRUE)
    got <- predict(ours, new, exclude = exclude, se.fit = TRUE)
    expect_equal(unlist(got[1:2]), unlist(want), tolerance = 1e-4, ignore_attr = TRUE)
  }
  refused(predict(ours, exclude = "s(k)"), "not a term")
})

test_that("clusters are matched by row names", {
  want <- vcov(fit, cluster = ~k)
  backwards <- holed[rev(seq_len(nrow(holed))), ]
  named <- stats::setNames(backwards$k, row.names(backwards))
  for (cluster in list(named, backwards["k"], as.matrix(backwards["k"]), named[names(fit$y)])) {
    expect_equal(vcov(fit, cluster = cluster), want)
  }
  expect_equal(vcov(fit, cluster = stats::setNames(letters[1:9], 1:9)[holed$k]), want)
  refused(vcov(fit, cluster = named[-1L]), "r400.*labelled")
})

test_that("other packages' methods honour `cluster` and `dispersion`, or refuse them", {
  for (name in c("broom", "lmtest", "car", "emmeans", "parameters")) skip_if_not_installed(name)
  robust <- vcov(fit, cluster = ~k)
  se <- unname(sqrt(diag(robust)))
  tidied <- broom::tidy(fit, conf.int = TRUE, cluster = ~k)
  expect_equal(tidied$std.error, se)
  expect_equal(tidied$conf.low, unname(confint(fit, cluster = ~k)[, 1L]))
  expect_equal(broom::tidy(fit, dispersion = 4)$std.error, 2 * broom::tidy(fit)$std.error)
  expect_equal(unname(lmtest::coeftest(fit, cluster = ~k)[, 2L]), se)
  expect_equal(lmtest::coefci(fit, type = "HC3"), confint(fit, type = "HC3"))
  expect_equal(parameters::model_parameters(fit, cluster = ~k)$SE, se)
  wald <- unname(coef(fit)[[2L]] / se[[2L]])^2
  expect_equal(car::linearHypothesis(fit, "x", cluster = ~k)$Chisq[[2L]], wald)
  expect_equal(car::Anova(fit, test = "Wald", cluster = ~k)$Chisq[[1L]], wald)
  expect_equal(car::deltaMethod(fit, "x", cluster = ~k)$SE, se[[2L]])
  means <- function(...) summary(emmeans::emmeans(fit, ~a, ...))$SE
  expect_equal(means(cluster = ~k), means(vcov. = robust))
  expect_equal(means(cluster = ~k, vcov. = function(x, cluster, ...) vcov(x, cluster = cluster)),
               means(vcov. = robust))
  refused(means(cluster = ~k, vcov. = robust), "another")
  refused(car::linearHypothesis(fit, "x", vcov. = robust, cluster = ~k), "another")
  refused(lmtest::waldtest(fit, cluster = ~k), "`cluster`")
  refused(parameters::p_value(fit, type = "HC3"), "`type`")
  refused(means(clustr = ~k), "`clustr`")
  refused(car::Anova(fit, cluster = ~k), "Wald")
  refused(broom::tidy(fit, conf_int = TRUE), "`conf_int`")
  refused(broom::augment(fit, new_data = new), "`new_data`")
  refused(broom::glance(fit, cluster = ~k), "`cluster`")
  refused(lmtest::coeftest(fit, robust, cluster = ~k), "`cluster`")
  refused(parameters::standard_error(fit, cluster = ~k), "`cluster`")
})
