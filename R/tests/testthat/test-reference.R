# Beside the folder PIRLS_REFERENCE is one of `models`, each with a case.json and a data.csv.
cases <- Sys.glob(file.path(Sys.getenv("PIRLS_REFERENCE", tempfile()), "../models/*/case.json"))

# The reference spells `sex[T.male]` and `Intercept`, and sorts levels by code point.
r_names <- function(names) sub("^Intercept$", "(Intercept)", gsub("\\[T[.]|\\]", "", names))

read_rows <- function(path) {
  data <- read.csv(file.path(dirname(path), "data.csv"))
  text <- vapply(data, is.character, NA)
  replace(data, text, lapply(data[text], function(x) factor(x, sort(unique(x), method = "radix"))))
}

expect_within <- function(actual, expected, scale, tolerance, label) {
  testthat::expect_lte(max(abs(actual - expected) / scale), tolerance, label = label)
}

test_that("the reference likelihoods give their reference fits", {
  skip_if(!length(cases), "PIRLS_REFERENCE has no reference models beside it")
  skip_if_not_installed("jsonlite")
  for (path in cases) {
    case <- jsonlite::fromJSON(path)
    if (case$kind != "A") next
    fit <- do.call(pirls, list(
      case$formula, pirls_family(case$family, case$links$mu), read_rows(path),
      weights = if (!is.null(case$weights)) as.name(case$weights), formulas = case$formulas,
      columns = case$columns
    ))
    expected <- case$expected
    limits <- expected$tolerances
    name <- basename(dirname(path))
    expect_identical(fit$outcome, "converged", label = name)
    expect_identical(unique(fit$predictor), names(expected$coef))
    for (predictor in names(expected$coef)) {
      coef <- unlist(expected$coef[[predictor]])
      se <- unlist(expected$se[[predictor]])
      expect_identical(names(coef(fit, predictor)), r_names(names(coef)))
      expect_within(coef(fit, predictor), coef, pmax(abs(coef), se), limits$coef, name)
      expect_within(sqrt(diag(vcov(fit, predictor))), se, se, limits$se, name)
    }
    expect_within(logLik(fit), expected$loglik, abs(expected$loglik), limits$loglik, name)
    means <- predict(fit, read_rows(path)[1:5, ], type = "response")
    expect_within(means, expected$fitted, abs(expected$fitted), limits$fitted, name)
  }
})
