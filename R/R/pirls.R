# The two ways to fit: from a formula, and as glm()'s `method`.

pirls <- function(formula, family = gaussian, data, weights, subset, na.action, start = NULL,
                  etastart, mustart, offset, control = list(), model = TRUE, method = "pirls_fit",
                  x = FALSE, y = TRUE, singular.ok = TRUE, contrasts = NULL, ..., penalty = NULL,
                  backend = "auto") {
  call <- match.call()
  if (is.character(formula)) formula <- stats::as.formula(formula, parent.frame())
  extras <- intersect(c("subset", "weights", "etastart", "mustart", "offset"), names(call))
  frame <- build_frame(
    formula, if (!missing(data)) data else if (is.data.frame(formula)) formula,
    as.list(call)[extras], if (!missing(na.action)) list(na.action)
  )
  if (identical(method, "model.frame")) return(frame)
  check_method(method)
  if (!nrow(frame)) {
    refuse("there are no rows to fit", "check `data`, `subset` and the missing values", "data")
  }
  check_complete(frame)

  family <- as_family(family, parent.frame())
  spec <- family_spec(family)
  settings <- as_settings(c(control, list(...), if (!missing(backend)) list(backend = backend)))
  terms <- attr(frame, "terms")
  plain <- plain_predictors(frame, terms)
  inputs <- frame_inputs(plain, spec, contrasts)
  fit <- fit_inputs(inputs, family, spec, settings, attr(terms, "intercept"), start, penalty)
  check_singular(fit, singular.ok)

  if (model) fit$model <- frame
  if (x) fit$x <- stats::model.matrix(terms, plain, contrasts)
  fit$na.action <- attr(frame, "na.action")
  # Holding a function of this package also makes readRDS() load it, and so the fit's methods.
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
    refuse("`method` names another fitter", "leave it out, or call glm() with it")
  }
}

pirls_fit <- function(x, y, weights = NULL, start = NULL, etastart = NULL, mustart = NULL,
                      offset = NULL, family = gaussian(), control = list(), intercept = TRUE,
                      singular.ok = TRUE) {
  design <- as_design(x)
  design$row_names <- rownames(as.array(y)) %||% design$row_names
  family <- as_family(family, parent.frame())
  fit <- fit_design(design, y, weights, offset, family, as_settings(control), intercept, start)
  check_singular(fit, singular.ok)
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
                       penalty = NULL) {
  spec <- family_spec(family)
  inputs <- list(design = design, response = as_response(y, weights, offset, spec, design))
  fit <- fit_inputs(inputs, family, spec, settings, as_flag(intercept, "intercept"), start, penalty)
  fit$inputs <- inputs
  fit
}
