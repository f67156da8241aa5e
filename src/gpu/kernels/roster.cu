/* A pass over a roster: one kernel gives each row its terms, and another adds those up by level. */

PIRLS_DEVICE_FN double pirls_slope(const double *slope, long long row) {
    return slope ? slope[row] : 1;
}

PIRLS_DEVICE_FN double pirls_roster_product(const pirls_gpu_roster_args &args, const double *beta,
                                            long long row) {
    double sum = 0;
    for (int j = 0; j < args.width; j++) sum += args.x[row * args.width + j] * beta[j];
    for (const pirls_gpu_link *term = args.links; term < args.links + args.terms; term++)
        sum += pirls_slope(term->one, row) * beta[args.width + term->first + term->places[row]];
    return sum;
}

PIRLS_DEVICE_FN double pirls_roster_leverage(const pirls_gpu_roster_args &args, long long row) {
    const pirls_gpu_link *pairings = args.links + args.terms;
    double h = 0;
    for (const pirls_gpu_link *q = pairings; q < pairings + args.pairings; q++)
        h += q->times * pirls_slope(q->one, row) * pirls_slope(q->other, row) *
             args.inverse[q->first + q->places[row]];
    for (int j = 0; args.root && j < args.width; j++) {
        double sum = 0;
        for (int i = 0; i <= j; i++)
            sum += args.x[row * args.width + i] * args.root[i * args.width + j];
        for (const pirls_gpu_link *term = args.links; term < pairings; term++)
            sum -= pirls_slope(term->one, row) *
                   args.spread[(term->first + term->places[row]) * args.width + j];
        h += sum * sum;
    }
    return h;
}

/* A drift has a call for each side of its difference, so that the body is compiled once. */
PIRLS_KERNEL pirls_roster_rows(const pirls_gpu_roster_args args) {
    double totals[PIRLS_ROSTER_TOTALS] = {};
    unsigned flags = 0;
    const bool drifts = args.kind == PIRLS_ROSTER_DRIFT, by_eta = drifts && args.param < 0;
    PIRLS_FOR_EACH(index, args.rows) {
        const long long row = args.first + index;
        const double y = args.y[row], wp = args.wp[row];
        double eta = pirls_roster_product(args, args.beta, row) + args.offset[row];
        if (args.kind == PIRLS_ROSTER_THETA) {
            double out[3] = {};
            if (wp > 0) pirls_row_likelihood(2, 1, eta, y, wp, args.call->params, out);
            for (int k = 0; k < 3; k++) totals[k] += out[k];
            continue;
        }
        if (args.kind == PIRLS_ROSTER_RUNG) {
            double slope = pirls_roster_product(args, args.direction, row);
            double movement = wp > 0 ? fabs(slope) / (1 + fabs(eta)) : 0;
            totals[PIRLS_ROSTER_MOVEMENT] = fmax(totals[PIRLS_ROSTER_MOVEMENT], movement);
            eta += args.gap * slope;
        }
        const double gap = pirls_drift_gap(&args.call->stage, args.gap, eta, by_eta);
        pirls_term term = {}, before = {};
#pragma unroll 1
        for (int k = 0; k <= drifts; k++) {
            before = term;
            term = pirls_row_term(args.call[k], by_eta ? eta + (2 * k - 1) * gap : eta, y, wp);
        }
        if (drifts) {
            double inverse = wp > 0 ? 0.5 / gap : 0;
            double pull =
                pirls_roster_leverage(args, row) * (term.weight - before.weight) * inverse;
            totals[0] += pull;
            args.gradient[row] = by_eta ? pull : (term.gradient - before.gradient) * inverse;
            continue;
        }
        totals[0] += term.deviance;
        totals[1] += term.pearson;
        totals[2] += wp;
        flags |= term.flags;
        args.gradient[row] = term.gradient;
        args.weight[row] = term.weight;
    }
    totals[PIRLS_ROSTER_FLAGS] = flags;
    pirls_block_merge<PIRLS_ROSTER_TOTALS, 1 << PIRLS_ROSTER_FLAGS, 1 << PIRLS_ROSTER_MOVEMENT>(
        totals, args.parts + blockIdx.x * PIRLS_ROSTER_TOTALS);
}

PIRLS_KERNEL pirls_roster_segments(const pirls_gpu_segment_args args) {
    PIRLS_FOR_EACH(at, args.segments * args.columns) {
        const long long segment = at / args.columns, column = at % args.columns;
        const long long one = column % args.width, other = column / args.width;
        const bool square = args.columns > args.width;
        const int end = square && one > other ? 0 : args.starts[segment + 1];
        double sum = 0;
#pragma unroll 4
        for (int k = args.starts[segment]; k < end; k++) {
            const long long row = args.order ? args.order[k] : k;
            double value = args.matrix ? args.matrix[row * args.width + one] : 1;
            if (square) value *= args.matrix[row * args.width + other];
            for (int f = 0; f < 3; f++) value *= pirls_slope(args.factors[f], row);
            sum += value;
        }
        args.out[at] = sum;
    }
}
