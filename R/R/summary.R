# What a fit says about its coefficients and its likelihood.

# The inverse of X'WX + S at some `columns`, NaN where a coefficient is not finite.
unscaled_covariance <- function(fit, columns = seq_along(core$coefficients)) {
  core <- core_of(fit)
  check_covariance_size(fit, columns)
  names <- names(core$coefficients)[columns]
  finite <- isTRUE(core$finite)
  inverse <- matrix(0, 0L, 0L)
  if (length(columns)) {
    kind <- enum(if (finite) "finite" else "unscaled", covariances, "kind")
    inverse <- if (is_iterative(fit)) {
      on_rows("covariance", fit, inputs_of(fit), kind = kind, columns = columns)
    } else {
      call_core("covariance", fit = core$bytes, kind = kind, columns = columns)
    }
  }
  dimnames(inverse) <- list(names, names)
  if (finite) held_as_known(inverse, fit) else inverse
}

check_covariance_size <- function(fit, columns) {
  if (is_iterative(fit)) check_named(fit, columns)
  size <- length(columns)
  check_matrix_size(fit, "a covariance", size, size, "name some in vcov(fit, columns = ...)")
}

estimates <- function(fit) call_core("estimates", fit = core_of(fit)$bytes)

# The covariance that with_covariance() has chosen.
chosen_covariance <- function(fit, columns) {
  sandwich_covariance(fit, columns) %||% (fit$dispersion * unscaled_covariance(fit, columns))
}

# The roots of its diagonal.
standard_errors <- function(fit, columns = seq_along(fit$coefficients)) {
  if (has_large_term(fit) && !is_iterative(fit) && is.null(core_of(fit)$sandwich)) {
    return(rescale_se(estimates(fit)$se[columns], fit))
  }
  covered <- covered_columns(fit, columns)
  sqrt(diag(chosen_covariance(fit, covered), names = FALSE))[match(columns, covered)]
}

vcov.pirls <- function(object, complete = TRUE, dispersion = NULL, type = NULL, cluster = NULL,
                       ..., columns = NULL) {
  check_arguments()
  complete <- as_flag(complete, "complete")
  object <- with_covariance(object, type, cluster, dispersion)
  at <- coefficient_positions(columns %||% TRUE, object, "columns")
  aliased <- is.na(object$coefficients[at])
  covariance <- chosen_covariance(object, if (complete) at else at[!aliased])
  if (complete && any(aliased)) covariance[aliased, ] <- covariance[, aliased] <- NA
  covariance
}

two_sided <- function(statistic, df) {
  2 * stats::pt(abs(statistic), replace(df, df <= 0, NaN), lower.tail = FALSE)
}

# Half the width of a Wald interval, in standard errors.
wald_reach <- function(fit, level) {
  if (!is_number(level) || level <= 0 || level >= 1) {
    refuse(sprintf("`level` is %s", deparse1(level)), "give a probability such as 0.95")
  }
  stats::qt((1 + level) / 2, core_of(fit)$df_test)
}

coefficient_table <- function(estimate, se, df) {
  statistic <- estimate / se
  p <- two_sided(statistic, df)
  letter <- if (is.finite(df)) "t" else "z"
  matrix(c(estimate, se, statistic, p), ncol = 4L, dimnames = list(
    names(estimate), c("Estimate", "Std. Error", sprintf(c("%s value", "Pr(>|%s|)"), letter))
  ))
}

summary.pirls <- function(object, dispersion = NULL, correlation = FALSE, symbolic.cor = FALSE,
                          type = NULL, cluster = NULL, ...) {
  check_arguments()
  object <- with_covariance(with_edf(object), type, cluster, dispersion)
  df <- core_of(object)$df_test
  dispersion <- object$dispersion
  aliased <- is.na(object$coefficients)
  known <- which(!unname(aliased))
  covered <- covered_columns(object, known)
  robust <- sandwich_covariance(object, covered)
  if (is_iterative(object)) {
    unscaled <- unscaled_covariance(object, covered)
    scaled <- robust %||% (dispersion * unscaled)
    se <- sqrt(diag(scaled, names = FALSE))[match(known, covered)]
  } else if (has_large_term(object)) {
    unscaled <- deferred_covariance(object, known, 1)
    scaled <- robust %||% deferred_covariance(object, known, dispersion)
    se <- sqrt(diag(robust %||% diag(0)))[match(known, covered)]
    if (is.null(robust)) se <- standard_errors(object, known)
  } else {
    unscaled <- unscaled_covariance(object, known)
    scaled <- robust %||% (dispersion * unscaled)
    se <- sqrt(diag(scaled))
  }
  shared <- c(
    "call", "terms", "family", "deviance", "aic", "contrasts", "df.residual", "null.deviance",
    "df.null", "iter", "na.action", "theta", "SE.theta", "twologlik"
  )
  result <- c(.subset(object, intersect(shared, names(object))), list(
    deviance.resid = residuals(object),
    coefficients = coefficient_table(object$coefficients[known], se, df),
    aliased = aliased, dispersion = dispersion,
    df = c(object$rank, object$df.residual, length(aliased)),
    cov.unscaled = unscaled, cov.scaled = scaled, notes = notes(object)
  ))
  result$smooths <- smooth_tests(object)
  result$hidden <- hidden_columns(object)
  if (correlation && object$rank > 0L) {
    basis <- robust %||% unscaled
    result$correlation <- basis / tcrossprod(sqrt(diag(basis)))
    result$symbolic.cor <- symbolic.cor
  }
  structure(result, class = c("summary.pirls", "summary.glm"))
}

