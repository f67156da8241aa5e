/* What a mask and a query make of one row. NVRTC compiles this too. */
#ifndef PIRLS_RULE_H
#define PIRLS_RULE_H

#ifndef __CUDACC__
#include "base/stage.h"
#endif

/* A row is kept if it has a positive weight and no cut of the mask separates it. */
enum {
    /* Over the kept rows, `largest` is the most |x v|, and `relative` the most of that over
     * 1 + |eta| at `beta`. */
    PIRLS_QUERY_SLOPES,
    /* Of the kept rows with |x v| above `cut`: their `count`, and their deviance `now` at `beta`
     * and in the `limit` along v. `surprises` counts the kept rows that are among them or among
     * the mask's suspects, but not both. */
    PIRLS_QUERY_LIMITS,
    /* Lists the separated rows. Of those, `least` is the least |x v|, `relative` the most
     * |x w| / |x v|, and `now` the deviance at `beta`, if that is given. Of the kept rows,
     * `largest` is the most |x v|. */
    PIRLS_QUERY_SEPARATED,
    /* Lists the kept rows that are under half as far from `lower` or `upper` at `beta` as at v, or
     * nearer than `cut`. */
    PIRLS_QUERY_EDGE,
    PIRLS_QUERY_KINDS
};

/* A row's mark under a mask. */
enum { PIRLS_UNMARKED, PIRLS_SUSPECT, PIRLS_SEPARATED };

/* The totals of a query: four sums, then three maxima that are never negative. */
enum {
    PIRLS_RULE_COUNT,
    PIRLS_RULE_SURPRISES,
    PIRLS_RULE_NOW,
    PIRLS_RULE_LIMIT,
    PIRLS_RULE_LARGEST,
    PIRLS_RULE_RELATIVE,
    PIRLS_RULE_NEARNESS, /* 1 / least */
    PIRLS_RULE_TOTALS,
    PIRLS_RULE_MAXIMA = 0x70 /* as a mask */
};

/* PIRLS_FLAG_OUTSIDE_DOMAIN */
enum { PIRLS_RULE_OUTSIDE = 0x20 };

/* The numbers of a request's mask and query. */
typedef struct pirls_rule {
    double largest, relative, decrement;
    double cut, lower, upper;
    int raw;      /* the family's deviance may hold a term in y alone */
    int has_beta; /* the query has */
} pirls_rule;

/* What a query knows of a row of positive weight. */
typedef struct pirls_case {
    int mark;
    double offset, eta, xv, xw;
    /* Only if pirls_rule_evaluates: the deviance and gradient at eta. Under PIRLS_QUERY_LIMITS also
     * the deviance and flags at `far`, where pirls_rule_further ended. */
    double now, pull;
    double far, limit;
    unsigned flags;
} pirls_case;

/* Unlike fmin and fmax, these need no call on the host. Of a NaN in `b` they give `a`. */
PIRLS_STAGE_FN double pirls_lesser(double a, double b) { return b < a ? b : a; }
PIRLS_STAGE_FN double pirls_greater(double a, double b) { return b > a ? b : a; }

/* `slope` is x times the mask's step, and `curvature` the Fisher weight at the mask's `eta`. */
PIRLS_STAGE_FN int pirls_rule_suspects(const pirls_rule *rule, double slope, double eta,
                                       double curvature, double wp) {
    double size = 1 + fabs(eta);
    double least = 0.01 * pirls_lesser(pirls_lesser(1, rule->largest), rule->relative * size);
    return (fabs(slope) > least && rule->relative > 1e-4) ||
           fabs(curvature) * size * size <= rule->decrement + 1e-12 * wp;
}

/* A row's prior weight under a mask, whose `census` request.h describes. */
PIRLS_STAGE_FN double pirls_rule_weight(int mark, double census, double y, double wp) {
    if (mark != PIRLS_UNMARKED) return 0;
    return census > 0 ? (wp > 0) * ((y != 0) * ((int)census & 1) + (y != 1) * ((int)census & ~1))
                      : wp;
}

