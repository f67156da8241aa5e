\name{pirls-random}
\alias{pirls-random}
\alias{pirls_mixed}
\alias{fixef}
\alias{ranef}
\alias{VarCorr}
\alias{fixef.pirls_mixed}
\alias{ranef.pirls_mixed}
\alias{VarCorr.pirls_mixed}
\alias{predict.pirls_mixed}
\title{Random Effects}
\description{
  In \code{pirls(y ~ x + (1 | g))}, each level of \code{g} gets a normal effect, whose standard
  deviation is estimated. Factors may be crossed, or nested as in \code{(1 | a/b)}. Slopes are
  independent, and are written \code{(0 + x | g)} or \code{(x || g)}. \code{fixef}, \code{ranef} and
  \code{VarCorr} are the generics of \pkg{nlme}, which \pkg{lme4} uses too.
}
\usage{
\method{fixef}{pirls_mixed}(object, \dots)
\method{ranef}{pirls_mixed}(object, condVar = TRUE, \dots)
\method{VarCorr}{pirls_mixed}(x, sigma = 1, \dots)
\method{predict}{pirls_mixed}(object, newdata = NULL, type = c("link", "response"),
        se.fit = FALSE, re.form = NULL, allow.new.levels = TRUE, \dots)
}
\arguments{
  \item{object, x}{a fit with random effects.}
  \item{condVar}{whether to attach the modes' conditional variances, as \code{"postVar"}.}
  \item{newdata, type}{as for \code{\link{predict.glm}}.}
  \item{se.fit}{whether to give standard errors, which count the uncertainty of any effects that
    are included.}
  \item{re.form}{\code{NULL} to include the random effects, or \code{NA} for the population.}
  \item{allow.new.levels}{must be \code{TRUE}: a new level gets the population's value.}
  \item{sigma, \dots}{not used.}
}
\details{
  The fit maximizes Laplace's approximation over the coefficients, the standard deviations and any
  theta or dispersion. A Gaussian model with the identity link has REML instead, unless
  \code{select = "ml"}. A variance of zero is a normal outcome.

  The fit has the class \code{"pirls_mixed"}, and is no \code{glm} object. It has methods for
  \code{summary}, \code{vcov}, \code{confint}, \code{fitted}, \code{residuals}, \code{weights},
  \code{logLik}, \code{sigma}, \code{nobs}, \code{model.matrix}, \code{plot} and \code{update}, and
  works with \pkg{emmeans} and \code{\link{pirls_plot_terms}}.
  \code{confint} gives Wald intervals, which for a standard deviation are on a scale that
  is its logarithm when it is large, and reaches zero. \code{anova} and \code{drop1} compare
  fits by their likelihood ratio, and first fit any by ML that had REML. \pkg{broom}'s \code{tidy} and
  \code{glance} work too.
}
\value{
  \code{fixef} gives the coefficients. \code{ranef} gives a data frame of conditional modes for each
  factor, and \code{VarCorr} a matrix for each term. Both have a method for \code{as.data.frame}.
}
\examples{
fit <- pirls(uptake ~ Type + log(conc) + (1 | Plant), data = CO2)
summary(fit)
VarCorr(fit)
head(as.data.frame(ranef(fit)))
}
