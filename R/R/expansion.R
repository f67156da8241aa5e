# terms() takes time in the square of the number of terms. So a formula that may have thousands is
# first expanded here, to see whether its model is too large. A set of terms is a matrix with a row
# for each, which holds the numbers of its variables and is filled out with zeros.

many_terms <- 2000L

# frame_of(formula) gives a model frame. The variables named in `contrasts` may have any width.
check_expansion <- function(formula, data, contrasts, frame_of) {
  right <- formula[[length(formula)]]
  names <- all.names(right)
  count <- sum(!names %in% formula_operators) + ("." %in% names) * length(data)
  crossed <- any(names %in% c("*", ":", "/", "^", "%in%"))
  if ((if (crossed) 2^count else count) <= many_terms) return(invisible())

  dot <- if (is.list(data)) setdiff(names(data), if (length(formula) == 3L) all.vars(formula[[2L]]))
  known <- new.env()
  known$dot <- lapply(dot, as.name)
  known$widths <- function() variable_widths(known, formula, contrasts, frame_of)
  set <- expanded(right, known)
  if (nrow(set) <= many_terms) return(invisible())
  variables <- known$widths()
  parts <- attr(set, "parts")
  owner <- attr(set, "owner") %||% rep(1L, nrow(set))
  over_terms <- function(values, combine) {
    Reduce(combine, lapply(seq_len(ncol(set)), function(j) values[set[, j] + 1L]))
  }
  label <- function(k, whole = FALSE) {
    if (whole) return(deparse1((parts %||% list(right))[[owner[[k]]]]))
    paste(known$labels[set[k, ]], collapse = ":")
  }
  check_widths(
    over_terms(c(1, variables$widths), `*`), over_terms(c(FALSE, variables$coded), `|`), label,
    as.double(!isFALSE(known$intercept)), owner
  )
}

# The fewest columns that each variable gives a term, and whether it is `coded` as a factor.
variable_widths <- function(known, formula, contrasts, frame_of) {
  count <- length(known$labels)
  if (count > many_terms) return(list(widths = rep(1, count), coded = seq_len(count) == 1L))
  formula[[length(formula)]] <- Reduce(function(a, b) call("+", a, b), known$variables)
  frame <- on_trial(frame_of(formula))
  frame <- plain_predictors(frame, attr(frame, "terms"))
  values <- .subset(frame, match(known$labels, names(frame)))
  coded <- vapply(values, is_categorical, NA)
  own <- known$labels %in% names(contrasts) | lengths(lapply(values, attr, "contrasts")) > 0L
  widths <- ifelse(coded, pmax(vapply(values, nlevels, 0L) - 1, 1), vapply(values, NCOL, 0L))
  list(widths = replace(widths, own, 1), coded = coded)
}

numbered <- function(variables, known) {
  labels <- vapply(variables, function(x) if (is.symbol(x)) as.character(x) else deparse1(x), "")
  new <- !duplicated(labels) & !labels %in% known$labels
  known$labels <- c(known$labels, labels[new])
  known$variables <- c(known$variables, variables[new])
  match(labels, known$labels)
}

expanded <- function(expr, known) {
  operator <- operator_of(expr)
  if (operator %in% c("+", "(")) return(expanded_sum(expr, known))
  if (identical(expr, quote(.))) return(matrix(numbered(known$dot, known)))
  if (identical(expr, 0) || identical(expr, quote(-1))) known$intercept <- FALSE
  if (any(!is.language(expr), operator == "offset", operator == "-" & length(expr) == 2L)) {
    return(matrix(0L, 0L, 1L))
  }
  if (!operator %in% formula_operators) return(matrix(numbered(list(expr), known)))
  expanded_operation(operator, expr, known)
}

expanded_operation <- function(operator, expr, known) {
  a <- expanded(expr[[2L]], known)
  if (operator == "^") return(raised(a, expr, known))
  b <- expanded(expr[[3L]], known)
  whole <- function(set) matrix(unique(set[set > 0L]), 1L)
  if (operator == "-" && identical(expr[[3L]], 1)) known$intercept <- FALSE
  switch(operator,
    "-" = chosen_terms(a, !term_keys(a) %in% term_keys(b)),
    ":" = crossed_terms(a, b, expr),
    "*" = joined(list(a, b, crossed_terms(a, b, expr))),
    "/" = joined(list(a, crossed_terms(whole(a), b, expr))),
    "%in%" = crossed_terms(a, whole(b), expr)
  )
}

# The set of a sum also has its `parts`, and the one that is the `owner` of each term.
expanded_sum <- function(expr, known) {
  parts <- operands_of(expr, "+")
  single <- which(vapply(parts, function(x) is.symbol(x) && x != ".", NA))
  rest <- setdiff(seq_along(parts), single)
  sets <- c(list(matrix(numbered(parts[single], known))), lapply(parts[rest], expanded, known))
  owner <- c(single, rep(rest, vapply(sets[-1L], nrow, 0L)))
  structure(joined(sets, owner), parts = parts)
}

# Sums of these are exact, and as good as never equal for different terms.
term_keys <- function(set) {
  keys <- c(0, floor(sin(seq_len(max(set, 0L))) * 2^46))
  rowSums(matrix(keys[set + 1L], nrow(set)))
}

chosen_terms <- function(set, kept) {
  structure(set[kept, , drop = FALSE], owner = attr(set, "owner")[kept], parts = attr(set, "parts"))
}

joined <- function(sets, owner = NULL) {
  width <- max(vapply(sets, ncol, 0L))
  filled <- lapply(sets, function(set) cbind(set, matrix(0L, nrow(set), width - ncol(set))))
  set <- structure(do.call(rbind, filled), owner = owner)
  chosen_terms(set, !duplicated(term_keys(set)))
}

without_repeats <- function(set) {
  for (j in seq_len(ncol(set))[-1L]) {
    set[rowSums(set[, seq_len(j - 1L), drop = FALSE] == set[, j]) > 0, j] <- 0L
  }
  set
}

# Past this many terms, they are counted without being listed. terms() would never end.
listed_terms <- 1e5

crossed_terms <- function(a, b, expr, most = listed_terms) {
  count <- as.double(nrow(a)) * nrow(b)
  if (count > most) {
    refuse(
      sprintf("%s crosses %s pairs of terms, and a model may have %s columns",
              abridged(deparse1(expr)), counted(count), counted(max_columns)),
      "use fewer terms or interactions", "limit"
    )
  }
  i <- rep.int(seq_len(nrow(a)), nrow(b))
  j <- rep(seq_len(nrow(b)), each = nrow(a))
  joined(list(without_repeats(cbind(a[i, , drop = FALSE], b[j, , drop = FALSE]))))
}

raised <- function(set, expr, known) {
  if (!is_number(expr[[3L]])) return(set)
  power <- min(expr[[3L]], nrow(set))
  single <- all(rowSums(set > 0L) == 1L)
  if (single && sum(choose(nrow(set), seq_len(power))) > 2 * max_columns) {
    # Element k + 1 is the number of columns of all the terms of k variables.
    widths <- known$widths()$widths[rowSums(set)]
    columns <- Reduce(function(sums, width) sums + width * c(0, sums[-length(sums)]), widths,
                      c(1, numeric(power)))
    refuse_columns(sum(columns), sum(columns) - 1, deparse1(expr), "at least ")
  }
  result <- set
  for (k in seq_len(max(power - 1, 0))) {
    result <- crossed_terms(result, set, expr, if (single) Inf else 10 * listed_terms)
  }
  result
}
