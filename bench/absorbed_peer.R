# Times fixest for absorbed.py, which gives the formula and then the names of the columns.
# Writes the seconds, and then the coefficients.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.numeric(arguments[2])
values <- matrix(readBin(arguments[1], "double", rows * as.numeric(arguments[3])), rows)
frame <- setNames(as.data.frame(values), arguments[-(1:6)])
for (name in c("worker", "firm", "year")) frame[[name]] <- as.integer(frame[[name]])

fixest::setFixest_nthreads(0)
fit <- function() coef(fixest::fepois(as.formula(arguments[6]), frame, "iid", notes = FALSE))
seconds <- system.time(coefficients <- fit())[[3]]
if (seconds <= 10) seconds <- median(replicate(as.integer(arguments[4]), system.time(fit())[[3]]))
writeBin(unname(c(seconds, coefficients)), arguments[5])
