# Columns of numbers that were read as text, because a few of their cells are not numbers.

reads_as_number <- function(text) !is.na(suppressWarnings(as.double(text)))

is_placeholder <- function(text) {
  grepl("^[[:punct:][:space:]]*(na|n/a|n\\.a|nan|null|none|missing)?[[:punct:][:space:]]*$", text,
        ignore.case = TRUE)
}

# The values that keep `x` from being numbers, if it looks like numbers. Labels such as "1", "2"
# and "3+", or codes such as "007", do not. Few distinct numbers count only among placeholders.
stray_values <- function(x, least = if (is.factor(x)) 10L else 3L) {
  if (!is.factor(x) && !is.character(x) || is.ordered(x)) return(NULL)
  if (is.character(x)) {
    some <- x[round(seq(1L, length(x), length.out = min(length(x), 500L)))]
    if (!any(reads_as_number(some))) return(NULL)
  }
  values <- setdiff(if (is.factor(x)) levels(x) else unique(x), NA)
  numeric <- reads_as_number(values)
  numbers <- as.double(values[numeric])
  strays <- values[!numeric]
  if (any(grepl("^0[0-9]", values[numeric])) || length(strays) > length(numbers)) return(NULL)
  fractional <- !is_whole(numbers, Inf)
  many <- if (is.factor(x)) ifelse(fractional, 50, Inf) else ifelse(fractional, 10, 50)
  enough <- if (all(is_placeholder(strays))) least else max(many, 5 * length(strays))
  if (length(numbers) >= enough) strays
}

refuse_strays <- function(x, strays, name, row_names) {
  row <- if (length(strays)) match(TRUE, x %in% strays, 0L) else 0L
  if (!row) return(invisible())
  refuse(
    sprintf("\"%s\" is not a number, so this column of numbers is text", as.character(x[[row]])),
    "make such values NA and convert the column, or write factor() round it if they are labels",
    "data", label_at((row - 1L) %% NROW(x) + 1L, row_names), name
  )
}

check_text <- function(x, name, row_names, ...) {
  refuse_strays(x, stray_values(x, ...), name, row_names)
}

# For text where only numbers will do.
check_numbers <- function(x, name, row_names) {
  if (!is.factor(x) && !is.character(x)) return(invisible())
  values <- setdiff(as.character(unique(c(x))), NA)
  numeric <- reads_as_number(values)
  if (any(numeric)) refuse_strays(x, values[!numeric], name, row_names)
}

# R compares a number with text as text, and takes a factor's codes for its numbers.
check_text_operands <- function(name, args, scope) {
  numeric <- c(arithmetic, orderings, "poly", "ns", "bs", "scale", "cut", "offset")
  if (!name %in% c(numeric, conversions)) return(invisible())
  with_number <- any(vapply(args, function(arg) is.numeric(arg$value), NA))
  for (arg in args) {
    x <- arg$value
    if (!is.factor(x) && !is.character(x) || is.ordered(x) || length(x) < 2L) next
    column <- deparse1(arg$expr)
    row_names <- attr(scope$data, "row.names")
    if (name %in% conversions && is.factor(x)) check_text(x, column, row_names)
    if (!name %in% numeric || name %in% orderings && !with_number || is.null(arg$symbol)) next
    check_numbers(x, column, row_names)
    if (name %in% orderings) {
      refuse("it is text, but is compared with a number", "convert it", "data", column = column)
    }
  }
}
