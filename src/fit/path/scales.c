/* The weighted standard deviations of the penalized columns. */
#include "fit/path/trace.h"
#include "pass/joint.h"

/* The mean square less the squared mean is trusted down to this part of the first. */
static const double CANCELLATION = 1e-4;

static pirls_status measure_by_pass(pirls_trace *trace) {
    pirls_sums sums = {.gradient = trace->gradient, .gram = trace->net.q.gram};
    PIRLS_TRY(pirls_columns_sum(trace->run, trace->net.model.work, &sums));
    for (size_t j = 0; j < (size_t)trace->p; j++) {
        double mean = sums.gradient[j] / trace->run->survey.weight;
        double square = sums.gram[j * trace->p + j] / trace->run->survey.weight;
        double variance = square - mean * mean;
        if (variance >= CANCELLATION * square) trace->scale[j] = sqrt(variance);
    }
    return PIRLS_OK;
}

pirls_status pirls_trace_measure(pirls_trace *trace) {
    pirls_columns *columns = &trace->net.columns;
    bool standardize = trace->options->standardize, has_weights = !trace->net.q.gram;
    if (has_weights) PIRLS_TRY(pirls_columns_read_response(columns));
    for (int j = 0; j < trace->p; j++)
        trace->scale[j] = standardize && trace->factor[j] > 0 ? NAN : 1;
    const pirls_joint *joint = trace->run->problem.data->joint;
    if (standardize && trace->net.q.gram && !joint) PIRLS_TRY(measure_by_pass(trace));
    for (int j = 0; j < trace->p; j++) {
        if (joint && j >= joint->first[1]) trace->scale[j] = trace->scale[j - joint->first[1]];
        if (isnan(trace->scale[j])) {
            if (!has_weights) PIRLS_TRY(pirls_columns_read_response(columns));
            has_weights = true;
            PIRLS_TRY(pirls_columns_fetch(columns, j));
            trace->scale[j] = sqrt(pirls_column_variance(&columns->column[j], columns->response.wp,
                                                         &trace->run->survey));
            pirls_columns_release(columns, j);
        }
        if (!isfinite(trace->scale[j])) return pirls_model_overflow(&trace->net.model, j);
        if (trace->scale[j] == 0) trace->scale[j] = 1;
    }
    return PIRLS_OK;
}
