/* Unordered classes. The formula grows with their number, so jit/likelihood/softmax.c writes it. */
#include <math.h>

#include "families/definition.h"
#include "families/likelihoods/classes.h"

/* The classes are taken in the order of their numbers. */
static pirls_tails tails(const pirls_observation *row) {
    double sums[] = {-INFINITY, -INFINITY, -INFINITY};
    for (int k = 0; k < row->classes; k++) {
        double *sum = &sums[k < row->y ? 0 : k > row->y ? 1 : 2];
        *sum = pirls_log_sum(*sum, k == 0 ? 0 : row->values[k - 1]);
    }
    return (pirls_tails){sums[0] - sums[2] + row->loglik, sums[1] - sums[2] + row->loglik, true};
}

const pirls_definition pirls_multinomial_definitions[] = {{"multinomial",
                                                           PIRLS_SHAPE_MULTINOMIAL,
                                                           {{"1", "logit", NULL, 0}},
                                                           .fixed_link = true,
                                                           .checks = {IS_CLASS},
                                                           .tails = tails},
                                                          {0}};
