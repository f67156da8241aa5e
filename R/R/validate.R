# The core's checks of a family.

pirls_validate <- function(family, against = NULL, eta = NULL, y = NULL, weights = NULL,
                           backend = "auto") {
  home <- parent.frame()
  if (is.null(eta) != is.null(y) || (!length(eta) && !is.null(c(eta, weights)))) {
    refuse("the rows are incomplete", "give both `eta` and `y`, or neither for the standard grid")
  }
  rows <- length(eta)
  report <- call_core(
    "validate",
    family = family_spec(as_family(family, home)),
    against = if (!is.null(against)) family_spec(as_family(against, home)),
    eta = as_numbers(eta, "`eta`", rows), y = as_numbers(y, "`y`", rows),
    weights = as_numbers(weights, "`weights`", rows), backend = enum(backend, backends, "backend")
  )
  report$checks <- do.call(rbind, lapply(report$checks, function(check) {
    # The core counts rows from 0.
    check$message <- sub("in row [0-9]+", sprintf("in row %.0f", check$row), check$message)
    as.data.frame(check)
  }))
  structure(report, class = "pirls_report")
}

print.pirls_report <- function(x, ...) {
  checks <- x$checks
  detail <- ifelse(checks$verdict == "passed", "", paste0(": ", checks$message))
  writeLines(strwrap(paste0(checks$name, " ", checks$verdict, detail), exdent = 4L))
  writeLines(if (x$ok) "No check failed." else "The family is not valid.")
  invisible(x)
}
