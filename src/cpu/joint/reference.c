/* The reference backend's pass over a joint design: a few rows at a time, written out densely. */
#include "base/algebra.h"
#include "base/error.h"
#include "cpu/joint/pass.h"
#include "jit/likelihood/code.h"
#include "pass/terms.h"

enum { RUN = 256 };

typedef double column[RUN];

typedef struct reference {
    const pirls_problem *problem;
    const pirls_request *request;
    int etas, p, count;
    pirls_terms terms;
    column y, wp, values, w;
    column *eta, *origin, *slope, *columns;
    column *x; /* for each coefficient, and then each threshold's as the upper one of its row */
} reference;

/* The coefficients behind an eta, and the column of one of them. */
static void span(const reference *r, int eta, int *first, int *end) {
    const pirls_joint *joint = r->terms.joint;
    int k = pirls_joint_owner(joint, eta);
    bool null = r->request->point.intercept_only;
    *first = null ? k : (int)joint->first[k];
    *end = k + 1 == joint->count ? r->p : null ? k + 1 : (int)joint->first[k + 1];
}

static double *column_of(const reference *r, int eta, int j) {
    return r->x[eta < r->terms.joint->count ? j : j + r->terms.joint->constants - 1];
}

static void add_products(const reference *r, const double *beta, column *out) {
    for (int k = 0, first = 0, end = 0; k < r->etas; k++) {
        span(r, k, &first, &end);
        for (int j = first; j < end; j++) pirls_axpy(r->count, beta[j], column_of(r, k, j), out[k]);
    }
}

static void load(reference *r, int64_t top) {
    const pirls_data *data = r->problem->data;
    const pirls_joint *joint = data->joint;
    const pirls_response *response = &r->problem->response;
    const pirls_point *point = &r->request->point;
    const pirls_array none = {0};
    r->terms.rows.count = r->count = data->rows - top < RUN ? (int)(data->rows - top) : RUN;
    pirls_array_widen(&response->y, top, r->count, 0, r->y);
    pirls_array_widen(&response->weights, top, r->count, 1, r->wp);
    for (int c = 0; c < joint->column_count; c++)
        pirls_array_widen(&joint->columns[c], top, r->count, 0, r->columns[c]);
    for (int j = 0; j < r->p; j++) pirls_array_widen(&none, top, r->count, 1, r->x[j]);
    if (!point->intercept_only) pirls_data_expand(data, top, r->count, r->x[0], RUN);
    for (int k = 0, first = 0, end = 0; k < r->etas; k++) {
        const pirls_array *offset = k == 0 ? &response->offset : &joint->offsets[k];
        pirls_array_widen(point->skip_offset || k >= joint->count ? &none : offset, top, r->count,
                          0, r->eta[k]);
        span(r, k, &first, &end);
        for (int j = first; joint->shape == PIRLS_SHAPE_ORDINAL && k > 0 && j < end; j++)
            for (int i = 0; i < r->count; i++)
                column_of(r, k, j)[i] = pirls_joint_threshold(joint, k, r->y[i]) == j - first;
    }
    add_products(r, point->beta, r->eta);
}

static unsigned evaluate(reference *r, bool slopes, double *deviance) {
    unsigned flags = 0;
    double sum = 0;
    pirls_terms_find(&r->terms, slopes);
    for (int i = 0; i < r->count; i++) {
        sum += r->values[i];
        for (int k = 0; k < r->etas; k++) flags |= isfinite(r->eta[k][i]) ? 0 : PIRLS_STAGE_BAD_ETA;
    }
    *deviance -= 2 * sum;
    return flags;
}

static void add_block(reference *r, int j, int k, double *gram) {
    int top = 0, bottom = 0, left = 0, right = 0;
    span(r, j, &top, &bottom);
    span(r, k, &left, &right);
    for (int64_t a = top; a < bottom; a++) {
        column weighted;
        for (int i = 0; i < r->count; i++) weighted[i] = r->w[i] * column_of(r, j, (int)a)[i];
        for (int64_t b = j == k ? a : left; b < right; b++)
            gram[a < b ? b * r->p + a : a * r->p + b] +=
                pirls_dot(r->count, weighted, column_of(r, k, (int)b));
    }
}

