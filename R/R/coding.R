# How each variable gives columns, and what those are called. It is all as in model.matrix(), which
# cannot be asked, since it makes a matrix of levels by levels even for no rows.

is_categorical <- function(x) is.factor(x) || is.logical(x)

# Variables by terms: 1 where a factor is coded by its contrasts, 2 where every level has a column.
# Without an intercept, the first factor of the model stands in for one.
term_coding <- function(terms, categorical) {
  coding <- attr(terms, "factors")
  if (attr(terms, "intercept") || !length(coding)) return(coding)
  coding[utils::head(which(coding > 0L & categorical), 1L)] <- 2L
  coding
}

levels_of <- function(x) levels(x) %||% c("FALSE", "TRUE")

no_rows <- function(x, contrast) {
  `attributes<-`(integer(), list(levels = levels_of(x), class = "factor", contrasts = contrast))
}

# The contrast of each of the `factors`, as a name or a matrix. `given` is the user's argument.
chosen_contrasts <- function(factors, given, variables) {
  given <- if (!is.null(given)) checked_contrasts(given, names(factors), variables)
  if (!length(factors)) return(NULL)
  defaults <- as.character(getOption("contrasts"))
  Map(factors, names(factors), f = function(x, name) {
    if (length(levels_of(x)) < 2L) {
      stop("contrasts can be applied only to factors with 2 or more levels, and ", name, " has 1")
    }
    contrast <- given[[name]]
    if (is.null(contrast)) return(attr(x, "contrasts") %||% defaults[[1L + is.ordered(x)]])
    if (is.character(contrast)) return(contrast)
    if (!is.matrix(contrast)) check_contrast_size(x, name)
    count <- if (is.matrix(contrast)) ncol(contrast)
    attr(stats::`contrasts<-`(no_rows(x, NULL), count, contrast), "contrasts")
  })
}

checked_contrasts <- function(given, factors, variables) {
  if (!is.list(given)) {
    warning("non-list contrasts argument ignored", call. = FALSE)
    return(NULL)
  }
  if (length(given) && is.null(names(given))) stop("'contrasts.arg' argument must be named")
  for (name in setdiff(names(given), factors)) {
    if (name %in% variables) stop("contrasts apply only to factors")
    warning(sprintf("variable '%s' is absent, its contrast will be ignored", name), call. = FALSE)
  }
  given
}

# What a variable gives a term: its `values` and its `width`. A factor also has its `levels`, and
# either a `reference` level, which is 0 for none, or else a `matrix` of contrasts.
coded_variable <- function(x, name, contrast, whole) {
  if (!typeof(x) %in% c("double", "integer", "logical") || is_categorical(x) && NCOL(x) != 1L) {
    stop(name, " is neither numbers nor one column of labels")
  }
  if (!is_categorical(x)) return(list(values = x, width = NCOL(x)))
  if (whole) return(indicators(x, 0L))
  if (identical(contrast, "contr.treatment")) return(indicators(x, 1L))
  if (identical(contrast, "contr.SAS")) return(indicators(x, length(levels_of(x))))
  if (is.character(contrast)) check_contrast_size(x, name)
  contrasted(x, as.matrix(eval(call("contrasts", no_rows(x, contrast)), asNamespace("stats"))))
}

indicators <- function(x, reference, labels = NULL) {
  count <- length(levels_of(x))
  list(values = x, width = count - (reference > 0L), levels = count, reference = reference,
       labels = labels)
}

contrasted <- function(x, matrix) {
  labels <- colnames(matrix) %||% seq_len(ncol(matrix))
  reference <- which(rowSums(matrix != 0) == 0)
  if (length(reference) == 1L && ncol(matrix) == nrow(matrix) - 1L &&
        all(matrix[-reference, ] == diag(ncol(matrix)))) {
    return(indicators(x, unname(reference), labels))
  }
  storage.mode(matrix) <- "double"
  list(values = x, width = ncol(matrix), levels = nrow(matrix), reference = 0L, labels = labels,
       matrix = matrix)
}

# For each term a list of its variables, so coded and with the names that the columns give them.
coded_terms <- function(coding, variables, contrasts) {
  if (!length(coding)) return(list())
  at <- which(coding > 0L)
  variable <- (at - 1L) %% nrow(coding) + 1L
  forms <- 2L * variable - (coding[at] == 1L)
  coded <- list()
  for (form in unique(forms)) {
    k <- (form + 1L) %/% 2L
    name <- names(variables)[[k]]
    coded[[form]] <- coded_variable(variables[[k]], name, contrasts[[name]], form %% 2L == 0L)
  }
  parts <- stats::setNames(coded[forms], rownames(coding)[variable])
  unname(split(parts, (at - 1L) %/% nrow(coding)))
}

term_width <- function(term) prod(vapply(term, `[[`, 0, "width"))

suffixes <- function(variable) {
  x <- variable$values
  if (is.null(variable$levels)) return(if (NCOL(x) == 1L) "" else colnames(x) %||% seq_len(ncol(x)))
  variable$labels %||% if (variable$reference) levels_of(x)[-variable$reference] else levels_of(x)
}

# The first variable varies fastest.
term_names <- function(term) {
  names <- NULL
  for (k in seq_along(term)) {
    own <- paste0(names(term)[[k]], suffixes(term[[k]]))
    names <- if (k == 1L) own else paste(names, rep(own, each = length(names)), sep = ":")
  }
  names
}
