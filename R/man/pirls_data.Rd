\name{pirls_data}
\alias{pirls_data}
\alias{print.pirls_data}
\title{A Table for Many Fits}
\description{
  Holds a copy of a data frame, with what fits have worked out from it: the codes of strings,
  variables that R's own functions compute, the rows without gaps, and copies of columns on the GPU.
  Later formulas reuse those, and give the results of the frame itself.
}
\usage{pirls_data(data)}
\arguments{\item{data}{a data frame.}}
\value{
  An object for the argument \code{data} of \code{\link{pirls}} and \code{\link{pirls_path}}.
  \code{$}, \code{dim} and \code{as.data.frame} read it, and give strings as factors. What it keeps
  is held to three times its own size, and is not saved with it.
}
\examples{
table <- pirls_data(mtcars)
for (formula in c(am ~ wt, am ~ wt + log(disp))) print(AIC(pirls(formula, binomial, table)))
}
\keyword{models}
