\name{pirls_path}
\alias{pirls_path}
\alias{pirls_path.formula}
\alias{pirls_path.default}
\alias{coef.pirls_path}
\alias{plot.pirls_path}
\alias{predict.pirls_path}
\title{Lasso and Elastic-Net Paths}
\description{
  Fits a generalized linear model under an elastic-net penalty at a sequence of lambdas, and
  optionally cross-validates it.
}
\usage{
pirls_path(x, ...)

\method{pirls_path}{formula}(formula, family = gaussian, data, weights, subset,
           na.action, offset, contrasts = NULL, folds = NULL, ...)

\method{pirls_path}{default}(x, y, family = gaussian, weights = NULL, offset = NULL,
           intercept = TRUE, folds = NULL, ..., l1_ratio = 1,
           lambdas = NULL, lambda_count = 100L, lambda_min_ratio = NULL,
           standardize = FALSE, penalty_factor = NULL, lower = NULL,
           upper = NULL)

\method{coef}{pirls_path}(object, lambda = NULL, ...)

\method{predict}{pirls_path}(object, newdata = NULL, lambda = NULL,
        type = c("link", "response", "class"), offset = NULL, ...)

\method{plot}{pirls_path}(x, what = c("coefficients", "cv"), ...)
}
\arguments{
  \item{x}{a numeric or sparse matrix, without a column of ones. For \code{plot}, a
    path.}
  \item{y}{the response.}
  \item{formula, family, data, weights, subset, na.action, contrasts, lower, upper}{as for
    \code{\link{pirls}}. Smooth terms and an estimated theta are refused, and so are families with
    several predictors, apart from \code{"multinomial"}.}
  \item{offset}{added to the linear predictor. \code{predict} takes one only with a new matrix.}
  \item{intercept}{whether to add an unpenalized intercept to \code{x}.}
  \item{folds}{for cross-validation: a number of random folds, which follow \code{\link{set.seed}},
    or a label for each row.}
  \item{\dots}{the arguments of the default method, \code{backend}, and the settings \code{maxit}
    (at each lambda), \code{tolerance} and \code{trace}. For \code{plot}, graphical parameters.}
  \item{l1_ratio}{from 0, for ridge, to 1, for the lasso.}
  \item{lambdas}{the values of lambda, in any order.}
  \item{lambda_count, lambda_min_ratio}{without \code{lambdas}, this many fall geometrically from
    the least that zeroes every penalized coefficient to this part of it, and end early if the fit
    saturates. The default ratio is 1e-4, or 1e-2 with more columns than rows.}
  \item{standardize}{whether the penalty scales each column by its standard deviation.}
  \item{penalty_factor}{one for each coefficient, or some by name. The rest have 1, and the
    model's constant 0.}
  \item{object}{a path.}
  \item{lambda}{some of the path's lambdas; \code{"min"}, that of the least held-out deviance; or
    \code{"1se"}, the largest within one standard error of it. The default is all of them.}
  \item{newdata}{a data frame for a path from a formula, and otherwise a matrix like \code{x}.}
  \item{type}{the scale of the predictions, or the likeliest class of a multinomial path.}
  \item{what}{whether to draw the coefficients or the held-out deviance.}
}
\details{
  With deviance \eqn{D}, prior weights \eqn{w}, penalty factors \eqn{f} and \code{l1_ratio} \eqn{a},
  each fit minimizes
  \deqn{D / (2 \sum w) + \lambda \sum_j f_j (a |\beta_j| + (1 - a) \beta_j^2 / 2).}{%
    D / (2 sum(w)) + lambda sum(f (a |b| + (1 - a) b^2 / 2)).}
  Unlike \pkg{glmnet}, pirls does not standardize by default, uses the penalty factors as they are
  given, never rescales the response, and does not interpolate between lambdas.
}
\value{
  An object of class \code{"pirls_path"}, which also has \code{print} and \code{summary} methods.
  \item{coefficients}{a matrix with a column for each lambda.}
  \item{lambdas, deviance, objective, nonzero, outcome}{a value for each lambda. \code{nonzero}
    counts the intercept.}
  \item{cv_deviance, cv_se}{with \code{folds}: the held-out deviance per unit of weight, and its
    standard error.}
  \item{index_min, index_1se}{with \code{folds}: the places of \code{"min"} and \code{"1se"}.}
  \item{null.deviance, backend, passes}{as for \code{\link{pirls}}.}

  \code{coef} and \code{predict} give a column for each lambda, or a vector if one was asked for.
  A multinomial path has coefficients for every class, and they give an array by class and lambda.
}
\examples{
set.seed(1)
path <- pirls_path(mpg ~ ., data = mtcars, standardize = TRUE, folds = 5)
path
coef(path, "1se")
predict(path, mtcars[1:3, ], "min")
plot(path)
plot(path, "cv")
}
\keyword{models}
\keyword{regression}
