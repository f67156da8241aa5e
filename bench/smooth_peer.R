# Times bam for smooth.py, on one thread and on all of them.
# Prints the better median in seconds, the edf, the deviance and those threads.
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
  median(replicate(as.integer(arguments[3]), system.time(fit(count))[[3]]))
})
best <- which.min(seconds)
cat(seconds[best], sum(model$edf), format(deviance(model), digits = 12),
  threads[best],
  sep = " "
)
