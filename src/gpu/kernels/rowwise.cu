/* Kernels that take X beta as given. Each is a module of its own, so a fit compiles only those
 * that it uses. */

PIRLS_DEVICE_FN double pirls_eta(const pirls_gpu_rowwise_args &args, long long index) {
    return args.eta ? args.eta[index] : args.constant[0];
}

#if defined(PIRLS_TERMS)
/* A part is that of a pass over one column of ones. */
PIRLS_KERNEL pirls_terms(const pirls_gpu_rowwise_args args) {
    constexpr int COUNT = PIRLS_GPU_TOTALS + 2;
    double totals[COUNT] = {};
    unsigned flags = 0;
    auto add = [&](const pirls_term &term, double wp) {
        totals[PIRLS_GPU_DEVIANCE] += term.deviance;
        totals[PIRLS_GPU_PEARSON] += term.pearson;
        totals[PIRLS_GPU_PRIOR_WEIGHT] += wp;
        totals[PIRLS_GPU_TOTALS] += term.gradient;
        totals[PIRLS_GPU_TOTALS + 1] += term.weight;
        flags |= term.flags;
    };
    if (!args.eta && !args.rows.offset.values && args.rows.call->stage.mode == PIRLS_STAGE_FIT) {
        /* The null model of most fits. With one eta, the link is lifted out of the loop. */
        pirls_gpu_call call = *args.rows.call;
        call.stage.mode = PIRLS_STAGE_FIT;
        const double eta = args.constant[0];
        pirls_for_rows(args.rows, [&](long long, pirls_observation row) {
            add(pirls_row_term(call, eta, row.y, row.wp), row.wp);
        });
    } else {
        pirls_for_rows(args.rows, [&](long long index, pirls_observation row) {
            const pirls_gpu_call &call = *args.rows.call;
            double eta = pirls_eta(args, index) + row.offset;
            pirls_term term = pirls_row_term(call, eta, row.y, row.wp);
            totals[PIRLS_GPU_ORDER] += pirls_row_order(call, args.rows.span, index, eta, row, term);
            if (args.gradient) args.gradient[index] = term.gradient;
            if (args.weight) args.weight[index] = term.weight;
            add(term, row.wp);
        });
    }
    totals[PIRLS_GPU_FLAGS] = flags;
    pirls_block_merge<COUNT, 1 << PIRLS_GPU_FLAGS, 0>(totals, args.parts + blockIdx.x * COUNT);
}

#elif defined(PIRLS_LADDER)
PIRLS_KERNEL pirls_ladder(const pirls_gpu_rowwise_args args) {
    /* Shared memory, unlike registers, can be indexed by the rung: the body is compiled once. */
    __shared__ double deviance[PIRLS_GPU_RUNGS][PIRLS_GPU_THREADS];
    __shared__ unsigned flags[PIRLS_GPU_RUNGS][PIRLS_GPU_THREADS];
    const pirls_gpu_call &call = *args.rows.call;
    for (int k = 0; k < PIRLS_GPU_RUNGS; k++) deviance[k][threadIdx.x] = flags[k][threadIdx.x] = 0;
    double totals[PIRLS_GPU_LADDER_TOTALS] = {};
    pirls_for_rows(args.rows, [&](long long index, pirls_observation row) {
        double eta = pirls_eta(args, index) + row.offset;
        double slope = args.slope ? args.slope[index] : args.constant[1];
        if (row.wp > 0)
            totals[PIRLS_GPU_MOVEMENT] =
                fmax(totals[PIRLS_GPU_MOVEMENT], fabs(slope) / (1 + fabs(eta)));
#pragma unroll 1
        for (int k = 0; k < args.rungs; k++) {
            pirls_term term = pirls_row_term(call, eta + call.step[k] * slope, row.y, row.wp);
            deviance[k][threadIdx.x] += term.deviance;
            flags[k][threadIdx.x] |= term.flags;
        }
    });
#pragma unroll
    for (int k = 0; k < PIRLS_GPU_RUNGS; k++) {
        totals[k] = deviance[k][threadIdx.x];
        totals[PIRLS_GPU_RUNG_FLAGS + k] = flags[k][threadIdx.x];
    }
    pirls_block_merge<PIRLS_GPU_LADDER_TOTALS, PIRLS_GPU_LADDER_FLAGS, 1 << PIRLS_GPU_MOVEMENT>(
        totals, args.parts + blockIdx.x * PIRLS_GPU_LADDER_TOTALS);
}

#else
/* PIRLS_LIKELIHOOD is the part. */
PIRLS_KERNEL pirls_likelihood(const pirls_gpu_rowwise_args args) {
    constexpr int COUNT = PIRLS_GPU_LIKELIHOOD_TOTALS;
    const pirls_gpu_call &call = *args.rows.call;
    double totals[COUNT] = {};
    pirls_for_rows(args.rows, [&](long long index, pirls_observation row) {
        if (!(row.wp > 0)) return;
        double out[COUNT] = {};
        pirls_row_likelihood(PIRLS_LIKELIHOOD, call.dispersion, pirls_eta(args, index) + row.offset,
                             row.y, row.wp, call.params, out);
        for (int k = 0; k < COUNT; k++) totals[k] += out[k];
    });
    pirls_block_merge<COUNT, 0, 0>(totals, args.parts + blockIdx.x * COUNT);
}
#endif
