/* The weighted standard deviations of the penalized columns. */
#include "systems/net/net.h"

/* The mean square less the squared mean is trusted down to this part of the first. */
static const double CANCELLATION = 1e-4;

static pirls_status measure_by_pass(pirls_net *net) {
    pirls_sums sums = {.gradient = net->there.gradient, .gram = net->q.gram};
    PIRLS_TRY(pirls_columns_sum(net->run, net->there.beta, &sums));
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
            net->scale[j] = sqrt(pirls_column_variance(&columns->column[j], columns->response.wp,
                                                       &net->run->survey));
            pirls_columns_release(columns, j);
        }
        if (!isfinite(net->scale[j])) return pirls_net_overflow(net, j);
        if (net->scale[j] == 0) net->scale[j] = 1;
    }
    return PIRLS_OK;
}
