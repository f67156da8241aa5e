# From an R family to the core's description of it, a `spec`. Names are never trusted: the link,
# the variance, the deviance and the likelihood are each evaluated and compared.

# The links that make.link() has too, and its names for them.
link_names <- c(
  identity = "identity", log = "log", logit = "logit", probit = "probit", cloglog = "cloglog",
  cauchit = "cauchit", inverse = "inverse", inverse_squared = "1/mu^2", sqrt = "sqrt"
)

# The exponent of a link that the core names "power(...)", and otherwise NULL.
link_exponent <- function(link) {
  if (startsWith(link, "power(")) as.double(substring(link, 7L, nchar(link) - 1L))
}

link_label <- function(link) {
  k <- link_exponent(link)
  if (is.null(k)) spelled(link, link_names) else paste0("mu^", k)
}

link_functions <- function(link) {
  if (link %in% names(link_names)) return(unclass(stats::make.link(link_names[[link]])))
  spec <- list(name = "gaussian", link = link, params = numeric())
  c(
    sapply(c("linkfun", "linkinv", "mu.eta"), core_function, spec),
    valideta = function(eta) is.null(link_exponent(link)) || all(eta > 0)
  )
}

# The means at which functions are compared.
unit_means <- c(1e-6, 0.004, 0.11, 0.37, 0.62, 0.93, 0.9995)
positive_means <- c(unit_means, 1.7, 23, 4100, 1e7)

agree <- function(actual, expected, tolerance = 1e-9) {
  is.numeric(actual) && length(actual) %in% c(1L, length(expected)) &&
    isTRUE(all(abs(actual - expected) <= tolerance * abs(expected)))
}

link_means <- function(link) {
  if (link %in% c("logit", "probit", "cloglog", "loglog", "cauchit")) unit_means else positive_means
}

recognise_link <- function(family) {
  is_it <- function(link) {
    known <- link_functions(link)
    eta <- known$linkfun(link_means(link))
    agree(family$linkinv(eta), known$linkinv(eta)) && agree(family$mu.eta(eta), known$mu.eta(eta))
  }
  Find(is_it, c(names(link_names), "loglog")) %||% {
    k <- signif(log2(family$linkfun(2^16)) / 16, 15L)
    if (isTRUE(abs(log10(abs(k))) < 1.5)) Find(is_it, sprintf("power(%.15g)", k))
  }
}

# The core's family with this variance function, as its name and parameters.
recognise_variance <- function(variance) {
  plain <- function(name, ...) list(name = name, params = c(numeric(), ...))
  if (agree(variance(unit_means), unit_means * (1 - unit_means))) return(plain("binomial"))
  mu <- positive_means
  power <- signif(log2(variance(2^20)) / 20, 14L)
  if (agree(variance(mu), mu^power)) {
    if (power < 1 && power != 0) return(NULL)
    name <- c("gaussian", "poisson", "gamma", "inverse_gaussian")[match(power, 0:3)]
    return(if (is.na(name)) plain("tweedie", power = power) else plain(name))
  }
  theta <- signif(2^200 / (variance(2^100) - 2^100), 15L)
  if (isTRUE(theta > 0) && agree(variance(mu), mu + mu^2 / theta)) {
    plain("negative_binomial", theta = theta)
  }
}

# Whole counts, so that R's densities and deviances apply as they stand.
probe_rows <- function(spec) {
  y <- if (spec$name == "binomial") c(0, 0.25, 0.5, 1) else c(3, 1, 7, 2)
  list(y = y, mu = c(0.37, 0.62, 0.11, 0.8), weights = c(1, 4, 2, 3))
}

computes_alike <- function(family, spec) {
  # The core's power links give only positive means.
  signed <- spec$name == "gaussian" && !is.null(link_exponent(spec$link))
  if (signed && accepts(family, -1, family$linkinv(-1))) return(FALSE)
  rows <- probe_rows(spec)
  expected <- family_rows(spec, link_functions(spec$link)$linkfun(rows$mu), rows$y, rows$weights)
  agree(family$dev.resids(rows$y, rows$mu, rows$weights), expected$dev, 1e-5)
}

