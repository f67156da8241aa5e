/* A family evaluated on the rows under validation. */
#ifndef PIRLS_SAMPLE_H
#define PIRLS_SAMPLE_H

#include "pirls.h"
#include "validation/differences.h"

/* In the order of pirls_rows. */
enum { MU, GRAD_ETA, W_FISHER, W_HESSIAN, W_SOLVER, Z_F, Z_H, DEV, FIELDS };
extern const char *const pirls_field_names[FIELDS];

typedef struct pirls_site {
    int64_t row;
    double eta, y, weight;
    bool in_tail; /* where a plain formula may overflow, or give 0 / 0 */
} pirls_site;

typedef struct pirls_outputs {
    double value[FIELDS];
    uint32_t flags;
} pirls_outputs;

typedef struct pirls_sample {
    pirls_outputs at;
    bool usable;                         /* the rest is set only if so */
    double noise[FIELDS];                /* a generous bound on the rounding error of each value */
    pirls_estimate grad_eta, w_observed; /* from dev alone */
} pirls_sample;

typedef struct pirls_subject {
    pirls_context *context;
    const pirls_family *family;
    pirls_backend backend;
    pirls_curvature curvature;
} pirls_subject;

/* The deviance is finite, and no flag says that the row is invalid, clamped or floored. */
bool pirls_outputs_are_usable(const pirls_outputs *outputs);

/* One call of the row kernel. */
pirls_status pirls_sites_evaluate(pirls_subject subject, const pirls_site *sites, int count,
                                  pirls_outputs *outputs, pirls_error *error);
/* The same around each site too. */
pirls_status pirls_sites_sample(pirls_subject subject, const pirls_site *sites, int count,
                                pirls_sample *samples, pirls_error *error);

enum { PIRLS_GRID_LIMIT = 512 };

/* The default rows: eta from the centre to the far tails, with each y that suits the family. */
pirls_status pirls_sites_grid(pirls_subject subject, pirls_site sites[PIRLS_GRID_LIMIT], int *count,
                              pirls_error *error);

#endif
