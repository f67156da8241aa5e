# Times glmnet's logistic lasso path for wide.py. The input has each row's columns, counted from 0,
# and then the response. Writes the seconds, the lambdas and then their objectives.
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- as.numeric(arguments[2:3])
given <- matrix(readBin(arguments[1], "double", prod(sizes)), sizes[1])
y <- given[, sizes[2]]
x <- Matrix::sparseMatrix(
  rep(seq_along(y), sizes[2] - 1), given[, -sizes[2]] + 1, x = 1, dims = c(length(y), 1e6)
)

timing <- system.time(path <- glmnet::glmnet(x, y, family = "binomial", standardize = FALSE))
objectives <- vapply(seq_along(path$lambda), function(k) {
  eta <- path$a0[[k]] + as.vector(x %*% path$beta[, k, drop = FALSE])
  mean(log1p(exp((1 - 2 * y) * eta))) + path$lambda[[k]] * sum(abs(path$beta[, k]))
}, 0)
writeBin(c(timing[["elapsed"]], path$lambda, objectives), arguments[5])
