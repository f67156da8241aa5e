/* The tail of a weighted sum of chi-squared variables. */
#ifndef PIRLS_MIXTURE_H
#define PIRLS_MIXTURE_H

/* The probability that the sum of weights[k] z_k^2, for standard normal z, is above x times an
 * independent chi-squared variable of `df` over `df`, which may be infinite. The weights are not
 * negative, and the first is the largest. Small probabilities keep their digits. */
double pirls_mixture_tail(int count, const double *weights, double x, double df);

#endif
