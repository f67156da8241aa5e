# Quadratic penalties and bounds, from the arguments that give them by coefficient. Together they
# make a list of `restraints`:
#
#   penalty        the sum of a `diagonal` and of a `matrix` on some `columns`; either may be NULL
#   smooths        penalties with a multiplier to select, each a `matrix` on the columns that follow
#                  the first `skip`
#   lower, upper   a number for each column

as_restraints <- function(design, penalty = NULL, smooths = NULL, lower = NULL, upper = NULL) {
  if (!is.null(smooths) && !is.list(smooths)) smooths <- list(smooths)
  labels <- sprintf("penalties[[%d]]", seq_along(smooths))
  named <- nzchar(names(smooths))
  smooths <- lapply(Map(as_square, smooths, labels, list(design$names)), as_block)
  names(smooths) <- replace(labels, named, names(smooths)[named])
  if (!is.null(penalty) && length(dim(penalty)) < 2L) {
    penalty <- list(diagonal = by_coefficient(by_term(penalty, design), "penalty", design, 0))
  } else if (!is.null(penalty)) {
    penalty <- as_square(penalty, "penalty", design$names)
  }
  list(
    penalty = penalty, smooths = smooths,
    lower = by_coefficient(by_term(lower, design), "lower", design, -Inf),
    upper = by_coefficient(by_term(upper, design), "upper", design, Inf)
  )
}

# The positions of the coefficients that `given` names.
positions_of <- function(given, argument, names) {
  if (identical(given, names)) return(seq_along(names))
  at <- match(given, names)
  unclear <- is.na(at) | duplicated(given) | given %in% names[duplicated(names)]
  if (any(unclear)) {
    refuse(
      sprintf("`%s` in `%s` does not name exactly one coefficient", given[unclear][[1L]], argument),
      paste("use each name once, from the", listing("column", sprintf("`%s`", names)) %||% "model")
    )
  }
  at
}

# A matrix over all the columns, or over those that it names.
as_square <- function(x, argument, names) {
  check_penalty_size(NCOL(x))
  if (length(dim(x)) == 2L) x <- as.matrix(x)
  labels <- colnames(x) %||% rownames(x) %||% names
  size <- length(labels)
  if (!is.numeric(x) || !identical(dim(x), c(size, size))) {
    refuse(
      sprintf("`%s` is not a numeric matrix of %d by %d", argument, size, size),
      paste(
        "give it a row and a column for each coefficient, the intercept included,",
        "or name its columns after those that it covers"
      )
    )
  }
  at <- positions_of(labels, argument, names)
  if (!is.null(rownames(x))) x <- x[order(positions_of(rownames(x), argument, labels)), ]
  list(matrix = matrix(as.double(x), size)[order(at), order(at), drop = FALSE], columns = sort(at))
}

check_penalty_size <- function(size) {
  if (size > max_columns / 2) {
    refuse_matrix("a penalty", size, size, "give a large factor only a vector as `penalty`")
  }
}

# Its matrix on these `columns`, which include its own.
spread_square <- function(square, columns) {
  check_penalty_size(length(columns))
  at <- match(square$columns, columns)
  result <- diag(0, length(columns))
  if (length(at)) result[at, at] <- square$matrix
  result
}

as_block <- function(square) {
  span <- if (length(square$columns)) seq(min(square$columns), max(square$columns))
  list(matrix = spread_square(square, span), skip = c(span, 1L)[[1L]] - 1L)
}

# Numbers by name, in which that of a term or another group stands for all its columns. The
# narrowest name counts.
by_term <- function(x, design) {
  if (is.null(x)) return(NULL)
  x <- as_named_vector(x)
  groups <- if (!all(names(x) %in% design$names)) column_groups(design)
  whole <- which(names(x) %in% setdiff(names(groups), design$names) & !duplicated(names(x)))
  if (!length(whole)) return(x)
  whole <- whole[order(lengths(groups[names(x)[whole]]))]
  columns <- groups[names(x)[whole]]
  spread <- rep(x[whole], lengths(columns))
  names(spread) <- design$names[unlist(columns, use.names = FALSE)]
  c(x[-whole], spread[!duplicated(names(spread)) & !names(spread) %in% names(x)[-whole]])
}

whole_penalty <- function(penalty, names) {
  if (is.null(penalty)) return(NULL)
  whole <- spread_square(penalty, seq_along(names))
  diag(whole) <- diag(whole) + (penalty$diagonal %||% 0)
  `dimnames<-`(whole, list(names, names))
}

