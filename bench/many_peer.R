# Times a loop of MASS::glm.nb, at its default tolerance, for many.py. Prints
# the median in seconds and the largest error, and replaces the input with
# converged coefficients.
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- setNames(as.integer(arguments[-1]), c("n", "p", "models", "runs"))
count <- sizes[["n"]] * (sizes[["p"]] + sizes[["models"]])
values <- matrix(readBin(arguments[1], "double", count), sizes[["n"]])
columns <- seq_len(sizes[["p"]])

fit_all <- function(x, responses, control) {
  apply(responses, 2, function(y) {
    coef(MASS::glm.nb(y ~ 0 + x, control = control, model = FALSE))
  })
}

x <- values[, columns]
responses <- values[, -columns, drop = FALSE]
strict <- glm.control(epsilon = 1e-15, maxit = 30)
converged <- suppressWarnings(fit_all(x, responses, strict))
seconds <- numeric(sizes[["runs"]])
for (run in seq_along(seconds)) {
  seconds[run] <- system.time(
    timed <- fit_all(x, responses, glm.control())
  )[["elapsed"]]
}
writeBin(c(converged), arguments[1])
cat(median(seconds), max(abs(timed - converged)))
