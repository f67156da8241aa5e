# Coefficients to start from. As in glm.fit(), `etastart` goes before `start`, and that before
# `mustart`.

as_start <- function(start, names) {
  if (is.null(start)) return(NULL)
  start <- as_named_vector(start)
  if (!is.numeric(start) || length(start) != length(names)) {
    refuse(
      sprintf("`start` is not %d numbers", length(names)),
      paste("give one for each of the", listing("column", names) %||% "columns")
    )
  }
  # Names that are no coefficient's, such as those of another model, say nothing of the order.
  given <- names(start)
  if (any(given %in% names & given != names)) {
    start[positions_of(given, "start", names)] <- unname(start)
  }
  # The coefficients of an earlier fit are a fair start, aliased or separated ones included.
  if (length(start)) replace(as.double(start), !is.finite(as.double(start)), 0)
}

# The result of from(start). A guess by row gives a start by glm's first step, or else by the
# nearest linear predictor. If neither has valid means, the core finds its own.
from_start <- function(from, inputs, family, settings, start, penalty) {
  design <- inputs$design
  start <- as_start(start, design$names)
  eta <- guessed_eta(inputs$guess, design, family, start)
  if (is.null(eta) || !length(design$names)) return(from(start))
  for (response in list(working_response, given_response)) {
    start <- least_squares(response(eta, inputs$response, family), inputs, settings, penalty)
    result <- tryCatch(from(start), pirls_error_start = function(e) NULL)
    if (!is.null(result)) return(result)
  }
  from(NULL)
}

guessed_eta <- function(guess, design, family, start) {
  eta <- as_numbers(guess$eta, "`etastart`", design$rows, design$row_names)
  mu <- as_numbers(guess$mu, "`mustart`", design$rows, design$row_names)
  eta %||% if (is.null(start) && !is.null(mu)) suppressWarnings(eta_of(mu, family))
}

# A custom family has only the mean at each eta, from which a table is close enough for a start.
eta_of <- function(mu, family) {
  tryCatch(family$linkfun(mu), pirls_error_argument = function(e) {
    eta <- sinh(seq(-20, 20, by = 0.005))
    eta <- eta[vapply(eta, family$valideta, NA)]
    means <- family$linkinv(eta)
    known <- is.finite(means) & !means %in% means[duplicated(means)]
    stats::approx(means[known], eta[known], mu)$y
  })
}

given_response <- function(eta, response, family) list(y = eta, weights = response$weights %||% 1)

# That of glm's first step, for a family that has a variance.
working_response <- function(eta, response, family) {
  mu <- suppressWarnings(family$linkinv(eta))
  variance <- if (is.function(family$variance)) family$variance(mu)
  if (all(is.na(variance))) return(given_response(eta, response, family))
  slope <- family$mu.eta(eta)
  weights <- (response$weights %||% 1) * slope^2 / variance
  list(y = eta + (response$y - mu) / slope, weights = weights)
}

# Rows whose guess is at the edge of the link's range count for nothing.
least_squares <- function(working, inputs, settings, penalty) {
  y <- working$y - (inputs$response$offset %||% 0)
  usable <- is.finite(y) & is.finite(working$weights) & working$weights > 0
  if (!any(usable)) {
    refuse("`etastart` or `mustart` has no valid value", "correct it, or leave it out", "start")
  }
  response <- list(y = ifelse(usable, y, 0), weights = ifelse(usable, working$weights, 0))
  settings[c("firth", "trace", "maxit")] <- list(FALSE, FALSE, default_settings$maxit)
  spec <- builtin_spec("gaussian", NULL, numeric())
  result <- core_fit(inputs$design, response, spec, settings, FALSE, NULL, list(penalty = penalty))
  replace(result$coef, !is.finite(result$coef), 0)
}
