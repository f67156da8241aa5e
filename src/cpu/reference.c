/* The reference backend: scalar rows, then plain BLAS on an expanded copy of a few rows at a time.
 * It is here to be obviously right, and checks the other two. */
#include <string.h>

#include "base/error.h"
#include "base/widest.h"
#include "cpu/joint/pass.h"
#include "cpu/wide/backend.h"
#include "jit/module.h"
#include "linalg/blas.h"
#include "pass/backend.h"

enum { RUN = 256 };

typedef struct reference {
    const pirls_host_code *code;
    int count, columns; /* of the rows in hand */
    double y[RUN], wp[RUN], eta[RUN];
    double *x, *scaled; /* RUN by columns */
    pirls_buffer room;
    /* A block that is not expanded, or NULL, and the rows' cells and values in it. */
    const pirls_block *apart;
    const pirls_data *expanded;
    int64_t cell[RUN];
    double value[RUN];
} reference;

static pirls_status reference_probe(pirls_context *context, pirls_error *error) {
    (void)context, (void)error;
    return PIRLS_OK;
}

/* Equal costs: the solver then takes plain Newton steps. */
static pirls_cost reference_cost(const pirls_problem *problem) {
    (void)problem;
    return (pirls_cost){.gram_pass = 1, .gradient_pass = 1};
}

static pirls_status reference_open(pirls_problem *problem, pirls_error *error) {
    if (pirls_problem_is_wide(problem)) return pirls_cpu_wide_open(problem, true, error);
    const pirls_host_code *code = NULL;
    if (problem->family && !problem->data->joint)
        PIRLS_TRY(pirls_host_code_get(problem->context, problem->family, problem->curvature, false,
                                      &code, error));
    reference *state = pirls_alloc_zeros(1, sizeof *state);
    if (!state) return PIRLS_FAIL_MEMORY(error);
    state->code = code;
    problem->state = state;
    return PIRLS_OK;
}

static void reference_close(pirls_problem *problem) {
    if (pirls_problem_is_wide(problem)) {
        pirls_cpu_wide_close(problem);
        return;
    }
    reference *state = problem->state;
    pirls_buffer_free(&state->room);
    pirls_free(state);
}

/* Makes room for the point's columns, less the widest factor unless they are wanted `whole`. */
static pirls_status begin(pirls_problem *problem, const pirls_point *point, bool whole,
                          pirls_error *error) {
    reference *state = problem->state;
    const pirls_data *data = problem->data;
    state->apart = whole || point->intercept_only ? NULL : pirls_data_widest(data);
    state->expanded = state->apart ? pirls_data_others(data) : data;
    if (!state->expanded) return PIRLS_FAIL_MEMORY(error);
    state->columns = point->intercept_only ? 1 : (int)state->expanded->columns;
    state->x = pirls_buffer_reserve(&state->room, state->columns, sizeof(double[2 * RUN]));
    if (!state->x) return PIRLS_FAIL_MEMORY(error);
    state->scaled = state->x + (size_t)RUN * state->columns;
    return PIRLS_OK;
}

/* The design's column for column j of `x`. */
static int64_t place_of(const reference *state, int j) {
    return state->apart && j >= state->apart->first ? j + state->apart->width : j;
}

/* Written out, since dgemv may skip a zero coefficient and so hide a NaN in its column. */
static void add_product(const reference *state, const double *beta, double *out) {
    for (int j = 0; j < state->columns; j++)
        for (int i = 0; i < state->count; i++)
            out[i] += state->x[(size_t)j * RUN + i] * beta[place_of(state, j)];
    for (int i = 0; state->apart && i < state->count; i++)
        if (state->cell[i] < state->apart->width)
            out[i] += state->value[i] * beta[state->apart->first + state->cell[i]];
}

