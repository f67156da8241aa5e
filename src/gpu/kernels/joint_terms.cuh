/* What a row of a joint design adds to a pass, as pass/terms.c has it for the host. A row has
 * JOINT_ETAS etas, which is one more than the family takes if the design is symmetric. */
enum {
    JOINT_SYMMETRIC = JOINT_ETAS - PIRLS_WIDTH,
    /* Arrays stay in registers while their loops are unrolled, which pays for short ones. */
    JOINT_UNROLL = JOINT_ETAS <= 16 ? 16 : 1
};

#define JOINT_EACH(k) _Pragma("unroll JOINT_UNROLL") for (int k = 0; k < JOINT_ETAS; k++)

struct joint_row : pirls_observation {
    long long row; /* or -1 past the end of the span */
    double columns[PIRLS_COLUMNS + 1];
    double slopes[JOINT_ETAS], curvatures[PIRLS_CURVATURES + JOINT_SYMMETRIC];

    __device__ __forceinline__ joint_row(const pirls_gpu_joint_args &args, long long index)
        : pirls_observation(pirls_observe(args.rows, index)),
          row(index < args.rows.span.count ? pirls_span_row(args.rows.span, index) : -1) {
        PIRLS_EACH(PIRLS_COLUMNS) columns[k] = row < 0 ? 0 : pirls_load(args.columns[k], row, 0);
    }

    __device__ __forceinline__ void add_offsets(const pirls_gpu_joint_args &args,
                                                double *eta) const {
        eta[0] += offset;
        if (!args.offsets || row < 0) return;
        JOINT_EACH(k)
        if (k > 0) eta[k] += pirls_load(args.offsets[k], row, 0);
    }

    /* pirls_likelihood_terms. */
    __device__ __forceinline__ double find_terms(const pirls_gpu_joint_args &args, int rung,
                                                 const double *eta) {
        const double *params = args.rows.call->params;
#ifdef JOINT_VARYING
        const int responses = args.responses, own = min((unsigned)y, responses - 1U);
        const double value =
            joint_parted<false>(eta, y, wp, columns, params, slopes, curvatures,
                                args.kept + rung * responses + own, max(args.rungs, 1) * responses);
        PIRLS_EACH(PIRLS_WIDTH) slopes[k] = wp > 0 ? wp * slopes[k] : 0;
        PIRLS_EACH(PIRLS_CURVATURES) curvatures[k] = wp > 0 ? wp * curvatures[k] : 0;
        return wp > 0 ? wp * value : 0;
#else
        return pirls_likelihood_terms(eta + JOINT_SYMMETRIC, y, wp, columns, params,
                                      slopes + JOINT_SYMMETRIC, curvatures + JOINT_SYMMETRIC);
#endif
    }

    /* Sets the slopes and the curvatures, and returns the deviance. It may change `eta`. */
    __device__ __forceinline__ double evaluate(const pirls_gpu_joint_args &args, int rung,
                                               double *eta, unsigned &flags) {
        const pirls_gpu_call &call = *args.rows.call;
        double deviance = 0;
        JOINT_EACH(k)
        flags |= isfinite(eta[k]) ? 0 : PIRLS_STAGE_BAD_ETA;
        if (call.stage.mode == PIRLS_STAGE_INTERVAL) {
            JOINT_EACH(k) {
                slopes[k] = -wp * eta[k];
                deviance -= slopes[k] * eta[k];
            }
            return deviance;
        }
        JOINT_EACH(k)
        if (JOINT_SYMMETRIC && k > 0) eta[k] -= eta[0];
        deviance = -2 * find_terms(args, rung, eta);
        if (!JOINT_SYMMETRIC) return deviance;
        slopes[0] = 0, curvatures[0] = 1;
        JOINT_EACH(k)
        if (k > 0) slopes[0] -= slopes[k], curvatures[0] -= curvatures[k];
        return deviance;
    }

    /* PIRLS_STAGE_START. The slopes are such that the gradient has the weights of the classes. */
    __device__ __forceinline__ void check(const pirls_gpu_call &call, double *totals,
                                          unsigned &flags) {
        JOINT_EACH(k)
        slopes[k] = (PIRLS_SOFTMAX ? y == k + 1 : JOINT_ORDINAL && k == 0) ? wp : 0;
        double location = pirls_likelihood_location(y, columns, call.params);
        if (!(wp > 0)) return;
        flags |= isnan(location) ? JOINT_INVALID_RESPONSE : 0;
        totals[PIRLS_GPU_PEARSON] += wp * location;
        totals[PIRLS_GPU_DEVIANCE] += wp * location * location;
    }

    __device__ __forceinline__ double curvature_at(int j, int k) const {
        return PIRLS_SOFTMAX ? wp * curvatures[j] * ((j == k) - curvatures[k])
                             : curvatures[k * (k + 1) / 2 + j];
    }

    /* Calls keep(number, weight) for the weights whose later eta is wanted. */
    template <class Wanted, class Keep>
    __device__ __forceinline__ void each_weight(const pirls_gpu_joint_args &args, Wanted wanted,
                                                Keep keep) const {
        const pirls_stage &stage = args.rows.call->stage;
        if (args.diagonal) {
            const bool measures = stage.mode == PIRLS_STAGE_INTERVAL;
            JOINT_EACH(k) {
                if (!wanted(k)) continue;
                double w = measures ? wp : fabs(curvature_at(k, k));
                keep(k, !measures && w == 0 && slopes[k] != 0 ? slopes[k] * slopes[k] / wp : w);
            }
            return;
        }
        const bool squares = stage.weight == PIRLS_WEIGHT_FISHER;
        JOINT_EACH(k) {
            if (!wanted(k)) continue;
            JOINT_EACH(j) {
                if (j > k) break;
                keep(k * (k + 1) / 2 + j, squares ? slopes[j] * slopes[k] : curvature_at(j, k));
            }
        }
    }
};

#ifdef JOINT_VARYING
PIRLS_KERNEL pirls_joint_keep(const pirls_gpu_joint_args args) {
    const pirls_gpu_call &call = *args.rows.call;
    const int responses = args.responses, pitch = max(args.rungs, 1) * responses;
    PIRLS_FOR_EACH(at, pitch) {
        double eta[JOINT_ETAS], columns[PIRLS_COLUMNS + 1] = {};
        double slopes[JOINT_ETAS], curvatures[PIRLS_CURVATURES];
        JOINT_EACH(k)
        eta[k] =
            args.constants[k] + call.step[(int)at / responses] * args.constants[JOINT_ETAS + k];
        joint_parted<true>(eta, (int)at % responses, 1, columns, call.params, slopes, curvatures,
                           args.kept + at, pitch);
    }
}
#endif
