/* The net's memory, its penalty and its evaluation. */
#include "systems/net/net.h"

#include <float.h>

#include "base/algebra.h"
#include "rows/inspect.h"

enum { ALWAYS_NARROW = 128, ROW_ARRAYS = 4 };

/* A Gram matrix is kept if it is no larger than the design. */
static bool is_narrow(const pirls_data *data) {
    double p = (double)data->columns;
    return p <= ALWAYS_NARROW || p * p <= (double)data->rows * pirls_data_row_entries(data);
}

static pirls_status allocate(pirls_net *net) {
    pirls_quadratic *q = &net->q;
    double **vectors[] = {&net->factor,
                          &net->scale,
                          &net->here.beta,
                          &net->here.gradient,
                          &net->there.beta,
                          &net->there.gradient,
                          &net->answer.beta,
                          &net->answer.gradient,
                          &net->inside,
                          &net->start_diagonal,
                          &q->diagonal,
                          &q->l1,
                          &q->l2,
                          &q->damping,
                          &q->lower,
                          &q->upper,
                          &q->target,
                          &q->slope,
                          &q->step,
                          &q->work[0],
                          &q->work[1],
                          &q->work[2]};
    const pirls_data *data = net->run->problem.data;
    bool narrow = is_narrow(data);
    int64_t p = net->p, n = data->rows, count = sizeof vectors / sizeof *vectors;
    q->length = narrow ? p : n;
    double *next = net->memory = pirls_alloc_zeros(
        (count + 1) * p + 2 * q->length + (narrow ? p * p : (1 + ROW_ARRAYS) * n), sizeof *next);
    if (!next) return PIRLS_FAIL_MEMORY(net->run->error);
    for (int64_t k = 0; k < count; k++, next += p) *vectors[k] = next;
    q->set = (int *)next;
    q->face = q->set + p;
    q->image = next + p;
    q->spare = q->image + q->length;
    *(narrow ? &q->gram : &q->weight) = q->spare + q->length;
    if (!narrow) net->rows = q->weight + n;
    return PIRLS_OK;
}

pirls_status pirls_net_init(pirls_net *net, pirls_run *run, const pirls_path_options *options) {
    int p = (int)run->problem.data->columns;
    pirls_cost cost = run->table->cost(&run->problem);
    *net = (pirls_net){.run = run,
                       .options = options,
                       .p = p,
                       .columns = {.run = run},
                       .q = {.run = run, .p = p, .columns = &net->columns},
                       .gram_cost = cost.gram_pass / cost.gradient_pass};
    PIRLS_TRY(allocate(net));
    int64_t constant = -1;
    double value = 0;
    PIRLS_TRY(pirls_inspect_constant(run, &constant, &value));
    for (int j = 0; j < p; j++)
        net->factor[j] = pirls_array_value_or(&options->penalty_factor, j, j != constant);
    for (; net->q.gram && net->q.count < p; net->q.count++) net->q.set[net->q.count] = net->q.count;
    return PIRLS_OK;
}

void pirls_net_free(pirls_net *net) {
    pirls_columns_free(&net->columns);
    pirls_buffer_free(&net->q.block);
    pirls_free(net->memory);
}

void pirls_net_set_lambda(pirls_net *net, double lambda) {
    pirls_quadratic *q = &net->q;
    double ratio = net->options->l1_ratio;
    for (int j = 0; j < net->p; j++) {
        double size = isinf(lambda) ? 0 : lambda * net->factor[j] * net->scale[j];
        q->l1[j] = fmin(ratio * size * net->run->survey.weight, DBL_MAX);
        q->l2[j] = fmin((1 - ratio) * size * net->run->survey.weight * net->scale[j], DBL_MAX);
        q->lower[j] = pirls_array_value_or(&net->options->lower, j, -INFINITY);
        q->upper[j] = pirls_array_value_or(&net->options->upper, j, INFINITY);
        if (isinf(lambda) && net->factor[j] > 0)
            q->lower[j] = q->upper[j] = pirls_clamp(0, q->lower[j], q->upper[j]);
    }
}

double pirls_net_penalty(const pirls_net *net, const double *beta) {
    double sum = 0;
    for (int k = 0; k < net->q.count; k++) {
        int j = net->q.set[k];
        sum += net->q.l1[j] * fabs(beta[j]) + net->q.l2[j] * beta[j] * beta[j] / 2;
    }
    return sum;
}

static void judge(const pirls_net *net, pirls_probe *probe, double deviance, unsigned flags) {
    probe->deviance = deviance;
    probe->valid =
        isfinite(deviance) && !(flags & (PIRLS_FLAG_OUTSIDE_DOMAIN | PIRLS_STAGE_BAD_ETA));
    for (int k = 0; k < net->q.count; k++) probe->valid &= isfinite(probe->gradient[net->q.set[k]]);
}