/* Takes in hand the rows from `first` up to `end`, or as many as fit. */
static pirls_status load(pirls_problem *problem, const pirls_point *point, int64_t first,
                         int64_t end, pirls_error *error) {
    reference *state = problem->state;
    const pirls_array none = {0};
    int count = state->count = end - first < RUN ? (int)(end - first) : RUN;
    if (point->intercept_only)
        pirls_array_widen(&none, first, count, 1, state->x);
    else
        pirls_data_expand(state->expanded, first, count, state->x, RUN);
    for (int i = 0; state->apart && i < count; i++) {
        state->cell[i] = pirls_widest_cell(state->apart, first + i);
        state->value[i] = pirls_widest_value(state->apart, first + i);
    }
    pirls_array_widen(&problem->response.y, first, count, 0, state->y);
    pirls_array_widen(&problem->response.weights, first, count, 1, state->wp);
    pirls_array_widen(point->skip_offset ? &none : &problem->response.offset, first, count, 0,
                      state->eta);
    for (int i = 0; i < count && point->events_only; i++)
        if (state->y[i] == point->usual) state->wp[i] = 0;
    add_product(state, point->beta, state->eta);
    return problem->poll ? problem->poll(problem->poller, error) : PIRLS_OK;
}

static int64_t advance(const pirls_point *point) {
    return RUN * (point->stride > 1 ? point->stride : 1);
}

static pirls_term term_at(const reference *state, const pirls_point *point,
                          const pirls_stage *stage, int i, double eta) {
    double at = eta;
    pirls_row row = {0};
    pirls_rows out = {&row.mu,  &row.grad_eta, &row.w_fisher, &row.w_hessian, &row.w_solver,
                      &row.z_f, &row.z_h,      &row.dev,      &row.flags};
    if (stage->mode == PIRLS_STAGE_START)
        pirls_host_start(state->code, point->params, 1, &state->y[i], &state->wp[i], &at);
    if (stage->mode != PIRLS_STAGE_INTERVAL)
        pirls_host_rows(state->code, point->params, 1, &at, &state->y[i], &state->wp[i], &out);
    return pirls_stage_term(stage, eta, at, state->wp[i], &row);
}

/* Adds the rows whose weight has the given sign: dsyrk can only square. */
static void add_gram(reference *state, const double *weight, double sign, double *gram) {
    int p = state->columns;
    bool any = false;
    for (int i = 0; i < state->count; i++) {
        double root = sign * weight[i] <= 0 ? 0 : sqrt(sign * weight[i]);
        any |= root != 0;
        for (size_t k = i; k < (size_t)p * RUN; k += RUN) state->scaled[k] = root * state->x[k];
    }
    if (any && p) pirls_dsyrk(p, state->count, sign, state->scaled, RUN, 1, gram, p);
}

static void centre(reference *state, const pirls_elimination *eliminated) {
    for (int64_t k = 0; k < eliminated->centred; k++)
        for (int i = 0; i < state->count; i++)
            state->x[eliminated->columns[k] * RUN + i] -=
                state->value[i] * eliminated->centres[state->cell[i] * eliminated->centred + k];
}

/* From here on, a row's cell is its place in the reply. */
static void narrow(reference *state, const pirls_elimination *eliminated) {
    for (int i = 0; eliminated->lines && i < state->count; i++)
        state->cell[i] = eliminated->lines[state->cell[i]];
}

static void add_gradient(const reference *state, const pirls_elimination *eliminated,
                         const double *gradient, double *sums) {
    const pirls_block *apart = state->apart;
    int before = apart ? (int)apart->first : state->columns, after = state->columns - before;
    pirls_dgemv(true, state->count, before, 1, state->x, RUN, gradient, 1, sums);
    if (!apart) return;
    int64_t width = pirls_kept_levels(eliminated, apart->width);
    pirls_dgemv(true, state->count, after, 1, state->x + (size_t)before * RUN, RUN, gradient, 1,
                sums + before + width);
    for (int i = 0; i < state->count; i++)
        if (state->cell[i] < width) sums[before + state->cell[i]] += gradient[i] * state->value[i];
}

static void add_cells(const reference *state, const double *gradient, const double *weight,
                      double *cells) {
    for (int i = 0; i < state->count; i++) {
        double *sums = cells + state->cell[i] * (PIRLS_CELL_PRODUCTS + state->columns);
        double value = state->value[i];
        sums[PIRLS_CELL_GRADIENT] += gradient[i] * value;
        sums[PIRLS_CELL_DIAGONAL] += weight[i] * value * value;
        for (int j = 0; j < state->columns; j++)
            sums[PIRLS_CELL_PRODUCTS + j] += weight[i] * value * state->x[(size_t)j * RUN + i];
    }
}

