# What saved fits, paths and families rely on. Their data is plain lists, with the core's bytes.
# The functions and terms that they hold call some of this package's by name, which must therefore
# stay: family_functions(), fit_for_glm(), smooth_columns(), as_plain(), exactly() and
# with_levels(). So must the classes of src/lazy.c, and the names of the states in lazy.R.
#
# Format 1 differs in what it lacks. Its fits have no components by row and no record of their
# variables: see absent_names() and former_variables(). Its paths and many models have no
# limits.

# Raise this when `core` or a family's `spec` changes, and go on reading the earlier versions.
format_version <- 2L

# Holding the namespace makes readRDS() load it, and so the object's methods.
new_core <- function(...) list(version = format_version, namespace = topenv(), ...)

core_of <- function(object) {
  core <- .subset2(object, "core")
  if (!isTRUE(core$version %in% seq_len(format_version))) {
    refuse(
      "this object is damaged, or was saved by a later version of pirls",
      "update pirls, or make the object again"
    )
  }
  core
}
