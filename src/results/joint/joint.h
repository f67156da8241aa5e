/* The results of a fit with several predictors. The public calls hand over to these. */
#ifndef PIRLS_RESULTS_JOINT_H
#define PIRLS_RESULTS_JOINT_H

#include "results/joint/record.h"
#include "results/results.h"
#include "rows/scorer.h"

/* The arguments that the calls by row share. The fit may be a view of bare coefficients. */
typedef struct pirls_joint_call {
    pirls_context *context;
    const pirls_fit *fit;
    const pirls_data *data;
    const pirls_family *family;
    pirls_backend backend;
    const pirls_response *response;
    pirls_error *error;
} pirls_joint_call;

/* Whether the call is one for these functions, if only to be refused. */
static inline bool pirls_joint_takes(const pirls_joint_call *call) {
    return call->data->joint || (call->fit && call->fit->joint) ||
           (call->family && pirls_family_needs_join(call->family));
}

/* Checks the call, and makes a run for it. */
pirls_status pirls_joint_call_check(const pirls_joint_call *call, pirls_run *run);

/* Of a `predictor`, or for -1 of the mean. */
pirls_status pirls_joint_predict(const pirls_joint_call *call, int64_t predictor, pirls_scale scale,
                                 double *values, double *se, uint8_t *undetermined);
/* As pirls_fit_total. It adds to the outputs. */
pirls_status pirls_joint_total(const pirls_joint_call *call, pirls_array weights, int64_t predictor,
                               pirls_scale scale, double *totals, double *gradients);
/* The probabilities from a design that is not joined, and a view of coefficients for every class.
 */
pirls_status pirls_joint_predict_classes(const pirls_joint_call *call, pirls_scale scale,
                                         double *values, uint8_t *undetermined);
pirls_status pirls_joint_diagnose(const pirls_joint_call *call, pirls_diagnostic what,
                                  double *values);
/* As pirls_scorer_label and pirls_scorer_answer, for a run that is made but not open. The Gram
 * matrix of squared scores is that of g F'x, for the F in the request's root. */
pirls_status pirls_joint_label(pirls_scorer *scorer, pirls_array labels, int64_t limit);
pirls_status pirls_joint_score(const pirls_scorer *scorer, pirls_backend backend,
                               const pirls_request *request, pirls_reply *reply);

#endif
