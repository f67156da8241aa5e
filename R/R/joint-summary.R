# What a fit with several predictors says about its coefficients, and tests between such fits.

# The positions of one predictor's coefficients under their own names, or of all.
predictor_columns <- function(fit, predictor) {
  core <- core_of(fit)
  at <- seq_along(fit$coefficients)
  if (is.null(predictor)) return(stats::setNames(at, names(fit$coefficients)))
  predictor_number(core$layout, predictor)
  stats::setNames(at, core$own)[fit$predictor == predictor]
}

coef.pirls_joint <- function(object, predictor = NULL, complete = TRUE, ...) {
  check_arguments()
  at <- predictor_columns(object, predictor)
  values <- stats::setNames(object$coefficients[at], names(at))
  if (as_flag(complete, "complete")) values else values[!is.na(values)]
}

vcov.pirls_joint <- function(object, predictor = NULL, ...) {
  check_arguments(vcov.pirls)
  if (is.null(predictor)) return(vcov.pirls(object, ...))
  at <- predictor_columns(object, predictor)
  covariance <- vcov.pirls(object, ..., columns = unname(at))
  own <- names(at)[match(rownames(covariance), names(object$coefficients)[at])]
  `dimnames<-`(covariance, list(own, own))
}

summary.pirls_joint <- function(object, type = NULL, cluster = NULL, ...) {
  check_arguments()
  object <- with_covariance(object, type, cluster)
  core <- core_of(object)
  se <- replace(standard_errors(object), is.na(object$coefficients), NA)
  structure(class = "summary.pirls_joint", list(
    call = object$call, family = object$family,
    coefficients = coefficient_table(object$coefficients, se, Inf),
    predictor = object$predictor, names = core$own, links = core$layout$links,
    parameters = object$constants, loglik = logLik(object), aic = object$aic,
    na.action = object$na.action, smooths = smooth_tests(object), hidden = hidden_columns(object),
    notes = notes(object)
  ))
}

# show(rows) prints the coefficients at these rows of a summary.
print_by_predictor <- function(x, digits, show) {
  writeLines(c("Call:", deparse(x$call), "", paste("Family:", x$family$family)))
  for (name in unique(x$predictor)) {
    value <- if (name %in% names(x$parameters)) format(x$parameters[[name]], digits = digits)
    writeLines(c("", paste0(name, sprintf(" = %s", value), " (", x$links[[name]], " link):")))
    rows <- which(x$predictor == name & !(x$hidden %||% FALSE))
    if (length(rows)) show(rows)
  }
  gone <- stats::naprint(x$na.action)
  writeLines(c("", sprintf(
    "Log-likelihood: %s on %s df, from %s rows.  AIC: %s",
    format(c(x$loglik), digits = digits + 2L), format(attr(x$loglik, "df"), digits = digits),
    counted(attr(x$loglik, "nobs")), format(x$aic, digits = digits + 2L)
  ), sprintf("  (%s)", gone[nzchar(gone)])))
  print_additions(x$smooths, x$notes)
}

print.summary.pirls_joint <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  check_arguments(strict = FALSE)
  last <- max(which(!(x$hidden %||% logical(length(x$names)))), 0L)
  print_by_predictor(x, digits, function(rows) {
    table <- `rownames<-`(x$coefficients[rows, , drop = FALSE], x$names[rows])
    # printCoefmat() leaves the estimates blank if it is told to round them and none is finite.
    rounded <- if (any(is.finite(table[, 1L]))) 1:2 else integer()
    stats::printCoefmat(table, digits, ..., signif.legend = last %in% rows, cs.ind = rounded)
  })
  invisible(x)
}

print.pirls_joint <- function(x, digits = max(3L, getOption("digits") - 3L), ...) {
  check_arguments(strict = FALSE)
  about <- summary(x)
  print_by_predictor(about, digits, function(rows) {
    print(stats::setNames(x$coefficients[rows], about$names[rows]), digits = digits)
  })
  invisible(x)
}

family.pirls_joint <- function(object, ...) {
  check_arguments()
  object$family
}

weights.pirls_joint <- function(object, ...) {
  check_arguments()
  stats::naresid(object$na.action, prior_weights(object))
}

# That of one predictor.
model.matrix.pirls_joint <- function(object, predictor = NULL, ...) {
  check_arguments()
  layout <- core_of(object)$layout
  frame <- fitted_frame(object)
  number <- layout$uses[[predictor_number(layout, predictor) %||% 1L]]
  if (!number) return(stats::model.matrix(~1, frame))
  part <- layout$parts[[number]]
  x <- stats::model.matrix(part$terms, part_frame(frame, part), part$contrasts)
  x[, part$names, drop = FALSE]
}

extractAIC.pirls_joint <- function(fit, scale = 0, k = 2, ...) {
  check_arguments()
  c(fit$edf, fit$aic + (k - 2) * fit$edf)
}

