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
mixture_of <- function(fit, modes = FALSE, level = 0.95) {
  reach <- stats::qnorm((1 + level) / 2)
  call_core("mixture", fit = core_of(fit)$bytes, modes = modes, reach = reach)
}

population_design <- function(fit) {
  design <- fit$inputs$design
  design$blocks <- Filter(Negate(is_random_block), design$blocks)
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

# As in lme4, Pearson residuals against fitted values.
plot.pirls_mixed <- function(x, ...) {
  draw_with(graphics::plot, users = list(...), list(
    x = stats::fitted(x), y = stats::residuals(x, "pearson"), xlab = "Fitted value",
    ylab = "Pearson residual", panel.first = quote(graphics::abline(h = 0, col = "grey60"))
  ))
  invisible(x)
}

sigma.pirls_mixed <- function(object, ...) sqrt(object$dispersion)

# The default methods would take the fit for one without effects, or fail obscurely.
unsuited_mixed <- function(...) {
  refuse("this method does not take random effects", "use one that ?pirls_mixed lists")
}

model.frame.pirls_mixed <- function(formula, ...) unsuited_mixed(formula)

model.matrix.pirls_mixed <- function(object, ...) {
  stats::model.matrix(object$terms, core_of(object)$frame, object$contrasts)
}
