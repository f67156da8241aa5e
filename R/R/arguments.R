# No method swallows an argument. What is left in `...` is refused, unless another package wrote the
# call: packages pass arguments of their own through generics, and count on their being ignored.

# These would change an answer, so they are refused whoever passes them on.
weighty <- c("cluster", "clusters", "kind", "exclude", "offset")

# With lapply() and its like, these call a function on behalf of their own caller.
appliers <- c("base", "future.apply", "parallel", "plyr", "purrr")

# Whether another package called the method that is `depth` calls up from here.
called_by_package <- function(depth) {
  home <- topenv(parent.frame(depth + 1L))
  if (!isNamespace(home) || environmentName(home) == "pirls") return(FALSE)
  !environmentName(home) %in% appliers || called_by_package(depth + 2L)
}

# A method calls this first. `onward` is the function that gets its `...`, after the fit. It is not
# `strict` if that function passes them on in turn. Nothing is evaluated.
check_arguments <- function(onward = function(fit, ...) NULL, strict = TRUE) {
  request <- eval(quote(substitute(f(fit, ...))), parent.frame())
  if (length(request) == 2L) return(invisible())
  request[[2L]] <- quote(fit)
  left <- match.call(onward, request, expand.dots = FALSE)$...
  names <- names(left) %||% character(length(left))
  if (!strict || called_by_package(2L)) {
    sandwich <- vapply(left, function(x) is_string(x) && x %in% sandwiches, NA) & names == "type"
    names <- names[names %in% weighty | sandwich | utils::adist(names, "cluster") <= 1L]
  }
  if (!length(names)) return(invisible())
  own <- names(formals(sys.function(sys.parent())))
  known <- sprintf("`%s`", setdiff(c(own[-1L], names(formals(onward))[-1L]), "..."))
  refuse(
    if (nzchar(names[[1L]])) {
      sprintf("`%s` is not an argument of this method", names[[1L]])
    } else {
      "this method has been given too many arguments"
    },
    paste0("leave it out", if (length(known)) paste(", or use", toString(known)))
  )
}

# A function with arguments of these names, for a method whose `...` go to several.
taking <- function(names) {
  as.function(c(sapply(union(setdiff(names, "..."), "..."), function(name) NULL), list(NULL)))
}

# The method that the fit would get if it were not from pirls.
inherited <- function(generic, fit, package = "stats") {
  home <- asNamespace(package)
  for (class in c(peer_classes(fit), "default")) {
    method <- utils::getS3method(generic, class, optional = TRUE, envir = home)
    if (!is.null(method)) return(method)
  }
}

peer_classes <- function(fit) setdiff(class(fit), c("pirls", "pirls_joint", "pirls_theta"))

# The fit as a plain glm or negbin object, for code that looks at the first class alone. That has
# no method to compute the components which the fit does not hold.
as_peer <- function(fit) {
  if ("residuals" %in% absent_names(fit) && !is.null(fit$terms)) {
    frame <- fitted_frame(fit)
    fit <- with_lazy_rows(fit, frame, !is.null(stats::model.offset(frame)))
  }
  structure(fit, class = peer_classes(fit))
}

# `method`, in which the names of `stand_ins` mean their values. So they do in the functions of its
# package whose names match `helpers`.
with_stand_ins <- function(method, stand_ins, helpers = NULL) {
  home <- environment(method)
  inside <- list2env(stand_ins, parent = home)
  for (name in if (!is.null(helpers)) ls(home, pattern = helpers)) {
    inside[[name]] <- `environment<-`(home[[name]], inside)
  }
  `environment<-`(method, inside)
}

# R's own methods, with their arguments checked.
checked_object <- function(object, ...) {
  check_arguments(inherited(.Generic, object)) # nolint: object_usage_linter.
  NextMethod()
}

checked_model <- function(model, ...) {
  check_arguments(inherited(.Generic, model)) # nolint: object_usage_linter.
  NextMethod()
}

# Where `...` holds models or goes far down, only what would change the answer is refused.
guarded_x <- function(x, ...) {
  check_arguments(strict = FALSE)
  NextMethod()
}

guarded_model <- function(model, ...) {
  check_arguments(strict = FALSE)
  NextMethod()
}

guarded_object <- function(object, ...) {
  check_arguments(strict = FALSE)
  NextMethod()
}

# Another package's own argument for a covariance would override pirls's.
check_one_covariance <- function(theirs, ours) {
  if (!is.null(theirs) && !is.null(ours)) {
    refuse("a covariance is given, and another is asked for", "leave out `cluster` or `dispersion`")
  }
}