check_ratio_test <- function(test) {
  if (!isTRUE((test %||% "LRT") %in% c("LRT", "Chisq", "none"))) {
    refuse("this family has only the likelihood-ratio test", "leave out `test`")
  }
}

as_anova <- function(heading, ..., labels = NULL) {
  table <- data.frame(..., row.names = labels, check.names = FALSE)
  structure(table, heading = heading, class = c("anova", "data.frame"))
}

ratio_table <- function(fits, heading, labels = NULL) {
  tests <- cbind(NA, ratios_between(fits))
  as_anova(
    heading, Parameters = vapply(fits, function(fit) attr(logLik(fit), "df"), 0),
    logLik = vapply(fits, logLik, 0), Df = tests[2L, ], LRT = tests[1L, ],
    "Pr(>Chi)" = chi_squared_tail(tests), labels = labels
  )
}

model_text <- function(fit) {
  further <- sprintf("%s %s", names(fit[["formulas"]]), vapply(fit[["formulas"]], deparse1, ""))
  paste(c(deparse1(stats::formula(fit)), further), collapse = ", ")
}

# The terms of all the parts, by `part` and `number`. Those of further predictors carry their names.
joint_terms <- function(fit) {
  parts <- core_of(fit)$layout$parts
  labels <- lapply(parts, term_labels)
  part <- rep(seq_along(parts), lengths(labels))
  prefix <- c("", sprintf("%s:", names(parts)[-1L]))[part]
  data.frame(part = part, number = sequence(lengths(labels)),
             label = paste0(prefix, unlist(labels, use.names = FALSE)))
}

refitter_without <- function(fit, terms) {
  inputs <- inputs_of(fit)
  parts <- seq_along(core_of(fit)$layout$parts)
  function(rows) {
    without_terms(fit, inputs, split(terms$number[rows], factor(terms$part[rows], parts)))
  }
}

anova.pirls_joint <- function(object, ..., test = NULL) {
  check_ratio_test(test)
  fits <- unname(list(object, ...))
  if (!all(vapply(fits, inherits, NA, c("pirls_joint", "pirls")))) {
    refuse("an argument is not a model by pirls()", "give such fits, and name `test` in full")
  }
  if (length(fits) > 1L) {
    families <- vapply(fits, function(fit) sprintf(" (%s)", fit$family$family), "")
    if (length(unique(families)) == 1L) families <- ""
    models <- sprintf("Model %d: %s%s", seq_along(fits), vapply(fits, model_text, ""), families)
    return(ratio_table(fits, c("Likelihood ratio tests\n", models)))
  }
  terms <- joint_terms(object)
  later <- lapply(seq_len(nrow(terms)), seq, nrow(terms))
  fits <- c(lapply(later, refitter_without(object, terms)), list(object))
  ratio_table(fits, "Likelihood ratio tests of terms, added in order\n", c("NULL", terms$label))
}

drop1.pirls_joint <- function(object, scope, test = NULL, k = 2, trace = FALSE, scale = 0, ...) {
  check_arguments()
  check_ratio_test(test)
  terms <- joint_terms(object)
  if (missing(scope)) {
    free <- lapply(core_of(object)$layout$parts, function(part) {
      term_labels(part) %in% stats::drop.scope(part$terms)
    })
    scope <- terms$label[unlist(free)]
  }
  if (!is.character(scope)) scope <- labels(stats::terms(stats::update(object$formula, scope)))
  rows <- vapply(scope, enum, 0L, terms$label, "scope") + 1L
  fits <- lapply(rows, refitter_without(object, terms))
  tests <- cbind(NA, vapply(fits, ratio, c(0, 0), object))
  table <- as_anova(
    c("Single term deletions\n", model_text(object)), Df = tests[2L, ],
    AIC = vapply(c(list(object), fits), function(fit) extractAIC(fit, k = k)[[2L]], 0),
    LRT = tests[1L, ], "Pr(>Chi)" = chi_squared_tail(tests), labels = c("<none>", scope)
  )
  if (identical(test, "none")) table[1:2] else table
}

# A dot in one of `formulas` stands for what that predictor had, and the others stay.
update.pirls_joint <- function(object, formula., ..., formulas) { # nolint: object_name_linter.
  request <- match.call()
  request[[1L]] <- update.pirls
  request$object <- object
  if (!missing(formulas) && !is.null(formulas)) {
    given <- as_formulas(formulas, environment(object$terms))
    revised <- Map(given, names(given), f = function(own, name) {
      check_new_terms(own, object)
      stats::update(object$formulas[[name]] %||% `environment<-`(~1, environment(own)), own)
    })
    request$formulas <- replace(object$formulas, names(revised), revised)
  }
  eval.parent(request)
}
