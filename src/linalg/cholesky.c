/* BLAS is not used here: a threaded one leaves its workers spinning, in the way of the next pass,
 * and its bits depend on their number. Instead each task of the team owns a block of columns, and
 * follows close behind the tasks that it depends on. */
#include "linalg/cholesky.h"

#include <math.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "base/team.h"
#include "simd/kernels.h"

/* The rows that are made at once, and the columns of a task: in the factor and in a solve. */
enum { BAND = 8, BLOCK = 3 * BAND, SOLVE_BLOCK = 128 };

/* Rounding leaves the pivot of a dependent column well above this. */
static const double NEGATIVE_PIVOT = -1e-6;

static double *column_of(const pirls_cholesky *factor, int j) {
    return factor->r + (size_t)j * factor->p;
}

/* For a factor or an inverse. */
static void run_blocks(const pirls_cholesky *factor, void (*work)(void *, int), void *argument,
                       pirls_context *context) {
    double p = factor->p;
    pirls_team_run(context, 1e-11 * p * p * p, (factor->p + BLOCK - 1) / BLOCK, work, argument);
}

/* In the columns from `left` to `right` of `out`, takes from the band that starts at row `first`
 * the products of their rows from `top` to the band with those of the band's own columns of R. */
static void subtract_above(const pirls_cholesky *factor, int first, int top, double *out, int left,
                           int right) {
    int64_t p = factor->p;
    int depth = first - top, height = MIN(BAND, factor->p - first), blocked = height / 4 * 4;
    const double *own = column_of(factor, first) + top;
    double *others = out + left * p;
    if (depth == 0) return;
    if (blocked > 0)
        pirls_tile_kernels_for(pirls_isa_get())
            ->subtract_products(own, blocked, others + top, right - left, depth, p, others + first);
    for (int j = left; j < right; j++, others += p)
        for (int i = blocked; i < height; i++)
            others[first + i] -= pirls_dot(depth, own + i * p, others + top);
}

static inline void solve_corner(const double *corner, int64_t p, const double *inverse, int height,
                                double *x) {
    double solved[BAND];
#pragma GCC unroll 8
    for (int i = 0; i < height; i++) {
        double rest = x[i];
#pragma GCC unroll 8
        for (int k = 0; k < i; k++) rest -= corner[i * p + k] * solved[k];
        x[i] = solved[i] = inverse[i] != 0 ? rest * inverse[i] : 0;
    }
}

/* Solves with the transpose of the diagonal block of the band that starts at row `first`, for
 * `count` columns of the band's height that are `leading` apart. Rows left out give zero. */
static void solve_band(const pirls_cholesky *factor, int first, double *x, int64_t leading,
                       int count) {
    int64_t p = factor->p;
    int height = MIN(BAND, factor->p - first);
    const double *corner = column_of(factor, first) + first;
    double inverse[BAND];
    for (int i = 0; i < height; i++)
        inverse[i] = factor->scale[first + i] != 0 ? 1 / corner[i * p + i] : 0;
    for (int j = 0; j < count; j++, x += leading)
        if (height == BAND) /* a constant, for straight-line code */
            solve_corner(corner, p, inverse, BAND, x);
        else
            solve_corner(corner, p, inverse, height, x);
}

typedef struct factoring {
    pirls_cholesky *factor; /* whose `work` is the scale before any column proves weak */
    double shift, least;
    const double *floors;
    atomic_int finished; /* columns */
} factoring;

/* The diagonal block from `first` to `end`, from which the rows above have been subtracted. */
static void factor_corner(const factoring *job, int first, int end) {
    pirls_cholesky *factor = job->factor;
    double *scale = factor->scale;
    for (int j = first; j < end; j++) {
        double *column = column_of(factor, j);
        for (int i = first; i < j; i++) {
            const double *earlier = column_of(factor, i);
            double rest = column[i] - pirls_dot(i - first, earlier + first, column + first);
            column[i] = scale[i] == 0 ? 0 : rest / earlier[i];
        }
        double pivot = column[j] - pirls_dot(j - first, column + first, column + first);
        double bound = fmax(job->least, job->floors ? job->floors[j] * scale[j] * scale[j] : 0);
        if (scale[j] != 0 && !(pivot > bound)) {
            factor->weak++;
            factor->indefinite |= pivot < NEGATIVE_PIVOT;
            for (int i = 0; i < j; i++) column_of(factor, i)[j] = column[i] / scale[j];
            scale[j] = 0;
        }
        if (scale[j] == 0) pirls_clear(j, column);
        column[j] = scale[j] == 0 ? 1 : sqrt(pivot);
    }
}

