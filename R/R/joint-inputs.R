# What the core is given for a model with several predictors. A `layout` says how to make that from
# a frame:
#
#   parts      those of joint-frame.R, each with its `contrasts` and the `names` of its columns
#   uses       for each predictor by name, the number of its part, or 0 for a constant
#   links      those of the predictors
#   classes    the labels of the response's classes, if it has any
#   columns    the records of the columns that were given
#   spec       the family's, with its classes and all its columns

has_classes <- function(spec) isTRUE(spec$name %in% c("multinomial", "ordinal"))

# `y`, and the `classes` or the `columns` that the response gives.
joint_response <- function(y, spec, row_names) {
  if (has_classes(spec)) return(class_response(y, spec$name, row_names))
  if (inherits(y, "Surv")) return(censored_response(y, spec))
  numbers <- function(x) as_numbers(x, "the response", NROW(y), row_names)
  if (NCOL(y) == 2L && identical(spec$name, "beta_binomial")) {
    successes <- numbers(y[, 1L])
    return(list(y = successes, columns = list(trials = successes + numbers(y[, 2L]))))
  }
  if (NCOL(y) != 1L) refuse("the response has several columns", "give one of numbers", "data")
  list(y = numbers(y))
}

class_response <- function(y, name, row_names) {
  if (NCOL(y) != 1L) {
    refuse("the response has several columns", "give one of classes, with counts as `weights`",
           "data")
  }
  if (is.character(y) && name == "ordinal") {
    check_numbers(y, NULL, row_names)
    refuse("the response holds strings, which have no order", "use factor() with `levels`", "data")
  }
  if (!is.factor(y)) y <- by_distinct(y, function(y) factor(as_labels(y)))
  list(y = unname(unclass(y)) - 1, classes = levels(y))
}

# survival's status is 0 for right, 1 for no, 2 for left and 3 for interval censoring.
censored_response <- function(y, spec) {
  type <- attr(y, "type")
  if (!isTRUE(spec$name %in% c("tobit", "weibull", "lognormal")) && is.null(spec$predictors)) {
    refuse_censored()
  }
  if (!type %in% c("right", "left", "interval")) {
    refuse(sprintf("a response of the type \"%s\" is not supported", type),
           "use right, left or interval censoring", "data")
  }
  y <- unname(unclass(y))
  time <- y[, 1L]
  status <- y[, ncol(y)]
  if (type == "right" && !"upper" %in% spec$columns) {
    return(list(y = time, columns = list(event = status)))
  }
  if (type == "left") status <- 2 - status
  upper <- replace(ifelse(status == 3, y[, 2L], time), status == 0, NA)
  list(y = time, columns = list(lower = replace(time, status == 2, NA), upper = upper))
}

refuse_censored <- function() {
  refuse(
    "the response is censored, and this family takes no account of that",
    "use \"weibull\", \"lognormal\" or \"tobit\"", "data"
  )
}

# The spec for a response, and for columns of these names.
spec_for_response <- function(spec, response, given) {
  twice <- intersect(given, names(response$columns))
  for (name in twice) {
    refuse(sprintf("the response gives the column `%s` too", name), "leave it out of `columns`")
  }
  given <- c(given, names(response$columns))
  spec$classes <- if (has_classes(spec)) length(response$classes)
  if (!is.null(spec$name)) return(replace(spec, "columns", list(given)))
  if (!setequal(given, spec$columns)) {
    refuse(
      sprintf("the family reads %s, but is given %s", listing("column", spec$columns) %||% "none",
              listing("column", given) %||% "none"),
      "name each in `columns`, as in list(n = insects)"
    )
  }
  spec
}

