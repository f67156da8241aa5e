/* Minus the logarithm of Laplace's approximation, as a function of the search's parameters x.
 *
 * Those are the multipliers of the random terms, of any smooths, and any theta; then any log
 * dispersion; then the columns' coefficients, unless the inner fit finds them. The first three
 * kinds are held as x = log(1 + limit / lambda). The criterion is close to quadratic in that at
 * both ends, and a variance of zero is the ordinary point x = 0. */
#ifndef PIRLS_LAPLACE_H
#define PIRLS_LAPLACE_H

#include "fit/smooths.h"
#include "pirls/newton.h"
#include "systems/mixed/mixed.h"

/* The x that stands for 0. */
#define PIRLS_LAPLACE_ZERO 1e-30

/* The saturated log-likelihood, and its derivatives by the log dispersion. */
typedef struct pirls_saturated {
    double dispersion, theta;
    double value, slope, curvature;
} pirls_saturated;

typedef struct pirls_laplace {
    pirls_mixed system;
    pirls_smooths *smooths;
    pirls_newton newton;
    bool restricted; /* the columns' coefficients are integrated out too */
    bool divides;    /* a weight divides its row's dispersion, as in the criterion of smooths */
    double unit;     /* of eta */
    double log_det;  /* of the square of the transform from the columns to the design */

    int penalties, multipliers;     /* the second counts theta too */
    int theta, dispersion, columns; /* their places in x, or -1 */
    int count;
    double *limits;
    /* The columns' coefficients are this upper triangle times their x. Its columns are about
     * uncorrelated, and each moves the rows that it moves most by about a unit of eta. */
    double *basis;
    int64_t visits, most_visits; /* after those, a visit gives NaN */
    int64_t most_steps;          /* of an inner fit, or 0 */
    bool wants_guess;            /* the next visits are followed by a guess */

    /* The latest visit. */
    bool sound; /* it succeeded, and the system is still as it left it */
    double *at, *gradient;
    double *best; /* the latest x at which one did succeed */
    double value;
    double *stiffness; /* the diagonal of the latest guess */
    double *shares;    /* each penalty's value */
    double *edf;       /* what each leaves of its rank */
    pirls_saturated saturated;
    pirls_likelihood by_theta;
} pirls_laplace;

static inline double pirls_laplace_lambda(const pirls_laplace *l, const double *x, int k) {
    return l->limits[k] / expm1(x[k]);
}

static inline double pirls_laplace_scale(const pirls_laplace *l) {
    return l->dispersion < 0 ? 1 : exp(l->at[l->dispersion]);
}

/* Sets the multipliers and theta, and evaluates at the coefficients in hand. */
pirls_status pirls_laplace_set(pirls_laplace *l, const double *x);
/* Goes on from there to the modes. */
pirls_status pirls_laplace_descend(pirls_laplace *l, double tolerance);

/* As pirls_outer has them. A visit finds the gradient too. */
pirls_status pirls_laplace_visit(void *state, const double *x, double *value);
pirls_status pirls_laplace_slopes(void *state, double *gradient, double *curvature);

/* Term k's edf, from the system's inverse, and with its `spread` if that is to count. */
double pirls_laplace_edf(const pirls_laplace *l, int k, bool spread);
/* The same for smooth k, given its share of the rank of the penalty. */
double pirls_laplace_smooth_edf(const pirls_laplace *l, int k, double rank);

#endif
