#include "pass/terms.h"

#include "base/algebra.h"

static void measure(const pirls_terms *terms) {
    const pirls_likelihood_rows *rows = &terms->rows;
    pirls_clear(rows->count, terms->values);
    for (int k = 0; k < pirls_joint_etas(terms->joint); k++)
        for (int64_t i = 0, at = k * rows->stride; i < rows->count; i++, at++) {
            terms->slopes[at] = -rows->wp[i] * rows->eta[at];
            terms->values[i] += terms->slopes[at] * rows->eta[at] / 2;
        }
}

/* It leaves the later etas less the first. */
static void find_symmetric(const pirls_terms *terms, bool slopes) {
    pirls_likelihood_rows rows = terms->rows;
    int count = (int)rows.count;
    for (int k = 1; k < terms->joint->count; k++)
        pirls_axpy(count, -1, rows.eta, (double *)rows.eta + k * rows.stride);
    rows.eta += rows.stride;
    if (!slopes) {
        pirls_likelihood_value(terms->code, &rows, terms->values);
        return;
    }
    pirls_likelihood_terms(terms->code, &rows, terms->values, terms->slopes + rows.stride,
                           terms->curvatures + rows.stride);
    for (int i = 0; i < count; i++) terms->slopes[i] = 0, terms->curvatures[i] = 1;
    for (int k = 1; k < terms->joint->count; k++) {
        pirls_axpy(count, -1, terms->slopes + k * rows.stride, terms->slopes);
        pirls_axpy(count, -1, terms->curvatures + k * rows.stride, terms->curvatures);
    }
}

void pirls_terms_find(const pirls_terms *terms, bool slopes) {
    if (terms->stage->mode == PIRLS_STAGE_INTERVAL)
        measure(terms);
    else if (terms->joint->symmetric)
        find_symmetric(terms, slopes);
    else if (slopes)
        pirls_likelihood_terms(terms->code, &terms->rows, terms->values, terms->slopes,
                               terms->curvatures);
    else
        pirls_likelihood_value(terms->code, &terms->rows, terms->values);
}

static void curvature(const pirls_terms *terms, int j, int k, double *w) {
    const pirls_likelihood_rows *rows = &terms->rows;
    if (terms->joint->shape != PIRLS_SHAPE_MULTINOMIAL) {
        pirls_copy(rows->count, terms->curvatures + (k * (k + 1) / 2 + j) * rows->stride, w);
        return;
    }
    const double *a = terms->curvatures + j * rows->stride,
                 *b = terms->curvatures + k * rows->stride;
    double unit = j == k;
    for (int64_t i = 0; i < rows->count; i++) w[i] = rows->wp[i] * a[i] * (unit - b[i]);
}

bool pirls_terms_weight(const pirls_terms *terms, int j, int k, double *w) {
    const pirls_likelihood_rows *rows = &terms->rows;
    const double *a = terms->slopes + j * rows->stride, *b = terms->slopes + k * rows->stride;
    bool measures = terms->stage->mode == PIRLS_STAGE_INTERVAL,
         solves = terms->stage->weight == PIRLS_WEIGHT_SOLVER;
    if (pirls_stage_is_by_blocks(terms->stage) && j != k) return false;
    if (measures)
        pirls_copy(rows->count, rows->wp, w);
    else if (terms->stage->weight == PIRLS_WEIGHT_FISHER)
        for (int64_t i = 0; i < rows->count; i++) w[i] = a[i] * b[i];
    else
        curvature(terms, j, k, w);
    for (int64_t i = 0; solves && !measures && i < rows->count; i++)
        w[i] = w[i] == 0 && a[i] != 0 ? a[i] * a[i] / rows->wp[i] : fabs(w[i]);
    for (int64_t i = 0; i < rows->count; i++)
        if (w[i] != 0) return true;
    return false;
}

unsigned pirls_terms_check(const pirls_terms *terms, double *sum, double *squares,
                           double *classes) {
    const pirls_likelihood_rows *rows = &terms->rows;
    double first = 0, second = 0;
    pirls_likelihood_location(terms->code, rows, terms->values);
    for (int64_t i = 0; i < rows->count; i++) {
        double wp = rows->wp[i], location = terms->values[i];
        if (!(wp > 0)) continue;
        if (isnan(location)) return PIRLS_FLAG_INVALID_RESPONSE;
        first += wp * location;
        second += wp * location * location;
        if (terms->joint->shape != PIRLS_SHAPE_PLAIN && rows->y[i] > 0)
            classes[(int)rows->y[i] - 1] += wp;
    }
    *sum += first;
    *squares += second;
    return 0;
}
