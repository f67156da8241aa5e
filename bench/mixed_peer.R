# Times one fit by glmer for mixed.py, with its fastest optimizer and without its derivative checks.
# Writes the seconds and the log-likelihood.
suppressMessages(library(lme4))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- as.numeric(arguments[2])
values <- matrix(readBin(arguments[1], "double", rows * 7), rows)
frame <- setNames(as.data.frame(values), c(paste0("x", 0:3), "user", "item", "y"))
frame[c("user", "item")] <- lapply(frame[c("user", "item")], factor)
formula <- y ~ x0 + x1 + x2 + x3 + (1 | user) + (1 | item)
control <- glmerControl("nloptwrap", calc.derivs = FALSE)
seconds <- system.time(model <- glmer(formula, frame, binomial, control = control))[[3]]
writeBin(c(seconds, as.numeric(logLik(model))), arguments[5])
