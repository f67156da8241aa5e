/* The work space of fit/many/small.h on the device, and the persistent kernel around it.
 *
 * A warp takes a model from the queue and fits it alone, so its bits depend on no schedule. In a
 * pass a lane has a row of each tile, and in the algebra a coefficient. All the warps read the one
 * design through the first-level cache. The host defines the PIRLS_ settings; see
 * fit/many/device.c. */

extern __shared__ __align__(16) double pirls_many_shared[];

struct pirls_small {
    const pirls_gpu_many_args &args;
    double *factors, *coef, *matrix; /* in shared memory */
    const double *arrays[PIRLS_GPU_MANY_ARRAYS];
    double params[PIRLS_GPU_PARAMS];
    /* This lane's entries; zero past the last column. */
    double beta, step, gradient, variance, inflation, charge;
};

PIRLS_DEVICE_FN int pirls_many_lane() { return threadIdx.x % 32; }

PIRLS_DEVICE_FN double pirls_lane_value(double value, int lane) {
    return __shfl_sync(PIRLS_ALL_LANES, value, lane);
}

PIRLS_DEVICE_FN double pirls_warp_max(double value) {
    for (int gap = 16; gap > 0; gap /= 2)
        value = fmax(value, __shfl_xor_sync(PIRLS_ALL_LANES, value, gap));
    return value;
}

/* Past the end it is the last row again. */
PIRLS_DEVICE_FN pirls_observation pirls_small_observe(const pirls_small *work, int row) {
    row = min(row, work->args.rows - 1);
    return {work->arrays[0][row], PIRLS_WEIGHTED ? work->arrays[1][row] : 1,
            PIRLS_OFFSET ? work->arrays[2][row] : 0};
}

/* This lane's row of the tile that starts at row `first`. */
struct pirls_small_row : pirls_observation {
    int first;
    bool counts;
    double eta, x[PIRLS_P];
};

template <typename Visit> PIRLS_DEVICE_FN void pirls_small_rows(pirls_small *work, Visit visit) {
    const int lane = pirls_many_lane();
    __syncwarp();
    work->coef[lane] = work->beta;
    __syncwarp();
    pirls_observation next = pirls_small_observe(work, lane);
    const double *x = work->args.tiles + lane;
#pragma unroll 1
    for (int first = 0; first < work->args.rows; first += 32, x += 32 * PIRLS_P) {
        pirls_small_row row = {next, first, first + lane < work->args.rows && next.wp > 0};
        next = pirls_small_observe(work, first + 32 + lane);
        double sums[2] = {row.offset, 0};
#pragma unroll
        for (int j = 0; j < PIRLS_P; j++) {
            row.x[j] = __ldg(x + 32 * j);
            sums[j % 2] = fma(row.x[j], work->coef[j], sums[j % 2]);
        }
        row.eta = sums[0] + sums[1];
        visit(row);
    }
}

/* Each kind of pass has a loop of its own, from which the compiler drops what it does not need. */
template <int MODE, bool MEASURED>
PIRLS_DEVICE_FN void pirls_small_add(pirls_small *work, bool fisher, pirls_small_sums &sums,
                                     pirls_gram &gram) {
    const pirls_stage stage = {MODE, PIRLS_STEP_WEIGHT};
    pirls_small_rows(work, [&](const pirls_small_row &row) {
        double at =
            MODE == PIRLS_STAGE_START ? pirls_row_start(row.y, row.wp, work->params) : row.eta;
        const pirls_row outputs = pirls_row_eval(at, row.y, row.wp, work->params);
        const pirls_term term = pirls_stage_term(&stage, row.eta, at, row.wp, &outputs);
        if (MEASURED) sums.deviance += row.counts ? term.deviance : 0;
        if (MEASURED && PIRLS_DISPERSION) sums.pearson += row.counts ? term.pearson : 0;
        if (MEASURED || PIRLS_EDGED) sums.flags |= row.counts ? term.flags : 0;
        if (PIRLS_EDGED && row.counts) {
            sums.least = fmin(sums.least, row.eta);
            sums.most = fmax(sums.most, row.eta);
        }
        const double weight = MEASURED && fisher ? outputs.w_fisher : term.weight;
        gram.add(row.x, row.counts ? weight : 0, row.counts ? term.gradient : 0,
                 work->args.fragments + row.first * PIRLS_P, work->factors);
    });
}

