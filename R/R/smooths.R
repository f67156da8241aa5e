# mgcv's s(), te() and ti() in a formula. Each becomes a matrix in the model frame, as poly() does,
# and the terms' `predvars` hold its bases, so whatever builds a frame from the terms can predict.

smooth_makers <- c("s", "te", "ti", "t2")

# The name of mgcv's function that `call` calls, or NULL. A user's own s() is left alone.
maker_of <- function(call, home) {
  if (!is.call(call)) return(NULL)
  head <- deparse1(call[[1L]])
  name <- sub("^mgcv::", "", head)
  if (!name %in% smooth_makers) return(NULL)
  found <- if (name == head) get0(name, home, mode = "function")
  if (is.null(found) || environmentName(environment(found)) == "mgcv") name
}

# Terms with `predvars` come from a fit, and have their bases.
has_smooths <- function(formula) {
  inherits(formula, "formula") && is.null(attr(formula, "predvars")) &&
    any(smooth_makers %in% all.names(formula))
}

# A basis depends on the rows that are fitted. So a frame is first built in which a smooth is its
# row numbers, missing where a covariate is, and those that remain then choose the rows.
read_smooths <- function(terms, data) {
  lapply(seq_len(length(attr(terms, "variables")) - 1L), function(k) read_smooth(terms, k, data))
}

with_bases <- function(frame, smooths, knots) {
  smooths <- smooths[lengths(smooths) > 0L]
  if (!length(smooths)) return(frame)
  at <- vapply(smooths, function(smooth) smooth$variable, 0L)
  check_complete(frame[!startsWith(names(frame), "(column ")])

  terms <- attr(frame, "terms")
  covariates <- lapply(smooths, function(smooth) take_covariates(smooth, frame))
  bases <- separate_bases(Map(construct_bases, smooths, covariates, list(knots)), nrow(frame))
  for (k in seq_along(smooths)) {
    frame[[at[[k]]]] <- side_by_side(lapply(bases[[k]], function(basis) basis$X))
    recipe <- smooth_recipe(bases[[k]], covariates[[k]])
    attr(terms, "predvars")[[at[[k]] + 1L]] <-
      own_call("smooth_columns", recipe, smooths[[k]]$record$expr)
  }
  classes <- replace(attr(terms, "dataClasses"), at, vapply(frame[at], stats::.MFclass, ""))
  `attr<-`(frame, "terms", structure(terms, dataClasses = classes))
}

# `terms` is a list of them.
check_knots <- function(knots, terms) {
  if (!length(knots)) return(invisible())
  recipes <- lapply(do.call(c, lapply(terms, function(x) as.list(attr(x, "predvars")))), recipe_in)
  covariates <- unlist(lapply(recipes, function(recipe) names(recipe$extent)))
  if (is.null(names(knots)) || !any(names(knots) %in% covariates)) {
    refuse("`knots` names no variable of a smooth term", "name one, or leave it out")
  }
}

recipe_in <- function(call) {
  if (is.call(call) && length(call) == 3L && inherits(call[[2L]], "pirls_recipe")) call[[2L]]
}

