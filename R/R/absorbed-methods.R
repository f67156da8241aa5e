# The methods of a fit with absorbed effects.

pirls_effects <- function(object, ...) {
  check_arguments()
  if (!inherits(object, "pirls_absorbed")) {
    refuse("the fit has no absorbed effects", "list factors after a bar, as in y ~ x | a + b")
  }
  known <- core_of(object)$effects
  values <- call_core("effects", fit = object$core$bytes)$effects
  Map(known$terms, known$cells, values, f = function(term, cells, values) {
    numbers <- seq_along(values)
    labels <- list()
    for (k in rev(seq_along(cells))) {
      levels <- known$levels[[term[[k + 1L]]]]
      keys <- cells[[k]][numbers]
      labels <- c(list(levels[keys %% length(levels) + 1]), labels)
      numbers <- keys %/% length(levels) + 1
    }
    labels <- c(list(known$levels[[term[[1L]]]][numbers]), labels)
    stats::setNames(nan_to_na(values), do.call(paste, c(labels, sep = "_")))
  })
}

# A formula's terms are the ways, and the variables of an interaction are crossed.
cluster_ways <- function(fit, cluster) {
  if (!inherits(cluster, "formula")) return(if (is.list(cluster)) cluster else list(cluster))
  terms <- operands(cluster[[length(cluster)]], "+")
  lapply(stats::setNames(terms, vapply(terms, deparse1, "")), function(term) {
    parts <- lapply(operands(term, c(":", "^")), function(expr) {
      evaluated(expr, eval(expr, fit$data, environment(cluster)))
    })
    if (length(parts) == 1L) return(parts[[1L]])
    names(parts) <- seq_along(parts)
    coded <- coded_effects(parts, list(all = names(parts)))$blocks$all$values
    replace(coded, !stats::complete.cases(parts), NA)
  })
}

# Labels for all the rows of the data, or else for the fitted ones.
cluster_codes <- function(labels, core, of_data) {
  design <- core$inputs$design
  named <- if (!of_data) in_order_of(labels, design$row_names, "cluster")
  is_whole <- length(labels) == core$data_rows && (of_data || length(labels) != core$rows)
  labels <- named %||% if (is_whole) labels[core$positions] else labels
  as_groups(labels, "cluster", design)
}

names_as_formula <- function(cluster, data) {
  are_names <- is.character(cluster) && length(cluster) <= 8L && all(cluster %in% names(data))
  if (are_names) stats::reformulate(sprintf("`%s`", cluster)) else cluster
}

# The `matrix`, the `df` of its tests, and `notes` on how it was made.
absorbed_covariance <- function(fit, type, cluster, small_sample) {
  core <- core_of(fit)
  enum(small_sample, adjustments, "small_sample")
  if (!is.null(cluster) && !is.null(type)) refuse("`type` is not for clusters", "leave it out")
  if (is.null(type) && is.null(cluster) || !length(fit$coefficients)) {
    factor <- if (small_sample == "fixest" && is.infinite(core$df_test)) core$small_sample else 1
    return(list(matrix = factor * fit$dispersion * unscaled_covariance(fit), df = core$df_test))
  }
  cluster <- names_as_formula(cluster, fit$data)
  ways <- if (!is.null(cluster)) cluster_ways(fit, cluster)
  codes <- lapply(ways, cluster_codes, core, inherits(cluster, "formula"))
  columns <- seq_along(fit$coefficients)
  found <- core_sandwich(fit, core$inputs, type %||% "clustered", codes, small_sample, columns)
  kind <- type %||% paste("clustered by", toString(names(ways) %||% "labels"))
  c(found, list(notes = sandwich_notes(found, kind, sub("auto", "fixest", small_sample))))
}

sandwich_notes <- function(found, kind, adjustment) {
  if (kind == "HC0") adjustment <- "none"
  if (adjustment == "fixest") {
    counts <- c(K = found$parameters, G = found$clusters)
    counts <- sprintf("%s = %.0f", names(counts), counts)[is.finite(counts)]
    adjustment <- sprintf("%.5g, as in fixest (%s)", found$factor, toString(counts))
  }
  c(
    paste("Standard errors:", kind), paste("Small-sample factor:", adjustment),
    if (found$indefinite) "The covariance is indefinite"
  )
}

vcov.pirls_absorbed <- function(object, type = NULL, cluster = NULL, small_sample = "auto", ...) {
  check_arguments(strict = FALSE)
  found <- absorbed_covariance(object, type, cluster, small_sample)
  own_df <- if (!is.null(cluster) && !identical(found$df, core_of(object)$df_test)) found$df
  structure(nan_to_na(found$matrix), df = own_df)
}

