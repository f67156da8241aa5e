# Times one of R's fitters for several.py, which gives the model and then the names of the columns.
# Writes the seconds, and then the coefficients in pirls's order.
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.numeric(arguments[2])
values <- matrix(readBin(arguments[1], "double", rows * as.numeric(arguments[3])), rows)
frame <- setNames(as.data.frame(values), arguments[-(1:6)])
terms <- paste(grep("^x", names(frame), value = TRUE), collapse = " + ")
if (arguments[6] == "ordinal") frame$y <- ordered(frame$y)

fit <- switch(arguments[6],
  ordinal = function() {
    model <- ordinal::clm(reformulate(terms, "y"), data = frame)
    c(model$beta, model$alpha)
  },
  weibull = function() {
    model <- survival::survreg(reformulate(terms, quote(survival::Surv(y, event))), frame)
    c(coef(model), log(model$scale))
  },
  zinb = function() {
    model <- pscl::zeroinfl(reformulate(paste(terms, "|", terms), "y"), frame, dist = "negbin")
    c(coef(model), log(model$theta))
  }
)

invisible(loadNamespace(c(ordinal = "ordinal", weibull = "survival", zinb = "pscl")[arguments[6]]))
seconds <- system.time(coefficients <- fit())[[3]]
if (seconds <= 10) seconds <- median(replicate(as.integer(arguments[4]), system.time(fit())[[3]]))
writeBin(unname(c(seconds, coefficients)), arguments[5])
