# What other packages need beyond their glm methods. NAMESPACE registers these as each one loads.

# broom warns of any subclass of glm that it has not been told about.
without_subclass_warning <- function(result) {
  withCallingHandlers(result, warning = function(w) {
    if (grepl("not maintained by the broom team", conditionMessage(w), fixed = TRUE)) {
      invokeRestart("muffleWarning")
    }
  })
}

broom_pirls <- function(x, ...) without_subclass_warning(NextMethod())

# broom takes a row whose `weights` is zero to be absent from influence(), but separated rows have
# a working weight of zero and are there.
augment_pirls <- function(x, ...) {
  if (x$outcome != "converged") x$weights <- x$prior.weights
  method <- utils::getS3method("augment", "glm", envir = asNamespace("broom"))
  without_subclass_warning(method(x, ...))
}

# sandwich scales by rank + df.residual, which under a penalty is not the number of rows.
bread_pirls <- function(x, ...) {
  bread <- held_as_known(NextMethod(), x) * nobs(x) / (x$rank + x$df.residual)
  infinite <- is.infinite(x$coefficients[!is.na(x$coefficients)])
  if (!any(infinite)) return(bread)
  # A column that only separated rows have is tied to no other, so its NaN need not spread.
  apart <- which(infinite & colSums(sandwich::estfun(x) != 0, na.rm = TRUE) == 0)
  bread[apart, ] <- bread[, apart] <- 0
  replace(bread, cbind(apart, apart), NaN)
}

# emmeans knows R's links by name, and takes any other as functions. It can leave out a mean that
# involves an infinite coefficient if that is marked as not estimable.
emm_basis_pirls <- function(object, trms, xlev, grid, ...) {
  basis <- utils::getS3method("emm_basis", "lm", envir = asNamespace("emmeans"))(
    object, trms, xlev, grid, ...
  )
  basis$V <- held_as_known(basis$V, object) # nolint: object_name_linter.
  if (inherits(object$family, "pirls_family")) {
    basis$dfargs$df <- core_of(object)$df_test
    if (object$family$link %in% c("custom", "loglog")) {
      basis$misc$tran <- c(
        object$family[c("linkfun", "linkinv", "mu.eta", "valideta")], name = object$family$link
      )
    }
  }
  infinite <- is.infinite(basis$bhat)
  if (any(infinite)) {
    finite <- !infinite[!is.na(basis$bhat)]
    directions <- cbind(if (anyNA(basis$bhat)) basis$nbasis, diag(length(infinite))[, infinite])
    basis$nbasis <- qr.Q(qr(directions))
    basis$V <- basis$V[finite, finite, drop = FALSE] # nolint: object_name_linter.
    basis$bhat[infinite] <- NA
  }
  basis
}
