# The random terms of a formula, such as (1 | g), and their blocks in a design.

# As in glm(), (a | b) is a logical or if both sides are logical, or hold only 0 and 1.
is_random_term <- function(expr, data, home) {
  if (operator_of(expr) != "(") return(FALSE)
  if (!operator_of(expr[[2L]]) %in% c("|", "||")) return(is_random_term(expr[[2L]], data, home))
  sides <- as.list(expr[[2L]])[-1L]
  is_indicator <- function(side) {
    if (!is.language(side) || operator_of(side) %in% c("+", "-", ":", "/")) return(FALSE)
    x <- tryCatch(suppressWarnings(eval(side, data, home)), error = function(e) NULL)
    is.logical(x) || is.numeric(x) && all(x %in% c(0, 1, NA))
  }
  !all(vapply(sides, is_indicator, NA))
}

# The right side without its random terms, which is NULL if it has no other, and their `bars`.
take_bars <- function(expr, data, home) {
  if (is_random_term(expr, data, home)) {
    while (operator_of(expr) == "(") expr <- expr[[2L]]
    return(list(bars = list(expr)))
  }
  operator <- operator_of(expr)
  if (!operator %in% c(formula_operators, "|")) return(list(fixed = expr))
  sides <- lapply(as.list(expr)[-1L], take_bars, data, home)
  bars <- do.call(c, lapply(sides, `[[`, "bars"))
  if (!length(bars)) return(list(fixed = expr))
  check_bar_operator(expr, sides)
  fixed <- Filter(Negate(is.null), lapply(sides, `[[`, "fixed"))
  is_kept <- length(fixed) == 2L || operator == "-"
  list(fixed = if (is_kept) as.call(c(expr[[1L]], fixed)) else fixed[1L][[1L]], bars = bars)
}

check_bar_operator <- function(expr, sides) {
  operator <- operator_of(expr)
  if (operator == "|") refuse_with_random("absorbed effects")
  if (!operator %in% c("+", "(") && (operator != "-" || length(sides[[length(sides)]]$bars))) {
    refuse(
      sprintf("`%s` multiplies or removes a random term", deparse1(expr)),
      "add each on its own, as in y ~ x + (1 | g) + (0 + x | g)"
    )
  }
}

# NULL for a formula without random terms.
random_parts <- function(formula, data) {
  if (!inherits(formula, "formula") || !any(c("|", "||") %in% all.names(formula))) return(NULL)
  right <- length(formula)
  parts <- take_bars(formula[[right]], as_data(data, "data"), environment(formula))
  if (!length(parts$bars)) return(NULL)
  sides <- c(as.list(formula)[-right], list(parts$fixed %||% 1))
  fixed <- stats::as.formula(as.call(sides), environment(formula))
  list(fixed = fixed, bars = parts$bars)
}

refuse_with_random <- function(what) {
  refuse(paste("random effects cannot be fitted with", what), "do without one of the two")
}

refuse_bar <- function(bar) {
  refuse(
    sprintf("`(%s)` is no random term", deparse1(bar)),
    "write one as (1 | g), (1 | a/b), (0 + x | g) or (x || g)"
  )
}

is_wrapper <- function(expr) {
  operator <- operator_of(expr)
  is_factor <- operator %in% c("factor", "as.factor") && length(expr) == 2L
  operator == "(" || is_factor && is.name(expr[[2L]])
}

# The variables of each factor. As in lme4, a/b is a and b:a.
bar_factors <- function(expr, bar) {
  operator <- operator_of(expr)
  if (is_wrapper(expr)) return(bar_factors(expr[[2L]], bar))
  if (operator %in% c("+", "/", ":") && length(expr) == 3L) {
    outer <- bar_factors(expr[[2L]], bar)
    inner <- bar_factors(expr[[3L]], bar)
    if (operator == "+") return(c(outer, inner))
    if (operator == "/") return(c(outer, lapply(inner, c, outer[[length(outer)]])))
    return(do.call(c, lapply(outer, function(first) lapply(inner, function(x) c(first, x)))))
  }
  is_variable <- is.language(expr) && !operator %in% c(formula_operators, "|", "||")
  if (!is_variable || identical(expr, quote(.))) refuse_bar(bar)
  list(list(expr))
}

