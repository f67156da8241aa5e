/* A custom family's saturated value: the least deviance that a row of unit weight can have. It
 * follows the family's pirls_row_eval, pirls_row_start and pirls_row_at_mean. */

/* The body is compiled once for all the places that call it here. */
#if defined(__CUDACC__)
#define PIRLS_SHARED_FN static __device__ __noinline__ __attribute__((unused))
#elif !defined(PIRLS_SHARED_FN)
#define PIRLS_SHARED_FN static __attribute__((noinline, unused))
#endif

enum { PIRLS_LEAST_STARTS = 9, PIRLS_LEAST_ROUNDS = 200 };

typedef struct pirls_spot {
    double eta, mu, dev, pull, weight; /* `dev` is NaN if the family is not valid there */
    unsigned flags;
} pirls_spot;

PIRLS_SHARED_FN pirls_spot pirls_spot_at(double eta, double y, const double *params) {
    pirls_row row = pirls_row_eval(eta, y, 1, params);
    bool valid = !(row.flags & 0x20U) && isfinite(eta + row.dev + row.grad_eta);
    pirls_spot spot = {eta,          row.mu,        valid ? row.dev : PIRLS_NAN,
                       row.grad_eta, row.w_hessian, row.flags};
    return spot;
}

/* Where the usual links have the mean y, and then anywhere. */
PIRLS_FN double pirls_least_start(int k, double y, const double *params) {
    switch (k) {
    case 0: return y;
    case 1: return log(y);
    case 2: return 1 / y;
    case 3: return log(y / (1 - y));
    case 4: return sqrt(y);
    case 5: return pirls_row_start(y, 1, params);
    default: return k == 6 ? 0.5 : k == 7 ? -1 : 30;
    }
}

PIRLS_FN bool pirls_spot_is_perfect(pirls_spot spot, double y, double size) {
    bool level = fabs(spot.pull) <= 1e-13 * size * spot.weight || (spot.flags & 0x4U);
    return spot.dev == spot.dev && level && fabs(spot.mu - y) <= 1e-13 * fabs(y);
}

/* Goes downhill by Newton's steps, which double while they are slow and the way is open, and give
 * way to bisection once it has an end. False if the deviance never levels off. */
PIRLS_FN bool pirls_least_descend(pirls_spot *here, double y, const double *params,
                                  pirls_interval domain) {
    double top = here->dev, end = here->pull > 0 ? domain.upper : domain.lower;
    double last = PIRLS_INFINITY, decay = 0;
    int round = 0;
    for (; round < PIRLS_LEAST_ROUNDS && !(here->flags & 0x3U); round++) {
        double slope = fabs(here->pull), room = fabs(end - here->eta), fall = top - here->dev;
        double step = here->weight > 0 ? slope / here->weight : PIRLS_INFINITY;
        if (slope == 0 || slope * fmin(step, room) <= 1e-17 * (fmin(fall, 1.0) + fabs(here->dev)))
            break;
        step = step > 0.4 * last ? 2 * last : fmin(step, 1 + fabs(here->eta));
        double eta = here->eta + copysign(step < 0.9 * room ? step : room / 2, here->pull);
        if (eta == here->eta || eta == end) break;
        pirls_spot next = pirls_spot_at(eta, y, params);
        last = fabs(eta - here->eta);
        /* Far into a tail, a drop that the slope cannot explain is a formula losing its digits. */
        double drop = here->dev - next.dev;
        if (!(drop >= 0) || (slope * last < 1e-4 * fall && drop > 2.5 * slope * last)) {
            end = eta;
            continue;
        }
        if ((next.pull > 0) != (here->pull > 0)) end = here->eta;
        if (last >= 1 && !(next.flags & 0x3U)) decay = log(slope / fabs(next.pull)) / last;
        *here = next;
    }
    bool spent = round == PIRLS_LEAST_ROUNDS || (here->flags & 0x3U) || here->dev < -1e100 ||
                 !(fabs(here->mu) > 1e-100 && fabs(here->mu) < 1e100);
    if (!(spent && fabs(here->pull * here->eta) > 1e-9 * (top - here->dev))) return true;
    /* A slope that dies away as an exponential has a known way still to fall. */
    if (decay > 1e-4) here->dev -= 2 * fabs(here->pull) / decay;
    return decay > 1e-4;
}

/* A link may keep the mean from a response, as the log does from a negative one. The saturated fit
 * is then still mu = y, provided that the family is least there where it can be seen. Its value is
 * known if the deviance is written in mu, or if it is 0 where it can be seen. */
PIRLS_FN double pirls_least_beyond(pirls_spot first, pirls_spot best, double least, double y,
                                   const double *params) {
    if (!(fabs(best.mu - y) <= fabs(first.mu - y))) return least;
    pirls_spot matched = pirls_spot_at(first.eta, first.mu, params);
    if (!(fabs(matched.pull) <= 1e-9 * fabs(first.pull))) return least;
    double value = pirls_row_at_mean(y, y, params);
    if (value != value && isfinite(least))
        value = pirls_row_at_mean(y == 0 ? 1e-300 : y * (1 - 0x1p-53), y, params);
    if (isfinite(value)) return value < best.dev ? value : least;
    bool falls_short = fabs(best.mu - y) > 1e-6 * fabs(first.mu - y);
    return falls_short && fabs(matched.dev) < 1e-9 * least ? 0 : least;
}

/* Minus infinity if there is none. */
PIRLS_SHARED_FN double pirls_row_least(double y, const double *params) {
    pirls_spot first = {0, 0, PIRLS_INFINITY, 0, 0, 0};
    for (int k = 0; k < PIRLS_LEAST_STARTS; k++) {
        double eta = pirls_least_start(k, y, params);
        if (!isfinite(eta)) continue;
        pirls_spot spot = pirls_spot_at(eta, y, params);
        if (pirls_spot_is_perfect(spot, y, fabs(eta) + (k == 1 || k == 3))) return spot.dev;
        /* The last starts are only for want of any other, and a far one would hide the slope. */
        bool wanted = k < 6 ? !(spot.flags & 0x3U) : first.dev == PIRLS_INFINITY;
        if (wanted && spot.dev < first.dev) first = spot;
    }
    if (first.dev == PIRLS_INFINITY) return -PIRLS_INFINITY;
    pirls_spot best = first;
    bool levels = pirls_least_descend(&best, y, params, pirls_row_domain());
    return pirls_least_beyond(first, best, levels ? best.dev : -PIRLS_INFINITY, y, params);
}
