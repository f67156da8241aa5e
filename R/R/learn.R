# What a variable learns from the rows that are fitted, such as a mean or the levels of a factor.
# That is written into its expression. One that still depends on other rows is found by trial.

# A node with what it takes over from those of its arguments that go by row.
combined <- function(node, args, scope) {
  by_row <- Filter(function(arg) !can_freeze(arg, scope), args)
  for (part in c("inputs", "reads")) node[[part]] <- unique(unlist(lapply(by_row, `[[`, part)))
  node$opaque <- any_has(by_row, "opaque")
  node$tied <- any_has(by_row, "tied") || is_by_row(node$value, scope) && !length(node$inputs)
  node
}

can_freeze <- function(node, scope) {
  value <- node$value
  by_row <- node$by_row %||% is_by_row(value, scope)
  !is.na(scope$rows) && !by_row &&
    (is.atomic(value) || length(node$inputs) && !is.language(value))
}

frozen <- function(node, scope) {
  if (can_freeze(node, scope)) node["expr"] <- list(node$value)
  node
}

# `spell` makes the call from expressions for its arguments.
learn_call <- function(node, args, spell, callee, scope) {
  name <- callee$name
  if (name %in% c("rep", "rep_len", "numeric")) args <- lapply(args, as_row_count)
  if (name %in% takes_settings) args <- as_settings_of_first(args)
  node <- combined(node, args, scope)
  node$expr <- spell(lapply(args, function(arg) frozen(with_fixed_levels(arg), scope)$expr))
  if (!length(node$inputs) || name == "list") return(node)

  if (name %in% c("[", "[[") && !is.null(dim(args[[1L]]$value))) node$reads <- deparse1(node$expr)
  learned <- if (is_by_row(node$value, scope)) learned_call(node, args, callee)
  node$expr <- learned %||% node$expr
  node$opaque <- node$opaque || is.null(learned) && !goes_by_row(name, args)
  node
}

goes_by_row <- function(name, args) {
  recycles <- vapply(args, function(arg) length(arg$value) > 1L && !length(arg$inputs), NA)
  name %in% c("poly", "%in%") || name %in% elementwise && !any(recycles)
}

# In rep(1, length(x)) the length is that of the new rows.
as_row_count <- function(node) {
  if (operator_of(node$expr) %in% c("length", "NROW")) node$by_row <- TRUE
  node
}

# These take levels, breaks or knots, of which there may happen to be as many as rows.
takes_settings <- c("factor", "ordered", "cut", "%in%", "match", "findInterval", "ns", "bs")

as_settings_of_first <- function(args) {
  first <- match("x", names(args), 1L)
  for (k in seq_along(args)[-first]) args[[k]]$by_row <- FALSE
  args
}

# The codes of a factor that is made inside a variable depend on the values that are present.
with_fixed_levels <- function(node) {
  if (is.factor(node$value) && is.call(node$expr) && length(node$inputs)) {
    node$expr <- own_call("with_levels", node$expr, levels(node$value))
  }
  node
}

# R takes the unit of a difference of times from the smallest of them.
with_fixed_units <- function(node) {
  if (inherits(node$value, "difftime") && length(node$inputs)) {
    if (operator_of(node$expr) == "units<-") node$expr <- node$expr[[2L]]
    node$expr <- call("units<-", node$expr, units(node$value))
  }
  node
}

# The call with its function's own memory of the rows, or NULL if that has none.
learned_call <- function(node, args, callee) {
  expr <- node$expr
  if (callee$name %in% c("factor", "ordered")) return(learned_labels(expr, args, callee))
  if (callee$name == "cut") return(learned_breaks(expr, args))
  if (callee$name == "scale") expr <- replace(match.call(scale, expr), 1L, list(quote(scale)))
  learned <- stats::makepredictcall(node$value, expr)
  if (!identical(learned, expr)) learned
}

# The values of a call's arguments, by the names that they have in `fun`.
matched_values <- function(fun, args) {
  places <- as.list(match.call(fun, as.call(c(quote(fun), Map(function(arg, k) k, args,
                                                              seq_along(args))))))[-1L]
  lapply(places, function(k) args[[k]]$value)
}

