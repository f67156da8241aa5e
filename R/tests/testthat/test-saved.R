# fixtures/version-1.rds is never rewritten. It holds what examples() gave when the format was new.
examples <- function() {
  evalq(envir = new.env(parent = globalenv()), {
    deviance <- "2 * (xlogy(y, y / mu) - y + mu)"
    scaled <- pirls_family(mean = "k * exp(eta)", deviance = deviance, variance = "mu", k = 2)
    body <- pirls_family(body = scaled$body, k = 2)
    fits <- list(
      counts = pirls(breaks ~ wool * tension, poisson, warpbreaks),
      theta = pirls(breaks ~ wool + tension, "negative_binomial", warpbreaks, model = FALSE),
      custom = pirls(breaks ~ tension, scaled, warpbreaks),
      body = pirls(breaks ~ wool, body, warpbreaks),
      smooth = pirls(Ozone ~ s(Temp, k = 6) + factor(Month), Gamma("log"), airquality),
      glm = glm(breaks ~ wool + tension, poisson, warpbreaks, method = pirls_fit)
    )
    x <- as.matrix(mtcars[c("wt", "qsec")])
    list(fits = fits, several = list(
      path = pirls_path(mpg ~ wt + factor(vs), data = mtcars, lambda_count = 4L, folds = mtcars$am),
      matrix_path = pirls_path(x, mtcars$am, binomial, lambdas = c(0.1, 0.01)),
      many = pirls_many(cbind(carb, gear) ~ wt, scaled, mtcars, params = list(k = 1:2)),
      matrix_many = pirls_many(x, mtcars[c("mpg", "hp")])
    ))
  })
}

# Nor is fixtures/version-2.rds, which holds these.
later_examples <- function() {
  evalq(envir = new.env(parent = globalenv()), suppressWarnings(list(
    fit = pirls(carb ~ I(wt - mean(wt)) + paste(vs, am) + as.numeric(factor(cyl)), poisson, mtcars,
                offset = log(gear), subset = hp < 300), # nolint: object_usage_linter.
    many = pirls_many(cbind(am, vs) ~ factor(gear), binomial, mtcars)
  )))
}

test_that("objects saved in format version 2 answer as new ones do", {
  saved <- readRDS(test_path("fixtures", "version-2.rds"))
  fresh <- later_examples()
  expect_identical(saved$fit$core$version, 2L)
  held <- c("coefficients", "model", names(extras))
  expect_equal(unclass(saved$fit)[held], unclass(fresh$fit)[held], tolerance = 1e-6,
               ignore_formula_env = TRUE)
  for (name in names(fresh)) {
    fits <- list(ours = saved[[name]], theirs = fresh[[name]])
    expect_same(fits, function(fit) predict(fit, mtcars[1:5, ], type = "response"))
  }
})

test_that("a saved fit works in a new process that has not loaded pirls", {
  skip_if_not_installed("callr")
  fits <- list(
    pirls(y ~ poly(k, 2) + a * b, "negative_binomial", mixed, offset = -x),
    pirls(y ~ x + a, poisson_by_expressions(), holed)
  )
  report <- function(fit, new) {
    list(predict(fit, new, "response", se.fit = TRUE), residuals(fit), coef(summary(fit)))
  }
  environment(report) <- globalenv()
  for (fit in fits) {
    environment(fit$terms) <- environment(fit$formula) <- globalenv()
    environment(attr(fit$model, "terms")) <- globalenv()
    path <- tempfile()
    saveRDS(fit, path)
    elsewhere <- callr::r(
      function(path, report, new) report(readRDS(path), new), list(path, report, mixed[1:5, ]),
      env = c(PIRLS_CACHE_DIR = "")
    )
    expect_identical(elsewhere, report(fit, mixed[1:5, ]))
  }
})

test_that("objects saved in format version 1 answer as new ones do", {
  skip_if_not_installed("mgcv")
  saved <- readRDS(test_path("fixtures", "version-1.rds"))
  fresh <- examples()
  expect_identical(lapply(saved, names), lapply(fresh, names))
  for (name in names(fresh$fits)) {
    fits <- list(ours = saved$fits[[name]], theirs = fresh$fits[[name]])
    expect_identical(fits$ours$core$version, 1L)
    if (name == "smooth") {
      # It has Pearson's dispersion, and took its multiplier as known.
      fits$theirs$dispersion <- fits$theirs$pearson_dispersion
      fits$theirs$core[c("loglik", "df_loglik")] <- list(fits$ours$core$loglik, fits$theirs$edf + 1)
    }
    for (of in c(vcov, residuals, AIC, hatvalues, function(fit) coef(summary(fit)))) {
      expect_same(fits, of, 1e-5)
    }
    expect_same(fits, function(fit) predict(fit, fit$data[1:9, ], "response", se.fit = TRUE), 1e-5)
    expect_same(fits, function(fit) fit[c("y", "fitted.values", "data")], 1e-5)
    expect_same(fits, function(fit) with(fit, sum(weights * residuals^2)), 1e-5)
    expect_same(fits, function(fit) fit$family$linkinv(predict(fit)), 1e-5)
  }
  expect_equal(anova(saved$fits$glm), anova(fresh$fits$glm))
  expect_equal(saved$fits$glm$method(diag(2), 1:2)$coefficients, c(x1 = 1, x2 = 2))
  again <- pirls(breaks ~ wool, saved$fits$body$family, warpbreaks)
  expect_equal(coef(again), coef(fresh$fits$body))
  for (name in names(fresh$several)) {
    fits <- list(ours = saved$several[[name]], theirs = fresh$several[[name]])
    new <- if (is.null(fits$ours$terms)) mtcars[c("wt", "qsec")] else mtcars
    for (of in c(coef, summary, function(fit) predict(fit, new, type = "response"))) {
      expect_same(fits, of, 1e-5)
    }
    if (inherits(fits$ours, "pirls_path")) expect_same(fits, predict, 1e-5)
  }
})

test_that("saved code calls no private function but those that must stay", {
  skip_if_not_installed("mgcv")
  called <- function(x) {
    own <- if (is.function(x)) all.names(body(x)) else if (is.call(x)) all.names(x)
    c(own, unlist(lapply(c(if (is.list(x)) unclass(x), attributes(x)["predvars"]), function(part) {
      if (!is.null(part)) called(part)
    })))
  }
  private <- setdiff(ls(asNamespace("pirls")), getNamespaceExports("pirls"))
  expect_setequal(
    intersect(called(list(examples(), later_examples())), private),
    c("family_functions", "fit_for_glm", "smooth_columns", "exactly", "with_levels")
  )
})

test_that("a later format or damaged bytes are refused", {
  later <- function(object) {
    object$core$version <- object$core$version + 1L
    object
  }
  refused <- function(call) expect_error(call, "later version", class = "pirls_error")
  fit <- pirls(y ~ x, poisson, mixed)
  refused(predict(later(fit)))
  refused(coef(later(pirls_path(y ~ x, poisson, mixed))))
  refused(summary(later(pirls_many(cbind(y, k) ~ x, poisson, mixed))))
  refused(pirls(y ~ x, later(pirls_family("poisson")), mixed))
  fit$core$bytes <- head(fit$core$bytes, -9L)
  expect_error(predict(fit), class = "pirls_error")
})
