# All the variables of a model, evaluated on its data and checked.

# The `values` of the variables and of the `extras`, the `terms` with their predvars, and the
# record of the `variables`. `given` has a value and a record for each that is evaluated elsewhere.
evaluate_terms <- function(terms, data, extras, given = list()) {
  written <- as.list(attr(terms, "variables"))[-1L]
  exprs <- as.list(attr(terms, "predvars") %||% attr(terms, "variables"))[-1L]
  given <- given[seq_along(exprs)]
  scope <- new_scope(data, environment(terms))
  scope$rows <- count_rows(exprs, scope)
  nodes <- Map(function(expr, node) node %||% evaluate_variable(expr, scope), exprs, given)
  values <- lapply(nodes, `[[`, "value")
  scope$rows <- if (length(values)) NROW(values[[1L]]) else scope$rows
  more <- lapply(extras, evaluate_variable, scope)

  predictors <- seq_along(nodes) > attr(terms, "response")
  record <- function(node, written) node$record %||% variable_record(node, written, scope)
  variables <- list(
    predictors = Map(record, nodes[predictors], written[predictors]),
    offset = if (!is.null(more$offset$value)) list(record(more$offset, extras$offset))
  )
  outside <- lapply(c(variables$predictors, variables$offset), `[[`, "mark")
  if (any(lengths(outside) > 0L)) variables$marks <- marks(data)
  if (is.null(attr(terms, "predvars"))) check_variables(terms, nodes, variables$predictors, data)
  for (name in setdiff(names(more), "subset")) {
    check_row_order(names(more[[name]]$value), attr(data, "row.names"), sprintf("`%s`", name))
  }
  kept <- c(Map(response_expression, nodes[!predictors], exprs[!predictors]),
            lapply(variables$predictors, `[[`, "expr"))
  attr(terms, "predvars") <- as.call(c(quote(list), kept))
  list(terms = terms, values = values, extras = lapply(more, `[[`, "value"), variables = variables)
}

response_expression <- function(node, written) if (isTRUE(node$tied)) written else node$expr

# As many as the first variable has, which need not be in the data.
count_rows <- function(exprs, scope) {
  names <- if (length(exprs)) free_names(exprs[[1L]])
  if (is.data.frame(scope$data) && (!length(exprs) || any(names %in% names(scope$data)))) {
    return(nrow(scope$data))
  }
  if (length(exprs)) NROW(on_trial(evaluate(exprs[[1L]], scope)$value)) else 0L
}

is_column <- function(expr) {
  all(setdiff(all.names(expr), all.vars(expr)) %in% c("$", "[", "[[", "I", "get"))
}

check_variables <- function(terms, nodes, records, data) {
  values <- lapply(nodes, `[[`, "value")
  written <- as.list(attr(terms, "variables"))[-1L]
  used <- if (length(attr(terms, "factors"))) rowSums(attr(terms, "factors")) > 0 else FALSE
  for (k in which(used & vapply(written, is_column, NA))) {
    check_text(values[[k]], deparse1(written[[k]]), attr(data, "row.names"))
  }
  if (attr(terms, "response")) {
    check_own_predictor(terms, nodes[[1L]], records, values[-1L], names(data))
  }
}
