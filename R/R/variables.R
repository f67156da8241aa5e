# All the variables of a model, evaluated on its data and checked.

# The `values` of the variables and of the `extras`, the `terms` with their predvars, and the
# record of the `variables`. `given` has a value and a record for each that is evaluated elsewhere.
evaluate_terms <- function(terms, data, extras, given = list()) {
  written <- as.list(attr(terms, "variables"))[-1L]
  exprs <- as.list(attr(terms, "predvars") %||% attr(terms, "variables"))[-1L]
  given <- given[seq_along(exprs)]
  scope <- new_scope(data, environment(terms))
  scope$rows <- count_rows(exprs, scope)
  node_of <- function(expr) remembered_variable(expr, scope, evaluate_variable(expr, scope))
  nodes <- Map(function(expr, node) node %||% node_of(expr), exprs, given)
  values <- lapply(nodes, `[[`, "value")
  scope$rows <- if (length(values)) NROW(values[[1L]]) else scope$rows
  more <- lapply(extras, node_of)

  predictors <- seq_along(nodes) > attr(terms, "response")
  record <- function(node, written) node$record %||% variable_record(node, written, scope)
  variables <- list(
    predictors = Map(record, nodes[predictors], written[predictors]),
    offset = if (!is.null(more$offset$value)) list(record(more$offset, extras$offset))
  )
  outside <- lapply(c(variables$predictors, variables$offset), `[[`, "mark")
  if (any(lengths(outside) > 0L)) variables$marks <- marks(data)
  if (is.null(attr(terms, "predvars"))) check_variables(terms, nodes, variables$predictors, scope)
  for (name in names(more)[names(more) != "subset"]) {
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
  if (length(exprs)) NROW(on_trial(evaluate_variable(exprs[[1L]], scope)$value)) else 0L
}

is_column <- function(expr) {
  if (is.symbol(expr)) return(TRUE)
  all(setdiff(all.names(expr), all.vars(expr)) %in% c("$", "[", "[[", "I", "get"))
}

# Whether each variable is in some term.
is_used <- function(terms) {
  factors <- attr(terms, "factors")
  if (length(factors)) .rowSums(factors, nrow(factors), ncol(factors)) > 0 else FALSE
}

check_variables <- function(terms, nodes, records, scope) {
  values <- lapply(nodes, `[[`, "value")
  written <- as.list(attr(terms, "variables"))[-1L]
  used <- is_used(terms)
  for (k in which(used & vapply(written, is_column, NA))) {
    check_row_order(names(values[[k]]), attr(scope$data, "row.names"), deparse1(written[[k]]))
    check_text(values[[k]], deparse1(written[[k]]), attr(scope$data, "row.names"))
  }
  if (!attr(terms, "response") || !any(used)) return(invisible())
  own <- if (used[[1L]]) TRUE else c(FALSE, own_predictors(nodes, records, used[-1L], scope))
  for (k in which(own)) {
    refuse(
      sprintf("the predictor %s is made from the response", deparse1(written[[k]])),
      "take it out of the right side of the formula"
    )
  }
}

# Which of the `used` predictors give the response away. One may share a column with it, as the
# trials do with the successes or a baseline with the change from it, and may be a lag of it.
own_predictors <- function(nodes, records, used, scope) {
  response <- nodes[[1L]]
  predictors <- nodes[-1L]
  columns <- vapply(nodes, function(x) if (is.symbol(x$expr)) as.character(x$expr) else "", "")
  if (!anyDuplicated(columns) && all(columns %in% names(scope$data))) return(FALSE)
  if (approximates(response, records[used], scope)) return(logical(length(used)))
  sole <- vapply(seq_along(records), FUN.VALUE = "", function(k) {
    reads <- records[[k]]$reads
    shared <- used[[k]] && isTRUE(reads %in% response$reads)
    if (shared && ignores_order(records[[k]], predictors[[k]]$value, scope)) reads else ""
  })
  parts <- if (operator_of(response$expr) == "cbind") Filter(is.symbol, as.list(response$expr)[-1L])
  telling <- c(as.character(parts), if (all(response$reads %in% sole)) response$reads)
  mixed <- vapply(records, reads_response, NA, response)
  used & (sole %in% telling | mixed | vapply(predictors, is_respelled, NA, response, scope$data))
}

# A model of one vector alone, such as sin(x) ~ poly(x, 5), approximates a function of it. For a
# column of the data, one that keeps or reverses the order, as in log(y) ~ y, is only another scale.
approximates <- function(response, records, scope) {
  reads <- unique(c(response$reads, unlist(lapply(records, `[[`, "reads"))))
  if (length(reads) != 1L || !is.null(response$symbol)) return(FALSE)
  column <- as_plain(look_up(reads, scope))
  if (!is.numeric(column) || length(column) != length(response$value)) return(FALSE)
  if (!reads %in% names(scope$data)) return(TRUE)
  agreement <- on_trial(stats::cor(column, as.double(response$value), "na.or.complete", "spearman"))
  isTRUE(abs(agreement) < 1 - 1e-12)
}

reads_response <- function(record, response) {
  single <- NCOL(response$value) == 1L && isTRUE(response$reads %in% record$reads)
  single && is.null(record$input_marks) && !record$tied
}

# Whether a variable has the same value at a row however the rows are ordered, as a rank has.
ignores_order <- function(record, value, scope) {
  if (record$tied || is.null(record$input_marks)) return(!record$tied)
  rows <- rev(seq_len(scope$rows))
  inputs <- lapply(mget(record$inputs, scope$env, inherits = TRUE), rows_of, rows)
  tryCatch(error = function(e) FALSE, on_trial({
    reversed <- evaluate_variable(record$expr, new_scope(inputs, scope$env))$value
    isTRUE(all.equal(comparable(reversed), comparable(rows_of(value, rows))))
  }))
}

# The response in other words: d$y for y, or the column that `.` gives for d[["y"]].
is_respelled <- function(node, response, data) {
  if (!identical(unclass(node$value), unclass(response$value))) return(FALSE)
  outside <- function(node) !any(node$inputs %in% names(data))
  any(node$inputs %in% response$inputs) || outside(node) != outside(response)
}
