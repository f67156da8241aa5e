#include "linalg/arrow.h"

#include <sys/param.h>

#include "base/spread.h"
#include "base/team.h"
#include "simd/kernels.h"

enum { BAND = 24, DEPTH_STEP = 8 };

bool pirls_arrow_allocate(pirls_arrow *a, int *starts) {
    int64_t size = a->size, side = size * a->border;
    a->starts = starts;
    a->lines = pirls_alloc_zeros(size, sizeof *a->lines);
    a->none = pirls_alloc_zeros(size, sizeof *a->none);
    if (!a->lines || !a->none) return false;
    for (int b = 0; b < a->count; b++)
        for (int j = starts[b]; j < starts[b + 1]; j++) {
            a->lines[j] = a->stored - starts[b];
            a->stored += starts[b + 1] - starts[b];
        }
    a->stored += side;
    a->matrix.side = pirls_alloc(2 * a->stored + side + 2 * size, sizeof(double));
    if (!a->matrix.side) return false;
    a->matrix.blocks = a->matrix.side + side;
    a->inverse = (pirls_arrow_values){a->matrix.side + a->stored, a->matrix.blocks + a->stored};
    a->explained = a->inverse.side + a->stored;
    a->scale = a->explained + side;
    a->work = a->scale + size;
    if (a->count > 1 || a->border > 0) a->table = NULL;
    return true;
}

void pirls_arrow_free(pirls_arrow *a) {
    pirls_free(a->starts);
    pirls_free(a->lines);
    pirls_free(a->none);
    pirls_free(a->matrix.side);
}

void pirls_arrow_clear(pirls_arrow *a) {
    pirls_spread_clear(a->context, a->stored, a->matrix.side);
}

static double *square_of(const pirls_arrow *a, const pirls_arrow_values *values, int block) {
    return block < 0 ? values->side : pirls_arrow_at(a, values, a->starts[block], a->starts[block]);
}

/* Block -1 is the border's own corner. */
static pirls_cholesky factor_of(const pirls_arrow *a, int block) {
    int first = block < 0 ? 0 : a->starts[block];
    return (pirls_cholesky){.p = a->starts[block + 1] - first,
                            .r = square_of(a, &a->matrix, block),
                            .scale = a->scale + first,
                            .work = a->work + first,
                            .context = a->context,
                            .table = a->table,
                            .offloaded = a->offloaded};
}

static void solve_block(const pirls_arrow *a, int block, double *x) {
    const pirls_cholesky factor = factor_of(a, block);
    if (factor.p == 1)
        *x *= *factor.scale * *factor.scale;
    else if (factor.p > 1)
        pirls_cholesky_solve(&factor, x);
}

static double factor_block(pirls_arrow *a, int block) {
    pirls_cholesky factor = factor_of(a, block);
    if (factor.p == 0) return 0;
    pirls_cholesky_factor(&factor, a->none, 0, PIRLS_LOST_PIVOT, NULL);
    a->offloaded = factor.offloaded;
    return factor.weak > 0 ? NAN : pirls_cholesky_log_det(&factor);
}

static void solve_blocks(const pirls_arrow *a, double *x) {
    for (int b = 0; b < a->count; b++) solve_block(a, b, x + a->starts[b]);
}

double pirls_arrow_factor(pirls_arrow *a) {
    int64_t q = a->border;
    double log_det = 0, *side = a->matrix.side;
    for (int b = 0; b < a->count; b++) log_det += factor_block(a, b);
    for (int64_t l = 0; l < q; l++) {
        for (int64_t j = q; j < a->size; j++) a->work[j] = side[j * q + l];
        solve_blocks(a, a->work);
        for (int64_t j = q; j < a->size; j++) a->explained[j * q + l] = a->work[j];
    }
    for (int64_t j = q; q > 0 && j < a->size; j++)
        for (int l = 0; l < q; l++)
            if (side[j * q + l] != 0)
                pirls_axpy(l + 1, -side[j * q + l], a->explained + j * q, side + l * q);
    return log_det + factor_block(a, -1);
}

