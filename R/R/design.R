# Designs: a model matrix as blocks that the core reads in place. A block has a `width` and a
# `kind`, which is one of
#
#   intercept
#   column     `values`, a vector of doubles or integers
#   matrix     the columns of the double matrix `values` that follow the first `skip`
#   sparse     compressed columns: their `starts`, row `indices` from 0, and `values`; or
#              compressed rows, if it is `by_rows`
#   factors    the interaction of `factors`, times `values` if there are any; each factor has
#              what coded_variable() gives
#   absorbed   a factor of so many `levels`, whose codes from 1 are `values`; its width is 0
#   slopes     the same, with effects that multiply `number`
#   random     likewise, with effects that multiply any `number`
#
# The block of a term also says whether that has a `numeric` variable.

new_design <- function(blocks, rows, row_names, names, assign = NULL, contrasts = NULL) {
  `attributes<-`(list(blocks, rows, row_names, names), list(
    names = c("blocks", "rows", "row_names", "names"), assign = assign, contrasts = contrasts,
    class = "pirls_design"
  ))
}

# The core wants a column even of a model that has none. One of zeros is aliased, and drops out.
core_blocks <- function(design) {
  if (is.null(design) || length(design$blocks)) return(design$blocks)
  list(list(kind = "column", values = numeric(design$rows)))
}

matrix_block <- function(x, skip = 0L, width = ncol(x)) {
  if (!is.double(x)) storage.mode(x) <- "double"
  list(kind = "matrix", width = width, values = x, skip = skip)
}

sparse_block <- function(starts, indices, values) {
  width <- length(starts) - 1L
  list(kind = "sparse", width = width, starts = starts, indices = indices, values = values)
}

plain_matrix <- function(x) as.matrix(if (is.data.frame(x)) plain_frame(x) else as_plain(x))

sparse_design <- function(x) {
  if (inherits(x, "dgRMatrix")) {
    block <- replace(sparse_block(x@p, x@j, x@x), c("width", "by_rows"), list(ncol(x), TRUE))
    return(block_design(x, block))
  }
  x <- Reduce(methods::as, c("dMatrix", "generalMatrix", "CsparseMatrix"), x)
  block_design(x, sparse_block(x@p, x@i, x@x))
}

as_design <- function(x, sparse = FALSE) {
  if (inherits(x, "pirls_design")) return(x)
  if (sparse && inherits(x, "sparseMatrix")) return(sparse_design(x))
  x <- plain_matrix(x)
  if (!is.numeric(x) && !is.logical(x)) {
    for (k in seq_len(ncol(x))) check_numbers(x[, k], label_at(k, colnames(x)), rownames(x))
    refuse("`x` is not numeric", "make it with model.matrix(), or use a formula")
  }
  block_design(x, matrix_block(x))
}

matrix_design <- function(x, intercept) {
  design <- as_design(x, sparse = TRUE)
  if (intercept) {
    blocks <- c(list(list(kind = "intercept", width = 1L)), design$blocks)
    design <- new_design(blocks, design$rows, design$row_names, c("(Intercept)", design$names))
  }
  if (!length(design$names)) refuse("the model has no columns", "add a term")
  design$named <- !is.null(colnames(x))
  design
}

block_design <- function(x, block) {
  names <- colnames(x) %||% sprintf("x%d", seq_len(ncol(x)))
  new_design(if (ncol(x)) list(block), nrow(x), rownames(x), names)
}

# `names` are those of the columns, if they are known.
frame_design <- function(terms, frame, contrasts = NULL, names = NULL) {
  frame <- plain_predictors(frame, terms)
  variables <- .subset(frame, seq_len(length(attr(terms, "variables")) - 1L))
  categorical <- vapply(variables, is_categorical, NA)
  categorical[attr(terms, "response")] <- FALSE
  coding <- term_coding(terms, categorical)
  evaluated(stats::formula(terms), {
    contrasts <- chosen_contrasts(variables[categorical], contrasts, names(variables))
    coded <- coded_terms(coding, variables, contrasts)
  })
  widths <- vapply(coded, term_width, 0)
  intercept <- attr(terms, "intercept")
  labels <- attr(terms, "term.labels")
  check_widths(widths, vapply(coded, is_indicated, NA), function(k, ...) labels[[k]], intercept)

  present <- which(widths > 0)
  blocks <- Map(term_block, coded[present], widths[present])
  rest <- vapply(blocks, is.null, NA)
  if (any(rest)) blocks[rest] <- expanded_blocks(terms, frame, contrasts, coding, present[rest])
  for (k in seq_along(blocks)) {
    blocks[[k]]$numeric <- !all(vapply(coded[[present[[k]]]], is_coded, NA))
  }
  if (is.null(names) || length(names) != intercept + sum(widths)) {
    names <- c(rep("(Intercept)", intercept), unlist(lapply(coded[present], term_names)))
  }
  design <- new_design(
    c(if (intercept) list(list(kind = "intercept", width = 1L)), blocks), nrow(frame),
    attr(frame, "row.names"), names, rep.int(c(0L, seq_along(widths)), c(intercept, widths)),
    contrasts
  )
  design$labels <- labels
  design
}

