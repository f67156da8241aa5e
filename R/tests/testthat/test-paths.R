columns <- model.matrix(~ x + k + flag + a * b + time, mixed)[, -1L]
folds <- rep_len(1:5, nrow(mixed))

test_that("paths agree with glmnet", {
  skip_if_not_installed("glmnet")
  for (family in c("binomial", "poisson", "gaussian")) {
    y <- if (family == "binomial") mixed$z else mixed$y
    # glmnet rescales a Gaussian response, which changes the ridge part alone.
    ratio <- if (family == "gaussian") 1 else 0.6
    for (standardize in c(FALSE, TRUE)) {
      ours <- pirls_path(columns, y, family, mixed$w, mixed$k / 50, l1_ratio = ratio,
                         standardize = standardize, lambda_count = 20, lambda_min_ratio = 0.01)
      theirs <- glmnet::glmnet(columns, y, family, mixed$w, mixed$k / 50, ratio,
                               lambda = ours$lambdas, standardize = standardize, thresh = 1e-18)
      expect_equal(coef(ours), as.matrix(coef(theirs)), ignore_attr = TRUE, tolerance = 1e-6)
      expect_identical(ours$nonzero[1:2] > 1L, c(FALSE, TRUE))
      expect_equal(
        predict(ours, columns[1:7, ], type = "response", offset = 1:7 / 9),
        predict(theirs, columns[1:7, ], type = "response", newoffset = 1:7 / 9),
        ignore_attr = TRUE, tolerance = 1e-6
      )
    }
  }
})

test_that("penalty factors, bounds and cross-validation agree with glmnet", {
  skip_if_not_installed("glmnet")
  factors <- c(2, 0, rep(1, 7L))
  ours <- pirls_path(y ~ x + k + flag + a * b + time, poisson, mixed, folds = letters[folds],
                     penalty_factor = c(x = 2, k = 0), lower = -0.01, lambda_count = 15)
  theirs <- glmnet::cv.glmnet(columns, mixed$y, family = "poisson", lambda = ours$lambdas,
                              foldid = folds, penalty.factor = factors, lower.limits = -0.01,
                              standardize = FALSE, thresh = 1e-18)
  expect_equal(ours$cv_deviance, theirs$cvm, tolerance = 1e-6)
  expect_equal(ours$cv_se, theirs$cvsd, tolerance = 1e-5)
  expect_equal(c(ours$index_min, ours$index_1se), as.vector(theirs$index))
  expect_equal(coef(ours, "1se"), coef(theirs)[, 1L], tolerance = 1e-5)
})

test_that("a formula takes missing values, a subset and offsets as pirls does", {
  formula <- y ~ poly(k, 2) + x + a + b + offset(log(time))
  path <- pirls_path(formula, poisson, holed, w, k > 1, na.exclude, folds = k %% 3, lambdas = 0:1)
  fit <- pirls(formula, poisson, holed, w, k > 1, na.exclude)
  expect_equal(coef(path, 0), coef(fit), tolerance = 1e-7)
  expect_equal(predict(path, lambda = 0), predict(fit), tolerance = 1e-7)
  expect_equal(predict(path, holed[1:9, ], 0), predict(fit, holed[1:9, ]), tolerance = 1e-7)
  expect_identical(dim(predict(path, holed[3L, ])), 1:2)
  expect_equal(update(path, lambdas = 0.5)$lambdas, 0.5)
})

test_that("wide and sparse matrices and custom families have paths", {
  set.seed(3)
  wide <- matrix(rnorm(40L * 3000L), 40L)
  path <- pirls_path(wide, 3 * wide[, 77L] + rnorm(40L), lambda_count = 10)
  expect_named(which(coef(path)[-1L, 2L] != 0), "x77")

  of <- function(x, family) coef(pirls_path(x, mixed$y, family, lambdas = c(0.1, 0.01)))
  expect_equal(of(columns, poisson_by_expressions()), of(columns, poisson), tolerance = 1e-7)
  skip_if_not_installed("Matrix")
  sparse <- Matrix::Matrix(columns, sparse = TRUE)
  expect_equal(of(sparse, poisson), of(columns, poisson), tolerance = 1e-7)
})

test_that("random folds follow set.seed, and a path prints and plots", {
  dealt <- function(seed) {
    set.seed(seed)
    pirls_path(z ~ x + a, binomial, mixed, folds = 4, lambda_count = 12)
  }
  path <- dealt(1L)
  expect_identical(path$cv_deviance, dealt(1L)$cv_deviance)
  expect_false(identical(path$cv_deviance, dealt(2L)$cv_deviance))
  expect_output(print(path), "one standard error")
  expect_identical(summary(path)$lambda, path$lambdas)
  pdf(NULL)
  on.exit(dev.off())
  expect_silent(plot(path))
  expect_silent(plot(path, "cv", main = "Title"))
})

test_that("what a path cannot do is refused, and trouble is warned of", {
  path <- pirls_path(columns, mixed$z, binomial, lambdas = 0.1)
  refused <- function(call, pattern) expect_error(call, pattern, class = "pirls_error")
  refused(coef(path, 0.2), "no lambda of 0.2")
  refused(coef(path, "min"), "folds")
  refused(coef(path, s = 0.1), "not known")
  refused(predict(path, columns[, 9:1]), "columns of `x`")
  refused(predict(path, `colnames<-`(columns, letters[1:9])), "columns of `x`")
  expect_equal(predict(path, unname(columns)), predict(path), ignore_attr = TRUE)
  refused(predict(path, columns, offset = mixed$k), "not wanted")
  refused(update(path, alpha = 0.5), "`alpha`")
  refused(update(path, firth = TRUE), "`firth`")
  refused(update(path, l1_ratio = 2), "l1_ratio")
  refused(update(path, folds = 1:3), "3 values")
  refused(update(path, x = replace(columns, 5L, NA)), "row 5, column `x`")
  expect_warning(update(path, lambdas = 1e-3, maxit = 1), class = "pirls_warning_iteration_limit")
  skip_if_not_installed("mgcv")
  refused(pirls_path(y ~ s(x), poisson, mixed), "smooth")
})

test_that("a formula may be a string or come later, and any sparse matrix stays sparse", {
  expected <- coef(pirls_path(y ~ x + k, poisson, mixed, lambdas = 0.1))
  expect_equal(coef(pirls_path("y ~ x + k", poisson, mixed, lambdas = 0.1)), expected)
  late <- pirls_path(data = mixed, formula = y ~ x + k, family = poisson, lambdas = 0.1)
  expect_equal(coef(update(late)), expected)
  expect_identical(colnames(coef(pirls_many("cbind(y + 1, k) ~ x", poisson, mixed))), c("1", "k"))
  expect_error(pirls_path(y ~ x, mixed), "data = ", class = "pirls_error")
  expect_error(pirls(y ~ x, mixed), "data = ", class = "pirls_error")

  skip_if_not_installed("Matrix")
  pattern <- Matrix::sparseMatrix(seq_len(nrow(mixed)), mixed$k, repr = "T")
  expect_identical(matrix_design(pattern, FALSE)$blocks[[1L]]$kind, "sparse")
  paths <- lapply(list(pattern, as.matrix(pattern)), pirls_path, mixed$y, lambdas = 0.05)
  expect_equal(coef(paths[[1L]]), coef(paths[[2L]]), tolerance = 1e-6)
})
