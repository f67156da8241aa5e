# The core's sandwich covariances, which need no model matrix.

# NULL if neither a `type` nor a `cluster` asks for one. Methods must let `...` pass, but the words
# of C and Python would then give the model's covariance in silence.
sandwich_covariance <- function(fit, type, cluster, ...) {
  for (name in intersect(names(list(...)), c("kind", "groups", "clusters"))) {
    refuse(sprintf("`%s` is not an argument", name), "use `type` or `cluster`")
  }
  if (is.null(type) && is.null(cluster)) return(NULL)
  enum(type %||% "HC0", setdiff(sandwiches, "clustered"), "type")
  if (!is.null(cluster) && !is.null(type) && type != "HC0") {
    refuse(sprintf("%s is not defined for clusters", type), "leave out `type` or `cluster`")
  }
  core <- core_of(fit)
  inputs <- inputs_of(fit)
  response <- inputs$response
  covariance <- call_core(
    "sandwich",
    design = inputs$design, fit = core$bytes, family = core$spec, backend = row_backend(core),
    y = response$y, weights = response$weights, offset = response$offset,
    kind = enum(if (is.null(cluster)) type else "clustered", sandwiches, "type"),
    clusters = if (!is.null(cluster)) as_groups(cluster_of(fit, cluster), "cluster", inputs$design)
  )
  names <- names(core$coefficients)
  kept <- seq_along(names)
  structure(covariance[kept, kept, drop = FALSE], dimnames = list(names, names))
}

# The clusters of the fitted rows, from a formula, or a vector for those rows or for all the data.
cluster_of <- function(fit, cluster) {
  by_formula <- inherits(cluster, "formula")
  if (by_formula) {
    cluster <- stats::model.frame(cluster, fit$data, na.action = na.pass)
  }
  if (is.list(cluster) && length(cluster) == 1L) cluster <- cluster[[1L]]
  if (!is.atomic(cluster) || NCOL(cluster) != 1L) {
    refuse("`cluster` is not one variable", "give one, or cross several with interaction()")
  }
  if (!by_formula && length(cluster) == core_of(fit)$rows) return(cluster)
  extras <- c(as.list(fit$call)[intersect("subset", names(fit$call))], list(cluster = cluster))
  response <- stats::update(stats::formula(fit$terms), . ~ 1)
  frame <- tryCatch(build_frame(response, fit$data, extras, list(na.pass)), error = function(e) {
    refuse(
      sprintf("`cluster` does not match the data (%s)", conditionMessage(e)),
      "give a value for each row of the data, or for each row that was fitted"
    )
  })
  used <- !seq_len(nrow(frame)) %in% fit$na.action
  fitted <- model.frame(fit)
  responses <- lapply(list(frame[used, 1L], fitted[[1L]]), as.vector)
  if (!identical(row.names(frame)[used], row.names(fitted)) ||
        !isTRUE(all.equal(responses[[1L]], responses[[2L]]))) {
    refuse("the data have changed since this fit", "give a cluster for each fitted row", "data")
  }
  frame[["(cluster)"]][used]
}

# Labels of any kind, as whole numbers from 0.
as_groups <- function(labels, argument, design) {
  if (!is.atomic(labels) || length(labels) != design$rows) {
    refuse(
      sprintf("`%s` has %d values for %d rows", argument, length(labels), design$rows),
      "give one for each row"
    )
  }
  if (anyNA(labels)) {
    row <- label_at(which.max(is.na(labels)), design$row_names)
    refuse(sprintf("`%s` is missing", argument), "fill it in, or drop the row", "data", row)
  }
  if (is.factor(labels)) labels <- as.integer(labels)
  match(labels, unique(labels)) - 1L
}
