for (name in c("boot", "broom", "car", "emmeans", "insight", "lmtest", "MASS", "mgcv", "parameters",
               "performance", "pscl", "sandwich")) {
  skip_if_not_installed(name)
}
refused <- function(call, pattern) testthat::expect_error(call, pattern, class = "pirls_error")
exact <- glm.control(1e-13, 200L)
few <- transform(mixed[1:90, ], spread = y * w)

# The data go in the call, since these packages evaluate it again wherever they are.
pair <- function(formula, family) {
  ours <- do.call("pirls", list(formula, family, few))
  if (family != "negative_binomial") {
    return(list(ours = ours, theirs = do.call("glm", list(formula, family, few, control = exact))))
  }
  theirs <- do.call(MASS::glm.nb, list(formula, few, control = exact))
  theirs$call[[1L]] <- quote(MASS::glm.nb)
  list(ours = ours, theirs = theirs)
}

pairs <- list(
  binomial = pair(z ~ x * a + time, "binomial"), gamma = pair(k ~ x + a + time, "Gamma"),
  negbin = pair(spread ~ x + a + time, "negative_binomial")
)

quietly <- function(of) {
  function(fit) {
    pdf(NULL)
    on.exit(dev.off())
    set.seed(1)
    utils::capture.output(result <- of(fit))
    if (is.data.frame(result)) lapply(result, as.vector) else result
  }
}

for (name in names(pairs)) {
  same <- function(of) expect_same(pairs[[name]], quietly(of), 1e-4)

  test_that(paste("car treats a fit as glm's or glm.nb's:", name), {
    for (type in 2:3) {
      for (test in c("LR", "Wald", "F")) same(function(fit) car::Anova(fit, type, test))
    }
    same(function(fit) car::lht(fit, "x = time", vcov = sandwich::vcovHC))
    same(function(fit) car::deltaMethod(fit, "x / time"))
    same(car::vif)
    same(car::outlierTest)
    same(function(fit) car::residualPlots(fit, plot = FALSE))
    same(function(fit) car::avPlots(fit, ~time))
  })

  test_that(paste("easystats, broom and sandwich treat a fit as glm's or glm.nb's:", name), {
    same(function(fit) insight::get_df(fit, "wald"))
    same(function(fit) attr(insight::get_statistic(fit), "statistic"))
    same(function(fit) as.data.frame(insight::get_predicted(fit, ci = 0.95)))
    same(parameters::p_value)
    same(function(fit) format(parameters::model_parameters(fit, ci_method = "wald")))
    same(function(fit) unlist(performance::r2(fit)))
    same(broom::glance)
    same(sandwich::vcovOPG)
    same(function(fit) sandwich::vcovBS(fit, ~k, R = 4L))
    same(function(fit) anova(fit, test = "Chisq")[["Pr(>Chi)"]])
  })
}

test_that("an estimated theta is known as glm.nb's is", {
  same <- function(of) expect_same(pairs$negbin, quietly(of), 1e-4)
  same(function(fit) performance::check_overdispersion(fit)$dispersion_ratio)
  same(pscl::predprob)
  same(function(fit) anova(fit)[["Pr(>Chi)"]])
  same(function(fit) MASS::dropterm(fit, test = "Chisq"))
  given <- pirls(spread ~ x, pirls_family("negative_binomial", theta = 2), few)
  expect_equal(performance::check_overdispersion(given)$dispersion_ratio, given$pearson_dispersion)
})

test_that("qq.gam simulates, and performance declines an R2, as for glm", {
  expect_same(pair(y ~ x, "poisson"), quietly(function(fit) mgcv::qq.gam(fit, rep = 5L)))
  expect_warning(grouped <- performance::r2(pirls(cbind(y, k) ~ x, binomial, few)), "Bernoulli")
  expect_null(grouped)
})

test_that("rows of weight zero count for nothing in a sandwich", {
  fit <- do.call("pirls", list(y ~ x + a, poisson, few, quote(w - 1)))
  rest <- do.call("glm", list(y ~ x + a, poisson, few[few$w > 1, ], quote(w - 1), control = exact))
  fits <- list(ours = fit, theirs = rest)
  for (type in c("HC0", "HC1", "HC3", "HC4")) {
    expect_same(fits, function(x) sandwich::vcovHC(x, type))
  }
  for (of in c(sandwich::sandwich, sandwich::vcovOPG)) expect_same(fits, of)
  expect_same(fits, function(x) sandwich::vcovCL(x, ~flag))
  refused(sandwich::vcovCL(fit, ~w), "weight zero")
  refused(sandwich::vcovCL(fit, ~flag, type = "HC1"), "weight zero")
})

test_that("the bootstrap of sandwich keeps weights, offsets and the penalty", {
  fit_to <- function(rows) {
    pirls(y ~ x + offset(log(time)), poisson, few[rows, ], w, penalty = diag(c(0, 200)))
  }
  set.seed(1)
  want <- cov(t(replicate(5L, coef(fit_to(sample(90L, replace = TRUE))))))
  set.seed(1)
  expect_equal(sandwich::vcovBS(fit_to(1:90), R = 5L), want)
})

test_that("the triangle of a penalized or bounded fit gives its covariance", {
  ridge <- pirls(y ~ x + a, poisson, few, penalty = diag(c(0, 50, 50, 50)))
  expect_equal(chol2inv(ridge$qr$qr), unname(vcov(ridge)))
  expect_equal(influence.measures(ridge)$infmat[, 1:4], dfbetas(ridge), ignore_attr = TRUE)
  bounded <- pirls(y ~ x + a, poisson, few, upper = c(x = 0.1))
  expect_equal(chol2inv(bounded$R)[-2L, -2L], unname(vcov(bounded)[-2L, -2L]))
})

test_that("emmeans takes any smooth, and the fit's own data", {
  data <- mixed
  size <- 4L
  fit <- pirls(
    y ~ a + s(x, by = a, bs = "cr", k = size) + s(o, bs = "re") + poly(k, 3), poisson, data
  )
  data <- mixed[1:20, ]
  grid <- expand.grid(o = sort(unique(mixed$o)), a = levels(mixed$a), x = mean(mixed$x), k = 2)
  means <- function(...) summary(emmeans::emmeans(fit, ~ o * a, at = list(k = 2), ...))
  for (exclude in list(NULL, "s(o)")) {
    want <- predict(fit, grid, se.fit = TRUE, exclude = exclude)
    expect_equal(as.list(means(exclude = exclude)[3:4]), want[1:2], ignore_attr = TRUE)
  }
})

test_that("emmeans finds the covariates of a smooth that is the only function", {
  fit <- pirls(y ~ a + s(x, bs = "cr", k = 4), poisson, few)
  want <- predict(fit, data.frame(a = levels(few$a), x = mean(few$x)))
  expect_equal(summary(emmeans::emmeans(fit, ~a))$emmean, unname(want))
})

test_that("lrtest of one fit keeps its offset", {
  fit <- pirls(y ~ x + offset(log(time)), poisson, few)
  expect_equal(lmtest::lrtest(fit)$Chisq[[2L]], fit$null.deviance - fit$deviance)
})
