# The row-sized components of a glm object, which a fit computes when they are asked for.

inputs_of <- function(fit) {
  .subset2(fit, "inputs") %||% frame_inputs(model.frame(fit), core_of(fit)$spec, fit$contrasts)
}

# A fit made on a GPU must still answer on a machine that has none.
row_backend <- function(core) {
  enum(sub("gpu", "auto", core$settings$backend, fixed = TRUE), backends, "backend")
}

predict_rows <- function(fit, design, offset, scale, se = FALSE) {
  core <- core_of(fit)
  call_core(
    "predict",
    design = design, fit = core$bytes, family = core$spec, backend = row_backend(core),
    offset = offset, scale = enum(scale, scales, "type"), se = se
  )
}

by_row <- function(values, inputs) stats::setNames(values, inputs$design$row_names)

diagnose <- function(fit, what, inputs = inputs_of(fit)) {
  core <- core_of(fit)
  response <- inputs$response
  by_row(inputs = inputs, call_core(
    "diagnose",
    design = inputs$design, fit = core$bytes, family = core$spec, backend = row_backend(core),
    y = response$y, weights = response$weights, offset = response$offset,
    what = enum(what, diagnostics, "type")
  ))
}

fitted_on <- function(fit, scale, inputs = inputs_of(fit)) {
  by_row(predict_rows(fit, inputs$design, inputs$response$offset, scale)$fit, inputs)
}

prior_weights <- function(fit, inputs = inputs_of(fit)) {
  by_row(inputs$response$weights %||% rep(1, inputs$design$rows), inputs)
}

dense_design <- function(fit) {
  design <- .subset2(fit, "inputs")$design
  if (is.null(design)) return(stats::model.matrix(fit))
  if (length(design$blocks)) design$blocks[[1L]]$values else matrix(0, design$rows, 0L)
}

# The QR decomposition of the weighted design, with the columns that the core dropped put last.
weighted_qr <- function(fit) {
  aliased <- is.na(fit$coefficients)
  if (all(aliased)) return(NULL)
  pivot <- order(aliased)
  used <- fit$prior.weights > 0
  x <- dense_design(fit)[used, pivot, drop = FALSE] * sqrt(pmax(fit$weights[used], 0))
  decomposition <- qr(x, tol = 0)
  decomposition[c("rank", "pivot", "tol")] <- list(fit$rank, pivot, 1e-11)
  decomposition
}

triangle <- function(fit) {
  decomposition <- fit$qr
  if (is.null(decomposition)) return(NULL)
  upper <- qr.R(decomposition)
  square <- diag(ncol(upper))
  square[seq_len(nrow(upper)), ] <- upper
  structure(square, dimnames = list(colnames(upper), colnames(upper)))
}

rotated_response <- function(fit) {
  decomposition <- fit$qr
  if (is.null(decomposition)) return(NULL)
  weights <- pmax(fit$weights, 0)
  working <- fit$linear.predictors - (fit$offset %||% 0) + fit$residuals
  weighted <- ifelse(weights > 0, sqrt(weights) * working, 0)[fit$prior.weights > 0]
  labels <- character(length(weighted))
  labels[seq_len(fit$rank)] <- names(which(!is.na(fit$coefficients)))
  stats::setNames(qr.qty(decomposition, weighted), labels)
}

extras <- list(
  fitted.values = function(fit) fitted_on(fit, "response"),
  linear.predictors = function(fit) fitted_on(fit, "link"),
  residuals = function(fit) diagnose(fit, "working"),
  weights = function(fit) diagnose(fit, "weight"),
  prior.weights = prior_weights,
  y = function(fit, inputs = inputs_of(fit)) by_row(inputs$response$y, inputs),
  offset = function(fit) inputs_of(fit)$response$offset,
  data = function(fit, home = environment(fit$terms)) eval(fit$call$data, home) %||% home,
  qr = weighted_qr,
  R = triangle,
  effects = rotated_response
)

component <- function(fit, name, exact) {
  stored <- names(fit)
  if (!exact) {
    known <- union(stored, names(extras))
    name <- known[pmatch(name, known)]
  }
  if (name %in% stored) return(.subset2(fit, name))
  if (name %in% names(extras) && "core" %in% stored) extras[[name]](fit)
}

`$.pirls` <- function(x, name) component(x, name, exact = FALSE)

`[[.pirls` <- function(x, i, exact = TRUE) {
  if (is_string(i)) component(x, i, isTRUE(exact)) else .subset2(x, i)
}
