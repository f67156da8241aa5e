# The two ways to fit: from a formula, and as glm()'s `method`.

pirls <- function(formula, family = gaussian, data, weights, subset, na.action, start = NULL,
                  etastart, mustart, offset, control = list(), model = TRUE, method = "pirls_fit",
                  x = FALSE, y = TRUE, singular.ok = TRUE, contrasts = NULL, ..., penalty = NULL,
                  penalties = NULL, knots = NULL, lower = NULL, upper = NULL, select = "reml",
                  firth = FALSE, backend = "auto") {
  call <- match.call()
  family <- as_family(family, parent.frame())
  formula <- as_formula(formula, parent.frame())
  frame <- build_frame(
    formula, if (!missing(data)) data else if (is.data.frame(formula)) formula,
    row_arguments(call), if (!missing(na.action)) list(na.action), knots
  )
  if (identical(method, "model.frame")) return(frame)
  check_method(method)
  check_complete(frame)

  spec <- family_spec(family)
  settings <- as_settings(c(
    control, list(...), mget(intersect(c("select", "firth", "backend"), names(call)))
  ))
  terms <- attr(frame, "terms")
  plain <- plain_predictors(frame, terms)
  inputs <- frame_inputs(plain, spec, contrasts)
  restraints <- as_restraints(inputs$design, penalty, penalties, lower, upper)
  bases <- placed_bases(terms, inputs$design)
  restraints <- add_basis_penalties(restraints, bases, inputs$design)
  fit <- fit_inputs(inputs, family, spec, settings, attr(terms, "intercept"), start, restraints)
  check_singular(fit, singular.ok)
  fit$term_edf <- term_edf(fit, terms, inputs$design)
  if (length(bases)) fit$core$bases <- bases

  if (model) fit$model <- frame
  if (!model) fit$core$order_mark <- order_mark(diagnose(fit, "deviance", inputs))
  if (x) fit$x <- stats::model.matrix(terms, plain, contrasts)
  fit$na.action <- attr(frame, "na.action")
  fit <- structure(class = c("pirls", "glm", "lm"), c(fit, list(
    call = call, formula = formula, terms = terms, method = pirls_fit,
    control = stats::glm.control(maxit = settings$maxit),
    contrasts = attr(inputs$design, "contrasts"), xlevels = stats::.getXlevels(terms, plain)
  )))
  warn_of_outcome(fit)
  fit
}

check_method <- function(method) {
  known <- list("pirls_fit", pirls_fit, "glm.fit", stats::glm.fit)
  if (!any(vapply(known, identical, NA, method))) {
    refuse(
      "`method` names another fitter",
      "leave it out, or call glm() with it; the criterion for smooths is `select`"
    )
  }
}

pirls_fit <- function(x, y, weights = NULL, start = NULL, etastart = NULL, mustart = NULL,
                      offset = NULL, family = gaussian(), control = list(), intercept = TRUE,
                      singular.ok = TRUE) {
  fit_for_glm(x, y, weights, start, offset, family, control, intercept, singular.ok, parent.frame())
}

# A saved fit holds pirls_fit(), and so calls this by name.
fit_for_glm <- function(x, y, weights, start, offset, family, control, intercept, singular, home) {
  design <- as_design(x)
  design$row_names <- rownames(as.array(y)) %||% design$row_names
  family <- as_family(family, home)
  fit <- fit_design(design, y, weights, offset, family, as_settings(control), intercept, start)
  check_singular(fit, singular)
  warn_of_outcome(fit)

  complete <- unclass(fit)
  complete$inputs <- NULL
  for (name in c("residuals", "fitted.values", "linear.predictors", "weights", "prior.weights",
                 "y", "qr", "R", "effects")) {
    complete[[name]] <- fit[[name]]
    fit[[name]] <- complete[[name]]
  }
  complete$class <- "pirls"
  if (estimates_theta(fit$core$spec)) class(complete) <- "pirls_theta"
  complete
}

# Given an offset, glm() fits the null model itself and assigns that deviance. It would estimate
# theta afresh, so the core's null deviance, at the fit's own theta, is kept instead.
keep_null_deviance <- function(x, name, value) {
  if (name != "null.deviance") x[[name]] <- value
  x
}

# A fit that carries its own inputs, from the arguments of glm.fit().
fit_design <- function(design, y, weights, offset, family, settings, intercept, start = NULL,
                       restraints = NULL) {
  spec <- family_spec(family)
  inputs <- list(design = design, response = as_response(y, weights, offset, spec, design))
  intercept <- as_flag(intercept, "intercept")
  fit <- fit_inputs(inputs, family, spec, settings, intercept, start, restraints)
  fit$inputs <- inputs
  fit
}