# TRUE if the family has the core's likelihood, FALSE if it has none, and NULL if it has another.
has_likelihood <- function(family, spec) {
  rows <- probe_rows(spec)
  aic <- function(of) of$aic(rows$y, rep(1, 4L), rows$mu, rows$weights, 5)
  actual <- aic(family)
  if (is.na(actual)) return(FALSE)
  if (spec$name == "tweedie") {
    power <- spec$params[[1L]]
    known <- power < 2 && isNamespaceLoaded("mgcv")
    return(known && agree(actual, aic(mgcv::Tweedie(power)), 1e-5))
  }
  expected <- if (spec$name == "negative_binomial") {
    -2 * sum(rows$weights * stats::dnbinom(rows$y, spec$params[[1L]], mu = rows$mu, log = TRUE))
  } else {
    aic(getExportedValue("stats", spelled(spec$name, family_names))())
  }
  if (agree(actual, expected, 1e-5)) TRUE
}

# The spec, or NULL if the core does not have some part.
recognise <- function(family) {
  link <- recognise_link(family)
  if (is.null(link)) return(NULL)
  spec <- recognise_variance(family$variance)
  if (is.null(spec)) return(NULL)
  spec$link <- link
  if (!computes_alike(family, spec)) return(NULL)
  spec$likelihood <- has_likelihood(family, spec)
  if (is.null(spec$likelihood)) return(NULL)
  if (!spec$likelihood && spec$name %in% c("binomial", "poisson")) {
    spec$name <- paste0("quasi", spec$name)
  }
  # glm() estimates a dispersion for MASS::negative.binomial(), where the core takes 1.
  spec$pearson <- spec$name == "negative_binomial" && !is_number(family$dispersion)
  spec
}

family_spec <- function(family) {
  if (inherits(family, "pirls_family")) return(core_of(family)$spec)
  key <- if (is_string(family$family) && is_string(family$link)) paste(family$family, family$link)
  known <- if (!is.null(key)) session[[key]]
  if (identical(family, known$family, ignore.environment = TRUE)) return(known$spec)
  found <- tryCatch(suppressWarnings(recognise(family)), error = function(e) {
    if (inherits(e, "pirls_error")) stop(e)
  })
  if (!is.null(found) && is_stock(family)) session[[key]] <- list(family = family, spec = found)
  found %||% own_spec(family)
}

# The code of these families reads nothing that varies, so each need be recognised only once.
is_stock <- function(family) {
  stock <- c("gaussian", "binomial", "poisson", "Gamma", "quasibinomial", "quasipoisson")
  isTRUE(family$family %in% stock) && isTRUE(family$link %in% link_names) && identical(
    family, do.call(getExportedValue("stats", family$family), list(family$link)),
    ignore.environment = TRUE
  )
}

# mgcv's extended families have parameters, of which `n.theta` are to be estimated.
from_extended <- function(family) {
  kind <- tolower(sub("[(].*", "", family$family))
  link <- if (is.function(family$linkinv)) suppressWarnings(recognise_link(family))
  given <- if (isTRUE(family$n.theta == 0) && is.function(family$getTheta)) family$getTheta(TRUE)
  made <- if (!is.null(link)) {
    switch(kind,
      "negative binomial" = pirls_family("negative_binomial", link, theta = given),
      "beta regression" = pirls_family("beta", link, theta = given),
      "scaled t" = if (length(given)) {
        pirls_family("student_t", link, nu = given[[1L]], sigma = given[[2L]])
      },
      tweedie = if (length(given)) pirls_family("tweedie", link, power = given)
    )
  }
  made %||% refuse(
    sprintf("the family %s has parameters that only mgcv estimates", deparse1(family$family)),
    paste(
      "give their values, use the family \"tweedie\" or \"student_t\", which estimates them, or",
      "write its likelihood with pirls_family()"
    )
  )
}

# What the `family` argument stands for. Some of the core's names are also functions elsewhere.
as_family <- function(family, home) {
  if (is_string(family)) {
    own <- family %in% c("beta", "gamma", likelihood_names)
    found <- if (!own) get0(family, home, mode = "function")
    family <- found %||% pirls_family(family)
  }
  if (is.data.frame(family)) refuse("`family` is a data frame", "name it, as in data = ...")
  if (is.function(family)) family <- family()
  if (!is.list(family) || is.null(family$family)) {
    refuse("`family` is not a family", "give one such as poisson(), or use pirls_family()")
  }
  if (inherits(family, "extended.family")) from_extended(family) else family
}
