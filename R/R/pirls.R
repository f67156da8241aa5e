# The two ways to fit: from a formula, and as glm()'s `method`.

pirls <- function(formula, family = gaussian, data, weights, subset, na.action, start = NULL,
                  etastart, mustart, offset, control = list(), model = TRUE, method = "pirls_fit",
                  x = FALSE, y = TRUE, singular.ok = TRUE, contrasts = NULL, ..., penalty = NULL,
                  penalties = NULL, knots = NULL, lower = NULL, upper = NULL, select = "reml",
                  firth = FALSE, backend = "auto", formulas = NULL, columns = NULL) {
  call <- match.call()
  family <- as_family(family, parent.frame())
  formula <- as_formula(formula, parent.frame())
  data <- if (!missing(data)) opened(data) else if (is.data.frame(formula)) formula
  action <- if (!missing(na.action)) list(na.action)
  spec <- family_spec(family)
  chosen <- function() {
    named <- mget(names(call)[names(call) %in% c("select", "firth", "backend")], inherits = TRUE)
    as_settings(c(control, list(...), named))
  }
  random <- random_parts(formula, data)
  if (!is.null(random)) {
    given <- mget(c(
      "formula", "action", "knots", "contrasts", "start", "penalty", "penalties", "lower", "upper",
      "singular.ok"
    ))
    return(fit_random(call, family, spec, data, given, random, chosen()))
  }
  joint <- joint_spec(spec, formulas, call$columns)
  if (!is.null(joint)) {
    given <- mget(c(
      "formula", "formulas", "action", "knots", "contrasts", "method", "model", "start", "penalty",
      "penalties", "lower", "upper", "singular.ok"
    ))
    return(fit_joint(call, family, joint, data, given, chosen(), parent.frame()))
  }
  check_no_instruments(formula)
  if (absorbs(formula)) {
    given <- mget(c(
      "formula", "action", "contrasts", "singular.ok", "knots", "penalty", "penalties"
    ))
    return(fit_absorbed(call, family, spec, data, given, chosen()))
  }
  built <- build_model(formula, data, row_arguments(call), action, knots, contrasts)
  if (identical(method, "model.frame")) return(with_text(built$frame))
  check_method(method)
  check_complete(built$frame)
  kept <- list(model = as_flag(model, "model"), x = as_flag(x, "x"), y = as_flag(y, "y"))
  frame <- if (kept$model) own_frame(built$frame, data) else built$frame

  settings <- chosen()
  terms <- attr(frame, "terms")
  plain <- plain_predictors(frame, terms)
  inputs <- frame_inputs(plain, spec, contrasts)
  inputs$design$mirrors <- mirrors_of(frame, settings$backend)
  inputs$guess <- list(eta = frame[["(etastart)"]], mu = frame[["(mustart)"]])
  restraints <- as_restraints(inputs$design, penalty, penalties, lower, upper)
  bases <- placed_bases(terms, inputs$design)
  restraints <- add_basis_penalties(restraints, bases)
  intercept <- attr(terms, "intercept")
  fit <- unclass(fit_inputs(inputs, family, spec, settings, intercept, start, restraints))
  check_singular(fit, singular.ok)
  fit$term_edf <- term_edf(fit, inputs$design)
  if (length(bases)) fit$core$bases <- bases
  fit$core$variables <- built$variables

  if (kept$x) {
    check_design_size(fit)
    fit$x <- stats::model.matrix(terms, plain, contrasts)
  }
  fit$na.action <- attr(frame, "na.action")
  fit <- c(fit, list(
    call = call, formula = formula, terms = terms, method = "pirls_fit",
    control = stats::glm.control(settings$epsilon, settings$maxit, settings$trace),
    contrasts = attr(inputs$design, "contrasts"), xlevels = factor_levels(plain)
  ))
  fit <- with_rows(fit, frame, data, !is.null(inputs$response$offset), kept)
  keep_mirrors(fit, inputs$design$mirrors)
  warn_of_outcome(fit)
  warn_of_ties(fit)
  as_glm(fit)
}

keep_mirrors <- function(fit, mirrors) {
  live <- state_of(.subset2(fit, "model"))$live
  if (!is.null(live)) live$mirrors <- mirrors
}

# With `model = FALSE` a fit holds nothing by row, not even lazily, since that would hold the frame.
with_rows <- function(fit, frame, data, has_offset, kept) {
  if (!kept$model) {
    fit$core$absent <- setdiff(names(extras), if (!kept$y) "y")
    if (is.list(data)) fit$core$data_marks <- marks(data)
    return(fit)
  }
  fit <- with_lazy_rows(fit, frame, has_offset)
  fit$data <- if (is.list(data)) lazy_data(data, fit) else data %||% environment(fit$terms)
  if (!kept$y) fit$y <- NULL
  fit
}

