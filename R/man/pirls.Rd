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
      select = "reml", firth = FALSE, backend = "auto")
}
\arguments{
  \item{formula, data, weights, subset, na.action, offset, contrasts, singular.ok}{as for
    \code{\link{glm}}. The formula may have smooth terms: see \sQuote{Smooths}.}
  \item{family}{an R \code{\link{family}}, a function that returns one, a
    \code{\link{pirls_family}}, or the name of either. See \sQuote{Families}.}
  \item{start}{coefficients to start from. Any that are not finite count as zero.}
  \item{etastart, mustart, y}{accepted so that a call to \code{glm} runs unchanged. pirls finds its
    own start, and computes \code{fit$y} on demand.}
  \item{control, \dots}{settings of the solver, in a list or one by one. See \sQuote{Settings}.}
  \item{model}{whether to keep the model frame, which shares memory with \code{data} unless rows
    are dropped. Without it, methods that need the rows evaluate the call again, and stop if the
    data no longer give the fit's deviance.}
  \item{method}{\code{"model.frame"} returns the model frame and fits nothing.}
  \item{x}{whether to build and keep the model matrix.}
  \item{penalty}{a symmetric positive semi-definite matrix \eqn{S} with a row and a column for each
    coefficient, or for those that its column names give. The fit minimizes the deviance plus
    \eqn{\beta' S \beta}{b' S b}.}
  \item{penalties}{a list of such matrices, whose multipliers are selected.}
  \item{knots}{a list of knots by variable, as for \code{mgcv::gam}.}
  \item{lower, upper}{bounds: one for each coefficient, some by name, or one for all but the
    intercept. They cannot go with multipliers to select.}
  \item{select}{the criterion that selects multipliers: \code{"reml"} or \code{"gcv"}.}
  \item{firth}{whether to use Firth's penalty, the Jeffreys prior, which keeps the estimates finite
    under separation. It needs a fixed dispersion and theta, and no other penalty or bounds.}
  \item{backend}{\code{"cpu"}, \code{"gpu"}, \code{"reference"} (slow, for checking the others) or
    \code{"auto"}, the one expected to finish first. \code{"gpu"} without a usable one is an error.}
}
\details{
  Factors with treatment contrasts, and their interactions with each other and with numeric
  variables, are never expanded into columns. Other terms go through \code{\link{model.matrix}}.
  The names and order of the coefficients are R's in either case.
}
\section{Families}{
  An R family is recognised by what its functions compute, whatever its name. That covers those of
  \pkg{stats}, \code{\link{quasi}} included, \code{MASS::negative.binomial} and Tweedie families,
  with any link of \code{\link{make.link}} or the log-log link. Any other is an error: write it with
  \code{\link{pirls_family}}.

  \code{family = "negative_binomial"} estimates theta, as \code{MASS::glm.nb} does, and
  \code{family = "beta"} fits a beta regression with its precision.
}
\section{Smooths}{
  \code{s}, \code{te} and \code{ti} in a formula build their bases and penalties with \pkg{mgcv},
  which must be installed but need not be attached. Its arguments \code{bs}, \code{k}, \code{m},
  \code{by}, \code{fx} and \code{sp} work; \code{t2} and \code{id} are refused. The covariance is the
  Bayesian one. \code{\link{pirls_plot_terms}} draws the smooths.
}
\section{Settings}{
  \describe{
    \item{\code{maxit}}{the most iterations, 200 by default.}
    \item{\code{tolerance}}{the fit ends once a Newton step is shorter than this many standard
      errors. The default depends on the number of rows and lies between 1e-10 and 1e-5.}
    \item{\code{curvature}}{\code{"auto"}, \code{"fisher"} or \code{"observed"}: the weights of the
      iterations. It does not change the answer.}
    \item{\code{trace}}{whether to give a message at each iteration.}
    \item{\code{epsilon}}{ignored, so that \code{\link{glm.control}} can be used.}
  }
}
\section{Conditions}{
  An outcome other than \code{"converged"} gives a warning of classes \code{pirls_warning} and, for
  example, \code{pirls_warning_separation}, with the names of the \code{columns} and \code{rows}
  concerned.

  Errors have the class \code{pirls_error} and one of \code{pirls_error_argument},
  \code{_data}, \code{_limit}, \code{_memory}, \code{_no_gpu}, \code{_gpu}, \code{_compile} and
  \code{_start}, and where they apply the names of the \code{row} and \code{column}.
}
\value{
  An object of classes \code{"pirls"}, \code{"glm"} and \code{"lm"}, with the components of
  \code{\link{glm}}. Those with a value for each row, and \code{qr}, \code{R} and \code{data}, are
  computed each time \code{$} or \code{[[} asks for them, and \code{names} does not list them. It
  can be saved and read in another process. It also has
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