summary.pirls_absorbed <- function(object, type = NULL, cluster = NULL, small_sample = "auto",
                                   ...) {
  check_arguments()
  found <- absorbed_covariance(object, type, cluster, small_sample)
  variances <- diag(found$matrix)
  se <- nan_to_na(sqrt(replace(variances, which(variances < 0), NA)))
  statistic <- object$coefficients / se
  table <- cbind(object$coefficients, se, statistic, 2 * stats::pt(-abs(statistic), found$df))
  letter <- if (is.finite(found$df)) "t" else "z"
  colnames(table) <- c("Estimate", "Std. Error", sprintf(c("%s value", "Pr(>|%s|)"), letter))
  structure(
    list(
      coefficients = table, df = found$df, notes = found$notes, fit = object,
      smooths = (if (is.null(type) && is.null(cluster)) smooth_tests else smooth_table)(object)
    ),
    class = "summary.pirls_absorbed"
  )
}

confint.pirls_absorbed <- function(object, parm, level = 0.95, ...) {
  absorbed_limits(summary(object, ...), parm, level)
}

absorbed_limits <- function(found, parm, level) {
  if (!is_number(level) || level <= 0 || level >= 1) {
    refuse(sprintf("`level` is %s", deparse1(level)), "give a probability such as 0.95")
  }
  table <- if (missing(parm)) found$coefficients else found$coefficients[parm, , drop = FALSE]
  tails <- (1 + c(-level, level)) / 2
  limits <- table[, 1L] + table[, 2L] %o% stats::qt(tails, found$df)
  `dimnames<-`(limits, list(rownames(table), paste(format(100 * tails, trim = TRUE), "%")))
}

print_absorbed <- function(fit, digits, show, notes = NULL, smooths = smooth_table(fit)) {
  about <- fit$absorbed
  cat("\nCall:  ", deparse1(fit$call, "\n"), "\n\nCoefficients:\n", sep = "")
  shown <- which(!hidden_columns(fit) %||% logical(length(fit$coefficients)))
  if (length(shown)) show(shown) else cat("(none)\n")
  print_additions(smooths, character())
  writeLines(c(
    "", notes,
    paste("Absorbed effects:", toString(sprintf("%s (%d)", names(about$levels), about$levels))),
    toString(c(
      sprintf("Their rank: %.0f", about$rank),
      if (sum(!endsWith(names(about$levels), "]]")) > 1L) {
        sprintf("connected components: %.0f", about$components)
      },
      sprintf("singletons: %.0f", about$singletons)
    )),
    sprintf("Observations: %.0f, of which %.0f are kept", stats::nobs(fit), about$kept_rows),
    sprintf(
      "Residual deviance: %s on %.0f degrees of freedom, dispersion: %s, AIC: %s",
      format(fit$deviance, digits = digits + 1L), fit$df.residual,
      format(fit$dispersion, digits = digits), format(fit$aic, digits = digits + 1L)
    ),
    if (!is.null(fit[["theta"]])) paste("Theta:", format(fit$theta, digits = digits)),
    if (!is.null(fit$na.action)) sprintf("(%s)", stats::naprint(fit$na.action)),
    if (fit$outcome != "converged") strwrap(paste("Outcome:", outcome_text(fit)))
  ))
}

print.pirls_absorbed <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  print_absorbed(x, digits, function(shown) print(x$coefficients[shown], digits = digits))
  invisible(x)
}

print.summary.pirls_absorbed <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  show <- function(shown) {
    stats::printCoefmat(x$coefficients[shown, , drop = FALSE], digits = digits, ...)
  }
  tests <- if (is.finite(x$df)) sprintf("t tests on %.0f degrees of freedom", x$df)
  print_absorbed(x$fit, digits, show, c(x$notes, tests), x$smooths)
  invisible(x)
}

