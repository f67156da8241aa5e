# What the package sandwich needs beyond its glm methods.

# sandwich divides the scores by this and multiplies the bread by it. Only vcovOPG() depends on it.
score_dispersion <- function(fit, scores, weights) {
  fixed <- is.infinite(core_of(fit)$df_test) || startsWith(fit$family$family, "Negative Binomial")
  if (fixed) 1 else sum(scores^2) / sum(weights)
}

# The derivative of each row's likelihood by its eta.
row_scores <- function(fit, weights) ifelse(weights == 0, 0, diagnose(fit, "working") * weights)

estfun_pirls <- function(x, ...) {
  check_arguments(strict = FALSE)
  if (identical(topenv(parent.frame()), asNamespace("sandwich"))) {
    check_clusters(x, parent.frame())
    check_counts(x, parent.frame())
  }
  weights <- diagnose(x, "weight")
  scores <- row_scores(x, weights)
  design <- dense_design(x)[, !is.na(x$coefficients), drop = FALSE]
  scores <- design * (scores / score_dispersion(x, scores, weights))
  stats::naresid(x$na.action, scores[core_of(x)$scored %||% TRUE, , drop = FALSE])
}

# sandwich matches clusters and times to the rows by position, and reads those that are given as
# formulas from the data that the call names.
check_clusters <- function(fit, caller) {
  if (!exists("cluster", caller, inherits = FALSE) || is.null(fit$terms)) return(invisible())
  given <- list(caller$cluster %||% attr(fit, "cluster"), caller$order.by)
  formulas <- Filter(is.call, given)
  if (length(formulas)) check_named_data(fit, unlist(lapply(formulas, all.vars)))
  for (values in Filter(function(x) is.atomic(x) && !is.null(names(x)), given)) {
    rows <- fitted_rows(fit)
    check_row_order(names(values)[names(values) %in% rows], rows, "`cluster` or `order.by`")
  }
}

# sandwich's small-sample factors count the rows of the scores, and their clusters. Its functions
# are not generic, so only the caller's arguments tell whether rows of weight zero would count.
check_counts <- function(fit, caller) {
  if (nobs(fit) == core_of(fit)$rows || !is.null(core_of(fit)$scored)) return(invisible())
  counted <- isTRUE(caller$adjust) || identical(caller$type, "HC1")
  if (!counted && exists("cluster", caller, inherits = FALSE)) {
    labels <- if (!is.null(caller$cluster)) cluster_of(fit, caller$cluster)
    counted <- is.null(labels) || !all(labels %in% labels[prior_weights(fit) > 0])
  }
  if (counted) {
    refuse(
      "this covariance would count the rows of weight zero as observations",
      "use vcov() with `type` or `cluster`, or fit without those rows"
    )
  }
}

# A NaN on the diagonal reaches only its own row and column of a sandwich.
bread_pirls <- function(x, ...) {
  check_arguments(strict = FALSE)
  check_digits(x, "vcov() with `type` or `cluster`")
  known <- !is.na(x$coefficients)
  weights <- diagnose(x, "weight")
  rows <- if (is.null(core_of(x)$scored)) core_of(x)$rows else nobs(x)
  bread <- unscaled_covariance(as_finite(x))[known, known, drop = FALSE]
  diag(bread)[is.infinite(x$coefficients[known])] <- NaN
  bread * rows * score_dispersion(x, row_scores(x, weights), weights)
}

# The core needs no model matrix, and keeps the digits that sandwich's products would lose. For the
# kinds that it lacks, the scores leave out the rows of weight zero, as hatvalues() does.
vcov_hc_pirls <- function(x, ...) {
  method <- inherited("vcovHC", x, "sandwich")
  check_arguments(method)
  given <- as.list(match.call(method, as.call(c(quote(f), quote(x), list(...)))))[-(1:2)]
  type <- sub("^HC$", "HC0", given$type %||% "HC3")[[1L]]
  if (all(names(given) == "type") && type %in% sandwiches) {
    return(vcov(x, complete = FALSE, type = type))
  }
  used <- prior_weights(x) > 0
  if (all(used)) return(method(x, ...))
  x$core$scored <- used
  design <- dense_design(x)[used, , drop = FALSE]
  with_stand_ins(method, list(model.matrix = function(x) design), "^meatHC$")(x, ...)
}

# sandwich's bootstrap passes on only the rows of the model matrix and the response. So it is given
# row numbers for a response, by which the weights and the offset follow.
vcov_bs_pirls <- function(x, cluster = NULL, ...) {
  method <- inherited("vcovBS", x, "sandwich")
  check_arguments(method)
  response <- inputs_of(x)$response
  used <- which(prior_weights(x) > 0)
  design <- dense_design(x)[used, , drop = FALSE]
  cluster <- cluster %||% attr(x, "cluster")
  if (!is.null(cluster)) cluster <- lapply(cluster_parts(cluster), function(part) {
    labels <- cluster_of(x, part)[used]
    if (is.factor(labels)) droplevels(labels) else labels
  })
  refit <- refitter(x)
  x$y <- used
  with_stand_ins(method, list(
    model.matrix = function(x) design,
    glm.fit = function(x, y, family, ...) {
      refit(x, response$y[y], response$weights[y], response$offset[y], family)
    }
  ))(x, cluster, ...)
}

# Each variable of crossed clusters by itself.
cluster_parts <- function(cluster) {
  if (inherits(cluster, "formula")) {
    variables <- as.list(attr(stats::terms(cluster), "variables"))[-1L]
    return(lapply(variables, function(variable) replace(cluster, 2L, list(variable))))
  }
  if (is.matrix(cluster)) cluster <- as.data.frame(cluster)
  if (is.list(cluster)) lapply(seq_along(cluster), function(k) cluster[k]) else list(cluster)
}