learned_labels <- function(expr, args, callee) {
  values <- matched_values(factor, args)
  if (is.null(values$labels) || any(c("levels", "exclude") %in% names(values))) return(NULL)
  if (identical(expr[[1L]], own_call("exactly")[[1L]])) expr <- expr[-2L]
  expr <- replace(match.call(factor, expr), 1L, list(as.name(callee$name)))
  expr$levels <- levels(factor(as_labels(values$x)))
  expr$x <- own_call("with_levels", expr$x, expr$levels)
  expr
}

# Given a number of intervals, cut() spaces them over the range and widens that by a thousandth.
learned_breaks <- function(expr, args) {
  values <- matched_values(cut.default, args)
  if (!is.numeric(values$x) || !is_number(values$breaks)) return(NULL)
  ends <- range(values$x, na.rm = TRUE)
  if (!diff(ends)) return(NULL)
  breaks <- seq.int(ends[[1L]], ends[[2L]], length.out = as.integer(values$breaks + 1))
  breaks[c(1L, length(breaks))] <- ends + c(-1, 1) * diff(ends) / 1000
  expr <- match.call(cut.default, expr)
  expr$breaks <- breaks
  expr
}

rows_of <- function(x, rows) if (length(dim(x)) == 2L) x[rows, , drop = FALSE] else x[rows]

# Rows at which a summary of the others is most likely to show: the extremes and the gaps.
telling_rows <- function(x) {
  if (!is.atomic(x) || !is.null(dim(x))) return(NULL)
  if (is.character(x)) return(which.max(is.na(x)))
  x <- unclass(as_plain(x))
  c(which.min(x), which.max(x), if (anyNA(x)) which.max(is.na(x)))
}

# An evaluation that the user did not ask for says nothing, and takes none of their random numbers.
on_trial <- function(value) {
  seed <- get0(".Random.seed", globalenv())
  if (!is.null(seed)) on.exit(assign(".Random.seed", seed, globalenv()))
  suppressMessages(suppressWarnings(value))
}

# Whether a few rows get other values without the rest. A function may fail on too few.
depends_on_other_rows <- function(node, scope) {
  if (!isTRUE(node$opaque) || scope$rows < 2L) return(FALSE)
  inputs <- mget(node$inputs, scope$env, inherits = TRUE)
  telling <- unique(c(unlist(lapply(inputs, telling_rows), use.names = FALSE), scope$rows))
  spread <- unique(round(seq(1L, scope$rows, length.out = 31L)))
  trials <- c(
    list(rev(union(telling, spread)), spread[c(FALSE, TRUE)]),
    lapply(utils::head(telling, 8L), rep, 2L)
  )
  agrees <- vapply(trials, FUN.VALUE = NA, function(rows) {
    tryCatch(error = function(e) NA, on_trial({
      alone <- evaluate_variable(node$expr, new_scope(lapply(inputs, rows_of, rows), scope$env))
      isTRUE(all.equal(comparable(rows_of(node$value, rows)), comparable(alone$value), 1e-10))
    }))
  })
  !all(agrees, na.rm = TRUE) || all(is.na(agrees))
}

comparable <- function(x) {
  if (is.list(x)) return(lapply(unname(x), comparable))
  if (is.factor(x) || is.character(x)) as.character(x) else as.double(x)
}

# What must be known of a variable to give it new rows. One that cannot have any keeps the
# expression that was written, and marks by which the fitted rows are known again.
variable_record <- function(node, written, scope, unlearned = written) {
  record <- list(written = written, expr = node$expr, inputs = node$inputs, reads = node$reads)
  record[c("tied", "opaque")] <- list(isTRUE(node$tied), isTRUE(node$opaque))
  inputs <- mget(as.character(node$inputs), scope$env, inherits = TRUE)
  if (!record$tied && length(inputs) && depends_on_other_rows(node, scope)) {
    record$input_marks <- marks(inputs)
  }
  if (record$tied) record$expr <- unlearned
  outside <- record$tied || !all(node$inputs %in% names(scope$data))
  if (outside && is.list(scope$data)) record$mark <- marks(list(node$value))
  bare <- is.symbol(written) && (is.factor(node$value) || is.character(node$value))
  if (!bare) record$types <- lapply(Filter(is.atomic, inputs), without_rows)
  record
}

without_rows <- function(x) {
  empty <- rows_of(x, 0L)
  if (is.null(dim(empty))) unname(empty) else empty
}