predict.pirls_absorbed <- function(object, newdata = NULL, type = c("link", "response"), ...) {
  check_arguments()
  type <- one_of(type, "type")
  core <- core_of(object)
  if (is.null(newdata)) {
    inputs <- core$inputs
    values <- predict_rows(object, inputs$design, inputs$response$offset, type)$fit
    return(stats::napredict(object$na.action, by_row(nan_to_na(values), inputs)))
  }
  newdata <- as_data(newdata, "newdata")
  read <- absorbed_variables(core$effects$terms)
  for (name in setdiff(read, names(newdata))) {
    refuse("`newdata` lacks this absorbed variable", "add it", "data", column = name)
  }
  variables <- as.list(newdata)[read]
  frame <- checked_frame(object, if (is.list(newdata)) as.data.frame(newdata, optional = TRUE))
  values <- stats::setNames(rep(NA_real_, nrow(frame)), attr(frame, "row.names"))
  new <- new_inputs(frame, object$contrasts)
  if (is.null(new)) return(values)
  variables <- lapply(variables, `[`, new$rows)
  blocks <- coded_effects(variables, core$effects$terms, core$effects)$blocks
  result <- predict_rows(object, with_effects(new$design, blocks), new$offset, type)
  open <- intersect(attr(result, "undetermined"), which(stats::complete.cases(variables)))
  if (length(open)) {
    rows <- names(values)[new$rows[open]]
    warning(warningCondition(
      sprintf(
        "the data do not determine the mean of %s, as for a new level, so it is NA",
        listing("row", rows)
      ),
      rows = rows, class = c("pirls_warning_undetermined", "pirls_warning")
    ))
  }
  replace(values, new$rows, nan_to_na(result$fit))
}

fitted.pirls_absorbed <- function(object, ...) predict(object, type = "response")

residuals.pirls_absorbed <- function(object,
                                     type = c("deviance", "pearson", "working", "response"), ...) {
  check_arguments()
  type <- one_of(type, "type")
  stats::naresid(object$na.action, diagnose(object, type, core_of(object)$inputs))
}

weights.pirls_absorbed <- function(object, ...) {
  check_arguments()
  inputs <- core_of(object)$inputs
  prior <- inputs$response$weights %||% rep(1, inputs$design$rows)
  stats::naresid(object$na.action, by_row(prior, inputs))
}

nobs.pirls_absorbed <- function(object, ...) core_of(object)$observations

logLik.pirls_absorbed <- function(object, ...) {
  core <- core_of(object)
  structure(core$loglik, nobs = core$observations, df = core$df_loglik, class = "logLik")
}

formula.pirls_absorbed <- function(x, ...) x$formula
family.pirls_absorbed <- function(object, ...) object$family
sigma.pirls_absorbed <- function(object, ...) sqrt(object$deviance / object$df.residual)

coeftest_absorbed <- function(x, vcov. = NULL, df = NULL, ...) { # nolint: object_name_linter.
  given <- if (is.function(vcov.)) vcov.(x, ...) else vcov.
  df <- df %||% attr(given, "df", exact = TRUE) %||% core_of(x)$df_test
  lmtest::coeftest.default(x, given, df, ...)
}

# The dots choose the covariance, as in summary().
# nolint start: object_name_linter.
tidy_absorbed <- function(x, conf.int = FALSE, conf.level = 0.95, exponentiate = FALSE, ...) {
  # nolint end
  found <- summary(x, ...)
  table <- data.frame(as.character(names(x$coefficients)), found$coefficients, row.names = NULL)
  names(table) <- c("term", "estimate", "std.error", "statistic", "p.value")
  if (as_flag(conf.int, "conf.int")) {
    table[c("conf.low", "conf.high")] <- as.data.frame(absorbed_limits(found, level = conf.level))
  }
  scaled <- intersect(c("estimate", "conf.low", "conf.high"), names(table))
  if (as_flag(exponentiate, "exponentiate")) table[scaled] <- exp(table[scaled])
  as_tibble(table)
}

# The two sides of the bar are updated apart, and a new formula without one keeps the effects.
update.pirls_absorbed <- function(object, formula., ...) { # nolint: object_name_linter.
  if (!missing(formula.)) {
    new <- stats::as.formula(formula., parent.frame())
    right <- new[[length(new)]]
    sides <- if (operator_of(right) == "|") as.list(right)[-1L] else list(right, quote(.))
    old <- object$formula
    first <- stats::update(stats::formula(object$terms), `[[<-`(new, length(new), sides[[1L]]))
    kept <- operands(old[[3L]][[3L]], "+")
    added <- lapply(operands(sides[[2L]], "+"), function(x) if (x == quote(.)) kept else list(x))
    effects <- Reduce(function(a, b) call("+", a, b), do.call(c, added))
    object$call$formula <- `[[<-`(first, 3L, call("|", first[[3L]], effects))
  }
  call <- eval(as.call(c(
    quote(stats::update.default), quote(object), match.call(expand.dots = FALSE)$...,
    evaluate = FALSE
  )))
  eval(call, parent.frame())
}

# The default methods would take the fit for one without effects.
unsuited_absorbed <- function(object, ...) {
  refuse("this method does not take absorbed effects", "give the factors as ordinary terms")
}

model.frame.pirls_absorbed <- function(formula, ...) unsuited_absorbed(formula)
