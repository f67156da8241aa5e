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
  so do the packages \pkg{car}, \pkg{sandwich}, \pkg{lmtest}, \pkg{broom}, \pkg{emmeans},
  \pkg{insight}, \pkg{parameters}, \pkg{performance}, \pkg{pscl} and \pkg{MASS}. \code{anova},
  \code{drop1}, \code{add1}, \code{step}, \code{profile} and \code{confint} fit their further models
  with pirls. This page lists the cases that \code{glm} does not have.
}
\section{Arguments}{
  A method refuses an argument that it does not have, unless another package made the call.
  \code{predict} has two more than for \code{glm}.
  \describe{
    \item{\code{offset}}{takes the place of the fit's argument \code{offset}, and is looked up in
      \code{newdata}. It is refused if the formula has an offset.}
    \item{\code{exclude}}{the terms to leave out, by their labels or by \pkg{mgcv}'s for smooths.
      \code{emmeans} takes it too.}
  }
}
\section{Large factors}{
  \code{vcov} takes \code{columns}: the coefficients or terms to cover, by name or position. Under a
  sandwich, \code{summary} gives no errors for a factor of over 1,000 levels. \code{confint} profiles
  up to 100 levels, and gives Wald intervals if more are asked for.
}
\section{Aliased columns}{
  Predictions count them as zero. A warning of class \code{pirls_warning_undetermined} names the
  rows whose means the data do not determine, and holds them as \code{rows}.
}
\section{Tests between models}{
  \code{anova} with a \code{test}, and \code{lmtest::lrtest}, refuse models that are not nested, that
  differ in their rows, responses or weights, or that have not reached their optima. A model is
  nested if each of its linear predictors, with the offset, is one of the larger model's.
  A statistic on less than one effective degree of freedom gets the p-value for one.
}
\section{Estimated theta}{
  A negative binomial fit then has the class \code{"negbin"}, as one by \code{MASS::glm.nb} has.
  \code{anova} of several fits gives likelihood-ratio tests, each model at its own theta.
  \code{anova} of one fit, \code{drop1}, \code{add1} and \code{confint} hold theta at its estimate.
}
\section{Separation}{
  An infinite coefficient has \code{NaN} for its standard error and test, and \code{NA} for its
  interval. Predictions take their limits. Whatever stays finite is still given, also if a reference
  level is separated: the other means and contrasts in \pkg{emmeans}, Wald tests in \pkg{car},
  sandwiches, influence and likelihood-ratio tests. For a robust contrast of infinite coefficients,
  give \code{cluster}, or give \code{vcov.} as a function. In \code{predict(type = "terms")}, a term
  with an infinite coefficient is centred on the rows that are not separated, and is \code{NaN} where
  it is infinite.
}
\section{Penalties}{
  The covariance is the dispersion times \eqn{(X'WX + S)^{-1}}{(X'WX + S)^-1}, and degrees of
  freedom are effective ones. \code{confint} gives Wald intervals. \code{anova} and \code{drop1}
  keep the penalty on the remaining columns, as does \code{car::Anova}; \code{add1}, \code{step},
  \code{profile} and score tests do not apply.
}
\section{Bounds}{
  A coefficient held at a bound has no standard error, and the others treat it as known.
  \code{confint} gives Wald intervals. A term whose bounds exclude zero has no likelihood-ratio test.
}
\section{Firth's penalty}{
  Likelihood ratios are penalized ones, with both models under the larger one's penalty. So they are
  not the differences of the deviances beside them. \code{profile} and \code{confint} use the same
  ratio, and \code{confint.default} gives Wald intervals.
}
\section{Sandwich covariances}{
  \code{vcov}, \code{summary} and \code{confint} take one of two further arguments, and then use a
  sandwich that needs no model matrix. So do \code{tidy}, \code{coeftest} and \code{coefci}.
  \code{emmeans}, \code{model_parameters} and the Wald tests of \pkg{car} take \code{cluster}.
  \describe{
    \item{\code{type}}{\code{"HC0"}, \code{"HC1"}, \code{"HC2"} or \code{"HC3"}, as for
      \code{sandwich::vcovHC}.}
    \item{\code{cluster}}{a formula such as \code{~ firm}, or a label for each row of the data or of
      the fit. Labels with row names are matched by them. The result is that of
      \code{sandwich::vcovCL} with \code{type = "HC0"}.}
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
