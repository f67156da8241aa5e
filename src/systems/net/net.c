#include "systems/net/net.h"

#include <float.h>

#include "base/algebra.h"
#include "pass/joint.h"
#include "rows/inspect.h"

enum { ALWAYS_NARROW = 128, ROW_ARRAYS = 4 };

/* What a step on a new Gram matrix typically leaves of the error, and too much for an old one. */
static const double FAST = 3e-3, SLOW = 0.3;
static const double BRACE = 1e-10;

double pirls_net_penalty(const pirls_net *net, const double *beta) {
    double sum = 0;
    for (int j = 0; j < net->model.p; j++)
        if (beta[j] != 0)
            sum += net->q.l1[j] * fabs(beta[j]) + net->q.l2[j] * beta[j] * beta[j] / 2;
    return sum;
}

static pirls_status penalty(pirls_model *model, const double *beta, double *value) {
    *value = 2 * pirls_net_penalty((pirls_net *)model, beta);
    return PIRLS_OK;
}

static pirls_status evaluate_columns(pirls_net *net, const double *beta) {
    const pirls_quadratic *q = &net->q;
    pirls_model *model = &net->model;
    const pirls_chunk *all = &net->columns.response;
    const pirls_column *x = net->columns.column;
    int64_t n = all->count;
    double *eta = net->rows, *g = eta + n, *dev = g + n;
    pirls_rows out = {.grad_eta = g, .dev = dev, .flags = (uint32_t *)(dev + n)};
    *(q->doubtful ? &out.w_hessian : &out.w_solver) = q->weight;
    pirls_copy(n, all->offset, eta);
    for (int k = 0; k < q->count; k++)
        if (beta[q->set[k]] != 0) pirls_column_add(&x[q->set[k]], beta[q->set[k]], NULL, eta);
    PIRLS_TRY(pirls_chunk_rows(model->run, all, eta, out));
    PIRLS_TRY(pirls_run_find_least(model->run));
    pirls_sums sums = {.deviance = -model->run->least.total,
                       .prior_weight = model->run->survey.weight,
                       .gradient = model->sums.gradient};
    for (int64_t i = 0; i < n; i++) {
        const pirls_row row = {.grad_eta = g[i],
                               .w_hessian = q->weight[i],
                               .w_solver = q->weight[i],
                               .dev = dev[i],
                               .flags = out.flags[i]};
        pirls_term term = pirls_stage_term(&model->stage, eta[i], eta[i], all->wp[i], &row);
        g[i] = term.gradient;
        q->weight[i] = term.weight;
        sums.deviance += term.deviance;
        sums.flags |= term.flags;
    }
    for (int k = 0; k < q->count; k++) {
        int j = q->set[k];
        sums.gradient[j] = pirls_column_dot(&x[j], g);
        q->diagonal[j] = pirls_column_square(&x[j], q->weight);
    }
    model->sums = sums;
    return PIRLS_OK;
}

/* Moving a column's coefficients alike in every class changes no probability. A little curvature
 * that way, which is no part of the objective, lets a step slide until one of them is zero. */
static void brace_classes(const pirls_joint *joint, size_t p, double *gram) {
    size_t width = joint->first[1];
    for (size_t column = 0; column < width; column++) {
        double brace = 0;
        for (size_t j = column; j < p; j += width) brace += BRACE * gram[j * p + j];
        for (size_t j = column; j < p; j += width)
            for (size_t i = column; i <= j; i += width) gram[j * p + i] += brace;
    }
}

static pirls_status evaluate_by_pass(pirls_net *net, bool gram) {
    pirls_model *model = &net->model;
    pirls_quadratic *q = &net->q;
    model->sums.gram = gram ? q->gram : NULL;
    PIRLS_TRY(pirls_run_pass(model->run, &model->point, &model->stage, NULL, &model->sums));
    const pirls_joint *joint = model->run->problem.data->joint;
    if (gram && joint) brace_classes(joint, model->p, q->gram);
    for (size_t j = 0, p = model->p; j < p && gram; j++) {
        for (size_t i = 0; i < j; i++) q->gram[i * p + j] = q->gram[j * p + i];
        q->diagonal[j] = q->gram[j * p + j];
    }
    return pirls_inspect_flags(model->run, model->sums.flags);
}

