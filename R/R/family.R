# Families that the core defines: its built-in ones, and custom ones.

# The names by which R's methods and other packages know a family, where they are not the core's.
family_names <- c(
  gamma = "Gamma", inverse_gaussian = "inverse.gaussian", negative_binomial = "Negative Binomial",
  tweedie = "Tweedie", beta = "Beta", student_t = "Student t"
)

spelled <- function(name, table) if (name %in% names(table)) table[[name]] else name

pirls_family <- function(name = NULL, link = NULL, ..., params = list(), builtin = NULL,
                         body = NULL, mean = NULL, deviance = NULL, variance = NULL, start = NULL,
                         loglik = NULL, estimate_dispersion = FALSE, eta_range = c(-Inf, Inf),
                         spec_id = NULL, predictors = NULL, columns = NULL) {
  params <- as_params(c(as.list(params), list(...)))
  code <- Filter(Negate(is.null), list(
    body = body, mean = mean, deviance = deviance, variance = variance, start = start,
    loglik = loglik
  ))
  shaped <- !missing(estimate_dispersion) || !missing(eta_range)
  if (!is.null(c(predictors, columns))) {
    check_one_family(!any(shaped, length(c(name, link, builtin, spec_id))))
    code$start <- NULL
    return(new_family(typed_spec(code, predictors, columns, start, params)))
  }
  custom <- length(code) || shaped
  check_one_family(sum(length(c(name, link)) > 0L, !is.null(builtin), custom) == 1L)
  spec <- if (custom) {
    custom_spec(code, params, estimate_dispersion, eta_range)
  } else if (is.null(builtin)) {
    builtin_spec(name, link, params)
  } else {
    generated_spec(family_spec(as_family(builtin, parent.frame())), params)
  }
  spec$spec_id <- if (!is.null(spec_id)) as_string(spec_id, "spec_id")
  new_family(spec)
}

check_one_family <- function(one) {
  if (!one) {
    refuse("the arguments do not describe one family", paste(
      "give `name` and `link`, or `builtin`, or `body`, or `mean` and `deviance`,",
      "or `loglik` and `predictors`"
    ))
  }
}

as_string <- function(x, name) {
  if (!is_string(x)) refuse(sprintf("`%s` is not a string", name), "give one string")
  x
}

as_params <- function(params) {
  params <- Filter(Negate(is.null), params)
  named <- length(setdiff(names(params), "")) == length(params)
  if (!named || !all(vapply(params, is_number, NA))) {
    refuse("a parameter is not one named number", "give each once, as in theta = 2")
  }
  vapply(params, as.double, 0)
}

# R's names for the families and the links are accepted too.
builtin_spec <- function(name, link, params) {
  if (inherits(link, "link-glm")) {
    link <- recognise_link(link) %||%
      refuse("`link` is not built into pirls", "give it to an R family, as in binomial(link)")
  }
  spec <- list(
    name = core_name(as_string(name, "name"), family_names),
    link = if (!is.null(link)) core_name(as_string(link, "link"), link_names), params = params
  )
  if (spec$name %in% likelihood_names) c(spec, joint = TRUE) else spec
}

core_name <- function(given, table) c(names(table)[table == given], given)[[1L]]

generated_spec <- function(spec, params) {
  if (isTRUE(spec$joint)) check_ordinary(spec, "`builtin`")
  if (is.null(spec$name)) refuse("`builtin` is a custom family", "give one such as poisson()")
  spec$params[names(params)] <- params
  spec$generated <- TRUE
  spec
}

custom_spec <- function(code, params, estimate_dispersion, eta_range) {
  if (!is.numeric(eta_range) || length(eta_range) != 2L || !isTRUE(diff(eta_range) > 0)) {
    refuse("`eta_range` is not an interval", "give its two ends, as in c(0, Inf)")
  }
  c(Map(as_code, code, names(code)), list(
    params = params, estimate_dispersion = as_flag(estimate_dispersion, "estimate_dispersion"),
    eta_range = as.double(eta_range)
  ))
}