# What a variable of `terms` asks of mgcv, and its covariates; NULL if it is not a smooth.
read_smooth <- function(terms, variable, data) {
  call <- attr(terms, "variables")[[variable + 1L]]
  home <- environment(terms)
  maker <- maker_of(call, home)
  if (is.null(maker)) return(NULL)
  label <- deparse1(call, backtick = TRUE)
  if (!requireNamespace("mgcv", quietly = TRUE)) {
    refuse(sprintf("%s needs the package mgcv", label), "install it")
  }
  call[[1L]] <- getExportedValue("mgcv", maker)
  spec <- evaluated(str2lang(label), eval(call, home))
  if (maker == "t2") refuse(sprintf("%s is not supported", label), "use te() or ti()")
  if (!is.null(spec$id)) refuse(sprintf("%s shares its multiplier", label), "leave out `id`")
  uses <- if (length(attr(terms, "factors"))) attr(terms, "factors")[variable, ] > 0L
  if (any(attr(terms, "order")[uses] > 1L)) {
    refuse(sprintf("%s is in an interaction", label), "use its argument `by`, or te()")
  }
  names <- c(spec$term, setdiff(spec$by, "NA"))
  lookup <- as.call(c(quote(base::list), lapply(stats::setNames(nm = names), str2lang)))
  scope <- new_scope(data, home)
  scope$rows <- count_rows(as.list(lookup)[-1L], scope)
  node <- evaluated(str2lang(label), evaluate(lookup, scope))
  for (name in intersect(names, names(data))) {
    check_text(data[[name]], name, attr(data, "row.names"))
  }
  covariates <- as_covariates(node$value, label)
  node$value <- covariates
  list(
    variable = variable, label = label, spec = spec, covariates = covariates,
    value = replace(seq_len(nrow(covariates)), gaps(covariates)$gone, NA),
    record = variable_record(node, attr(terms, "variables")[[variable + 1L]], scope, lookup)
  )
}

# A data frame of factors and doubles.
as_covariates <- function(values, label) {
  rows <- unique(vapply(values, NROW, 0L))
  if (length(rows) > 1L || !all(vapply(values, is.atomic, NA))) {
    refuse(
      sprintf("the variables of %s are not vectors of one length", label),
      "check that each is in the data", "data"
    )
  }
  values <- lapply(values, function(x) {
    if (is.character(x)) x <- text_factor(x)
    if (is.factor(x)) x else structure(as.double(x), dim = dim(x))
  })
  structure(values, class = "data.frame", row.names = seq_len(rows))
}

take_covariates <- function(smooth, frame) {
  covariates <- drop_levels(take_rows(smooth$covariates, frame[[smooth$variable]]))
  check_finite(covariates, attr(frame, "row.names"))
  covariates
}

check_finite <- function(covariates, row_names) {
  for (name in names(covariates)) {
    rows <- (which(is.infinite(covariates[[name]])) - 1L) %% nrow(covariates) + 1L
    if (length(rows)) {
      row <- label_at(rows[[1L]], row_names)
      refuse("the value is infinite", "correct it, or drop the row", "data", row, name)
    }
  }
}

# One basis, or one for each level of a factor `by`.
construct_bases <- function(smooth, covariates, knots) {
  bases <- tryCatch(
    mgcv::smoothCon(smooth$spec, covariates, knots, absorb.cons = TRUE),
    error = function(e) {
      cause <- sprintf("mgcv cannot build %s: %s", smooth$label, trimws(conditionMessage(e)))
      refuse(cause, "change its `k`, `bs` or variables; see ?mgcv::smooth.terms", "data")
    }
  )
  for (basis in bases) {
    if (length(c(basis[["L"]], basis[["Xp"]], attr(basis$X, "offset")))) {
      refuse(
        sprintf("%s has linked multipliers, an offset or a second form", smooth$label),
        "use another kind of basis"
      )
    }
    if (!length(basis[["sp"]]) %in% c(0L, length(basis$S))) {
      refuse(
        sprintf("%s has %d penalties", smooth$label, length(basis$S)), "give an `sp` for each"
      )
    }
  }
  bases
}

# Takes from each smooth what smooths of fewer variables already span.
separate_bases <- function(bases, rows) {
  separated <- mgcv::gam.side(do.call(c, bases), matrix(1, rows), tol = sqrt(.Machine$double.eps))
  unname(split(separated, rep(seq_along(bases), lengths(bases))))
}

side_by_side <- function(parts) {
  x <- do.call(cbind, parts)
  dimnames(x) <- list(NULL, paste0(".", seq_len(ncol(x))))
  x
}

# What is needed to evaluate a smooth elsewhere. `extent` holds each covariate's range or levels.
smooth_recipe <- function(bases, covariates) {
  extent <- lapply(covariates, function(x) if (is.factor(x)) sort(unique(x)) else range(x))
  bases <- lapply(bases, function(basis) {
    basis$width <- ncol(basis$X)
    basis$X <- NULL # nolint: object_name_linter.
    basis
  })
  structure(list(bases = bases, extent = extent), class = "pirls_recipe")
}

