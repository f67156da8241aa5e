# Leverage and influence, from passes of the core.

# Measures of influence leave out the rows of weight zero, and give an excluded row `fill`.
influence_rows <- function(values, fit, inputs, fill = NA) {
  by_column <- is.matrix(values)
  if (by_column) rownames(values) <- inputs$design$row_names else values <- by_row(values, inputs)
  if (nobs(fit) == inputs$design$rows && !inherits(fit$na.action, "exclude")) return(values)
  weights <- stats::naresid(fit$na.action, prior_weights(fit, inputs))
  values <- stats::naresid(fit$na.action, values)
  values[is.na(weights)] <- fill
  rows_of(values, is.na(weights) | weights > 0)
}

# The leverages, and the first `further` of sigma and the coefficients' changes.
core_influence <- function(fit, inputs, further) {
  on_rows("influence", fit, inputs, further = further)
}

hatvalues.pirls <- function(model, infl = NULL, ...) {
  check_arguments()
  if (!is.null(infl)) return(infl$hat)
  inputs <- inputs_of(model)
  influence_rows(core_influence(model, inputs, 0L)$hat, model, inputs, 0)
}

influence.pirls <- function(model, do.coef = TRUE, ...) {
  check_arguments()
  if (do.coef) {
    check_matrix_size(model, "the coefficients' changes, a matrix", core_of(model)$rows,
                      length(model$coefficients), "use influence() with do.coef = FALSE")
  }
  inputs <- inputs_of(model)
  spread <- function(values, fill = NA) influence_rows(values, model, inputs, fill)
  parts <- core_influence(model, inputs, if (do.coef) 2L else 1L)
  result <- list(
    hat = spread(parts$hat, 0), coefficients = NULL,
    sigma = spread(parts$sigma, sqrt(model$deviance / model$df.residual)),
    dev.res = spread(diagnose(model, "deviance", inputs)),
    pear.res = spread(diagnose(model, "pearson", inputs))
  )
  if (do.coef) {
    known <- which(!is.na(model$coefficients))
    change <- `colnames<-`(parts$coefficients[, known, drop = FALSE], names(known))
    result$coefficients <- influence_rows(change, model, inputs, 0)
  }
  result
}

# R's methods for these two take the leverages from the QR decomposition, where they are right
# only without a penalty, a held coefficient or separation.
has_plain_qr <- function(model) !has_restraint_rows(model) && model$outcome != "separation"

dfbeta.pirls <- function(model, infl = influence(model), ...) {
  check_arguments()
  if (has_plain_qr(model)) NextMethod() else infl$coefficients
}

dfbetas.pirls <- function(model, infl = influence(model), ...) {
  check_arguments()
  if (has_plain_qr(model)) return(NextMethod())
  scale <- sqrt(diag(unscaled_covariance(model)))[!is.na(model$coefficients)]
  infl$coefficients / outer(infl$sigma, scale)
}

has_restraint_rows <- function(fit) !is.null(fit[["penalty"]]) || any(fit[["at_bound"]] != 0L)

# Rows whose cross-product is the penalty, one for each coefficient. A coefficient that is held at a
# bound counts as penalized without limit.
restraint_rows <- function(fit) {
  if (!has_restraint_rows(fit)) return(NULL)
  size <- length(fit$coefficients)
  penalty <- whole_penalty(penalty_of(fit) %||% list(), character(size))
  scale <- sqrt(diag(penalty))
  inverse <- ifelse(scale > 0, 1 / scale, 0)
  parts <- eigen(penalty * tcrossprod(inverse), symmetric = TRUE)
  roots <- sqrt(parts$values * (parts$values > 1e-14 * size))
  rows <- roots * t(parts$vectors * scale)
  held <- which(fit[["at_bound"]] != 0L)
  if (!length(held)) return(rows)
  norms <- sqrt(colSums(dense_design(fit)[, held, drop = FALSE]^2 * abs(diagnose(fit, "weight"))))
  stiff <- matrix(0, length(held), size)
  stiff[cbind(seq_along(held), held)] <- 1e8 * (norms + scale[held])
  qr.R(qr(rbind(stiff, rows), tol = 0))
}

# What `fit$qr` decomposes, so that its triangle gives the fit's covariance. Separated rows keep a
# trace of weight, as in glm(), since R's functions stop at a singular triangle.
qr_rows <- function(fit) {
  inputs <- inputs_of(fit)
  weights <- pmax(diagnose(fit, "weight", inputs), 0)
  if (is_separated(fit)) weights[weights == 0] <- 1e-16 * if (any(weights > 0)) max(weights) else 1
  used <- prior_weights(fit, inputs) > 0
  rbind(dense_design(fit)[used, , drop = FALSE] * sqrt(weights[used]), restraint_rows(fit))
}
