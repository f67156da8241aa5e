#include "families/cumulative.h"

#include "families/compound.h"

/* Past this shape a limiting form is nearer than the general one, which also gets slow. */
#define VAST 1e8
enum { MOST_ROUNDS = 200000 };

double pirls_log_sum(double a, double b) {
    return a == b ? a + PIRLS_LN2 : (a > b ? a : b) + log1p(exp(-fabs(a - b)));
}

double pirls_log_rest(double x) {
    return x > -PIRLS_LN2 ? log(-expm1(fmin(x, 0))) : log1p(-exp(x));
}

static pirls_tails from_one(double tail, bool is_above) {
    double other = pirls_log_rest(tail);
    return (pirls_tails){is_above ? other : tail, is_above ? tail : other, false};
}

static double normal_above(double z) {
    return log(PIRLS_NORMAL_PEAK * pirls_mills_ratio(fmin(z, 1e300))) - 0.5 * z * z;
}

pirls_tails pirls_normal_tails(double z) { return from_one(normal_above(fabs(z)), z > 0); }

pirls_tails pirls_extreme_tails(double z) {
    return (pirls_tails){z < -40 ? z : pirls_log_rest(-exp(z)), -exp(z), false};
}

double pirls_normal_quantile(double above) {
    double z = sqrt(fmax(-2 * (above + PIRLS_LN2), 0));
    for (int round = 0; round < 20 && isfinite(z); round++) {
        double step = pirls_mills_ratio(z) * (normal_above(z) - above);
        z += step;
        if (fabs(step) < 1e-9 * (1 + z)) break;
    }
    return isnan(above) ? above : z;
}

/* 1 / (b0 + a1 / (b1 + ...)), by Lentz's method. */
typedef struct fraction {
    double value, c, d;
} fraction;

/* False once a term changes nothing. */
static bool extend(fraction *f, double a, double b) {
    double d = b + a * f->d, c = b + a / f->c;
    f->d = 1 / (d == 0 ? 1e-300 : d);
    f->c = c == 0 ? 1e-300 : c;
    f->value *= f->c * f->d;
    return fabs(f->c * f->d - 1) > 1e-15;
}

pirls_tails pirls_gamma_tails(double shape, double x) {
    if (!(x > 0 && x < INFINITY)) return from_one(isnan(x) ? x : -INFINITY, x > 0);
    if (shape > VAST) /* Wilson and Hilferty's cube root */
        return pirls_normal_tails(3 * sqrt(shape) * (expm1(log(x / shape) / 3) + 1 / (9 * shape)));
    double front =
        0.5 * (log(shape) - PIRLS_LOG_2PI) - pirls_poisson_gap(shape, x) - pirls_stirling(shape);
    if (x < shape + 1) {
        double sum = 1, term = 1;
        for (int n = 1; term > 1e-17 * sum; n++) sum += term *= x / (shape + n);
        return from_one(front + log(sum / shape), false);
    }
    fraction f = {1 / (x + 1 - shape), 1e300, 1 / (x + 1 - shape)};
    for (int n = 1; n < MOST_ROUNDS && extend(&f, n * (shape - n), x + 1 - shape + 2 * n);) n++;
    return from_one(front + log(f.value), true);
}

static double beta_below(double a, double b, double x, double rest) {
    if (x == 0) return -INFINITY;
    double n = a + b;
    double front = 0.5 * (log(b / (a * n)) - PIRLS_LOG_2PI) - pirls_poisson_gap(a, n * x) -
                   pirls_poisson_gap(b, n * rest) + pirls_stirling(n) - pirls_stirling(a) -
                   pirls_stirling(b);
    fraction f = {1, 1e300, 1};
    for (int m = 0; m < MOST_ROUNDS; m++) {
        bool odd = extend(&f, -(a + m) * (n + m) * x / ((a + 2 * m) * (a + 2 * m + 1)), 1);
        if (!extend(&f, (m + 1) * (b - m - 1) * x / ((a + 2 * m + 1) * (a + 2 * m + 2)), 1) && !odd)
            break;
    }
    return front + log(f.value);
}

pirls_tails pirls_beta_tails(double a, double b, double x, double rest) {
    bool above = x * (b + 1) > rest * (a + 1);
    /* As one shape outgrows the other, the odds times that shape have a gamma distribution. */
    if (b > VAST * (a + 1)) return pirls_gamma_tails(a, b * x / rest);
    if (a > VAST * (b + 1)) {
        pirls_tails mirror = pirls_gamma_tails(b, a * rest / x);
        return (pirls_tails){mirror.above, mirror.below, false};
    }
    return from_one(above ? beta_below(b, a, rest, x) : beta_below(a, b, x, rest), above);
}

/* Split between the counts below `least` and the others. */
static pirls_tails split_counts(double least, double mu, double theta) {
    if (least <= 0) return from_one(-INFINITY, false);
    pirls_tails t = isinf(theta)
                        ? pirls_gamma_tails(least, mu)
                        : pirls_beta_tails(least, theta, mu / (mu + theta), theta / (mu + theta));
    return (pirls_tails){t.above, t.below, false};
}

pirls_tails pirls_count_tails(double y, double mu, double theta) {
    return (pirls_tails){split_counts(y, mu, theta).below, split_counts(y + 1, mu, theta).above,
                         true};
}

pirls_tails pirls_positive_count_tails(double y, double mu, double theta) {
    pirls_tails all = pirls_count_tails(y, mu, theta), zero = split_counts(1, mu, theta);
    return (pirls_tails){all.below + pirls_log_rest(zero.below - all.below) - zero.above,
                         all.above - zero.above, true};
}
