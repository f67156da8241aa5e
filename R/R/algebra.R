# In a formula, R's operators join terms. Where they were surely meant as arithmetic, R would drop
# a part of the model without a word.

operator_of <- function(expr) {
  if (is.call(expr) && is.symbol(expr[[1L]])) as.character(expr[[1L]]) else ""
}

formula_operators <- c("+", "-", "*", ":", "/", "^", "%in%", "(")

# The parts that `operators` join. Formulas may be too long for recursion.
operands_of <- function(expr, operators, visit = function(expr) NULL) {
  pending <- list(expr)
  parts <- list()
  while (length(pending)) {
    expr <- pending[[1L]]
    pending <- pending[-1L]
    if (operator_of(expr) %in% c(operators, "(")) {
      visit(expr)
      pending <- c(rev(as.list(expr)[-1L]), pending)
    } else {
      parts[[length(parts) + 1L]] <- expr
    }
  }
  rev(parts)
}

variables_in <- function(expr) unique(Filter(is.language, operands_of(expr, formula_operators)))

is_among <- function(exprs, others) vapply(exprs, deparse1, "") %in% vapply(others, deparse1, "")

# Squares and products of factors and of indicators add nothing, so none is lost.
has_powers <- function(value) {
  if (is.numeric(value)) !all(value %in% c(0, 1, NA)) else !is.logical(value) && !is_text(value)
}

is_plain_sum <- function(expr) {
  names <- all.names(expr)
  sum(names != "+") == length(all.vars(expr, unique = FALSE))
}

# `removals` says whether to refuse the removal of a term that is not there.
check_algebra <- function(formula, data = NULL, removals = TRUE) {
  if (is_plain_sum(formula[[length(formula)]])) return(invisible())
  value_of <- function(expr) {
    tryCatch(on_trial(eval(expr, data, environment(formula))), error = function(e) NULL)
  }
  is_quantity <- function(expr) !identical(expr, quote(.)) && has_powers(as_plain(value_of(expr)))
  is_numeric <- function(expr) !is.logical(value_of(expr)) && !is_text(value_of(expr))
  variables <- operands_of(formula[[length(formula)]], formula_operators, function(expr) {
    switch(operator_of(expr),
      "^" = check_power(expr, is_quantity),
      "-" = check_removal(expr, function(x) removals && is_numeric(x), names(data)),
      "*" = , ":" = , "/" = , "%in%" = check_product(expr, is_quantity)
    )
  })
  check_comparisons(formula[[length(formula)]])
  for (bar in Filter(function(expr) operator_of(expr) %in% c("|", "||"), variables)) {
    indicators <- vapply(as.list(bar)[-1L], FUN.VALUE = NA, function(side) {
      all(is.language(side), !is_text(value_of(side)), !is_quantity(side))
    })
    if (!all(indicators)) refuse_algebra(bar, "is a logical or, and gives no effects by group")
  }
}

# Comparisons and logic bind more loosely than `+`, so x + k == 2 is one variable and not two terms.
check_comparisons <- function(expr) {
  loose <- c("==", "!=", "<", "<=", ">", ">=", "&", "!")
  while (operator_of(expr) %in% c("+", "-", "*", ":")) expr <- expr[[length(expr)]]
  if (!operator_of(expr) %in% loose) return(invisible())
  if (any(vapply(as.list(expr)[-1L], operator_of, "") %in% c("+", "*"))) {
    refuse_algebra(expr, "is one variable", ", or put brackets round each condition")
  }
  for (side in as.list(expr)[-1L]) check_comparisons(side)
}

refuse_algebra <- function(expr, cause, otherwise = NULL) {
  written <- deparse1(expr)
  refuse(
    sprintf("in a formula, %s %s", written, cause),
    paste0(sprintf("write I(%s) for the arithmetic", written), otherwise)
  )
}

check_power <- function(expr, is_quantity) {
  variables <- variables_in(expr[[2L]])
  power <- expr[[3L]]
  whole <- is_number(power) && power >= 2 && power == trunc(power)
  if (!whole || length(variables) == 1L && is_quantity(variables[[1L]])) {
    refuse_algebra(expr, "crosses terms, and raises nothing to a power")
  }
}

check_product <- function(expr, is_quantity) {
  parts <- operands_of(expr, c("*", ":", "/", "%in%"))
  if (any(vapply(parts, is.numeric, NA))) refuse_algebra(expr, "does not multiply or divide")
  if ("offset" %in% vapply(variables_in(expr), operator_of, "")) {
    refuse(
      sprintf("%s has an offset in an interaction", deparse1(expr)),
      "add the offset as a term of its own"
    )
  }
  single <- Filter(function(part) !operator_of(part) %in% formula_operators, parts)
  if (any(vapply(single[duplicated(single)], is_quantity, NA))) {
    refuse_algebra(expr, "crosses a variable with itself, which gives no square")
  }
  if (operator_of(expr) == "/" && all(vapply(variables_in(expr), is_quantity, NA))) {
    nested <- call("+", expr[[2L]], call(":", expr[[2L]], expr[[3L]]))
    refuse_algebra(expr, "does not divide", sprintf(", or %s for the nesting", deparse1(nested)))
  }
}

check_removal <- function(expr, is_numeric, columns) {
  removed <- operands_of(expr[[length(expr)]], "+")
  if (any(vapply(removed, function(x) is.numeric(x) && !x %in% 0:1, NA))) {
    refuse_algebra(expr, "does not subtract")
  }
  for (term in Filter(is.language, removed)) {
    if (operator_of(term) == "offset") {
      refuse(
        sprintf("R adds %s even after a minus sign", deparse1(term)),
        sprintf("write + offset(%s)", deparse1(call("-", term[[2L]])))
      )
    }
    present <- if (length(expr) == 3L) variables_in(expr[[2L]])
    if (is_among(list(quote(.)), present)) present <- c(present, lapply(columns, as.name))
    variables <- variables_in(term)
    if (!any(is_among(variables, present)) && all(vapply(variables, is_numeric, NA))) {
      refuse_algebra(
        expr, sprintf("does not subtract, and there is no term %s to remove", deparse1(term)),
        ", or leave that part out"
      )
    }
  }
}