# The penalty of a fit, at the selected multipliers.
penalty_of <- function(fit) {
  shown <- .subset2(fit, "penalty")
  if (!is.matrix(shown)) return(if (!is.null(shown)) list(diagonal = shown))
  .subset2(fit, "core")$penalty %||% list(matrix = shown, columns = seq_len(ncol(shown)))
}

# `kept` are increasing positions.
kept_restraints <- function(fit, kept) {
  penalty <- penalty_of(fit)
  stay <- penalty$columns %in% kept
  list(lower = fit[["lower"]][kept], upper = fit[["upper"]][kept], penalty = list(
    diagonal = penalty$diagonal[kept],
    matrix = if (any(stay)) penalty$matrix[stay, stay, drop = FALSE],
    columns = if (any(stay)) match(penalty$columns[stay], kept)
  ))
}

add_blocks <- function(penalty, blocks, multipliers) {
  spans <- lapply(blocks, function(block) block$skip + seq_len(ncol(block$matrix)))
  columns <- sort(unique(c(penalty$columns, unlist(spans, use.names = FALSE))))
  sum <- spread_square(penalty, columns)
  for (k in seq_along(blocks)) {
    at <- match(spans[[k]], columns)
    sum[at, at] <- sum[at, at] + multipliers[[k]] * blocks[[k]]$matrix
  }
  list(diagonal = penalty$diagonal, matrix = sum, columns = columns)
}

is_intercept <- function(design) {
  design[["constant"]] %||% (seq_along(design$names) == constant_column(design))
}

# A list of numbers, or one row or column of a matrix, keeps its labels.
as_named_vector <- function(x) {
  if (length(dim(x)) == 2L && min(dim(x)) == 1L) {
    x <- plain_matrix(x)
    labels <- dimnames(x)[[which.max(dim(x))]]
    return(stats::setNames(c(x), labels))
  }
  if (is.list(x) && all(lengths(x) == 1L)) unlist(x) else as_plain(x)
}

# A number for each column, from all of them, some by name, or one for all but the intercept.
by_coefficient <- function(x, argument, design, default) {
  if (is.null(x)) return(NULL)
  size <- length(design$names)
  x <- as_named_vector(x)
  placed <- !is.null(names(x)) | length(x) %in% c(1L, size)
  if (!is.numeric(x) || anyNA(x) || !placed) {
    refuse(
      sprintf("`%s` is not %d numbers", argument, size),
      "give one for each coefficient, some by name, or one for all but the intercept"
    )
  }
  at <- if (length(x) == size) seq_len(size) else !is_intercept(design)
  if (!is.null(names(x))) at <- positions_of(names(x), argument, design$names)
  stats::setNames(replace(rep_len(as.double(default), size), at, x), design$names)
}

# The fit's `penalty` is the whole of it, at the selected multipliers.
with_restraints <- function(fit, result, restraints) {
  names <- names(fit$coefficients)
  by_column <- function(values) stats::setNames(values[seq_along(names)], names)
  fit <- unclass(fit)
  penalty <- restraints$penalty
  if (length(restraints$smooths)) {
    fit$smoothing <- stats::setNames(result$smoothing, names(restraints$smooths))
    fit$criterion <- stats::setNames(result$criterion, toupper(fit$core$settings$select))
    penalty <- add_blocks(penalty, restraints$smooths, result$smoothing)
  }
  if (is.null(penalty$matrix)) {
    fit$penalty <- penalty$diagonal
  } else if (has_large_term(fit)) {
    fit$core$penalty <- penalty
    fit$penalty <- lazy_square("whole_penalty", names, parts = penalty, names = names)
  } else {
    fit$penalty <- whole_penalty(penalty, names)
  }
  fit$lower <- restraints$lower
  fit$upper <- restraints$upper
  if (length(c(restraints$lower, restraints$upper))) fit$at_bound <- by_column(result$at_bound)
  fit$column_edf <- by_column(result$column_edf)
  `class<-`(fit, "pirls")
}

is_restrained <- function(fit) !is.null(fit$penalty) || !is.null(fit$at_bound)

# Whether the coefficients maximize the likelihood itself.
is_plain <- function(fit) !is_restrained(fit) && !core_of(fit)$settings$firth

# The covariance of a fit with the coefficients at their bounds as constants.
held_as_known <- function(covariance, fit) {
  held <- colnames(covariance) %in% names(which(fit$at_bound != 0L))
  replace(covariance, outer(held, held, "|"), 0)
}
