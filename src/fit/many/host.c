/* The work space of fit/many/small.h on the host: one model at a time on each thread. */
#include "base/algebra.h"
#include "fit/many/call.h"
#include "fit/many/small.h"
#include "linalg/cholesky.h"
#include "simd/kernels.h"

_Static_assert((int)PIRLS_SMALL_BOUNDARY == PIRLS_BOUNDARY &&
                   (int)PIRLS_SMALL_HARD == PIRLS_UNFITTED,
               "a small fit's outcomes are the library's");
_Static_assert(PIRLS_SMALL_DOUBTFUL == (PIRLS_FLAG_ETA_CLAMPED | PIRLS_FLAG_MU_FLOORED |
                                        PIRLS_FLAG_NEEDS_VARIANCE) &&
                   PIRLS_SMALL_INVALID == (PIRLS_FLAG_INVALID_RESPONSE | PIRLS_FLAG_OUTSIDE_DOMAIN |
                                           PIRLS_STAGE_BAD_ETA),
               "and so are its flags");

/* A thread takes a run of models, which in a row-major response share their cache lines. */
enum { MOST = PIRLS_HOST_SMALL_COLUMNS, TILE = PIRLS_TILE_ROWS, LONGEST_RUN = 8 };

struct pirls_small {
    _Alignas(64) double eta[TILE];
    double g[TILE], w[TILE], panel[PIRLS_PANEL * TILE];
    double beta[MOST], step[MOST], gradient[MOST], diagonal[MOST], variance[MOST], scale[MOST],
        spare[MOST], pull[MOST];
    double packed[MOST * MOST], hessian[MOST * MOST];
    double params[PIRLS_MAX_PARAMS];
    const double *x[MOST]; /* the tile in hand */
    bool dropped[MOST];    /* none is */
    const pirls_many_call *call;
    const pirls_host_code *code;
    const pirls_tile_kernels *kernels;
    pirls_ahead ahead; /* of nothing */
    pirls_penalty penalty;
    pirls_cholesky factor;
    double *y, *wp, *offset; /* `pitch` values each, which follow this struct */
};

static int whole_steps(int64_t count) {
    return (int)((count + PIRLS_TILE_STEP - 1) / PIRLS_TILE_STEP * PIRLS_TILE_STEP);
}

/* Sets `x` and `eta` for the tile that starts at row `first`, and returns its rows. */
static int load_tile(pirls_small *work, int64_t first) {
    const pirls_many_call *call = work->call;
    int count = call->rows - first < TILE ? (int)(call->rows - first) : TILE;
    for (int j = 0; j < call->p; j++) work->x[j] = call->x + j * call->pitch + first;
    work->ahead.turns = 0;
    work->kernels->combine(work->x, work->beta, call->p, whole_steps(count), work->offset + first,
                           work->eta, &work->ahead);
    return count;
}

PIRLS_FN pirls_small_sums pirls_small_pass(pirls_small *work, const pirls_stage *stage,
                                           bool measured) {
    (void)measured;
    const pirls_many_call *call = work->call;
    int p = call->p;
    bool edged = isfinite(call->rules.eta_lower) || isfinite(call->rules.eta_upper);
    double least = INFINITY, most = -INFINITY;
    pirls_totals totals = {0};
    pirls_clear(p, work->gradient);
    pirls_clear(pirls_packed_length(p), work->packed);
    for (int64_t first = 0; first < call->rows; first += TILE) {
        int count = load_tile(work, first), rows = whole_steps(count);
        pirls_host_terms(work->code, work->params, stage, count, work->eta, work->y + first,
                         work->wp + first, work->g, work->w, &totals);
        for (int i = count; i < rows; i++) work->g[i] = work->w[i] = 0;
        work->kernels->dots(work->x, p, rows, work->g, work->gradient, &work->ahead);
        work->kernels->gram(work->x, p, rows, work->w, work->panel, work->packed, &work->ahead);
        for (int i = 0; edged && i < count; i++) {
            if (!(work->wp[first + i] > 0)) continue;
            least = pirls_at_most(least, work->eta[i]);
            most = pirls_at_least(most, work->eta[i]);
        }
    }
    return (pirls_small_sums){totals.deviance, totals.pearson, least, most, totals.flags};
}

PIRLS_FN void pirls_small_slopes(pirls_small *work, double *score, double *curvature) {
    double sums[3] = {0};
    for (int64_t first = 0; first < work->call->rows; first += TILE)
        pirls_host_likelihood(work->code, work->params, PIRLS_LIKELIHOOD_THETA, 1,
                              load_tile(work, first), work->eta, work->y + first, work->wp + first,
                              sums);
    *score = sums[1];
    *curvature = sums[2];
}

PIRLS_FN double pirls_small_saturated(pirls_small *work) {
    double sums[3] = {0};
    pirls_host_likelihood(work->code, work->params, PIRLS_LIKELIHOOD_SATURATED, 1, work->call->rows,
                          work->offset, work->y, work->wp, sums);
    return sums[0];
}

PIRLS_FN double pirls_small_penalize(pirls_small *work) {
    if (work->penalty.rank == 0) return 0;
    double value = pirls_penalty_value(&work->penalty, work->beta, work->pull);
    pirls_axpy(work->call->p, -1, work->pull, work->gradient);
    return value;
}

