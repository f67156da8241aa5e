# Elastic-net paths, from a formula or from a matrix, and their methods.

pirls_path <- function(x, ...) UseMethod("pirls_path", way_in(x, sys.call()))

pirls_path.formula <- function(formula, family = gaussian, data, weights, subset, na.action, offset,
                               contrasts = NULL, folds = NULL, ...) {
  call <- match.call()
  family <- as_family(family, parent.frame())
  formula <- as_formula(formula, parent.frame())
  data <- if (!missing(data)) opened(data)
  check_no_intercept(...)
  folds <- evaluate(call$folds, new_scope(as_data(data, "data"), environment(formula)))$value
  if (length(folds) > 1L) folds <- as_labels(folds)
  extras <- c(row_arguments(call), if (length(folds) > 1L) list(folds = folds))
  built <- build_model(
    formula, data, extras, if (!missing(na.action)) list(na.action), NULL, contrasts
  )
  frame <- own_frame(built$frame, data)
  design <- unsmoothed_design(frame, contrasts, "a path")
  path <- pirls_path.default(
    design, frame_response(frame), family, stats::model.weights(frame), stats::model.offset(frame),
    intercept = FALSE, folds = frame[["(folds)"]] %||% folds, ...
  )
  path$call <- replace(call, 1L, list(quote(pirls_path)))
  path$model <- with_text(frame)
  path$core$row_marks <- marks(path$model)
  with_terms(path, built, design)
}

pirls_path.default <- function(x, y, family = gaussian, weights = NULL, offset = NULL,
                               intercept = TRUE, folds = NULL, ..., l1_ratio = 1, lambdas = NULL,
                               lambda_count = 100L, lambda_min_ratio = NULL, standardize = FALSE,
                               penalty_factor = NULL, lower = NULL, upper = NULL) {
  intercept <- as_flag(intercept, "intercept")
  design <- matrix_design(x, intercept)
  family <- as_family(family, parent.frame())
  spec <- family_spec(family)
  classes <- NULL
  if (identical(spec$name, "multinomial")) {
    coded <- class_response(y, spec$name, design$row_names)
    classes <- coded$classes
    y <- coded$y
    spec$classes <- length(classes)
  } else if (isTRUE(spec$joint)) {
    check_ordinary(spec, "a path, unless it is multinomial,")
  }
  response <- as_response(y, weights, offset, spec, design)
  spec <- spec_for_rows(spec, family, response$y, response$weights)
  settings <- as_settings(list(...), c("backend", "maxit", "tolerance", "trace"))
  constant <- is_intercept(design)
  factors <- by_coefficient(penalty_factor, "penalty_factor", design, !constant)
  check_row_order(names(folds), design$row_names, "`folds`")
  dealt <- length(folds) == 1L
  result <- call_core(
    "path",
    design = design, family = spec, y = response$y, weights = response$weights,
    offset = response$offset, l1_ratio = as_number(l1_ratio, "l1_ratio"),
    standardize = as_flag(standardize, "standardize"), lambdas = as_lambdas(lambdas, "lambdas"),
    lambda_count = as_count(lambda_count, "lambda_count", least = 1L),
    lambda_min_ratio = as_number(lambda_min_ratio %||% 0, "lambda_min_ratio"),
    penalty_factor = factors,
    lower = by_coefficient(lower, "lower", design, -Inf),
    upper = by_coefficient(upper, "upper", design, Inf),
    folds = if (length(folds) > 1L) as_groups(as_labels(folds), "folds", design),
    fold_count = if (dealt) as_count(folds, "folds", least = 2L) else 0L,
    seed = if (dealt) sample.int(.Machine$integer.max, 1L) else 0L,
    backend = enum(settings$backend, backends, "backend"), maxit = settings$maxit,
    tolerance = settings$tolerance, trace = if (settings$trace) tracer()
  )
  path <- Filter(length, result)
  names <- design$names
  if (!is.null(classes)) names <- paste(rep(classes, each = length(names)), names, sep = ":")
  path$coefficients <- matrix(path$coefficients, length(names), dimnames = list(
    names, sprintf("%.4g", path$lambdas)
  ))
  path$classes <- classes
  warn_of_outcomes(path$outcome, "lambda", colnames(path$coefficients))
  path$family <- family
  path$call <- replace(match.call(), 1L, list(quote(pirls_path)))
  path$core <- several_core(design, intercept, spec, settings, response$offset)
  path$core$constant <- constant
  if (!is.null(classes)) path$core$names <- design$names
  path$core$limits <- path$limits
  path$limits <- NULL
  if (!inherits(x, "pirls_design")) {
    path$core[c("x", "offset")] <- list(own_frame(x, x), response$offset)
    path$core$row_marks <- marks(path$core[c("x", "offset")])
  }
  structure(path, class = "pirls_path")
}

as_lambdas <- function(lambda, name) {
  if (is.null(lambda)) return(NULL)
  if (!is.numeric(lambda) || !length(lambda)) {
    refuse(sprintf("`%s` is not numbers", name), "give some, or leave it out")
  }
  as.double(lambda)
}

