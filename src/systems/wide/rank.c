/* Aliased columns, found without a factor. Only those without a penalty can be.
 *
 * A generic vector, less its regression on the columns, is a generic v with X v = 0. The last
 * column in which it is not zero is explained by earlier ones. So is the last of each set of such
 * columns that shares no row with the rest, which lets one v settle every component of a graph. */
#include <inttypes.h>

#include "systems/wide/wide.h"

/* Two factors need no more than FEW_ROUNDS. */
enum { REFINEMENTS = 8, FEW_ROUNDS = 4, MOST_ROUNDS = 1024 };

/* Terms start with a length near 1, and are zero under the first of these. A residual is rounding
 * once its size is under the second, as a part of the square of the terms. */
static const double NEGLIGIBLE = 1e-6, ROUNDED = 1e-28;
static const double PART = 1e-15;

static double longest_term(const pirls_model *model, const double *v, double *square) {
    double longest = *square = 0;
    for (int j = 0; j < model->p; j++) {
        double term = v[j] * v[j] * fabs(model->diagonal[j]);
        longest = pirls_greater(longest, term);
        *square += term;
    }
    return sqrt(longest);
}

/* Not far under the rounding, where what is left of a singular system no longer falls. */
static void aim(pirls_wide_goal *goal, double size, void *rounding) {
    double enough = *(const double *)rounding;
    goal->part = size <= enough ? 1 : fmax(PART, 0.25 * enough / size);
}

/* Moves the entries of v that are not held to make X v least, or until all its terms are under
 * `least`. `room` has two values a column. */
static pirls_status regress(pirls_wide *wide, double *v, double least, double *room, bool *solved) {
    pirls_model *model = &wide->model;
    double *r = room, *move = room + model->p, square = 0;
    PIRLS_TRY(pirls_wide_ready(wide, wide->held));
    *solved = true;
    for (int round = 0; round < REFINEMENTS && *solved; round++) {
        if (longest_term(model, v, &square) <= least) break;
        double rounding = ROUNDED * square;
        pirls_wide_goal goal = {.aim = aim, .state = &rounding};
        PIRLS_TRY(pirls_wide_multiply(model->run, v, r));
        PIRLS_TRY(pirls_wide_solve(&wide->solver, r, move, &goal));
        if (goal.first <= rounding) break;
        pirls_model_add(model, v, -1, move, v);
        *solved = goal.reached;
    }
    return PIRLS_OK;
}

pirls_status pirls_wide_cancel(pirls_wide *wide, double *v) {
    const pirls_model *model = &wide->model;
    double *room = pirls_alloc(2 * (int64_t)model->p, sizeof *room);
    if (!room) return PIRLS_FAIL_MEMORY(model->run->error);
    for (int j = 0; j < model->p; j++) wide->held[j] = model->dropped[j] || wide->ridge[j] > 0;
    pirls_status status = regress(wide, v, 0, room, &(bool){0});
    pirls_free(room);
    return status;
}

typedef struct search {
    pirls_wide *wide;
    double *v, *room;
    int32_t *parents; /* by column: a later one of its set, itself if it is the last, or -1 */
    int32_t *seen;    /* by row: one of its columns, or -1 */
    int rounds;
} search;

static int32_t root_of(int32_t *parents, int32_t j) {
    while (parents[j] != j) j = parents[j] = parents[parents[j]];
    return j;
}

static void join(void *state, int64_t row, int64_t column, double value) {
    const search *s = state;
    if (s->parents[column] < 0 || value == 0 || !(s->v[s->wide->model.p + row] > 0)) return;
    if (s->seen[row] < 0) s->seen[row] = (int32_t)column;
    int32_t a = root_of(s->parents, s->seen[row]), b = root_of(s->parents, (int32_t)column);
    s->parents[a < b ? a : b] = a < b ? b : a;
}