/* Each band of R comes from products of the columns above it, which are contiguous. */
static void factor_block(void *argument, int task) {
    factoring *job = argument;
    const pirls_cholesky *factor = job->factor;
    int left = task * BLOCK, right = MIN(left + BLOCK, factor->p);
    for (int j = left; j < right; j++) {
        double *column = column_of(factor, j);
        for (int i = 0; i < j; i++) column[i] = column[i] * factor->work[i] * factor->work[j];
        column[j] =
            (factor->diagonal ? column[j] * factor->work[j] * factor->work[j] : 1) + job->shift;
    }
    for (int first = 0, finished = 0; first < right; first += BAND) {
        int end = MIN(first + BAND, right);
        if (first < left && finished < end) finished = pirls_team_await(&job->finished, end);
        subtract_above(factor, first, 0, factor->r, left, right);
        if (first == left) {
            factor_corner(job, first, end);
            job->finished = left = end;
        }
        if (left < right)
            solve_band(factor, first, column_of(factor, left) + first, factor->p, right - left);
    }
}

static void equilibrate(pirls_cholesky *factor, const bool *dropped, double shift) {
    factor->weak = 0;
    factor->indefinite = factor->offloaded = factor->kept = false;
    factor->shift = shift;
    for (int j = 0; j < factor->p; j++) {
        double diagonal = factor->diagonal ? factor->diagonal[j] : column_of(factor, j)[j];
        bool usable = !dropped[j] && diagonal > 1e-300 && isfinite(diagonal);
        factor->weak += !usable && !dropped[j];
        for (int i = 0; !usable && !dropped[j] && i < j; i++) column_of(factor, i)[j] = 0;
        factor->indefinite |= diagonal < 0 && !dropped[j];
        factor->work[j] = factor->scale[j] = usable ? 1 / sqrt(diagonal) : 0;
    }
}

bool pirls_cholesky_factor_kept(pirls_cholesky *factor, const pirls_kept *kept, const bool *dropped,
                                double shift, double least) {
    equilibrate(factor, dropped, shift);
    factor->kept = factor->offloaded =
        factor->weak == 0 && factor->table->factor_kept &&
        factor->table->factor_kept(factor->context, factor->p, kept, factor->scale, shift, least,
                                   factor->work);
    for (int j = 0; factor->kept && j < factor->p; j++) column_of(factor, j)[j] = factor->work[j];
    return factor->kept;
}

/* Brings to the host a factor that is not there, and returns whether it was not. */
static bool bring_back(const pirls_cholesky *factor) {
    bool kept = factor->kept;
    if (kept) factor->remake(factor->owner);
    return kept;
}

void pirls_cholesky_factor(pirls_cholesky *factor, const bool *dropped, double shift, double least,
                           const double *floors) {
    equilibrate(factor, dropped, shift);
    const pirls_backend_table *table = factor->table;
    double strictest = least;
    for (int j = 0; floors && j < factor->p; j++)
        strictest = fmax(strictest, floors[j] * factor->scale[j] * factor->scale[j]);
    factor->offloaded =
        table && table->factor &&
        table->factor(factor->context, factor->p, factor->r, factor->scale, shift, strictest);
    if (factor->offloaded) return;
    run_blocks(factor, factor_block, &(factoring){factor, shift, least, floors, 0},
               factor->context);
}

/* The first `blocks` tasks solve with R' from the top, and the rest with R from the bottom. */
typedef struct solving {
    const pirls_cholesky *factor;
    double *x;
    int blocks;
    atomic_int finished; /* tasks */
} solving;

static void solve_down(solving *job, int task) {
    double *x = job->x;
    int left = task * SOLVE_BLOCK, right = MIN(left + SOLVE_BLOCK, job->factor->p);
    for (int from = 0, to = 0; from < left; from = to) {
        to = SOLVE_BLOCK * pirls_team_await(&job->finished, from / SOLVE_BLOCK + 1);
        for (int j = left; j < right; j++)
            for (int top = from; top < to; top += SOLVE_BLOCK)
                x[j] -= pirls_dot(SOLVE_BLOCK, column_of(job->factor, j) + top, x + top);
    }
    for (int j = left; j < right; j++) {
        const double *column = column_of(job->factor, j);
        x[j] = (x[j] - pirls_dot(j - left, column + left, x + left)) / column[j];
    }
}

/* x -= alpha column, in fours that become vector code. */
static void subtract(int count, double alpha, const double *restrict column, double *restrict x) {
    int i = 0;
    for (; i + 4 <= count; i += 4)
        for (int k = 0; k < 4; k++) x[i + k] -= alpha * column[i + k];
    for (; i < count; i++) x[i] -= alpha * column[i];
}

static void solve_up(solving *job, int task) {
    int top = (2 * job->blocks - 1 - task) * SOLVE_BLOCK;
    int end = MIN(top + SOLVE_BLOCK, job->factor->p), finished = 0;
    for (int j = job->factor->p - 1; j >= top; j--) {
        const double *column = column_of(job->factor, j);
        int needed = MIN(2 * job->blocks - j / SOLVE_BLOCK, task);
        if (finished < needed) finished = pirls_team_await(&job->finished, needed);
        if (j < end) job->x[j] /= column[j];
        subtract(MIN(j, end) - top, job->x[j], column + top, job->x + top);
    }
}

