# What a fit under separation still determines. Other packages multiply by whole vectors and
# matrices, in which one infinity or NaN spoils everything, so they are given finite stand-ins.

is_separated <- function(fit) any(is.infinite(fit$coefficients))

# The fit with stand-ins for its infinite coefficients, and in each of its covariances. They are
# right for the combinations that is_determined() accepts. One held at a bound is then a constant.
as_finite <- function(fit) {
  infinite <- is.infinite(fit$coefficients)
  if (any(infinite)) fit$coefficients[infinite] <- estimates(fit)$finite[which(infinite)]
  fit$core$finite <- TRUE
  fit
}

# For code that needs them all, the directions, as columns, in which the coefficients can move
# without changing any row that is not separated. The `aliased` ones move too, or else count as
# zero.
free_directions <- function(fit, aliased = TRUE) {
  coefficients <- core_of(fit)$coefficients
  loose <- which(is.infinite(coefficients) | aliased & anyNA(coefficients))
  x <- rbind(dense_design(fit)[diagnose(fit, "weight") != 0, , drop = FALSE], restraint_rows(fit))
  x <- rbind(x[, loose, drop = FALSE], 0)
  decomposition <- qr(x, tol = 1e-10)
  dropped <- decomposition$pivot[seq_along(loose) > decomposition$rank]
  ties <- qr.coef(decomposition, x[, dropped, drop = FALSE])
  norms <- sqrt(colSums(x^2))
  ties[is.na(ties) | abs(ties) * outer(norms, norms[dropped], "/") < 1e-9] <- 0
  ties[cbind(dropped, seq_along(dropped))] <- -1
  directions <- matrix(0, length(coefficients), length(dropped))
  directions[loose, ] <- ties
  directions
}

# For each row of a matrix over all the coefficients, whether the data give that combination one
# finite value.
is_determined <- function(combinations, fit) {
  design <- new_design(list(matrix_block(combinations)), nrow(combinations), NULL, NULL)
  result <- predict_rows(fit, design, NULL, "link")
  replace(is.finite(result$fit), attr(result, "undetermined"), FALSE)
}

check_determined <- function(determined) {
  if (!isTRUE(all(determined))) {
    refuse(
      "separation makes this combination of coefficients infinite, so it has no Wald test",
      "use the likelihood ratio from anova() or drop1(), or firth = TRUE", "data"
    )
  }
}
