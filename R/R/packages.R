# What other packages need beyond their glm methods. NAMESPACE registers these as each one loads.

# broom warns of any subclass of glm that it has not been told about.
broom_pirls <- function(x, ...) {
  withCallingHandlers(NextMethod(), warning = function(w) {
    if (grepl("not maintained by the broom team", conditionMessage(w), fixed = TRUE)) {
      invokeRestart("muffleWarning")
    }
  })
}

# sandwich scales by rank + df.residual, which under a penalty is not the number of rows.
bread_pirls <- function(x, ...) NextMethod() * nobs(x) / (x$rank + x$df.residual)

# emmeans knows R's links by name, and takes any other as functions. It can leave out a mean that
# involves an infinite coefficient if that is marked as not estimable.
emm_basis_pirls <- function(object, trms, xlev, grid, ...) {
  basis <- utils::getS3method("emm_basis", "lm", envir = asNamespace("emmeans"))(
    object, trms, xlev, grid, ...
  )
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