PIRLS_FN pirls_small_step pirls_small_solve(pirls_small *work) {
    int p = work->call->p;
    for (int j = 0; j < p; j++)
        for (int i = 0; i <= j; i++)
            work->hessian[j * p + i] = work->packed[pirls_packed_index(p, i, j)];
    pirls_penalty_add(&work->penalty, 1, NULL, work->hessian);
    for (int j = 0; j < p; j++) work->diagonal[j] = work->hessian[j * p + j];
    pirls_cholesky_factor(&work->factor, work->dropped, 0, PIRLS_SMALL_PIVOT, NULL);
    if (work->factor.weak > 0) return (pirls_small_step){.decrement = NAN};
    pirls_copy(p, work->gradient, work->step);
    pirls_cholesky_solve(&work->factor, work->step);
    double length = 0, moved = 0, size = 1;
    for (int j = 0; j < p; j++) {
        length += fabs(work->beta[j]) / work->scale[j];
        moved += fabs(work->step[j]) * work->call->peaks[j];
        size += fabs(work->beta[j]) * work->call->peaks[j];
    }
    return (pirls_small_step){fabs(pirls_dot(p, work->gradient, work->step)), length, moved / size};
}

PIRLS_FN void pirls_small_move(pirls_small *work, double length) {
    pirls_axpy(work->call->p, length, work->step, work->beta);
}

PIRLS_FN pirls_small_inverse pirls_small_invert(pirls_small *work) {
    int p = work->call->p;
    pirls_small_inverse inverse = {0, 0};
    pirls_cholesky_root(&work->factor, work->hessian);
    pirls_clear(p, work->variance);
    for (int64_t j = 0; j < p; j++) {
        const double *root = work->hessian + j * p;
        for (int i = 0; i <= j; i++) work->variance[i] += root[i] * root[i];
        inverse.charge += pirls_penalty_value(&work->penalty, root, NULL);
    }
    for (int j = 0; j < p; j++)
        inverse.inflation = fmax(inverse.inflation, work->variance[j] * work->diagonal[j]);
    return inverse;
}

static pirls_small_survey load_model(pirls_small *work, int64_t model) {
    const pirls_many_call *call = work->call;
    double *arrays[] = {work->y, work->wp, work->offset}, sums[PIRLS_SURVEY_SUMS] = {0};
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++)
        if (call->arrays[k].across) pirls_many_gather(call, k, model, arrays[k]);
    pirls_copy(call->param_count, pirls_many_params(call, model), work->params);
    pirls_clear(call->p, work->beta);
    work->kernels->survey(work->y, work->wp, work->offset, whole_steps(call->rows), sums);
    return (pirls_small_survey){sums[0], sums[1], sums[2], sums[3]};
}

/* False if the model is hard. */
static bool fit_model(pirls_small *work, int64_t model) {
    const pirls_many_call *call = work->call;
    pirls_many *many = call->many;
    pirls_small_survey survey = load_model(work, model);
    bool has_theta = call->theta_index >= 0;
    double *theta = work->params + (has_theta ? call->theta_index : 0);
    pirls_small_result result;
    bool searching = has_theta && isnan(*theta);
    bool raw = pirls_family_describe(call->problem.family)->raw_deviance;
    double least = raw ? -2 * pirls_small_saturated(work) : 0;
    int outcome =
        pirls_small_fit(work, &call->rules, call->p, survey, least, searching, theta, &result);
    if (outcome == PIRLS_SMALL_HARD) return false;
    pirls_copy(call->p, work->beta, many->coef + model * call->p);
    for (int j = 0; j < call->p; j++)
        many->se[model * call->p + j] = sqrt(result.dispersion * work->variance[j]);
    if (searching && call->rules.theta_may_diverge && isfinite(*theta) &&
        !pirls_small_beats_limit(work, result.deviance, theta))
        return false;
    pirls_many_set(many, model, (pirls_outcome)outcome, result, has_theta ? *theta : NAN);
    return true;
}

static void take_models(pirls_crew *crew, void *scratch) {
    pirls_many_call *call = crew->call;
    pirls_small *work = memset(scratch, 0, crew->scratch);
    work->call = call;
    work->code = crew->code;
    work->kernels = pirls_tile_kernels_for(pirls_isa_get());
    work->penalty = call->penalty;
    work->penalty.work = work->spare;
    work->factor = (pirls_cholesky){
        .p = call->p, .r = work->hessian, .scale = work->scale, .work = work->spare};
    double **arrays[] = {&work->y, &work->wp, &work->offset};
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++) {
        *arrays[k] = (double *)(work + 1) + k * call->pitch;
        pirls_many_gather(call, k, 0, *arrays[k]);
    }
    int64_t run = call->models > 16LL * LONGEST_RUN * crew->threads ? LONGEST_RUN : 1;
    for (int64_t first; (first = atomic_fetch_add(&crew->next, run)) < call->models;)
        for (int64_t model = first; model < first + run && model < call->models; model++) {
            if (!pirls_many_goes_on(call)) return;
            call->done += fit_model(work, model);
        }
}

pirls_status pirls_many_fit_small(pirls_many_call *call) {
    double seconds = (double)call->models * pirls_many_seconds(call);
    pirls_crew crew = {.call = call,
                       .threads = pirls_many_threads(call, call->models, seconds),
                       .scratch =
                           sizeof(pirls_small) + PIRLS_MANY_ARRAYS * call->pitch * sizeof(double),
                       .work = take_models};
    return pirls_crew_run(&crew);
}
