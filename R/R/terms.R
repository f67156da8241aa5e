# A fit term by term: degrees of freedom, contributions to eta, and plots of smooths.

term_edf <- function(fit, design) {
  assign <- attr(design, "assign")
  labels <- c("(Intercept)", design$labels)[unique(assign) + 1L]
  stats::setNames(c(rowsum.default(unname(fit$column_edf), assign, FALSE)), labels)
}

smooth_table <- function(fit) {
  bases <- core_of(fit)$bases
  if (is.null(bases)) return(NULL)
  edf <- vapply(bases, function(basis) sum(fit$column_edf[basis$columns]), 0)
  data.frame(columns = vapply(bases, function(basis) basis$width, 0L), edf = edf)
}

# The same with the core's test of each, which is for the fit's own dispersion and covariance. As in
# mgcv, the statistic is F where the dispersion is estimated.
smooth_tests <- function(fit) {
  table <- smooth_table(fit)
  core <- core_of(fit)
  if (is.null(table) || !is.null(core$sandwich) || !identical(fit$dispersion, core$dispersion)) {
    return(table)
  }
  kinds <- vapply(core$bases, function(basis) {
    if (!length(basis$S) || basis$null.space.dim > 0L) 0L else 1L + isTRUE(basis$random)
  }, 0L)
  firsts <- vapply(core$bases, function(basis) basis$columns[[1L]], 0L)
  tests <- nan_to_na(call_core(
    "test_smooths",
    fit = core$bytes, columns = firsts, widths = table$columns, kinds = kinds
  ))
  by_f <- is.finite(core$df_test) || inherits(fit, "pirls_mixed") && core$dispersion != 1
  table[c("Ref.df", if (by_f) "F" else "Chi.sq", "p-value")] <-
    list(tests[2L, ], tests[3L, ] / if (by_f) tests[2L, ] else 1, tests[4L, ])
  table
}

# The part of eta that the adjacent `columns` give where their values are `x`.
contribution <- function(fit, x, columns, se) {
  zeros <- function(width) if (width) list(zero_block(width))
  names <- names(fit$coefficients)
  blocks_for <- function(columns, count) {
    c(zeros(min(columns) - 1L), list(matrix_block(x)), zeros(count - max(columns)))
  }
  if (is_joint(fit)) return(joint_contribution(fit, blocks_for, columns, nrow(x), se))
  if (inherits(fit, "pirls_absorbed")) return(beside_effects(fit, x, columns))
  blocks <- blocks_for(columns, length(names))
  predict_rows(fit, new_design(blocks, nrow(x), rownames(x), names), NULL, "link", se)
}

# The core predicts whole rows of such a fit, and without errors.
beside_effects <- function(fit, x, columns) {
  known <- !is.na(fit$coefficients[columns])
  x <- x[, known, drop = FALSE]
  covariance <- fit$core$dispersion * unscaled_covariance(fit, columns[known])
  list(
    fit = drop(x %*% fit$coefficients[columns[known]]),
    se.fit = sqrt(pmax(rowSums(x %*% covariance * x), 0))
  )
}

# As for glm, a model with an intercept has its terms centred on the fitted rows. A term with an
# infinite coefficient is centred on those that are not separated.
term_centres <- function(fit, x) {
  centre <- colMeans(x)
  assign <- attr(x, "assign")
  infinite <- assign %in% assign[is.infinite(fit$coefficients)]
  rest <- if (any(infinite)) diagnose(fit, "weight") != 0
  if (any(rest)) centre[infinite] <- colMeans(x[rest, infinite, drop = FALSE])
  centre * attr(fit$terms, "intercept")
}

# A part of eta that separation makes infinite is NaN, which plots pass over.
predict_terms <- function(fit, frame, chosen, excluded, se) {
  x <- dense_design(fit)
  assign <- attr(x, "assign")
  centre <- replace(term_centres(fit, x), excluded, 0)
  if (!is.null(frame)) check_design_size(fit, nrow(frame))
  if (!is.null(frame)) x <- stats::model.matrix(attr(frame, "terms"), frame, fit$contrasts)
  x[, excluded] <- 0
  labels <- term_labels(fit)
  if (is.character(chosen)) lapply(chosen, enum, labels, "terms")
  blank <- matrix(NA_real_, nrow(x), length(labels), dimnames = list(rownames(x), labels))
  result <- list(fit = blank, se.fit = blank)
  for (term in setdiff(assign, 0L)) {
    columns <- which(assign == term)
    used <- x[, columns[!is.na(fit$coefficients[columns])], drop = FALSE]
    rows <- which(!is.na(rowSums(used)))
    if (!length(rows)) next
    centred <- sweep(x[rows, columns, drop = FALSE], 2L, centre[columns])
    part <- contribution(fit, replace(centred, is.na(centred), 0), columns, se)
    part$fit[is.infinite(part$fit)] <- NaN
    for (name in names(part)) result[[name]][rows, term] <- part[[name]]
  }
  constant <- if (any(centre != 0)) contribution(fit, t(centre), seq_along(centre), FALSE)$fit
  if (!is.null(chosen)) result <- lapply(result, function(values) values[, chosen, drop = FALSE])
  attr(result$fit, "constant") <- constant %||% 0
  lapply(result, stats::napredict, omit = if (is.null(frame)) fit$na.action)
}

