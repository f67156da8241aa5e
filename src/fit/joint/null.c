/* The model of constants, which is both the null model and the start. */
#include "base/algebra.h"
#include "fit/joint/joint.h"
#include "jit/likelihood/code.h"
#include "pirls/newton.h"
#include "pirls/start.h"
#include "rows/inspect.h"

enum { ITERATIONS = 100, SAMPLE_ROWS = 1 << 14 };

/* A constant is on its way to infinity if its last step is this long, or if it has come this far on
 * a scale without units. */
static const double ADRIFT = 0.02, FAR_GONE = 12;

static const pirls_penalty no_penalty;

typedef struct constants {
    pirls_run *run;
    const pirls_joint *joint;
    pirls_likelihood_code code;
    int count;
    double guess[PIRLS_MAX_ETAS], fitted[PIRLS_MAX_ETAS];
    double deviance;                /* NaN until it is known */
    int64_t column[PIRLS_MAX_ETAS]; /* that carries each of them, or -1 */
    double value[PIRLS_MAX_ETAS];   /* of that column */
} constants;

static pirls_point point_of(const constants *c, const double *beta) {
    return (pirls_point){.beta = beta, .params = c->run->params, .intercept_only = c->count};
}

static pirls_status find_column(constants *c, int k) {
    const pirls_joint *joint = c->joint;
    int64_t first = joint->first[k], end = joint->first[k + 1], *column = &c->column[k];
    c->value[k] = 1;
    if (joint->constant_values) {
        for (*column = first; *column < end && joint->constant_values[*column] == 0;) ++*column;
        if (*column < end) c->value[k] = joint->constant_values[*column];
    } else if (joint->alike[k] < k) {
        int other = joint->alike[k];
        *column = c->column[other] < 0 ? -1 : c->column[other] - joint->first[other] + first;
        c->value[k] = c->value[other];
    } else {
        PIRLS_TRY(pirls_inspect_next_constant(c->run, first, column, &c->value[k]));
    }
    if (*column >= end) *column = -1;
    return PIRLS_OK;
}

static pirls_status find_columns(constants *c) {
    for (int k = 0; k < c->count; k++) {
        c->column[k] = c->joint->first[1] - 1 + k;
        c->value[k] = 1;
        if (c->joint->shape != PIRLS_SHAPE_ORDINAL) PIRLS_TRY(find_column(c, k));
    }
    return PIRLS_OK;
}

static bool has_offsets(const constants *c) {
    bool any = c->run->response.offset.values;
    for (int k = 0; c->joint->offsets && k < c->joint->count; k++)
        any |= c->joint->offsets[k].values != NULL;
    return any;
}

/* Without offsets the classes' shares are the optimum. `weights` has room for that of class 0. */
static pirls_status guess_classes(constants *c, double *weights) {
    double total = c->run->survey.weight, below = 0, deviance = 0;
    double few = total / (double)c->run->survey.positive / 2;
    int classes = c->count + !c->joint->symmetric;
    weights[0] = total;
    for (int k = 1; k < classes; k++) weights[0] -= weights[k];
    if (weights[0] < 1e-13 * total) weights[0] = 0;
    for (int k = 0; k < classes; k++) {
        if (weights[k] > 0) deviance -= 2 * weights[k] * log(weights[k] / total);
        if (weights[k] == 0 && c->joint->shape == PIRLS_SHAPE_ORDINAL)
            return PIRLS_FAIL(c->run->error, PIRLS_ERROR_DATA,
                              "no row of positive weight is in class %d of %d, counting from 1, so "
                              "its thresholds are not determined. Fix: drop that class.",
                              k + 1, classes);
        if (weights[k] == 0) weights[k] = few;
    }
    for (int k = 0; k < c->count; k++) {
        below += weights[k];
        c->guess[k] = c->joint->shape == PIRLS_SHAPE_ORDINAL
                          ? pirls_likelihood_threshold(&c->code, below / total)
                          : log(weights[k + !c->joint->symmetric] / weights[0]);
    }
    if (c->joint->shape == PIRLS_SHAPE_ORDINAL) pirls_thresholds_convert(c->count, c->guess);
    pirls_copy(c->count, c->guess, c->fitted);
    if (!has_offsets(c)) c->deviance = deviance;
    return PIRLS_OK;
}

static pirls_status guess_plain(constants *c, const pirls_sums *moments) {
    pirls_run *run = c->run;
    double etas[PIRLS_MAX_STARTS][PIRLS_MAX_PREDICTORS], gradient[PIRLS_MAX_PREDICTORS];
    double mean = moments->pearson / run->survey.weight, least = INFINITY;
    double variance =
        fmax(moments->deviance / run->survey.weight - mean * mean, 1e-16 * mean * mean);
    int count = pirls_likelihood_starts(&c->code, mean, variance, etas), best = 0;
    for (int k = 0; k < count && count > 1; k++) {
        pirls_point point = point_of(c, etas[k]);
        pirls_sums sums = {.gradient = gradient};
        point.stride = run->reads_all ? 0 : run->problem.data->rows / SAMPLE_ROWS;
        PIRLS_TRY(
            pirls_run_pass(run, &point, &(pirls_stage){.mode = PIRLS_STAGE_FIT}, NULL, &sums));
        if (isfinite(sums.deviance) && sums.deviance < least) least = sums.deviance, best = k;
    }
    pirls_copy(c->count, etas[best], c->guess);
    return PIRLS_OK;
}