PIRLS_FN pirls_small_sums pirls_small_pass(pirls_small *work, const pirls_stage *stage,
                                           bool measured) {
    const int lane = pirls_many_lane();
    const bool fisher = stage->weight == PIRLS_WEIGHT_FISHER;
    pirls_small_sums sums = {0, 0, PIRLS_INFINITY, -PIRLS_INFINITY, 0};
    pirls_gram gram;
    if (measured)
        pirls_small_add<PIRLS_STAGE_FIT, true>(work, fisher, sums, gram);
    else if (stage->mode == PIRLS_STAGE_FIT)
        pirls_small_add<PIRLS_STAGE_FIT, false>(work, fisher, sums, gram);
    else
        pirls_small_add<PIRLS_STAGE_START, false>(work, fisher, sums, gram);
    gram.store(work->matrix);
    __syncwarp();
    work->gradient = lane < PIRLS_P ? work->matrix[lane * PIRLS_MATRIX_PITCH + PIRLS_P] : 0;
    if (measured) sums.deviance = pirls_warp_sum(sums.deviance);
    if (measured && PIRLS_DISPERSION) sums.pearson = pirls_warp_sum(sums.pearson);
    if (measured || PIRLS_EDGED) sums.flags = pirls_warp_or(sums.flags);
    if (PIRLS_EDGED) sums.least = -pirls_warp_max(-sums.least);
    if (PIRLS_EDGED) sums.most = pirls_warp_max(sums.most);
    return sums;
}

PIRLS_FN void pirls_small_slopes(pirls_small *work, double *score, double *curvature) {
    pirls_small_rows(work, [&](const pirls_small_row &row) {
        double parts[3];
        pirls_row_likelihood(PIRLS_THETA_PART, 1, row.eta, row.y, row.wp, work->params, parts);
        *score += row.counts ? parts[1] : 0;
        *curvature += row.counts ? parts[2] : 0;
    });
    *score = pirls_warp_sum(*score);
    *curvature = pirls_warp_sum(*curvature);
}

PIRLS_FN double pirls_small_saturated(pirls_small *work) {
    double sum = 0;
    __syncwarp();
#pragma unroll 1
    for (int index = pirls_many_lane(); index < work->args.rows; index += 32) {
        const pirls_observation row = pirls_small_observe(work, index);
        double parts[3] = {0, 0, 0};
        if (row.wp > 0)
            pirls_row_likelihood(PIRLS_SATURATED_PART, 1, 0, row.y, row.wp, work->params, parts);
        sum += parts[0];
    }
    return pirls_warp_sum(sum);
}

PIRLS_FN double pirls_small_penalize(pirls_small *work) {
    const int lane = pirls_many_lane(), rank = work->args.rank;
    if (rank == 0) return 0;
    double image = 0;
#pragma unroll 1
    for (int j = 0; j < PIRLS_P; j++)
        image +=
            pirls_lane_value(work->beta, j) * (lane < rank ? work->args.root[j * rank + lane] : 0);
#pragma unroll 1
    for (int k = 0; k < rank; k++)
        work->gradient -=
            pirls_lane_value(image, k) * (lane < PIRLS_P ? work->args.root[lane * rank + k] : 0);
    return pirls_warp_sum(image * image);
}

/* Gauss-Jordan inversion in place, with a row of the Hessian in each lane. The row turns by one
 * entry at each pivot, which keeps it in registers with no unrolling of the pivots. A pivot's own
 * row goes round through shared memory, and is divided by it only at the end. */
PIRLS_FN pirls_small_step pirls_small_solve(pirls_small *work) {
    const int lane = pirls_many_lane(), own = min(lane, PIRLS_P - 1);
    const double *penalty = work->args.penalty + own,
                 *line = work->matrix + own * PIRLS_MATRIX_PITCH;
    const bool penalized = work->args.rank > 0, used = lane < PIRLS_P;
    double row[PIRLS_P], step = work->gradient;
    const double diagonal = line[own] + (penalized ? penalty[own * PIRLS_P] : 0);
#pragma unroll
    for (int j = 0; j < PIRLS_P; j++) row[j] = line[j] + (penalized ? penalty[j * PIRLS_P] : 0);
    double pivot = 0, scale = 0;
#pragma unroll 1
    for (int k = 0; k < PIRLS_P; k++) {
        const bool pivots = lane == k;
        double *given = (double *)__builtin_assume_aligned(work->factors, 16);
        __syncwarp();
        if (pivots) {
#pragma unroll
            for (int j = 0; j <= PIRLS_P; j++) given[j] = j < PIRLS_P ? row[j] : step;
        }
        __syncwarp();
        const double inverse = 1 / given[0], factor = pivots ? 0 : -row[0] * inverse;
        if (pivots) pivot = row[0], scale = inverse;
#pragma unroll
        for (int j = 1; j < PIRLS_P; j++) row[j - 1] = fma(factor, given[j], row[j]);
        row[PIRLS_P - 1] = pivots ? 1 : factor;
        step = fma(factor, given[PIRLS_P], step);
    }
    const bool weak = used && !(diagonal > 1e-300 && pivot > PIRLS_SMALL_PIVOT * diagonal);
    work->step = used ? step * scale : 0;
    work->variance = work->charge = 0;
#pragma unroll
    for (int j = 0; j < PIRLS_P; j++) {
        if (j == lane) work->variance = row[j] * scale;
        if (penalized && used) work->charge += row[j] * scale * penalty[j * PIRLS_P];
    }
    work->inflation = work->variance * diagonal;
    const double peak = work->args.peaks[own], size = fabs(work->beta);
    double sums[] = {weak ? PIRLS_NAN : work->gradient * work->step, size * sqrt(diagonal),
                     fabs(work->step) * peak, size * peak};
    const double sum = pirls_warp_sums(sums);
    return {fabs(pirls_lane_value(sum, 0)), pirls_lane_value(sum, 8),
            pirls_lane_value(sum, 16) / (1 + pirls_lane_value(sum, 24))};
}