# The places on the path of some of its lambdas, or of a choice by cross-validation.
path_places <- function(path, lambda) {
  if (is.character(lambda)) {
    enum(lambda, c("min", "1se"), "lambda")
    check_validated(path)
    return(path[[paste0("index_", lambda)]])
  }
  vapply(as_lambdas(lambda, "lambda") %||% path$lambdas, FUN.VALUE = 0L, function(wanted) {
    place <- which.min(abs(path$lambdas - wanted))
    if (!isTRUE(abs(path$lambdas[place] - wanted) <= 1e-10 * path$lambdas[place])) {
      refuse(
        sprintf("the path has no lambda of %.10g", wanted),
        "take one from its component `lambdas`, or fit this one with update(path, lambdas = ...)"
      )
    }
    place
  })
}

check_validated <- function(path) {
  if (is.null(path$cv_deviance)) {
    refuse("the path was not cross-validated", "fit it with `folds`, such as folds = 10")
  }
}

coef.pirls_path <- function(object, lambda = NULL, ...) {
  check_no_more(object, ...)
  values <- object$coefficients[, path_places(object, lambda), drop = FALSE]
  if (is.null(object$classes)) return(one_or_all(values, lambda))
  by_class(values, list(object$core$names, object$classes, colnames(values)), lambda)
}

# An array with these `labels`, without its last dimension if one lambda was asked for.
by_class <- function(values, labels, asked) {
  if (length(asked) == 1L) labels <- labels[1:2]
  array(values, lengths(labels), labels)
}

predict.pirls_path <- function(object, newdata = NULL, lambda = NULL,
                               type = c("link", "response", "class"), offset = NULL, ...) {
  check_no_more(object, ...)
  type <- one_of(type, "type")
  new <- several_inputs(object, newdata, offset)
  if (!is.null(object$classes)) {
    return(predict_classes(object, new, lambda, type, if (is.null(newdata)) object$na.action))
  }
  values <- predict_several(object, new, path_places(object, lambda), type)
  one_or_all(stats::napredict(if (is.null(newdata)) object$na.action, values), lambda)
}

# Rows by classes by lambdas, or the likeliest class of each row at each lambda.
predict_classes <- function(path, new, lambda, type, omitted) {
  core <- core_of(path)
  coef <- path$coefficients[, path_places(path, lambda), drop = FALSE]
  link <- type == "link"
  values <- if (length(new$rows)) {
    call_core(
      "predict_several",
      design = new$design,
      family = if (link) builtin_spec("gaussian", NULL, numeric()) else core$spec,
      coef = if (link) matrix(coef, length(core$names)) else coef, backend = row_backend(core),
      scale = enum("response", scales, "type")
    )
  }
  new$names <- new$names %||% seq_len(new$count)
  values <- stats::napredict(omitted, over_rows(values, new, rep(path$classes, ncol(coef))))
  values <- by_class(values, list(rownames(values), path$classes, colnames(coef)), lambda)
  if (type != "class") return(values)
  if (length(lambda) == 1L) return(likeliest(values))
  labels <- apply(values, 3L, function(x) path$classes[max.col(x, "first")])
  matrix(labels, nrow(values), dimnames = dimnames(values)[-2L])
}

summary.pirls_path <- function(object, ...) {
  check_no_more(object, ...)
  columns <- c("nonzero", "deviance", "cv_deviance", "cv_se", "outcome")
  data.frame(lambda = object$lambdas, object[intersect(columns, names(object))])
}

print.pirls_path <- function(x, digits = 4L, ...) {
  check_no_more(x, ..., allowed = print_arguments)
  count <- length(x$lambdas)
  chosen <- c(x$index_min, x$index_1se)
  shown <- sort(unique(c(round(seq(1L, count, length.out = 10L)), chosen)))
  writeLines(c("Call:", deparse(x$call), "", sprintf("%d of %d lambdas:", length(shown), count)))
  print(summary(x)[shown, ], digits = digits, ...)
  writeLines(sprintf(
    "Held-out deviance is least at lambda %.4g, and within one standard error of that at %.4g.",
    x$lambdas[x$index_min], x$lambdas[x$index_1se]
  ))
  invisible(x)
}

plot.pirls_path <- function(x, what = c("coefficients", "cv"), ...) {
  order <- order(x$lambdas)
  lambda <- x$lambdas[order]
  axis <- list(x = lambda, log = if (all(lambda > 0)) "x" else "", xlab = "lambda")
  if (match.arg(what) == "cv") {
    check_validated(x)
    deviance <- x$cv_deviance[order]
    bars <- deviance + outer(x$cv_se[order], c(-1, 1))
    draw_with(graphics::plot, users = list(...), c(axis, list(
      y = deviance, ylim = range(deviance, bars, finite = TRUE), ylab = "Held-out deviance",
      pch = 20L
    )))
    graphics::segments(lambda, bars[, 1L], y1 = bars[, 2L], col = "grey60")
  } else {
    constant <- core_of(x)$constant %||% (rownames(x$coefficients) == "(Intercept)")
    shown <- rowSums(x$coefficients != 0) > 0 & !constant
    curves <- if (any(shown)) t(x$coefficients[shown, order, drop = FALSE]) else 0 * lambda
    draw_with(graphics::matplot, users = list(...), c(axis, list(
      y = curves, type = if (length(lambda) > 1L) "l" else "p", lty = 1L, ylab = "Coefficient"
    )))
  }
  graphics::abline(v = x$lambdas[c(x$index_min, x$index_1se)], lty = "dotted")
  invisible(x)
}
