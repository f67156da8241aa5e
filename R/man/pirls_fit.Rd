\name{pirls_fit}
\alias{pirls_fit}
\title{Use pirls as the Fitter of glm}
\description{
  Stands in for \code{\link{glm.fit}}, so that \code{glm(..., method = pirls_fit)} returns a
  complete \code{glm} object.
}
\usage{
pirls_fit(x, y, weights = NULL, start = NULL, etastart = NULL,
          mustart = NULL, offset = NULL, family = gaussian(),
          control = list(), intercept = TRUE, singular.ok = TRUE)
}
\arguments{
  \item{x}{the model matrix.}
  \item{y, weights, offset, intercept, singular.ok}{as for \code{\link{glm.fit}}.}
  \item{start, etastart, mustart, family}{as for \code{\link{pirls}}.}
  \item{control}{a list of the settings of \code{\link{pirls}}, and \code{backend}. \code{glm} puts
    its unknown arguments here.}
}
\details{
  A complete object needs the whole model matrix and one QR decomposition of it. \code{\link{pirls}}
  needs neither, so it is much faster on large data.
}
\value{
  A list with the components of \code{\link{glm.fit}}, all stored, and the further ones of
  \code{\link{pirls}}. \code{glm} gives it the classes \code{"pirls"}, \code{"glm"} and \code{"lm"}.
}
\examples{
glm(breaks ~ wool + tension, poisson, warpbreaks, method = pirls_fit)

pirls_fit(cbind(1, mtcars$wt), mtcars$am, family = binomial())$coefficients
}
\keyword{models}
