# Designs: a model matrix as blocks that the core reads in place. A block has a `width` and a
# `kind`, which is one of
#
#   intercept
#   column     `values`, a vector of doubles or integers
#   matrix     the columns of the double matrix `values` that follow the first `skip`
#   sparse     compressed columns: their `starts`, row `indices` from 0, and `values`
#   factors    the interaction of `factors`, times `values` if there are any; each factor has
#              `codes`, a number of `levels` and a `reference` level, or 0 for none
#
# The block of a term also says whether that has a `numeric` variable.

max_factors <- 4L

new_design <- function(blocks, rows, row_names, names, assign = NULL, contrasts = NULL) {
  structure(
    list(blocks = blocks, rows = rows, row_names = row_names, names = names),
    assign = assign, contrasts = contrasts, class = "pirls_design"
  )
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

as_design <- function(x, sparse = FALSE) {
  if (inherits(x, "pirls_design")) return(x)
  if (sparse && inherits(x, "sparseMatrix")) {
    x <- Reduce(methods::as, c("dMatrix", "generalMatrix", "CsparseMatrix"), x)
    return(block_design(x, sparse_block(x@p, x@i, x@x)))
  }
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

# model.matrix() on no rows settles the names, the order and the contrasts of the columns.
frame_design <- function(terms, frame, contrasts = NULL) {
  frame <- plain_predictors(frame, terms)
  empty <- take_rows(frame, integer())
  if (attr(terms, "response") && is.character(empty[[1L]])) empty[[1L]] <- numeric()
  outline <- evaluated(stats::formula(terms), stats::model.matrix(terms, empty, contrasts))
  assign <- attr(outline, "assign")
  contrasts <- attr(outline, "contrasts")
  widths <- tabulate(assign, length(attr(terms, "term.labels")))
  coding <- term_coding(terms, frame)

  blocks <- lapply(seq_along(widths), function(term) {
    used <- which(coding[, term] > 0L)
    block <- if (widths[[term]]) term_block(.subset(frame, used), coding[used, term], contrasts)
    if (isTRUE(block$width == widths[[term]])) block
  })
  rest <- which(widths > 0L & vapply(blocks, is.null, NA))
  if (length(rest)) blocks[rest] <- expanded_blocks(terms, frame, contrasts, coding, rest)

  for (term in which(widths > 0L)) {
    variables <- .subset(frame, which(coding[, term] > 0L))
    blocks[[term]]$numeric <- !all(vapply(variables, is_categorical, NA))
  }

  intercept <- if (attr(terms, "intercept")) list(list(kind = "intercept", width = 1L))
  new_design(
    c(intercept, blocks[widths > 0L]), nrow(frame), attr(frame, "row.names"),
    colnames(outline) %||% character(), assign, contrasts
  )
}

is_categorical <- function(x) is.factor(x) || is.logical(x)

# Variables by terms: 1 where a factor is coded by its contrasts, 2 where every level has a column.
# Without an intercept, the first factor of the model stands in for one.
term_coding <- function(terms, frame) {
  coding <- attr(terms, "factors")
  if (attr(terms, "intercept") || !length(coding)) return(coding)
  categorical <- vapply(.subset(frame, seq_len(nrow(coding))), is_categorical, NA)
  categorical[attr(terms, "response")] <- FALSE
  coding[utils::head(which(coding > 0L & categorical), 1L)] <- 2L
  coding
}

# The block of one term, or NULL if the term must be expanded.
term_block <- function(variables, coding, contrasts) {
  categorical <- vapply(variables, is_categorical, NA)
  if (any(vapply(variables, NCOL, 0L) != 1L)) {
    return(if (length(variables) == 1L && !categorical) matrix_block(variables[[1L]]))
  }
  numbers <- variables[!categorical]
  values <- if (length(numbers)) Reduce(function(a, b) as.double(a) * as.double(b), numbers)
  if (!any(categorical)) return(list(kind = "column", width = 1L, values = values))

  factors <- Map(
    coded_factor, variables[categorical], coding[categorical],
    contrasts[names(variables)[categorical]]
  )
  if (length(factors) > max_factors || any(vapply(factors, is.null, NA))) return(NULL)
  width <- prod(vapply(factors, function(f) f$levels - (f$reference > 0L), 0))
  list(kind = "factors", width = width, factors = factors, values = values)
}

coded_factor <- function(x, coding, contrast) {
  levels <- levels(x) %||% c("FALSE", "TRUE")
  reference <- if (coding == 2L) 0L else reference_level(levels, contrast)
  if (!is.na(reference)) list(codes = x, levels = length(levels), reference = reference)
}

# The level that a treatment contrast gives no column, or NA for any other kind of contrast.
reference_level <- function(levels, contrast) {
  if (identical(contrast, "contr.treatment")) return(1L)
  empty <- structure(integer(), levels = levels, class = "factor", contrasts = contrast)
  coded <- unname(as.matrix(stats::contrasts(empty)))
  reference <- which(rowSums(coded != 0) == 0)
  indicators <- length(reference) == 1L && ncol(coded) == length(levels) - 1L &&
    all(coded[-reference, ] == diag(ncol(coded)))
  if (indicators) reference else NA_integer_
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

block_of_columns <- function(design) {
  rep(seq_along(design$blocks), vapply(design$blocks, function(block) block$width, 0))
}

# In a bare matrix, a column of no more than -1, 0 and 1 is taken for a factor's.
is_numeric_column <- function(design, columns) {
  owner <- block_of_columns(design)
  vapply(columns, FUN.VALUE = NA, function(column) {
    block <- design$blocks[[owner[[column]]]]
    if (block$kind != "matrix" || !is.null(block$numeric)) return(isTRUE(block$numeric))
    !all(block$values[, column - match(owner[[column]], owner) + 1L] %in% -1:1)
  })
}

# With these two, R's methods that add and drop whole terms take a design for a model matrix.
dim.pirls_design <- function(x) c(x$rows, length(x$names))

`[.pirls_design` <- function(x, i, j, drop = FALSE) {
  columns <- seq_along(x$names)[j]
  owner <- block_of_columns(x)
  kept <- unique(owner[columns])
  stopifnot(missing(i), identical(columns, which(owner %in% kept)))
  assign <- attr(x, "assign")[columns]
  part <- new_design(x$blocks[kept], x$rows, x$row_names, x$names[columns], assign)
  part$kept <- columns
  part
}