void pirls_arrow_solve(const pirls_arrow *a, double *x) {
    int64_t q = a->border;
    for (int64_t j = q; q > 0 && j < a->size; j++)
        pirls_axpy((int)q, -x[j], a->explained + j * q, x);
    solve_blocks(a, x);
    solve_block(a, -1, x);
    for (int64_t j = q; q > 0 && j < a->size; j++)
        x[j] -= pirls_dot((int)q, a->explained + j * q, x);
}

typedef struct squaring {
    int p;
    double *m;
} squaring;

static void transpose_band(void *argument, int task) {
    const squaring *s = argument;
    int64_t p = s->p, left = (int64_t)task * BAND, right = MIN(left + BAND, p);
    for (int64_t i = 0; i < right; i++)
        for (int64_t j = MAX(left, i + 1); j < right; j++) {
            s->m[i * p + j] = s->m[j * p + i];
            s->m[j * p + i] = 0;
        }
}

/* Writes a band of the columns of L'L above L. Only this task reads the band's own corner of L. */
static void square_band(void *argument, int task) {
    const squaring *s = argument;
    int64_t p = s->p;
    int left = task * BAND, width = MIN(BAND, s->p - left), depth = s->p - left;
    int whole = depth / DEPTH_STEP * DEPTH_STEP;
    double *band = s->m + left * p, corner[BAND][BAND];
    if (left > 0 && whole > 0)
        pirls_tile_kernels_for(pirls_isa_get())
            ->subtract_products(s->m + left, left, band + left, width, whole, p, band);
    for (int j = 0; j < width; j++) {
        double *column = band + j * p;
        for (int i = 0; i < left; i++)
            column[i] =
                pirls_dot(depth - whole, s->m + i * p + left + whole, column + left + whole) -
                column[i];
        for (int i = 0; i <= j; i++)
            corner[j][i] = pirls_dot(depth, band + i * p + left, column + left);
    }
    for (int j = 0; j < width; j++) pirls_copy(j + 1, corner[j], band + j * p + left);
}

static void invert_block(const pirls_arrow *a, int block) {
    const pirls_cholesky factor = factor_of(a, block);
    squaring s = {factor.p, square_of(a, &a->inverse, block)};
    if (s.p == 1) *s.m = *factor.scale * *factor.scale;
    if (s.p <= 1) return;
    int bands = (s.p + BAND - 1) / BAND;
    pirls_cholesky_root(&factor, s.m);
    pirls_team_run(a->context, 1e-9 * s.p * s.p, bands, transpose_band, &s);
    pirls_team_run(a->context, 1e-11 * s.p * s.p * s.p, bands, square_band, &s);
}

void pirls_arrow_invert(pirls_arrow *a) {
    int64_t q = a->border;
    double *side = a->inverse.side;
    for (int b = -1; b < a->count; b++) invert_block(a, b);
    for (int64_t j = 0; j < q; j++)
        for (int64_t l = 0; l < j; l++) side[l * q + j] = side[j * q + l];
    for (int b = 0; q > 0 && b < a->count; b++)
        for (int64_t j = a->starts[b]; j < a->starts[b + 1]; j++) {
            for (int64_t l = 0; l < q; l++)
                side[j * q + l] = -pirls_dot((int)q, a->explained + j * q, side + l * q);
            for (int64_t l = a->starts[b]; l <= j; l++)
                *pirls_arrow_at(a, &a->inverse, j, l) -=
                    pirls_dot((int)q, side + j * q, a->explained + l * q);
        }
}

double pirls_arrow_covariance(const pirls_arrow *a, int64_t j, int64_t l) {
    int64_t q = a->border, later = MAX(j, l), earlier = MIN(j, l);
    int block = 0;
    for (int end = a->count; earlier >= q && end - block > 1;) {
        int middle = (block + end) / 2;
        *(a->starts[middle] <= later ? &block : &end) = middle;
    }
    if (earlier < q || earlier >= a->starts[block])
        return *pirls_arrow_at(a, &a->inverse, later, earlier);
    return -pirls_dot((int)q, a->inverse.side + later * q, a->explained + earlier * q);
}
