# R families that the core does not have. It runs them on the CPU through their own functions, which
# always get all the rows at once. Their spec holds the family as `own`.

own_spec <- function(family) {
  needed <- c("linkfun", "linkinv", "mu.eta", "variance", "dev.resids")
  lacking <- needed[!vapply(needed, function(name) is.function(family[[name]]), NA)]
  if (length(lacking)) {
    refuse(
      sprintf("the family %s lacks the %s", deparse1(family$family), listing("function", lacking)),
      "give a whole family, or write its mean and deviance with pirls_family()"
    )
  }
  fixed <- family[["dispersion"]]
  if (is_number(fixed) && fixed != 1) {
    refuse("the family fixes a dispersion other than 1", "divide the weights by it instead")
  }
  list(
    own = family, params = numeric(), eta_range = own_range(family),
    estimate_dispersion = !is_number(fixed) && !any(family$family %in% c("poisson", "binomial"))
  )
}

accepts <- function(family, eta, mu) {
  passes <- function(test, x) is.null(test) || isTRUE(test(x))
  passes(family$valideta, eta) && passes(family$validmu, mu)
}

# Where eta or the mean passes 0 or 1, the family may cease to be valid. A fit can end there.
own_range <- function(family) {
  quietly <- function(value) tryCatch(suppressWarnings(value), error = function(e) NULL)
  valid <- function(eta) {
    isTRUE(quietly({
      mu <- family$linkinv(eta)
      accepts(family, eta, mu) && all(is.finite(mu) & family$variance(mu) > 0)
    }))
  }
  ends <- unique(c(0, quietly(family$linkfun(0)), quietly(family$linkfun(1))))
  ends <- if (length(ends) <= 3L) ends[is.finite(ends)] else 0
  rise <- vapply(ends + 1e-6, valid, NA) - vapply(ends - 1e-6, valid, NA)
  range <- c(max(-Inf, ends[rise > 0]), min(Inf, ends[rise < 0]))
  if (range[[1L]] < range[[2L]]) range else c(-Inf, Inf)
}

# The variables that the family's `initialize` leaves. It need not find a start, as the core can.
initialized <- function(family, y, weights) {
  rows <- NROW(y)
  home <- list2env(parent = asNamespace("stats"), list(
    y = y, weights = weights %||% rep(1, rows), nobs = rows, n = rep(1, rows), family = family,
    offset = numeric(rows), start = 0, etastart = NULL, mustart = NULL
  ))
  tryCatch(suppressWarnings(eval(family$initialize, home)), error = function(e) {
    refuse(
      paste("the family refuses the response:", conditionMessage(e)),
      "correct it, or choose another family", "data"
    )
  })
  home
}

own_response <- function(y, response, family, rows) {
  home <- initialized(family, y, response$weights)
  response$y <- as_numbers(unname(home$y), "the response", rows)
  if (!isTRUE(all(home$weights == 1))) response$weights <- as.double(home$weights)
  if (!isTRUE(all(home$n == 1))) response$trials <- as.double(home$n)
  response
}

own_start <- function(family, y, weights) {
  mu <- initialized(family, y, weights)$mustart %||% y
  eta <- as.double(family$linkfun(mu))
  usable <- is.finite(eta)
  replace(eta, !usable, if (any(usable)) stats::median(eta[usable]) else 0.5)
}

own_score <- function(family, eta, y) {
  mu <- family$linkinv(eta)
  (y - mu) * family$mu.eta(eta) / family$variance(mu)
}

# glm() finds where the score is zero, whatever `dev.resids` says. The core's steps must lower a
# deviance whose slope the score is, so where the family's is not one, the spec is `restated`. Of
# many responses, the first is tried.
spec_for_rows <- function(spec, family, y, weights, rows = length(y), smoothed = FALSE) {
  # The quasi-likelihood of these variances has no saturated value at a response of zero.
  power <- switch(spec$name %||% "own",
    gamma = 2, inverse_gaussian = 3, tweedie = spec$params["power"]
  )
  if (isFALSE(spec$likelihood) && isTRUE(power >= 2) && isTRUE(min(y) == 0)) {
    spec <- c(own_spec(family), restated = TRUE, zero_power = unname(power))
  } else if (!is.null(spec$own)) {
    first <- seq_len(rows)
    spec$restated <- !suppressWarnings(slope_is_score(family, y[first], weights[first]))
  }
  if (smoothed && isTRUE(spec$restated)) {
    refuse(
      "the family's deviance is not that of its variance at some response, so it cannot smooth",
      "give the penalty, or use a Tweedie power under 2 for responses of zero", "data"
    )
  }
  spec
}

