/* A request multiplies the design into arrays with a value a row, and then sweeps over those. */
#include "cpu/wide/backend.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/team.h"
#include "cpu/wide/products.h"
#include "jit/module.h"

enum { RUN = PIRLS_ORDER_RUN, CHUNK = 16 * RUN };

typedef struct wide {
    pirls_products products;
    const pirls_host_code *code;
    double *rows;     /* the memory of the next four */
    double *eta;      /* X beta, which sums replace by g */
    double *slope;    /* a ladder's, or scratch */
    double *w, *kept; /* the weights of the latest sums, and W */
    bool holds;
    double marks[RUN]; /* pirls_order_of_place */
} wide;

pirls_cost pirls_cpu_wide_cost(const pirls_problem *problem) {
    double seconds = 2 * pirls_products_seconds(problem->data);
    if (problem->family)
        seconds += (double)problem->data->rows * pirls_host_row_cost(problem->family);
    seconds /= pirls_team_threads(problem->context, seconds);
    return (pirls_cost){.gram_pass = (problem->iterates ? PIRLS_WIDE_STEP_PASSES : 1) * seconds,
                        .gradient_pass = seconds};
}

void pirls_cpu_wide_close(pirls_problem *problem) {
    wide *own = problem->state;
    pirls_products_free(&own->products);
    pirls_free(own->rows);
    pirls_free(own);
    problem->state = NULL;
}

static pirls_status prepare(pirls_problem *problem, wide *own, bool plain, pirls_error *error) {
    int64_t n = problem->data->rows;
    if (!pirls_team_pool(problem->context) ||
        !pirls_products_init(&own->products, plain ? NULL : problem->context, problem->data,
                             problem->family && !plain))
        return PIRLS_FAIL_MEMORY(error);
    if (!problem->family) return PIRLS_OK;
    if (!(own->eta = own->rows = pirls_alloc(4 * n, sizeof *own->rows)))
        return PIRLS_FAIL_MEMORY(error);
    own->slope = own->eta + n, own->w = own->slope + n, own->kept = own->w + n;
    for (unsigned i = 0; i < RUN; i++) own->marks[i] = pirls_order_of_place(i);
    pirls_host_expect(problem->family, n);
    return pirls_host_code_get(problem->context, problem->family, problem->curvature, !plain,
                               &own->code, error);
}

pirls_status pirls_cpu_wide_open(pirls_problem *problem, bool plain, pirls_error *error) {
    if (!(problem->state = pirls_alloc_zeros(1, sizeof(wide)))) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = prepare(problem, problem->state, plain, error);
    if (status != PIRLS_OK) pirls_cpu_wide_close(problem);
    return status;
}

/* A run of rows. */
typedef struct tile {
    int64_t first;
    int count;
    double y[RUN], wp[RUN], eta[RUN], slope[RUN], trial[RUN], g[RUN], w[RUN];
} tile;

typedef struct sweep {
    const pirls_problem *problem;
    const pirls_request *request;
    const wide *own;
} sweep;

enum { UNCLEAN, POSITIVE, WEIGHT, WEIGHTED_Y, ZEROS, ONES };
enum { DEVIANCE, PEARSON, PRIOR_WEIGHT, ORDER, GRADIENT, CURVATURE };

static void visit_survey(const sweep *s, tile *t, pirls_partial *partial) {
    (void)s;
    double *sum = partial->sum;
    for (int i = 0; i < t->count; i++) {
        double y = t->y[i], wp = t->wp[i];
        sum[UNCLEAN] += !(isfinite(y) && isfinite(wp) && isfinite(t->eta[i]) && wp >= 0);
        if (!(wp > 0)) continue;
        sum[POSITIVE] += 1, sum[WEIGHT] += wp, sum[WEIGHTED_Y] += wp * y;
        sum[ZEROS] += y == 0, sum[ONES] += y == 1;
    }
}

static pirls_totals find_terms(const sweep *s, tile *t, const double *eta) {
    pirls_totals totals = {0};
    pirls_host_terms(s->own->code, s->request->point.params, &s->request->stage, t->count, eta,
                     t->y, t->wp, t->g, t->w, &totals);
    return totals;
}