PIRLS_STAGE_FN int pirls_rule_evaluates(const pirls_rule *rule, int kind, int mark, double xv) {
    if (mark == PIRLS_SEPARATED) return kind == PIRLS_QUERY_SEPARATED && rule->has_beta;
    return kind == PIRLS_QUERY_LIMITS && fabs(xv) > rule->cut;
}

/* Where first to look for a row's limit. Far enough out, terms in eta that cancel would swallow a
 * term in y alone. */
PIRLS_STAGE_FN double pirls_rule_far(const pirls_rule *rule, double xv) {
    return copysign(rule->raw ? 640 : 1e300, xv);
}

/* Where to look next, given the body's outputs at `far`, which is returned if they serve. A custom
 * body may give NaN too far out, so nearer points are tried in turn. */
PIRLS_STAGE_FN double pirls_rule_further(double far, double mu, double dev, double pull) {
    double size = fabs(far);
    if (size == 640)
        return isfinite(dev) && fabs(pull) < 1e-15 * fabs(dev) ? far : copysign(1e300, far);
    if (!isnan(mu) && !isnan(dev)) return far;
    return copysign(size > 700 ? 700.0 : size > 30 ? 30.0 : size > 8 ? 8.0 : 3.0, far);
}

PIRLS_STAGE_FN void pirls_rule_limits(const pirls_rule *rule, const pirls_case *row,
                                      double *totals) {
    int moved = fabs(row->xv) > rule->cut;
    if (moved != (row->mark == PIRLS_SUSPECT)) totals[PIRLS_RULE_SURPRISES] += 1;
    if (!moved) return;
    double limit = row->limit, infinity = 1e300 * fabs(row->far) * 1e300;
    /* Where the body could not be taken all the way, its slope must vouch for the row. */
    if (fabs(row->far) < 1e300)
        limit = row->pull * row->xv >= 0 && isfinite(limit) ? fmin(limit, row->now) : infinity;
    totals[PIRLS_RULE_COUNT] += 1;
    totals[PIRLS_RULE_NOW] += row->now;
    totals[PIRLS_RULE_LIMIT] += row->flags & PIRLS_RULE_OUTSIDE ? infinity : limit;
}

PIRLS_STAGE_FN void pirls_rule_raise(double *totals, int total, double value) {
    totals[total] = pirls_greater(totals[total], value);
}

PIRLS_STAGE_FN double pirls_rule_room(const pirls_rule *rule, double eta) {
    return pirls_lesser(eta - rule->lower, rule->upper - eta);
}

/* Adds the row to the totals, and returns whether it is listed. */
PIRLS_STAGE_FN int pirls_rule_add(const pirls_rule *rule, int kind, const pirls_case *row,
                                  double *totals) {
    double size = fabs(row->xv);
    if (row->mark == PIRLS_SEPARATED) {
        if (kind != PIRLS_QUERY_SEPARATED) return 0;
        totals[PIRLS_RULE_COUNT] += 1;
        if (rule->has_beta) totals[PIRLS_RULE_NOW] += row->now;
        pirls_rule_raise(totals, PIRLS_RULE_NEARNESS, 1 / size);
        pirls_rule_raise(totals, PIRLS_RULE_RELATIVE, fabs(row->xw) / size);
        return 1;
    }
    if (kind == PIRLS_QUERY_EDGE) {
        double before = pirls_rule_room(rule, row->xv + row->offset);
        int near = pirls_rule_room(rule, row->eta) < pirls_greater(rule->cut, 0.5 * before);
        totals[PIRLS_RULE_COUNT] += near;
        return near;
    }
    if (kind == PIRLS_QUERY_LIMITS)
        pirls_rule_limits(rule, row, totals);
    else
        pirls_rule_raise(totals, PIRLS_RULE_LARGEST, size);
    if (kind == PIRLS_QUERY_SLOPES)
        pirls_rule_raise(totals, PIRLS_RULE_RELATIVE, size / (1 + fabs(row->eta)));
    return 0;
}

#endif
