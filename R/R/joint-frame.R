# The rows of a model with several predictors. Each formula is a `part`, with its own terms, levels
# and record of variables. One frame holds the variables of them all, and a part knows its own by
# their positions, `at`. The columns that the family reads are there as "(column NAME)".

# The formulas by predictor, with the response on the left of each. Constants are left out.
part_formulas <- function(formula, formulas, home) {
  formula <- evaluated(quote(formula), stats::as.formula(formula, home))
  if (length(formula) < 3L) refuse_no_response()
  formulas <- as_formulas(formulas, environment(formula))
  varying <- Filter(function(own) !identical(own[[2L]], 1), formulas)
  c(list(formula), lapply(varying, function(own) {
    stats::as.formula(call("~", formula[[2L]], own[[2L]]), environment(own))
  }))
}

as_formulas <- function(formulas, home) {
  formulas <- if (!inherits(formulas, "formula")) as.list(formulas) else list(formulas)
  if (length(setdiff(names(formulas), "")) != length(formulas)) {
    refuse("`formulas` does not name each predictor once", "write it like list(zero = ~ z)")
  }
  Map(formulas, names(formulas), f = function(own, name) {
    if (is_string(own)) own <- as_formula(sub("^\\s*~?", "~", own), home)
    if (!inherits(own, "formula") || length(own) != 2L) {
      refuse(sprintf("`formulas$%s` is not a one-sided formula", name), "write it like ~ z")
    }
    own
  })
}

# What other packages' formulas mean by these would be taken for plain variables.
check_spellings <- function(formulas, spec) {
  right <- formulas[[1L]][[3L]]
  if (operator_of(right) == "|" && grepl("^(zero_inflated|hurdle)_", c(spec$name, "")[[1L]])) {
    refuse(
      "the formula has two parts",
      sprintf("give the second as formulas = list(zero = ~ %s)", deparse1(right[[3L]]))
    )
  }
  fixes <- c(
    strata = "give it a scale by formulas = list(sigma = ~ factor(%s))",
    cluster = "give summary() or vcov() cluster = ~ %s", pspline = "write s(%s)",
    frailty = "write s(%s, bs = \"re\") of a factor", ridge = "write %s, and give `penalty`"
  )
  for (formula in formulas) {
    for (term in operands_of(formula[[3L]], formula_operators)) {
      head <- if (is.call(term)) sub("^(survival::)?([^.]*).*", "\\2", deparse1(term[[1L]]))
      if (!isTRUE(head %in% names(fixes)) || length(term) < 2L) next
      refuse(sprintf("%s has its meaning only in survival's own models", deparse1(term)),
             sprintf(fixes[[head]], deparse1(term[[2L]])))
    }
  }
}

# An expression for each column, from the argument as it was written. A string is a column's name.
column_expressions <- function(written, data, home) {
  exprs <- if (operator_of(written) %in% c("list", "c")) written[-1L] else eval(written, home)
  listed <- any(is.language(exprs), is.vector(exprs), is.null(exprs))
  exprs <- if (listed) as.list(exprs) else list(1)
  if (length(setdiff(names(exprs), "")) != length(exprs)) {
    refuse("`columns` does not name each column once", "write it like list(event = status)")
  }
  lapply(exprs, function(expr) {
    outside <- is.symbol(expr) && !as.character(expr) %in% names(data)
    if (outside && is_string(get0(as.character(expr), home))) expr <- eval(expr, home)
    if (is_string(expr)) return(as.name(expr))
    if (operator_of(expr) == "~") expr[[length(expr)]] else expr
  })
}

# A custom family's column that is not `given` is the data's of that name, unless Surv() gives it.
unnamed_columns <- function(spec, given, formula, data) {
  wanted <- intersect(setdiff(spec$columns, given), names(data))
  censoring <- c("event", "lower", "upper")
  if (any(wanted %in% censoring)) {
    response <- evaluate_variable(formula[[2L]], new_scope(data, environment(formula)))$value
    if (inherits(response, "Surv")) wanted <- setdiff(wanted, censoring)
  }
  sapply(wanted, as.name, simplify = FALSE)
}

column_key <- function(names) sprintf("(column %s)", names)

# Lists of columns as one, in which those of the same name and values come once, and where each
# list's are `at`.
pooled <- function(lists) {
  values <- list()
  at <- lapply(lists, function(columns) {
    vapply(seq_along(columns), FUN.VALUE = 0L, function(k) {
      own <- .subset(columns, k)
      namesakes <- which(names(values) == names(own))
      same <- Find(function(j) identical(values[[j]], own[[1L]]), namesakes)
      if (is.null(same)) values <<- c(values, own)
      same %||% length(values)
    })
  })
  list(values = stats::setNames(values, make.unique(names(values))), at = at)
}