PIRLS_FN void pirls_small_move(pirls_small *work, double length) {
    work->beta += length * work->step;
}

PIRLS_FN pirls_small_inverse pirls_small_invert(pirls_small *work) {
    return {pirls_warp_max(work->inflation), pirls_warp_sum(work->charge)};
}

/* A lane surveys only the rows that it staged. A pass reads others, after a __syncwarp. */
PIRLS_DEVICE_FN pirls_small_survey pirls_small_load(pirls_small *work, long long model) {
    const pirls_gpu_many_args &args = work->args;
    const long long warp = blockIdx.x * PIRLS_WARPS + threadIdx.x / 32;
#pragma unroll
    for (int k = 0; k < PIRLS_GPU_MANY_ARRAYS; k++) {
        const pirls_gpu_many_array &from = args.arrays[k];
        work->arrays[k] =
            from.array.values ? (const double *)from.array.values + model * from.across : nullptr;
        if (!from.staging) continue;
        double *column = from.staging + warp * args.rows;
#pragma unroll 4
        for (int row = pirls_many_lane(); row < args.rows; row += 32)
            column[row] = pirls_load(from.array, row * from.down + model * from.across, 0);
        work->arrays[k] = column;
    }
#pragma unroll
    for (int k = 0; k < PIRLS_PARAMS; k++)
        work->params[k] = args.params[model * args.params_across + k];
    work->beta = 0;
    pirls_small_survey sums = {0, 0, 0, 0};
    bool unclean = false;
#pragma unroll 4
    for (int index = pirls_many_lane(); index < args.rows; index += 32) {
        const pirls_observation row = pirls_small_observe(work, index);
        unclean |= !(isfinite(row.y) && isfinite(row.offset) && row.wp >= 0);
        sums.positive += row.wp > 0;
        sums.weight += row.wp;
        sums.weighted_y += row.wp * row.y;
    }
    return {(double)__any_sync(PIRLS_ALL_LANES, unclean),
            PIRLS_WEIGHTED ? pirls_warp_sum(sums.positive) : args.rows,
            PIRLS_WEIGHTED ? pirls_warp_sum(sums.weight) : args.rows,
            pirls_warp_sum(sums.weighted_y)};
}

/* Reading the host's flag crosses the bus, so only some models do, and empty the queue for all. */
PIRLS_DEVICE_FN long long pirls_many_next(const pirls_gpu_many_args &args) {
    long long model = 0;
    if (pirls_many_lane() == 0) {
        model = (long long)atomicAdd(args.queue, 1ULL);
        if (model % 64 == 63 && *args.cancelled)
            atomicAdd(args.queue, (unsigned long long)args.models);
    }
    return __shfl_sync(PIRLS_ALL_LANES, model, 0);
}

extern "C" __global__ void __launch_bounds__(32 * PIRLS_WARPS, 1)
    pirls_many(const pirls_gpu_many_args args) {
    const int lane = pirls_many_lane();
    double *shared = pirls_many_shared + threadIdx.x / 32 * PIRLS_GPU_MANY_SHARED(PIRLS_P);
    pirls_small work = {args, shared, shared + 64, shared + 96};
    for (long long model; (model = pirls_many_next(args)) < args.models;) {
        const pirls_small_survey survey = pirls_small_load(&work, model);
        double *theta = work.params + PIRLS_THETA;
        pirls_small_result result = {0, 0, 0};
        const bool searching = PIRLS_SEARCHES && isnan(*theta);
        const double least = PIRLS_RAW_DEVIANCE ? -2 * pirls_small_saturated(&work) : 0;
        int outcome =
            pirls_small_fit(&work, &args.rules, PIRLS_P, survey, least, searching, theta, &result);
        double *record = args.records + model * (2 * PIRLS_P + PIRLS_GPU_MANY_SCALARS);
        if (lane < PIRLS_P) {
            record[lane] = work.beta;
            record[PIRLS_P + lane] = sqrt(result.dispersion * work.variance);
        }
        if (lane < PIRLS_GPU_MANY_SCALARS)
            record[2 * PIRLS_P + lane] = lane == PIRLS_GPU_MANY_DEVIANCE     ? result.deviance
                                         : lane == PIRLS_GPU_MANY_DISPERSION ? result.dispersion
                                         : lane == PIRLS_GPU_MANY_DF_TEST    ? result.df_test
                                                                             : *theta;
        if (searching && args.rules.theta_may_diverge && outcome == PIRLS_SMALL_CONVERGED &&
            !pirls_small_beats_limit(&work, result.deviance, theta))
            outcome = PIRLS_SMALL_HARD;
        __threadfence_system();
        __syncwarp();
        if (lane == 0) args.marks[model] = 1 + outcome;
    }
}
