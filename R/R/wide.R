# Fits to a sparse matrix, and those of the iterative solver, which hold no covariance.

solvers <- c("auto", "direct", "iterative")

# So many standard errors are worked out without being named.
few_columns <- 16L

is_iterative <- function(fit) !is.null(.subset2(fit, "core")$wide)

# The columns of the blocks that are too many to print.
wide_columns <- function(design) {
  widths <- vapply(design$blocks, `[[`, 0, "width")
  which(rep(widths >= 256, widths))
}

asks_for_all <- function(fit, columns) length(columns) >= sum(!is.na(fit$coefficients))

# Those of the `columns` that are solved for. Asking for all names none.
solved_columns <- function(fit, columns) {
  if (!asks_for_all(fit, columns)) return(columns)
  others <- columns[!columns %in% large_columns(fit)]
  if (length(others) <= few_columns) others else integer()
}

check_named <- function(fit, columns) {
  if (length(columns) > few_columns && asks_for_all(fit, columns)) {
    refuse(
      sprintf(
        "the fit was made by the iterative solver, so each of its %s columns would take a solve",
        counted(length(columns))
      ),
      "name some in vcov(fit, columns = ...), or fit with solver = \"direct\"", "limit"
    )
  }
}

iterative_note <- function(fit) {
  if (!is_iterative(fit)) return(NULL)
  paste0(
    "Fitted by conjugate gradients. Standard errors for every column would cost more than the ",
    "fit, so they are computed on request: name columns in vcov(fit, columns = ...) or confint().",
    if (is.na(fit$edf)) {
      " So are the degrees of freedom, by summary()."
    } else if (is.na(core_of(fit)$df_loglik)) {
      " The effective degrees of freedom are an estimate, too rough for an AIC."
    }
  )
}

# A fit to a sparse matrix leaves its degrees of freedom under a penalty until they are needed.
with_edf <- function(fit) {
  if (!is_iterative(fit) || !is.na(fit$edf)) return(fit)
  result <- on_rows("edf", fit, inputs_of(fit))
  shared <- c("edf", "dispersion", "pearson_dispersion")
  fit[shared] <- result[shared]
  fit[c("aic", "df.residual")] <- list(nan_to_na(result$aic), result$df_residual)
  shared <- c("bytes", "df_loglik", "df_test", "dispersion")
  fit$core[shared] <- result[shared]
  follow_r_conventions(fit)
}

df.residual.pirls_sparse <- function(object, ...) {
  check_arguments()
  with_edf(object)$df.residual
}

# What pirls_fit() returns for a sparse matrix. It holds that, and nothing else by row.
fit_sparse <- function(call, x, y, weights, start, offset, family, control, intercept, singular,
                       penalty, home) {
  design <- as_design(x, sparse = TRUE)
  design$defers_edf <- TRUE
  design$named <- !is.null(colnames(x))
  check_row_order(rownames(as.array(y)), design$row_names, "the response")
  fit <- fit_design(
    design, y, weights, offset, as_family(family, home), as_settings(control), intercept, start,
    as_restraints(design, penalty)
  )
  check_singular(fit, singular)
  warn_of_outcome(fit)
  warn_of_ties(fit)
  fit$call <- call
  `class<-`(fit, c("pirls_sparse", "pirls"))
}

predict.pirls_sparse <- function(object, newdata = NULL, type = c("link", "response"), ...,
                                 offset = NULL) {
  check_arguments()
  type <- one_of(type, "type")
  inputs <- inputs_of(object)
  if (is.null(newdata) && is.null(offset)) return(fitted_on(object, type))
  design <- if (is.null(newdata)) inputs$design else as_design(newdata, sparse = TRUE)
  named <- inputs$design$named && !is.null(colnames(newdata))
  if (named && !identical(design$names, inputs$design$names)) {
    refuse("`newdata` has other columns than were fitted", "give those, in the same order", "data")
  }
  if (is.null(offset) && !is.null(inputs$response$offset)) {
    refuse("the fit has an offset", "give that of the new rows as `offset`")
  }
  if (!is.null(offset)) offset <- offset_for(offset, design$row_names %||% seq_len(design$rows))
  stats::setNames(predict_rows(object, design, offset, type)$fit, design$row_names)
}
