# Predictions and residuals, each from one pass of the core.

predict.pirls <- function(object, newdata = NULL, type = c("link", "response", "terms"),
                          se.fit = FALSE, dispersion = NULL, terms = NULL, na.action = na.pass,
                          ..., offset = NULL, exclude = NULL) {
  check_arguments()
  type <- one_of(type, "type")
  se.fit <- as_flag(se.fit, "se.fit")
  newdata <- as_data(newdata, "newdata")
  offset <- evaluated(substitute(offset), eval(substitute(offset), newdata, parent.frame()))
  check_prediction(object, type, terms, offset)
  caller <- sys.function(sys.parent())
  if (identical(caller, stats::termplot)) check_term_plot(object, parent.frame())
  excluded <- excluded_columns(object, exclude)
  frame <- if (!is.null(newdata)) frame_with_offset(object, newdata, offset, na.action)
  # Some packages differentiate predictions by editing the coefficients, which the core cannot see.
  if (!identical(object$coefficients, core_of(object)$coefficients)) {
    if (!length(c(offset, exclude))) return(NextMethod())
    refuse("the coefficients have been edited", "leave out `offset` and `exclude`")
  }
  result <- if (type == "terms") {
    predict_terms(object, frame, terms, excluded, se.fit)
  } else if (is.null(frame)) {
    predict_fitted(object, offset, excluded, type, se.fit)
  } else {
    predict_frame(object, frame, excluded, type, se.fit)
  }
  if (!se.fit) return(result$fit)

  if (!isTRUE(dispersion > 0)) dispersion <- object$dispersion
  result$se.fit <- rescale_se(result$se.fit, object, dispersion)
  c(result, residual.scale = sqrt(dispersion))
}

# match.arg(), with an error of pirls's own.
one_of <- function(value, name) {
  choices <- eval(formals(sys.function(sys.parent()))[[name]])
  if (is.null(value) || identical(value, choices)) return(choices[[1L]])
  full <- if (is_string(value)) choices[pmatch(value, choices)] else NA
  choices[[enum(if (is.na(full)) value else full, choices, name) + 1L]]
}

check_prediction <- function(fit, type, terms, offset) {
  if (!is.null(terms) && type != "terms") {
    refuse("`terms` is for type = \"terms\"", "leave it out, or name the others in `exclude`")
  }
  if (is.null(offset)) return(invisible())
  if (type == "terms") refuse("terms do not include the offset", "leave out `offset`")
  if (!is.null(attr(fit$terms, "offset"))) {
    refuse(
      "the formula has an offset, which `offset` might either replace or add to",
      "give that offset's variables in `newdata`"
    )
  }
}

offset_for <- function(offset, row_names) {
  offset <- in_order_of(offset, row_names, "offset") %||% offset
  if (length(offset) == 1L) offset <- rep(offset, length(row_names))
  as_numbers(offset, "`offset`", length(row_names))
}

# `offset` takes the place of the fit's argument of that name.
frame_with_offset <- function(fit, newdata, offset, action) {
  frame <- checked_frame(fit, newdata, na.pass, offset = is.null(offset))
  if (!is.null(offset)) frame[["(offset)"]] <- offset_for(offset, attr(frame, "row.names"))
  (hasten(action) %||% identity)(frame)
}

# The columns of the terms that `exclude` names, by their labels or by mgcv's for smooths.
excluded_columns <- function(fit, exclude) {
  if (is.null(exclude)) return(integer())
  known <- term_columns(fit)
  unknown <- setdiff(exclude, names(known))
  if (length(unknown)) {
    refuse(
      sprintf("`exclude` names %s, which is not a term", deparse1(unknown[[1L]])),
      paste("choose from", toString(dQuote(unique(names(known)), FALSE)))
    )
  }
  unlist(known[as.character(exclude)], use.names = FALSE)
}

