# Fits with random effects. They are no glm objects, whose methods would overlook the effects.

random_frame <- function(call, parts, random, data, given) {
  extras <- stats::setNames(random$variables, paste0("random", seq_along(random$variables)))
  rows <- NROW(evaluated(extras[[1L]], eval(extras[[1L]], data, environment(parts$fixed))))
  columns <- sprintf("(%s)", names(extras))
  extras <- c(row_arguments(call), extras, row = call("seq_len", rows))
  grouping <- unlist(lapply(random$terms, `[[`, "factor"))
  dot <- if (is.list(data)) .subset(data, setdiff(names(data), grouping)) else data
  terms <- checked_terms(parts$fixed, data, extras, given$action, given$knots, given$contrasts, dot)
  built <- build_model(terms, data, extras, given$action, given$knots, given$contrasts)
  check_complete(built$frame)
  built$values <- stats::setNames(.subset(built$frame, columns), names(random$variables))
  built
}

# What checked_frame() needs to compute the variables that are expressions from new rows.
random_expressions <- function(variables, data, home) {
  calls <- Filter(is.call, variables)
  if (!length(calls)) return(NULL)
  sum <- Reduce(function(a, b) call("+", a, b), calls)
  model <- evaluate_terms(stats::terms(stats::as.formula(call("~", sum), home)), data, list())
  list(terms = model$terms, core = new_core(variables = without_expressions(model$variables)))
}

fit_random <- function(call, family, spec, data, given, parts, settings) {
  unsuited <- c("etastart", "mustart", "method", "model", "x", "y", "formulas", "columns")
  for (name in intersect(unsuited, names(call))) refuse_with_random(sprintf("`%s`", name))
  if (!is.null(joint_spec(spec, NULL, NULL))) refuse_with_random("several predictors")
  if (isFALSE(spec$likelihood)) refuse_with_random("a family that has no likelihood")
  data <- as_data(data, "data")
  if (inherits(data, "data.table")) data <- list2DF(lapply(data, copy))
  random <- random_terms(parts$bars)
  if (length(parts$fixed) < 3L) refuse("the formula has no response", "put one before the `~`")
  if (all(all.vars(parts$fixed[[2L]]) %in% names(random$variables))) {
    refuse("the response would be in a random term", "leave it out of those")
  }
  built <- random_frame(call, parts, random, data, given)
  terms <- attr(built$frame, "terms")
  plain <- plain_predictors(built$frame, terms)
  inputs <- frame_inputs(plain, spec, given$contrasts)
  fixed <- inputs$design
  bases <- placed_bases(terms, fixed)
  restraints <- as_restraints(fixed, given$penalty, given$penalties, given$lower, given$upper)
  effects <- random_blocks(random$terms, built$values)
  inputs$design <- with_random(fixed, effects$blocks)

  fit <- unclass(fit_inputs(
    inputs, family, spec, settings, attr(terms, "intercept"), given$start,
    add_basis_penalties(restraints, bases)
  ))
  check_singular(fit, given$singular.ok)
  fit$dispersion <- fit$core$dispersion
  fit$core$df_test <- Inf
  if (length(bases)) fit$core$bases <- bases
  fit$core$variables <- built$variables
  fit$core$frame <- plain
  fit$core$random <- c(random, list(
    coding = effects$coding,
    expressions = random_expressions(random$variables, data, environment(terms))
  ))
  fit <- structure(class = "pirls_mixed", c(fit, list(
    inputs = inputs, call = call, formula = given$formula, terms = terms, data = data,
    contrasts = attr(fixed, "contrasts"), xlevels = factor_levels(plain),
    na.action = attr(built$frame, "na.action")
  )))
  warn_of_outcome(fit)
  warn_of_ties(fit)
  fit
}

# The members of the core's pirls_mixture, with the `modes` and their `se` if they are wanted.
mixture_of <- function(fit, modes = FALSE) {
  call_core("mixture", fit = core_of(fit)$bytes, modes = modes)
}

population_design <- function(fit) {
  design <- fit$inputs$design
  design$blocks <- Filter(function(block) block$kind != "random", design$blocks)
  design
}

new_random_values <- function(fit, newdata) {
  random <- core_of(fit)$random
  names <- names(Filter(is.name, random$variables))
  for (name in setdiff(names, names(newdata))) {
    refuse(
      "`newdata` lacks this variable of a random term",
      "add it, or predict for the population with re.form = NA", "data", column = name
    )
  }
  values <- as.list(newdata)[names]
  if (is.null(random$expressions)) return(values)
  computed <- as.list(checked_frame(random$expressions, newdata, offset = FALSE))
  c(values, stats::setNames(computed, setdiff(names(random$variables), names)))
}

predict_new_rows <- function(fit, newdata, type, se, whole) {
  newdata <- as_data(newdata, "newdata")
  if (is.list(newdata) && !is.data.frame(newdata)) newdata <- list2DF(newdata)
  frame <- checked_frame(fit, newdata)
  values <- if (whole) new_random_values(fit, newdata)
  if (whole) frame[["(complete)"]] <- ifelse(stats::complete.cases(values), TRUE, NA)
  new <- new_inputs(frame, fit$contrasts, names(fit$coefficients))
  result <- list(fit = numeric(), se.fit = numeric())
  if (!is.null(new)) {
    random <- fit$core$random
    values <- lapply(values, function(x) if (is.matrix(x)) x[new$rows, ] else x[new$rows])
    blocks <- if (whole) random_blocks(random$terms, values, random$coding)$blocks
    result <- predict_means(fit, with_random(new$design, blocks), new$offset, NULL, type, se)
  }
  lapply(result, function(x) {
    stats::setNames(replace(rep(NA_real_, nrow(frame)), new$rows, x), attr(frame, "row.names"))
  })
}

