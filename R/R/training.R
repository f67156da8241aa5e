# The rows and the data of a fit, after the fit. R copies a vector before it changes it, but
# data.table does not, and a name may come to mean other data. So whatever is found is checked.

# A checksum of each column that is not, in memory, the one at its place in `spared`.
marks <- function(columns, spared = NULL) {
  stats::setNames(on_threads("marks", columns = columns, spared = spared), names(columns))
}

copy <- function(x) .Call("copy", x, PACKAGE = "pirls")

with_columns <- function(data, columns, names = names(data)) {
  shape <- attributes(data)
  shape$row.names <- .row_names_info(data, 0L)
  shape$names <- copy(names)
  `attributes<-`(columns, shape)
}

# A data.table is made to be changed in place, so a frame does not keep its columns.
own_frame <- function(frame, data) {
  if (!inherits(data, "data.table") || nrow(frame) < nrow(data)) return(frame)
  with_columns(frame, lapply(frame, copy), names(frame))
}

changed <- function() {
  refuse("the data have changed since this fit", "restore the data, or fit again", "data")
}

# The component `data`, which shares the data's columns and is saved without them. A small
# data.table is copied, so that it outlives its changes.
lazy_data <- function(data, fit) {
  columns <- .subset(data, seq_along(data))
  if (inherits(data, "data.table") && prod(dim(data)) <= 2^22) columns <- copy(columns)
  held <- with_columns(data, columns, names(data))
  rows <- if (!is_joint(fit)) state_of(fit$model)
  spared <- if (is.null(session$store)) watched_columns(fit, rows$source$model)[names(held)]
  known <- remembered(list("marks", columns), marks(held, spared))
  live <- as_source(held = held, spared = spared, marks = known, rows = rows)
  expression <- fit$call$data
  source <- as_source(
    home = environment(fit$terms), expression = if (is.language(expression)) expression
  )
  stand_in(held, new_state("data", source, live))
}

# The numbers in a frame that need no marks, since the core sees any change in them.
watched_columns <- function(fit, frame) {
  if (is.null(frame) || anyNA(fit$coefficients) || fit$core$observations < nrow(frame)) {
    return(list())
  }
  used <- .subset(frame, which(is_used(fit$terms)))
  used[vapply(used, is.double, NA)]
}

live_data <- function(live, at = seq_along(live$held)) {
  columns <- .subset(live$held, at)
  if (!identical(marks(columns, live$spared[at]), live$marks[at])) changed()
  if (any(live$marks[at] == 0)) inputs_of(source_fit(live$rows))
  with_columns(live$held, columns, names(columns))
}

# The columns of these names alone, which saves checking the rest. NULL unless the fit holds them.
held_columns <- function(fit, names) {
  live <- state_of(.subset2(fit, "data"))$live
  at <- match(names, names(live$held))
  if (length(at) && !anyNA(at)) live_data(live, at)
}

# The columns of `data` that have the marks, or NULL unless all are there.
marked_columns <- function(data, marks) {
  if (!is.list(data) || is.null(marks)) return(NULL)
  at <- if (identical(names(data), names(marks))) TRUE else match(names(marks), names(data))
  columns <- .subset(data, at)
  if (identical(marks(columns), marks)) with_columns(data, columns, names(marks))
}

# A saved fit finds its data by name, and knows them by the marks of all their columns.
mark_in_full <- function(state) {
  if (is.null(state$live$held)) return(invisible())
  source <- state$source
  source$marks <- tryCatch(marks(live_data(state$live)), pirls_error_data = function(e) NULL)
}

find_data <- function(expression, home) {
  tryCatch(frame_of(eval(expression, home)), error = function(e) {
    refuse(
      sprintf("the data of this fit are not to be found (%s)", conditionMessage(e)),
      "load them under the name that they had, or fit again", "data"
    )
  })
}

held_data <- function(state) {
  if (!is.null(state$live$held)) return(live_data(state$live))
  source <- state$source
  marked_columns(find_data(source$expression, source$home), source$marks) %||% changed()
}

# The data of a fit that holds none. One of format 1 has no marks, so only its rows are checked.
named_data <- function(fit) {
  home <- environment(fit$terms)
  data <- find_data(fit$call$data, home) %||% home
  known <- core_of(fit)$data_marks
  if (!is.null(known)) return(marked_columns(data, known) %||% changed())
  if (is.list(data)) checked_inputs(fit, frame_again(fit, data))
  data
}

# What the data's name means now, if anything.
data_now <- function(fit, home = environment(fit$terms)) {
  tryCatch(on_trial(frame_of(eval(fit$call$data, home))), error = function(e) NULL)
}