static void solve_block(void *argument, int task) {
    solving *job = argument;
    (task < job->blocks ? solve_down : solve_up)(job, task);
    job->finished = task + 1;
}

/* False, with nothing done, if the factor was kept and has been lost. */
static bool solve_scaled(const pirls_cholesky *factor, double *x) {
    if (factor->offloaded && factor->table->solve(factor->context, factor->p, x)) return true;
    if (factor->kept) return false;
    int blocks = (factor->p + SOLVE_BLOCK - 1) / SOLVE_BLOCK;
    pirls_team_run(factor->context, 0.4e-9 * factor->p * factor->p, 2 * blocks, solve_block,
                   &(solving){factor, x, blocks, 0});
    return true;
}

void pirls_cholesky_solve(const pirls_cholesky *factor, double *x) {
    for (int j = 0; j < factor->p; j++) x[j] *= factor->scale[j];
    if (!solve_scaled(factor, x) && bring_back(factor)) (void)solve_scaled(factor, x);
    for (int j = 0; j < factor->p; j++) x[j] *= factor->scale[j];
}

void pirls_cholesky_explain(const pirls_cholesky *factor, const double *mix, double *x) {
    (void)bring_back(factor);
    pirls_clear(factor->p, x);
    for (int j = 1; j < factor->p; j++)
        for (int i = 0; mix[j] != 0 && i < j; i++) x[i] += mix[j] * column_of(factor, i)[j];
    for (int j = factor->p - 1; j >= 0; j--) {
        const double *column = column_of(factor, j);
        if (x[j] == 0) continue;
        subtract(j, x[j] / column[j], column, x);
        x[j] *= factor->scale[j] / column[j];
    }
}

/* Two steps of inverse iteration. */
static bool find_least(const pirls_cholesky *factor, double *least) {
    double *x = factor->work;
    for (int j = 0; j < factor->p; j++) x[j] = pirls_generic(j);
    if (!solve_scaled(factor, x)) return false;
    double before = pirls_dot(factor->p, x, x);
    if (!solve_scaled(factor, x)) return false;
    *least = sqrt(before / pirls_dot(factor->p, x, x));
    return true;
}

double pirls_cholesky_least(const pirls_cholesky *factor) {
    double least = 1;
    if (factor->p > 0 && !find_least(factor, &least) && bring_back(factor))
        (void)find_least(factor, &least);
    return isnan(least) ? 0 : least;
}

typedef struct inverting {
    const pirls_cholesky *factor;
    double *root;
} inverting;

/* Solves R'L = I for a block of columns, a band at a time. L lies below the diagonal and over the
 * diagonal blocks, which in R only this task and those before it read. */
static void invert_block(void *argument, int task) {
    const inverting *job = argument;
    const pirls_cholesky *factor = job->factor;
    int64_t p = factor->p;
    int left = task * BLOCK;
    for (int first = left; first < p; first += BAND) {
        int height = MIN(BAND, factor->p - first), right = MIN(left + BLOCK, first);
        for (int j = left; j < right; j++) pirls_clear(height, job->root + j * p + first);
        for (int j = left; j < right; j += BAND)
            subtract_above(factor, first, j, job->root, j, j + BAND);
        solve_band(factor, first, job->root + left * p + first, p, right - left);
        if (first >= left + BLOCK) continue;
        double corner[BAND][BAND] = {{0}};
        for (int j = 0; j < height; j++) corner[j][j] = 1;
        solve_band(factor, first, (double *)corner, BAND, height);
        for (int j = 0; j < height; j++)
            pirls_copy(height, corner[j], job->root + (first + j) * p + first);
    }
}

/* Moves a block of the rows of L to the columns of D L'. */
static void turn_block(void *argument, int task) {
    const inverting *job = argument;
    int64_t p = job->factor->p;
    int right = MIN((task + 1) * BLOCK, job->factor->p);
    for (int left = task * BLOCK; left < right; left += BAND) {
        int end = MIN(left + BAND, right);
        for (int i = 0; i < end; i++)
            for (int j = i > left ? i : left; j < end; j++) {
                double value = job->root[i * p + j];
                job->root[i * p + j] = 0;
                job->root[j * p + i] = value * job->factor->scale[i];
            }
    }
}

void pirls_cholesky_root(const pirls_cholesky *factor, double *root) {
    if (factor->offloaded && factor->table->root(factor->context, factor->p, factor->scale, root))
        return;
    (void)bring_back(factor);
    inverting job = {factor, root};
    run_blocks(factor, invert_block, &job, root == factor->r ? NULL : factor->context);
    run_blocks(factor, turn_block, &job, factor->context);
}