static void add_sums(reference *r, pirls_sums *sums) {
    for (int i = 0; i < r->count; i++) sums->prior_weight += r->wp[i];
    if (r->request->stage.mode == PIRLS_STAGE_START) {
        sums->flags |=
            pirls_terms_check(&r->terms, &sums->pearson, &sums->deviance, sums->gradient);
        return;
    }
    sums->flags |= evaluate(r, true, &sums->deviance);
    pirls_transform_apply(r->request->transform, r->count, r->x[0], RUN);
    for (int k = 0, first = 0, end = 0; k < r->etas; k++) {
        span(r, k, &first, &end);
        for (int j = first; j < end; j++)
            sums->gradient[j] +=
                pirls_dot(r->count, column_of(r, k, j), r->terms.slopes + (int64_t)k * RUN);
        for (int j = 0; sums->gram && j <= k; j++)
            if (pirls_terms_weight(&r->terms, j, k, r->w)) add_block(r, j, k, sums->gram);
    }
}

static void add_ladder(reference *r, pirls_rungs *rungs) {
    memcpy(r->origin, r->eta, r->etas * sizeof(column));
    memset(r->slope, 0, r->etas * sizeof(column));
    add_products(r, r->request->direction, r->slope);
    for (int rung = 0; rung < r->request->rungs; rung++) {
        for (int k = 0; k < r->etas; k++)
            for (int i = 0; i < r->count; i++) {
                double moved = fabs(r->slope[k][i]) / (1 + fabs(r->origin[k][i]));
                if (r->wp[i] > 0) rungs->movement = fmax(rungs->movement, moved);
                r->eta[k][i] = r->origin[k][i] + r->request->step[rung] * r->slope[k][i];
            }
        rungs->flags[rung] |= evaluate(r, false, &rungs->deviance[rung]);
    }
}

pirls_status pirls_joint_reference_answer(const pirls_problem *problem,
                                          const pirls_request *request, pirls_reply *reply,
                                          pirls_error *error) {
    const pirls_data *data = problem->data;
    const pirls_joint *joint = data->joint;
    pirls_likelihood_code code;
    PIRLS_TRY(
        pirls_likelihood_open(problem->context, problem->family, false, data->rows, &code, error));
    int etas = pirls_joint_etas(joint), p = (int)pirls_request_width(request, data->columns);
    int curvatures = pirls_family_likelihood(problem->family)->curvatures + joint->symmetric;
    reference r = {.problem = problem, .request = request, .etas = etas, .p = p};
    r.eta = pirls_alloc_zeros(4 * etas + curvatures + joint->column_count + p + joint->constants,
                              sizeof(column));
    if (!r.eta) return PIRLS_FAIL_MEMORY(error);
    r.origin = r.eta + etas;
    r.slope = r.origin + etas;
    column *slopes = r.slope + etas;
    r.columns = slopes + etas + curvatures;
    r.x = r.columns + joint->column_count;
    r.terms = (pirls_terms){
        joint,    &code,     &request->stage, {0, RUN, r.eta[0], r.y, r.wp, r.columns[0]},
        r.values, slopes[0], slopes[etas]};
    pirls_reply_clear(reply, request, data->columns);
    pirls_status status = PIRLS_OK;
    int64_t advance = RUN * (request->point.stride > 1 ? request->point.stride : 1);
    for (int64_t top = 0; top < data->rows && status == PIRLS_OK; top += advance) {
        load(&r, top);
        if (request->kind == PIRLS_ASK_LADDER)
            add_ladder(&r, &reply->ladder);
        else
            add_sums(&r, &reply->sums);
        if (problem->poll) status = problem->poll(problem->poller, error);
    }
    pirls_free(r.eta);
    return status;
}
