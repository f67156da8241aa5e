# Families that are given by a log-likelihood, which may have several predictors and read columns.
# Their spec is `joint`, and has the fields of pirls_likelihood_spec.

likelihood_names <- c(
  "multinomial", "ordinal", "zero_truncated_poisson", "zero_truncated_negative_binomial",
  "zero_inflated_poisson", "zero_inflated_negative_binomial", "hurdle_poisson",
  "hurdle_negative_binomial", "beta_binomial", "tobit", "weibull", "lognormal"
)

# The ordinary families that have such a form too, with the parameters that their own form needs.
twofold_names <- list(
  gaussian = NULL, gamma = NULL, beta = NULL, negative_binomial = NULL,
  student_t = c("nu", "sigma"), tweedie = "power"
)

# `predictors` names their links.
typed_spec <- function(code, predictors, columns, start, params) {
  predictors <- unlist(predictors)
  if (!is.character(predictors) || anyNA(predictors) ||
        length(setdiff(names(predictors), "")) != length(predictors)) {
    refuse("`predictors` is not links by name", "write it like c(mu = \"log\", zero = \"logit\")")
  }
  if (!all(is.character(columns %||% ""), !anyNA(columns))) {
    refuse("`columns` is not names", "give those that the likelihood reads, as in columns = \"n\"")
  }
  start <- as_params(as.list(start))
  for (name in setdiff(names(start), names(predictors))) {
    refuse(sprintf("`start` names `%s`, which is no predictor", name), "leave it out")
  }
  for (name in setdiff(names(code), c("loglik", "body", "mean"))) {
    refuse(sprintf("`%s` does not go with `predictors`", name), "give `loglik`, and perhaps `mean`")
  }
  c(Map(as_code, code, names(code)), list(
    joint = TRUE, predictors = vapply(predictors, core_name, "", link_names),
    starts = unname(start[names(predictors)]), columns = columns, params = params
  ))
}

# The spec of a model's likelihood, or NULL if it is an ordinary GLM.
joint_spec <- function(spec, formulas = NULL, columns = NULL) {
  if (isTRUE(spec$joint)) return(spec)
  twofold <- isTRUE(spec$name %in% names(twofold_names)) && is.null(spec$generated)
  if (twofold && (length(formulas) || !all(twofold_names[[spec$name]] %in% names(spec$params)))) {
    return(c(spec[c("name", "link", "params")], joint = TRUE))
  }
  if (length(formulas)) {
    refuse(
      "this family has one predictor, and so takes no `formulas`",
      "choose one such as \"zero_inflated_poisson\", or write it with pirls_family(loglik = ...)"
    )
  }
  if (length(columns)) refuse("this family reads no `columns`", "leave them out")
  NULL
}

check_ordinary <- function(spec, what) {
  if (!is.null(joint_spec(spec))) {
    refuse(
      sprintf("%s cannot take a family with several predictors or columns of its own", what),
      "use pirls(), or give the family's other parameters"
    )
  }
  spec
}

# The `links` by predictor, and the columns that take `gaps`. Until they are known there are two
# classes.
described <- function(spec) {
  if (has_classes(spec)) spec$classes <- spec$classes %||% 2L
  about <- call_core("describe", family = spec)
  list(links = unlist(about$links), gaps = names(Filter(isTRUE, about$gaps)))
}

joint_family <- function(spec) {
  about <- described(spec)
  only_pirls <- quote(stop("this family needs pirls. Fix: use pirls()."))
  structure(class = c("pirls_family", "family"), list(
    family = spec$name %||% "custom", link = link_label(about$links[[1L]]),
    initialize = only_pirls, core = new_core(spec = spec)
  ))
}

joint_lines <- function(spec) {
  about <- described(spec)
  links <- sprintf("%s (%s)", names(about$links), about$links)
  if (identical(spec$name, "multinomial")) links <- "one for each class but the first"
  c(
    Family = spec$name %||% "custom", Predictors = toString(links),
    Columns = if (length(spec$columns)) toString(spec$columns),
    unlist(spec[intersect(c("loglik", "mean"), names(spec))]), vapply(spec$params, format, "")
  )
}