static void visit_sums(const sweep *s, tile *t, pirls_partial *partial) {
    pirls_totals totals = find_terms(s, t, t->eta);
    double *sum = partial->sum, order = 0;
    sum[DEVIANCE] += totals.deviance;
    sum[PEARSON] += totals.pearson;
    sum[PRIOR_WEIGHT] += totals.prior_weight;
    partial->flags[0] |= totals.flags;
    if (s->request->point.intercept_only) {
        for (int i = 0; i < t->count; i++) sum[GRADIENT] += t->g[i], sum[CURVATURE] += t->w[i];
        return;
    }
    for (int i = 0; !s->request->unordered && i < t->count; i++)
        order +=
            s->own->marks[i] * (t->eta[i] + PIRLS_ORDER_SHARE * (t->wp[i] > 0 ? t->g[i] : t->y[i]));
    sum[ORDER] += pirls_order_of_run(t->first) * order;
    pirls_copy(t->count, t->g, s->own->eta + t->first);
    pirls_copy(t->count, t->w, s->own->w + t->first);
}

static void visit_ladder(const sweep *s, tile *t, pirls_partial *partial) {
    const pirls_request *request = s->request;
    for (int i = 0; i < t->count; i++) {
        t->slope[i] =
            request->point.intercept_only ? *request->direction : s->own->slope[t->first + i];
        double size = 1 + fabs(t->eta[i]);
        if (fabs(t->slope[i]) > partial->peak * size && t->wp[i] > 0)
            partial->peak = fabs(t->slope[i]) / size;
    }
    for (int k = 0; k < request->rungs; k++) {
        for (int i = 0; i < t->count; i++) t->trial[i] = t->eta[i] + request->step[k] * t->slope[i];
        pirls_totals totals = find_terms(s, t, t->trial);
        partial->sum[k] += totals.deviance;
        partial->flags[k] |= totals.flags;
    }
}

static void visit_likelihood(const sweep *s, tile *t, pirls_partial *partial) {
    const pirls_request *request = s->request;
    if (request->part == PIRLS_LIKELIHOOD_SATURATED) pirls_clear(t->count, t->eta);
    pirls_host_likelihood(s->own->code, request->point.params, (int)request->part,
                          request->dispersion, t->count, t->eta, t->y, t->wp, partial->sum);
}

static void run_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    static void (*const visit[])(const sweep *, tile *, pirls_partial *) = {
        visit_survey, visit_sums, visit_ladder, visit_likelihood};
    const sweep *s = argument;
    const pirls_point *point = &s->request->point;
    const pirls_response *response = &s->problem->response;
    tile *t = scratch;
    int64_t end = MIN((chunk + 1) * CHUNK, s->problem->data->rows);
    for (t->first = chunk * CHUNK; t->first < end; t->first += RUN) {
        if (point->stride > 1 && t->first / RUN % point->stride) continue;
        t->count = (int)MIN(RUN, end - t->first);
        pirls_array_widen(&response->y, t->first, t->count, 0, t->y);
        pirls_array_widen(&response->weights, t->first, t->count, 1, t->wp);
        pirls_array_widen(point->skip_offset ? &(pirls_array){0} : &response->offset, t->first,
                          t->count, 0, t->eta);
        for (int i = 0; i < t->count; i++)
            t->eta[i] += point->intercept_only ? *point->beta : s->own->eta[t->first + i];
        visit[s->request->kind](s, t, partial);
    }
}

static void write_sums(const wide *own, const pirls_request *request, const pirls_partial *total,
                       pirls_sums *sums) {
    sums->deviance = total->sum[DEVIANCE];
    sums->pearson = total->sum[PEARSON];
    sums->prior_weight = total->sum[PRIOR_WEIGHT];
    sums->order = total->sum[ORDER];
    sums->flags = total->flags[0];
    if (!request->point.intercept_only) {
        pirls_products_across(&own->products, own->eta, false, sums->gradient);
        return;
    }
    *sums->gradient = total->sum[GRADIENT];
    if (sums->gram) *sums->gram = total->sum[CURVATURE];
}

