# The core's sandwich covariances, which need no model matrix.

# The fit with this covariance as its own, for every method that then gets it.
with_covariance <- function(fit, type = NULL, cluster = NULL, dispersion = NULL) {
  if (anyNA(fit[["dispersion"]]) || identical(type, "HC1")) fit <- with_edf(fit)
  if (is.null(type) && is.null(cluster)) return(with_dispersion(fit, dispersion))
  if (!is.null(dispersion)) {
    refuse("a sandwich does not depend on the dispersion", "leave out `dispersion`")
  }
  enum(type %||% "HC0", setdiff(sandwiches, "clustered"), "type")
  if (!is.null(cluster) && !is.null(type) && type != "HC0") {
    refuse(sprintf("%s is not defined for clusters", type), "leave out `type` or `cluster`")
  }
  fit$core$sandwich <- if (is.null(cluster)) {
    list(kind = type)
  } else {
    list(kind = "clustered", labels = lapply(ways_of(cluster), cluster_of, fit = fit))
  }
  fit
}

with_dispersion <- function(fit, dispersion) {
  if (is.null(dispersion)) return(fit)
  if (!is_number(dispersion) || dispersion < 0) {
    refuse(sprintf("`dispersion` is %s", deparse1(dispersion)), "give one positive number")
  }
  fit$dispersion <- dispersion
  fit$core$df_test <- Inf
  fit
}

# The `columns` that get standard errors. A sandwich has none for thousands of levels, as it cannot
# give them without their covariances.
covered_columns <- function(fit, columns) {
  if (is_iterative(fit)) return(solved_columns(fit, columns))
  large <- columns %in% large_columns(fit)
  if (is.null(core_of(fit)$sandwich) || sum(large) <= 1000L) columns else columns[!large]
}

# NULL unless with_covariance() has asked for one.
sandwich_covariance <- function(fit, columns) {
  core <- core_of(fit)
  if (is.null(core$sandwich)) return(NULL)
  if (!length(columns)) return(unscaled_covariance(fit, columns))
  check_covariance_size(fit, columns)
  inputs <- inputs_of(fit)
  ways <- lapply(core$sandwich$labels, as_groups, "cluster", inputs$design)
  core_sandwich(fit, inputs, core$sandwich$kind, ways, "auto", columns)$matrix
}

# The `matrix`, with the `df`, `factor` and `parameters` of its adjustment. `ways` holds codes.
core_sandwich <- function(fit, inputs, kind, ways, adjustment, columns) {
  core <- core_of(fit)
  found <- on_rows(
    "sandwich", fit, inputs,
    kind = enum(kind, sandwiches, "type"), finite = isTRUE(core$finite), ways = ways,
    adjustment = enum(adjustment, adjustments, "small_sample"), columns = columns
  )
  dimnames(found$matrix) <- rep(list(names(core$coefficients)[columns]), 2L)
  if (found$indefinite) {
    warning(warningCondition(
      paste(
        "the covariance is indefinite, as it can be with few clusters.",
        "Fix: cluster in fewer ways, or take the largest of the one-way standard errors."
      ),
      class = c("pirls_warning_indefinite", "pirls_warning")
    ))
  }
  found
}

# Each term of a formula, or each member of a list, is one way of clustering.
ways_of <- function(cluster) {
  if (inherits(cluster, "formula")) {
    terms <- operands(cluster[[length(cluster)]], "+")
    lapply(terms, function(term) stats::as.formula(call("~", term), environment(cluster)))
  } else if (is.list(cluster) && length(cluster) %in% 2:8) {
    lapply(seq_along(cluster), function(k) cluster[k])
  } else {
    list(cluster)
  }
}

# The values for the rows of these names, or NULL if the values are not labelled by rows. Names that
# repeat or that no row has label something else, as those of `regions[firm]` do.
in_order_of <- function(values, row_names, argument, labels = names(values)) {
  if (is.null(labels) || anyDuplicated(labels)) return(NULL)
  at <- match(as.character(row_names), labels)
  if (all(is.na(at))) return(NULL)
  if (anyNA(at)) {
    refuse(
      sprintf("`%s` is labelled by rows, but not with this one", argument),
      "give it every row, or remove its names", "data", row_names[is.na(at)][[1L]]
    )
  }
  values[at]
}

# The clusters of the fitted rows, from a formula, or a vector for those rows or for all the data.
cluster_of <- function(fit, cluster) {
  if (inherits(cluster, "formula")) {
    data <- held_columns(fit, all.vars(cluster)) %||% extended_data(fit)
    columns <- evaluated(cluster, stats::model.frame(cluster, data, na.action = NULL))
    return(at_fitted_rows(fit, one_variable(columns)))
  }
  named_rows <- is.matrix(cluster) || is.data.frame(cluster) && .row_names_info(cluster) > 0L
  labels <- if (named_rows) rownames(cluster) else if (is.atomic(cluster)) names(cluster)
  cluster <- one_variable(cluster)
  in_order_of(cluster, fitted_rows(fit), "cluster", labels) %||%
    if (length(cluster) == core_of(fit)$rows) cluster else at_fitted_rows(fit, cluster)
}

one_variable <- function(cluster) {
  if (is.list(cluster) && length(cluster) == 1L) cluster <- cluster[[1L]]
  if (!is.atomic(cluster) || NCOL(cluster) != 1L) {
    refuse("`cluster` is not one variable", "give one, or cross several with interaction()")
  }
  as_labels(cluster)
}

# From a value for each row of the data.
at_fitted_rows <- function(fit, cluster) {
  gone <- unclass(fit$na.action)
  if (is.null(fit$call$subset) && length(cluster) == core_of(fit)$rows + length(gone)) {
    return(if (length(gone)) cluster[-gone] else cluster)
  }
  extras <- c(as.list(fit$call)[intersect("subset", names(fit$call))], list(cluster = cluster))
  response <- stats::update(stats::formula(fit$terms), . ~ 1)
  frame <- tryCatch(build_frame(response, fit$data, extras, list(na.pass)), error = function(e) {
    refuse(
      sprintf("`cluster` does not match the data (%s)", conditionMessage(e)),
      "give a value for each row of the data, or for each row that was fitted"
    )
  })
  if (length(gone)) frame <- take_rows(frame, seq_len(nrow(frame))[-gone])
  fitted <- fitted_frame(fit)
  responses <- lapply(list(frame[[1L]], fitted[[1L]]), as.vector)
  rows <- lapply(list(frame, fitted), attr, "row.names")
  if (!identical(rows[[1L]], rows[[2L]]) && !identical(row.names(frame), row.names(fitted)) ||
        !isTRUE(all.equal(responses[[1L]], responses[[2L]]))) {
    refuse("the data have changed since this fit", "give a cluster for each fitted row", "data")
  }
  frame[["(cluster)"]]
}

# Labels of any kind, as whole numbers from 0.
as_groups <- function(labels, argument, design) {
  if (!is.atomic(labels) || length(labels) != design$rows) {
    refuse(
      sprintf("`%s` has %d values for %d rows", argument, length(labels), design$rows),
      "give one for each row"
    )
  }
  groups <- by_distinct(as_labels(labels), function(labels) {
    if (is.factor(labels)) labels <- as.integer(labels)
    match(labels, unique(labels[!is.na(labels)])) - 1L
  })
  if (anyNA(groups)) {
    row <- label_at(which.max(is.na(groups)), design$row_names)
    refuse(sprintf("`%s` is missing", argument), "fill it in, or drop the row", "data", row)
  }
  groups
}
