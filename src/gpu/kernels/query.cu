/* Masks and queries, by pass/rule.h. The module has a family only for the work that needs one. */

#ifdef PIRLS_WITH_FAMILY
static __device__ __noinline__ pirls_row pirls_evaluate(const pirls_gpu_call *call, double eta,
                                                        double y, double wp) {
    return pirls_row_eval(eta, y, wp, call->params);
}
#else
PIRLS_DEVICE_FN pirls_row pirls_evaluate(const pirls_gpu_call *, double, double, double) {
    return {};
}
#endif

PIRLS_KERNEL pirls_mark(const pirls_gpu_query_args args) {
    pirls_for_rows(args.rows, [&](long long index, pirls_observation row) {
        if (!(row.wp > 0)) return;
        unsigned char *mark = args.marks + args.rows.span.first + index;
        if (args.cut) {
            if (fabs(args.xv[index]) > *args.cut) *mark = PIRLS_SEPARATED;
            return;
        }
        double eta = args.eta[index] + row.offset;
        double curvature = pirls_evaluate(args.rows.call, eta, row.y, row.wp).w_fisher;
        if (pirls_rule_suspects(&args.question->rule, args.xv[index], eta, curvature, row.wp))
            *mark = PIRLS_SUSPECT;
    });
}

/* The weights are written as doubles, or as 32-bit or 8-bit integers. */
PIRLS_KERNEL pirls_weigh(const pirls_gpu_query_args args) {
    pirls_for_rows(args.rows, [&](long long index, pirls_observation row) {
        double weight = pirls_rule_weight(args.marks ? args.marks[index] : 0, args.question->census,
                                          row.y, row.wp);
        if (args.weights.type == 0)
            ((double *)args.weights.values)[index] = weight;
        else if (args.weights.type == 3)
            ((int *)args.weights.values)[index] = (int)weight;
        else
            ((signed char *)args.weights.values)[index] = (signed char)weight;
    });
}

PIRLS_DEVICE_FN void pirls_find_limit(const pirls_gpu_query_args &args, pirls_observation row,
                                      pirls_case &known) {
    double next = pirls_rule_far(&args.question->rule, known.xv);
    do {
        pirls_row there = pirls_evaluate(args.rows.call, known.far = next, row.y, row.wp);
        known.limit = there.dev;
        known.flags = there.flags;
        next = pirls_rule_further(known.far, there.mu, there.dev, there.grad_eta);
    } while (next != known.far);
}

PIRLS_KERNEL pirls_query(const pirls_gpu_query_args args) {
    const pirls_rule rule = args.question->rule;
    const int kind = (int)args.question->kind;
    double totals[PIRLS_RULE_TOTALS] = {};
    pirls_for_rows(args.rows, [&](long long index, pirls_observation row) {
        if (!(row.wp > 0)) return;
        const long long at = args.rows.span.first + index;
        pirls_case known = {args.marks ? args.marks[at] : 0, row.offset,
                            args.eta ? args.eta[index] + row.offset : 0, args.xv[index],
                            args.xw ? args.xw[index] : 0};
        if (pirls_rule_evaluates(&rule, kind, known.mark, known.xv)) {
            pirls_row here = pirls_evaluate(args.rows.call, known.eta, row.y, row.wp);
            known.now = here.dev;
            known.pull = here.grad_eta;
            if (kind == PIRLS_QUERY_LIMITS) pirls_find_limit(args, row, known);
        }
        if (pirls_rule_add(&rule, kind, &known, totals) && args.listed)
            atomicOr(args.listed + at / 32, 1U << at % 32);
    });
    pirls_block_merge<PIRLS_RULE_TOTALS, 0, PIRLS_RULE_MAXIMA>(
        totals, args.parts + blockIdx.x * PIRLS_RULE_TOTALS);
}
