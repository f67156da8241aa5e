/* The steps of pirls_fit_create that other calls share. */
#ifndef PIRLS_FIT_H
#define PIRLS_FIT_H

#include "rows/run.h"

/* The caller's options, which may be NULL, at this library's size. */
pirls_status pirls_options_read(const pirls_options *options, pirls_options *settings,
                                pirls_error *error);
/* Fits the rows of a run that is made but not open, with options that have been read. */
pirls_status pirls_fit_run(const pirls_run *run, const pirls_options *options, pirls_fit **fit);

/* A fit within another call, such as a path. */
typedef struct pirls_inner {
    /* Optional: adds 2 linear'beta to the objective, whose optimum must then be finite. */
    const double *linear;
    bool ignores_dispersion;
    /* Outputs: the stage that it ended in, with any barrier, and whether it needed whitening. */
    pirls_stage stage;
    bool whitened;
} pirls_inner;

/* Fits the rows of a run that is open and surveyed, with options that have been checked. */
pirls_status pirls_fit_inner(pirls_run *run, const pirls_options *options, pirls_inner *inner,
                             pirls_fit **fit);

/* Checks the settings that need only the number of columns. */
pirls_status pirls_options_check(const pirls_options *options, int64_t columns, pirls_error *error);

#endif
