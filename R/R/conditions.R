# Errors and warnings, as conditions that can be caught by class.

# In the order of pirls_status.
error_kinds <- c(
  "argument", "data", "limit", "memory", "no_gpu", "gpu", "compile", "start", "cancelled"
)

refuse <- function(cause, fix, kind = "argument", row = NULL, column = NULL) {
  raise(paste0(cause, ". Fix: ", fix, "."), kind, row, column)
}

# `row` and `column` are names, or NULL.
raise <- function(message, kind, row = NULL, column = NULL) {
  place <- c(sprintf("row %s", row), sprintf("column `%s`", column))
  if (length(place)) message <- paste0(paste(place, collapse = ", "), ": ", message)
  stop(errorCondition(
    message,
    row = row, column = column, class = c(paste0("pirls_error_", kind), "pirls_error")
  ))
}

# A position counts from 1, and is 0 where the error has none.
label_at <- function(position, labels) {
  if (position < 1) return(NULL)
  if (position > length(labels)) sprintf("%.0f", position) else as.character(labels[[position]])
}

# Among many models the core's column is the response's, unless the cause is one that they share.
raise_failure <- function(failure, design, models) {
  shared <- is.null(models) || grepl("^the (design|column|penalty)", failure$cause)
  columns <- if (shared) design$names else models
  raise(
    failure$cause, error_kinds[[failure$status]],
    label_at(failure$row, design$row_names), label_at(failure$column, columns)
  )
}

listing <- function(noun, items, most = 6L) {
  if (!length(items)) return(NULL)
  paste0(
    noun, if (length(items) > 1L) "s", " ", paste(utils::head(items, most), collapse = ", "),
    if (length(items) > most) sprintf(" and %d more", length(items) - most)
  )
}

infinite_names <- function(fit) names(which(is.infinite(fit$coefficients)))

outcome_text <- function(fit) {
  concerned <- c(
    listing("column", sprintf("`%s`", infinite_names(fit))),
    listing("row", fit$flagged_rows)
  )
  paste0(
    chartr("_", " ", fit$outcome),
    if (length(concerned)) sprintf(" (%s)", paste(concerned, collapse = "; ")), ": ", fit$advice
  )
}

# One warning for all the fits of a call that did not converge. `labels` names the fits.
warn_of_outcomes <- function(outcomes, noun, labels) {
  groups <- split(labels, outcomes)
  groups$converged <- NULL
  if (!length(groups)) return(invisible())
  parts <- sprintf("%s (%s)", chartr("_", " ", names(groups)), lapply(groups, listing, noun = noun))
  warning(warningCondition(
    paste0(paste(parts, collapse = "; "), ": see the component `outcome`."),
    class = c(paste0("pirls_warning_", names(groups)), "pirls_warning")
  ))
}

warn_of_outcome <- function(fit, expected = "converged") {
  if (fit$outcome %in% expected) return(invisible())
  warning(warningCondition(
    outcome_text(fit),
    rows = as.character(fit$flagged_rows), columns = infinite_names(fit),
    class = c(paste0("pirls_warning_", fit$outcome), "pirls_warning")
  ))
}

warn_of_ties <- function(fit) {
  if (is.null(fit$tied)) return(invisible())
  aliased <- names(which(is.na(fit$coefficients)))
  warning(warningCondition(
    sprintf(
      paste(
        "the data do not determine the coefficient of %s, whose value takes aliased %s as zero.",
        "Fix: drop a column that the others determine, or do not interpret these coefficients."
      ),
      listing("column", sprintf("`%s`", fit$tied)), listing("column", sprintf("`%s`", aliased))
    ),
    columns = fit$tied, class = c("pirls_warning_aliased", "pirls_warning")
  ))
}

# `value`, with an error from R's evaluation of the user's `expr` as one of this package's. It keeps
# R's class too, which other packages look for.
evaluated <- function(expr, value) {
  withCallingHandlers(value, simpleError = function(e) {
    if (inherits(e, "pirls_error")) return()
    message <- sprintf(
      "%s cannot be evaluated: %s. Fix: correct the formula or the data.",
      deparse(expr, nlines = 1L), conditionMessage(e)
    )
    stop(errorCondition(message, class = c("pirls_error_data", "pirls_error", "simpleError")))
  })
}
