/* The row kernel: every output of the contract, for each of n rows. */
extern "C" __global__ void KERNEL_NAME(long long n, const double *eta, const double *y,
                                       const double *wp, pirls_params params, double *mu,
                                       double *grad_eta, double *w_fisher, double *w_hessian,
                                       double *w_solver, double *z_f, double *z_h, double *dev,
                                       unsigned *flags) {
    long long stride = (long long)gridDim.x * blockDim.x;
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride) {
        pirls_row row = pirls_row_eval(eta[i], y[i], wp[i], params.value);
        if (pirls_bits(eta[i]) == PIRLS_LEAST_ETA)
            row.dev = wp[i] * pirls_row_least(y[i], params.value);
        mu[i] = row.mu;
        grad_eta[i] = row.grad_eta;
        w_fisher[i] = row.w_fisher;
        w_hessian[i] = row.w_hessian;
        w_solver[i] = row.w_solver;
        z_f[i] = row.z_f;
        z_h[i] = row.z_h;
        dev[i] = row.dev;
        flags[i] = row.flags;
    }
}
