# The estimates of a fit with random effects, laid out as lme4's users know them.

fixef.pirls_mixed <- function(object, ...) object$coefficients

ranef.pirls_mixed <- function(object, condVar = TRUE, ...) { # nolint: object_name_linter.
  check_arguments()
  random <- core_of(object)$random
  found <- mixture_of(object, modes = TRUE)
  slopes <- vapply(random$terms, slope_of, "")
  groups <- vapply(random$terms, group_of, "")
  tables <- lapply(stats::setNames(nm = unique(groups)), function(group) {
    own <- stats::setNames(which(groups == group), slopes[groups == group])
    table <- list2DF(lapply(own, function(k) found$modes[[k]]))
    row.names(table) <- make.unique(level_labels(random$coding, group))
    variances <- lapply(own, function(k) array(found$se[[k]]^2, c(1L, 1L, nrow(table))))
    if (length(own) == 1L) variances <- variances[[1L]]
    `attr<-`(table, "postVar", if (as_flag(condVar, "condVar")) variances)
  })
  `class<-`(tables, "pirls_ranef")
}

print.pirls_ranef <- function(x, ...) {
  print(unclass(x), ...)
  invisible(x)
}

as.data.frame.pirls_ranef <- function(x, ...) {
  parts <- Map(unclass(x), names(x), f = function(table, group) {
    part <- data.frame(
      grpvar = group, term = rep(names(table), each = nrow(table)), grp = row.names(table),
      condval = unlist(table, use.names = FALSE)
    )
    variances <- c(unlist(attr(table, "postVar"), use.names = FALSE))
    if (length(variances)) part$condsd <- sqrt(variances)
    part
  })
  do.call(rbind, unname(parts))
}

# A row for each term, and for a Gaussian model's residuals.
spreads_of <- function(fit, level = 0.95) {
  terms <- core_of(fit)$random$terms
  found <- mixture_of(fit, level = level)
  table <- data.frame(
    group = c(vapply(terms, group_of, ""), "Residual"), slope = c(vapply(terms, slope_of, ""), NA),
    sd = c(found$sd, sigma(fit)), lower = nan_to_na(found$ends[1L, ]),
    upper = nan_to_na(found$ends[2L, ]), levels = c(found$observed, nobs(fit))
  )
  if (fit$family$family == "gaussian") table else table[seq_along(terms), ]
}

VarCorr.pirls_mixed <- function(x, sigma = 1, ...) { # nolint: object_name_linter.
  check_arguments()
  if (!missing(sigma)) refuse("`sigma` is not used", "leave it out")
  table <- spreads_of(x)
  terms <- table[!is.na(table$slope), ]
  matrices <- Map(terms$sd, terms$slope, f = function(sd, name) {
    one <- matrix(1, dimnames = list(name, name))
    structure(sd^2 * one, stddev = stats::setNames(sd, name), correlation = one)
  })
  structure(
    stats::setNames(matrices, make.unique(terms$group)),
    sc = sqrt(x$dispersion), useSc = nrow(terms) < nrow(table), class = "pirls_VarCorr"
  )
}

as.data.frame.pirls_VarCorr <- function(x, ...) { # nolint: object_name_linter.
  residual <- attr(x, "useSc")
  sd <- c(vapply(x, attr, 0, "stddev"), if (residual) attr(x, "sc"))
  data.frame(
    grp = c(names(x), if (residual) "Residual"), var1 = c(vapply(x, rownames, ""), NA[residual]),
    var2 = NA_character_, vcov = sd^2, sdcor = sd, row.names = NULL
  )
}

print.pirls_VarCorr <- function(x, digits = 5L, ...) { # nolint: object_name_linter.
  table <- as.data.frame(x)
  print_spreads(table$grp, table$var1, cbind(Std.Dev. = table$sdcor), digits)
  invisible(x)
}

print_spreads <- function(groups, slopes, numbers, digits) {
  shown <- lapply(as.data.frame(numbers), format, digits = digits)
  table <- cbind(Groups = groups, Name = ifelse(is.na(slopes), "", slopes), do.call(cbind, shown))
  print(`rownames<-`(table, character(nrow(table))), quote = FALSE)
}

