# Times glm.fit for cpu_peers.py, choosing its tolerance by the same rule.
# Prints the median seconds, the coefficients' error and that tolerance.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.numeric(arguments[2])
columns <- as.numeric(arguments[3])
family <- switch(arguments[4],
  binomial = binomial(),
  poisson = poisson(),
  gamma = Gamma("log")
)
runs <- as.integer(arguments[5])
accuracy <- as.numeric(arguments[6])

input <- file(arguments[1], "rb")
x <- matrix(readBin(input, "double", rows * columns), rows)
y <- readBin(input, "double", rows)
optimum <- readBin(input, "double", columns)
scale <- readBin(input, "double", columns)
close(input)

fit <- function(tolerance) {
  glm.fit(x, y, family = family, control = list(epsilon = tolerance))
}

seconds <- function(tolerance, batch) {
  start <- Sys.time()
  for (i in seq_len(batch)) fit(tolerance)
  as.numeric(Sys.time() - start, units = "secs") / batch
}

errors <- numeric()
for (tolerance in 10^-(2:14)) {
  errors <- c(errors, max(abs(fit(tolerance)$coefficients - optimum) / scale))
  if (min(errors) <= accuracy) break
}
enough <- if (min(errors) <= accuracy) accuracy else 10 * min(errors)
loosest <- which(errors <= enough)[1]
tolerance <- 10^-(loosest + 1)
batch <- if (rows * columns < 1e5) 100 else 1
cat(median(replicate(runs, seconds(tolerance, batch))), errors[loosest], tolerance)
