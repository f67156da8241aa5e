/* The row kernel of a likelihood. Value k of row i is at [k * n + i]. */
extern "C" __global__ void KERNEL_NAME(long long n, const double *eta, const double *y,
                                       const double *wp, const double *columns, pirls_params params,
                                       double *values, double *slopes, double *curvatures,
                                       double *locations) {
    long long stride = (long long)gridDim.x * blockDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
        double at[PIRLS_WIDTH], read[PIRLS_COLUMNS + 1], first[PIRLS_WIDTH],
            second[PIRLS_CURVATURES];
        PIRLS_EACH(PIRLS_WIDTH) at[k] = eta[k * n + i];
        PIRLS_EACH(PIRLS_COLUMNS) read[k] = columns[k * n + i];
        values[i] = pirls_likelihood_terms(at, y[i], wp[i], read, params.value, first, second);
        PIRLS_EACH(PIRLS_WIDTH) slopes[k * n + i] = first[k];
        PIRLS_EACH(PIRLS_CURVATURES) curvatures[k * n + i] = second[k];
        locations[i] = pirls_likelihood_location(y[i], read, params.value);
    }
}
