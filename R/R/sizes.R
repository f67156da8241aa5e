# Models and matrices that are too large are refused before any time goes into them.

# Those of pirls.h, which .onLoad() reads. Terms of factors do not count towards the second.
max_width <- max_columns <- max_levels <- max_factors <- NULL

counted <- function(x) {
  format(x, big.mark = ",", scientific = any(x >= 1e15), trim = TRUE, digits = 3L)
}

abridged <- function(text) {
  if (nchar(text) <= 60L) return(text)
  paste(substr(text, 1L, 30L), "...", substring(text, nchar(text) - 24L))
}

# `widths` are those of the terms, of which some are `coded` as factors. label(k) names term `k`.
# Terms that have the same `owner` are blamed together, as label(k, TRUE), and may be wider still.
check_widths <- function(widths, coded, label, intercept, owner = NULL) {
  if (intercept + sum(widths) <= max_columns) return(invisible())
  widest <- which(coded)[which.max(widths[coded])]
  least <- if (!is.null(owner) && any(coded)) "at least " else ""
  if (any(widths[widest] > max_levels)) {
    refuse(
      sprintf(
        "the term %s has %s%s columns, and the limit is %s",
        abridged(label(widest)), least, counted(widths[widest]), counted(max_levels)
      ),
      "pool its levels, or use interaction(drop = TRUE) for only the cells that have rows", "limit"
    )
  }
  if (intercept + sum(widths) > max_width) {
    refuse(
      sprintf(
        "the model has %s%s columns, and the limit is %s",
        least, counted(intercept + sum(widths)), counted(max_width)
      ),
      "use fewer interactions, pool rare levels, or absorb factors after a `|`", "limit"
    )
  }
  others <- replace(widths, coded, 0)
  if (intercept + sum(others) <= max_columns) return(invisible())
  owner <- owner %||% seq_along(others)
  shares <- rowsum(others, owner, reorder = FALSE)
  term <- match(unique(owner)[[which.max(shares)]], owner)
  share <- sum(widths[owner == owner[[term]]])
  refuse_columns(intercept + sum(widths), share, label(term, TRUE), least)
}

refuse_columns <- function(total, share, part, least = "") {
  refuse(
    sprintf(
      "the model has %s%s columns, %s of them from %s, and the limit is %s beside factors' levels",
      least, counted(total), counted(share), abridged(part), counted(max_columns)
    ),
    "use fewer terms or interactions, pool rare levels, or absorb factors after a `|`", "limit"
  )
}

check_contrast_size <- function(x, name) {
  if (nlevels(x) > max_columns / 4) {
    refuse(
      sprintf("its contrasts would be a matrix of %1$s by %1$s", counted(nlevels(x))),
      "use \"contr.treatment\", by that name, for a factor with so many levels", "limit",
      column = name
    )
  }
}

# The columns of the factor that the core eliminated, which it does only to a large one, or those
# of an iterative fit's wide terms.
large_columns <- function(fit) {
  if (is_iterative(fit)) return(.subset2(fit, "core")$wide)
  span <- .subset2(fit, "core")$eliminated %||% c(0L, 0L)
  if (span[[2L]]) seq.int(span[[1L]] + 1L, span[[1L]] + span[[2L]]) else integer()
}

has_large_term <- function(fit) is_iterative(fit) || length(large_columns(fit)) > 0L

# Nothing else in a fit with a large factor grows faster than its levels, so a matrix that would
# take gigabytes comes as a surprise.
is_outsize <- function(fit, rows, columns) has_large_term(fit) && 8 * rows * columns > 2^31

check_matrix_size <- function(fit, what, rows, columns, fix) {
  if (is_outsize(fit, rows, columns)) refuse_matrix(what, rows, columns, fix)
}

refuse_matrix <- function(what, rows, columns, fix) {
  size <- counted(signif(8 * rows * columns / 1e9, 3L))
  cause <- sprintf("%s of %s by %s would take %s GB", what, counted(rows), counted(columns), size)
  refuse(cause, fix, "limit")
}

# model.matrix() also makes the contrasts, which have a row for each level.
check_design_size <- function(fit, rows = core_of(fit)$rows, columns = length(fit$coefficients)) {
  check_matrix_size(
    fit, "a model matrix", max(rows, length(large_columns(fit))), columns,
    "use summary, vcov, confint, predict, residuals, hatvalues or anova, which need none"
  )
}

model.matrix.pirls <- function(object, ...) {
  if (has_large_term(object) && is.null(.subset2(object, "x"))) {
    check_design_size(object, nrow(list(...)[["data"]]) %||% core_of(object)$rows)
  }
  NextMethod()
}
