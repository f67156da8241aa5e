# Results by row of a fit with several predictors.

predictor_number <- function(layout, predictor) {
  if (!is.null(predictor)) enum(predictor, names(layout$uses), "predictor") + 1L
}

# A design of zeros, for a part that a prediction does not read.
idle_design <- function(part, rows) {
  width <- length(part$names)
  zeros <- list(values = rep.int(1L, rows), levels = width + 1L, reference = 1L)
  blocks <- if (width) list(list(kind = "factors", width = width, factors = list(zeros)))
  new_design(blocks, rows, NULL, part$names, integer(width))
}

# Each predictor gets a design of its own, since classes share theirs.
without_joined <- function(design, columns) {
  joined <- design$joined
  used <- which(joined$uses > 0L)
  design$joined$designs <- lapply(used, function(k) {
    own <- which(design$predictor == names(joined$uses)[[k]])
    without_columns(joined$designs[[joined$uses[[k]]]], which(own %in% columns))
  })
  design$joined$uses[used] <- seq_along(used)
  design
}

# As contribution(), within the predictor that has the columns.
joint_contribution <- function(fit, blocks_for, columns, rows, se) {
  layout <- core_of(fit)$layout
  name <- fit$predictor[[columns[[1L]]]]
  own <- which(fit$predictor == name)
  designs <- lapply(layout$parts, idle_design, rows)
  designs[[layout$uses[[name]]]]$blocks <- blocks_for(match(columns, own), length(own))
  design <- joined_design(layout, designs, NULL, rows, NULL)
  predict_rows(fit, design, NULL, "link", se, match(name, names(layout$uses)))
}

# The family's columns that `newdata` can give.
new_columns <- function(layout, newdata) {
  scope <- new_scope(newdata, environment(layout$parts[[1L]]$terms))
  scope$env <- new.env(parent = scope$env)
  usable <- function(record) !record$tied && all(record$inputs %in% names(newdata))
  lapply(Filter(usable, layout$columns), function(record) {
    as.double(as_plain(new_values(record, scope, FALSE)))
  })
}

# As from new_inputs(), with the `names` of all the rows. Only the `wanted` parts are read.
new_joint_inputs <- function(layout, newdata, wanted = seq_along(layout$parts), mean = TRUE) {
  frames <- lapply(layout$parts[wanted], checked_frame, newdata)
  like <- if (length(frames)) frames[[1L]] else as.data.frame(newdata)
  # No built-in mean reads a column.
  columns <- if (mean && is.null(layout$spec$name)) new_columns(layout, newdata)
  read <- columns[names(columns) %in% mean_reads(layout$spec)]
  all <- as_frame(c(list(), do.call(c, lapply(unname(frames), as.list)), read), like, NULL)
  rows <- gaps(all)$kept %||% seq_len(nrow(like))
  result <- list(rows = rows, count = nrow(like), names = attr(like, "row.names"))
  if (!length(rows)) return(result)
  designs <- lapply(layout$parts, idle_design, length(rows))
  designs[wanted] <- Map(frames, layout$parts[wanted], f = function(frame, part) {
    part_design(if (length(rows) < nrow(like)) take_rows(frame, rows) else frame, part, layout$spec)
  })
  read <- lapply(read, `[`, rows)
  c(result, list(
    design = joined_design(layout, designs, read, length(rows), result$names[rows]),
    offset = first_offset(layout, designs)
  ))
}

mean_reads <- function(spec) {
  if (!is.null(spec$mean)) regmatches(spec$mean, gregexpr("\\w+", spec$mean))[[1L]]
}

fitted_inputs <- function(fit) {
  inputs <- inputs_of(fit)
  design <- inputs$design
  list(
    rows = seq_len(design$rows), count = design$rows, names = design$row_names, design = design,
    offset = inputs$response$offset
  )
}

# Values of the complete rows of `new`, a vector or a column for each of `labels`, over all rows.
over_rows <- function(values, new, labels = NULL) {
  if (is.null(labels)) {
    if (length(values) < new$count) values <- `[<-`(rep(NA_real_, new$count), new$rows, values)
    return(`names<-`(values, new$names))
  }
  result <- matrix(NA_real_, new$count, length(labels), dimnames = list(new$names, labels))
  if (length(new$rows)) result[new$rows, ] <- values
  result
}

# The mean, or the `predictors` of these numbers side by side.
joint_values <- function(fit, new, predictors, excluded, scale, se) {
  if (!length(new$rows)) return(list(fit = numeric(), se.fit = numeric()))
  each <- lapply(predictors %||% list(NULL), function(k) {
    predict_means(fit, new$design, new$offset, excluded, scale, se, k)
  })
  if (length(each) == 1L) return(each[[1L]])
  sapply(names(each[[1L]]), function(name) unlist(lapply(each, `[[`, name)), simplify = FALSE)
}

check_joint_prediction <- function(fit, type, predictor, se) {
  layout <- core_of(fit)$layout
  if (!identical(fit$coefficients, core_of(fit)$coefficients)) {
    refuse("the coefficients have been edited", "predict from the fit as it was made")
  }
  if (type %in% c("probs", "class") && any(is.null(layout$classes), !is.null(predictor))) {
    refuse(sprintf("type \"%s\" is for a response of classes", type), "use \"response\"")
  }
  if (identical(layout$spec$name, "ordinal") && identical(predictor, "threshold")) {
    refuse("the thresholds are the same in every row", "use coef(fit, \"threshold\")")
  }
  if (type == "class" && se) refuse("a class has no standard error", "use type = \"response\"")
}