deferred_covariance <- function(fit, known, dispersion) {
  core <- core_of(fit)[c("version", "bytes", "coefficients", "eliminated")]
  lazy_square("covariance", names(fit$coefficients)[known], core = core, dispersion = dispersion,
              coefficients = fit$coefficients)
}

# What glm's printed output has no place for.
notes <- function(fit) {
  c(
    large_note(fit), iterative_note(fit),
    sprintf("Theta: %.5g, with standard error %.3g", fit$theta, fit$SE.theta),
    if (!is.null(fit$penalty)) sprintf("Effective degrees of freedom: %.4g", fit$edf),
    sprintf("%s criterion: %.7g", names(fit$criterion), fit$criterion),
    if (core_of(fit)$settings$firth) "The estimates are under Firth's penalty.",
    sprintf("Held at a bound: %s", listing("column", names(which(fit$at_bound != 0L)))),
    sprintf(
      "Tied to an aliased column, so not determined by the data: %s",
      listing("column", fit[["tied"]])
    ),
    sprintf("Standard errors are from the %s sandwich.", core_of(fit)$sandwich$kind),
    if (has_large_term(fit) && !is_iterative(fit) &&
          !length(covered_columns(fit, large_columns(fit)))) {
      "For those of the large factor, name some in vcov(fit, columns = ...)."
    },
    if (core_of(fit)$observed && !is_joint(fit)) "Standard errors use the observed curvature.",
    if (fit$outcome != "converged") paste("Outcome:", outcome_text(fit))
  )
}

# A smooth is printed as one line, in place of its coefficients. A large factor shows its first few.
hidden_columns <- function(fit) {
  columns <- unlist(lapply(core_of(fit)$bases, function(basis) basis$columns))
  columns <- c(columns, large_columns(fit)[-seq_len(shown_levels)])
  if (length(columns)) replace(logical(length(fit$coefficients)), columns, TRUE)
}

shown_levels <- 3L

large_note <- function(fit) {
  rest <- fit$coefficients[large_columns(fit)[-seq_len(shown_levels)]]
  if (!length(rest)) return(NULL)
  counts <- c(aliased = sum(is.na(rest)), infinite = sum(is.infinite(rest)))
  kinds <- paste(counted(counts), names(counts))[counts > 0L]
  sprintf(
    "Not shown: %s more coefficients, %s to %s%s. coef() has them all.",
    counted(length(rest)), names(rest)[[1L]], names(rest)[[length(rest)]],
    if (length(kinds)) sprintf(" (%s)", toString(kinds)) else ""
  )
}

print_additions <- function(smooths, notes) {
  if (!is.null(smooths)) {
    writeLines("Smooth terms:")
    for (p in intersect("p-value", names(smooths))) smooths[[p]] <- format.pval(smooths[[p]], 3L)
    print(smooths, digits = 4L)
  }
  writeLines(strwrap(notes, exdent = 2L))
}

print.pirls <- function(x, ...) {
  check_arguments(strict = FALSE)
  shown <- x
  hidden <- hidden_columns(x)
  if (any(hidden)) shown$coefficients <- x$coefficients[!hidden]
  shown$df.residual <- round(x$df.residual, 2L)
  utils::getS3method("print", "glm")(shown, ...)
  print_additions(smooth_table(x), notes(x))
  invisible(x)
}

print.summary.pirls <- function(x, ...) {
  check_arguments(strict = FALSE)
  shown <- x
  class(shown) <- "summary.glm"
  if (any(x$hidden)) {
    shown$coefficients <- x$coefficients[!x$hidden[!x$aliased], , drop = FALSE]
    shown$aliased <- x$aliased[!x$hidden]
    if (!is.null(x$correlation)) {
      kept <- intersect(rownames(shown$coefficients), rownames(x$correlation))
      shown$correlation <- x$correlation[kept, kept, drop = FALSE]
    }
  }
  # printCoefmat() leaves the estimates blank if it is told to round them and none is finite.
  finite <- any(is.finite(shown$coefficients[, 1L]))
  if (finite) print(shown, ...) else print(shown, ..., cs.ind = integer())
  print_additions(x$smooths, x$notes)
  invisible(x)
}

# As for glm(), BIC() counts the rows of weight zero although nobs() does not.
logLik.pirls <- function(object, ...) {
  check_arguments()
  check_od_test(object, parent.frame())
  core <- core_of(with_edf(object))
  structure(core$loglik, nobs = core$rows, df = core$df_loglik, class = "logLik")
}

nobs.pirls <- function(object, use.fallback = FALSE, ...) {
  check_arguments()
  core_of(object)$observations
}

# As for MASS::glm.nb(), an estimated theta is not counted here.
extractAIC.pirls <- function(fit, scale = 0, k = 2, ...) {
  check_arguments()
  fit <- with_edf(fit)
  uncounted <- fit$edf + !is.null(fit[["theta"]])
  c(fit$edf, fit$aic - 2 * uncounted + k * fit$edf)
}