term_columns <- function(fit) {
  bases <- core_of(fit)$bases
  columns <- lapply(bases, `[[`, "columns")
  own <- if (is_joint(fit)) split(unname(columns), vapply(bases, `[[`, "", "label"))
  c(column_groups(design_for(fit)), columns, lapply(own, unlist))
}

zero_block <- function(width) sparse_block(integer(width + 1L), integer(), numeric())

# The design with zeros in `columns`. Only a smooth's matrix can be excluded in part.
without_columns <- function(design, columns) {
  if (!is.null(design$joined) && length(columns)) return(without_joined(design, columns))
  last <- 0L
  for (k in if (length(columns)) seq_along(design$blocks)) {
    block <- design$blocks[[k]]
    hit <- which((last + seq_len(block$width)) %in% columns)
    last <- last + block$width
    if (length(hit) == block$width) {
      design$blocks[[k]] <- zero_block(block$width)
    } else if (length(hit)) {
      if (block$kind != "matrix") refuse("`exclude` names a part of a term", "name the whole term")
      design$blocks[[k]]$values[, block$skip + hit] <- 0
    }
  }
  design
}

predict_means <- function(fit, design, offset, excluded, scale, se, predictor = NULL) {
  result <- predict_rows(fit, without_columns(design, excluded), offset, scale, se, predictor)
  rows <- as.character(design$row_names[attr(result, "undetermined")])
  if (length(rows)) {
    warning(warningCondition(
      paste0(
        "prediction from a rank-deficient fit may be misleading: the data do not determine ",
        listing("row", rows), ", where aliased columns count as zero"
      ),
      rows = rows, class = c("pirls_warning_undetermined", "pirls_warning")
    ))
  }
  result
}

predict_fitted <- function(fit, offset, excluded, scale, se) {
  inputs <- inputs_of(fit)
  offset <- if (is.null(offset)) inputs$response$offset else offset_for(offset, fitted_rows(fit))
  result <- predict_means(fit, inputs$design, offset, excluded, scale, se)
  lapply(result, function(x) stats::napredict(fit$na.action, by_row(x, inputs)))
}

fitted_rows <- function(fit) attr(unchecked_frame(fit), "row.names")

# The core's standard errors are at the core's dispersion.
rescale_se <- function(se, fit, dispersion = fit$dispersion) {
  own <- core_of(fit)$dispersion
  if (identical(dispersion, own)) se else se * sqrt(dispersion / own)
}

# The design and the offset of the complete `rows` of a frame, which alone get predictions.
new_inputs <- function(frame, contrasts, names = NULL) {
  rows <- gaps(frame)$kept %||% seq_len(nrow(frame))
  if (!length(rows)) return(NULL)
  if (length(rows) < nrow(frame)) frame <- take_rows(frame, rows)
  list(
    rows = rows, design = frame_design(attr(frame, "terms"), frame, contrasts, names),
    offset = as_numbers(stats::model.offset(frame), "`offset`", length(rows))
  )
}

predict_frame <- function(fit, frame, excluded, scale, se) {
  new <- new_inputs(frame, fit$contrasts, names(fit$coefficients))
  result <- list(fit = numeric(), se.fit = numeric())
  if (!is.null(new)) result <- predict_means(fit, new$design, new$offset, excluded, scale, se)
  lapply(result, function(x) {
    if (length(x) < nrow(frame)) x <- `[<-`(rep(NA_real_, nrow(frame)), new$rows, x)
    `names<-`(x, attr(frame, "row.names"))
  })
}

residuals.pirls <- function(object,
                            type = c("deviance", "pearson", "working", "response", "partial"),
                            ...) {
  check_arguments()
  type <- one_of(type, "type")
  if (type == "partial") return(residuals(object, "working") + predict(object, type = "terms"))
  inputs <- inputs_of(object)
  # mgcv::qq.gam() puts simulated responses in the fit.
  if (is_stored(object, "y")) inputs$response$y <- as_numbers(object$y, "`y`", inputs$design$rows)
  stats::naresid(object$na.action, diagnose(object, type, inputs))
}
