\name{pirls_fit}
\alias{pirls_fit}
\alias{predict.pirls_sparse}
\alias{df.residual.pirls_sparse}
\title{Use pirls as the Fitter of glm, or on a Sparse Matrix}
\description{
  Stands in for \code{\link{glm.fit}}, so that \code{glm(..., method = pirls_fit)} returns a
  complete \code{glm} object. It also fits a sparse matrix of up to 134,217,728 columns.
}
\usage{
pirls_fit(x, y, weights = NULL, start = NULL, etastart = NULL,
          mustart = NULL, offset = NULL, family = gaussian(),
          control = list(), intercept = TRUE, singular.ok = TRUE,
          penalty = NULL)

\method{predict}{pirls_sparse}(object, newdata = NULL, type = c("link", "response"), \dots,
        offset = NULL)
}
\arguments{
  \item{x}{the model matrix. A \code{dgCMatrix} or \code{dgRMatrix} is read in place.}
  \item{penalty}{for a sparse \code{x}, as for \code{\link{pirls}}. One number is a ridge on all but
    a constant column.}
  \item{object}{a fit to a sparse matrix.}
  \item{newdata}{a matrix with its columns, sparse or not.}
  \item{type}{the scale of the predictions.}
  \item{\dots}{not used.}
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

  For a sparse \code{x} it is an object of class \code{"pirls_sparse"}, which has \code{coef},
  \code{predict}, \code{fitted}, \code{residuals}, \code{summary}, \code{vcov}, \code{confint} and
  \code{logLik}.
}
\examples{
glm(breaks ~ wool + tension, poisson, warpbreaks, method = pirls_fit)

pirls_fit(cbind(1, mtcars$wt), mtcars$am, family = binomial())$coefficients
}
\keyword{models}