# The variables of each slope, of which an intercept has none.
bar_slopes <- function(bar) {
  terms <- tryCatch(stats::terms(eval(call("~", bar[[2L]]))), error = function(e) refuse_bar(bar))
  variables <- as.list(attr(terms, "variables"))[-1L]
  labels <- attr(terms, "term.labels")
  slopes <- lapply(seq_along(labels), function(k) variables[attr(terms, "factors")[, k] > 0L])
  slopes <- c(if (attr(terms, "intercept")) list(list()), slopes)
  if (!length(slopes) || !is.null(attr(terms, "offset")) || "|" %in% all.names(bar[[2L]])) {
    refuse_bar(bar)
  }
  if (length(slopes) == 1L || operator_of(bar) == "||") return(slopes)
  sides <- vapply(as.list(bar)[-1L], deparse1, "")
  lefts <- c(if (attr(terms, "intercept")) 1, paste("0 +", labels))
  apart <- paste0("(", lefts, " | ", sides[[2L]], ")", collapse = " + ")
  refuse(
    sprintf("`(%s)` asks for correlated effects, and pirls fits independent ones", deparse1(bar)),
    sprintf("write (%s || %s), which is %s", sides[[1L]], sides[[2L]], apart)
  )
}

# The `variables` by their text, and the `terms`, which name those of a `slope` and a `factor`.
random_terms <- function(bars) {
  variables <- terms <- list()
  named <- function(exprs) {
    texts <- vapply(exprs, deparse1, "")
    variables[texts] <<- exprs
    unique(texts)
  }
  for (bar in bars) {
    for (factor in lapply(bar_factors(bar[[3L]], bar), named)) {
      factor <- Find(function(x) setequal(x, factor), lapply(terms, `[[`, "factor")) %||% factor
      for (slope in lapply(bar_slopes(bar), named)) {
        terms <- c(terms, list(list(slope = slope, factor = factor)))
      }
    }
  }
  is_repeat <- duplicated(lapply(terms, function(term) list(sort(term$slope), term$factor)))
  list(variables = variables, terms = terms[!is_repeat])
}

group_of <- function(term) paste(term$factor, collapse = ":")

slope_of <- function(term) {
  if (length(term$slope)) paste(term$slope, collapse = ":") else "(Intercept)"
}

random_slope <- function(x, name) {
  if (!is.numeric(x) || NCOL(x) != 1L) {
    refuse(
      "a random slope needs one column of numbers",
      sprintf("give each column a term of its own, or for a factor write (1 | g:%s)", name),
      "data", column = name
    )
  }
  as.double(as_plain(x))
}

# The terms' `blocks`, and the `coding` of their factors, which is that of a fit if it is `known`.
random_blocks <- function(terms, values, known = NULL) {
  factors <- lapply(terms, `[[`, "factor")
  names(factors) <- vapply(terms, group_of, "")
  coded <- coded_effects(values[unique(unlist(factors))], factors[!duplicated(factors)], known)
  blocks <- lapply(terms, function(term) {
    slopes <- Map(random_slope, values[term$slope], term$slope)
    block <- coded$blocks[[group_of(term)]]
    list(
      kind = "random", width = 0L, values = block$values, levels = block$levels,
      number = Reduce(`*`, slopes)
    )
  })
  list(blocks = blocks, coding = coded[c("terms", "levels", "cells")])
}

is_random_block <- function(block) identical(block$kind, "random")

with_random <- function(design, blocks) {
  design$blocks <- c(core_blocks(design), blocks)
  design
}

# The names of a factor's levels.
level_labels <- function(coding, group) {
  term <- coding$terms[[group]]
  cells <- coding$cells[[group]]
  numbers <- seq_along(c(coding$levels[term[[1L]]], cells)[[length(term)]])
  labels <- list()
  for (k in rev(seq_along(cells))) {
    levels <- coding$levels[[term[[k + 1L]]]]
    keys <- cells[[k]][numbers]
    labels <- c(list(levels[keys %% length(levels) + 1]), labels)
    numbers <- keys %/% length(levels) + 1
  }
  do.call(paste, c(list(coding$levels[[term[[1L]]]][numbers]), labels, sep = ":"))
}
