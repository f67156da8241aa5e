/* The row code of every built-in link and distribution. */
#ifndef PIRLS_BUILTINS_H
#define PIRLS_BUILTINS_H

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