predict.pirls_joint <- function(object, newdata = NULL,
                                type = c("link", "response", "probs", "class"), se.fit = FALSE,
                                predictor = NULL, ..., exclude = NULL) {
  check_arguments()
  if (isTRUE(type %in% c("count", "zero"))) {
    name <- if (type == "zero") type else "mu"
    refuse(sprintf("`type` is \"%s\"", type),
           sprintf("use type = \"response\" with predictor = \"%s\"", name))
  }
  type <- one_of(type, "type")
  se.fit <- as_flag(se.fit, "se.fit")
  check_joint_prediction(object, type, predictor, se.fit)
  layout <- core_of(object)$layout
  chosen <- predictor_number(layout, predictor)
  labels <- if (is.null(chosen)) layout$classes
  if (type == "link" && is.null(chosen)) {
    labels <- if (identical(layout$spec$name, "multinomial")) names(layout$uses)
    chosen <- seq_len(max(length(labels), 1L))
  }
  wanted <- setdiff(layout$uses[chosen %||% TRUE], 0L)
  new <- if (is.null(newdata)) {
    fitted_inputs(object)
  } else {
    new_joint_inputs(layout, as_data(newdata, "newdata"), wanted, is.null(chosen))
  }
  scale <- if (type == "link") type else "response"
  excluded <- excluded_columns(object, exclude)
  if (any(layout$uses[object$predictor[excluded]] == 0L)) {
    refuse("`exclude` names a constant predictor", "name only terms, or give it a formula")
  }
  excluded <- excluded[layout$uses[object$predictor[excluded]] %in% wanted]
  result <- joint_values(object, new, chosen, excluded, scale, se.fit)
  result <- lapply(result, function(values) {
    stats::napredict(if (is.null(newdata)) object$na.action, over_rows(values, new, labels))
  })
  if (se.fit) result else if (type == "class") likeliest(result$fit) else result$fit
}

fitted.pirls_joint <- function(object, predictor = NULL, ...) {
  check_arguments()
  predict(object, type = "response", predictor = predictor)
}

likeliest <- function(probabilities) {
  classes <- colnames(probabilities)
  chosen <- factor(classes[max.col(probabilities, "first")], classes)
  stats::setNames(chosen, rownames(probabilities))
}

# The predictors that are estimated constants, as the parameters that they stand for.
constant_parameters <- function(fit) {
  layout <- core_of(fit)$layout
  constants <- if (is.null(layout$classes)) which(layout$uses == 0L)
  design <- joined_design(layout, lapply(layout$parts, idle_design, 1L), NULL, 1L, NULL)
  vapply(constants, FUN.VALUE = 0, function(k) {
    predict_rows(fit, design, NULL, "response", FALSE, k)$fit
  })
}

# R's default would take the deviance for a sum of squares.
sigma.pirls_joint <- function(object, ...) {
  check_arguments()
  constants <- c(object$constants, core_of(object)$spec$params)
  if (!"sigma" %in% names(constants)) {
    refuse("this fit has no constant `sigma`", "use predict() with `predictor` for a parameter")
  }
  constants[["sigma"]]
}

residuals.pirls_joint <- function(object, type = c("response", "pearson", "quantile"), ...) {
  check_arguments()
  inputs <- inputs_of(object)
  censored <- censored_rows(inputs$columns)
  built_in <- !is.null(core_of(object)$spec$name)
  type <- if (missing(type) && built_in && length(censored)) "quantile" else one_of(type, "type")
  values <- if (type == "quantile") {
    seed <- sample.int(.Machine$integer.max, 1L)
    by_row(on_rows("quantile_residuals", object, inputs, seed = seed), inputs)
  } else if (type == "response" && !is.null(object[["classes"]])) {
    probabilities <- fitted_on(object, "response", inputs)
    (col(probabilities) == inputs$response$y + 1) - probabilities
  } else {
    replace(diagnose(object, type, inputs), censored, NA)
  }
  stats::naresid(object$na.action, values)
}

# The rows whose response is only a bound.
censored_rows <- function(columns) {
  bounded <- all(c("lower", "upper") %in% names(columns))
  exact <- if (bounded) columns$lower == columns$upper else columns[["event"]] != 0
  which(is.na(exact) | !exact)
}

# Residuals against the first predictor, and against the quantiles of the normal distribution.
plot.pirls_joint <- function(x, which = 1:2, ...) {
  if (!is.numeric(which) || !all(which %in% 1:2)) refuse("`which` is no plot", "give 1, 2 or both")
  type <- if (is.null(core_of(x)$spec$name)) "response" else "quantile"
  values <- residuals(x, type)
  first <- names(core_of(x)$layout$uses)[[1L]]
  label <- paste(type, "residual")
  if (length(which) > 1L && all(graphics::par("mfrow") == 1L)) {
    before <- graphics::par(mfrow = 1:2)
    on.exit(graphics::par(before))
  }
  if (1L %in% which) {
    eta <- predict(x, predictor = first)
    ours <- list(x = eta, y = values, xlab = paste("linear predictor of", first), ylab = label)
    draw_with(graphics::plot.default, ours, list(...))
    graphics::abline(h = 0, lty = 3L)
  }
  if (2L %in% which) {
    draw_with(stats::qqnorm, list(y = values[is.finite(values)], ylab = label), list(...))
    if (type == "quantile") graphics::abline(0, 1, lty = 3L)
  }
  invisible(x)
}
