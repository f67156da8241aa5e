# A column of new data in the type that it had in fitting.

type_of <- function(x) {
  timed <- intersect(c("Date", "POSIXt", "difftime"), class(x))
  if (length(timed)) return(timed[[1L]])
  if (is.factor(x)) "factor" else if (is.numeric(x)) "numeric" else typeof(x)
}

# `x` in the type of `fitted`, where that loses nothing. A `bare` variable is held to its type as
# glm() holds it, and one inside an expression is converted.
as_fitted_type <- function(x, fitted, name, bare) {
  if (!is.null(dim(fitted))) return(as_fitted_columns(x, colnames(fitted), name))
  if (is.logical(x) && all(is.na(x))) return(fitted[rep(NA_integer_, length(x))])
  held <- if (!bare || type_of(x) == type_of(fitted)) convert_type(x, fitted, name)
  if (is.null(held) || any(is.na(held) & !is.na(x))) {
    refuse(
      sprintf(
        "it was fitted with type \"%s\" but type \"%s\" was supplied", type_of(fitted), type_of(x)
      ),
      "give it the type that it had in the data", "data", column = name
    )
  }
  held
}

# NULL, or missing values, where it cannot be done.
convert_type <- function(x, fitted, name) {
  from <- if (is_text(x)) "text" else type_of(x)
  to <- type_of(fitted)
  if (to == "factor") return(as_fitted_factor(x, fitted, name))
  if (to == "character") return(as.character(as_labels(x)))
  switch(paste(from, "to", to),
    "text to numeric" = as_fitted_numbers(read_numbers(as.character(x), fitted), fitted),
    "numeric to numeric" = , "logical to numeric" = as_fitted_numbers(x, fitted),
    "numeric to logical" = c(FALSE, TRUE)[match(as_plain(x), 0:1)],
    "text to logical" = as.logical(as.character(x)),
    "text to Date" = as.Date(as.character(x), "%Y-%m-%d"),
    "POSIXt to POSIXt" = structure(as.POSIXct(x), tzone = attr(fitted, "tzone")),
    "difftime to difftime" = `units<-`(x, units(fitted)),
    if (from == to) x
  )
}

read_numbers <- function(text, fitted) {
  digits <- is_long(fitted) && all(grepl("^-?[0-9]+$", text) | is.na(text))
  if (digits) bit64::as.integer64(text) else suppressWarnings(as.double(text))
}

as_fitted_numbers <- function(x, fitted) {
  if (identical(class(x), class(fitted))) return(x)
  if (is_long(x) && !is_whole(as_plain(x), 2^53 - 1)) return(x)
  x <- as_plain(x)
  if (is_long(fitted)) return(if (is_whole(x, 2^62)) bit64::as.integer64(x) else x)
  whole <- is.integer(fitted) && is_whole(x, .Machine$integer.max)
  `storage.mode<-`(x, if (whole) "integer" else "double")
}

as_fitted_factor <- function(x, fitted, name) {
  labels <- as.character(as_labels(x))
  new <- if (!is.ordered(fitted)) setdiff(labels, c(levels(fitted), NA))
  structure(with_levels(labels, c(levels(fitted), new), name), class = class(fitted))
}

# Columns are matched by name if both matrices have names.
as_fitted_columns <- function(x, names, name) {
  given <- colnames(x)
  if (is.null(names) || is.null(given) || identical(given, names)) return(x)
  if (anyDuplicated(names) || !all(table(factor(given, names)) == 1L)) {
    refuse(
      sprintf("`%s` does not have the columns that were fitted", name),
      paste("give it the", listing("column", sprintf("`%s`", names))), "data"
    )
  }
  x[, match(names, given), drop = FALSE]
}