static pirls_status pass(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                         pirls_error *error) {
    const pirls_point *point = &request->point;
    pirls_sums *sums = &reply->sums;
    reference *state = problem->state;
    int64_t n = problem->data->rows;
    pirls_reply_clear(reply, request, problem->data->columns);
    for (int64_t first = 0; first < n; first += advance(point)) {
        PIRLS_TRY(load(problem, point, first, n, error));
        double gradient[RUN] = {0}, weight[RUN] = {0}, deviance = 0, pearson = 0;
        for (int i = 0; i < state->count; i++) {
            pirls_term term = term_at(state, point, &request->stage, i, state->eta[i]);
            gradient[i] = term.gradient;
            weight[i] = term.weight;
            deviance += term.deviance;
            pearson += term.pearson;
            sums->prior_weight += state->wp[i];
            sums->order += pirls_order_term(first + i, state->eta[i],
                                            state->wp[i] > 0 ? term.gradient : state->y[i]);
            sums->flags |= term.flags;
        }
        sums->deviance += deviance;
        sums->pearson += pearson;
        pirls_transform_apply(request->transform, state->count, state->x, RUN);
        centre(state, &request->eliminated);
        narrow(state, &request->eliminated);
        add_gradient(state, &request->eliminated, gradient, sums->gradient);
        if (sums->cells) add_cells(state, gradient, weight, sums->cells);
        if (!sums->gram) continue;
        add_gram(state, weight, 1, sums->gram);
        add_gram(state, weight, -1, sums->gram);
    }
    return PIRLS_OK;
}

static pirls_status ladder(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    const pirls_point *point = &request->point;
    pirls_rungs *rungs = &reply->ladder;
    reference *state = problem->state;
    for (int64_t first = 0; first < problem->data->rows; first += advance(point)) {
        PIRLS_TRY(load(problem, point, first, problem->data->rows, error));
        double slope[RUN] = {0};
        add_product(state, request->direction, slope);
        for (int i = 0; i < state->count; i++)
            if (state->wp[i] > 0)
                rungs->movement = fmax(rungs->movement, fabs(slope[i]) / (1 + fabs(state->eta[i])));
        for (int k = 0; k < request->rungs; k++) {
            double deviance = 0;
            for (int i = 0; i < state->count; i++) {
                double eta = state->eta[i] + request->step[k] * slope[i];
                pirls_term term = term_at(state, point, &request->stage, i, eta);
                deviance += term.deviance;
                rungs->flags[k] |= term.flags;
            }
            rungs->deviance[k] += deviance;
        }
    }
    return PIRLS_OK;
}

static pirls_status survey(pirls_problem *problem, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    pirls_survey *sums = &reply->survey;
    reference *state = problem->state;
    for (int64_t first = 0; first < problem->data->rows; first += RUN) {
        PIRLS_TRY(load(problem, &request->point, first, problem->data->rows, error));
        for (int i = 0; i < state->count; i++) {
            double y = state->y[i], wp = state->wp[i];
            sums->clean &= isfinite(y) && isfinite(wp) && wp >= 0 && isfinite(state->eta[i]);
            sums->positive += wp > 0;
            sums->weight += wp;
            sums->weighted_y += wp * y;
            sums->zeros += wp > 0 && y == 0;
            sums->ones += wp > 0 && y == 1;
        }
    }
    return PIRLS_OK;
}

static pirls_status likelihood(pirls_problem *problem, const pirls_request *request,
                               pirls_reply *reply, pirls_error *error) {
    reference *state = problem->state;
    double total[3] = {0};
    for (int64_t first = 0; first < problem->data->rows; first += RUN) {
        PIRLS_TRY(load(problem, &request->point, first, problem->data->rows, error));
        pirls_host_likelihood(state->code, request->point.params, (int)request->part,
                              request->dispersion, state->count, state->eta, state->y, state->wp,
                              total);
    }
    reply->likelihood = (pirls_likelihood){total[0], total[1], total[2]};
    return PIRLS_OK;
}

