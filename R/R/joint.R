# Fitting a likelihood with several predictors, or with columns of its own.

is_joint <- function(fit) inherits(fit, "pirls_joint")

# `given` has the values of pirls()'s other arguments.
joint_rows <- function(call, spec, data, given, home) {
  formulas <- part_formulas(given$formula, given$formulas, home)
  check_spellings(formulas, spec)
  columns <- column_expressions(call$columns, data, home)
  columns <- c(columns, unnamed_columns(spec, names(columns), formulas[[1L]], data))
  if (!is.null(spec$name)) spec$columns <- names(columns)
  gaps <- if (length(columns)) intersect(names(columns), described(spec)$gaps)
  joint_model(
    formulas, columns, gaps, data, row_arguments(call), given$action, given$knots, given$contrasts
  )
}

# Each part gets the contrasts of its own factors, and keeps what they and the names came to.
with_designs <- function(layout, frame, contrasts) {
  for (name in setdiff(names(contrasts), names(frame))) {
    warning(sprintf("variable '%s' is absent, its contrast will be ignored", name), call. = FALSE)
  }
  for (k in seq_along(layout$parts)) {
    layout$parts[[k]]$contrasts <- contrasts[names(contrasts) %in% layout$parts[[k]]$labels]
  }
  inputs <- joint_inputs(layout, frame)
  for (k in seq_along(layout$parts)) {
    design <- inputs$design$designs[[k]]
    layout$parts[[k]][c("contrasts", "names")] <- list(attr(design, "contrasts"), design$names)
  }
  list(layout = layout, inputs = inputs)
}

# The bases of every predictor, with their columns in the joined design.
joint_bases <- function(layout, design) {
  placed <- list()
  for (name in names(which(layout$uses > 0L))) {
    part <- layout$uses[[name]]
    bases <- placed_bases(layout$parts[[part]]$terms, design$designs[[part]])
    for (label in names(bases)) {
      basis <- bases[[label]]
      basis$columns <- which(design$predictor == name)[basis$columns]
      placed[[if (length(layout$uses) > 1L) paste(name, label, sep = ":") else label]] <- basis
    }
  }
  placed
}

fit_joined <- function(inputs, layout, family, settings, start, restraints) {
  design <- inputs$design
  result <- core_fit(
    design, inputs$response, layout$spec, settings, TRUE, as_start(start, design$names), restraints
  )
  fit <- with_restraints(new_fit(result, design, family, layout$spec, settings), result, restraints)
  fit <- unclass(fit)
  fit[c("dispersion", "pearson_dispersion", "flagged_rows")] <- list(1, NULL, NULL)
  fit$tied <- tied_names(result$tied, design)
  fit$predictor <- design$predictor
  fit$classes <- layout$classes
  # The core knows classes by their numbers.
  named <- gregexpr("(?<=class `)[0-9]+(?=`)", fit$advice, perl = TRUE)
  numbers <- as.integer(regmatches(fit$advice, named)[[1L]])
  if (length(numbers)) regmatches(fit$advice, named) <- list(layout$classes[numbers + 1L])
  fit$diverging <- names(layout$uses)[result$diverges]
  fit$core[c("layout", "own")] <- list(layout, design$own)
  structure(Filter(Negate(is.null), fit), class = "pirls_joint")
}

fit_joint <- function(call, family, spec, data, given, settings, home) {
  model <- joint_rows(call, spec, data, given, home)
  if (identical(given$method, "model.frame")) return(with_text(model$frame))
  check_method(given$method)
  for (name in intersect(c("etastart", "mustart", "x"), names(call))) {
    refuse(sprintf("`%s` is not defined for this family", name), "leave it out")
  }
  keeps <- as_flag(given$model, "model")
  frame <- if (keeps) own_frame(model$frame, data) else model$frame
  made <- with_designs(new_layout(model, spec, names(given$formulas)), frame, given$contrasts)
  made$inputs$design$mirrors <- mirrors_of(frame, settings$backend)
  design <- made$inputs$design
  restraints <- as_restraints(design, given$penalty, given$penalties, given$lower, given$upper)
  bases <- joint_bases(made$layout, design)
  restraints <- add_basis_penalties(restraints, bases)
  fit <- fit_joined(made$inputs, made$layout, family, settings, given$start, restraints)
  check_singular(fit, given$singular.ok)

  first <- made$layout$parts[[1L]]
  terms <- Filter(length, column_groups(design)[design$labels])
  fit$term_edf <- vapply(terms, function(columns) sum(fit$column_edf[columns]), 0)
  fit$constants <- constant_parameters(fit)
  if (length(bases)) fit$core$bases <- bases
  fit[c("call", "formula", "terms")] <- list(call, stats::formula(first$terms), first$terms)
  fit$formulas <- as_formulas(given$formulas, environment(first$terms))
  fit$na.action <- attr(frame, "na.action")
  fit$core$absent <- c("fitted.values", if (!keeps) "data")
  if (keeps) {
    fit$model <- frame
    fit$data <- if (is.list(data)) lazy_data(data, fit) else data %||% environment(fit$terms)
  } else if (is.list(data)) {
    fit$core$data_marks <- marks(data)
  }
  warn_of_outcome(fit)
  warn_of_ties(fit)
  fit
}

# The fit without some terms. `dropped` has their numbers for each part.
without_terms <- function(fit, inputs, dropped) {
  core <- core_of(fit)
  whole <- inputs$design
  designs <- Map(whole$designs, dropped, f = function(design, terms) {
    replace(design[, !attr(design, "assign") %in% terms], "offset", list(design$offset))
  })
  inputs$design <- joined_design(core$layout, designs, inputs$columns, whole$rows, whole$row_names)
  restraints <- kept_restraints(fit, match(inputs$design$names, whole$names))
  settings <- replace(core$settings, "trace", FALSE)
  smaller <- fit_joined(inputs, core$layout, fit$family, settings, NULL, restraints)
  warn_of_outcome(smaller, expected = optima)
  smaller$inputs <- inputs
  smaller
}
