# Components that are in a fit as they are in glm's, but take no time or room until they are read.
# Their vectors come from src/lazy.c. Each has a path into the value that its state describes:
#
#   name     what to compute
#   source   an environment to compute it from, which is saved once however many states share it
#   live     an environment that is never saved: the values that have been read, and the data

new_state <- function(name, source, live = new.env(parent = emptyenv())) {
  list(name = name, source = source, live = live)
}

as_source <- function(...) list2env(list(...), parent = emptyenv())

stand_in <- function(x, state) .Call("stand_in", x, state, PACKAGE = "pirls")
state_of <- function(x) .Call("state_of", x, PACKAGE = "pirls")

lazy <- function(type, length, state, path = NULL, ...) {
  .Call("lazy", type, length, state, path, list(...), PACKAGE = "pirls")
}

source_fit <- function(state) structure(as.list(state$source), class = "pirls")

state_value <- function(state) {
  switch(state$name,
    bytes = state$source$bytes,
    data = held_data(state),
    store = 0,
    by_rows[[state$name]](source_fit(state))
  )
}

# src/lazy.c calls these two. str() must work on a saved fit whose data are gone.
lazy_values <- function(parts, type) {
  state <- parts[[1L]]
  if (is.null(state$live[[state$name]])) {
    state$live[[state$name]] <- tryCatch(state_value(state), pirls_error_data = function(e) {
      if (state$name != "data") stop(e)
      warning(warningCondition(conditionMessage(e), class = "pirls_warning"))
      NA
    })
  }
  value <- state$live[[state$name]]
  if (state$name == "data" && !is.list(value)) return(rep(as.vector(NA, type), parts[[3L]]))
  for (step in rev(as.list(parts[[2L]]))) {
    value <- if (is.character(step)) attr(value, step) else .subset2(value, step)
  }
  stopifnot(typeof(value) == type, length(unclass(value)) == parts[[3L]])
  value
}

lazy_saved <- function(parts, type) {
  state <- parts[[1L]]
  if (is.null(state$live$successor)) {
    if (state$name == "data") mark_in_full(state)
    state$live$successor <- new.env(parent = emptyenv())
  }
  parts[[1L]]$live <- state$live$successor
  parts
}

# A matrix over the columns of these `labels`, which by_rows[[what]] computes from `...`.
lazy_square <- function(what, labels, ...) {
  size <- length(labels)
  lazy("double", size^2, new_state(what, as_source(...)), dim = c(size, size),
       dimnames = list(labels, labels))
}

decomposed <- c("qr", "R", "effects")

# str() reads every component, and decomposing the model matrix of a large factor takes minutes.
str.pirls <- function(object, ...) { # nolint: object_name_linter.
  if (has_large_term(object)) object[decomposed] <- NULL
  utils::getS3method("str", "default")(object, ...)
}

# The fit with its model frame, and the components that are computed from that.
with_lazy_rows <- function(fit, frame, has_offset) {
  bytes <- fit$core$bytes
  fit$core$bytes <- stand_in(bytes, new_state("bytes", as_source(bytes = bytes)))
  bare <- frame
  attr(bare, "terms") <- structure(attr(frame, "terms"), predvars = NULL, .Environment = baseenv())
  source <- as_source(
    model = bare, coefficients = fit$coefficients, rank = fit$rank, contrasts = fit$contrasts,
    penalty = fit[["penalty"]], at_bound = fit[["at_bound"]],
    core = fit$core[!names(fit$core) %in% c("bases", "variables")]
  )
  live <- new.env(parent = emptyenv())
  state <- function(name) new_state(name, source, live)

  rows <- nrow(frame)
  row_names <- lazy("character", rows, state("row_names"))
  for (name in c("residuals", "fitted.values", "linear.predictors", "weights", "prior.weights",
                 "y")) {
    fit[[name]] <- lazy("double", rows, state(name), names = row_names)
  }
  fit["offset"] <- list(if (has_offset) lazy("double", rows, state("offset")))
  text <- function(x) lazy("character", rows, state("model"))
  fit$model <- stand_in(with_text(frame, text), state("model"))
  size <- length(fit$coefficients)
  if (is_outsize(fit, max(qr_height(fit), size), size)) {
    fit$core$absent <- decomposed
  } else {
    fit[decomposed] <- if (fit$rank) lazy_decomposition(fit, state) else list(NULL)
  }
  fit
}

lazy_decomposition <- function(fit, state) {
  aliased <- unname(is.na(fit$coefficients))
  pivot <- c(which(!aliased), which(aliased))
  columns <- names(fit$coefficients)[pivot]
  size <- c(qr_height(fit), length(columns))
  used <- lazy("character", size[[1L]], state("used_row_names"))
  decomposition <- structure(class = "qr", list(
    qr = lazy("double", prod(size), state("qr"), 1L, dim = size, dimnames = list(used, columns)),
    rank = fit$rank, qraux = lazy("double", size[[2L]], state("qr"), 3L), pivot = pivot,
    tol = qr_tolerance
  ))
  labels <- lazy("character", size[[1L]], state("effect_names"))
  list(
    decomposition,
    lazy("double", size[[2L]]^2, state("R"), dim = size[c(2L, 2L)],
         dimnames = list(columns, columns)),
    lazy("double", size[[1L]], state("effects"), names = labels)
  )
}
