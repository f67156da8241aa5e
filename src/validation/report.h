/* The checks of a validation, and the report that they end as. */
#ifndef PIRLS_REPORT_H
#define PIRLS_REPORT_H

#include "base/text.h"
#include "validation/sample.h"

enum {
    CHECK_OUTPUTS,
    CHECK_GRADIENT,
    CHECK_OBSERVED,
    CHECK_FISHER,
    CHECK_CURVATURE,
    CHECK_WEIGHTS,
    CHECK_RESPONSES,
    CHECK_FLAGS,
    CHECK_GPU,
    CHECK_AGAINST,
    CHECKS
};

/* A likelihood has only the outputs, the two derivatives, the GPU and the other family. */
pirls_report *pirls_report_create(bool of_likelihood);

/* One comparison. It fails if the values differ by more than `allowed`; `scale` is what the
 * difference is reported relative to. */
typedef struct pirls_finding {
    const char *field;
    double value, expected, scale, allowed;
} pirls_finding;

/* True if it is the check's worst so far. */
bool pirls_report_add(pirls_report *report, int check, const pirls_site *site,
                      pirls_finding finding);
/* Says where that was, in place of the usual words, and frees the text. Its first `field_length`
 * bytes name the field. */
void pirls_report_place(pirls_report *report, int check, pirls_text *place, size_t field_length);
/* Notes an output that is not finite, or with `finite` one that is. */
void pirls_report_add_output(pirls_report *report, const pirls_site *site, int field, double value,
                             bool finite);
/* Sets the check aside, whatever it finds. The reason is copied. */
void pirls_report_skip(pirls_report *report, int check, const char *reason);

/* Gives the verdicts and writes the messages. */
pirls_status pirls_report_finish(pirls_report *report, pirls_error *error);

#endif
