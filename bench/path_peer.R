# Times glmnet's logistic lasso path for path.py. The input's last column is the response.
# Writes the median seconds, then each lambda followed by its coefficients.
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- as.numeric(arguments[2:4])
x <- matrix(readBin(arguments[1], "double", sizes[1] * sizes[2]), sizes[1])
y <- x[, sizes[2]]
x <- x[, -sizes[2]]

fit <- function() glmnet::glmnet(x, y, family = "binomial", standardize = FALSE)
path <- fit()
seconds <- median(replicate(sizes[3], system.time(fit())[["elapsed"]]))
writeBin(c(seconds, rbind(path$lambda, as.matrix(coef(path)))), arguments[5])