pirls_plot_terms <- function(fit, terms = NULL, level = 0.95, points = 100L, plot = TRUE, ...) {
  kinds <- c("pirls", "pirls_joint", "pirls_absorbed", "pirls_mixed")
  bases <- if (inherits(fit, kinds)) core_of(fit)$bases
  if (is.null(bases)) refuse("`fit` has no smooth terms", "use termplot() for other terms")
  chosen <- bases[terms %||% vapply(bases, is_drawable, NA)]
  if (!length(chosen) || !all(vapply(chosen, is_drawable, NA))) {
    refuse(
      "only a smooth of one variable, or of two numeric ones, can be drawn",
      paste("choose such `terms` from", toString(dQuote(names(bases), FALSE)))
    )
  }
  reach <- wald_reach(fit, level)
  curves <- lapply(chosen, smooth_curve, fit, as_count(points, "points", least = 2L), reach)
  if (!as_flag(plot, "plot")) return(curves)

  if (length(curves) > 1L && all(graphics::par("mfrow") == 1L)) {
    before <- graphics::par(mfrow = grDevices::n2mfrow(min(length(curves), 9L)))
    on.exit(graphics::par(before))
  }
  for (label in names(curves)) {
    title <- sprintf("%s, edf %.3g", label, smooth_table(fit)[label, "edf"])
    draw <- if (length(chosen[[label]]$term) == 1L) draw_curve else draw_surface
    draw(curves[[label]], title, list(...))
  }
  invisible(curves)
}

is_drawable <- function(basis) {
  factors <- vapply(basis$extent[basis$term], is.factor, NA)
  length(factors) == 1L || length(factors) == 2L && !any(factors)
}

# A basis on a grid over the fitted range, with `by` at 1 or at the basis's own level.
smooth_curve <- function(basis, fit, points, reach) {
  axes <- lapply(basis$extent[basis$term], function(extent) {
    if (is.factor(extent)) extent else seq(extent[[1L]], extent[[2L]], length.out = points)
  })
  grid <- at <- expand.grid(axes, KEEP.OUT.ATTRS = FALSE)
  if (basis$by != "NA") {
    by <- basis$extent[[basis$by]]
    at[[basis$by]] <- if (is.factor(by)) by[by == basis$by.level] else 1
  }
  part <- contribution(fit, mgcv::PredictMat(basis, at), basis$columns, se = TRUE)
  se <- rescale_se(part$se.fit, fit)
  cbind(grid, fit = part$fit, se = se, lower = part$fit - reach * se, upper = part$fit + reach * se)
}

# The user's graphical parameters win over ours.
draw_with <- function(fun, ours, users) do.call(fun, utils::modifyList(ours, users))

draw_curve <- function(curve, title, users) {
  x <- as.double(curve[[1L]])
  levels <- levels(curve[[1L]])
  band <- utils::tail(as.list(curve), 4L)
  behind <- if (is.null(levels)) {
    edge <- c(band$lower, rev(band$upper))
    bquote(graphics::polygon(.(c(x, rev(x))), .(edge), col = "grey85", border = NA))
  } else {
    bquote(graphics::segments(.(x), .(band$lower), y1 = .(band$upper), col = "grey60"))
  }
  draw_with(graphics::plot, users = users, list(
    x = x, y = band$fit, type = if (is.null(levels)) "l" else "p", xlab = names(curve)[[1L]],
    ylab = title, ylim = range(band[-2L], finite = TRUE), xaxt = if (is.null(levels)) "s" else "n",
    panel.first = behind
  ))
  if (!is.null(levels)) graphics::axis(1L, x, levels)
}

# The dashed and the dotted contours are those of the two edges of the band.
draw_surface <- function(curve, title, users) {
  axes <- list(x = unique(curve[[1L]]), y = unique(curve[[2L]]))
  band <- lapply(utils::tail(as.list(curve), 4L), matrix, length(axes$x))
  levels <- users$levels %||% pretty(band$fit)
  draw_with(graphics::contour, users = users, c(axes, list(
    z = band$fit, levels = levels, xlab = names(curve)[[1L]], ylab = names(curve)[[2L]],
    main = title
  )))
  for (edge in c("lower", "upper")) {
    graphics::contour(
      axes$x, axes$y, band[[edge]],
      levels = levels, add = TRUE, drawlabels = FALSE, col = "grey60",
      lty = if (edge == "lower") "dashed" else "dotted"
    )
  }
}
