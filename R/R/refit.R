# Methods that add and drop terms. R's own glm methods do the work, with the core as their fitter,
# so the tables are glm's in every version of R.

# A stand-in for glm.fit() with the settings of `fit`, and its penalty and bounds on the columns
# that remain. A submodel of a fit on the boundary or at infinity is often there too, which is no
# news.
refitter <- function(fit) {
  settings <- core_of(fit)$settings
  settings$trace <- FALSE
  restraints <- .subset(fit, intersect(c("penalty", "lower", "upper"), names(fit)))
  restraints$core <- list(penalty = core_of(fit)$penalty)
  all <- seq_along(fit$coefficients)
  shares <- if (!is.null(fit[["penalty"]])) unname(fit$column_edf)
  whole <- fit$edf
  function(x, y, weights = NULL, offset = NULL, family = NULL, intercept = TRUE, ...) {
    design <- as_design(x)
    part <- kept_restraints(restraints, design$kept %||% all)
    # Score tests regress working residuals by least squares, and give no family. The residuals
    # hold no offset, although add1() passes one.
    if (is.null(family)) {
      family <- pirls_family("gaussian")
      part <- offset <- NULL
      settings$firth <- FALSE
      y[weights == 0] <- 0
    }
    result <- fit_design(design, y, weights, offset, family, settings, intercept, restraints = part)
    warn_of_outcome(result, expected = optima)
    result$rank <- result$edf
    if (is.null(shares) || is.null(part)) return(result)
    with_shares(result, whole, shares, design$kept)
  }
}

# Under a penalty, the weights of a smaller model can give its other terms more degrees of freedom
# than it has lost. So it counts those that its columns have in the whole fit.
with_shares <- function(result, whole, shares, kept) {
  if (is.null(kept)) return(result)
  result$rank <- whole - max(sum(shares[setdiff(seq_along(shares), kept)]), 0)
  result$df.residual <- result$df.residual + result$edf - result$rank
  result
}

optima <- c("converged", "boundary", "separation")

# The fit on its intercept and the terms of these numbers alone.
submodel <- function(fit, terms) {
  inputs <- inputs_of(fit)
  design <- design_for(fit)
  response <- inputs$response
  design <- design[, attr(design, "assign") %in% c(0L, terms)]
  refitter(fit)(design, response$y, response$weights, response$offset, fit$family)
}

term_labels <- function(fit) attr(fit$terms, "term.labels")

# A stand-in for model.matrix() that expands no factor.
design_for <- function(object, data = NULL, contrasts.arg = object$contrasts) {
  if (is.null(data)) return(inputs_of(object)$design)
  frame_design(stats::terms(object), data, contrasts.arg)
}

# `method` as a function of a fit from pirls, which then refits with `refit`.
refitting <- function(method, refit, helpers = NULL) {
  method <- with_stand_ins(method, list(model.matrix = design_for, glm.fit = refit), helpers)
  function(.fit, ...) {
    .fit$method <- refit
    .fit$model <- fitted_frame(.fit)
    .fit$rank <- .fit$edf
    .fit$x <- NULL
    method(.fit, ...)
  }
}

glm_method <- function(generic, package = "stats") {
  utils::getS3method(generic, "glm", envir = asNamespace(package))
}

# `table` tests terms of `fit`, and is computed here. Its tests must be real ones. Under Firth's
# penalty, `models` gives the smaller and the larger fit of a row, from that row's number and name.
tested <- function(table, fit, models, statistic = "LRT") {
  settled <- fit$outcome %in% optima
  note <- function(w) settled <<- FALSE
  withCallingHandlers(table, pirls_warning_iteration_limit = note, pirls_warning_stalled = note)
  if (length(p_column(table))) {
    if (!settled) refuse("a model is short of its optimum, so there is no test", "raise `maxit`")
    check_test(names(table), fit)
    check_zero_allowed(fit, rownames(table))
  }
  if (!is_firth(fit) || !statistic %in% names(table)) return(on_one_df(table, fit$df.residual))
  rows <- which(table$Df > 0)
  ratios <- vapply(rows, function(row) do.call(ratio, models(row, rownames(table)[[row]])), c(0, 0))
  with_ratios(table, statistic, rows, ratios, firth = TRUE)
}

