# Whole numbers that doubles or R's labels would spoil: bit64's integers, whose bits are stored in
# doubles, and ids of more than 15 digits.

is_long <- function(x) inherits(x, "integer64") && loadNamespace("bit64")$is.integer64(x)

# Saved terms call this by name, as they do exactly() and with_levels().
as_plain <- function(x) {
  if (!is_long(x)) return(x)
  shape <- attributes(x)[intersect(c("dim", "dimnames", "names"), names(attributes(x)))]
  `attributes<-`(suppressWarnings(as.double(x)), shape)
}

plain_frame <- function(frame) {
  for (k in which(vapply(frame, is_long, NA))) frame[[k]] <- as_plain(frame[[k]])
  frame
}

# Whether factor() would merge some of these values, or make a level of NaN.
has_poor_labels <- function(x) {
  if (!is.double(x) || is.object(x) && !inherits(x, "AsIs")) return(is_long(x))
  anyNA(x) && any(is.nan(x)) || max(x, 0, na.rm = TRUE) >= 1e15 || min(x, 0, na.rm = TRUE) <= -1e15
}

# Such values as a factor, and any others as they are.
as_labels <- function(x) {
  if (!is_long(x) && !has_poor_labels(x)) return(x)
  values <- sort(unique(x))
  labels <- as.character(values)
  if (is_long(x)) return(factor(as.character(x), labels))
  large <- abs(values) >= 1e15
  labels[large] <- sprintf("%.0f", values[large])
  factor(labels[match(x, values)], unique(labels))
}

is_whole <- function(x, limit) {
  is.numeric(x) && all(x == trunc(x) & abs(x) <= limit, na.rm = TRUE)
}

whole_operations <- c(
  "+", "-", "*", "%%", "%/%", "==", "!=", "<", "<=", ">", ">=", "%in%", "match", "abs", "min", "max"
)

# The function `.name` of base R, with exact whole numbers, and with missing values kept missing.
exactly <- function(.name, ...) {
  args <- list(...)
  operands <- (names(args) %||% character(length(args))) %in% c("", "x", "levels", "table")
  plain <- lapply(args, as_plain)
  long <- vapply(args, is_long, NA)
  whole <- long | operands & any(long) & vapply(plain, is_whole, NA, 2^62)
  args[whole] <- lapply(args[whole], function(x) bit64::as.integer64(x))
  if (.name %in% c(labellers, "%in%", "match")) {
    args[operands] <- lapply(args[operands], as_labels)
    result <- do.call(.name, args, envir = baseenv())
    if (.name %in% pasters && is.null(args$collapse)) {
      for (x in args[operands]) result[is.na(x)] <- NA
    }
    return(result)
  }
  if (any(long) && all((whole | vapply(args, is.character, NA))[operands])) {
    # bit64 warns of an overflow or a division by zero, which doubles can hold.
    result <- tryCatch(long_operation(.name, args), warning = function(w) NULL)
    if (!is.null(result)) return(result)
  }
  do.call(.name, plain, envir = baseenv())
}

# bit64 rounds a quotient towards zero, and R downwards.
long_operation <- function(name, args) {
  if (!name %in% c("%%", "%/%")) return(do.call(name, args, envir = baseenv()))
  divisor <- args[[2L]]
  rest <- (args[[1L]] %% divisor + divisor) %% divisor
  if (name == "%%") rest else (args[[1L]] - rest) %/% divisor
}

# `x` as a factor with the levels that it had in fitting.
with_levels <- function(x, levels, name = NULL) {
  by_distinct(x, function(x) {
    labels <- as.character(as_labels(x))
    codes <- match(labels, levels)
    new <- labels[is.na(codes) & !is.na(labels)]
    if (length(new)) {
      cause <- sprintf("`%s` is a new level", new[[1L]])
      refuse(cause, "use the levels that were fitted", "data", column = name)
    }
    structure(codes, levels = levels, class = c(if (is.ordered(x)) "ordered", "factor"))
  })
}
