# Whole columns, on the threads of src/columns.c and src/levels.c.

is_bare <- function(x, also = NULL) all(names(attributes(x)) %in% also)

is_classless <- function(x) is_bare(x, "class") && all(oldClass(x) == "AsIs")

is_plain_factor <- function(x) {
  is_bare(x, c("levels", "class", "contrasts")) && is.factor(x) &&
    all(class(x) %in% c("ordered", "factor"))
}

# `rows` are positions in `x`, or missing. If they are `spent`, no one else has them.
taken <- function(x, rows, spent = FALSE) {
  plain <- is_plain_factor(x) || is_classless(x) && (is.numeric(x) || is.logical(x))
  if (!plain) return(rows_of(x, rows))
  remembered(list("take", x, rows), on_threads("take", x = x, rows = rows, spent = spent))
}

# The rows that are `kept` and `gone` if those with a missing value go, or NULL if none does.
gaps <- function(frame) {
  of <- function(columns) {
    remembered(list("gaps", columns), on_threads("gaps", columns = columns, rows = nrow(frame)))
  }
  if (is.null(session$store)) return(of(frame))
  # The formulas on a table then share their rows if they share the columns with gaps.
  holed <- Filter(function(x) !is.null(of(list(x))), unname(as.list(frame)))
  if (length(holed)) of(holed[order(addresses(holed))])
}

# The `rows` at which each combination of the columns' values comes first, `among` some or all.
# `spread` may be called once, with a value for each of those, and gives one for every row. Strings
# in two encodings may count as two values.
distinct <- function(columns, among = NULL) {
  table <- on_threads("distinct", columns = columns, rows = among)
  slots <- which(table$first > 0L)
  slots <- slots[sort.list(table$first[slots], method = "radix")]
  list(rows = table$first[slots], spread = function(values) {
    by_slot <- rep.int(NA_integer_, length(table$first))
    by_slot[slots] <- seq_along(slots)
    taken(taken(values, by_slot), table$places, spent = TRUE)
  })
}

tall_rows <- 2000L

# Whether distinct() can take `x`, and it is long enough for that to pay.
is_tall <- function(x) {
  length(x) >= tall_rows && (is_plain_factor(x) || is_classless(x)) &&
    typeof(x) %in% c("logical", "integer", "double", "character")
}

# fun(x), or fun(x[among]), for a function that labels each value in a way that repeats do not
# change.
by_distinct <- function(x, fun, among = NULL) {
  if (!is_tall(x) || identical(among, integer())) return(fun(if (is.null(among)) x else x[among]))
  values <- distinct(list(x), among)
  values$spread(fun(x[values$rows]))
}

# factor(x) for strings. Sorting by the locale's rules is slow, and often changes nothing.
text_factor <- function(x, among = NULL) {
  by_distinct(x, among = among, function(text) {
    levels <- unique(as.vector(text))
    levels <- levels[!is.na(levels)]
    if (length(levels) > 1000L) levels <- levels[sort.list(enc2utf8(levels), method = "radix")]
    if (is.unsorted(levels)) levels <- levels[sort.list(levels, method = "shell")]
    shape <- list(names = names(text), levels = levels, class = "factor")
    `attributes<-`(match(text, levels), shape)
  })
}

used_levels <- function(x) {
  remembered(list("used", x), on_threads("used", codes = x, levels = nlevels(x)))
}

drop_unused <- function(x, used, name) {
  if (!is.null(attr(x, "contrasts"))) {
    warning(sprintf("factor %s has unused levels, so its contrasts are dropped", name),
            call. = FALSE)
  }
  remembered(list("relevel", x), recoded(x, cumsum(used), levels(x)[used]))
}

# The factor with these `levels`, in which each of its own has the place that `codes` gives.
recoded <- function(x, codes, levels) {
  codes <- structure(codes, levels = levels, class = class(x))
  result <- on_threads("take", x = codes, rows = x, spent = FALSE)
  if (is.null(names(x))) result else `names<-`(result, names(x))
}

# run(args) for one of the `labellers`, whose arguments are these nodes. R's own turn every row into
# a string, so they are given only the distinct rows.
labelled <- function(name, args, run) {
  values <- lapply(args, `[[`, "value")
  given <- names(args) %||% character(length(args))
  crosses <- name %in% c("interaction", pasters)
  by_row <- if (crosses) lengths(values) != 1L else seq_along(args) == 1L
  usable <- c(
    given[by_row] %in% c("", "x"), !given[!by_row] %in% c("x", "collapse"),
    vapply(values[by_row], is_tall, NA), length(unique(lengths(values[by_row]))) == 1L
  )
  if (!all(usable)) return(run(args))
  rows <- distinct(values[by_row])
  for (k in which(by_row)) args[[k]]$value <- values[[k]][rows$rows]
  rows$spread(run(args))
}