# A term is tested against zero, which is no submodel if the bounds forbid it.
check_zero_allowed <- function(fit, labels) {
  barred <- (fit[["lower"]] %||% -Inf) > 0 | (fit[["upper"]] %||% Inf) < 0
  if (!any(barred)) return(invisible())
  owners <- c(NA, term_labels(fit))[attr(design_for(fit), "assign") + 1L]
  for (name in names(fit$coefficients)[barred & owners %in% labels]) {
    refuse(
      "the bounds exclude zero, so the model without this term is not nested",
      "test other terms, or widen the bounds", column = name
    )
  }
}

drop_terms <- function(.method, .fit, ...) {
  labels <- term_labels(.fit)
  tested(refitting(.method, refitter(.fit))(.fit, ...), .fit, function(row, label) {
    list(submodel(.fit, which(labels != label)), .fit)
  })
}

# The first refit is of the model itself, on the rows that have the new variables too.
add_terms <- function(.method, .fit, ...) {
  .fit <- with_own_data(check_unpenalized(.fit))
  refit <- refitter(.fit)
  refits <- list()
  keeping <- function(...) {
    result <- refit(...)
    if (is_firth(.fit)) refits <<- c(refits, list(result))
    result
  }
  tested(table <- refitting(.method, keeping)(.fit, ...), .fit, function(row, label) {
    refits[c(1L, match(table$Deviance[[row]], vapply(refits, function(x) x$deviance, 0)))]
  })
}

# The fit with its data in its call, where their name may by now mean others.
with_own_data <- function(fit) {
  if (!is.null(fit$call$data)) fit$call$data <- extended_data(fit)
  fit
}

check_unpenalized <- function(fit) {
  if (is_restrained(fit)) {
    refuse("the penalty or the bounds do not cover new terms", "fit the larger model with its own")
  }
  fit
}

# update() simplifies the formula, so pirls() would never see that x^2 had become x.
check_new_terms <- function(formula, fit) {
  data <- tryCatch(fit$data, pirls_error = function(e) NULL)
  check_algebra(stats::as.formula(formula, env = environment(fit$terms)), data, FALSE)
}

# A user's update takes the data as they now are. A package refits to learn about this fit, and so
# gets the fit's own.
update.pirls <- function(object, formula., ...) { # nolint: object_name_linter.
  if (!missing(formula.)) check_new_terms(formula., object)
  request <- match.call()
  if (called_by_package(1L) && !"data" %in% names(request) && !is.null(object$call$data)) {
    found <- list(data_now(object, parent.frame()))
    # A call that is handed back may be evaluated where the fit was made.
    if (isFALSE(request$evaluate)) found <- c(Filter(is.list, found), list(data_now(object)))
    if (!all(vapply(found, gives_fitted_rows, NA, object))) {
      object$call$data <- call("$", as_source(data = extended_data(object)), quote(data))
    }
  }
  request[[1L]] <- stats::update.default
  request$object <- object
  if (!missing(formula.)) request$formula. <- formula.
  eval.parent(request)
}

drop1.pirls <- function(object, ...) {
  check_arguments(glm_method("drop1"))
  drop_terms(glm_method("drop1"), object, ...)
}

add1.pirls <- function(object, ...) {
  check_arguments(glm_method("add1"))
  for (scope in Filter(is.call, list(...))) check_new_terms(scope, object)
  add_terms(glm_method("add1"), object, ...)
}

# MASS's default methods go through update(), which estimates theta for each model. It would select
# the multipliers anew too, and the smaller model might then have more degrees of freedom.
holds_theta <- function(fit) is.null(fit[["theta"]]) || !is.null(fit[["smoothing"]])

mass_method <- function(generic, fit) {
  class <- if (holds_theta(fit)) "glm" else "default"
  utils::getS3method(generic, class, envir = asNamespace("MASS"))
}

dropterm_pirls <- function(object, ...) {
  method <- mass_method("dropterm", object)
  check_arguments(method)
  if (holds_theta(object)) return(drop_terms(method, object, ...))
  never_negative(tested(method(with_own_data(object), ...), object), "LRT")
}

addterm_pirls <- function(object, ...) {
  method <- mass_method("addterm", object)
  check_arguments(method)
  if (holds_theta(object)) return(add_terms(method, object, ...))
  never_negative(tested(method(with_own_data(check_unpenalized(object)), ...), object), "LRT")
}
