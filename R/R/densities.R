# R's densities and distribution functions in a family's expressions, spelled out for the core.

# The body of each is the logarithm of the density of that name in stats.
log_densities <- list(
  dnorm = function(x, mean = 0, sd = 1) -0.5 * ((x - mean) / sd)^2 - log(sd) - 0.9189385332046728,
  dlogis = function(x, location = 0, scale = 1) {
    log(plogis((x - location) / scale)) + log(plogis((location - x) / scale)) - log(scale)
  },
  dlnorm = function(x, meanlog = 0, sdlog = 1) {
    dnorm(log(x), meanlog, sdlog, log = TRUE) - log(x)
  },
  dt = function(x, df) -0.5 * (log(df) + (df + 1) * log1p(x^2 / df)) - lbeta(df / 2, 0.5),
  dexp = function(x, rate = 1) ifelse(x < 0, log(0), log(rate) - rate * x),
  dgamma = function(x, shape, rate = 1, scale = 1 / rate) {
    shape * log(x / scale) - log(x) - x / scale - lgamma(shape)
  },
  dweibull = function(x, shape, scale = 1) {
    log(shape / x) + shape * log(x / scale) - exp(shape * log(x / scale))
  },
  dbeta = function(x, shape1, shape2) {
    (shape1 - 1) * log(x) + (shape2 - 1) * log1p(-x) - lbeta(shape1, shape2)
  },
  dpois = function(x, lambda) xlogy(x, lambda) - lambda - lgamma(x + 1), # nolint
  dbinom = function(x, size, prob) {
    lchoose(size, x) + xlogy(x, prob) + xlogy(size - x, 1 - prob) # nolint
  },
  dnbinom = function(x, size, mu) {
    lchoose(x + size - 1, x) - size * log1p(mu / size) - x * log1p(size / mu)
  }
)

# The same for the standard value at which a symmetric distribution function is taken.
standard_values <- list(
  pnorm = function(q, mean = 0, sd = 1) (q - mean) / sd,
  plogis = function(q, location = 0, scale = 1) (q - location) / scale
)

# The body of `template` at these arguments, or NULL unless they are those that it takes.
filled <- function(template, given) {
  values <- as.list(formals(template))
  required <- names(values)[vapply(values, is.symbol, NA)]
  if (!all(names(given) %in% names(values), required %in% names(given))) return(NULL)
  for (name in setdiff(names(values), names(given))) {
    given[[name]] <- do.call(substitute, list(values[[name]], given))
  }
  do.call(substitute, list(body(template), given))
}

# The call in functions that the core has, or NULL if it is none of those above.
spelled_out <- function(x, name) {
  head <- operator_of(x)
  if (head == "lfactorial" && length(x) == 2L) return(bquote(lgamma(.(x[[2L]]) + 1)))
  template <- c(log_densities, standard_values)[head][[1L]]
  in_core <- head %in% c("dnorm", "pnorm", "plogis") && length(x) == 2L && is.null(names(x))
  if (!is.null(template) && !in_core) by_template(template, x, name)
}

by_template <- function(template, x, name) {
  head <- operator_of(x)
  original <- getExportedValue("stats", head)
  given <- tryCatch(as.list(match.call(original, x))[-1L], error = function(e) NULL)
  flags <- list(log = FALSE, log.p = FALSE, lower.tail = TRUE)
  set <- intersect(names(flags), names(given))
  flags[set] <- lapply(given[set], function(flag) as.logical(deparse1(flag)))
  value <- if (!anyNA(flags)) filled(template, given[setdiff(names(given), set)])
  if (is.null(value)) untranslatable(x, name)
  if (head %in% names(log_densities)) return(if (flags$log) value else call("exp", value))
  value <- call(head, if (flags$lower.tail) value else call("-", value))
  if (flags$log.p) call("log", value) else value
}
