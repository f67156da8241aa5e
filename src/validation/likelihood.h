/* The checks of a family that is given by its log-likelihood. */
#ifndef PIRLS_VALIDATION_LIKELIHOOD_H
#define PIRLS_VALIDATION_LIKELIHOOD_H

#include "validation/report.h"

/* Adds its findings to the report. `subject` is on the host. */
pirls_status pirls_validate_likelihood(pirls_subject subject, const pirls_validation *options,
                                       bool with_gpu, pirls_report *report, pirls_error *error);

#endif
