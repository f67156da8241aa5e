# The value of a variable in a formula. It is what R gives, except that whole numbers are exact.
# Calls are evaluated from the inside out, which also shows what they learn from the rows. Each
# gives a node:
#
#   value
#   expr     what gives the same on new rows, with what was learned written in
#   inputs   the names of the objects by row that it needs
#   reads    those, or the parts of them that it takes, as they are spelled
#   opaque   whether it calls a function that may look at other rows
#   tied     whether it has values by row that come from no input
#   rounded  whether it comes from integers that doubles do not hold

# A scope has the `env` in which names are found, and the number of `rows`. Nothing is learned if
# that is NA.
new_scope <- function(data, home, rows = NA) {
  env <- eval(as.call(list(function() parent.frame())), data, home)
  list(env = env, rows = rows, data = data)
}

is_by_row <- function(value, scope) {
  (is.atomic(value) || is.list(value) || isS4(value)) && isTRUE(NROW(value) == scope$rows)
}

own_call <- function(name, ...) as.call(list(call(":::", quote(pirls), as.name(name)), ...))

arithmetic <- c(
  "+", "-", "*", "/", "^", "%%", "%/%", "abs", "sign", "sqrt", "exp", "expm1", "log", "log2",
  "log10", "log1p", "sin", "cos", "tan", "tanh", "floor", "ceiling", "round", "trunc", "plogis",
  "qlogis", "pnorm", "qnorm"
)
orderings <- c("<", "<=", ">", ">=", "pmin", "pmax")
conversions <- c("as.numeric", "as.double", "as.integer")
pasters <- c("paste", "paste0")
labellers <- c(
  "factor", "as.factor", "ordered", "as.ordered", "as.character", "interaction", pasters
)
wrappers <- c("(", "I")
elementwise <- c(
  arithmetic, orderings, conversions, wrappers, "==", "!=", "&", "|", "!", "offset", "ifelse",
  "is.na", "as.logical", "cbind", labellers
)

# These choose where or whether their arguments are evaluated.
quoters <- c(
  "$", "@", "::", ":::", "~", "function", "quote", "bquote", "expression", "substitute", "{", "if",
  "for", "while", "&&", "||", "<-", "switch", "with", "within", "subset", "transform", "local",
  "try", "tryCatch", "withCallingHandlers", "suppressWarnings", "suppressMessages", "missing"
)
quoting_tools <- c(
  "substitute", "match.call", "enquo", "enquos", "enexpr", "ensym", "list2", "quos"
)

# The function of a call, its `package`, and its `name` if that package is one of R's.
callee_of <- function(head, scope) {
  fun <- if (is.symbol(head)) get0(as.character(head), scope$env, mode = "function")
  if (!is.symbol(head)) fun <- eval(head, scope$env)
  package <- if (is.function(fun)) environmentName(environment(fun) %||% baseenv()) else ""
  if (is.call(head) && identical(head[[1L]], quote(`::`))) head <- head[[3L]]
  known <- is.symbol(head) && package %in% c("base", "stats", "splines", "bit64")
  list(fun = fun, package = package, name = if (known) as.character(head) else "")
}

takes_values <- function(callee, expr, scope) {
  if (!is.function(callee$fun) || callee$name %in% quoters || "..." %in% all.names(expr)) {
    return(FALSE)
  }
  if (callee$name %in% c("[", "[[")) return(!is.list(look_up(free_names(expr)[1L], scope)))
  callee$name %in% elementwise || !any(quoting_tools %in% all.names(body(callee$fun)))
}

free_names <- function(expr) {
  if (!is.call(expr)) return(all.vars(expr))
  head <- if (is.symbol(expr[[1L]])) as.character(expr[[1L]]) else ""
  if (head %in% c("$", "@")) return(free_names(expr[[2L]]))
  if (head == "function") return(setdiff(free_names(expr[[3L]]), names(expr[[2L]])))
  if (head %in% c("::", ":::")) return(character())
  unique(as.character(unlist(lapply(as.list(expr)[if (nzchar(head)) -1L else TRUE], free_names))))
}

look_up <- function(name, scope) tryCatch(get0(name, scope$env), error = function(e) NULL)

evaluate <- function(expr, scope) {
  if (is.call(expr)) return(with_fixed_units(evaluate_call(expr, scope)))
  node <- list(value = eval(expr, scope$env), expr = expr, symbol = if (is.symbol(expr)) expr)
  if (is_by_row(node$value, scope)) {
    if (is.symbol(expr)) node$inputs <- node$reads <- as.character(expr)
    node$tied <- !is.symbol(expr) && scope$rows > 1L
  }
  node
}

# A whole variable, as a model frame holds it.
evaluate_variable <- function(expr, scope) evaluated(expr, made_plain(evaluate(expr, scope)))

evaluate_call <- function(expr, scope) {
  callee <- callee_of(expr[[1L]], scope)
  if (length(expr) == 2L && callee$name %in% c("get", "eval", "suppressWarnings")) {
    return(evaluate_through(callee$name, expr[[2L]], scope))
  }
  # A function that was made from the rows, as in ecdf(x)(x), is kept as it is.
  if (!operator_of(expr[[1L]]) %in% c("", "::", ":::")) expr[[1L]] <- callee$fun
  if (!takes_values(callee, expr, scope)) return(evaluate_whole(expr, callee, scope))
  given <- which(!vapply(as.list(expr), identical, NA, substitute()))[-1L]
  # R may never ask for the argument that fails, and otherwise gives its own error.
  args <- tryCatch(
    lapply(as.list(expr)[given], evaluate, scope),
    error = function(e) if (inherits(e, "pirls_error")) stop(e)
  )
  if (is.null(args)) return(evaluate_whole(expr, callee, scope))
  check_text_operands(callee$name, args, scope)
  apply_function(callee, expr, given, args, scope)
}