vcov.pirls_mixed <- function(object, ...) {
  check_arguments(strict = FALSE)
  nan_to_na(object$dispersion * unscaled_covariance(object))
}

summary.pirls_mixed <- function(object, ...) {
  check_arguments()
  se <- sqrt(diag(vcov(object)))
  statistic <- object$coefficients / se
  table <- cbind(object$coefficients, se, statistic, 2 * stats::pnorm(-abs(statistic)))
  colnames(table) <- c("Estimate", "Std. Error", "z value", "Pr(>|z|)")
  structure(
    list(
      coefficients = table, varcor = VarCorr(object), sigma = sigma(object),
      smooths = smooth_tests(object), fit = object
    ),
    class = "summary.pirls_mixed"
  )
}

confint.pirls_mixed <- function(object, parm, level = 0.95, ...) {
  check_arguments()
  if (!is_number(level) || level <= 0 || level >= 1) {
    refuse(sprintf("`level` is %s", deparse1(level)), "give a probability such as 0.95")
  }
  spreads <- spreads_of(object, level)
  fixed <- summary(object)$coefficients
  tails <- (1 + c(-level, level)) / 2
  limits <- fixed[, 1L] + fixed[, 2L] %o% stats::qnorm(tails)
  limits <- rbind(limits, cbind(spreads$lower, spreads$upper))
  names <- ifelse(is.na(spreads$slope), "sigma", sprintf("sd_%s|%s", spreads$slope, spreads$group))
  dimnames(limits) <- list(c(rownames(fixed), names), paste(format(100 * tails, trim = TRUE), "%"))
  if (missing(parm)) limits else limits[parm, , drop = FALSE]
}

# `show` prints the coefficients at some positions.
print_mixed <- function(fit, digits, show) {
  spreads <- spreads_of(fit)
  cat("\nCall:  ", deparse1(fit$call, "\n"), "\n\nRandom effects:\n", sep = "")
  numbers <- as.list(spreads[c("sd", "lower", "upper", "levels")])
  names(numbers) <- c("Std.Dev.", "2.5 %", "97.5 %", "Levels")
  print_spreads(spreads$group, spreads$slope, list2DF(numbers), digits)
  if (any(spreads$sd == 0)) {
    writeLines(strwrap(paste(
      "A variance of zero is a normal outcome: those levels differ no more than chance explains."
    )))
  }
  cat("\nCoefficients:\n")
  shown <- setdiff(seq_along(fit$coefficients), unlist(lapply(fit$core$bases, `[[`, "columns")))
  if (length(shown)) show(shown) else cat("(none)\n")
  if (!is.null(fit$core$bases)) cat("\n")
  print_additions(smooth_tests(fit), character())
  kind <- if (mixture_of(fit)$restricted) "Restricted log-likelihood" else "Log-likelihood"
  writeLines(c(
    "",
    sprintf(
      "%s%s: %s, AIC: %s, rows: %.0f", kind, if (is_linear(fit)) "" else " (Laplace)",
      format(fit$core$loglik, digits = digits + 2L), format(fit$aic, digits = digits + 2L),
      nobs(fit)
    ),
    if (fit$dispersion != 1 && fit$family$family != "gaussian") {
      paste("Dispersion:", format(fit$dispersion, digits = digits))
    },
    if (!is.null(fit[["theta"]])) paste("Theta:", format(fit$theta, digits = digits)),
    if (!is.null(fit$na.action)) sprintf("(%s)", stats::naprint(fit$na.action)),
    if (fit$outcome != "converged") strwrap(paste("Outcome:", outcome_text(fit)))
  ))
}

print.pirls_mixed <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_mixed(x, digits, function(shown) print(x$coefficients[shown], digits = digits))
  invisible(x)
}

print.summary.pirls_mixed <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_mixed(x$fit, digits, function(shown) {
    stats::printCoefmat(x$coefficients[shown, , drop = FALSE], digits = digits, ...)
  })
  invisible(x)
}