glm_components <- c(
  "coefficients", "residuals", "fitted.values", "effects", "R", "rank", "qr", "family",
  "linear.predictors", "deviance", "aic", "null.deviance", "iter", "weights", "prior.weights",
  "df.residual", "df.null", "y", "converged", "boundary", "model", "na.action", "x", "call",
  "formula", "terms", "data", "offset", "control", "method", "contrasts", "xlevels"
)

own_classes <- function(fit) {
  negbin <- !is.null(fit[["theta"]]) && identical(fit$core$spec$name, "negative_binomial")
  c("pirls", if (negbin) "negbin")
}

as_glm <- function(fit) {
  at <- c(match(glm_components, names(fit), 0L), which(!names(fit) %in% glm_components))
  `class<-`(fit[at], c(own_classes(fit), "glm", "lm"))
}

check_method <- function(method) {
  known <- list("pirls_fit", pirls_fit, "glm.fit", stats::glm.fit)
  if (!any(vapply(known, identical, NA, method))) {
    refuse(
      "`method` names another fitter",
      "leave it out, or call glm() with it; the criterion for smooths is `select`"
    )
  }
}

pirls_fit <- function(x, y, weights = NULL, start = NULL, etastart = NULL, mustart = NULL,
                      offset = NULL, family = gaussian(), control = list(), intercept = TRUE,
                      singular.ok = TRUE, penalty = NULL) {
  fit_for_glm(
    x, y, weights, start, offset, family, control, intercept, singular.ok, parent.frame(),
    list(eta = etastart, mu = mustart), penalty, match.call()
  )
}

# A saved fit of glm() holds pirls_fit(), and so calls this by name.
fit_for_glm <- function(x, y, weights, start, offset, family, control, intercept, singular, home,
                        guess = NULL, penalty = NULL, call = NULL) {
  if (inherits(x, "sparseMatrix")) {
    return(fit_sparse(
      call, x, y, weights, start, offset, family, control, intercept, singular, penalty, home
    ))
  }
  if (!is.null(penalty)) {
    refuse("`penalty` is for a sparse `x`", "give it to pirls(), with the matrix in the formula")
  }
  design <- as_design(x)
  check_stripped(design, list(weights = weights, offset = offset))
  row_names <- rownames(as.array(y))
  check_row_order(row_names, design$row_names, "the response")
  design$row_names <- row_names %||% design$row_names
  family <- as_family(family, home)
  settings <- as_settings(control)
  fit <- fit_design(design, y, weights, offset, family, settings, intercept, start, guess = guess)
  check_singular(fit, singular)
  warn_of_outcome(fit)
  warn_of_ties(fit)

  complete <- unclass(fit)
  complete$inputs <- complete$core$absent <- NULL
  for (name in setdiff(names(extras), c("offset", "data", "R", "effects"))) {
    complete[[name]] <- fit[[name]]
  }
  complete$R <- triangle(fit, complete$qr) # nolint: object_name_linter.
  complete$effects <- rotated_response(fit, complete$qr)
  complete$class <- own_classes(complete)
  if (!is.null(fit[["theta"]])) class(complete) <- "pirls_theta"
  complete
}

# glm() takes the class off bit64's integers, whose bits then read as the very smallest doubles.
check_stripped <- function(design, vectors) {
  rows <- seq_len(min(design$rows, 200L))
  x <- design$blocks[1L][[1L]]$values
  for (values in c(list(if (is.matrix(x)) x[rows, ]), lapply(vectors, `[`, rows))) {
    if (!is.double(values) || is.object(values)) next
    sizes <- apply(abs(matrix(values, length(rows))), 2L, max, 0, na.rm = TRUE)
    if (any(sizes > 0 & sizes < 1e-200)) {
      refuse(
        "a column, the weights or the offset hold the bits of integer64 values",
        "convert them with as.double(), or use pirls()", "data"
      )
    }
  }
}

# Given an offset, glm() fits the null model itself and assigns that deviance. It would estimate
# theta afresh, so the core's null deviance, at the fit's own theta, is kept instead.
keep_null_deviance <- function(x, name, value) {
  if (name != "null.deviance") x[[name]] <- value
  x
}

# A fit that carries its own inputs, from the arguments of glm.fit().
fit_design <- function(design, y, weights, offset, family, settings, intercept, start = NULL,
                       restraints = NULL, guess = NULL) {
  spec <- family_spec(family)
  inputs <- list(design = design, response = as_response(y, weights, offset, spec, design))
  inputs$guess <- guess
  intercept <- as_flag(intercept, "intercept")
  fit <- fit_inputs(inputs, family, spec, settings, intercept, start, restraints)
  fit$inputs <- inputs
  fit$core$absent <- setdiff(names(extras), "data")
  fit
}