static pirls_status guess(constants *c) {
    double weights[PIRLS_MAX_ETAS + 1];
    pirls_sums sums = {.gradient = weights + 1};
    PIRLS_TRY(pirls_inspect_locations(c->run, &sums));
    return c->joint->shape == PIRLS_SHAPE_PLAIN ? guess_plain(c, &sums) : guess_classes(c, weights);
}

static bool is_scale_free(const constants *c, int k) {
    return c->joint->shape == PIRLS_SHAPE_PLAIN &&
           strcmp(pirls_family_predictor_link(c->run->family, k), "identity") != 0;
}

/* Only the deviance is wanted, and the last step leaves that an error of the third order. A limit
 * of this model need not be one of the whole, and is no place to start from. */
static pirls_status descend(constants *c, pirls_model *model, const bool *held) {
    double start[PIRLS_MAX_ETAS];
    int64_t taken = 0;
    pirls_newton newton = {.tolerance = 1e-4 * sqrt((double)c->run->survey.positive),
                           .taken = &taken,
                           .limit = ITERATIONS};
    for (int k = 0; k < c->count; k++) start[k] = (model->dropped[k] = held[k]) ? 0 : c->guess[k];
    const pirls_baseline baseline = {
        .column = -1, .eta = NAN, .deviance = INFINITY, .start = start};
    model->point.intercept_only = c->count;
    model->rank_known = true;
    PIRLS_TRY(pirls_start_find(model, NULL, &baseline, newton.tolerance));
    if (model->finite) PIRLS_TRY(pirls_newton_run(model, &newton));
    bool converged = model->finite && newton.ending == PIRLS_END_CONVERGED;
    c->deviance = model->finite ? model->sums.deviance : NAN;
    if (!converged && !(newton.decrement < 1e-6 * c->run->survey.weight)) c->deviance = NAN;
    for (int k = 0; k < c->count; k++) {
        bool adrift = fabs(model->step[k]) > ADRIFT * (1 + fabs(c->guess[k]) / 100) ||
                      (k > 0 && fabs(model->beta[k] - start[k]) > FAR_GONE && is_scale_free(c, k));
        c->fitted[k] = isnan(c->deviance) || adrift ? start[k] : model->beta[k];
    }
    return PIRLS_OK;
}

static pirls_status fit(constants *c, const bool *held) {
    double *memory = pirls_alloc(PIRLS_JOINT_SIZE(c->count), sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(c->run->error);
    pirls_joint_system system;
    pirls_joint_system_init(&system, c->run, c->count, &no_penalty, memory);
    pirls_status status = descend(c, &system.dense.model, held);
    pirls_dense_free(&system.dense);
    pirls_free(memory);
    return status;
}

/* Without a constant column, a factor that keeps all its levels can carry the constant. */
static void spread(const constants *c, int k, double *start) {
    const pirls_data *data = c->run->problem.data;
    if (c->column[k] >= 0) start[c->column[k]] = c->fitted[k] / c->value[k];
    for (int64_t b = 0; c->column[k] < 0 && b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        bool whole = block->kind == PIRLS_BLOCK_FACTOR && !block->values.values &&
                     block->first >= c->joint->first[k] && block->first < c->joint->first[k + 1];
        for (int f = 0; f < block->factor_count; f++) whole &= block->factors[f].reference < 0;
        for (int64_t j = 0; whole && j < block->width; j++) start[block->first + j] = c->fitted[k];
        if (whole) return;
    }
}

pirls_status pirls_joint_begin(pirls_solver *solver, pirls_null_model null_model) {
    pirls_run *run = solver->run;
    pirls_joint_solver *own = solver->joint;
    constants c = {
        .run = run, .joint = own->joint, .count = own->joint->constants, .deviance = NAN};
    bool held[PIRLS_MAX_ETAS] = {false};
    PIRLS_TRY(
        pirls_likelihood_open(run->problem.context, run->family, false, 1, &c.code, run->error));
    PIRLS_TRY(find_columns(&c));
    PIRLS_TRY(guess(&c));
    if (isnan(c.deviance)) PIRLS_TRY(fit(&c, held));
    pirls_clear(solver->model->p, own->start);
    own->null_rank = 0;
    for (int k = 0; k < c.count; k++) {
        spread(&c, k, own->start);
        own->constant[k] = c.column[k];
        /* A constant may start on a plateau, and so never show what a row could tell of it. */
        if (is_scale_free(&c, k) && c.column[k] >= 0)
            own->system.peaks[c.column[k]] =
                pirls_model_unit(solver->model) * c.value[k] * c.value[k];
        held[k] = c.joint->shape != PIRLS_SHAPE_ORDINAL && null_model != PIRLS_NULL_INTERCEPT &&
                  (c.column[k] < 0 || (k == 0 && null_model == PIRLS_NULL_OFFSET));
        own->null_rank += !held[k];
    }
    /* The first class of a path's model has no constant, and needs none. */
    bool whole = own->null_rank == c.count ||
                 (c.joint->symmetric && held[0] && own->null_rank == c.count - 1);
    if (!whole) PIRLS_TRY(fit(&c, held));
    own->null_deviance = c.deviance;
    solver->baseline = (pirls_baseline){.column = -1,
                                        .eta = NAN,
                                        .deviance = isnan(c.deviance) ? INFINITY : c.deviance,
                                        .start = own->start};
    return PIRLS_OK;
}
