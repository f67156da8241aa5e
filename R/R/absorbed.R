# Fits with absorbed effects. They are no glm objects, whose methods would overlook the effects.

absorbs <- function(formula) {
  inherits(formula, "formula") && length(formula) == 3L && operator_of(formula[[3L]]) == "|"
}

# fixest writes those as y ~ x | a | endogenous ~ instrument.
check_no_instruments <- function(formula) {
  if (inherits(formula, "formula") && length(formula) == 3L && operator_of(formula[[2L]]) == "~") {
    refuse("the formula has a second `~`, as for instruments", "leave those out")
  }
}

operands <- function(expr, operators) {
  if (!operator_of(expr) %in% operators || length(expr) != 3L) return(list(expr))
  c(operands(expr[[2L]], operators), operands(expr[[3L]], operators))
}

absorbed_name <- function(expr, slope = FALSE) {
  is_factor <- operator_of(expr) %in% c("factor", "as.factor") && length(expr) == 2L
  if (is_factor && !slope) expr <- expr[[2L]]
  if (is.name(expr) && !as.character(expr) %in% c(".", "")) return(as.character(expr))
  refuse(
    sprintf("`%s` is no variable to absorb", deparse1(expr)),
    "after one `|`, name variables and their interactions, as in y ~ x | a + b[z] + c^d"
  )
}

# The terms of a, a[x, z] or a[[x]]. Brackets bind to the last variable of an interaction.
sloped_terms <- function(term) {
  parts <- operands(term, c(":", "^"))
  last <- parts[[length(parts)]]
  bracket <- operator_of(last)
  slopes <- NULL
  if (bracket %in% c("[", "[[")) {
    parts[[length(parts)]] <- last[[2L]]
    slopes <- vapply(as.list(last)[-1:-2], absorbed_name, "", slope = TRUE)
  }
  names <- unique(vapply(parts, absorbed_name, ""))
  c(if (bracket != "[[") list(names), lapply(slopes, function(x) structure(names, slope = x)))
}

slope_names <- function(terms) unique(unlist(lapply(terms, attr, "slope"), use.names = FALSE))

absorbed_variables <- function(terms) union(unlist(terms), slope_names(terms))

# The names of the factors in each term after the bar, with that of any `slope`.
absorbed_terms <- function(formula) {
  terms <- do.call(c, lapply(operands(formula[[3L]][[3L]], "+"), sloped_terms))
  if (absorbs(`[[<-`(formula, 3L, formula[[3L]][[2L]]))) absorbed_name(formula[[3L]][[2L]])
  if (all(all.vars(formula[[2L]]) %in% absorbed_variables(terms))) {
    refuse("the response would be absorbed", "leave it out after the `|`")
  }
  sets <- lapply(terms, function(term) sort(c(term)))
  terms <- unique(Map(terms, terms[match(sets, sets)], f = function(term, first) {
    structure(c(first), slope = attr(term, "slope"))
  }))
  stats::setNames(terms, vapply(terms, function(term) {
    paste0(paste(term, collapse = "^"), sprintf("[[%s]]", attr(term, "slope")))
  }, ""))
}

as_slope <- function(x, name) {
  if (!(is.numeric(x) || is.logical(x)) || NCOL(x) != 1L) {
    refuse(
      "it is not one column of numbers, so it has no slope",
      "give numbers in the brackets, or absorb an interaction of factors", "data", column = name
    )
  }
  as.double(x)
}

# Numbers are matched as numbers, since their labels depend on their type.
as_levels <- function(x, name) {
  if (!is.atomic(x) || NCOL(x) != 1L) {
    refuse("it is not one column of labels", "put it before the `|`", "data", column = name)
  }
  x <- as_labels(x)
  if (is.character(x)) text_factor(x) else x
}

occurring <- function(x) if (is.factor(x)) levels(x)[used_levels(x)] else sort(unique(x))

position_among <- function(x, levels) {
  if (is.factor(x)) match(levels(x), levels)[x] else match(x, levels)
}

# A term's `codes`, which are NA for a new combination. Each variable after the first multiplies
# the codes so far by its count of levels and adds its own. `cells` has the results that occur.
coded_effect <- function(codes, sizes, cells = list()) {
  numbers <- codes[[1L]]
  for (k in seq_along(codes)[-1L]) {
    keys <- (numbers - 1) * sizes[[k]] + codes[[k]] - 1
    if (length(cells) < k - 1L) cells[[k - 1L]] <- sort(unique(keys))
    numbers <- match(keys, cells[[k - 1L]])
  }
  list(codes = numbers, cells = cells, levels = c(sizes[[1L]], lengths(cells))[[length(codes)]])
}

