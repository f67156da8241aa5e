/* The list of built-in distributions and links. All else about one is in its own file. */
#ifndef PIRLS_BUILTINS_H
#define PIRLS_BUILTINS_H

/* clang-format off */
#define PIRLS_DISTRIBUTIONS(X) \
    X(gaussian) X(student_t) X(binomial) X(beta) X(poisson) X(negative_binomial) X(gamma) \
    X(inverse_gaussian) X(tweedie)
#define PIRLS_LINKS(X) \
    X(identity) X(log) X(logit) X(probit) X(cloglog) X(loglog) X(cauchit) X(inverse) \
    X(inverse_squared) X(sqrt)
/* clang-format on */

#include "families/distributions/beta.h"
#include "families/distributions/binomial.h"
#include "families/distributions/gamma.h"
#include "families/distributions/gaussian.h"
#include "families/distributions/inverse_gaussian.h"
#include "families/distributions/negative_binomial.h"
#include "families/distributions/poisson.h"
#include "families/distributions/student_t.h"
#include "families/distributions/tweedie.h"
#include "families/links/cauchit.h"
#include "families/links/cloglog.h"
#include "families/links/identity.h"
#include "families/links/inverse.h"
#include "families/links/inverse_squared.h"
#include "families/links/log.h"
#include "families/links/logit.h"
#include "families/links/loglog.h"
#include "families/links/power.h"
#include "families/links/probit.h"
#include "families/links/sqrt.h"

#endif
