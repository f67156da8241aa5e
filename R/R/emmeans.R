# What emmeans needs beyond its glm methods.

# Unless the model frame holds the bare variables, emmeans finds the data again by name.
recover_data_pirls <- function(object, ..., data = NULL) {
  variables <- as.list(attr(stats::delete.response(object$terms), "variables"))[-1L]
  if (is.null(data) && !all(vapply(variables, is.name, NA))) object <- with_own_data(object)
  frame <- model.frame(object)
  if (!is.null(core_of(object)$bases)) object$terms <- unsmoothed_terms(object$terms)
  inherited("recover_data", object, "emmeans")(object, frame = frame, data = data, ...)
}

# The terms with each smooth replaced by its covariates, crossed. emmeans would take the arguments
# of s() for variables, and a factor inside it for a number. The power that crosses them also tells
# it that they are not in the model frame.
unsmoothed_terms <- function(terms) {
  recipes <- as.list(attr(terms, "predvars"))[-1L]
  names(recipes) <- vapply(as.list(attr(terms, "variables"))[-1L], deparse1, "")
  unsmoothed <- function(expr) {
    if (!is.call(expr)) return(expr)
    recipe <- recipes[[deparse1(expr)]]
    covariates <- lapply(names(recipe_in(recipe)$extent), str2lang)
    if (length(covariates)) {
      sum <- Reduce(function(a, b) call("+", a, b), covariates)
      return(call("^", call("(", sum), length(covariates) + 1))
    }
    if (is.null(recipe)) as.call(c(expr[[1L]], lapply(as.list(expr)[-1L], unsmoothed))) else expr
  }
  plain <- stats::terms(stats::as.formula(unsmoothed(stats::formula(terms)), environment(terms)))
  variables <- as.list(attr(plain, "variables"))[-1L]
  predvars <- lapply(variables, function(variable) recipes[[deparse1(variable)]] %||% variable)
  structure(plain, predvars = as.call(c(quote(list), predvars)))
}

# emmeans knows R's links by name, and takes any other as functions. It gives `...` to a function
# `vcov.`, and its own `exclude` names levels.
emm_basis_pirls <- function(object, trms, xlev, grid, ..., cluster = NULL, dispersion = NULL,
                            exclude = NULL) {
  check_arguments(strict = FALSE)
  check_matrix_size(
    object, "emmeans needs the model matrix, and one", core_of(object)$rows,
    length(object$coefficients), "use predict() with se.fit = TRUE on the rows of interest"
  )
  given <- list(...)[["vcov."]]
  check_one_covariance(given, dispersion %||% if (!is.function(given)) cluster)
  finite <- as_finite(with_covariance(object, NULL, if (is.null(given)) cluster, dispersion))
  if (!is.null(core_of(object)$bases)) trms <- stats::delete.response(object$terms)
  method <- inherited("emm_basis", object, "emmeans")
  more <- list(...)
  if (!is.null(given)) more[["cluster"]] <- cluster
  more[["vcov."]] <- in_coefficient_order(given, object)
  basis <- do.call(method, c(alist(finite, trms, xlev, grid), more))
  if (is.character(exclude) && !all(exclude %in% unlist(lapply(grid, as.character)))) {
    basis$X[, excluded_columns(object, exclude)] <- 0
  }
  if (inherits(object$family, "pirls_family") || !is.null(dispersion)) {
    basis$dfargs$df <- core_of(finite)$df_test
  }
  if (object$family$link %in% c("custom", "loglog")) {
    basis$misc$tran <- c(
      object$family[c("linkfun", "linkinv", "mu.eta", "valideta")], name = object$family$link
    )
  }
  if (is_separated(object)) basis <- without_infinite_means(basis, object)
  with_enough_digits(basis, finite, is.null(given %||% cluster))
}

# Where products with the covariance would cancel, the basis is changed to one in which that is
# the identity. The triangle of the fit's QR decomposition does this for its `own` covariance.
with_enough_digits <- function(basis, fit, own) {
  known <- !is.na(basis$bhat)
  terms <- abs(basis$X[, known, drop = FALSE]) %*% sqrt(abs(diag(basis$V)))
  variances <- rowSums(basis$X[, known, drop = FALSE] %*% basis$V * basis$X[, known, drop = FALSE])
  if (!any(terms^2 * .Machine$double.eps > 1e-6 * abs(variances), na.rm = TRUE)) return(basis)
  if (!own || !all(known) || fit$outcome != "converged" || core_of(fit)$observed) {
    check_digits(fit, "predict() with se.fit = TRUE")
    return(basis)
  }
  root <- triangle(fit)
  basis$X[] <- t(backsolve(root, t(basis$X), transpose = TRUE))
  basis$bhat[] <- root %*% basis$bhat
  basis$V[] <- diag(fit$dispersion, ncol(root))
  basis
}

# emmeans gives no value for a mean or contrast that has a part along `nbasis`.
without_infinite_means <- function(basis, object) {
  # A matrix from the user has NaN where the stand-ins are needed.
  unknown <- which(!is.na(basis$bhat))[is.na(diag(basis$V))]
  directions <- cbind(free_directions(object), diag(length(basis$bhat))[, unknown])
  span <- qr(directions)
  basis$V[is.na(basis$V)] <- 0
  # Its test is relative to the length of a whole row, which a column of dates would swamp.
  basis$nbasis <- qr.Q(span)[, seq_len(span$rank), drop = FALSE] * max(abs(basis$X), 1)
  basis
}
