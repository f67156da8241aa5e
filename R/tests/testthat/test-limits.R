refused <- function(call, pattern) testthat::expect_error(call, pattern, class = "pirls_error")

test_that("only predictions that the data do not determine warn, and they have glm's value", {
  data <- subset(mixed, !(a == "r" & b == "v"))
  fits <- both(glm(y ~ a * b, poisson, data))
  new <- data.frame(a = c("p", "r", "r"), b = c("v", "u", "v"))
  expect_silent(predict(fits$ours, new[1:2, ], se.fit = TRUE))
  warned <- expect_warning(predict(fits$ours, new), "rank-deficient", class = "pirls_warning")
  expect_identical(warned$rows, "3")
  expect_same(fits, function(fit) suppressWarnings(predict(fit, new, "response", se.fit = TRUE)))
  tied <- suppressWarnings(pirls(y ~ x + I(2 * x), poisson, mixed))
  expect_output(print(summary(tied)), "Tied to an aliased.* x")
})

# The fit with one level of zeros, and glm's on the other rows.
separated <- function(level, formula = y ~ a + x, data = mixed[1:90, ]) {
  data$y[data$a == level] <- 0
  rest <- droplevels(data[data$a != level, ])
  list(
    ours = suppressWarnings(do.call(pirls, list(formula, poisson, data))), kept = data$a != level,
    theirs = do.call(glm, list(formula, poisson, rest, epsilon = 1e-13)),
    contrast = if (level == "p") "ar - aq" else "aq", finite = names(coef(glm(y ~ a, data = rest)))
  )
}

close <- function(got, want) testthat::expect_equal(got, want, tolerance = 1e-6, ignore_attr = TRUE)

for (level in c("p", "r")) {
  fits <- separated(level)
  ours <- fits$ours
  theirs <- fits$theirs
  slope <- fits$finite[[2L]]

  test_that(paste("influence and terms outlast a separated level:", level), {
    close(dfbeta(ours)[fits$kept, "x"], dfbeta(theirs)[, "x"])
    measures <- influence.measures(ours)$infmat
    close(measures[, "hat"], hatvalues(ours))
    close(measures[, "dfb.x"], dfbetas(ours)[, "x"])
    close(lm.influence(ours)$hat[fits$kept], hatvalues(theirs))
    parts <- predict(ours, type = "terms")
    close((rowSums(parts) + attr(parts, "constant"))[fits$kept], predict(theirs))
    close(parts[, "x"], coef(theirs)[["x"]] * (mixed$x[1:90] - mean(mixed$x[1:90])))
    score <- function(fit) drop1(fit, test = "Rao")["x", "Rao score"]
    close(score(ours), score(theirs))
    pdf(NULL)
    on.exit(dev.off())
    expect_silent(termplot(ours, se = TRUE, partial.resid = TRUE))
  })

  test_that(paste("sandwiches and Wald tests outlast a separated level:", level), {
    for (name in c("sandwich", "car")) skip_if_not_installed(name)
    for (of in c(sandwich::sandwich, sandwich::vcovHC, function(x) sandwich::vcovCL(x, ~k))) {
      close(of(ours)["x", "x"], of(theirs)["x", "x"])
      expect_true(is.nan(of(ours)["ar", "ar"]))
    }
    for (given in list(NULL, sandwich::vcovHC)) {
      close(
        car::linearHypothesis(ours, c(fits$contrast, "x"), vcov. = given)$Chisq,
        car::linearHypothesis(theirs, c(slope, "x"), vcov. = given)$Chisq
      )
    }
    refused(car::linearHypothesis(ours, "ar"), "infinite")
    ratio <- function(fit, top) car::deltaMethod(fit, sprintf("(%s) / x", top))
    close(ratio(ours, fits$contrast), ratio(theirs, slope))
    refused(ratio(ours, "ar"), "infinite")
    wald <- function(fit) car::Anova(fit, test = "Wald")$Chisq
    close(wald(ours), c(NA, wald(theirs)[[2L]]))
    close(car::vif(ours)["x", "GVIF"], car::vif(theirs)[["x"]])
  })

  test_that(paste("means and contrasts outlast a separated level:", level), {
    for (name in c("sandwich", "emmeans", "insight")) skip_if_not_installed(name)
    means <- function(fit, ...) emmeans::emmeans(fit, ~a, at = list(x = 1), ...)
    others <- levels(mixed$a) != level
    for (given in list(list(), list(vcov. = sandwich::vcovHC), list(cluster = ~k))) {
      got <- summary(do.call(means, c(list(ours), given)))
      if (!is.null(given$cluster)) given <- list(vcov. = sandwich::vcovCL(theirs, ~k))
      close(got[others, 2:3], summary(do.call(means, c(list(theirs), given)))[2:3])
      expect_true(is.na(got$emmean[!others]))
    }
    close(na.omit(summary(pairs(means(ours)))[2:3]), summary(pairs(means(theirs)))[2:3])
    bands <- function(fit) as.data.frame(insight::get_predicted(fit, ci = 0.9))
    close(bands(ours)[fits$kept, ], bands(theirs))
  })
}

test_that("a column of large values does not hide a separated mean from emmeans", {
  skip_if_not_installed("emmeans")
  fit <- separated("p", y ~ a + I(1e6 * time))$ours
  expect_identical(is.na(summary(emmeans::emmeans(fit, ~a))$emmean), c(TRUE, FALSE, FALSE))
})