as_frame <- function(columns, like, terms) {
  `attributes<-`(columns, list(
    names = names(columns), row.names = .row_names_info(like, 0L), class = "data.frame",
    terms = terms
  ))
}

part_frame <- function(frame, part) {
  as_frame(stats::setNames(.subset(frame, part$at), part$labels), frame, part$terms)
}

evaluated_part <- function(formula, data, extras, taken, ...) {
  shown <- data
  if (is.list(data)) shown <- .subset(data, !names(data) %in% setdiff(taken, all.vars(formula)))
  terms <- checked_terms(formula, data, ..., dot = shown)
  smooths <- if (has_smooths(terms)) read_smooths(terms, data) else list()
  part <- evaluate_terms(terms, data, extras, smooths)
  names(part$values) <- vapply(as.list(attr(terms, "variables"))[-1L], deparse1, "")
  c(part, list(smooths = smooths))
}

# The `frame`, the `parts`, and the records of the `columns`, of which some may have `gaps`.
joint_model <- function(formulas, columns, gaps, data, extras, action, knots, contrasts) {
  data <- as_data(data, "data")
  taken <- unlist(lapply(columns, all.vars))
  parts <- Map(formulas, seq_along(formulas), f = function(formula, k) {
    evaluated_part(formula, data, if (k == 1L) extras, taken, extras, action, knots, contrasts)
  })
  response <- parts[[1L]]$values[[1L]]
  scope <- new_scope(data, environment(formulas[[1L]]), NROW(response))
  nodes <- lapply(columns, evaluate_variable, scope)
  values <- Map(function(node, name) {
    as_numbers(node$value, sprintf("`%s`", name), scope$rows, attr(data, "row.names"))
  }, nodes, names(nodes))
  # Where bounds say what was seen, the response only repeats one, and need not be there.
  for (bound in values[gaps]) {
    if (is.numeric(response) && anyNA(response)) response[is.na(response)] <- bound[is.na(response)]
  }
  for (k in seq_along(parts)) parts[[k]]$values[[1L]] <- response

  pool <- pooled(lapply(parts, `[[`, "values"))
  symbols <- lapply(names(pool$values), as.name)
  right <- Reduce(function(a, b) call("+", a, b), symbols[-1L], 1)
  model <- list(
    terms = stats::terms(stats::as.formula(call("~", symbols[[1L]], right))),
    values = unname(pool$values),
    extras = c(parts[[1L]]$extras, stats::setNames(values, sprintf("column %s", names(values))))
  )
  check_lengths(model$terms, c(model$values, model$extras))
  for (name in gaps) model$extras[[paste("column", name)]] <- seq_len(scope$rows)
  frame <- drop_levels(coded_frame(model, data, chosen_action(action, data)))
  check_complete(frame)
  for (name in gaps) frame[[column_key(name)]] <- taken(values[[name]], frame[[column_key(name)]])
  c(
    finished_parts(frame, parts, pool$at, knots),
    list(columns = Map(variable_record, nodes, columns, list(scope)))
  )
}

# The parts with their smooths' bases, and the frame with those too.
finished_parts <- function(frame, parts, at, knots) {
  classes <- attr(attr(frame, "terms"), "dataClasses")
  rest <- setdiff(seq_along(frame), unlist(at))
  frames <- Map(parts, at, seq_along(parts), f = function(part, at, k) {
    labels <- c(names(part$values), if (k == 1L) names(frame)[rest])
    at <- c(at, if (k == 1L) rest)
    terms <- `attr<-`(part$terms, "dataClasses", stats::setNames(classes[at], labels))
    own <- part_frame(frame, list(at = at, labels = labels, terms = terms))
    with_bases(own, part$smooths, knots)
  })
  terms <- lapply(frames, attr, "terms")
  check_knots(knots, terms)
  pool <- pooled(frames)
  whole <- `attr<-`(terms[[1L]], "dataClasses", unlist(lapply(unname(terms), attr, "dataClasses")))
  list(
    frame = `attr<-`(as_frame(pool$values, frame, whole), "na.action", attr(frame, "na.action")),
    parts = Map(parts, frames, pool$at, f = function(part, own, at) {
      terms <- attr(own, "terms")
      list(
        terms = terms, at = at, labels = names(own),
        xlevels = factor_levels(plain_predictors(own, terms)),
        core = list(version = format_version, variables = without_expressions(part$variables))
      )
    })
  )
}
