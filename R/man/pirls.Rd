\name{pirls}
\alias{pirls}
\title{Fit a Generalized Linear Model}
\description{
  Fits the model that \code{\link{glm}} fits, from the same arguments, on the CPU or a GPU. It needs
  no starting values, and says so when the optimum is on a boundary or at infinity.
}
\usage{
pirls(formula, family = gaussian, data, weights, subset, na.action,
      start = NULL, etastart, mustart, offset, control = list(),
      model = TRUE, method = "pirls_fit", x = FALSE, y = TRUE,
      singular.ok = TRUE, contrasts = NULL, ..., penalty = NULL,
      penalties = NULL, knots = NULL, lower = NULL, upper = NULL,
      select = "reml", firth = FALSE, backend = "auto",
      formulas = NULL, columns = NULL)
}
\arguments{
  \item{formula, data, weights, subset, na.action, offset, contrasts, singular.ok}{as for
    \code{\link{glm}}. The formula may have smooth terms: see \sQuote{Smooths}. The data may be a
    \code{\link{pirls_data}}.}
  \item{family}{an R \code{\link{family}}, a function that returns one, a
    \code{\link{pirls_family}}, or the name of either. See \sQuote{Families}.}
  \item{start}{coefficients to start from, in order or by name. Any that are not finite count as
    zero.}
  \item{etastart, mustart}{a linear predictor or means to start from. The first step of \code{glm}
    from them gives the start, and \code{etastart} goes before \code{start}.}
  \item{control, \dots}{settings of the solver, in a list or one by one. See \sQuote{Settings}.}
  \item{model}{whether to keep the model frame, which shares memory with \code{data} unless rows
    are dropped or that is a data.table. Without it the fit holds nothing by row: methods that need
    the rows evaluate the call again, and stop if the data have changed.}
  \item{method}{\code{"model.frame"} returns the model frame and fits nothing.}
  \item{x, y}{whether the fit has the model matrix, and the response.}
  \item{penalty}{a symmetric positive semi-definite matrix \eqn{S} with a row and a column for each
    coefficient, or for those that its names give. The fit minimizes the deviance plus
    \eqn{\beta' S \beta}{b' S b}. A vector is its diagonal, given as a bound is.}
  \item{penalties}{a list of such matrices, whose multipliers are selected.}
  \item{knots}{a list of knots by variable, as for \code{mgcv::gam}.}
  \item{lower, upper}{bounds: one for each coefficient, some by their names or their terms', or one
    for all but the model's constant. They cannot go with multipliers to select.}
  \item{select}{the criterion that selects multipliers: \code{"reml"} or \code{"gcv"}.}
  \item{firth}{whether to use Firth's penalty, the Jeffreys prior, which keeps the estimates finite
    under separation. It needs a fixed dispersion and theta, and no other penalty or bounds.}
  \item{backend}{\code{"cpu"}, \code{"gpu"}, \code{"reference"} (slow, for checking the others) or
    \code{"auto"}, the one expected to finish first. \code{"gpu"} without a usable one is an error.}
  \item{formulas, columns}{for a family with several predictors, the formulas of the further ones and
    the other values that it reads from each row. See \link{pirls-joint}.}
}
\details{
  Factors, and their interactions with each other and with numeric variables, are not expanded into
  columns, whatever their contrasts. The names and order of the coefficients are R's.
}
\section{Large factors}{
  One factor or interaction with treatment contrasts may have 16,777,216 columns, and the other
  terms 32,768 together. A large one is eliminated, which changes no result but keeps the time and
  the size of the fit linear in its levels. Printed output then shows only its first coefficients.
  A matrix of over 2 GB, such as the whole covariance or the model matrix, is refused with its size:
  \code{vcov} takes \code{columns}, which names coefficients or terms.
}
\section{Formulas}{
  A term has the value that R gives it, except that integers do not overflow, \pkg{bit64}'s
  \code{integer64} is a number like any other, ids of more than 15 digits stay apart as levels, and
  \code{paste} and \code{factor} make no level of \code{NA} or \code{NaN}. As everywhere in R,
  \code{\%in\%} is false for a missing value.

  These are refused, with the spelling that works:
  \itemize{
    \item Arithmetic that the formula would swallow, such as \code{x^2}, \code{x * x}, \code{x / z}
      for numbers, \code{a - b} where \code{b} is no term, \code{- offset(z)} and \code{x + k == 2}.
    \item A predictor that is made from the response, as in \code{log(y) ~ x + y}.
    \item A column of numbers that is text because of a few cells such as \code{"?"}, and
      text of more than ten different numbers such as \code{"1.5"}, \code{"1,200"} or \code{"12\%"}.
      Write \code{factor(x)} if the values are labels.
    \item A variable, weights or an offset whose names are the rows' names in another order.
  }

  What a term learns from the data is fixed for new rows, as in \code{I(x - mean(x))},
  \code{cut(x, 3)} or \code{as.numeric(factor(g))}. Columns of new data are converted to the types
  that were fitted, or refused. New data are also refused if a term depends on other rows in a way
  that cannot be fixed, as \code{rank(x)} does, or has values from outside the data, as
  \code{offset = log(d$time)} does.
}
\section{Families}{
  An R family is recognised by what its functions compute, whatever its name. That covers those of
  \pkg{stats}, \code{\link{quasi}} included, \code{MASS::negative.binomial} and Tweedie families,
  with any link of \code{\link{make.link}} or the log-log link. Any other runs on the CPU through
  its own functions.

  \code{family = "negative_binomial"} estimates theta, as \code{MASS::glm.nb} does, and
  \code{family = "beta"} fits a beta regression with its precision. \link{pirls-joint} lists the
  families for classes, excess zeros and censored responses.
}
\section{Smooths}{
  \code{s}, \code{te} and \code{ti} in a formula build their bases and penalties with \pkg{mgcv},
  which must be installed but need not be attached. Its arguments \code{bs}, \code{k}, \code{m},
  \code{by}, \code{fx} and \code{sp} work; \code{t2} and \code{id} are refused. The covariance is the
  Bayesian one. \code{\link{pirls_plot_terms}} draws the smooths, and \code{summary} tests each as
  \pkg{mgcv} does. Under REML, theta and the dispersion are part of the criterion, and the AIC counts
  the uncertainty of the multipliers.
}
\section{Settings}{
  \describe{
    \item{\code{maxit}}{the most iterations, 200 by default.}
    \item{\code{tolerance}}{the fit ends once a Newton step is shorter than this many standard
      errors. The default depends on the number of rows and lies between 1e-10 and 1e-5.}
    \item{\code{curvature}}{\code{"auto"}, \code{"fisher"} or \code{"observed"}: the weights of the
      iterations. It does not change the answer.}
    \item{\code{trace}}{whether to give a message at each iteration.}
    \item{\code{solver}}{\code{"direct"}, \code{"iterative"} for conjugate gradients, or
      \code{"auto"}, which takes those for two or more large factors. Their standard errors are
      computed for the columns that \code{vcov} or \code{confint} is given.}
    \item{\code{epsilon}}{that of \code{\link{glm.control}}. A fit goes on to the optimum, which
      meets any.}
  }
}
\section{Conditions}{
  An outcome other than \code{"converged"} gives a warning of classes \code{pirls_warning} and, for
  example, \code{pirls_warning_separation}, with the names of the \code{columns} and \code{rows}
  concerned. A \code{pirls_warning_aliased} names the coefficients in \code{tied}.

  Errors have the class \code{pirls_error} and one of \code{pirls_error_argument},
  \code{_data}, \code{_limit}, \code{_memory}, \code{_no_gpu}, \code{_gpu}, \code{_compile} and
  \code{_start}, and where they apply the names of the \code{row} and \code{column}.
}
\value{
  An object of classes \code{"pirls"}, \code{"glm"} and \code{"lm"}, with the components of
  \code{\link{glm}}. A negative binomial fit with an estimated theta is also a \code{"negbin"}.
  A fit with several predictors is a \code{"\link[=pirls-joint]{pirls_joint}"} instead.

  The components with a value for each row, and \code{qr} and \code{R}, take no time or memory until
  they are read, although \code{object.size} counts them. A saved fit holds the model frame, but
  not those or \code{data}, which it then finds by name and checks. With \code{model = FALSE} they
  are not among the \code{names}, and \code{$}, \code{[[}, \code{[} and \code{with} compute them.
  If the data are changed in place, a fit answers as before or stops.

  It also has
  \item{tied}{the names of the numeric coefficients that have their values only because an aliased
    column counts as zero, if there are any.}
  \item{outcome}{\code{"converged"}, \code{"boundary"} (some means are at the edge of their range,
    or theta is infinite), \code{"separation"} (some coefficients are infinite),
    \code{"iteration_limit"} or \code{"stalled"}. \code{converged} is true for the first two.}
  \item{advice}{what the outcome means and what to do.}
  \item{flagged_rows}{the names of the rows on the boundary, or fitted perfectly under separation.}
  \item{dispersion, edf, objective}{the dispersion, the effective degrees of freedom, and the
    deviance plus the penalty.}
  \item{pearson_dispersion}{Pearson's statistic over \code{df.residual}, for any family.}
  \item{term_edf, column_edf}{the effective degrees of freedom of each term and coefficient.}
  \item{smoothing, criterion, penalty}{the selected multipliers, the criterion there, and the whole
    penalty matrix.}
  \item{at_bound}{under bounds, -1 or 1 for a coefficient held at its lower or upper one, else 0.}
  \item{theta, SE.theta, twologlik}{if theta was estimated: its value, its standard error, and twice
    the log-likelihood.}
  \item{backend, backend_reason, passes}{the backend that ran, why, and its passes over the data.}
}
\seealso{
  \link{pirls-methods}, \code{\link{pirls_fit}}, \code{\link{pirls_path}},
  \code{\link{pirls_many}}, and \code{\link{pirls_probe}} for the options.
}
\examples{
fit <- pirls(breaks ~ wool * tension, poisson, warpbreaks)
summary(fit)

# Overdispersed counts, with theta estimated
pirls(breaks ~ wool * tension, "negative_binomial", warpbreaks)

# A ridge penalty that spares the intercept
pirls(am ~ wt + qsec, binomial, mtcars, penalty = diag(c(0, 1, 1)))

# No car with three gears has a manual transmission
tryCatch(pirls(am ~ I(gear == 3), binomial, mtcars),
         pirls_warning_separation = function(w) w$columns)
pirls(am ~ I(gear == 3), binomial, mtcars, firth = TRUE)

# No slope may be positive
pirls(mpg ~ wt + qsec + hp, data = mtcars, upper = 0)
}
\keyword{models}
\keyword{regression}