pirls_status pirls_net_pass(pirls_net *net, pirls_probe *probe, double *gram) {
    const pirls_point point = {.beta = probe->beta, .params = net->run->params};
    pirls_sums sums = {.gradient = probe->gradient, .gram = gram};
    PIRLS_TRY(pirls_run_pass(net->run, &point, &net->stage, NULL, &sums));
    judge(net, probe, sums.deviance, sums.flags);
    return pirls_inspect_flags(net->run, sums.flags);
}

pirls_status pirls_net_overflow(const pirls_net *net, int j) {
    PIRLS_TRY(pirls_inspect_design(net->run));
    return PIRLS_FAIL_AT(net->run->error, PIRLS_ERROR_DATA, -1, j,
                         "the column's sum of squares overflows. Fix: rescale it.");
}

static pirls_status evaluate_columns(pirls_net *net, pirls_probe *probe) {
    const pirls_quadratic *q = &net->q;
    const pirls_chunk *all = &net->columns.response;
    const pirls_column *x = net->columns.column;
    int64_t n = all->count;
    double *eta = net->rows, *g = eta + n, *dev = g + n, deviance = 0;
    pirls_rows out = {.grad_eta = g, .dev = dev, .flags = (uint32_t *)(dev + n)};
    *(net->stage.weight == PIRLS_WEIGHT_HESSIAN ? &out.w_hessian : &out.w_solver) = q->weight;
    pirls_copy(n, all->offset, eta);
    for (int k = 0; k < q->count; k++)
        if (probe->beta[q->set[k]] != 0)
            pirls_column_add(&x[q->set[k]], probe->beta[q->set[k]], NULL, eta);
    PIRLS_TRY(pirls_chunk_rows(net->run, all, eta, out));
    unsigned flags = 0;
    for (int64_t i = 0; i < n; i++) {
        const pirls_row row = {.grad_eta = g[i],
                               .w_hessian = q->weight[i],
                               .w_solver = q->weight[i],
                               .dev = dev[i],
                               .flags = out.flags[i]};
        pirls_term term = pirls_stage_term(&net->stage, eta[i], eta[i], all->wp[i], &row);
        g[i] = term.gradient;
        q->weight[i] = term.weight;
        deviance += term.deviance;
        flags |= term.flags;
    }
    for (int k = 0; k < q->count; k++) {
        int j = q->set[k];
        probe->gradient[j] = pirls_column_dot(&x[j], g);
        q->diagonal[j] = pirls_column_square(&x[j], q->weight);
    }
    PIRLS_TRY(pirls_run_find_least(net->run));
    judge(net, probe, deviance - net->run->least.total, flags);
    return PIRLS_OK;
}

pirls_status pirls_net_evaluate(pirls_net *net, pirls_probe *probe, bool gram) {
    pirls_quadratic *q = &net->q;
    size_t p = net->p;
    PIRLS_TRY(q->gram ? pirls_net_pass(net, probe, gram ? q->gram : NULL)
                      : evaluate_columns(net, probe));
    if (q->gram && !gram) return PIRLS_OK;
    net->fresh = probe == &net->here;
    net->waste = 0;
    q->doubtful = net->stage.weight == PIRLS_WEIGHT_HESSIAN;
    for (size_t j = 0; j < p && q->gram; j++) {
        for (size_t i = 0; i < j; i++) q->gram[i * p + j] = q->gram[j * p + i];
        q->diagonal[j] = q->gram[j * p + j];
    }
    for (int k = 0; k < q->count && probe->valid; k++) {
        probe->valid = isfinite(q->diagonal[q->set[k]]);
        if (!probe->valid && probe == &net->here) return pirls_net_overflow(net, q->set[k]);
    }
    return PIRLS_OK;
}

/* The dispersion, or 1 if the family fixes that and the estimate is larger. It is kept from
 * vanishing as the fit saturates. */
double pirls_net_unit(const pirls_net *net) {
    double deviance = fmax(fabs(net->here.deviance), 1e-6 * fabs(net->start_deviance));
    double unit = deviance / (double)net->run->survey.positive;
    return net->run->traits->estimates_dispersion ? unit : fmin(unit, 1);
}

double pirls_net_noise(const pirls_net *net) {
    double size = sqrt(fabs(net->here.deviance));
    for (int k = 0; k < net->q.count; k++) {
        int j = net->q.set[k];
        size += fabs(net->here.beta[j]) * sqrt(pirls_quadratic_curvature(&net->q, j));
    }
    return 4 * DBL_EPSILON * size;
}
