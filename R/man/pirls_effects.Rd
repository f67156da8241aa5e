\name{pirls_effects}
\alias{pirls_effects}
\alias{pirls_absorbed}
\title{Absorbed Effects}
\description{
  In \code{pirls(y ~ x | a + b + c^d)}, each level of the variables and interactions after the bar
  gets an effect, but no column. The coefficients, standard errors, deviance and degrees of freedom
  are those of the same model with ordinary factors. \code{pirls_effects} gives the effects, and so
  does \code{nlme::fixef}.
}
\usage{
pirls_effects(object, ...)
}
\arguments{
  \item{object}{a fit with absorbed effects.}
  \item{\dots}{not used.}
}
\details{
  \code{a[x]} gives each level an effect and a slope in \code{x}, \code{a[x, z]} two slopes, and
  \code{a[[x]]} the slope alone.

  The fit has the class \code{"pirls_absorbed"}, and is no \code{glm} object. It has methods for
  \code{summary}, \code{vcov}, \code{confint}, \code{predict}, \code{fitted}, \code{residuals},
  \code{weights}, \code{logLik}, \code{nobs} and \code{update}. Its component \code{absorbed} counts
  the levels, their rank, the connected components and the singletons.

  The first three methods take a sandwich's \code{type}, \code{"HC0"} or \code{"HC1"}, or a
  \code{cluster}, which is a formula or a list with a term or member for each way of clustering.
  \code{small_sample} chooses the factor: \code{"fixest"}, which is the default, \code{"plain"} or
  \code{"none"}. \pkg{broom}'s \code{tidy} takes the same, and \code{glance} works too. Where
  clustered tests have their own degrees of freedom, \code{vcov} gives them as the attribute
  \code{"df"}, which \code{lmtest::coeftest} uses.

  \code{anova} tests two or more nested fits without penalties, by F where the dispersion is
  estimated and otherwise by the likelihood ratio. It takes no account of clusters.

  A prediction is \code{NA}, with a warning, for a new level or a combination that the data do not
  determine. Absorbed effects need a family with one predictor, and take no bound or start.
}
\value{
  A list with a named vector for each term, on the link scale. In each connected component, the
  first level of every term but the first has the effect 0. A separated level has an infinite one.
}
\examples{
fit <- pirls(ncases ~ log(ncontrols + 1) | agegp + alcgp, poisson, esoph)
summary(fit, cluster = ~ tobgp)
pirls_effects(fit)
}
