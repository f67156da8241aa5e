counts <- local({
  set.seed(4)
  values <- rnbinom(nrow(mixed) * 4L, size = 2, mu = mixed$time * exp(1 + mixed$x / 3))
  matrix(values, ncol = 4L, dimnames = list(NULL, c("g1", "g 2", "g3", "g4")))
})

expect_model <- function(many, model, fit) {
  tests <- summary(many)
  tests <- tests[tests$model == colnames(coef(many))[[model]] & !is.na(tests$estimate), 3:6]
  testthat::expect_equal(coef(many)[, model], coef(fit), tolerance = 1e-7)
  testthat::expect_equal(as.matrix(tests), coef(summary(fit)), ignore_attr = TRUE, tolerance = 1e-6)
  testthat::expect_equal(many$deviance[[model]], deviance(fit), tolerance = 1e-7)
}

test_that("each model is glm's, with shared weights, offsets, missing values and aliasing", {
  for (family in list(poisson(), quasipoisson(), gaussian())) {
    many <- pirls_many(counts ~ x + a * b + I(2 * x), family, holed, w, k > 1, offset = log(time))
    for (model in 1:4) {
      expect_model(many, model, both(
        glm(counts[, model] ~ x + a * b + I(2 * x), family, holed, w, k > 1, offset = log(time))
      )$theirs)
    }
  }
  expect_output(print(many), "4 converged")
})

test_that("theta is estimated as by glm.nb, or given for each model", {
  skip_if_not_installed("MASS")
  many <- pirls_many(counts ~ x, "negative_binomial", mixed)
  theirs <- MASS::glm.nb(counts[, 2L] ~ x, mixed, control = glm.control(1e-12, 100L))
  expect_model(many, 2L, theirs)
  expect_equal(many$theta[["g 2"]], theirs$theta, tolerance = 1e-6)

  given <- update(many, params = list(theta = c(1, NA, 3, 4)))
  expect_equal(unname(given$theta), c(1, theirs$theta, 3, 4), tolerance = 1e-6)
  third <- pirls(counts[, 3L] ~ x, pirls_family("negative_binomial", theta = 3), mixed)
  expect_model(given, 3L, third)
})

test_that("weights and offsets by model, a penalty and a custom family give the single fits", {
  weights <- counts %% 3L
  offsets <- outer(mixed$time, 1:4 / 9)
  ridge <- diag(c(0, 50, 50))
  many <- pirls_many(mixed[c("x", "k")], as.data.frame(counts), poisson_by_expressions(), weights,
                     offsets, penalty = ridge)
  for (model in 1:4) {
    expect_model(many, model, pirls(counts[, model] ~ x + k, poisson, mixed, weights[, model],
                                    offset = offsets[, model], penalty = ridge))
  }
})

test_that("a separated or all-zero model spoils no other", {
  events <- with(mixed, cbind(good = z == 1L, split = x > 0, none = FALSE))
  expect_warning(
    many <- pirls_many(events ~ x, binomial, mixed), "models split, none",
    class = "pirls_warning_separation"
  )
  expect_identical(many$outcome, c(good = "converged", split = "separation", none = "separation"))
  expect_model(many, 1L, pirls(z ~ x, binomial, mixed))
})

test_that("what many models cannot do is refused", {
  refused <- function(pattern, y = counts, family = poisson, ..., x = mixed["x"]) {
    expect_error(pirls_many(x, y, family, ...), pattern, class = "pirls_error")
  }
  refused("4 by 400", t(counts))
  refused("400 by 2", weights = counts[, 1:2])
  refused("character", array("1", dim(counts)))
  refused("no response", counts[, 0L])
  refused("row 5, column `g 2`", replace(counts, 405L, NA))
  refused("row 5, column `g 2`", replace(counts, 405L, -1L))
  refused("row 7, column `x`", x = cbind(x = replace(mixed$x, 7L, Inf)))
  refused("from theta", family = "negative_binomial", params = list(size = 1))
  refused("not 4 numbers", family = "negative_binomial", params = list(theta = 1:2))
  refused("`firth`", firth = TRUE)
  skip_if_not_installed("MASS")
  refused("pirls_family", family = MASS::negative.binomial(2))
})

test_that("each model predicts as its single fit does, with its own parameters", {
  many <- pirls_many(counts ~ x + a + offset(log(time)), poisson, mixed)
  single <- pirls(counts[, 2L] ~ x + a + offset(log(time)), poisson, mixed)
  new <- holed[1:8, ]
  expected <- predict(single, new, "response")
  expect_equal(predict(many, new, "g 2", "response"), expected, tolerance = 1e-7)
  expect_equal(predict(many, new)[, "g 2"], log(expected), tolerance = 1e-7)
  expect_error(predict(many, new, "g9"), "not among", class = "pirls_error")
  expect_error(predict(many), "newdata", class = "pirls_error")

  scaled <- pirls_family(
    mean = ~ k * exp(eta), deviance = ~ 2 * (xlogy(y, y / mu) - y + mu), variance = ~mu, k = 1
  )
  means <- lapply(list(list(poisson), list(scaled, params = list(k = 1:4))), function(family) {
    predict(do.call(pirls_many, c(list(mixed["x"], counts), family)), mixed["x"], type = "response")
  })
  expect_equal(means[[2L]], means[[1L]], tolerance = 1e-7)
})

test_that("names of models in another order are refused", {
  fit_with <- function(...) {
    pirls_many(cbind(mixed$x), cbind(a = mixed$y, b = mixed$k), "negative_binomial", ...)
  }
  expect_error(fit_with(params = list(theta = c(b = 5, a = 1))), "another order")
  expect_error(fit_with(weights = cbind(b = mixed$w, a = 1)), "another order")
  expect_equal(fit_with(params = list(theta = c(a = 1, b = 5)))$theta, c(a = 1, b = 5))
  counts <- structure(cbind(mixed$y, mixed$k), dimnames = list(NULL, c("a", NA)))
  expect_length(pirls_many(cbind(mixed$x), counts, poisson, weights = counts + 1)$outcome, 2L)
})