pirls_status pirls_cpu_wide_answer(pirls_problem *problem, const pirls_request *request,
                                   pirls_reply *reply, pirls_error *error) {
    if (request->kind >= PIRLS_ASK_QUERY || pirls_goes_by_rows(problem, request))
        return problem->by_rows(problem, request, reply);
    const wide *own = problem->state;
    const pirls_point *point = &request->point;
    int64_t n = problem->data->rows;
    if (!point->intercept_only) {
        PIRLS_TRY(pirls_wide_check(request, NULL, error));
        pirls_products_times(&own->products, point->beta, NULL, 0, n, own->eta);
        if (request->direction)
            pirls_products_times(&own->products, request->direction, NULL, 0, n, own->slope);
    }
    double seconds = (double)n * pirls_host_row_cost(problem->family);
    const pirls_job job = {
        .chunks = (n + CHUNK - 1) / CHUNK,
        .sums = PIRLS_LADDER_RUNGS,
        .scratch = sizeof(tile),
        .threads = own->products.context ? pirls_team_threads(problem->context, seconds) : 1,
        .run = run_chunk,
        .argument = &(sweep){problem, request, own},
        .poll = problem->poll,
        .poller = problem->poller};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_pool_run(problem->context->pool, &job, &total, error));
    const double *sum = total->sum;
    if (request->kind == PIRLS_ASK_SURVEY)
        reply->survey =
            (pirls_survey){sum[UNCLEAN] == 0, (int64_t)sum[POSITIVE], sum[WEIGHT],
                           sum[WEIGHTED_Y],   (int64_t)sum[ZEROS],    (int64_t)sum[ONES]};
    if (request->kind == PIRLS_ASK_LIKELIHOOD)
        reply->likelihood = (pirls_likelihood){sum[0], sum[1], sum[2]};
    if (request->kind == PIRLS_ASK_LADDER) {
        memcpy(reply->ladder.deviance, sum, sizeof reply->ladder.deviance);
        memcpy(reply->ladder.flags, total->flags, sizeof reply->ladder.flags);
        reply->ladder.movement = total->peak;
    }
    if (request->kind == PIRLS_ASK_SUMS) write_sums(own, request, total, &reply->sums);
    return PIRLS_OK;
}

pirls_status pirls_cpu_wide_predict(pirls_problem *problem, const double *beta,
                                    const pirls_root *root, int64_t first, int64_t count,
                                    double *eta, pirls_error *error) {
    PIRLS_TRY(pirls_wide_check(&(pirls_request){0}, root, error));
    pirls_products_times(&((wide *)problem->state)->products, beta, NULL, first, count, eta);
    return PIRLS_OK;
}

static pirls_status keep(pirls_problem *problem, double *diagonal, pirls_error *error) {
    (void)error;
    wide *own = problem->state;
    double *latest = own->w;
    own->w = own->kept;
    own->kept = latest;
    own->holds = true;
    if (diagonal) pirls_products_across(&own->products, own->kept, true, diagonal);
    return PIRLS_OK;
}

static bool holds(const pirls_problem *problem) { return ((const wide *)problem->state)->holds; }

static pirls_status weights(pirls_problem *problem, double *by_row, pirls_error *error) {
    (void)error;
    pirls_copy(problem->data->rows, ((const wide *)problem->state)->kept, by_row);
    return PIRLS_OK;
}

static pirls_status multiply(pirls_problem *problem, const double *v, double *out,
                             pirls_error *error) {
    (void)error;
    const wide *own = problem->state;
    pirls_products_times(&own->products, v, own->kept, 0, problem->data->rows, own->slope);
    pirls_products_across(&own->products, own->slope, false, out);
    return PIRLS_OK;
}

const pirls_wide_table pirls_cpu_wide_table = {
    .keep = keep, .holds = holds, .weights = weights, .multiply = multiply};
