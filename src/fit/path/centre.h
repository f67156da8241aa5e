/* Beside an intercept, a column whose spread is tiny against its mean, such as a timestamp, loses
 * that spread in a Gram matrix. The path is the same on a design that holds such columns less their
 * means, but for the intercept, so long as that has no penalty and no bound. */
#ifndef PIRLS_PATH_CENTRE_H
#define PIRLS_PATH_CENTRE_H

#include "fit/path/results.h"

/* All zero is a design left as it is. */
typedef struct pirls_centring {
    const pirls_data *given;
    pirls_data *data; /* the design in the caller's stead, or NULL */
    double *shift;    /* what each column lost */
    double **copies;  /* the values of `data` that are its own, by their first column */
    int64_t columns, intercept;
    double intercept_value;
} pirls_centring;

/* Moves a surveyed run to a centred design, if it needs one. Whatever this returns, free the
 * centring once the run is closed. */
pirls_status pirls_centring_apply(pirls_centring *centring, pirls_run *run,
                                  const pirls_path_options *options);
/* These change coefficients of the caller's design into those of the run's, and back. */
void pirls_centring_enter(const pirls_centring *centring, double *coef);
void pirls_centring_leave(const pirls_centring *centring, double *coef);
void pirls_centring_free(pirls_centring *centring);

#endif