gives_fitted_rows <- function(data, fit) {
  is.list(tryCatch(on_trial(checked_inputs(fit, frame_again(fit, data))), error = function(e) NULL))
}

# The fit's data, with the columns that have since been added to the same rows under their name.
extended_data <- function(fit) {
  own <- fit$data
  now <- if (is.list(own)) data_now(fit)
  added <- if (is.list(now)) setdiff(names(now), names(own))
  if (!length(added) || NROW(now[[1L]]) != NROW(own[[1L]]) || !gives_fitted_rows(now, fit)) {
    return(own)
  }
  with_columns(own, c(.subset(own, seq_along(own)), .subset(now, added)), c(names(own), added))
}

# For code that finds the data by name, and reads the fitted rows and these `columns` from them.
check_named_data <- function(fit, columns = NULL) {
  now <- data_now(fit)
  own <- if (length(columns) && is.list(now)) fit$data
  columns <- intersect(columns, names(own))
  same <- !length(columns) || identical(marks(as.list(now)[columns]), marks(as.list(own)[columns]))
  if (!same || !gives_fitted_rows(now, fit)) {
    refuse(
      "this function finds the data by name, which no longer gives those of the fit",
      "restore them under that name, or fit again", "data"
    )
  }
}

# The frame from the fit's call, with its `data` and with `changes` to its arguments.
frame_again <- function(fit, data, changes = list()) {
  request <- fit$call
  request[[1L]] <- quote(pirls::pirls)
  request$family <- NULL
  request$data <- data
  request[names(changes)] <- changes
  # Fitted bases are not defined on the rows that `subset` left out, so those are built again.
  rebuilt <- !is.null(.subset2(fit, "core")$bases) && !is.null(request$subset)
  request$formula <- if (rebuilt && !length(changes)) stats::formula(fit$terms) else fit$terms
  for (name in if (is_joint(fit)) c("formula", "family", "formulas")) request[[name]] <- fit[[name]]
  request$method <- "model.frame"
  eval(request, environment(fit$terms))
}

unchecked_frame <- function(fit) {
  kept <- .subset2(fit, "model")
  if (is.null(kept)) return(frame_again(fit, find_data(fit$call$data, environment(fit$terms))))
  state <- state_of(kept)
  if (is.null(state)) return(plain_frame(kept))
  structure(state$source$model, terms = attr(kept, "terms"))
}

# The design and the response of a frame, if those are what was fitted.
checked_inputs <- function(fit, frame, held = FALSE) {
  core <- core_of(fit)
  names <- names(core$coefficients) %||% character()
  tryCatch(pirls_error_argument = function(e) changed(), pirls_error_data = function(e) changed(), {
    inputs <- if (is_joint(fit)) {
      joint_inputs(core$layout, frame)
    } else {
      frame_inputs(frame, core$spec, fit$contrasts, if (held) names)
    }
    if (!identical(inputs$design$names, names)) changed()
    inputs$design$mirrors <- state_of(.subset2(fit, "model"))$live$mirrors
    on_rows("check_rows", fit, inputs)
  })
  if (!is.null(core$order_mark)) check_order_mark(fit, inputs)
  inputs
}

# In format 1 the core kept no mark of the rows' order, and a fit without a frame kept this one.
check_order_mark <- function(fit, inputs) {
  residuals <- diagnose(fit, "deviance", inputs)
  slack <- 1e-7 * fit$deviance + 1e-12 * max(fit$null.deviance, 0, na.rm = TRUE)
  mark <- sum(residuals * cos(seq_along(residuals)))
  if (!isTRUE(abs(mark - fit$core$order_mark) <= sqrt(slack))) changed()
}

# A frame that the fit holds has its levels, so the columns need not be named again.
inputs_of <- function(fit, frame = unchecked_frame(fit)) {
  .subset2(fit, "inputs") %||% checked_inputs(fit, frame, !is.null(.subset2(fit, "model")))
}

# add1() also calls this, on a bare list of a call and its terms. A frame that someone has put in
# the fit is theirs to answer for.
model.frame.pirls <- function(formula, ...) {
  check_arguments(strict = FALSE)
  changes <- list(...)
  changes <- changes[intersect(names(changes), c("data", "subset", "na.action"))]
  if (is.null(.subset2(formula, "core"))) return(frame_again(formula, formula$call$data, changes))
  if (length(changes)) return(frame_again(formula, changes$data %||% formula$data, changes))
  with_text(fitted_frame(formula))
}

# The same, in which strings may be codes.
fitted_frame <- function(fit) {
  frame <- unchecked_frame(fit)
  kept <- .subset2(fit, "model")
  if (is.null(kept) || !is.null(state_of(kept))) inputs_of(fit, frame)
  frame
}
