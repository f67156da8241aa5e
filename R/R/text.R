# Columns of numbers that were read as text, because a few of their cells are not numbers.

is_text <- function(x) is.factor(x) || is.character(x)

reads_as_number <- function(text) !is.na(suppressWarnings(as.double(text)))

is_placeholder <- function(text) {
  grepl("^[[:punct:][:space:]]*(na|n/a|n\\.a|nan|null|none|missing)?[[:punct:][:space:]]*$", text,
        ignore.case = TRUE)
}

sample_of <- function(x) {
  unique(if (length(x) > 500L) x[round(seq.int(1L, length(x), length.out = 500L))] else c(x))
}

# The distinct values of text, unless a sample of it shows no number.
candidate_values <- function(x) {
  if (is.factor(x) && !is.ordered(x)) x <- levels(x)
  if (!is.character(x) || !any(reads_as_number(sample_of(x)))) return(character())
  x <- x[distinct(list(x))$rows]
  x[!is.na(x)]
}

# The values that keep `x` from being numbers, if it looks like numbers. Labels such as "1", "2"
# and "3+", or codes such as "007", do not. Few distinct numbers count only among placeholders.
stray_values <- function(x, least = if (is.factor(x)) 10L else 3L) {
  values <- candidate_values(x)
  numeric <- reads_as_number(values)
  if (all(numeric)) return(NULL)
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
  if (!is_text(x) || !any(grepl("[0-9]", sample_of(levels(x) %||% x), useBytes = TRUE))) return()
  refuse_strays(x, stray_values(x, ...), name, row_names)
  if (is.character(x) && is_measured(x)) {
    refuse(
      "it holds numbers as text", "convert it, or write factor() round it if they are labels",
      "data", column = name
    )
  }
}

# Whether text is more than ten different numbers that labels would not be: with fractions, or with
# a comma, a currency or a percent sign.
is_measured <- function(x) {
  values <- trimws(sample_of(x))
  values <- values[!is.na(values) & !is_placeholder(values)]
  written <- grepl("^[-+]?[$\u00a3\u20ac]?([1-9][0-9,]*|0(,[0-9]+)?)([.][0-9]+)? ?%?$", values)
  length(values) > 10L && all(written) && mean(grepl("[^-+0-9]", values)) > 0.25
}

# For text where only numbers will do.
check_numbers <- function(x, name, row_names) {
  if (!is_text(x)) return(invisible())
  values <- setdiff(as.character(unique(c(x))), NA)
  numeric <- reads_as_number(values)
  if (any(numeric)) refuse_strays(x, values[!numeric], name, row_names)
}

# R compares a number with text as text, and takes a factor's codes for its numbers.
check_text_operands <- function(name, args, scope) {
  with_number <- any(vapply(args, function(arg) is.numeric(arg$value), NA))
  compares <- name %in% orderings && with_number
  computes <- name %in% c(arithmetic, "poly", "ns", "bs", "scale", "cut", "offset")
  is_column <- function(arg) is_text(arg$value) && !is.ordered(arg$value) && length(arg$value) > 1L
  for (arg in Filter(is_column, if (name == "cut") args[1L] else args)) {
    check_text_operand(arg, name %in% conversions, computes, compares, scope)
  }
}

check_text_operand <- function(arg, converts, computes, compares, scope) {
  row_names <- attr(scope$data, "row.names")
  if (converts && is.factor(arg$value)) check_text(arg$value, deparse1(arg$expr), row_names)
  if (computes || compares) check_numbers(arg$value, deparse1(arg$expr), row_names)
  if (compares) {
    refuse(
      "it is text, but is compared with a number", "convert it", "data", column = deparse1(arg$expr)
    )
  }
}
