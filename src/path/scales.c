/* The weighted standard deviations of the penalized columns. */
#include "base/algebra.h"
#include "path/net.h"

/* The mean square less the squared mean is trusted down to this part of the first. */
static const double CANCELLATION = 1e-4;

/* About the column's own mean, so nothing cancels. A constant column gives exactly 0. */
static double variance_of(const pirls_column *x, const double *w, const pirls_survey *survey) {
    double stored = 0, sum = 0, squares = 0, low = INFINITY, high = -INFINITY;
    int64_t positive = 0;
    for (int64_t k = 0; k < x->count; k++) {
        double weight = w[pirls_column_row(x, k)], value = x->values[k];
        if (weight == 0) continue;
        positive++;
        stored += weight;
        sum += weight * value;
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    bool full = positive == survey->positive;
    if (full && low == high) return 0;
    double mean = sum / survey->weight;
    for (int64_t k = 0; k < x->count; k++)
        squares += w[pirls_column_row(x, k)] * (x->values[k] - mean) * (x->values[k] - mean);
    return (squares + (full ? 0 : survey->weight - stored) * mean * mean) / survey->weight;
}

/* The pull from eta = 0 towards 1 is X'w. */
static pirls_status measure_by_pass(pirls_net *net) {
    const pirls_stage stage = {.mode = PIRLS_STAGE_INTERVAL, .lower = 1, .upper = 1};
    const pirls_point point = {
        .beta = net->there.beta, .params = net->run->params, .skip_offset = true};
    pirls_sums sums = {.gradient = net->there.gradient, .gram = net->q.gram};
    pirls_clear(net->p, net->there.beta);
    PIRLS_TRY(pirls_run_pass(net->run, &point, &stage, NULL, &sums));
    for (size_t j = 0; j < (size_t)net->p; j++) {
        double mean = sums.gradient[j] / net->run->survey.weight;
        double square = sums.gram[j * net->p + j] / net->run->survey.weight;
        double variance = square - mean * mean;
        if (variance >= CANCELLATION * square) net->scale[j] = sqrt(variance);
    }
    return PIRLS_OK;
}

pirls_status pirls_net_measure(pirls_net *net) {
    pirls_columns *columns = &net->columns;
    bool standardize = net->options->standardize, has_weights = !net->q.gram;
    if (has_weights) PIRLS_TRY(pirls_columns_read_response(columns));
    for (int j = 0; j < net->p; j++) net->scale[j] = standardize && net->factor[j] > 0 ? NAN : 1;
    if (standardize && net->q.gram) PIRLS_TRY(measure_by_pass(net));
    for (int j = 0; j < net->p; j++) {
        if (isnan(net->scale[j])) {
            if (!has_weights) PIRLS_TRY(pirls_columns_read_response(columns));
            has_weights = true;
            PIRLS_TRY(pirls_columns_fetch(columns, j));
            net->scale[j] =
                sqrt(variance_of(&columns->column[j], columns->response.wp, &net->run->survey));
            pirls_columns_release(columns, j);
        }
        if (!isfinite(net->scale[j])) return pirls_net_overflow(net, j);
        if (net->scale[j] == 0) net->scale[j] = 1;
    }
    return PIRLS_OK;
}
