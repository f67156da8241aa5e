/* What is compared with what, for one usable row. */
#ifndef PIRLS_CHECKS_H
#define PIRLS_CHECKS_H

#include "validation/report.h"

typedef struct pirls_trial {
    pirls_report *report;
    const pirls_site *site;
    const pirls_sample *sample;
} pirls_trial;

/* The checks that need only the sample. `strict` has a value that is not finite fail in a tail. */
void pirls_check_row(pirls_trial trial, pirls_curvature curvature, bool strict);
/* `scaled` is the row with `factor` times its prior weight. */
void pirls_check_scaling(pirls_trial trial, const pirls_outputs *scaled, double factor);
/* The sample is under Fisher curvature, and `observed` is the same row under the other. */
void pirls_check_curvatures(pirls_trial trial, const pirls_outputs *observed);
/* The sample is under observed curvature. The others are at y = mu and halfway there. */
void pirls_check_fisher(pirls_trial trial, const pirls_outputs *at_mean,
                        const pirls_outputs *halfway);
void pirls_check_gpu(pirls_trial trial, const pirls_outputs *gpu);
/* Here it is `other` that must be usable. `fisher` says that both have an expected curvature. */
void pirls_check_against(pirls_trial trial, const pirls_sample *other, bool fisher);

#endif
