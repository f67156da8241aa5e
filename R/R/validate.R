# The core's checks of a family.

pirls_validate <- function(family, against = NULL, eta = NULL, y = NULL, weights = NULL,
                           backend = "auto", columns = NULL) {
  home <- parent.frame()
  if (is.null(eta) != is.null(y) || (!length(eta) && !is.null(c(eta, weights, columns)))) {
    refuse("the rows are incomplete", "give both `eta` and `y`, or neither for the standard grid")
  }
  spec <- family_spec(as_family(family, home))
  spec <- joint_spec(spec) %||% spec
  if (isTRUE(spec$joint) && !is.null(spec$name)) spec$columns <- names(columns)
  if (has_classes(spec)) spec$classes <- max(y + 1L, if (is.matrix(eta)) ncol(eta) + 1L else 3L)
  about <- call_core("describe", family = spec)
  rows <- length(y)
  report <- call_core(
    "validate",
    family = spec, against = if (!is.null(against)) counterpart(against, spec, about, home),
    eta = as_numbers(c(eta), "`eta`", rows * max(about$etas, 1L)), y = as_numbers(y, "`y`", rows),
    weights = as_numbers(weights, "`weights`", rows),
    columns = if (rows) stacked_columns(columns, names(about$gaps), rows),
    backend = enum(backend, backends, "backend")
  )
  report$checks <- do.call(rbind, lapply(report$checks, function(check) {
    # The core counts rows from 0.
    check$message <- sub("in row [0-9]+", sprintf("in row %.0f", check$row), check$message)
    as.data.frame(check)
  }))
  structure(report, class = "pirls_report")
}

# A built-in family takes the form that has the predictors and columns of a likelihood.
counterpart <- function(against, spec, about, home) {
  other <- family_spec(as_family(against, home))
  if (is.null(other$name) || about$etas <= 1L && !length(about$gaps)) return(other)
  other <- joint_spec(other, formulas = about$links)
  other$columns <- names(about$gaps)
  if (has_classes(other)) other$classes <- spec$classes %||% (about$etas + 1L)
  other
}

stacked_columns <- function(columns, names, rows) {
  if (!setequal(names(columns), names)) {
    refuse(sprintf("the family reads %s", listing("column", names) %||% "no columns"),
           "give `columns` a vector for each")
  }
  unlist(lapply(names, function(name) as_numbers(columns[[name]], sprintf("`%s`", name), rows)))
}

print.pirls_report <- function(x, ...) {
  checks <- x$checks
  detail <- ifelse(checks$verdict == "passed", "", paste0(": ", checks$message))
  writeLines(strwrap(paste0(checks$name, " ", checks$verdict, detail), exdent = 4L))
  writeLines(if (x$ok) "No check failed." else "The family is not valid.")
  invisible(x)
}
