# Runs the calls that test_agreement.py left in a folder, and writes each number that they give.
library(pirls)
folder <- commandArgs(TRUE)[[1L]]
read <- function(name, ...) read.csv(file.path(folder, name), na.strings = "", ...)
d <- read("data.csv", stringsAsFactors = TRUE)
new <- read("new.csv", stringsAsFactors = TRUE)
calls <- read("calls.csv")

of_fit <- function(fit) {
  predicted <- function(type) unlist(predict(fit, new, type, se.fit = TRUE)[c("fit", "se.fit")])
  residual <- function(type) function() residuals(fit, type)
  sandwich <- function(type) function() vcov(fit, type = type)
  list(
    coef = function() coef(fit),
    se = function() sqrt(diag(vcov(fit))),
    cov = function() vcov(fit),
    p_value = function() coef(summary(fit))[, 4L],
    deviances = function() c(deviance(fit), fit$null.deviance, fit$objective),
    likelihood = function() c(logLik(fit), AIC(fit)),
    df = function() c(nobs(fit), fit$rank, fit$edf, df.residual(fit), fit$df.null),
    dispersion = function() c(fit$dispersion, fit$pearson_dispersion),
    theta = function() c(fit$theta, fit$SE.theta),
    smoothing = function() c(fit$smoothing, fit$criterion),
    fitted = function() fitted(fit),
    link = function() predicted("link"),
    response = function() predicted("response"),
    deviance_residuals = residual("deviance"),
    pearson_residuals = residual("pearson"),
    working_residuals = residual("working"),
    response_residuals = residual("response"),
    working_weights = function() weights(fit, "working"),
    leverage = function() hatvalues(fit),
    HC0 = sandwich("HC0"), HC1 = sandwich("HC1"), HC2 = sandwich("HC2"), HC3 = sandwich("HC3"),
    cluster = function() vcov(fit, cluster = ~firm)
  )
}

of_several <- function(fits, fields) {
  given <- lapply(setNames(nm = fields), function(field) function() fits[[field]])
  means <- function() predict(fits, new, type = "response")
  c(given, coef = function() coef(fits), response = means)
}

results_of <- function(made) {
  if (inherits(made, "pirls_path")) {
    fields <- c("lambdas", "deviance", "objective", "nonzero", "cv_deviance", "cv_se")
    of_several(made, fields)
  } else if (inherits(made, "pirls_many")) {
    of_several(made, c("se", "deviance", "dispersion", "theta", "df_test"))
  } else if (inherits(made, "anova")) {
    list(test = function() made[2L, ncol(made)])
  } else {
    of_fit(made)
  }
}

# An error is reported as that result's, so that it hides no others.
attempt <- function(compute) {
  tryCatch(
    paste(sprintf("%.17g", as.numeric(suppressWarnings(compute()))), collapse = " "),
    error = function(error) paste("error:", conditionMessage(error))
  )
}

rows <- Map(function(model, code) {
  made <- tryCatch(suppressWarnings(eval(str2lang(code))), error = function(error) {
    stop(model, ": ", conditionMessage(error), call. = FALSE)
  })
  values <- vapply(results_of(made), attempt, "")
  data.frame(model = model, result = names(values), values = values)
}, calls$model, calls$code)
write.csv(do.call(rbind, rows), file.path(folder, "results.csv"), row.names = FALSE)