is_coded <- function(variable) !is.null(variable$levels)

# Whether a term has one entry in a row at most, and so may have millions of columns.
is_indicated <- function(term) {
  factors <- vapply(term, is_coded, NA)
  sum(factors) %in% seq_len(max_factors) && all(vapply(term[!factors], `[[`, 0, "width") == 1) &&
    all(vapply(term[factors], function(variable) is.null(variable$matrix), NA))
}

# The block of one term, or NULL if the term must be expanded.
term_block <- function(term, width) {
  factors <- vapply(term, is_coded, NA)
  numbers <- lapply(term[!factors], `[[`, "values")
  if (any(vapply(numbers, NCOL, 0L) != 1L)) {
    return(if (length(term) == 1L) matrix_block(numbers[[1L]]))
  }
  if (sum(factors) > max_factors || !stays_coded(term[factors])) return(NULL)
  values <- if (length(numbers)) Reduce(function(a, b) as.double(a) * as.double(b), numbers)
  if (!any(factors)) return(list(kind = "column", width = 1L, values = values))
  list(kind = "factors", width = width, factors = unname(term[factors]), values = values)
}

# The core holds contrasts as a matrix over the term's cells. That does not pay if they have few
# columns for their levels.
stays_coded <- function(factors) {
  contrasted <- !vapply(factors, function(variable) is.null(variable$matrix), NA)
  if (!any(contrasted)) return(TRUE)
  widths <- vapply(factors, `[[`, 0, "width")
  cells <- ifelse(contrasted, vapply(factors, `[[`, 0, "levels"), widths)
  all(cells <= 4 * widths) && prod(cells) <= 8192
}

# model.matrix() for the `chosen` terms alone, coded as they are in the whole model.
expanded_blocks <- function(terms, frame, contrasts, coding, chosen) {
  terms <- structure(
    terms,
    factors = coding[, chosen, drop = FALSE], term.labels = attr(terms, "term.labels")[chosen],
    order = attr(terms, "order")[chosen], intercept = 1L
  )
  x <- stats::model.matrix(terms, frame, contrasts)
  lapply(seq_along(chosen), function(term) {
    matrix_block(x, sum(attr(x, "assign") < term), sum(attr(x, "assign") == term))
  })
}

# The position of the model's constant, or 0.
constant_column <- function(design) {
  if (identical(design$blocks[1L][[1L]]$kind, "intercept")) return(1L)
  if (length(design$names)) call_core("constant", design = design) else 0L
}

# The positions of the columns of each term. With several predictors, a name without one stands for
# that term or column in them all, and a predictor's name for all its columns.
column_groups <- function(design) {
  assign <- attr(design, "assign")
  if (is.null(assign)) return(list())
  terms <- split(seq_along(assign), c("(Intercept)", design$labels)[assign + 1L])
  if (is.null(design$joined)) return(terms)
  c(
    terms[names(terms) != "(Intercept)"], split(seq_along(assign), design$predictor),
    split(which(assign > 0L), design$term_names[assign]), split(seq_along(assign), design$own)
  )
}

block_of_columns <- function(design) {
  rep(seq_along(design$blocks), vapply(design$blocks, function(block) block$width, 0))
}

# In a bare matrix, a column of no more than -1, 0 and 1 is taken for a factor's.
is_numeric_column <- function(design, columns) {
  owner <- block_of_columns(design)
  bare <- vapply(design$blocks, function(x) x$kind == "matrix" && is.null(x$numeric), NA)
  numeric <- vapply(design$blocks, function(x) isTRUE(x$numeric), NA)[owner[columns]]
  for (k in which(bare[owner[columns]])) {
    block <- owner[[columns[[k]]]]
    values <- design$blocks[[block]]$values[, columns[[k]] - match(block, owner) + 1L]
    numeric[[k]] <- !all(values %in% -1:1)
  }
  numeric
}

# With these two, R's methods that add and drop whole terms take a design for a model matrix.
dim.pirls_design <- function(x) c(x$rows, length(x$names))

`[.pirls_design` <- function(x, i, j, drop = FALSE) {
  columns <- seq_along(x$names)[j]
  owner <- block_of_columns(x)
  kept <- unique(owner[columns])
  stopifnot(missing(i), identical(columns, which(owner %in% kept)))
  assign <- attr(x, "assign")[columns]
  part <- new_design(x$blocks[kept], x$rows, x$row_names, x$names[columns], assign,
                     attr(x, "contrasts"))
  part[c("kept", "labels", "mirrors")] <- list(columns, x$labels, x$mirrors)
  part
}
