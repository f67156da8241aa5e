\name{pirls_many}
\alias{pirls_many}
\alias{pirls_many.formula}
\alias{pirls_many.default}
\alias{predict.pirls_many}
\alias{summary.pirls_many}
\title{Fit Many Models on One Design}
\description{
  Fits a generalized linear model to each column of a response matrix, as for one model a gene or
  for the bootstrap. Each result equals that of \code{\link{pirls}}, and a model that does not
  converge spoils no other.
}
\usage{
pirls_many(x, ...)

\method{pirls_many}{formula}(formula, family = gaussian, data, weights, subset,
           na.action, offset, contrasts = NULL, ...)

\method{pirls_many}{default}(x, y, family = gaussian, weights = NULL, offset = NULL,
           intercept = TRUE, ..., params = list(), penalty = NULL)

\method{predict}{pirls_many}(object, newdata, model = NULL,
        type = c("link", "response"), offset = NULL, ...)

\method{summary}{pirls_many}(object, ...)
}
\arguments{
  \item{x}{a numeric or sparse matrix, without a column of ones.}
  \item{y}{a matrix with a column for each model. Binomial columns are proportions, with the trials
    as \code{weights}.}
  \item{formula}{a formula with such a matrix on its left, and no smooth terms.}
  \item{family, data, subset, contrasts, penalty}{as for \code{\link{pirls}}.}
  \item{na.action}{as for \code{\link{lm}}: a row that one model lacks is dropped from all. To drop
    it from that model alone, fill it in and give it a weight of zero there.}
  \item{weights, offset}{a value for each row, or a matrix like \code{y}. \code{predict} takes an
    offset only with a new matrix, one value a row.}
  \item{intercept}{whether to add an intercept to \code{x}.}
  \item{params}{a named list of the family's parameters, each with a value for each model. A
    \code{theta} of \code{NA} is estimated. Here and in \code{weights} and \code{offset}, models are
    matched by position, and their names in another order are refused.}
  \item{\dots}{the arguments of the default method, \code{backend}, and the settings
    \code{curvature}, \code{maxit} and \code{tolerance}.}
  \item{object}{a result of \code{pirls_many}.}
  \item{newdata}{a data frame for models from a formula, and otherwise a matrix like \code{x}.}
  \item{model}{names or positions of models. The default is all of them.}
  \item{type}{the scale of the predictions.}
}
\value{
  An object of class \code{"pirls_many"}.
  \item{coefficients, se}{matrices with a column for each model.}
  \item{deviance, dispersion, outcome}{a value for each model, as for \code{\link{pirls}}. One
    warning lists the models that did not converge.}
  \item{theta}{given or estimated, if the family has one.}
  \item{df_test}{the degrees of freedom of each model's t tests, infinite for z tests.}
  \item{backend}{the backend that ran.}

  \code{summary} gives a data frame of Wald tests, with a row for each model and coefficient.
  \code{predict} gives a column for each model, or a vector if one was asked for.
  A mean that separation sends to infinity gets its limit. One that the data do not determine takes
  aliased columns as zero, with a warning.
}
\examples{
set.seed(1)
samples <- data.frame(group = gl(2, 30), depth = runif(60, 1, 2))
counts <- matrix(rnbinom(60 * 20, size = 1, mu = 20 * samples$depth), 60)
genes <- pirls_many(counts ~ group + offset(log(depth)), "negative_binomial", samples)
head(subset(summary(genes), term == "group2"))

# A bootstrap, by weights
draws <- rmultinom(200, nrow(cars), rep(1, nrow(cars)))
again <- pirls_many(cars["speed"], replicate(200, cars$dist), weights = draws)
apply(coef(again), 1, sd)
}
\keyword{models}
\keyword{regression}
