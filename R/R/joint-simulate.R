# New responses from a fit of a built-in likelihood, by R's generators.

# Each takes the parameters of all the rows by name, with `n` rows of prior weights `w`.
drawers <- list(
  gaussian = function(p) stats::rnorm(p$n, p$mu, p$sigma / sqrt(p$w)),
  tobit = function(p) stats::rnorm(p$n, p$mu, p$sigma),
  lognormal = function(p) stats::rlnorm(p$n, p$mu, p$sigma),
  weibull = function(p) stats::rweibull(p$n, 1 / p$sigma, exp(p$mu)),
  student_t = function(p) p$mu + p$sigma * stats::rt(p$n, p$nu),
  gamma = function(p) stats::rgamma(p$n, 1 / p$dispersion, scale = p$mu * p$dispersion),
  beta = function(p) draw_shares(p),
  beta_binomial = function(p) stats::rbinom(p$n, p$trials, draw_shares(p)),
  tweedie = function(p) {
    count <- stats::rpois(p$n, p$mu^(2 - p$power) / (p$dispersion * (2 - p$power)))
    scale <- p$dispersion * (p$power - 1) * p$mu^(p$power - 1)
    stats::rgamma(p$n, count * (2 - p$power) / (p$power - 1), scale = scale)
  },
  negative_binomial = function(p) draw_counts(p),
  zero_truncated = function(p) draw_positive(p),
  zero_inflated = function(p) draw_counts(p) * (stats::runif(p$n) >= p$zero),
  hurdle = function(p) draw_positive(p) * (stats::runif(p$n) >= p$zero)
)

draw_shares <- function(p) {
  ifelse(p$theta == Inf, p$mu, stats::rbeta(p$n, p$mu * p$theta, (1 - p$mu) * p$theta))
}

draw_counts <- function(p) stats::rnbinom(p$n, p$theta %||% Inf, mu = p$mu)

draw_positive <- function(p) {
  size <- p$theta %||% Inf
  above <- stats::runif(p$n) * stats::pnbinom(0, size, mu = p$mu, lower.tail = FALSE)
  counts <- rep(1, p$n)
  some <- above > 0
  counts[some] <- stats::qnbinom(above[some], rep_len(size, p$n)[some], mu = p$mu[some],
                                 lower.tail = FALSE)
  pmax(counts, 1)
}

# A function that draws a response for each of the fitted rows.
drawer_of <- function(fit, inputs) {
  layout <- core_of(fit)$layout
  spec <- layout$spec
  if (is.null(spec$name)) {
    refuse("a custom likelihood has no generator", "draw from the parameters that predict() gives")
  }
  if (has_classes(spec)) return(class_drawer(fitted_on(fit, "response", inputs), spec))
  rows <- inputs$design$rows
  p <- lapply(seq_along(layout$uses), function(k) {
    predict_rows(fit, inputs$design, inputs$response$offset, "response", FALSE, k)$fit
  })
  p <- c(
    stats::setNames(p, names(layout$uses)), lapply(spec$params, rep, rows), inputs$columns,
    list(n = rows, w = inputs$response$weights %||% 1)
  )
  function() drawers[[sub("_(poisson|negative_binomial)$", "", spec$name)]](p)
}

class_drawer <- function(probabilities, spec) {
  classes <- colnames(probabilities)
  below <- probabilities %*% upper.tri(diag(length(classes)), TRUE)[, -length(classes)]
  function() {
    chosen <- 1L + rowSums(below < stats::runif(nrow(below)))
    factor(classes[chosen], classes, ordered = spec$name == "ordinal")
  }
}

# R's method sees to the seed and the labels, given a family that can draw.
simulate.pirls_joint <- function(object, nsim = 1, seed = NULL, ...) {
  check_arguments()
  inputs <- inputs_of(object)
  draw <- drawer_of(object, inputs)
  if (any(inputs$response$weights != 1) && core_of(object)$spec$name != "gaussian") {
    warning("ignoring prior weights", call. = FALSE)
  }
  draws <- function(object, nsim) replicate(nsim, draw(), simplify = FALSE)
  like <- structure(class = c("glm", "lm"), list(
    family = list(family = "joint", simulate = draws),
    fitted.values = by_row(numeric(inputs$design$rows), inputs)
  ))
  stats::simulate(like, as_count(nsim, "nsim", 1L), seed)
}
