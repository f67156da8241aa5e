# Predictions, residuals and influence, each from one or two passes of the core.

predict.pirls <- function(object, newdata = NULL, type = c("link", "response", "terms"),
                          se.fit = FALSE, dispersion = NULL, terms = NULL, na.action = na.pass,
                          ...) {
  if ("scale" %in% names(list(...))) refuse("`scale` is not an argument", "use `type`")
  type <- match.arg(type)
  # Some packages differentiate predictions by editing the coefficients, which the core cannot see.
  edited <- !identical(object$coefficients, core_of(object)$coefficients)
  if (edited || type == "terms" && !is_restrained(object)) return(NextMethod())
  se.fit <- as_flag(se.fit, "se.fit")
  if (type == "terms") {
    result <- predict_terms(object, newdata, na.action, terms, se.fit)
  } else if (is.null(newdata)) {
    inputs <- inputs_of(object)
    result <- predict_rows(object, inputs$design, inputs$response$offset, type, se.fit)
    result <- lapply(result, function(x) stats::napredict(object$na.action, by_row(x, inputs)))
  } else {
    result <- predict_frame(object, checked_frame(object, newdata, na.action), type, se.fit)
  }
  if (!se.fit) return(result$fit)

  if (!isTRUE(dispersion > 0)) dispersion <- object$dispersion
  result$se.fit <- rescale_se(result$se.fit, object, dispersion)
  c(result, residual.scale = sqrt(dispersion))
}

# The core's standard errors are at the core's dispersion.
rescale_se <- function(se, fit, dispersion = fit$dispersion) {
  own <- core_of(fit)$dispersion
  if (identical(dispersion, own)) se else se * sqrt(dispersion / own)
}

# The design and the offset of the complete `rows` of a frame, which alone get predictions.
new_inputs <- function(frame, contrasts) {
  rows <- seq_len(nrow(frame))
  incomplete <- incomplete_rows(frame)
  if (!is.null(incomplete)) {
    rows <- which(!incomplete)
    frame <- take_rows(frame, rows)
  }
  if (!length(rows)) return(NULL)
  list(
    rows = rows, design = frame_design(attr(frame, "terms"), frame, contrasts),
    offset = as_numbers(stats::model.offset(frame), "`offset`", length(rows))
  )
}

predict_frame <- function(fit, frame, scale, se) {
  if (anyNA(fit$coefficients)) {
    warning("the fit has aliased columns, so predictions on new data may mislead", call. = FALSE)
  }
  blank <- stats::setNames(rep(NA_real_, nrow(frame)), attr(frame, "row.names"))
  new <- new_inputs(frame, fit$contrasts)
  if (is.null(new)) return(list(fit = blank, se.fit = blank))
  result <- predict_rows(fit, new$design, new$offset, scale, se)
  lapply(result, function(x) replace(blank, new$rows, x))
}

residuals.pirls <- function(object,
                            type = c("deviance", "pearson", "working", "response", "partial"),
                            ...) {
  type <- match.arg(type)
  if (type == "partial") return(residuals(object, "working") + predict(object, type = "terms"))
  stats::naresid(object$na.action, diagnose(object, type))
}

# Measures of influence leave out the rows of weight zero, and give an excluded row `fill`.
influence_rows <- function(values, fit, inputs, fill = NA) {
  weights <- stats::naresid(fit$na.action, prior_weights(fit, inputs))
  values <- as.matrix(stats::naresid(fit$na.action, values))
  values[is.na(weights), ] <- fill
  values[is.na(weights) | weights > 0, , drop = FALSE]
}

leverage <- function(fit, inputs) {
  hat <- diagnose(fit, "leverage", inputs)
  replace(hat, hat > 1 - 1e-10, 1)
}

hatvalues.pirls <- function(model, infl = NULL, ...) {
  if (!is.null(infl)) return(infl$hat)
  inputs <- inputs_of(model)
  influence_rows(leverage(model, inputs), model, inputs, 0)[, 1L]
}

# One-step estimates of the fit without each row: with deviance residual e and leverage h, the
# deviance falls by e^2 / (1 - h) and the coefficients by (X'WX)^-1 x sqrt(w) e / (1 - h).
influence.pirls <- function(model, do.coef = TRUE, ...) {
  inputs <- inputs_of(model)
  spread <- function(values, fill = NA) influence_rows(values, model, inputs, fill)[, 1L]
  hat <- leverage(model, inputs)
  deviance <- diagnose(model, "deviance", inputs)
  deleted <- ifelse(hat < 1, deviance / (1 - hat), 0)
  variance <- pmax(model$deviance - deviance * deleted, 0) / (model$df.residual - 1)
  result <- list(
    hat = spread(hat, 0), coefficients = NULL,
    sigma = spread(sqrt(abs(variance)), sqrt(model$deviance / model$df.residual)),
    dev.res = spread(deviance), pear.res = spread(diagnose(model, "pearson", inputs))
  )
  if (do.coef) {
    finite <- is.finite(model$coefficients)
    pull <- deleted * sqrt(pmax(diagnose(model, "weight", inputs), 0))
    inverse <- held_as_known(unscaled_covariance(model), model)
    change <- (pull * dense_design(model)[, finite, drop = FALSE]) %*%
      inverse[finite, !is.na(model$coefficients), drop = FALSE]
    result$coefficients <- influence_rows(change, model, inputs, 0)
  }
  result
}

# R's methods for these two start from the QR decomposition, which knows no penalty or bounds,
# and is singular under separation.
has_plain_qr <- function(model) !is_restrained(model) && model$outcome != "separation"

dfbeta.pirls <- function(model, infl = influence(model), ...) {
  if (has_plain_qr(model)) NextMethod() else infl$coefficients
}

dfbetas.pirls <- function(model, infl = influence(model), ...) {
  if (has_plain_qr(model)) return(NextMethod())
  scale <- sqrt(diag(unscaled_covariance(model)))[!is.na(model$coefficients)]
  infl$coefficients / outer(infl$sigma, scale)
}
