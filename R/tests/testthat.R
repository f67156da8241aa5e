library(testthat)
library(pirls)

test_check("pirls")