slope_is_score <- function(family, y, weights) {
  check_length(family, length(y))
  start <- own_start(family, y, weights)
  eta <- (start + mean(start)) / 2
  step <- 1e-5 * (abs(eta) + 0.01 * mean(abs(start)))
  deviance <- function(eta) family$dev.resids(y, family$linkinv(eta), rep(1, length(y)))
  slope <- (deviance(eta - step) - deviance(eta + step)) / (4 * step)
  score <- own_score(family, eta, y)
  known <- is.finite(score) & step > 0
  isTRUE(all((abs(slope - score) <= 1e-4 * (abs(score) + mean(abs(score[known]))))[known]))
}

# Minus twice the integral of the score, up to a term in y alone.
restated_deviance <- function(spec, eta, mu, y, weights) {
  family <- spec$own
  if (!is.null(spec$zero_power)) {
    zero <- y == 0
    k <- 2 - spec$zero_power
    at_zero <- 2 * weights[zero] * if (k == 0) log(mu[zero]) else mu[zero]^k / k
    return(replace(family$dev.resids(y + zero, mu, weights), zero, at_zero))
  }
  # The nodes and weights of Gauss's rule, from the recurrence of Legendre's polynomials.
  j <- seq_len(23L)
  jacobi <- matrix(0, 24L, 24L)
  jacobi[cbind(j + 1L, j)] <- j / sqrt(4 * j^2 - 1)
  rule <- eigen(jacobi, symmetric = TRUE)
  start <- own_start(family, y, weights)
  total <- 0
  for (k in seq_along(rule$values)) {
    at <- start + (eta - start) * (1 + rule$values[[k]]) / 2
    total <- total + rule$vectors[1L, k]^2 * own_score(family, at, y)
  }
  -2 * weights * (eta - start) * total
}

# R would recycle a vector that the link keeps, such as an exposure, over other rows.
check_length <- function(family, rows) {
  kept <- length(suppressWarnings(family$linkinv(0.5)))
  if (kept != 1L && kept != rows) {
    refuse(
      sprintf("the family's link holds values for %d rows, and there are %d", kept, rows),
      "make the family for these rows, or predict on the link scale", "data"
    )
  }
}

# What src/family.c calls. `wanted` and the result have the members of pirls_family_values.
own_values <- function(spec, eta, y, weights, wanted) {
  family <- spec$own
  rows <- length(y)
  check_length(family, rows)
  suppressWarnings({
    mu <- if (!wanted[[1L]]) family$linkinv(eta)
    value_of <- function(name) {
      switch(name,
        start = own_start(family, y, weights),
        mu = mu,
        slope = family$mu.eta(eta),
        variance = family$variance(mu),
        # Only a step asks for validity. Residuals keep the family's own deviance.
        dev = if (wanted[[6L]] && isTRUE(spec$restated)) {
          restated_deviance(spec, eta, mu, y, weights)
        } else {
          family$dev.resids(y, mu, weights)
        },
        valid = {
          # A row that does not count, or whose mean has rounded to its response, is no obstacle.
          tested <- weights > 0 & (is.na(mu) | mu != y)
          stand_in <- function(x) replace(x, !tested, x[[which.max(tested)]])
          !any(tested) || accepts(family, stand_in(eta), stand_in(mu))
        }
      )
    }
    lapply(c("start", "mu", "slope", "variance", "dev", "valid")[wanted], function(name) {
      values <- value_of(name)
      if (!(is.numeric(values) || is.logical(values)) || !length(values) %in% c(1L, rows)) {
        refuse(
          sprintf("the family's functions do not give one number a row for `%s`", name),
          "make them work on vectors"
        )
      }
      if (length(values) == rows) as.double(values) else rep(as.double(values), rows)
    })
  })
}

# The deviance and the AIC are the family's own, as glm() has them.
with_own_results <- function(fit, inputs, intercept) {
  spec <- fit$core$spec
  family <- spec$own
  response <- inputs$response
  rows <- inputs$design$rows
  weights <- response$weights %||% rep(1, rows)
  mu <- unname(predict_rows(fit, inputs$design, response$offset, "response")$fit)
  deviance <- function(mu) sum(family$dev.resids(response$y, mu, weights)[weights > 0])
  if (isTRUE(spec$restated)) {
    null <- response$offset %||% numeric(rows)
    if (intercept) {
      ones <- as_design(matrix(1, rows))
      settings <- replace(fit$core$settings, c("trace", "firth"), FALSE)
      null <- null + core_fit(ones, response, spec, settings, TRUE, NULL, NULL)$coef
    }
    fit$deviance <- deviance(mu)
    fit$null.deviance <- deviance(family$linkinv(null))
  }
  aic <- if (is.function(family$aic)) {
    family$aic(response$y, response$trials %||% rep(1, rows), mu, weights, fit$deviance)
  }
  fit$aic <- as.double(aic %||% NA) + 2 * fit$edf
  fit$core$df_loglik <- fit$edf + any(family$family %in% c("gaussian", "Gamma", "inverse.gaussian"))
  fit$core$loglik <- fit$core$df_loglik - fit$aic / 2
  fit
}
