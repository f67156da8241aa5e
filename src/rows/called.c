#include "rows/called.h"

#include "base/algebra.h"
#include "base/error.h"
#include "families/callback.h"

enum { ARRAYS = 11, RUN = 256 };

/* One pass, with a value a row in each array. */
typedef struct sweep {
    const pirls_backend_table *table;
    pirls_problem *problem;
    const pirls_point *point;
    const pirls_stage *stage;
    pirls_error *error;
    int64_t rows;
    double *y, *wp, *eta, *slope, *trial, *start, *gradient, *weight, *fisher, *dev;
    uint32_t *flags;
    double *zeros; /* one a column */
} sweep;

static pirls_status product(const sweep *s, const double *beta, double *out) {
    if (!s->point->intercept_only)
        return s->table->predict(s->problem, beta, NULL, 0, s->rows, out, NULL, s->error);
    for (int64_t i = 0; i < s->rows; i++) out[i] = beta[0];
    return PIRLS_OK;
}

/* Rows that the point leaves out get weight zero. The memory is for pirls_free at `y`. */
static pirls_status load(sweep *s) {
    const pirls_response *response = &s->problem->response;
    const pirls_point *point = s->point;
    int64_t n = s->rows = s->problem->data->rows;
    double *memory = pirls_alloc(ARRAYS * n + s->problem->data->columns, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(s->error);
    double **arrays[] = {&s->y,     &s->wp,       &s->eta,    &s->slope,  &s->trial,
                         &s->start, &s->gradient, &s->weight, &s->fisher, &s->dev};
    for (int k = 0; k < ARRAYS - 1; k++) *arrays[k] = memory + k * n;
    s->flags = (uint32_t *)(s->dev + n);
    s->zeros = memory + ARRAYS * n;
    pirls_clear(s->problem->data->columns, s->zeros);
    pirls_array_widen(&response->y, 0, n, 0, s->y);
    pirls_array_widen(&response->weights, 0, n, 1, s->wp);
    for (int64_t i = 0; i < n; i++)
        if ((point->stride > 1 && i / RUN % point->stride) ||
            (point->events_only && s->y[i] == point->usual))
            s->wp[i] = 0;
    PIRLS_TRY(product(s, point->beta, s->eta));
    pirls_array_widen(point->skip_offset ? &(pirls_array){0} : &response->offset, 0, n, 0,
                      s->trial);
    pirls_axpy(n, 1, s->trial, s->eta);
    return PIRLS_OK;
}

/* Leaves the rows' terms in `gradient` and `weight`, and sets all but the vectors of `sums`. */
static pirls_status add_terms(const sweep *s, const double *eta, pirls_sums *sums) {
    const pirls_family *family = s->problem->family;
    bool starts = s->stage->mode == PIRLS_STAGE_START;
    bool fisher = starts || !sums->gram || s->stage->weight == PIRLS_WEIGHT_FISHER;
    const double *at = starts ? s->start : eta;
    if (starts) PIRLS_TRY(pirls_callback_start(family, s->rows, s->y, s->wp, s->start, s->error));
    pirls_rows out = {
        .grad_eta = s->gradient, .w_fisher = s->fisher, .dev = s->dev, .flags = s->flags};
    *(s->stage->weight == PIRLS_WEIGHT_SOLVER ? &out.w_solver : &out.w_hessian) = s->weight;
    PIRLS_TRY(pirls_callback_rows(family, fisher ? PIRLS_FISHER : s->problem->curvature, s->rows,
                                  at, s->y, s->wp, &out, s->error));
    *sums = (pirls_sums){.gradient = sums->gradient, .gram = sums->gram, .cells = sums->cells};
    long double deviance = 0;
    for (int64_t i = 0; i < s->rows; i++) {
        pirls_row row = {.grad_eta = s->gradient[i],
                         .w_fisher = s->fisher[i],
                         .w_hessian = s->weight[i],
                         .w_solver = s->weight[i],
                         .dev = s->dev[i],
                         .flags = s->flags[i]};
        pirls_term term = pirls_stage_term(s->stage, eta[i], at[i], s->wp[i], &row);
        s->gradient[i] = term.gradient;
        s->weight[i] = term.weight;
        deviance += term.deviance;
        sums->pearson += term.pearson;
        sums->prior_weight += s->wp[i];
        sums->order += pirls_order_term(i, eta[i], s->wp[i] > 0 ? term.gradient : s->y[i]);
        sums->flags |= term.flags;
    }
    sums->deviance = (double)deviance;
    return PIRLS_OK;
}

static pirls_status pass(sweep *s, const pirls_request *request, pirls_sums *sums) {
    PIRLS_TRY(load(s));
    PIRLS_TRY(add_terms(s, s->eta, sums));
    /* The arrays that pirls_given_terms reads. */
    pirls_problem given = *s->problem;
    given.response = (pirls_response){.y = {.values = s->gradient, .length = s->rows},
                                      .offset = {.values = s->weight, .length = s->rows}};
    given.calls_back = false;
    const pirls_request terms = {.kind = PIRLS_ASK_SUMS,
                                 .point = {.beta = s->zeros,
                                           .params = s->point->params,
                                           .intercept_only = s->point->intercept_only},
                                 .stage.mode = PIRLS_STAGE_FIT,
                                 .transform = request->transform,
                                 .eliminated = request->eliminated,
                                 .gram = request->gram};
    pirls_reply vectors = {
        .sums = {.gradient = sums->gradient, .gram = sums->gram, .cells = sums->cells}};
    return s->table->answer(&given, &terms, &vectors, s->error);
}

static pirls_status climb(sweep *s, const pirls_request *request, pirls_rungs *ladder) {
    PIRLS_TRY(load(s));
    PIRLS_TRY(product(s, request->direction, s->slope));
    for (int64_t i = 0; i < s->rows; i++)
        if (s->wp[i] > 0)
            ladder->movement = fmax(ladder->movement, fabs(s->slope[i]) / (1 + fabs(s->eta[i])));
    for (int k = 0; k < request->rungs; k++) {
        pirls_sums sums = {0};
        for (int64_t i = 0; i < s->rows; i++)
            s->trial[i] = s->eta[i] + request->step[k] * s->slope[i];
        PIRLS_TRY(add_terms(s, s->trial, &sums));
        ladder->deviance[k] = sums.deviance;
        ladder->flags[k] = sums.flags;
    }
    return PIRLS_OK;
}

pirls_status pirls_called_answer(const pirls_backend_table *table, pirls_problem *problem,
                                 const pirls_request *request, pirls_reply *reply,
                                 pirls_error *error) {
    sweep s = {.table = table,
               .problem = problem,
               .point = &request->point,
               .stage = &request->stage,
               .error = error};
    pirls_status status = request->kind == PIRLS_ASK_SUMS ? pass(&s, request, &reply->sums)
                                                          : climb(&s, request, &reply->ladder);
    pirls_free(s.y);
    return status;
}