# `named` are the predictors that `formulas` names, constants included.
new_layout <- function(model, spec, named) {
  response <- joint_response(model$frame[[1L]], spec, attr(model$frame, "row.names"))
  spec <- spec_for_response(spec, response, names(model$columns))
  links <- described(spec)$links
  shared <- identical(spec$name, "multinomial")
  if (shared) names(links) <- response$classes[-1L]
  free <- if (shared) names(links) else if (!has_classes(spec)) names(links)[-1L]
  for (name in setdiff(named, free)) {
    refuse(
      sprintf("`formulas` names `%s`, which is no further predictor of this family", name),
      if (length(free)) paste("choose from", toString(free)) else "leave it out"
    )
  }
  uses <- match(names(links), names(model$parts), 0L)
  uses[!names(links) %in% named & (shared | seq_along(links) == 1L)] <- 1L
  list(
    parts = model$parts, uses = stats::setNames(uses, names(links)), links = links,
    classes = response$classes, columns = model$columns, spec = spec
  )
}

# An ordinal model's thresholds stand in for the intercept.
part_design <- function(frame, part, spec) {
  terms <- attr(frame, "terms")
  ordinal <- identical(spec$name, "ordinal")
  if (ordinal) attr(terms, "intercept") <- 1L
  names <- if (!is.null(part$names)) c(if (ordinal) "(Intercept)", part$names)
  design <- frame_design(terms, frame, part$contrasts, names)
  if (ordinal) design <- design[, attr(design, "assign") > 0L]
  design$offset <- as_numbers(stats::model.offset(frame), "`offset`", nrow(frame))
  design
}

constant_design <- function(names) {
  blocks <- list(list(kind = "intercept", width = length(names)))
  new_design(blocks, NA, NULL, names, integer(length(names)))
}

threshold_names <- function(classes) paste(classes[-length(classes)], classes[-1L], sep = "|")

# The design of all the predictors, from those of the parts and the family's `columns`. Its blocks
# only describe it. Each column has its `predictor` and its `own` name there, and may be a
# `constant`.
joined_design <- function(layout, designs, columns, rows, row_names) {
  uses <- layout$uses
  ordinal <- identical(layout$spec$name, "ordinal")
  constant <- constant_design(if (ordinal) threshold_names(layout$classes) else "(Intercept)")
  each <- c(list(constant), unname(designs))[uses + 1L]
  widths <- vapply(each, function(design) length(design$names), 0L)
  predictor <- rep(names(uses), widths)
  own <- unlist(lapply(each, `[[`, "names"))
  counts <- vapply(each, function(design) length(design$labels), 0L)
  assign <- unlist(lapply(each, attr, "assign"))
  design <- new_design(
    do.call(c, lapply(each, `[[`, "blocks")), rows, row_names,
    if (length(uses) > 1L) paste(predictor, own, sep = ":") else own,
    assign + (assign > 0L) * rep(cumsum(counts) - counts, widths)
  )
  labels <- unlist(lapply(each, `[[`, "labels"))
  design$term_names <- as.character(labels)
  if (length(uses) > 1L) labels <- paste(rep(names(uses), counts), labels, sep = ":")
  design[c("labels", "predictor", "own", "constant", "designs")] <-
    list(labels, predictor, own, assign == 0L, designs)
  design$joined <- list(
    designs = lapply(unname(designs), function(x) list(rows = rows, blocks = x$blocks)),
    uses = uses, offsets = c(list(NULL), lapply(each[-1L], `[[`, "offset")),
    columns = columns
  )
  design
}

first_offset <- function(layout, designs) if (layout$uses[[1L]]) designs[[layout$uses[[1L]]]]$offset

joint_inputs <- function(layout, frame) {
  rows <- nrow(frame)
  row_names <- attr(frame, "row.names")
  spec <- layout$spec
  designs <- lapply(layout$parts, function(part) part_design(part_frame(frame, part), part, spec))
  if (sum(layout$uses == 1L) > 1L && !is.null(designs[[1L]]$offset)) {
    refuse("an offset would serve every class alike", "put it in the `formulas` of some classes")
  }
  response <- joint_response(frame[[1L]], spec, row_names)
  given <- names(layout$columns)
  columns <- c(stats::setNames(.subset(frame, column_key(given)), given), response$columns)
  list(
    design = joined_design(layout, designs, columns, rows, row_names), columns = columns,
    response = list(
      y = response$y, offset = first_offset(layout, designs),
      weights = as_numbers(stats::model.weights(frame), "`weights`", rows, row_names)
    )
  )
}
