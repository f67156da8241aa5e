# Times pirls() and glm() on the flights model, each from the data frame, and checks their answers.
#
#   Rscript bench/flights.R FLIGHTS.csv [RUNS] [BACKEND]
#
# To write the CSV, run this in bench/:
#
#   python -c 'import flights; flights.frame("month").to_csv("FLIGHTS.csv", index=False)'
library(pirls)

arguments <- commandArgs(trailingOnly = TRUE)
if (!length(arguments)) stop("usage: Rscript bench/flights.R FLIGHTS.csv [RUNS] [BACKEND]")
runs <- as.integer(c(arguments[-1L], 5L)[[1L]])
backend <- c(arguments[-(1:2)], "cpu")[[1L]]

factors <- c("carrier", "origin", "dest", "month", "hour")
flights <- read.csv(arguments[[1L]])
flights[factors] <- lapply(flights[factors], factor)
flights$late <- as.logical(flights$late)
model <- late ~ distance + minute + carrier + origin + dest + month + hour

# The fit of a warm-up run, and the median seconds of the runs after it.
measure <- function(fitter) {
  fit <- fitter()
  seconds <- median(replicate(runs, system.time(fitter())[["elapsed"]]))
  stopifnot(abs(deviance(fit) - 333370.274379) < 1e-4)
  list(seconds = seconds, table = coef(summary(fit)))
}

# A pirls fit includes its standard errors.
ours <- measure(function() pirls(model, binomial, flights, backend = backend))
theirs <- measure(function() glm(model, binomial, flights))
scale <- pmax(abs(theirs$table[, "Estimate"]), theirs$table[, "Std. Error"])
gap <- abs(ours$table[, "Estimate"] - theirs$table[, "Estimate"]) / scale

cat(sprintf("%d rows, %d coefficients, median of %d\n", nrow(flights), length(gap), runs))
cat(sprintf("glm    %7.3f s\npirls  %7.3f s on the %s\n", theirs$seconds, ours$seconds, backend))
cat(sprintf("ratio  %7.1f\n", theirs$seconds / ours$seconds))
cat(sprintf("coefficients differ by at most %.1e of max(|coef|, se)\n", max(gap)))