keeps_long <- function(callee) {
  callee$name %in% c(wrappers, "[") || callee$package == "pirls" ||
    callee$package == "bit64" && grepl("integer64", callee$name, fixed = TRUE)
}

# `args` are the nodes of the arguments at the positions `given`.
apply_function <- function(callee, expr, given, args, scope) {
  exact <- needs_exactness(callee$name, args, expr)
  if (!exact && !keeps_long(callee)) args <- lapply(args, made_plain)
  spell <- function(parts) {
    expr[given] <- parts
    if (exact) as.call(c(as.list(own_call("exactly", callee$name)), as.list(expr)[-1L])) else expr
  }
  run <- function(args) call_on_values(spell, args, expr, scope)
  result <- without_overflow(args, expr, function(args) {
    if (callee$name %in% labellers) labelled(callee$name, args, run) else run(args)
  })
  node <- list(value = result$value, rounded = any_has(args, "rounded"))
  learn_call(node, result$args, spell, callee, scope)
}

# get(v) and eval(parse(text = v)) become what they stand for, as `v` may be gone by the time of a
# prediction. An overflow must be seen before its warning is suppressed.
evaluate_through <- function(name, argument, scope) {
  if (name == "suppressWarnings") {
    node <- suppressWarnings(evaluate_variable(argument, scope))
    return(replace(node, c("expr", "symbol"), list(call(name, node$expr), NULL)))
  }
  value <- eval(argument, scope$env)
  if (is.expression(value)) value <- value[[length(value)]]
  evaluate(if (name == "get") as.name(value) else value, scope)
}

any_has <- function(nodes, flag) any(vapply(nodes, function(node) isTRUE(node[[flag]]), NA))

needs_exactness <- function(name, args, expr) {
  any_is <- function(test) any(vapply(args, function(arg) test(arg$value), NA))
  if (name %in% whole_operations) return(any_is(is_long))
  if (!name %in% labellers) return(FALSE)
  if (any_has(args, "rounded")) {
    refuse(
      sprintf("%s labels integers that have lost digits as doubles", deparse1(expr)),
      "make the labels in the data, with as.character()", "data"
    )
  }
  name %in% pasters || any_is(has_poor_labels)
}

made_plain <- function(node) {
  if (!is_long(node$value)) return(node)
  node$value <- as_plain(node$value)
  node$expr <- own_call("as_plain", node$expr)
  node$rounded <- max(abs(node$value), 0, na.rm = TRUE) >= 2^53
  node
}

widened <- function(node) {
  if (!is.integer(node$value) || is.factor(node$value)) return(node)
  node$value <- node$value + 0
  node$expr <- call("+", node$expr, 0)
  node
}

# A function may read the spelling of an argument, so a name stays itself.
call_on_values <- function(spell, args, expr, scope) {
  env <- new.env(parent = scope$env)
  parts <- Map(args, seq_along(args), f = function(arg, k) {
    if (is.null(arg$symbol) && !is.language(arg$expr)) return(arg$value)
    name <- arg$symbol %||% as.name(sprintf("<value %d>", k))
    assign(as.character(name), arg$value, env)
    arg$symbol %||% call("(", name)
  })
  request <- spell(parts)
  as_written <- function(condition) replace(condition, "call", list(expr))
  withCallingHandlers(
    eval(request, env),
    error = function(e) if (identical(conditionCall(e), request)) stop(as_written(e)),
    warning = function(w) {
      if (!identical(conditionCall(w), request)) return()
      warning(as_written(w))
      invokeRestart("muffleWarning")
    }
  )
}

is_overflow <- function(condition) {
  conditionMessage(condition) %in% gettext(domain = "R", c(
    "NAs produced by integer overflow", "integer overflow - use sum(as.numeric(.))",
    "integer overflow in 'cumsum'; use 'cumsum(as.numeric(.))'"
  ))
}

# The `value` of run(args), and the `args` that gave it: doubles if R's integers overflow.
without_overflow <- function(args, expr, run) {
  attempt <- function(args) {
    withRestarts(overflowed = function() NULL, withCallingHandlers(
      list(value = run(args), args = args),
      warning = function(w) if (is_overflow(w)) invokeRestart("overflowed")
    ))
  }
  attempt(args) %||% attempt(lapply(args, widened)) %||% refuse(
    sprintf("integers overflow in %s", deparse1(expr)), "compute it in doubles", "data"
  )
}

# A call that cannot be taken apart. The numbers that it names stand for its arguments.
evaluate_whole <- function(expr, callee, scope) {
  names <- Filter(function(name) !is.null(look_up(name, scope)), free_names(expr))
  args <- lapply(stats::setNames(nm = names), function(name) evaluate(as.name(name), scope))
  spell <- function(args) {
    changed <- Filter(function(arg) !identical(arg$expr, arg$symbol), args)
    if (!length(changed)) return(expr)
    call("with", as.call(c(quote(list), lapply(changed, `[[`, "expr"))), expr)
  }
  run <- function(args) eval(spell(args), scope$env)
  result <- without_overflow(lapply(args, made_plain), expr, run)
  node <- list(value = result$value, rounded = any_has(result$args, "rounded"))
  node <- combined(node, result$args, scope)
  node$expr <- spell(if (length(node$inputs)) lapply(result$args, frozen, scope) else result$args)
  node$opaque <- TRUE
  if (callee$name %in% c("$", "[", "[[")) node$reads <- deparse1(expr)
  node
}
