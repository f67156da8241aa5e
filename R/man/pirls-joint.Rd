\name{pirls-joint}
\alias{pirls-joint}
\alias{anova.pirls_joint}
\alias{coef.pirls_joint}
\alias{plot.pirls_joint}
\alias{predict.pirls_joint}
\alias{residuals.pirls_joint}
\alias{simulate.pirls_joint}
\alias{summary.pirls_joint}
\alias{vcov.pirls_joint}
\title{Models with Several Predictors}
\description{
  \code{\link{pirls}} fits a likelihood with several unknowns, each of which has a link and may have
  a formula. All are estimated together, and the covariance is the inverse of the observed
  information. \code{\link{pirls_family}} makes such a family from a log-likelihood of your own.
}
\section{Built-in families}{
  \tabular{lll}{
    \strong{name} \tab \strong{predictors} \tab \strong{response} \cr
    \code{multinomial} \tab each class but the first \tab labels \cr
    \code{ordinal} \tab \code{mu}, \code{threshold} \tab a factor or numbers \cr
    \code{zero_inflated_poisson}, \code{hurdle_poisson} \tab \code{mu}, \code{zero} \tab counts \cr
    \code{zero_truncated_poisson} \tab \code{mu} \tab counts from 1 \cr
    those with \code{negative_binomial} for \code{poisson} \tab also \code{theta} \tab \cr
    \code{beta_binomial} \tab \code{mu}, \code{theta} \tab \code{cbind(successes, failures)} \cr
    \code{tobit}, \code{weibull}, \code{lognormal} \tab \code{mu}, \code{sigma} \tab numbers or \code{Surv} \cr
    \code{gaussian} \tab \code{mu}, \code{sigma} \tab \cr
    \code{gamma} \tab \code{mu}, \code{dispersion} \tab \cr
    \code{beta}, \code{negative_binomial} \tab \code{mu}, \code{theta} \tab \cr
    \code{student_t} \tab \code{mu}, \code{sigma}, \code{nu} \tab \cr
    \code{tweedie} \tab \code{mu}, \code{dispersion}, \code{power} \tab
  }
  The last five rows take this form if \code{formulas} is given, or if \code{student_t} or
  \code{tweedie} lacks a parameter. \code{zero} is the probability of an excess zero, or in a hurdle
  model of any zero, so there its sign is opposite to \pkg{pscl}'s. An ordinal model has no
  intercept, and takes any binomial link.
}
\section{Arguments of pirls}{
  \describe{
    \item{\code{formula}}{the response and the first predictor, or every class of a multinomial.}
    \item{\code{formulas}}{a list of one-sided formulas by predictor, which may have offsets and
      smooths. A predictor without one is an estimated constant.}
    \item{\code{columns}}{a list of expressions or column names, which are looked up in the data. A
      censored family reads \code{event}, which is 0 where the value lies higher, or else
      \code{lower} and \code{upper}, which are \code{NA} for no bound. \code{beta_binomial} reads
      \code{trials}. A \code{Surv} or two-column response gives these itself. A custom family
      finds a column that is left out under its own name.}
    \item{\code{weights}}{multiply a row's log-likelihood, but divide a Gaussian variance.
      \code{nobs} and \code{BIC} count rows, as for \code{glm}.}
    \item{\code{offset}}{goes to the first predictor.}
    \item{\code{start}, \code{penalty}, \code{penalties}, \code{lower}, \code{upper}}{name
      coefficients as \code{coef} does, as in \code{"zero:x"}. In a vector of penalties or bounds, and
      in \code{exclude}, \code{parm} and \code{vcov}'s \code{columns}, \code{"zero"} stands for that whole
      predictor and \code{"x"} for that term in every predictor.}
  }
  \code{firth}, \code{etastart}, \code{mustart} and \code{x} are refused.
}
\section{Methods}{
  \describe{
    \item{\code{coef}, \code{vcov}, \code{fitted}, \code{model.matrix}}{take the name of a
      \code{predictor} as their second argument.}
    \item{\code{summary}, \code{vcov}, \code{confint}}{take \code{type}, which is \code{"HC0"} or
      \code{"HC1"}, or \code{cluster}. Intervals are Wald's.}
    \item{\code{predict}}{has the \code{type}s \code{"link"} and \code{"response"}, and for classes
      \code{"class"} and \code{"probs"}, which is the same as \code{"response"}. It gives the first
      linear predictor or the mean, or with \code{predictor} that one or its parameter. It takes
      \code{se.fit} and \code{exclude}.}
    \item{\code{residuals}}{has the \code{type}s \code{"response"}, \code{"pearson"} and
      \code{"quantile"}. The last are standard normal under a built-in model, follow
      \code{\link{set.seed}}, and are the default if any row is censored. The others are \code{NA} in
      such a row. \code{plot} draws them against the first predictor and as a normal Q-Q plot.}
    \item{\code{anova}, \code{drop1}, \code{car::Anova}}{give likelihood-ratio tests. A term of a
      further predictor is named as in \code{"zero:x"}.}
    \item{\code{update}}{takes \code{formulas} with dots, and keeps those that are not named.}
    \item{\code{simulate}}{draws from a built-in family, without censoring.}
  }
  \code{logLik}, \code{AIC}, \code{step} and \code{\link{pirls_plot_terms}} work too, as do
  \pkg{sandwich}, \pkg{lmtest} and \pkg{broom}. There are no leverages.
}
\value{
  An object of class \code{"pirls_joint"}, which is no \code{"glm"}. Its \code{deviance} is minus
  twice the log-likelihood. It has the further components that \code{\link{pirls}} lists, and
  \item{predictor}{the predictor of each coefficient.}
  \item{constants}{the parameters without a formula, after their inverse links.}
  \item{classes}{the labels of the response, if it has classes.}
  \item{diverging}{the predictors that go to infinity, as \code{zero} does without excess zeros.}
}
\examples{
fit <- pirls(Species ~ Sepal.Width, "multinomial", iris)
predict(fit, iris[c(1, 51), ], type = "probs")
pirls(ordered(gear) ~ wt, pirls_family("ordinal", "probit"), mtcars)

spread <- pirls(dist ~ speed, gaussian, cars, formulas = list(sigma = ~ speed))
summary(spread)
drop1(spread)
predict(spread, cars[1:2, ], "response", se.fit = TRUE, predictor = "sigma")

# Distances over 80 are known only to be so
pirls(pmin(dist, 80) ~ speed, "tobit", cars, columns = list(event = dist <= 80))
}
\keyword{models}
\keyword{regression}
