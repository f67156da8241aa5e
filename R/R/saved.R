# What saved fits, paths and families rely on. Their data is plain lists, with the core's bytes.
# The functions that they hold call three of this package's by name, which must therefore stay:
# family_functions(), fit_for_glm() and smooth_columns().

# Raise this when `core` or a family's `spec` changes, and go on reading the earlier versions.
format_version <- 1L

# Holding the namespace makes readRDS() load it, and so the object's methods.
new_core <- function(...) list(version = format_version, namespace = topenv(), ...)

core_of <- function(object) {
  core <- .subset2(object, "core")
  if (!identical(core$version, format_version)) {
    refuse(
      "this object is damaged, or was saved by a later version of pirls",
      "update pirls, or make the object again"
    )
  }
  core
}
