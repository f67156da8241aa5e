# What the package car needs beyond its glm methods.

car_method <- function(generic, class = "default") {
  utils::getS3method(generic, class, envir = asNamespace("car"))
}

# The numbers of the terms that contain a term, which a test of type II leaves out.
relatives_of <- function(fit, term) {
  uses <- attr(fit$terms, "factors") > 0L
  setdiff(which(colSums(uses[, term] & !uses) == 0L), term)
}

anova_car_pirls <- function(mod, type = "II", test.statistic = c("LR", "Wald", "F"), ...,
                            cluster = NULL) {
  method <- car_method("Anova", "glm")
  check_arguments(method)
  test <- one_of(test.statistic, "test.statistic")
  labels <- term_labels(mod)
  left_out <- function(label) {
    if (type %in% c("II", 2L)) relatives_of(mod, match(label, labels))
  }
  if (test == "Wald") {
    return(wald_terms(with_covariance(mod, cluster = cluster), left_out, type = type, ...))
  }
  if (!is.null(cluster)) refuse("only Wald tests take `cluster`", "use test.statistic = \"Wald\"")
  method <- refitting(method, refitter(mod), "^Anova\\.I+\\.(LR|F)\\.glm$")
  models <- function(row, label) {
    kept <- setdiff(seq_along(labels), left_out(label))
    list(submodel(mod, setdiff(kept, match(label, labels))), submodel(mod, kept))
  }
  table <- tested(method(mod, type, test, ...), mod, models, "LR Chisq")
  never_negative(table, c("LR Chisq", "Sum Sq", "F value", "F values"))
}

# A coefficient that is infinite or at a bound has no variance. It is given one, so that it spoils
# only the tests that involve it, and these are then struck out.
wald_terms <- function(.fit, .left_out, vcov. = NULL, ...) { # nolint: object_name_linter.
  method <- car_method("Anova", "glm")
  spoilt <- is.infinite(.fit$coefficients) | (.fit[["at_bound"]] %||% 0L) != 0L
  covariance <- covariance_from(vcov., .fit)
  apart <- spoilt[!is.na(.fit$coefficients)]
  covariance[apart, ] <- covariance[, apart] <- 0
  diag(covariance)[apart] <- 1
  .fit$coefficients[spoilt] <- 0
  table <- suppressMessages(method(.fit, test.statistic = "Wald", vcov. = covariance, ...))
  terms <- attr(design_for(.fit), "assign")[spoilt]
  for (label in rownames(table)) {
    term <- match(label, term_labels(.fit), 0L)
    if (any(c(term, if (term) .left_out(label)) %in% terms)) table[label, -1L] <- NA
  }
  table
}

# car's `vcov.`, over the coefficients that are not aliased.
covariance_from <- function(given, fit) {
  check_one_covariance(given, core_of(fit)$sandwich)
  covariance <- as.matrix(if (is.function(given)) given(fit) else given %||% vcov(fit))
  covariance <- in_coefficient_order(covariance, fit)
  known <- !is.na(fit$coefficients)
  if (nrow(covariance) == length(known)) covariance[known, known, drop = FALSE] else covariance
}

linear_hypothesis_pirls <- function(model, hypothesis.matrix, rhs = NULL, test = "Chisq",
                                    vcov. = NULL, ..., # nolint: object_name_linter.
                                    cluster = NULL) {
  method <- car_method("linearHypothesis")
  check_arguments(method)
  check_one_covariance(vcov., cluster)
  model <- with_covariance(model, cluster = cluster)
  if (!is_separated(model) && is.null(model[["at_bound"]])) {
    return(method(model, hypothesis.matrix, rhs, test, in_coefficient_order(vcov., model), ...))
  }
  known <- !is.na(model$coefficients)
  tested <- hypothesis.matrix
  if (is.character(tested)) tested <- car::makeHypothesis(names(which(known)), tested, rhs)
  tested <- rbind(tested)[, seq_len(sum(known)), drop = FALSE]
  finite <- as_finite(model)
  covariance <- covariance_from(vcov., finite)
  check_combinations(tested, model, covariance)
  method(
    finite, hypothesis.matrix, rhs, test, replace(covariance, is.na(covariance), 0), ...,
    suppress.vcov.msg = is.null(vcov.)
  )
}