# The effects of a list of variables, with the `levels` and `cells` of an earlier fit or their own.
coded_effects <- function(variables, terms, known = NULL) {
  factors <- variables[unique(unlist(terms))]
  factors <- Map(as_levels, factors, names(factors))
  levels <- known$levels %||% lapply(factors, occurring)
  codes <- Map(position_among, factors, levels)
  numbers <- Map(as_slope, variables[slope_names(terms)], as.character(slope_names(terms)))
  # The core knows a factor's terms by their one vector of codes.
  plain <- lapply(terms, c)
  firsts <- match(plain, plain)
  effects <- lapply(seq_along(terms), function(k) {
    if (firsts[[k]] < k) return(NULL)
    term <- plain[[k]]
    effect <- coded_effect(codes[term], lengths(levels[term]), known$cells[[k]] %||% list())
    for (number in numbers) effect$codes[is.na(number)] <- NA
    if (anyNA(effect$codes)) {
      effect$levels <- effect$levels + 1L
      effect$codes[is.na(effect$codes)] <- effect$levels
    }
    effect
  })
  effects <- stats::setNames(effects[firsts], names(terms))
  blocks <- Map(effects, lapply(terms, attr, "slope"), f = function(effect, slope) {
    block <- list(kind = "absorbed", width = 0L, values = effect$codes, levels = effect$levels)
    if (is.null(slope)) return(block)
    number <- numbers[[slope]]
    utils::modifyList(block, list(kind = "slopes", number = replace(number, is.na(number), 0)))
  })
  list(terms = terms, levels = levels, cells = lapply(effects, `[[`, "cells"), blocks = blocks)
}

# The effects take the place of the design's intercept.
with_effects <- function(design, blocks) {
  design$blocks <- design$blocks[-1L]
  design$names <- design$names[-1L]
  attr(design, "assign") <- attr(design, "assign")[-1L]
  design$blocks <- c(core_blocks(design), unname(blocks))
  design
}

absorbed_frame <- function(call, formula, data, given, names) {
  plain <- `[[<-`(formula, 3L, formula[[3L]][[2L]])
  extras <- stats::setNames(lapply(names, as.name), paste0("absorbed", seq_along(names)))
  data <- as_data(data, "data")
  rows <- NROW(evaluated(extras[[1L]], eval(extras[[1L]], data, environment(formula))))
  extras <- c(row_arguments(call), extras, row = call("seq_len", rows))
  dot <- if (is.list(data)) .subset(data, setdiff(names(data), names)) else data
  terms <- checked_terms(plain, data, extras, given$action, given$knots, given$contrasts, dot)
  attr(terms, "intercept") <- 1L
  built <- build_model(terms, data, extras, given$action, given$knots, given$contrasts)
  check_complete(built$frame)
  built$rows <- rows
  built$absorbed <- .subset(built$frame, sprintf("(absorbed%d)", seq_along(names)))
  names(built$absorbed) <- names
  sides <- c(.subset(built$frame, predictor_positions(terms)), built$absorbed)
  if (length(sides) == 2L && all(vapply(sides, is.logical, NA))) {
    refuse(
      sprintf("`%s` may be a logical or", deparse1(formula[[3L]])),
      "put it in I() for that, or make a factor of the variable to absorb"
    )
  }
  built
}

refuse_with_effects <- function(what) {
  refuse(
    paste("absorbed effects cannot be fitted with", what),
    "do without that, or give the factors as ordinary terms"
  )
}

fit_absorbed <- function(call, family, spec, data, given, settings) {
  unsuited <- c("start", "etastart", "mustart", "method", "model", "x", "y", "lower", "upper")
  for (name in intersect(unsuited, names(call))) refuse_with_effects(sprintf("`%s`", name))
  # Clusters are looked up later, and a data.table can be sorted in place.
  if (inherits(data, "data.table")) data <- list2DF(lapply(data, copy))
  terms <- absorbed_terms(given$formula)
  built <- absorbed_frame(call, given$formula, data, given, absorbed_variables(terms))
  effects <- coded_effects(built$absorbed, terms)
  plain <- plain_predictors(built$frame, attr(built$frame, "terms"))
  inputs <- frame_inputs(plain, spec, given$contrasts)
  inputs$design <- with_effects(inputs$design, effects$blocks)

  bases <- placed_bases(attr(plain, "terms"), inputs$design)
  restraints <- as_restraints(inputs$design, given$penalty, given$penalties)
  restraints <- add_basis_penalties(restraints, bases)
  fit <- unclass(fit_inputs(inputs, family, spec, settings, TRUE, NULL, restraints))
  if (length(bases)) fit$core$bases <- bases
  check_singular(fit, given$singular.ok)
  fit$core$variables <- built$variables
  fit$core$effects <- effects[c("terms", "levels", "cells")]
  fit$core$inputs <- inputs
  fit$core$positions <- plain[["(row)"]]
  fit$core$data_rows <- built$rows
  found <- call_core("effects", fit = fit$core$bytes)
  fit$core$small_sample <- found$small_sample
  fit$absorbed <- c(
    list(levels = stats::setNames(lengths(found$effects), names(terms))),
    found[c("rank", "components", "singletons", "kept_rows")]
  )
  fit <- structure(class = "pirls_absorbed", c(fit, list(
    call = call, formula = given$formula, terms = attr(plain, "terms"), data = data,
    contrasts = attr(inputs$design, "contrasts"), xlevels = factor_levels(plain),
    na.action = attr(built$frame, "na.action")
  )))
  warn_of_outcome(fit)
  warn_of_absorbed(fit)
  warn_of_ties(fit)
  fit
}

warn_of_absorbed <- function(fit) {
  lost <- names(which(is.na(fit$coefficients)))
  if (length(lost)) {
    warning(warningCondition(
      sprintf(
        "the absorbed effects and earlier columns explain %s, so %s. Fix: leave out such columns.",
        listing("column", sprintf("`%s`", lost)), "there is no coefficient"
      ),
      columns = lost, class = c("pirls_warning_aliased", "pirls_warning")
    ))
  }
}
