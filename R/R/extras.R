# The row-sized components of a glm object, which a fit computes when they are asked for.

# A fit made on a GPU must still answer on a machine that has none.
row_backend <- function(core) {
  enum(sub("gpu", "auto", core$settings$backend, fixed = TRUE), backends, "backend")
}

predict_rows <- function(fit, design, offset, scale, se = FALSE, predictor = NULL) {
  core <- core_of(fit)
  call_core(
    "predict",
    design = design, fit = core$bytes, family = core$spec, backend = row_backend(core),
    offset = offset, scale = enum(scale, scales, "type"), se = se, predictor = predictor,
    trained = if (se && any(vapply(design$blocks, is_random_block, NA))) fit_and_rows(fit)
  )
}

# A fit with its rows, for a request that has another design too.
fit_and_rows <- function(fit) {
  inputs <- inputs_of(fit)
  design <- inputs$design
  c(inputs$response, list(
    fit = core_of(fit)$bytes, rows = design$rows, blocks = core_blocks(design),
    joined = design$joined, family = core_of(fit)$spec
  ))
}

by_row <- function(values, inputs) stats::setNames(values, inputs$design$row_names)

# A routine of the core on the fitted rows.
on_rows <- function(routine, fit, inputs, ...) {
  core <- core_of(fit)
  response <- inputs$response
  call_core(
    routine, ...,
    design = inputs$design, fit = core$bytes, family = core$spec, backend = row_backend(core),
    y = response$y, weights = response$weights, offset = response$offset
  )
}

diagnose <- function(fit, what, inputs = inputs_of(fit)) {
  by_row(on_rows("diagnose", fit, inputs, what = enum(what, diagnostics, "type")), inputs)
}

fitted_on <- function(fit, scale, inputs = inputs_of(fit)) {
  values <- predict_rows(fit, inputs$design, inputs$response$offset, scale)$fit
  classes <- .subset2(fit, "classes")
  if (is.null(classes)) return(by_row(values, inputs))
  matrix(values, ncol = length(classes), dimnames = list(inputs$design$row_names, classes))
}

prior_weights <- function(fit, inputs = inputs_of(fit)) {
  by_row(inputs$response$weights %||% rep(1, inputs$design$rows), inputs)
}

dense_design <- function(fit) {
  design <- .subset2(fit, "inputs")$design
  if (is.null(design)) {
    check_design_size(fit)
    frame <- fitted_frame(fit)
    return(stats::model.matrix(attr(frame, "terms"), frame, fit$contrasts))
  }
  if (length(design$blocks)) design$blocks[[1L]]$values else matrix(0, design$rows, 0L)
}

qr_tolerance <- 1e-11

# The QR decomposition of the weighted design, with the columns that the core dropped put last.
weighted_qr <- function(fit) {
  aliased <- is.na(fit$coefficients)
  if (all(aliased)) return(NULL)
  pivot <- order(aliased)
  decomposition <- qr(qr_rows(fit)[, pivot, drop = FALSE], tol = 0)
  decomposition[c("rank", "pivot", "tol")] <- list(fit$rank, pivot, qr_tolerance)
  decomposition
}

triangle <- function(fit, decomposition = weighted_qr(fit)) {
  if (is.null(decomposition)) return(NULL)
  upper <- qr.R(decomposition)
  square <- diag(ncol(upper))
  square[seq_len(nrow(upper)), ] <- upper
  structure(square, dimnames = list(colnames(upper), colnames(upper)))
}

rotated_response <- function(fit, decomposition = weighted_qr(fit)) {
  if (is.null(decomposition)) return(NULL)
  inputs <- inputs_of(fit)
  weights <- pmax(diagnose(fit, "weight", inputs), 0)
  working <- fitted_on(fit, "link", inputs) - (inputs$response$offset %||% 0) +
    diagnose(fit, "working", inputs)
  weighted <- ifelse(weights > 0, sqrt(weights) * working, 0)[prior_weights(fit, inputs) > 0]
  stats::setNames(qr.qty(decomposition, padded(weighted, fit)), effect_names(fit))
}

effect_names <- function(fit) padded(names(which(!is.na(fit$coefficients))), fit)

# The number of rows that qr_rows() gives, and `values` filled out to that.
qr_height <- function(fit) {
  core_of(fit)$observations + has_restraint_rows(fit) * length(fit$coefficients)
}
padded <- function(values, fit) {
  c(values, vector(typeof(values), qr_height(fit)))[seq_len(qr_height(fit))]
}

extras <- list(
  residuals = function(fit) diagnose(fit, "working"),
  fitted.values = function(fit) fitted_on(fit, "response"),
  linear.predictors = function(fit) fitted_on(fit, "link"),
  weights = function(fit) diagnose(fit, "weight"),
  prior.weights = prior_weights,
  y = function(fit, inputs = inputs_of(fit)) by_row(inputs$response$y + 0, inputs),
  offset = function(fit) copy(inputs_of(fit)$response$offset),
  qr = weighted_qr,
  R = triangle,
  effects = rotated_response,
  data = function(fit) named_data(fit)
)

# What lazy vectors are filled from.
by_rows <- c(extras, list(
  model = function(fit) {
    inputs_of(fit)
    with_text(.subset2(fit, "model"))
  },
  row_names = function(fit) row.names(.subset2(fit, "model")),
  used_row_names = function(fit) padded(names(which(prior_weights(fit) > 0)), fit),
  effect_names = effect_names,
  whole_penalty = function(fit) whole_penalty(fit$parts, fit$names),
  covariance = function(fit) {
    fit$dispersion * unscaled_covariance(fit, which(!is.na(fit$coefficients)))
  }
))

# The components that a fit computes without holding them, as one does that keeps nothing by row.
absent_names <- function(fit) {
  core <- .subset2(fit, "core")
  if (identical(core$version, 1L)) names(extras) else core$absent
}

# An ordinary value, which does not lead back to the fit. It is computed anew and not kept.
component <- function(fit, name, exact) {
  stored <- names(fit)
  if (!exact && !name %in% stored) {
    known <- union(stored, absent_names(fit))
    name <- known[pmatch(name, known)]
  }
  if (!name %in% stored) return(if (name %in% absent_names(fit)) extras[[name]](fit))
  value <- .subset2(fit, name)
  state <- state_of(value)
  if (!identical(state$name, name)) return(value)
  if (name == "model") return(model.frame(fit))
  state_value(state)
}

`$.pirls` <- function(x, name) component(x, name, exact = FALSE)

`[[.pirls` <- function(x, i, exact = TRUE) {
  if (is_string(i)) component(x, i, isTRUE(exact)) else .subset2(x, i)
}

`[.pirls` <- function(x, i) {
  if (missing(i)) return(x)
  parts <- .subset(x, i)
  if (!is.character(i)) return(parts)
  known <- i %in% c(names(x), absent_names(x))
  parts[known] <- lapply(i[known], component, fit = x, exact = TRUE)
  stats::setNames(parts, replace(names(parts), known, i[known]))
}

with.pirls <- function(data, expr, ...) {
  expr <- substitute(expr)
  parts <- unclass(data)
  used <- intersect(all.vars(expr), c(names(data), absent_names(data)))
  parts[used] <- data[used]
  eval(expr, parts, parent.frame())
}

# Whether a component by row holds values of its own, as it does once someone has assigned it.
is_stored <- function(fit, name) {
  name %in% names(fit) && !identical(state_of(.subset2(fit, name))$name, name)
}
