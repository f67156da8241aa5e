\name{pirls_plot_terms}
\alias{pirls_plot_terms}
\title{Plot Smooth Terms}
\description{
  Draws each smooth of a \code{\link{pirls}} fit on the link scale, with a pointwise band from the
  Bayesian covariance. A smooth of two variables is drawn as contours.
}
\usage{
pirls_plot_terms(fit, terms = NULL, level = 0.95, points = 100L,
                 plot = TRUE, ...)
}
\arguments{
  \item{fit}{a fit whose formula has smooth terms.}
  \item{terms}{the labels or numbers of the smooths, as \code{summary} lists them. The default is
    all that can be drawn.}
  \item{level}{the coverage of the band.}
  \item{points}{the number of points along each variable.}
  \item{plot}{whether to draw.}
  \item{\dots}{graphical parameters.}
}
\value{
  A list with a data frame for each smooth, which holds its variables and then \code{fit},
  \code{se}, \code{lower} and \code{upper}. It is invisible if it was drawn.
}
\examples{
if (requireNamespace("mgcv", quietly = TRUE)) {
  fit <- pirls(Ozone ~ s(Temp) + s(Wind), Gamma("log"), airquality)
  print(fit$term_edf)
  pirls_plot_terms(fit)
}
}
\keyword{smooth}
\keyword{hplot}
