# Quadratic penalties and bounds, from the arguments that give them by coefficient. Together they
# make a list of `restraints`:
#
#   penalty        a matrix over all the columns, or its diagonal
#   smooths        penalties with a multiplier to select, each a `matrix` on the columns that follow
#                  the first `skip`
#   lower, upper   a number for each column

as_restraints <- function(design, penalty = NULL, smooths = NULL, lower = NULL, upper = NULL) {
  if (!is.null(smooths) && !is.list(smooths)) smooths <- list(smooths)
  labels <- sprintf("penalties[[%d]]", seq_along(smooths))
  named <- nzchar(names(smooths))
  smooths <- Map(as_block, smooths, labels, list(design$names))
  names(smooths) <- replace(labels, named, names(smooths)[named])
  if (!is.null(penalty) && length(dim(penalty)) < 2L) {
    penalty <- by_coefficient(by_term(penalty, design), "penalty", design, 0)
  } else if (!is.null(penalty)) {
    penalty <- add_blocks(NULL, list(as_block(penalty, "penalty", design$names)), 1, design$names)
  }
  list(
    penalty = penalty, smooths = smooths,
    lower = by_coefficient(lower, "lower", design, -Inf),
    upper = by_coefficient(upper, "upper", design, Inf)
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
as_block <- function(x, argument, names) {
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
  skip <- min(at - 1L, length(names))
  block <- diag(0, max(at, skip) - skip)
  block[at - skip, at - skip] <- x
  list(matrix = block, skip = skip)
}

# Numbers by name, in which that of a term stands for all its columns.
by_term <- function(x, design) {
  terms <- match(names(x), design$labels)
  whole <- which(!is.na(terms) & !duplicated(terms))
  if (!length(whole)) return(x)
  columns <- which(attr(design, "assign") %in% terms[whole])
  spread <- stats::setNames(x[match(attr(design, "assign")[columns], terms)], design$names[columns])
  c(x[-whole], spread[!names(spread) %in% names(x)[-whole]])
}

whole_penalty <- function(penalty) {
  if (is.null(penalty) || is.matrix(penalty)) return(penalty)
  size <- length(penalty)
  if (size > max_columns / 2) {
    refuse_matrix("the penalty", size, size, "give a vector, which is its diagonal")
  }
  structure(diag(penalty, size), dimnames = list(names(penalty), names(penalty)))
}

selected_penalty <- function(restraints, smoothing, names) {
  add_blocks(restraints$penalty, restraints$smooths, smoothing, names)
}

add_blocks <- function(penalty, blocks, multipliers, names) {
  penalty <- whole_penalty(penalty %||% stats::setNames(numeric(length(names)), names))
  for (k in seq_along(blocks)) {
    at <- blocks[[k]]$skip + seq_len(ncol(blocks[[k]]$matrix))
    penalty[at, at] <- penalty[at, at] + multipliers[[k]] * blocks[[k]]$matrix
  }
  penalty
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
  fit$penalty <- restraints$penalty
  if (length(restraints$smooths)) {
    fit$smoothing <- stats::setNames(result$smoothing, names(restraints$smooths))
    fit$criterion <- stats::setNames(result$criterion, toupper(fit$core$settings$select))
    fit$penalty <- if (has_large_term(fit)) {
      lazy_square("whole_penalty", names, restraints = restraints, smoothing = result$smoothing,
                  names = names)
    } else {
      selected_penalty(restraints, result$smoothing, names)
    }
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
