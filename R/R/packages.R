# What broom and lmtest need beyond their glm methods. NAMESPACE registers the methods for other
# packages as each one loads.

# broom warns of any subclass of glm that it has not been told about.
without_subclass_warning <- function(result) {
  withCallingHandlers(result, warning = function(w) {
    if (grepl("not maintained by the broom team", conditionMessage(w), fixed = TRUE)) {
      invokeRestart("muffleWarning")
    }
  })
}

tidy_pirls <- function(x, ..., type = NULL, cluster = NULL, dispersion = NULL) {
  method <- inherited("tidy", x, "broom")
  check_arguments(method)
  without_subclass_warning(method(with_covariance(x, type, cluster, dispersion), ...))
}

glance_pirls <- function(x, ...) {
  check_arguments()
  without_subclass_warning(inherited("glance", x, "broom")(x))
}

# broom takes a row whose `weights` is zero to be absent from influence(), but separated rows have
# a working weight of zero and are there.
augment_pirls <- function(x, ...) {
  method <- inherited("augment", x, "broom")
  check_arguments(method)
  if (x$outcome != "converged") x$weights <- x$prior.weights
  without_subclass_warning(method(x, ...))
}

# lmtest gives `...` to a function `vcov.`, and otherwise to nothing.
lmtest_pirls <- function(x, ...) {
  method <- inherited(.Generic, x, "lmtest") # nolint: object_usage_linter.
  given <- as.list(match.call(method, as.call(c(quote(f), quote(x), list(...)))))[-(1:2)]
  if (is.function(given[["vcov."]])) return(method(x, ...))
  chosen <- names(given) %in% c("type", "cluster", "dispersion") & is.null(given[["vcov."]])
  check_arguments(taking(c(names(formals(method)), "save", names(given)[chosen])))
  do.call(method, c(list(do.call(with_covariance, c(list(x), given[chosen]))), given[!chosen]))
}

# Other packages multiply covariance matrices out, and so lose twice the digits that nearly
# collinear columns cost the core. The loss is the largest uncentred inflation of a variance.
rounding_error <- function(fit) {
  squares <- colSums(dense_design(fit)^2 * abs(diagnose(fit, "weight")))
  max(squares * diag(unscaled_covariance(fit)), 0, na.rm = TRUE) * .Machine$double.eps
}

check_digits <- function(fit, instead) {
  if (rounding_error(fit) > 1e-3) {
    refuse(
      "the columns are too nearly collinear for this package's arithmetic",
      sprintf("use %s, or centre variables such as years before taking powers", instead), "data"
    )
  }
}

# A covariance from the user, in the order of the coefficients that it names.
in_coefficient_order <- function(covariance, fit) {
  if (!is.matrix(covariance)) return(covariance)
  names <- intersect(names(fit$coefficients), rownames(covariance))
  labelled <- length(names) == NROW(covariance) && setequal(names, colnames(covariance))
  if (labelled) covariance[names, names, drop = FALSE] else covariance
}

# termplot() is not generic. It draws the terms against the data that it finds by name.
check_term_plot <- function(fit, caller) {
  if (!is.null(caller$data) || is.null(fit$call$data)) return(invisible())
  check_named_data(fit)
  if (any(vapply(as.list(data_now(fit))[all.vars(fit$terms)], is_long, NA))) {
    refuse("termplot() misreads integer64 columns", "give it `data` with those as doubles", "data")
  }
}

# pscl::odTest() is not generic. It has fitted its Poisson model by glm(), from the formula and the
# data's name alone, when it asks for the fit's likelihood.
check_od_test <- function(fit, caller) {
  other <- if (environmentName(topenv(caller)) == "pscl") caller$llhPoisson
  if (is.null(other)) return(invisible())
  fit$family <- stats::poisson(fit$family$link)
  own <- suppressWarnings(submodel(fit, seq_along(term_labels(fit))))
  if (!isTRUE(all.equal(core_of(own)$loglik, c(other), 1e-6))) {
    refuse(
      "this test's Poisson model lacks the fit's penalty, bounds, link, weights, offset or rows",
      "fit the Poisson model with pirls(), and compare the two with anova()"
    )
  }
}

# MASS's method for negative binomial fits gives NA at the Poisson limit.
simulate.pirls <- function(object, ...) {
  check_arguments(inherited("simulate", object))
  if (isTRUE(object[["theta"]] == Inf)) {
    object$family <- stats::poisson()
    class(object) <- setdiff(class(object), "negbin")
  }
  inherited("simulate", object)(object, ...)
}