static pirls_status evaluate(pirls_model *model, const double *beta, bool gram) {
    pirls_net *net = (pirls_net *)model;
    pirls_quadratic *q = &net->q;
    model->has_gram = gram |= pirls_net_is_wide(net);
    if (gram)
        q->doubtful =
            model->stage.weight == PIRLS_WEIGHT_HESSIAN && !model->run->problem.data->joint;
    if (gram) net->waste = 0;
    PIRLS_TRY(pirls_net_is_wide(net) ? evaluate_columns(net, beta) : evaluate_by_pass(net, gram));
    model->objective = model->sums.deviance + 2 * pirls_net_penalty(net, beta);
    model->finite = pirls_model_is_valid(model->objective, model->sums.flags);
    for (int k = 0; k < q->count && model->finite; k++) {
        int j = q->set[k];
        if (gram) model->lengths[j] = sqrt(fabs(q->diagonal[j]));
        model->finite = isfinite(model->sums.gradient[j]) && isfinite(q->diagonal[j]);
        if (beta == model->beta && !isfinite(q->diagonal[j])) return pirls_model_overflow(model, j);
    }
    return PIRLS_OK;
}

/* The length, in the norm of H, under which a step is lost in rounding. */
static double noise_of(const pirls_model *model) {
    return 4 * (pirls_model_noise(model) + DBL_EPSILON * sqrt(fabs(model->sums.deviance)));
}

static pirls_status solve(pirls_net *net) {
    pirls_model *model = &net->model;
    double se = sqrt(pirls_model_unit(model)), noise = noise_of(model);
    net->q.blurred = noise > 1e-9 * se;
    net->deviance = model->sums.deviance;
    pirls_copy(model->p, model->beta, net->q.origin);
    pirls_copy(model->p, model->sums.gradient, net->q.gradient);
    /* The tolerance is on all the coefficients together, and the accuracy on each. */
    double part = net->q.rows ? 0.1 * net->tolerance / sqrt(model->p) : 0;
    return pirls_quadratic_solve(&net->q, fmax(fmax(part, 1e-12) * se, noise));
}

static pirls_status find_step(pirls_model *model, pirls_step *step) {
    pirls_net *net = (pirls_net *)model;
    pirls_quadratic *q = &net->q;
    PIRLS_TRY(solve(net));
    if (q->doubtful && (step->damped || q->unbounded || !q->solved)) {
        model->stage.weight = PIRLS_WEIGHT_SOLVER;
        PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
        PIRLS_TRY(solve(net));
    }
    double fall = -q->square;
    for (int j = 0; j < model->p; j++) {
        double from = q->origin[j], to = q->target[j], move = model->step[j] = to - from;
        if (move == 0) continue;
        fall += (2 * q->gradient[j] - q->l2[j] * (from + to)) * move -
                2 * q->l1[j] * (fabs(to) - fabs(from));
    }
    step->decrement = fmax(fall, q->square);
    step->exact = true;
    step->singular = step->damped;
    step->lost = step->partial = q->unresolved || !q->solved;
    return PIRLS_OK;
}

static void move(const pirls_model *model, double length, double *out) {
    const pirls_quadratic *q = &((const pirls_net *)model)->q;
    for (int j = 0; j < model->p; j++)
        out[j] = length == 1 ? q->target[j] : q->origin[j] + length * model->step[j];
}

/* A coefficient that has just reached zero has the slope of the side that it came from. */
static double slope(const pirls_model *model) {
    const pirls_quadratic *q = &((const pirls_net *)model)->q;
    double sum = 0;
    for (int k = 0; k < q->count; k++) {
        int j = q->set[k];
        double at = model->point.beta[j], side = at != 0 ? at : -model->step[j];
        if (model->step[j] != 0)
            sum += (model->sums.gradient[j] - q->l2[j] * at - copysign(q->l1[j], side)) *
                   model->step[j];
    }
    return sum;
}

/* Safe weights stand in for observed ones that are not positive, at the price of converging only
 * linearly. So the observed ones are tried when steps shrink slowly, and given up if they fail.
 *
 * A step that leaves `contraction` of the error does only part of a pass's work. A new Gram matrix
 * is due when those losses add up to its price. */
static pirls_next_pass plan(pirls_model *model, const pirls_outlook *outlook) {
    pirls_net *net = (pirls_net *)model;
    double contraction = sqrt(outlook->step->decrement / outlook->previous);
    if (!model->run->traits->canonical && model->stage.weight != PIRLS_WEIGHT_HESSIAN &&
        model->has_gram && contraction >= SLOW / 3) {
        model->stage.weight = PIRLS_WEIGHT_HESSIAN;
        return PIRLS_NEXT_GRAM;
    }
    if (contraction > FAST) net->waste += 1 - log(fmin(contraction, 1)) / log(FAST);
    bool due = net->waste + 2 >= net->gram_cost || contraction > SLOW;
    return due || pirls_net_is_wide(net) ? PIRLS_NEXT_GRAM : PIRLS_NEXT_GRADIENT;
}