# Combinations of the coefficients that are not aliased must have a value and a variance.
check_combinations <- function(combinations, fit, covariance) {
  known <- !is.na(fit$coefficients)
  if (is_separated(fit)) {
    whole <- matrix(0, nrow(combinations), length(known))
    whole[, known] <- combinations
    check_determined(is_determined(whole, fit))
  }
  if (any(combinations[, is.na(diag(covariance))] != 0)) {
    refuse(
      "`vcov.` has no variance for a coefficient that is involved",
      "give the function that computes it, in place of the matrix"
    )
  }
}

# The estimate is determined if it stays where it is when the stand-ins move.
delta_method_pirls <- function(object, g., vcov. = NULL, ..., # nolint: object_name_linter.
                               cluster = NULL, envir = parent.frame()) {
  method <- car_method("deltaMethod", "lm")
  check_arguments(taking(c(names(formals(method)), names(formals(car_method("deltaMethod"))))))
  force(envir)
  finite <- as_finite(with_covariance(object, cluster = cluster))
  covariance <- covariance_from(vcov., finite)
  at <- function(fit, unknown = 0) {
    method(fit, g., replace(covariance, is.na(covariance), 0) + unknown, ..., envir = envir)
  }
  result <- at(finite)
  if (!is_separated(object)) return(result)
  directions <- free_directions(object, aliased = FALSE)
  moved <- finite
  steps <- sqrt(1 + seq_len(ncol(directions)))
  moved$coefficients <- moved$coefficients + drop(directions %*% steps)
  other <- at(moved, diag(as.double(is.na(diag(covariance))), nrow(covariance)))
  check_determined(isTRUE(all.equal(unlist(result[1:2]), unlist(other[1:2]))))
  result
}

# A term's inflation is the determinant of its covariance times that of its centred information.
vif_pirls <- function(mod, ...) {
  check_arguments(car_method("vif", "lm"))
  if (!is_separated(mod)) return(NextMethod())
  result <- car_method("vif")(as_peer(as_finite(mod)))
  x <- dense_design(mod)
  weights <- diagnose(mod, "weight")
  centre <- colSums(x * weights) / sum(weights) * attr(mod$terms, "intercept")
  covariance <- unscaled_covariance(mod)
  inflation <- vapply(seq_along(term_labels(mod)), FUN.VALUE = 0, function(term) {
    own <- attr(x, "assign") == term
    centred <- sweep(x[, own, drop = FALSE], 2L, centre[own]) * sqrt(weights)
    if (anyNA(covariance[own, own])) NaN else det(covariance[own, own] %*% crossprod(centred))
  })
  if (!is.matrix(result)) return(replace(result, TRUE, inflation))
  result[, c(1L, 3L)] <- c(inflation, inflation^(1 / (2 * result[, 2L])))
  result
}

# car takes the normal distribution only if the first class is "glm".
outlier_test_pirls <- function(model, ...) {
  method <- car_method("outlierTest", "lm")
  check_arguments(method)
  method <- with_stand_ins(method, list(rstudent = function(peer) stats::rstudent(model)))
  method(as_peer(model), ...)
}

# These plots call glm() on the other columns, which knows neither penalties nor pirls's families.
added_variable_pirls <- function(model, ...) {
  if (!is_plain(model)) {
    refuse("this plot would refit without the penalty or bounds", "use crPlots() or termplot()")
  }
  by_pirls <- function(...) {
    request <- sys.call()
    request[[1L]] <- quote(pirls::pirls)
    eval.parent(request)
  }
  with_stand_ins(car_method(.Generic, "glm"), list(glm = by_pirls))(model, ...) # nolint
}

# residualPlots() tests a square by a difference of deviances. A penalty or bounds do not cover the
# new term, so there is then no test.
curvature_test_pirls <- function(model, variable) {
  if (variable == "fitted" || is_plain(model)) return(NextMethod())
  if (is_restrained(model)) return(c(Test = NA, Pvalue = NA))
  square <- sprintf("I(%s^2)", variable)
  test <- add1(model, square, test = "LRT")
  c(Test = test$LRT[[2L]], Pvalue = test[[p_column(test)]][[2L]])
}
