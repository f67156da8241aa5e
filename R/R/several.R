# What paths and many models share: a column of coefficients for each fit, and predictions.

# What to dispatch on. A formula may be a string, or be named after other arguments.
way_in <- function(x, call) if ("formula" %in% names(call) || is_string(x)) ~1 else x

several_core <- function(design, intercept, spec, settings, offset) {
  new_core(
    spec = spec, settings = settings, intercept = intercept, named = design$named,
    has_offset = !is.null(offset)
  )
}

check_no_intercept <- function(...) {
  if (any(!is.na(pmatch(names(list(...)), "intercept")))) {
    refuse("`intercept` is for a matrix", "write 0 + in the formula to leave the intercept out")
  }
}

with_terms <- function(result, built, design) {
  frame <- built$frame
  result$core$variables <- built$variables
  result$terms <- attr(frame, "terms")
  result$contrasts <- attr(design, "contrasts")
  result$xlevels <- factor_levels(plain_predictors(frame, result$terms))
  result$na.action <- attr(frame, "na.action")
  result
}

# These methods take nothing in `...`, where glmnet's `s` or `newx` would be lost without a word.
check_no_more <- function(object, ..., allowed = NULL) {
  core_of(object)
  given <- names(list(...)) %||% character(...length())
  if (!all(given %in% allowed)) {
    refuse("an argument is not known", sprintf("use those listed in ?%s", class(object)[[1L]]))
  }
}

# R passes these on when it prints a list that holds the object.
print_arguments <- c(
  "quote", "na.print", "print.gap", "right", "max", "width", "useSource", "row.names"
)

# One fit that was asked for gives a vector.
one_or_all <- function(values, asked) {
  if (length(asked) == 1L) stats::setNames(values[, 1L], rownames(values)) else values
}

check_kept_rows <- function(path, core) {
  kept <- path$model %||% core[c("x", "offset")]
  if (!is.null(core$row_marks) && !identical(marks(kept), core$row_marks)) changed()
}

# As from new_inputs(), with the `count` and the `names` of all the rows.
several_inputs <- function(object, newdata, offset) {
  core <- core_of(object)
  by_matrix <- is.null(object$terms)
  if (!is.null(offset) != (by_matrix && !is.null(newdata) && core$has_offset)) {
    refuse(
      sprintf("`offset` is %s", if (is.null(offset)) "missing" else "not wanted"),
      "give it only with a new matrix, and then if there was one in fitting"
    )
  }
  if (is.null(newdata)) check_kept_rows(object, core)
  names <- core[["names"]] %||% rownames(object$coefficients)
  if (by_matrix) return(matrix_inputs(core, names, newdata, offset))
  frame <- if (is.null(newdata)) plain_frame(object$model) else checked_frame(object, newdata)
  c(new_inputs(frame, object$contrasts), list(count = nrow(frame), names = row.names(frame)))
}

# Names are compared if both matrices came with some.
matrix_inputs <- function(core, names, newdata, offset) {
  design <- matrix_design(newdata %||% core[["x"]], core$intercept)
  renamed <- design$named && core$named && !identical(design$names, names)
  if (renamed || ncol(design) != length(names)) {
    refuse("`newdata` does not have the columns of `x`", "give a matrix of them, in their order")
  }
  list(
    rows = seq_len(design$rows), design = design, count = design$rows, names = design$row_names,
    offset = as_numbers(offset, "`offset`", design$rows, design$row_names) %||%
      if (is.null(newdata)) core[["offset"]]
  )
}

# A column of predictions for each of the fits at `places`. One with an aliased or infinite
# coefficient has `limits` to predict from.
predict_several <- function(object, new, places, scale) {
  core <- core_of(object)
  coef <- object$coefficients[, places, drop = FALSE]
  values <- matrix(NA_real_, new$count, ncol(coef), dimnames = list(new$names, colnames(coef)))
  if (!length(new$rows)) return(values)
  predicted <- function(routine, spec, ...) {
    call_core(
      routine, ...,
      design = new$design, family = spec, backend = row_backend(core), offset = new$offset,
      scale = enum(scale, scales, "type")
    )
  }
  limits <- (core$limits %||% vector("list", max(places, 0L)))[places]
  apart <- lengths(limits) > 0L | !is.null(core$params)
  if (!all(apart)) {
    values[new$rows, !apart] <-
      predicted("predict_several", core$spec, coef = coef[, !apart, drop = FALSE])
  }
  undetermined <- logical(length(places))
  for (k in which(apart)) {
    spec <- spec_of_model(core, places[[k]])
    if (is.null(limits[[k]])) {
      values[new$rows, k] <- predicted("predict_several", spec, coef = coef[, k, drop = FALSE])
      next
    }
    result <- predicted("predict_limits", spec, limits = limits[[k]])
    values[new$rows, k] <- result$fit
    undetermined[[k]] <- any(result$undetermined != 0)
  }
  warn_of_undetermined(colnames(coef)[undetermined], inherits(object, "pirls_path"))
  values
}

# The mean of a custom family may depend on each model's own parameters.
spec_of_model <- function(core, place) {
  if (is.null(core$params)) return(core$spec)
  own <- stats::setNames(core$params[, place], rownames(core$params))
  replace(core$spec, "params", list(own[!is.na(own)]))
}

warn_of_undetermined <- function(models, on_path) {
  if (!length(models)) return(invisible())
  warning(warningCondition(
    paste0(
      "the data do not determine some of these means ",
      listing(if (on_path) "at lambda" else "in model", models),
      ", so those predictions take aliased columns as zero and may mislead."
    ),
    models = models, class = c("pirls_warning_undetermined", "pirls_warning")
  ))
}
