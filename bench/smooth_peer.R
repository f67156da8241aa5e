# Times bam for smooth.py, on one thread and on all of them.
# Writes the better median in seconds, the edf, the deviance, those threads and each row's eta.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.numeric(arguments[2])
values <- matrix(readBin(arguments[1], "double", rows * 5), rows)
frame <- setNames(as.data.frame(values), c("y", "a", "b", "c", "d"))
formula <- reformulate(sprintf("s(%s, bs = 'ps', k = 20)", letters[1:4]), "y")

fit <- function(threads) {
  bam(formula, poisson(), frame, discrete = TRUE, nthreads = threads)
}

model <- fit(1)
threads <- unique(c(1, parallel::detectCores()))
seconds <- sapply(threads, function(count) {
  median(replicate(as.integer(arguments[4]), system.time(fit(count))[[3]]))
})
best <- which.min(seconds)
figures <- c(seconds[best], sum(model$edf), deviance(model), threads[best])
writeBin(c(figures, as.vector(model$linear.predictors)), arguments[5])
