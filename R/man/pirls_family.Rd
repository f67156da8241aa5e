\name{pirls_family}
\alias{pirls_family}
\alias{print.pirls_family}
\title{Built-in and Custom Families}
\description{
  Makes a family for \code{\link{pirls}}: one that is built in, or your own likelihood, which
  runs on the CPU and the GPU. Only a \code{body} needs a C compiler.
}
\usage{
pirls_family(name = NULL, link = NULL, ..., params = list(),
             builtin = NULL, body = NULL, mean = NULL, deviance = NULL,
             variance = NULL, start = NULL, loglik = NULL,
             estimate_dispersion = FALSE, eta_range = c(-Inf, Inf),
             spec_id = NULL, predictors = NULL, columns = NULL)
}
\arguments{
  \item{name, link}{a built-in family and its link. See \sQuote{Built-in families}.}
  \item{\dots, params}{the family's parameters as named numbers, one by one or in a list. Changing
    a value compiles nothing.}
  \item{builtin}{a built-in or R family, to be generated and compiled as a custom one.}
  \item{body}{C statements that compute one row. See \sQuote{Bodies}.}
  \item{mean}{an expression in \code{eta}, or in the \code{predictors} and \code{columns}.}
  \item{deviance}{the unit deviance, an expression in \code{y} and \code{mu} or \code{eta}. A term
    in \code{y} alone changes nothing, so minus twice the log-likelihood will do.}
  \item{variance}{an expression in \code{mu}. Without it, standard errors use the observed
    curvature.}
  \item{start}{an expression in \code{y} and the prior weight \code{wp}: the \code{eta} from which a
    row starts. With \code{predictors}, values of some of them by name.}
  \item{loglik}{a row's log-likelihood, its weight included, in \code{y}, \code{mu}, \code{eta},
    \code{wp} and \code{dispersion}. Without it there is no AIC. With \code{predictors} it is that of
    a row of unit weight, in \code{y} and those and the \code{columns}.}
  \item{estimate_dispersion}{whether to estimate the dispersion, or take it as 1.}
  \item{eta_range}{the open interval of valid \code{eta}.}
  \item{spec_id}{a name for the compiled kernel, of letters, digits and underscores.}
  \item{predictors}{the link of each unknown by its name, for up to 16. In an expression the name
    stands for the value after the inverse link. The model's formula is that of the first.}
  \item{columns}{the names of up to 16 further values that the likelihood reads from each row.}
}
\details{
  Give \code{name}, or \code{builtin}, or \code{body}, or \code{mean} and \code{deviance}, or
  \code{predictors} with \code{loglik} or \code{body}. \link{pirls-joint} covers fits of the last kind.
}
\section{Built-in families}{
  \tabular{lll}{
    \strong{name} \tab \strong{default link} \tab \strong{parameters} \cr
    \code{gaussian} \tab identity \tab \cr
    \code{binomial}, \code{quasibinomial} \tab logit \tab \cr
    \code{poisson}, \code{quasipoisson} \tab log \tab \cr
    \code{gamma} \tab inverse \tab \cr
    \code{inverse_gaussian} \tab inverse_squared \tab \cr
    \code{negative_binomial} \tab log \tab \code{theta}, estimated if absent \cr
    \code{beta} \tab logit \tab \code{theta}, estimated if absent \cr
    \code{tweedie} \tab log \tab \code{power}, estimated if absent \cr
    \code{student_t} \tab identity \tab \code{nu}, \code{sigma}, estimated if absent
  }
  \link{pirls-joint} lists the further ones, in which a parameter fixes the predictor of its name.
  The other links are \code{probit}, \code{cloglog}, \code{loglog}, \code{cauchit}, \code{sqrt}
  and any other power of the mean, as \code{power(1/3)} or \code{"power(1/3)"}.
  The negative binomial has dispersion 1, whereas for \code{MASS::negative.binomial} pirls follows
  \code{glm} and estimates one.
}
\section{Other R families}{
  Any family that \code{glm} takes needs no \code{pirls_family}. If its link, variance, deviance and
  likelihood are built in, it runs as the built-in one. Otherwise it runs on the CPU through its own
  functions, which always get all the rows at once. Of \pkg{mgcv}'s extended families, \code{nb} and
  \code{betar} estimate theta by maximum likelihood unless it is given, \code{tw} and \code{scat}
  need their parameters given, and the others are refused.
}
\section{Expressions}{
  An expression is a one-sided formula, a quoted call, or a string in C syntax with \code{^} for
  powers. It may use the parameters, \code{pi}, arithmetic, comparisons, \code{&}, \code{|},
  \code{!}, \code{ifelse}, \code{pmin} and \code{pmax} of two values, \code{abs}, \code{exp},
  \code{expm1}, \code{log}, \code{log1p}, \code{sqrt}, the trigonometric and hyperbolic functions,
  \code{gamma}, \code{lgamma}, \code{digamma}, \code{lfactorial}, \code{lbeta}, \code{lchoose},
  \code{logaddexp}, \code{log1mexp}, and \code{xlogy(x, y)}, which is \code{x * log(y)} but 0 where
  \code{x} is.

  It may also call \code{pnorm}, \code{plogis}, \code{dnorm}, \code{dlogis}, \code{dlnorm}, \code{dt},
  \code{dexp}, \code{dgamma}, \code{dweibull}, \code{dbeta}, \code{dpois}, \code{dbinom} and
  \code{dnbinom} with R's arguments, apart from \code{ncp} and the \code{prob} of \code{dnbinom}.
  A density must be taken inside its support. Counts need not be whole.

  R variables are not looked up: pass them as parameters. pirls takes the derivatives.
}
\section{Bodies}{
  A body reads \code{eta_i}, \code{y_i}, \code{wp} and the parameters. It sets the mean \code{mu};
  the weighted deviance \code{dev}; \code{grad_eta}, minus half its derivative; the weights
  \code{w_fisher}, \code{w_hessian} and \code{w_solver}; and the working responses \code{z_f} and
  \code{z_h}. The file \file{docs/custom-families.md} of the pirls sources has the whole contract.

  A body is native code that runs with your privileges. A saved fit holds its family's body, so
  read saved fits only from people whose code you would run.
}
\value{
  An object of classes \code{"pirls_family"} and \code{"family"}, whose \code{body} is the C code of
  a row. \code{glm} takes it only with \code{method = pirls_fit}.
}
\seealso{\code{\link{pirls_validate}}}
\examples{
pirls(Volume ~ log(Girth), pirls_family("tweedie", power = 1.5), trees)
pirls(stack.loss ~ ., pirls_family("student_t", nu = 4, sigma = 2), stackloss)

# A logit that never falls below a guessing rate
guessing <- pirls_family(
  mean = ~ g + (1 - g) * plogis(eta),
  deviance = ~ 2 * (xlogy(y, y / mu) + xlogy(1 - y, (1 - y) / (1 - mu))),
  variance = ~ mu * (1 - mu),
  params = list(g = 0.05)
)
pirls(case ~ spontaneous + induced, guessing, infert)

# A second unknown, with a formula of its own
spread <- pirls_family(loglik = ~ dnorm(y, m, s, log = TRUE), mean = ~ m,
                       predictors = c(m = "identity", s = "log"))
pirls(dist ~ speed, spread, cars, formulas = list(s = ~ speed))

# Least squares, as a body
squares <- pirls_family(estimate_dispersion = TRUE, body = "
  mu = eta_i;
  dev = wp * (y_i - mu) * (y_i - mu);
  grad_eta = wp * (y_i - mu);
  w_fisher = w_hessian = w_solver = wp;
  z_f = z_h = y_i;")
coef(pirls(dist ~ speed, squares, cars))
}
\keyword{models}
