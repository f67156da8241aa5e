# What insight, parameters and performance need beyond their glm methods.

# insight chooses between z and t by the first class and the name of the family.
insight_peer <- function(fit) {
  if (inherits(fit$family, "pirls_family") && is.finite(core_of(fit)$df_test)) {
    fit$family$family <- "quasi"
  }
  as_peer(fit)
}

statistic_of <- function(fit) insight::find_statistic(insight_peer(fit))

# insight counts every coefficient as a degree of freedom, however it is penalized or held.
get_df_pirls <- function(x, type = "residual", ...) {
  if (is_restrained(x) && identical(type, "model")) return(core_of(x)$df_loglik)
  insight::get_df(insight_peer(x), type = type, ...)
}

# insight would find the data by name, and read bit64's integers as doubles.
get_data_pirls <- function(x, ..., source = "environment") {
  data <- tryCatch(x$data, pirls_error_data = function(e) NULL)
  if (is.data.frame(data)) x$call$data <- as.data.frame(plain_frame(data)) else source <- "frame"
  inherited("get_data", x, "insight")(x, ..., source = source)
}

degrees_of_freedom_pirls <- function(model, ...) {
  parameters::degrees_of_freedom(insight_peer(model), ...)
}

get_statistic_pirls <- function(x, ...) {
  check_arguments(strict = FALSE)
  structure(NextMethod(), statistic = statistic_of(x))
}

model_parameters_pirls <- function(model, ..., vcov = NULL, cluster = NULL) {
  check_arguments(strict = FALSE)
  check_one_covariance(vcov, cluster)
  name <- deparse1(substitute(model))
  method <- inherited("model_parameters", model, "parameters")
  result <- method(with_covariance(model, cluster = cluster), ..., vcov = vcov)
  structure(result, test_statistic = statistic_of(model), object_name = name)
}

# The peer's own covariance is right where the dispersion is Pearson's, which is where t is used.
get_predicted_ci_pirls <- function(x, predictions = NULL, ...) {
  check_arguments(strict = FALSE)
  check_digits(x, "predict() with se.fit = TRUE")
  fit <- as_finite(x)
  if (statistic_of(x) == "t-statistic") fit <- insight_peer(fit)
  result <- inherited("get_predicted_ci", x, "insight")(fit, predictions, ...)
  if (is.numeric(predictions) && !is.null(result)) result[is.infinite(predictions), ] <- NaN
  result
}

# performance declines a pseudo-R2 of grouped binomial data, but only if the first class is "glm".
r2_pirls <- function(model, ...) {
  about <- insight::model_info(model, verbose = FALSE)
  if (!about$is_binomial || about$is_bernoulli) return(NextMethod())
  inherited(.Generic, model, "performance")(as_peer(model), ...) # nolint: object_usage_linter.
}

# Its method for glm takes any count to be Poisson, and counts every coefficient in full.
check_overdispersion_pirls <- function(x, ...) {
  own <- inherits(x$family, "pirls_family") && startsWith(x$family$family, "Negative Binomial")
  if (!own && !is_restrained(x)) return(NextMethod())
  utils::getS3method("check_overdispersion", "negbin", envir = asNamespace("performance"))(x, ...)
}

test_likelihoodratio_pirls <- function(...) {
  fits <- Filter(function(x) inherits(x, "glm"), list(...))
  if (any(vapply(fits, is_firth, NA))) {
    refuse("this test would leave out Firth's penalty", "use anova()")
  }
  ratios_between(fits)
  table <- NextMethod()
  rows <- which(table$df_diff != 0 & abs(table$df_diff) < 1)
  table$p[rows] <- chi_squared_tail(rbind(table$Chi2, 1))[rows]
  table
}

guarded_object <- function(object, ...) {
  check_arguments(strict = FALSE)
  NextMethod()
}

guarded_obj <- function(obj, ...) {
  check_arguments(strict = FALSE)
  NextMethod()
}