# The columns of a smooth at new values of its covariates. Saved fits call this by name.
smooth_columns <- function(recipe, values) {
  covariates <- as_covariates(values, recipe$bases[[1L]]$label)
  unseen <- unseen_groups(recipe, covariates)
  for (name in names(unseen)) {
    known <- as.character(recipe$extent[[name]][[1L]])
    covariates[[name]] <- factor(replace(as.character(covariates[[name]]), unseen[[name]], known))
  }
  covariates[] <- Map(as_fitted, covariates, recipe$extent, names(covariates))
  check_finite(covariates, NULL)
  rows <- which(stats::complete.cases(covariates))
  side_by_side(lapply(recipe$bases, function(basis) {
    x <- matrix(NA_real_, nrow(covariates), basis$width)
    if (length(rows)) x[rows, ] <- mgcv::PredictMat(basis, take_rows(covariates, rows))
    x[intersect(unlist(unseen), rows), ] <- 0
    x
  }))
}

# For each factor of a random effect, the rows whose level is new. They get the population's value.
unseen_groups <- function(recipe, covariates) {
  basis <- recipe$bases[[1L]]
  if (!inherits(basis, "random.effect")) return(list())
  is_group <- function(name) is.factor(recipe$extent[[name]]) && is.factor(covariates[[name]])
  groups <- Filter(is_group, basis$term)
  rows <- lapply(stats::setNames(nm = groups), function(name) {
    which(!is.na(covariates[[name]]) & !covariates[[name]] %in% recipe$extent[[name]])
  })
  rows[lengths(rows) > 0L]
}

as_fitted <- function(x, extent, name) {
  if (!is.factor(extent)) {
    if (is.factor(x)) refuse("it was fitted as numbers", "give numbers", "data", column = name)
    return(x)
  }
  extent[as.integer(with_levels(x, levels(extent), name))]
}

# Every basis of the model by its label, with the `columns` that it has in the design.
placed_bases <- function(terms, design) {
  placed <- list()
  calls <- as.list(attr(terms, "predvars"))[-1L]
  for (variable in seq_along(calls)) {
    recipe <- recipe_in(calls[[variable]])
    if (is.null(recipe) || !length(attr(terms, "factors"))) next
    columns <- which(attr(design, "assign") %in% which(attr(terms, "factors")[variable, ] > 0L))
    for (basis in if (length(columns)) recipe$bases) {
      own <- seq_len(basis$width)
      basis[c("columns", "extent")] <- list(columns[own], recipe$extent)
      placed <- c(placed, list(basis))
      columns <- columns[-own]
    }
  }
  stats::setNames(placed, make.unique(vapply(placed, function(basis) basis$label, "")))
}

# The design of a frame, for `what` that cannot select multipliers.
unsmoothed_design <- function(frame, contrasts, what) {
  check_complete(frame)
  design <- frame_design(attr(frame, "terms"), frame, contrasts)
  if (length(placed_bases(attr(frame, "terms"), design))) {
    refuse(
      sprintf("smooth terms are not defined for %s", what),
      "use pirls(), or a fixed basis such as splines::ns()"
    )
  }
  design
}

# A multiplier that `sp` gives is fixed; a negative one, like an absent one, is selected.
add_basis_penalties <- function(restraints, bases) {
  for (label in names(bases)) {
    basis <- bases[[label]]
    restraints$counts_selection <- TRUE
    blocks <- lapply(basis$S, function(x) list(matrix = x, skip = basis$columns[[1L]] - 1L))
    if (!length(blocks)) next
    names(blocks) <- paste0(label, if (length(blocks) > 1L) seq_along(blocks))
    given <- basis[["sp"]] %||% rep(-1, length(blocks))
    fixed <- given >= 0
    restraints$smooths <- c(restraints$smooths, blocks[!fixed])
    if (!any(fixed)) next
    restraints$penalty <- add_blocks(restraints$penalty, blocks[fixed], given[fixed])
  }
  restraints
}
