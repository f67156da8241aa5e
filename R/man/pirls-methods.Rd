\name{pirls-methods}
\alias{pirls-methods}
\alias{add1.pirls}
\alias{anova.pirls}
\alias{confint.pirls}
\alias{drop1.pirls}
\alias{hatvalues.pirls}
\alias{influence.pirls}
\alias{logLik.pirls}
\alias{predict.pirls}
\alias{profile.pirls}
\alias{residuals.pirls}
\alias{summary.pirls}
\alias{vcov.pirls}
\title{Methods for pirls Fits}
\description{
  The methods for \code{\link{glm}} work on a \code{\link{pirls}} fit with the same arguments, and
  so do the packages \pkg{sandwich}, \pkg{lmtest}, \pkg{broom} and \pkg{emmeans}. \code{anova},
  \code{drop1}, \code{add1}, \code{step}, \code{profile} and \code{confint} fit their further models
  with pirls. This page lists the cases that \code{glm} does not have.
}
\section{Estimated theta}{
  \code{anova} of several fits gives likelihood-ratio tests, each model at its own theta.
  \code{anova} of one fit, \code{drop1}, \code{add1} and \code{confint} hold theta at its estimate.
}
\section{Separation}{
  An infinite coefficient has \code{NaN} for its standard error and test, and \code{NA} for its
  interval. Predictions take their limits. \pkg{emmeans} marks a mean that involves such a
  coefficient as not estimable, and sandwich covariances are \code{NaN}. Likelihood-ratio tests,
  from \code{anova} or \code{drop1}, remain usable.
}
\section{Penalties}{
  The covariance is the dispersion times \eqn{(X'WX + S)^{-1}}{(X'WX + S)^-1}, and degrees of
  freedom are effective ones. \code{confint} gives Wald intervals. \code{anova} and \code{drop1}
  keep the penalty on the remaining columns; \code{add1}, \code{step} and \code{profile} do not
  apply.
}
\section{Bounds and Firth's penalty}{
  A coefficient held at a bound has no standard error, and the others treat it as known.
  \code{confint} gives Wald intervals under either.
}
\section{Sandwich covariances}{
  \code{vcov}, \code{summary} and \code{confint} take one of two further arguments, and then use a
  sandwich that needs no model matrix.
  \describe{
    \item{\code{type}}{\code{"HC0"}, \code{"HC1"}, \code{"HC2"} or \code{"HC3"}, as for
      \code{sandwich::vcovHC}.}
    \item{\code{cluster}}{a formula such as \code{~ firm}, or a label for each row of the data or of
      the fit. The result is that of \code{sandwich::vcovCL} with \code{type = "HC0"}.}
  }
}
\examples{
fit <- pirls(case ~ spontaneous + induced + education, binomial, infert)
drop1(fit, test = "LRT")
predict(fit, infert[1:3, ], type = "response", se.fit = TRUE)
vcov(fit, type = "HC3")
confint(fit, cluster = ~ stratum)
head(cooks.distance(fit))

counts <- pirls(breaks ~ wool * tension, "negative_binomial", warpbreaks)
anova(update(counts, . ~ wool + tension), counts)
}
\keyword{models}
