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
