# More rows than one thread takes at a time, and more labels than the first table holds.
tall <- local({
  set.seed(2)
  rows <- 70000L
  summer <- c("\u00e9t\u00e9", iconv("\u00e9t\u00e9", "UTF-8", "latin1"))
  data <- data.frame(
    x = rnorm(rows), k = sample(c(10L, 2L, 33L), rows, TRUE), y = rpois(rows, 2),
    s = sample(c(summer, "NA", "b", "B", "a"), rows, TRUE), id = sample(30000L, rows, TRUE) / 4
  )
  data$s[c(5L, 66000L)] <- c(NA, "only in a row that goes")
  data$x[c(9L, 66000L)] <- c(NaN, NA)
  data
})

test_that("tall frames equal glm's, whatever the encodings, gaps and threads", {
  formula <- y ~ x + s + factor(k) + factor(id) + interaction(k, s) + paste0(k, "th")
  for (threads in 1:2) {
    before <- options(pirls.threads = threads)
    chosen <- if (threads == 2L) tall$k != 33L
    environment(formula) <- environment()
    ours <- pirls(formula, data = tall, subset = chosen, method = "model.frame")
    options(before)
    theirs <- glm(formula, data = tall, subset = chosen, method = "model.frame")
    expect_identical(attr(terms(ours), "dataClasses"), attr(terms(theirs), "dataClasses"))
    attr(ours, "terms") <- attr(theirs, "terms") <- NULL
    expect_true(identical(ours, theirs))
  }
})

test_that("a fit holds strings as codes, and shows them as strings", {
  data <- tall[1:3000, ]
  fits <- both(glm(y ~ s + factor(k), poisson, data, na.action = na.exclude))
  expect_true(is.factor(unchecked_frame(fits$ours)$s))
  expect_identical(unclass(fits$ours)$model$s, fits$theirs$model$s)
  expect_same(fits, function(fit) list(coef(fit), fit$xlevels, model.frame(fit)$s, hatvalues(fit)))
  expect_same(fits, function(fit) predict(fit, data[3000:1, ]))
  expect_identical(vcov(fits$ours, cluster = ~id), vcov(fits$ours, cluster = paste(data$id)))
  data$s[[2500L]] <- "new"
  expect_error(predict(fits$ours, data), "new level new", class = "pirls_error_data")
})

test_that("a model past a limit is refused with its size and its cause", {
  refused <- function(formula, data, pattern) {
    expect_error(pirls(formula, data = data), pattern, class = "pirls_error_limit")
  }
  wide <- data.frame(y = 1:6, matrix(sin(1:1560), 6L))
  refused(y ~ .^2, wide, "33,931 columns, 33,930 of them from [.].2")
  refused(y ~ X1 + .:. - X2:X3 - 1, wide, "33,929 columns, 33,928 of them from [.]:[.]")
  refused(y ~ .^3, wide, "2,929,551 columns")
  refused(y ~ .^2, data.frame(y = 1:6, matrix(c("a", "b", "c"), 6L, 130L)), "are aliased")
  ids <- data.frame(y = 1:40000, a = factor(1:40000), b = factor(1:40000 %% 33000L))
  expect_identical(pirls(y ~ a + b, data = ids)$rank, 40000L)
  refused(y ~ a:b, ids, "a:b has 1,320,000,000 columns")
  refused(y ~ C(a, "contr.sum"), ids, "40,000 by 40,000")
})

test_that("formulas are expanded to the terms that R gives them", {
  formulas <- c(
    ~ (a + b + c:d)^2 - a:b, ~ a * b * log(c) + b:a, ~ (a + b) / c + d %in% (a + b),
    ~ (a + b + c + d)^3 - (a + b)^2 + offset(e) - 1
  )
  for (formula in formulas) {
    expect_identical(nrow(expanded(formula[[2L]], new.env())), length(labels(terms(formula))))
  }
})

test_that("fits on a table share all that is made from its columns, and equal those on the frame", {
  data <- tall[1:3000, ]
  table <- pirls_data(data)
  cut <- 2
  first <- pirls(y > cut ~ x + s + factor(k), binomial, table)
  expect_identical(coef(first), coef(update(first, data = data)))
  held <- function(fit) addresses(unchecked_frame(fit)[c("x", "s", "factor(k)")])
  expect_identical(held(pirls(y ~ factor(k) + s + x, poisson, table)), held(first))
  cut <- 1
  expect_identical(coef(update(first)), coef(update(first, data = data)))
  expect_identical(vcov(update(first), cluster = ~id), vcov(update(first), cluster = data$id))
  saved <- unserialize(serialize(table, NULL))
  expect_identical(coef(update(first, data = saved)), coef(update(first)))
  expect_null(session$store)
})