static pirls_status reference_answer(pirls_problem *problem, const pirls_request *request,
                                     pirls_reply *reply, pirls_error *error) {
    static pirls_status (*const kinds[])(pirls_problem *, const pirls_request *, pirls_reply *,
                                         pirls_error *) = {survey, pass, ladder, likelihood};
    if (pirls_problem_is_wide(problem))
        return pirls_cpu_wide_answer(problem, request, reply, error);
    if (request->kind >= PIRLS_ASK_QUERY || pirls_goes_by_rows(problem, request))
        return problem->by_rows(problem, request, reply);
    if (problem->data->joint && request->kind != PIRLS_ASK_SURVEY)
        return pirls_joint_reference_answer(problem, request, reply, error);
    PIRLS_TRY(begin(problem, &request->point, pirls_request_is_whole(request), error));
    return kinds[request->kind](problem, request, reply, error);
}

/* Entry k of the column's row of F. */
static double root_entry(const pirls_root *root, int64_t q, int64_t column, int64_t k) {
    int64_t level = pirls_root_level(root, column), other = pirls_root_other(root, column);
    return level >= 0   ? root->by_level[level * q + k]
           : other <= k ? root->others[k * q + other]
                        : 0;
}

static double square_with_levels(const reference *state, const pirls_root *root, int64_t q, int i) {
    const pirls_block *apart = state->apart;
    double square = 0;
    for (int64_t k = 0; k <= q; k++) {
        double sum = 0;
        for (int64_t j = 0; j < state->columns + (apart && state->cell[i] < apart->width); j++) {
            bool in_cell = j == state->columns;
            double x = in_cell ? state->value[i] : state->x[j * RUN + i];
            int64_t column = in_cell                      ? apart->first + state->cell[i]
                             : apart && j >= apart->first ? j + apart->width
                                                          : j;
            if (k < q)
                sum += x * root_entry(root, q, column, k);
            else if (pirls_root_level(root, column) >= 0)
                square += x * x * root->variance[column - root->first];
        }
        square += sum * sum;
    }
    return square;
}

static void write_squares(reference *state, const pirls_root *root, int64_t q, double *square) {
    if (!root->levels)
        pirls_dtrmm(state->count, state->columns, root->others, state->columns, state->x, RUN);
    for (int i = 0; i < state->count; i++) {
        square[i] = root->levels ? square_with_levels(state, root, q, i) : 0;
        for (size_t k = i; !root->levels && k < (size_t)state->columns * RUN; k += RUN)
            square[i] += state->x[k] * state->x[k];
    }
}

static pirls_status reference_predict(pirls_problem *problem, const double *beta,
                                      const pirls_root *root, int64_t first, int64_t count,
                                      double *eta, double *square, pirls_error *error) {
    if (pirls_problem_is_wide(problem))
        return pirls_cpu_wide_predict(problem, beta, root, first, count, eta, error);
    reference *state = problem->state;
    const pirls_point point = {.beta = beta, .skip_offset = true};
    PIRLS_TRY(begin(problem, &point, root && !root->levels, error));
    for (int64_t done = 0; done < count; done += RUN) {
        PIRLS_TRY(load(problem, &point, first + done, first + count, error));
        memcpy(eta + done, state->eta, state->count * sizeof *eta);
        if (root) write_squares(state, root, problem->data->columns - root->levels, square + done);
    }
    return PIRLS_OK;
}

static pirls_status reference_rows(pirls_context *context, const pirls_family *family,
                                   pirls_curvature curvature, const double *params, int64_t count,
                                   const double *eta, const double *y, const double *weights,
                                   const pirls_rows *out, pirls_error *error) {
    const pirls_host_code *code = NULL;
    PIRLS_TRY(pirls_host_code_get(context, family, curvature, false, &code, error));
    pirls_host_rows(code, params, count, eta, y, weights, out);
    return PIRLS_OK;
}

const pirls_backend_table pirls_reference_backend = {
    .id = PIRLS_BACKEND_REFERENCE,
    .takes_hunches = true,
    .probe = reference_probe,
    .cost = reference_cost,
    .open = reference_open,
    .close = reference_close,
    .answer = reference_answer,
    .predict = reference_predict,
    .rows = reference_rows,
};