# One of a built-in family's functions, in the order of pirls_mapping in pirls.h.
core_function <- function(name, spec) {
  mapping <- match(name, c("linkfun", "linkinv", "mu.eta", "variance")) - 1L
  force(spec)
  function(x) {
    replace(x, seq_along(x), call_core("apply", family = spec, mapping = mapping, x = as.double(x)))
  }
}

# The mean and the deviance of each row. Arguments are recycled.
family_rows <- function(spec, eta, y, weights = 1) {
  rows <- max(length(eta), length(y))
  if (!length(eta) || !length(y)) return(list(mu = numeric(), dev = numeric()))
  whole <- function(x) rep_len(as.double(x), rows)
  call_core("rows", family = spec, eta = whole(eta), y = whole(y), weights = whole(weights))
}

# An R family, with the functions that methods and other packages call on a finished fit.
new_family <- function(spec) {
  if (isTRUE(spec$joint)) return(joint_family(spec))
  about <- call_core("describe", family = spec)
  if (is.null(spec$name)) {
    parts <- list(family = "custom", link = "custom")
  } else {
    spec$link <- about$link
    values <- if (length(spec$params)) sprintf("(%s)", toString(signif(spec$params, 5L)))
    name <- paste0(spelled(spec$name, family_names), values)
    parts <- list(family = name, link = link_label(spec$link))
  }
  only_pirls <- quote(stop("this family needs pirls. Fix: use pirls(), or method = pirls_fit."))
  structure(
    c(
      parts, sapply(names(family_functions(spec)), family_function, spec),
      list(initialize = only_pirls, core = new_core(spec = spec)), about[c("spec_id", "body")]
    ),
    class = c("pirls_family", "family")
  )
}

# This is all the code that a saved family holds.
family_function <- function(name, spec) {
  force(name)
  force(spec)
  function(...) family_functions(spec)[[name]](...)
}

family_functions <- function(spec) {
  Filter(is.function, if (is.null(spec$name)) custom_functions(spec) else builtin_functions(spec))
}

builtin_functions <- function(spec) {
  link <- link_functions(spec$link)[c("linkfun", "linkinv", "mu.eta", "valideta")]
  c(link, list(
    variance = core_function("variance", spec),
    dev.resids = function(y, mu, wt) family_rows(spec, link$linkfun(mu), y, wt)$dev,
    simulate = if (spec$name == "negative_binomial") {
      function(object, nsim) {
        mu <- object$fitted.values
        stats::rnbinom(nsim * length(mu), size = spec$params[["theta"]], mu = mu)
      }
    }
  ))
}

custom_functions <- function(spec) {
  linkinv <- function(eta) replace(eta, seq_along(eta), family_rows(spec, eta, 1)$mu)
  list(
    linkinv = linkinv,
    mu.eta = function(eta) {
      step <- 1e-5 * pmax(abs(eta), 1e-2)
      (linkinv(eta + step) - linkinv(eta - step)) / (2 * step)
    },
    linkfun = function(mu) {
      refuse("a custom family has no function from the mean to eta", "work on the link scale")
    },
    valideta = function(eta) all(eta > spec$eta_range[[1L]] & eta < spec$eta_range[[2L]])
  )
}

print.pirls_family <- function(x, ...) {
  spec <- core_of(x)$spec
  lines <- if (isTRUE(spec$joint)) joint_lines(spec) else family_lines(x, spec)
  writeLines(c(paste0(names(lines), ": ", lines), spec$body))
  invisible(x)
}

family_lines <- function(x, spec) {
  unset <- setdiff(names(call_core("describe", family = spec)$params), names(spec$params))
  c(
    Family = x$family, "Link function" = if (!is.null(spec$name)) x$link,
    unlist(spec[intersect(c("mean", "deviance", "variance", "start", "loglik"), names(spec))]),
    vapply(spec$params, format, ""), vapply(unset, function(name) "to be estimated", "")
  )
}
