#include "pass/stretch.h"

#include "base/algebra.h"
#include "base/error.h"

_Static_assert((int)PIRLS_RULE_OUTSIDE == PIRLS_FLAG_OUTSIDE_DOMAIN, "the flag is the contract's");

enum { XV, ETA, XW, WEIGHTS, NOW, PULL, FAR, LIMIT, MU, FLAGS };

static double *array(const pirls_stretch *rows, int k) { return rows->work + k * rows->pitch; }

static pirls_status find_eta(const pirls_stretch *rows, int64_t vector) {
    double *eta = array(rows, ETA);
    PIRLS_TRY(rows->product(rows->state, vector, eta));
    for (int64_t i = 0; i < rows->count; i++) eta[i] += rows->offset[i];
    return PIRLS_OK;
}

pirls_status pirls_stretch_mark(const pirls_stretch *rows, uint8_t *restrict marks) {
    const pirls_mask *mask = &rows->request->mask;
    const double *wp = rows->wp, *eta = array(rows, ETA);
    double *slope = array(rows, XV), *curvature = array(rows, NOW);
    const int64_t count = rows->count;
    memset(marks, PIRLS_UNMARKED, count);
    if (mask->step) {
        PIRLS_TRY(rows->product(rows->state, PIRLS_VECTOR_STEP, slope));
        PIRLS_TRY(find_eta(rows, PIRLS_VECTOR_FROM));
        PIRLS_TRY(rows->rows(rows->state, eta, wp, (pirls_rows){.w_fisher = curvature}));
        for (int64_t i = 0; i < count; i++)
            if (wp[i] > 0 &&
                pirls_rule_suspects(&rows->rule, slope[i], eta[i], curvature[i], wp[i]))
                marks[i] = PIRLS_SUSPECT;
    }
    for (int64_t k = 0; k < mask->cut_count; k++) {
        const double cut = mask->cuts[k * (rows->columns + 1) + rows->columns];
        PIRLS_TRY(rows->product(rows->state, PIRLS_VECTOR_CUTS + k, slope));
        for (int64_t i = 0; i < count; i++)
            if (fabs(slope[i]) > cut && wp[i] > 0) marks[i] = PIRLS_SEPARATED;
    }
    return PIRLS_OK;
}

static pirls_status find_limits(const pirls_stretch *rows) {
    const double *wp = array(rows, WEIGHTS), *xv = array(rows, XV);
    double *far = array(rows, FAR), *pull = array(rows, XW);
    const pirls_rows out = {.mu = array(rows, MU),
                            .grad_eta = pull,
                            .dev = array(rows, LIMIT),
                            .flags = (uint32_t *)array(rows, FLAGS)};
    for (int64_t i = 0; i < rows->count; i++)
        far[i] = wp[i] > 0 ? pirls_rule_far(&rows->rule, xv[i]) : array(rows, ETA)[i];
    for (bool again = true; again;) {
        again = false;
        PIRLS_TRY(rows->rows(rows->state, far, wp, out));
        for (int64_t i = 0; i < rows->count; i++) {
            if (!(wp[i] > 0)) continue;
            double next = pirls_rule_further(far[i], out.mu[i], out.dev[i], pull[i]);
            again |= next != far[i];
            far[i] = next;
        }
    }
    return PIRLS_OK;
}

/* Leaves a weight only to the rows for which the query needs the family. */
static bool choose_rows(const pirls_stretch *rows, int kind, const uint8_t *marks) {
    const pirls_rule rule = rows->rule;
    const double *xv = array(rows, XV);
    double *weights = array(rows, WEIGHTS);
    bool any = false;
    pirls_clear(rows->count, weights);
    for (int64_t i = 0; i < rows->count; i++) {
        if (!pirls_rule_evaluates(&rule, kind, marks ? marks[i] : PIRLS_UNMARKED, xv[i])) continue;
        weights[i] = rows->wp[i];
        any = true;
    }
    return any;
}

/* It is inlined for each kind, which then reads only the arrays that were written for it. */
static inline __attribute__((always_inline)) pirls_status
answer(const pirls_stretch *rows, int kind, const uint8_t *marks, double *totals) {
    const pirls_rule rule = rows->rule;
    bool needs_eta = kind == PIRLS_QUERY_SLOPES || kind == PIRLS_QUERY_EDGE;
    PIRLS_TRY(rows->product(rows->state, PIRLS_VECTOR_V, array(rows, XV)));
    bool evaluates = (kind == PIRLS_QUERY_LIMITS || marks) && !needs_eta && rule.has_beta &&
                     choose_rows(rows, kind, marks);
    if (kind == PIRLS_QUERY_LIMITS && !evaluates && !marks) return PIRLS_OK;
    if (needs_eta || evaluates) PIRLS_TRY(find_eta(rows, PIRLS_VECTOR_BETA));
    if (evaluates)
        PIRLS_TRY(rows->rows(rows->state, array(rows, ETA), array(rows, WEIGHTS),
                             (pirls_rows){.dev = array(rows, NOW), .grad_eta = array(rows, PULL)}));
    if (kind == PIRLS_QUERY_LIMITS && evaluates) PIRLS_TRY(find_limits(rows));
    if (kind == PIRLS_QUERY_SEPARATED && marks)
        PIRLS_TRY(rows->product(rows->state, PIRLS_VECTOR_W, array(rows, XW)));

    const pirls_stretch in = *rows;
    uint8_t *listed = rows->request->query.listed;
    double sums[PIRLS_RULE_TOTALS];
    pirls_copy(PIRLS_RULE_TOTALS, totals, sums);
    for (int64_t i = 0; i < in.count; i++) {
        if (!(in.wp[i] > 0)) continue;
        pirls_case row = {.mark = marks ? marks[i] : PIRLS_UNMARKED,
                          .offset = in.offset[i],
                          .eta = needs_eta ? array(&in, ETA)[i] : 0,
                          .xv = array(&in, XV)[i],
                          .xw = kind == PIRLS_QUERY_SEPARATED && marks ? array(&in, XW)[i] : 0};
        if (evaluates && array(&in, WEIGHTS)[i] > 0) {
            row.now = array(&in, NOW)[i];
            if (kind == PIRLS_QUERY_LIMITS) {
                row.pull = array(&in, PULL)[i];
                row.far = array(&in, FAR)[i];
                row.limit = array(&in, LIMIT)[i];
                row.flags = ((const uint32_t *)array(&in, FLAGS))[i];
            }
        }
        if (pirls_rule_add(&rule, kind, &row, sums) && listed)
            listed[(in.first + i) / 8] |= (uint8_t)(1U << (in.first + i) % 8);
    }
    pirls_copy(PIRLS_RULE_TOTALS, sums, totals);
    return PIRLS_OK;
}

pirls_status pirls_stretch_answer(const pirls_stretch *rows, const uint8_t *marks,
                                  double totals[PIRLS_RULE_TOTALS]) {
    switch (rows->request->query.kind) {
    case PIRLS_QUERY_SLOPES: return answer(rows, PIRLS_QUERY_SLOPES, marks, totals);
    case PIRLS_QUERY_LIMITS: return answer(rows, PIRLS_QUERY_LIMITS, marks, totals);
    case PIRLS_QUERY_SEPARATED: return answer(rows, PIRLS_QUERY_SEPARATED, marks, totals);
    default: return answer(rows, PIRLS_QUERY_EDGE, marks, totals);
    }
}
