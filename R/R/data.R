# A table for many fits. It has its own columns, which nothing can change, so whatever is made from
# them alone is made once: computed variables, the rows without gaps, and copies on the card.
#
# Its `store` has the addresses of those columns as `own`, and `entries` of what was made, the
# latest in use last. While a call is on a table, that is the session's.

pirls_data <- function(data) {
  if (inherits(data, "pirls_data")) return(data)
  data <- as_data(data, "data")
  if (!is.data.frame(data)) refuse("`data` is not a data frame", "give one")
  columns <- Map(function(x) if (is.character(x) && is_bare(x)) text_factor(x) else copy(x), data)
  shape <- list(names = names(data), row.names = .row_names_info(data, 0L), class = "data.frame")
  structure(class = "pirls_data", list(
    frame = `attributes<-`(columns, copy(shape)), store = stand_in(0, new_state("store", NULL))
  ))
}

frame_of <- function(data) if (inherits(data, "pirls_data")) as.data.frame(data) else data

as.data.frame.pirls_data <- function(x, ...) .subset2(x, "frame")

dim.pirls_data <- function(x) dim(as.data.frame(x))

`$.pirls_data` <- function(x, name) as.data.frame(x)[[name]]

print.pirls_data <- function(x, ...) {
  frame <- as.data.frame(x)
  writeLines(strwrap(exdent = 2L, sprintf(
    "A table for pirls of %s rows, with %s.",
    counted(nrow(frame)), listing("column", names(frame), 50L) %||% "no columns"
  )))
  invisible(x)
}

# Makes the table's store the session's until the caller returns, and gives its data frame. The
# store is a live environment, so a table that was saved starts again.
opened <- function(data, caller = parent.frame()) {
  if (!inherits(data, "pirls_data")) return(data)
  store <- state_of(.subset2(data, "store"))$live
  frame <- as.data.frame(data)
  store$own <- addresses(frame)
  store$room <- 3 * sum(vapply(frame, bytes_of, 0))
  do.call(on.exit, list(as.call(list(closed, store, session$store)), TRUE), envir = caller)
  session$store <- store
  frame
}

# Each set of rows has its own copy of the columns, so those that have not been used lately go.
closed <- function(store, before) {
  session$store <- before
  later <- rev(cumsum(rev(vapply(store$entries, `[[`, 0, "bytes"))))
  store$entries <- store$entries[later <= store$room]
}

addresses <- function(columns) .Call("addresses", columns, PACKAGE = "pirls")

bytes_of <- function(x) length(unclass(x)) * if (is.double(x)) 8 else 4

# The vectors of a nested list that are long enough to be worth keeping.
tall_parts <- function(x) {
  if (is.list(x)) return(do.call(c, lapply(unname(unclass(x)), tall_parts)))
  if (is.atomic(x) && length(x) >= tall_rows) list(x)
}

is_owned <- function(parts, store) {
  addresses(parts) %in% c(store$own, unlist(lapply(store$entries, `[[`, "made")))
}

# `value`, or what it was before if it depends only on `inputs`, and their columns are a table's. An
# entry holds its inputs, so no other vector can come to have one's address.
remembered <- function(inputs, value, store = session$store) {
  parts <- if (!is.null(store)) tall_parts(inputs)
  if (!length(parts) || !all(is_owned(parts, store))) return(value)
  key <- rapply(inputs, how = "replace", function(x) {
    if (is.atomic(x) && length(x) >= tall_rows) list(addresses(list(x)), attributes(x)) else x
  })
  at <- Position(function(entry) identical(entry$key, key), store$entries)
  if (is.na(at)) {
    made <- tall_parts(value)
    entry <- list(key = key, inputs = inputs, value = value, made = addresses(as.list(made)),
                  bytes = sum(vapply(made, bytes_of, 0)))
  } else {
    entry <- store$entries[[at]]
    store$entries[[at]] <- NULL
  }
  store$entries <- c(store$entries, list(entry))
  entry$value
}

# The same for the node of a variable, if R's own functions make it from a table's columns.
remembered_variable <- function(expr, scope, node) {
  if (is.null(session$store) || !is.call(expr)) return(node)
  names <- all.vars(expr)
  is_stock <- function(name) callee_of(as.name(name), scope)$name %in% elementwise
  heads <- all.names(expr)[!all.names(expr) %in% names]
  pure <- all(names %in% names(scope$data), vapply(heads, is_stock, NA)) &&
    sum(all.names(expr) %in% names) == length(all.vars(expr, unique = FALSE))
  if (!pure) return(node)
  remembered(list(deparse(expr, control = "exact"), .subset(scope$data, names)), node)
}

# Copies on the card of a frame's columns, once a table is known to be fitted there.
mirrors_of <- function(frame, backend, store = session$store) {
  on_card <- backend == "gpu" || backend == "auto" && isTRUE(store$on_card)
  if (is.null(store) || !on_card) return(NULL)
  columns <- Filter(Negate(is.character), tall_parts(frame))
  mirrors <- lapply(columns[is_owned(as.list(columns), store)], function(x) {
    remembered(list("mirror", getOption("pirls.device"), x), list(x, tryCatch(
      call_core("mirror", values = x), pirls_error_memory = function(e) NULL
    )))[[2L]]
  })
  Filter(Negate(is.null), mirrors)
}

note_backend <- function(backend, store = session$store) {
  if (!is.null(store) && backend == "gpu") store$on_card <- TRUE
}
