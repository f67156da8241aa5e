/* Samples for likelihoods with several predictors, and those likelihoods written out with GSL. */
#ifndef PIRLS_TEST_JOINTS_H
#define PIRLS_TEST_JOINTS_H

#include "support/mixes.h"

enum { MULTINOMIAL, ORDINAL, ZINB, WEIBULL, JOINT_KINDS };
/* The first two have this many classes. */
enum { JOINT_CLASSES = 6, JOINT_MOST = JOINT_CLASSES - 1 };

/* It lasts until the test ends. */
typedef struct joint_sample {
    int kind, count;
    int64_t rows, columns;
    pirls_family *family;
    mix mixes[JOINT_MOST]; /* of each predictor; thresholds have none */
    double *offsets[JOINT_MOST], *y, *weights, *event;
    double *truth;
    pirls_data *data;
    pirls_response response;
} joint_sample;

/* These last until the test ends. `column` may be NULL. */
pirls_family *make_likelihood(const char *builtin, int64_t classes, const char *column);
pirls_data *make_joined(const pirls_family *family, int64_t rows, const pirls_predictor *predictors,
                        const pirls_array *columns);
/* For a family without columns, from the designs of its first two predictors. */
pirls_data *join_two(const pirls_family *family, int64_t rows, const pirls_data *first,
                     const pirls_data *second);

/* A multinomial's classes share the `first` schema, but for the last. Other predictors after mu
 * have the `second`, or for NULL a constant. An ordinal mu's schema must have no intercept. Every
 * sample has weights, some of them zero, and offsets. */
joint_sample joint_draw(int kind, int64_t rows, const char *first, const char *second);

/* The log probability or density of `y` in row i, without its weight. */
double joint_row(const joint_sample *s, const double *beta, int64_t i, double y);
double joint_loglik(const joint_sample *s, const double *beta);

#endif
