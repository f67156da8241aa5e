# The way into the C core, and the settings that every call carries.

`%||%` <- function(x, y) if (is.null(x)) y else x

# Each is in the order of its enum in pirls.h.
backends <- c("auto", "cpu", "gpu", "reference")
curvatures <- c("auto", "fisher", "observed")
scales <- c("response", "link")
diagnostics <- c("deviance", "pearson", "working", "response", "weight", "leverage")
covariances <- c("scaled", "unscaled", "finite")
criteria <- c("reml", "gcv", "ml")
adjustments <- c("auto", "plain", "none", "fixest")
sandwiches <- c("HC0", "HC1", "HC2", "HC3", "clustered")

enum <- function(value, choices, name) {
  if (!is_string(value) || !value %in% choices) {
    refuse(
      sprintf("`%s` is %s", name, deparse1(value)),
      paste("use one of", toString(dQuote(choices, FALSE)))
    )
  }
  match(value, choices) - 1L
}

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x)
is_number <- function(x) is.numeric(x) && length(x) == 1L && !is.na(x)

as_number <- function(x, name) {
  if (!is_number(x)) refuse(sprintf("`%s` is %s", name, deparse1(x)), "give one number")
  as.double(x)
}

as_count <- function(x, name, least = 0L) {
  if (!is_number(x) || x < least || x != trunc(x)) {
    refuse(
      sprintf("`%s` is %s", name, deparse1(x)),
      sprintf("give a whole number, %d or more", least)
    )
  }
  as.integer(min(x, .Machine$integer.max))
}

as_flag <- function(x, name) {
  if (!(is.logical(x) || is.numeric(x)) || length(x) != 1L || is.na(x)) {
    refuse(sprintf("`%s` is %s", name, deparse1(x)), "give TRUE or FALSE")
  }
  as.logical(x)
}

# What is worked out once for the life of the process.
session <- new.env(parent = emptyenv())

# CRAN lets a package keep a bounded cache under R_user_dir(), but a check must leave nothing there.
.onLoad <- function(libname, pkgname) { # nolint: object_name_linter.
  list2env(.Call("limits", PACKAGE = "pirls"), topenv())
  checking <- nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))
  session$cache <-
    if (checking) file.path(tempdir(), "pirls") else tools::R_user_dir("pirls", "cache")
}

cache_folder <- function() {
  folder <- getOption("pirls.cache", Sys.getenv("PIRLS_CACHE_DIR", session$cache))
  if (!is_string(folder)) {
    refuse("the option `pirls.cache` is not a string", "give a folder, or \"\" for no cache")
  }
  path.expand(folder)
}

device_memory <- function() {
  bytes <- getOption("pirls.device_memory", Inf)
  if (!is.numeric(bytes) || !isTRUE(bytes > 0)) {
    refuse(sprintf("`pirls.device_memory` is %s", deparse1(bytes)), "give a number of bytes")
  }
  if (bytes > 2^62) 0 else ceiling(as.double(bytes))
}

# Runs a routine of src/init.c on the request `...`. The design also labels an error's position, as
# do the `models` of a call that fits many.
call_core <- function(routine, ..., design = NULL, models = NULL) {
  context <- list(
    threads = thread_count(),
    device = vapply(getOption("pirls.device", 0L), as_count, 0L, "pirls.device"),
    device_memory = device_memory(),
    cache = cache_folder()
  )
  request <- list(
    ...,
    rows = design$rows, blocks = core_blocks(design), joined = design$joined,
    mirrors = design$mirrors, models = length(models), context = context
  )
  result <- .Call(routine, request, PACKAGE = "pirls")
  if (inherits(result, "pirls_failure")) raise_failure(result, design, models)
  result
}

thread_count <- function() as_count(getOption("pirls.threads", 0L), "pirls.threads")

# The same for a routine that needs only the threads.
on_threads <- function(routine, ...) {
  result <- .Call(routine, list(..., context = list(threads = thread_count())), PACKAGE = "pirls")
  if (inherits(result, "pirls_failure")) raise_failure(result, NULL, NULL)
  result
}

pirls_probe <- function(backend = "gpu") {
  call_core("probe", backend = enum(backend, backends, "backend"))
  invisible(TRUE)
}

# The context's threads stop. The library stays loaded, since fits hold vectors that it fills.
.onUnload <- function(libpath) .Call("release", PACKAGE = "pirls") # nolint: object_name_linter.
