/* What the code for expressions calls where the textbook's formula would lose a tail. A function
 * and its mirror image start with the same work, which a compiler then does once. */
#ifndef PIRLS_TAILS_H
#define PIRLS_TAILS_H

#include "jit/shells/contract.h"

/* log cdf(x) */
PIRLS_FN double pirls_log_cdf(double x) {
    double ratio = pirls_tail_ratio(x), upper = log1p(-(std_norm_pdf(x) * ratio));
    double lower = log(PIRLS_NORMAL_PEAK * ratio) - 0.5 * fabs(x) * fabs(x);
    return x > 0 ? upper : lower;
}

/* pdf(x) / cdf(x) */
PIRLS_FN double pirls_hazard(double x) {
    double ratio = pirls_tail_ratio(x), density = std_norm_pdf(x);
    double upper = density / (1 - density * ratio), lower = 1 / ratio;
    return x > 0 ? upper : lower;
}

/* x + pdf(x) / cdf(x), given the second term. They cancel in the lower tail. */
PIRLS_FN double pirls_hazard_excess(double x, double hazard) {
    double inverse = 1 / pirls_at_least(fabs(x), 20), direct = x + hazard;
    double series = pirls_septic(inverse * inverse, 1, -2, 10, -74, 706, -8162, 110410, -1708394);
    return x < -20 ? inverse * series : direct;
}

/* log(1 - exp(-t)), given log t for where t has underflowed. */
PIRLS_FN double pirls_log_share(double t, double log_t) {
    double share = -expm1(-t), lost = ((1 - share) - exp(-t)) / share;
    double value = log(share) + (t > 1 ? lost : 0);
    return (t >= 0) & (t < 1e-100) ? log_t : value;
}

/* t / (exp(t) - 1): the derivative of that by log t. */
PIRLS_FN double pirls_share_rate(double t) {
    double value = t * exp(-t) / -expm1(-t);
    return t > 750 ? 0 : fabs(t) < 1e-100 ? 1 : value;
}

/* The derivative of that in turn by log t. */
PIRLS_FN double pirls_share_bend(double t, double rate) {
    double direct = rate * ((1 - rate) - pirls_at_most(t, 750));
    double series =
        t * (t * pirls_cubic(t * t, 1.0 / 6, -1.0 / 180, 1.0 / 5040, -1.0 / 151200) - 0.5);
    return fabs(t) < 0.05 ? series : direct;
}

#endif
