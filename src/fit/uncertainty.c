#include "fit/uncertainty.h"

#include "base/algebra.h"
#include "base/error.h"
#include "base/memory.h"
#include "linalg/blas.h"
#include "linalg/eigen.h"

/* The precision of a weak prior on the log multipliers, for the term that does not vanish as one of
 * them goes to infinity. */
static const double PRIOR = 0.1;
/* A curvature that is only rounding. */
static const double FLAT = 1e-8;

/* With B = E L at the selected multipliers, X'WX is I - B'B in the coordinates of L. */
typedef struct room {
    const pirls_smooths *smooths;
    double *turned, *image; /* B, and E beta */
    double *square, *work, *pull;
} room;

static double squared_length(size_t count, const double *x) {
    double sum = 0;
    for (size_t k = 0; k < count; k++) sum += x[k] * x[k];
    return sum;
}

/* The square in X'WX of the coefficients' derivative along a direction of the log multipliers. */
static double of_estimates(const room *r, const double *direction) {
    const pirls_smooths *s = r->smooths;
    pirls_clear(s->rows, r->work);
    for (int k = 0; k < s->count; k++)
        for (int i = s->starts[k]; i < s->starts[k + 1]; i++)
            r->work[i] = direction[k] * r->image[i];
    pirls_dgemv(true, s->rows, s->p, 1, r->turned, s->rows, r->work, 0, r->pull);
    pirls_dgemv(false, s->rows, s->p, 1, r->turned, s->rows, r->pull, 0, r->work);
    return squared_length(s->p, r->pull) - squared_length(s->rows, r->work);
}

/* The same for L, whose derivative is -L times the upper half of B' diag(direction) B. */
static double of_root(const room *r, const double *direction) {
    const pirls_smooths *s = r->smooths;
    size_t p = s->p;
    pirls_clear(p * p, r->square);
    for (int k = 0; k < s->count; k++)
        pirls_smooths_add_square(s, k, direction[k], r->turned, s->p, r->square);
    for (size_t j = 0; j < p; j++) r->square[j * p + j] /= 2;
    pirls_copy(s->rows * p, r->turned, r->work);
    pirls_dtrmm(s->rows, s->p, r->square, s->p, r->work, s->rows);
    return squared_length(p * p, r->square) - squared_length(s->rows * p, r->work);
}

/* The trace of F - F F, for F = I - B'B. */
static double most(const room *r) {
    const pirls_smooths *s = r->smooths;
    size_t p = s->p;
    double sum = 0;
    pirls_dsyrk(s->p, s->rows, 1, r->turned, s->rows, 0, r->square, s->p);
    for (size_t j = 0; j < p; j++) {
        const double *column = r->square + j * p;
        sum += column[j] * (1 - column[j]) - 2 * squared_length(j, column);
    }
    return sum;
}

/* The root's derivative depends on the order of the columns. So `square` gets the penalized
 * columns' rows of L, rotated to be those of a root in which all the others come first. */
static void order_root(const room *r, const double *root) {
    const pirls_smooths *s = r->smooths;
    size_t p = s->p, rows = s->rows;
    double *is_penalized = r->pull;
    for (size_t j = 0; j < p; j++) {
        double *column = r->square + j * p;
        is_penalized[j] = squared_length(rows, s->roots + j * rows) > 0;
        for (size_t i = 0; i <= j; i++) column[i] = is_penalized[i] * root[j * p + i];
        for (size_t i = j; is_penalized[j] == 0 && i-- > 0;) {
            if (column[i] == 0) continue;
            double *pivot = r->square + i * p, length = hypot(pivot[i], column[i]);
            double cosine = pivot[i] / length, sine = column[i] / length;
            for (size_t k = 0; k <= i; k++) {
                double own = pivot[k];
                pivot[k] = cosine * own + sine * column[k];
                column[k] = cosine * column[k] - sine * own;
            }
        }
    }
}

pirls_status pirls_uncertainty_df(const pirls_smooths *s, const double *root, const double *beta,
                                  double dispersion, double *hessian, double *df,
                                  pirls_error *error) {
    int64_t p = s->p, rows = s->rows, count = s->count;
    double *memory = pirls_alloc(2 * rows * p + p * p + rows + p + 3 * count, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    room r = {.smooths = s, .turned = memory, .work = memory + rows * p};
    r.square = r.work + rows * p;
    r.image = r.square + p * p;
    r.pull = r.image + rows;
    double *values = r.pull + p, sum = 0;
    for (int k = 0; k <= s->count; k++)
        for (int64_t j = 0, first = s->starts[k]; j < p; j++) {
            pirls_clear(s->starts[k + 1] - first, r.turned + j * rows + first);
            pirls_axpy((int)(s->starts[k + 1] - first), exp(s->rho[k] / 2),
                       s->roots + j * rows + first, r.turned + j * rows + first);
        }
    pirls_dgemv(false, s->rows, s->p, 1, r.turned, s->rows, beta, 0, r.image);
    order_root(&r, root);
    pirls_dtrmm(s->rows, s->p, r.square, s->p, r.turned, s->rows);
    pirls_eigen(s->count, hessian, values, values + count);
    for (int64_t k = 0; k < count; k++) {
        const double *direction = hessian + k * count;
        if (values[k] > FLAT && dispersion > 0)
            sum += of_estimates(&r, direction) / (dispersion * values[k]);
        sum += of_root(&r, direction) / (fmax(values[k], 0) + PRIOR);
    }
    *df = fmax(fmin(sum, most(&r)), 0);
    pirls_free(memory);
    return PIRLS_OK;
}
