# Times bam for smooth.py, on one thread and on all of them.
# Writes the better median in seconds, the edf, the deviance, those threads and each row's eta.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.numeric(arguments[2])
count <- as.integer(arguments[3])
values <- matrix(readBin(arguments[1], "double", rows * count), rows)
frame <- setNames(as.data.frame(values), c("y", letters[seq_len(count - 1)]))
terms <- sprintf("s(%s, bs = 'ps', k = 20)", letters[1:4])
if (!is.null(frame$g)) {
  frame$g <- factor(frame$g)
  terms <- c("g", sub(")", ", by = g)", terms[1], fixed = TRUE), terms[-1])
  terms <- c(terms, "te(e, f, bs = 'ps', np = FALSE)")
}
formula <- reformulate(terms, "y")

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