# nolint start: object_name_linter.
predict.pirls_mixed <- function(object, newdata = NULL, type = c("link", "response"),
                                se.fit = FALSE, re.form = NULL, allow.new.levels = TRUE, ...) {
  # nolint end
  check_arguments()
  type <- one_of(type, "type")
  se <- as_flag(se.fit, "se.fit")
  whole <- is.null(re.form)
  if (!whole && !identical(re.form, NA) && deparse1(re.form) != "~0") {
    refuse("`re.form` names some of the random terms", "give NULL for all of them, or NA for none")
  }
  if (!as_flag(allow.new.levels, "allow.new.levels")) {
    refuse("a new level always gets the population's value", "leave out `allow.new.levels`")
  }
  if (se && whole) {
    refuse(
      "standard errors of predictions would need the covariance of the random effects",
      "predict for the population, with re.form = NA"
    )
  }
  result <- if (is.null(newdata)) {
    inputs <- object$inputs
    design <- if (whole) inputs$design else population_design(object)
    values <- predict_means(object, design, inputs$response$offset, NULL, type, se)
    lapply(values, function(x) stats::napredict(object$na.action, by_row(x, inputs)))
  } else {
    predict_new_rows(object, newdata, type, se, whole)
  }
  if (se) result[c("fit", "se.fit")] else result$fit
}

fitted.pirls_mixed <- function(object, ...) predict(object, type = "response")

# As in lme4, a linear model's are those of the response by default.
residuals.pirls_mixed <- function(object, type = c("deviance", "pearson", "working", "response"),
                                  ...) {
  check_arguments()
  type <- if (missing(type) && is_linear(object)) "response" else one_of(type, "type")
  stats::naresid(object$na.action, diagnose(object, type))
}

is_linear <- function(fit) fit$family$family == "gaussian" && fit$family$link == "identity"

weights.pirls_mixed <- function(object, ...) {
  check_arguments()
  prior <- object$inputs$response$weights %||% rep(1, object$inputs$design$rows)
  stats::naresid(object$na.action, by_row(prior, object$inputs))
}

# REML is fitted again by ML, from the fit's own rows.
by_ml <- function(fit) {
  if (!inherits(fit, "pirls_mixed")) return(as_pirls(fit))
  if (!mixture_of(fit)$restricted) return(fit)
  settings <- replace(fit$core$settings, "select", "ml")
  new <- fit_inputs(fit$inputs, fit$family, fit$core$spec, settings, attr(fit$terms, "intercept"))
  fit$core[c("bytes", "loglik")] <- new$core[c("bytes", "loglik")]
  fit
}

anova.pirls_mixed <- function(object, ..., test = "Chisq") {
  fits <- list(object, ...)
  if (length(fits) == 1L || !test %in% c("Chisq", "LRT")) {
    refuse("random effects have likelihood-ratio tests between fits", "give two fits or more")
  }
  labels <- vapply(as.list(substitute(list(object, ...)))[-1L], deparse1, "")
  fits <- lapply(fits, by_ml)
  sizes <- vapply(fits, function(fit) core_of(fit)$df_loglik, 0)
  loglik <- vapply(fits, function(fit) core_of(fit)$loglik, 0)
  at <- order(sizes)
  ratios <- cbind(NA, mapply(ratio, fits[at[-length(at)]], fits[at[-1L]]))
  table <- data.frame(
    npar = sizes[at], AIC = 2 * (sizes - loglik)[at], logLik = loglik[at], Chisq = ratios[1L, ],
    Df = ratios[2L, ], `Pr(>Chisq)` = chi_squared_tail(ratios),
    row.names = make.unique(labels[at]), check.names = FALSE
  )
  structure(table, heading = "Likelihood-ratio tests\n", class = c("anova", "data.frame"))
}

sigma.pirls_mixed <- function(object, ...) sqrt(object$dispersion)

# The default methods would take the fit for one without effects.
unsuited_mixed <- function(object, ...) {
  refuse("this method does not take random effects", "compare fits with anova()")
}

model.frame.pirls_mixed <- function(formula, ...) unsuited_mixed(formula)

model.matrix.pirls_mixed <- function(object, ...) {
  stats::model.matrix(object$terms, core_of(object)$frame, object$contrasts)
}

# emmeans sees the population's model.
recover_data_mixed <- function(object, ..., data = NULL) {
  terms <- if (is.null(core_of(object)$bases)) object$terms else unsmoothed_terms(object$terms)
  if (is.null(data) && is.data.frame(object$data) && all(all.vars(terms) %in% names(object$data))) {
    data <- object$data[object$core$frame[["(row)"]], , drop = FALSE]
  }
  terms <- stats::delete.response(terms)
  emmeans::recover_data(object$call, terms, object$na.action, data = data, ...)
}

emm_basis_mixed <- function(object, trms, xlev, grid, ...) {
  frame <- checked_frame(object, grid, offset = FALSE)
  x <- stats::model.matrix(attr(frame, "terms"), frame, object$contrasts)
  finite <- as_finite(object)
  known <- !is.na(finite$coefficients)
  covariance <- emmeans::.my.vcov(finite, ...)
  basis <- list(
    X = x, bhat = unname(finite$coefficients), nbasis = matrix(NA),
    V = if (nrow(covariance) > sum(known)) covariance[known, known, drop = FALSE] else covariance,
    dffun = function(k, dfargs) Inf, dfargs = list(),
    misc = emmeans::.std.link.labels(object$family, list())
  )
  if (all(is.finite(object$coefficients))) return(basis)
  effects <- Filter(function(block) block$kind == "random", object$inputs$design$blocks)
  object$inputs$design$blocks <- c(list(matrix_block(model.matrix(object))), effects)
  without_infinite_means(basis, object)
}
