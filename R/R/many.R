# One model for each column of a response matrix, on a shared design.

pirls_many <- function(x, ...) UseMethod("pirls_many", way_in(x, sys.call()))

pirls_many.formula <- function(formula, family = gaussian, data, weights, subset, na.action, offset,
                               contrasts = NULL, ...) {
  call <- match.call()
  family <- as_family(family, parent.frame())
  formula <- as_formula(formula, parent.frame())
  check_no_intercept(...)
  built <- build_model(
    formula, if (!missing(data)) data, row_arguments(call),
    if (!missing(na.action)) list(na.action), NULL, contrasts
  )
  frame <- built$frame
  design <- unsmoothed_design(frame, contrasts, "many models")
  many <- pirls_many.default(
    design, frame_response(frame), family, stats::model.weights(frame), stats::model.offset(frame),
    intercept = FALSE, ...
  )
  many$call <- replace(call, 1L, list(quote(pirls_many)))
  with_terms(many, built, design)
}

pirls_many.default <- function(x, y, family = gaussian, weights = NULL, offset = NULL,
                               intercept = TRUE, ..., params = list(), penalty = NULL) {
  intercept <- as_flag(intercept, "intercept")
  design <- matrix_design(x, intercept)
  family <- as_family(family, parent.frame())
  spec <- family_spec(family)
  if (isTRUE(spec$joint)) check_ordinary(spec, "pirls_many()")
  if (isTRUE(spec$pearson)) {
    refuse(
      "the dispersion that glm() gives negative.binomial() is not defined for many models",
      "use pirls_family(\"negative_binomial\", theta = ...), whose dispersion is 1"
    )
  }
  if (is.null(y) || !NCOL(y)) refuse("there is no response", "give a column for each model")
  models <- colnames(y) %||% character(NCOL(y))
  models[!nzchar(models)] <- which(!nzchar(models))
  settings <- as_settings(list(...), c("backend", "curvature", "maxit", "tolerance"))
  params <- params_by_model(params, spec, models)
  y <- by_model(y, "the response", design, models)
  weights <- by_model(weights, "`weights`", design, models)
  spec <- spec_for_rows(spec, family, y, weights, design$rows)
  many <- call_core(
    "many",
    design = design, models = models, family = spec,
    y = y, weights = weights,
    offset = by_model(offset, "`offset`", design, models),
    params = params, penalty = whole_penalty(as_restraints(design, penalty)$penalty, design$names),
    backend = enum(settings$backend, backends, "backend"),
    curvature = enum(settings$curvature, curvatures, "curvature"),
    maxit = settings$maxit, tolerance = settings$tolerance
  )
  for (name in c("coefficients", "se")) {
    many[[name]] <- matrix(many[[name]], ncol(design), dimnames = list(design$names, models))
  }
  many$se[is.na(many$coefficients)] <- NA
  many$coefficients <- nan_to_na(many$coefficients)
  for (name in c("deviance", "dispersion", "theta", "df_test", "outcome")) {
    names(many[[name]]) <- models
  }
  if (all(is.na(many$theta))) many$theta <- NULL
  warn_of_outcomes(many$outcome, "model", models)
  many$family <- family
  many$call <- replace(match.call(), 1L, list(quote(pirls_many)))
  many$core <- several_core(design, intercept, spec, settings, offset)
  many$core$params <- params
  many$core$limits <- many$limits
  many$limits <- NULL
  structure(many, class = "pirls_many")
}

# Models are matched by position, which is not meant for the same names in another order.
check_model_order <- function(given, name, models) {
  same_names <- length(given) == length(models) && setequal(given, models)
  if (same_names && any(given != models, na.rm = TRUE)) {
    refuse(
      sprintf("%s has the models' names in another order", name),
      "order it like the responses, or unname() it to match the models by position"
    )
  }
}

# Doubles with a value for each row, in one column or in one for each model.
by_model <- function(x, name, design, models) {
  if (is.null(x)) return(NULL)
  if (length(dim(x)) == 2L) x <- plain_matrix(x)
  if (NROW(x) != design$rows || !NCOL(x) %in% c(1L, length(models))) {
    refuse(
      sprintf(
        "%s is %d by %d, for %d rows and %d models", name, NROW(x), NCOL(x), design$rows,
        length(models)
      ),
      "give a row for each row of the design and a column for each model; t() may be needed"
    )
  }
  check_model_order(colnames(x), name, models)
  check_row_order(rownames(as.array(x)), design$row_names, name)
  if (is.double(x) && !is.object(x)) return(x)
  check_numbers(x, NULL, design$row_names)
  as_numbers(if (is.matrix(x)) c(x) else x, name, length(x))
}

# Parameters by models. Those that `params` does not name keep the family's value.
params_by_model <- function(params, spec, models) {
  if (!length(params)) return(NULL)
  own <- vapply(call_core("describe", family = spec)$params, identity, 0)
  values <- matrix(own, length(own), length(models), dimnames = list(names(own), NULL))
  if (!is.list(params) || length(intersect(names(params), names(own))) != length(params)) {
    refuse(
      "`params` is not a list of the family's parameters",
      if (length(own)) paste("name each once, from", toString(names(own))) else "leave it out"
    )
  }
  for (name in names(params)) {
    given <- params[[name]]
    if (!(is.numeric(given) || all(is.na(given))) || !length(given) %in% c(1L, length(models))) {
      refuse(sprintf("`%s` is not %d numbers", name, length(models)), "give one for each model")
    }
    check_model_order(names(given), sprintf("`%s`", name), models)
    values[name, ] <- as.double(given)
  }
  values
}

predict.pirls_many <- function(object, newdata, model = NULL, type = c("link", "response"),
                               offset = NULL, ...) {
  check_no_more(object, ...)
  if (missing(newdata) || is.null(newdata)) refuse("many models keep no data", "give `newdata`")
  type <- one_of(type, "type")
  places <- stats::setNames(seq_along(object$outcome), names(object$outcome))[model %||% TRUE]
  if (anyNA(places)) refuse("`model` is not among the models", "give their names or positions")
  new <- several_inputs(object, newdata, offset)
  one_or_all(predict_several(object, new, places, type), model)
}

coef.pirls_many <- function(object, ...) {
  check_no_more(object, ...)
  object$coefficients
}

summary.pirls_many <- function(object, ...) {
  check_no_more(object, ...)
  estimate <- object$coefficients
  model <- as.vector(col(estimate))
  statistic <- as.vector(estimate / object$se)
  data.frame(
    model = colnames(estimate)[model], term = rownames(estimate)[row(estimate)],
    estimate = as.vector(estimate), std.error = as.vector(object$se), statistic = statistic,
    p.value = two_sided(statistic, unname(object$df_test)[model]),
    outcome = unname(object$outcome)[model]
  )
}

print.pirls_many <- function(x, digits = 4L, ...) {
  check_no_more(x, ..., allowed = print_arguments)
  counts <- table(x$outcome)
  shown <- utils::head(t(x$coefficients))
  writeLines(c(
    "Call:", deparse(x$call), "", paste("Outcomes:", toString(paste(counts, names(counts)))),
    sprintf("Coefficients of %d of %d models:", nrow(shown), length(x$outcome))
  ))
  print(shown, digits = digits, ...)
  invisible(x)
}