/* Drops the last column of each set, and returns how many. A dense column joins them all. */
static int64_t drop_last(search *s) {
    pirls_model *model = &s->wide->model;
    const pirls_data *data = model->run->problem.data;
    int64_t count = 0, last = -1;
    bool joined = false;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        for (int64_t j = block->first; j < block->first + block->width; j++) {
            bool counts = fabs(s->v[j]) * sqrt(model->metric[j]) > NEGLIGIBLE;
            s->parents[j] = counts ? (int32_t)j : -1;
            joined |= counts && !pirls_block_has_zeros(block);
            if (counts) last = j;
        }
    if (last < 0) return 0;
    if (joined) return model->dropped[last] = true;
    memset(s->seen, -1, data->rows * sizeof *s->seen);
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        if (pirls_block_has_zeros(block)) pirls_block_visit(block, 0, data->rows, join, s);
    for (int j = 0; j < model->p; j++)
        if (s->parents[j] == j) model->dropped[j] = true, count++;
    return count;
}

static pirls_status refuse(const pirls_model *model) {
    return PIRLS_FAIL(model->run->error, PIRLS_ERROR_LIMIT,
                      "the columns without a penalty are too nearly dependent, or too many of them "
                      "are aliased, to be fitted without their Gram matrix. Fix: give them a "
                      "penalty, however small, or absorb the large factors.");
}

/* One round on the columns that are left, or only on those that are not dense. */
static pirls_status drop_some(search *s, bool all, bool *found) {
    pirls_wide *wide = s->wide;
    pirls_model *model = &wide->model;
    const pirls_data *data = model->run->problem.data;
    bool solved = false;
    int salt = ++s->rounds * 7919;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        for (int j = (int)block->first; j < block->first + block->width; j++) {
            wide->held[j] =
                model->dropped[j] || wide->ridge[j] > 0 || !(all || pirls_block_has_zeros(block));
            s->v[j] = wide->held[j] ? 0 : pirls_generic(j + salt) / sqrt(model->metric[j]);
        }
    PIRLS_TRY(regress(wide, s->v, NEGLIGIBLE, s->room, &solved));
    if (!solved || s->rounds > MOST_ROUNDS) return refuse(model);
    *found = drop_last(s) > 0;
    return PIRLS_OK;
}

static pirls_status drop_all(search *s) {
    pirls_run *run = s->wide->model.run;
    bool found = false;
    PIRLS_TRY(
        pirls_wide_table_of(run)->weights(&run->problem, s->v + s->wide->model.p, run->error));
    PIRLS_TRY(drop_some(s, true, &found));
    if (!found) return PIRLS_OK;
    while (found) {
        if (s->rounds == FEW_ROUNDS)
            PIRLS_TRY(pirls_wide_drop_levels(s->wide, s->v + s->wide->model.p));
        PIRLS_TRY(drop_some(s, false, &found));
    }
    for (found = true; found;) PIRLS_TRY(drop_some(s, true, &found));
    return PIRLS_OK;
}

pirls_status pirls_wide_settle_rank(pirls_model *model) {
    pirls_wide *wide = (pirls_wide *)model;
    const pirls_data *data = model->run->problem.data;
    int64_t p = model->p, left = 0, sparse = 0;
    PIRLS_TRY(pirls_model_measure(model));
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        for (int64_t j = block->first; j < block->first + block->width; j++) {
            if (wide->ridge[j] > 0) continue;
            model->dropped[j] |= !(model->metric[j] > 1e-290);
            left += !model->dropped[j];
            sparse += !model->dropped[j] && block->kind != PIRLS_BLOCK_FACTOR;
        }
    model->rank_known = true;
    if (left < 2) return PIRLS_OK;
    if (sparse > model->run->survey.positive + MOST_ROUNDS)
        return PIRLS_FAIL(model->run->error, PIRLS_ERROR_LIMIT,
                          "%" PRId64 " columns have no penalty, and there are only %" PRId64
                          " rows. Fix: give them a penalty, or fit a path.",
                          left, model->run->survey.positive);
    /* The rows' weights come after v. */
    double *v = pirls_alloc(4 * p + 2 * data->rows, sizeof *v);
    if (!v) return PIRLS_FAIL_MEMORY(model->run->error);
    double *room = v + p + data->rows;
    int32_t *parents = (int32_t *)(room + 2 * p);
    pirls_status status = drop_all(&(search){wide, v, room, parents, parents + p, 0});
    pirls_free(v);
    return status;
}
