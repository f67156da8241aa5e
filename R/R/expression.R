# From R expressions to the core's expression language. Strings pass as they are.

as_code <- function(x, name) {
  if (is.character(x) && length(x) && !anyNA(x)) return(paste(x, collapse = "\n"))
  if (name == "body") refuse("`body` is not a string", "give its C statements as text")
  x <- unwrap(x)
  if (!mode(x) %in% c("call", "(", "name", "numeric")) {
    refuse(
      sprintf("`%s` is not an expression", name), "give a string, quote(exp(eta)) or ~ exp(eta)"
    )
  }
  translate(x, name)
}

unwrap <- function(x) {
  if (inherits(x, "formula") && length(x) == 2L) return(x[[2L]])
  if (is.expression(x) && length(x) == 1L) x[[1L]] else x
}

# How tightly each infix operator binds, in R and in the core alike.
ranks <- c(
  "||" = 1L, "&&" = 2L, "==" = 3L, "!=" = 3L, "<" = 4L, "<=" = 4L, ">" = 4L, ">=" = 4L,
  "+" = 5L, "-" = 5L, "*" = 6L, "/" = 6L, "^" = 8L
)
prefix_rank <- 7L

renamed <- c(
  "|" = "||", "&" = "&&", "if" = "ifelse", "{" = "(", pmin = "fmin", pmax = "fmax",
  gamma = "tgamma", ceiling = "ceil"
)

# The text of `x`, in brackets if it binds less tightly than `least`.
translate <- function(x, name, least = 0L) {
  if (!is.call(x)) return(translate_leaf(x, name))
  plain <- spelled_out(x, name)
  if (!is.null(plain)) return(translate(plain, name, least))
  if (!is.name(x[[1L]]) || any(nzchar(names(x)))) untranslatable(x, name)
  head <- as.character(x[[1L]])
  if (head %in% names(renamed)) head <- renamed[[head]]
  part <- function(k, rank = 0L) translate(x[[k + 1L]], name, rank)
  bracket <- function(text, rank) if (rank < least) sprintf("(%s)", text) else text

  switch(call_form(head, length(x) - 1L),
    group = part(1L, least),
    prefix = bracket(paste0(head, part(1L, prefix_rank + 1L)), prefix_rank),
    infix = {
      rank <- ranks[[head]]
      bracket(paste(part(1L, rank + (head == "^")), head, part(2L, rank + 1L)), rank)
    },
    choice = bracket(paste(part(1L, 1L), "?", part(2L, 1L), ":", part(3L)), 0L),
    call = sprintf("%s(%s)", head, toString(vapply(seq_len(length(x) - 1L), part, ""))),
    untranslatable(x, name)
  )
}

call_form <- function(head, count) {
  special <- c(
    "( 1" = "group", "- 1" = "prefix", "+ 1" = "prefix", "! 1" = "prefix", "ifelse 3" = "choice"
  )[paste(head, count)]
  if (!is.na(special)) return(special)
  if (head %in% names(ranks) && count == 2L) return("infix")
  if (is_identifier(head) && head != "ifelse") "call" else "none"
}

is_identifier <- function(text) grepl("^[A-Za-z_][A-Za-z0-9_]*$", text)

translate_leaf <- function(x, name) {
  if (is.name(x) && is_identifier(as.character(x))) return(as.character(x))
  if (is.logical(x)) x <- as.double(x)
  if (!is_number(x) || !is.finite(x)) untranslatable(x, name)
  short <- sprintf("%.15g", x)
  text <- if (as.double(short) == x) short else sprintf("%.17g", x)
  if (x < 0) sprintf("(%s)", text) else text
}

untranslatable <- function(x, name) {
  refuse(
    sprintf("`%s` holds %s, which pirls cannot compile", name, deparse1(x)),
    paste(
      "use numbers, names without dots, arithmetic, comparisons, ifelse(), and the functions",
      "that ?pirls_family lists"
    ),
    "compile"
  )
}