/* The BFGS update, after which H takes the whole step to the change that it made in the gradient.
 */
static void arrive(pirls_model *model, pirls_next_pass made, double length) {
    pirls_quadratic *q = &((pirls_net *)model)->q;
    if (length != 1 || made != PIRLS_NEXT_GRADIENT) return;
    double *change = q->work[0];
    for (int j = 0; j < model->p; j++) change[j] = q->gradient[j] - model->sums.gradient[j];
    double seen = pirls_dot(model->p, change, model->step);
    if (sqrt(q->square) < 1e4 * noise_of(model) || !(seen > 0.01 * q->square)) return;
    for (int j = 0; j < model->p; j++) {
        double *column = q->gram + (size_t)j * model->p;
        pirls_column_add(&(pirls_column){.values = change, .count = model->p}, change[j] / seen,
                         NULL, column);
        pirls_column_add(&(pirls_column){.values = q->image, .count = model->p},
                         -q->image[j] / q->square, NULL, column);
        q->diagonal[j] = column[j];
    }
}

static const pirls_system net_system = {.evaluate = evaluate,
                                        .penalty = penalty,
                                        .step = find_step,
                                        .move = move,
                                        .slope = slope,
                                        .plan = plan,
                                        .arrive = arrive};

void pirls_net_resume(pirls_net *net) {
    pirls_model *model = &net->model;
    pirls_copy(model->p, net->q.origin, model->beta);
    model->sums.deviance = net->deviance;
    model->objective = net->deviance + 2 * pirls_net_penalty(net, model->beta);
}

/* A Gram matrix is kept if it is no larger than the design. */
static bool is_narrow(const pirls_data *data) {
    double p = (double)data->columns;
    return data->joint || p <= ALWAYS_NARROW ||
           (p <= PIRLS_MAX_COLUMNS && p * p <= (double)data->rows * pirls_data_row_entries(data));
}

pirls_status pirls_net_init(pirls_net *net, pirls_run *run) {
    const pirls_data *data = run->problem.data;
    pirls_quadratic *q = &net->q;
    pirls_cost cost = run->table->cost(&run->problem);
    bool narrow = is_narrow(data);
    int64_t p = data->columns, n = data->rows;
    /* In passes. Only a joint design is narrow with so few rows that this counts. */
    double solving = data->joint ? 50.0 * (double)p / (double)n : 0;
    *net = (pirls_net){
        .columns = {.run = run},
        .q = {.run = run, .p = (int)p, .columns = &net->columns, .length = narrow ? p : n},
        .gram_cost = (cost.gram_pass / cost.gradient_pass + solving) / (1 + solving)};
    double **vectors[] = {&q->origin,  &q->gradient, &q->l1,     &q->l2,   &q->lower,
                          &q->upper,   &q->target,   &q->slope,  &q->step, &q->work[0],
                          &q->work[1], &q->work[2],  &q->work[3]};
    int64_t count = sizeof vectors / sizeof *vectors;
    double *next = net->memory =
        pirls_alloc_zeros(PIRLS_MODEL_SIZE(p) + (count + 1) * p + 2 * q->length +
                              (narrow ? p * p : (1 + ROW_ARRAYS) * n),
                          sizeof *next);
    if (!next) return PIRLS_FAIL_MEMORY(run->error);
    pirls_model_init(&net->model, &net_system, run, (int)p, next);
    q->diagonal = net->model.diagonal;
    next += PIRLS_MODEL_SIZE(p);
    for (int64_t k = 0; k < count; k++, next += p) *vectors[k] = next;
    q->set = (int *)next;
    q->face = q->set + p;
    q->image = next + p;
    q->spare = q->image + q->length;
    *(narrow ? &q->gram : &q->weight) = q->spare + q->length;
    if (!narrow) net->rows = q->weight + n;
    for (; narrow && q->count < p; q->count++) q->set[q->count] = q->count;
    return PIRLS_OK;
}

void pirls_net_free(pirls_net *net) {
    pirls_columns_free(&net->columns);
    pirls_buffer_free(&net->q.block);
    pirls_free(net->memory);
}
