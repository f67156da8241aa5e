\name{pirls_validate}
\alias{pirls_validate}
\alias{print.pirls_report}
\title{Check a Custom Family}
\description{
  Compares a family's gradient and weights with numerical derivatives of its deviance, its GPU code
  with its CPU code, and optionally all of it with another family. With several predictors it
  checks every slope and curvature of the log-likelihood.
}
\usage{
pirls_validate(family, against = NULL, eta = NULL, y = NULL,
               weights = NULL, backend = "auto", columns = NULL)
}
\arguments{
  \item{family}{the family to check, usually from \code{\link{pirls_family}}.}
  \item{against}{a family that it should equal.}
  \item{eta, y, weights, columns}{the rows to check. The default is a grid that includes the tails.
    For a family with several predictors \code{eta} has a column for each, and \code{columns} is a
    list of vectors by name.}
  \item{backend}{\code{"auto"} checks the GPU too if there is one, \code{"gpu"} insists on that, and
    \code{"cpu"} leaves it alone.}
}
\value{
  A list of class \code{"pirls_report"}. A failed check is not an error.
  \item{ok}{whether no check failed.}
  \item{checks}{a data frame with each check's \code{name} and \code{verdict}, and the \code{field}
    and \code{row} at which it did worst.}
}
\examples{
counts <- pirls_family(mean = ~ exp(eta), variance = ~ mu,
                       deviance = ~ 2 * (xlogy(y, y / mu) - y + mu))
pirls_validate(counts, against = poisson(), backend = "cpu")
}
\keyword{models}
