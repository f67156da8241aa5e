# Fits with random effects, for other packages.

# emmeans sees the population's model.
recover_data_mixed <- function(object, ..., data = NULL) {
  terms <- if (is.null(core_of(object)$bases)) object$terms else unsmoothed_terms(object$terms)
  offset <- if (is.null(data)) object$inputs$response$offset
  if (is.null(data) && is.data.frame(object$data) && all(all.vars(terms) %in% names(object$data))) {
    data <- object$data[object$core$frame[["(row)"]], , drop = FALSE]
  }
  terms <- stats::delete.response(terms)
  call <- object$call
  call$formula <- object$formula # where emmeans looks for a transformation of the response
  rows <- emmeans::recover_data(call, terms, object$na.action, data = data, ...)
  if (!is.data.frame(rows) || !any(offset != 0)) return(rows)
  rows[[".offset."]] <- if (nrow(rows) == length(offset)) offset else mean(offset)
  `attr<-`(rows, "predictors", union(attr(rows, "predictors"), ".offset."))
}

emm_basis_mixed <- function(object, trms, xlev, grid, ...) {
  frame <- checked_frame(object, grid, offset = FALSE)
  x <- stats::model.matrix(attr(frame, "terms"), frame, object$contrasts)
  finite <- as_finite(object)
  known <- !is.na(finite$coefficients)
  covariance <- emmeans::.my.vcov(finite, ...)
  basis <- list(
    X = x, bhat = unname(finite$coefficients), nbasis = matrix(NA),
    V = if (nrow(covariance) > sum(known)) covariance[known, known, drop = FALSE] else covariance,
    dffun = function(k, dfargs) Inf, dfargs = list(),
    misc = emmeans::.std.link.labels(object$family, list())
  )
  if (all(is.finite(object$coefficients))) return(basis)
  effects <- Filter(is_random_block, object$inputs$design$blocks)
  object$inputs$design$blocks <- c(list(matrix_block(model.matrix(object))), effects)
  without_infinite_means(basis, object)
}

# car would test a smooth as if its columns had no penalty.
anova_car_mixed <- function(mod, ...) {
  if (is.null(core_of(mod)$bases)) return(NextMethod())
  refuse("car's tests do not allow for the penalty of a smooth", "use the tests in the summary")
}

# The layout is that of broom.mixed.
tidy_mixed <- function(x, conf.int = FALSE, conf.level = 0.95, ...) { # nolint: object_name_linter.
  check_arguments()
  fixed <- summary(x)$coefficients
  spreads <- spreads_of(x)
  slopes <- ifelse(is.na(spreads$slope), "Observation", spreads$slope)
  table <- data.frame(
    effect = rep(c("fixed", "ran_pars"), c(nrow(fixed), nrow(spreads))),
    group = c(rep(NA, nrow(fixed)), spreads$group),
    term = c(rownames(fixed), paste0("sd__", slopes))
  )
  table[c("estimate", "std.error", "statistic", "p.value")] <-
    rbind(fixed, cbind(spreads$sd, NA, NA, NA))
  if (as_flag(conf.int, "conf.int")) {
    table[c("conf.low", "conf.high")] <- stats::confint(x, level = conf.level)
  }
  as_tibble(table)
}
