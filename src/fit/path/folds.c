/* Cross-validation. A fold is left out by its weights, so the design stays where it is. */
#include "base/algebra.h"
#include "fit/path/path.h"

typedef struct folds {
    int64_t rows;
    int64_t *of_row;
    double *prior, *weights; /* the caller's, and those in use */
    double *total;           /* the prior weight of each fold, for as many as there are rows */
    double *coef;            /* the path without the fold in hand */
    double held;             /* the weight of the folds done */
} folds;

/* SplitMix64. */
static uint64_t draw(uint64_t *state) {
    uint64_t z = *state += 0x9E3779B97F4A7C15U;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

/* Shuffles the rows of positive weight into folds of equal size. */
static void deal(folds *f, int64_t count, uint64_t seed) {
    int64_t dealt = 0;
    for (int64_t i = 0; i < f->rows; i++) {
        if (f->prior[i] == 0) continue;
        int64_t other = (int64_t)(draw(&seed) % (uint64_t)(dealt + 1));
        f->of_row[dealt] = f->of_row[other];
        f->of_row[other] = dealt++ % count;
    }
    for (int64_t i = f->rows - 1; i >= 0; i--)
        f->of_row[i] = f->prior[i] == 0 ? 0 : f->of_row[--dealt];
}

static pirls_status copy_weights(pirls_run *run, pirls_chunk *chunk, void *prior) {
    (void)run;
    pirls_copy(chunk->count, chunk->wp, (double *)prior + chunk->first);
    return PIRLS_OK;
}

static pirls_status use_rows(pirls_run *run, const folds *f, int64_t fold, bool inside) {
    for (int64_t i = 0; i < f->rows; i++)
        f->weights[i] = (f->of_row[i] == fold) == inside ? f->prior[i] : 0;
    return pirls_run_reweight(run, (pirls_array){.values = f->weights, .length = f->rows});
}

static pirls_status train(pirls_path *path, pirls_trace *trace, const folds *f, int64_t fold) {
    PIRLS_TRY(use_rows(trace->run, f, fold, false));
    PIRLS_TRY(pirls_run_survey(trace->run));
    PIRLS_TRY(pirls_trace_begin(trace));
    for (int64_t k = 0; k < path->count; k++) {
        int64_t at = path->order[k];
        PIRLS_TRY(pirls_trace_advance(trace, path->lambdas[at], f->coef + at * trace->p));
        bool failed = trace->outcome == PIRLS_ITERATION_LIMIT || trace->outcome == PIRLS_STALLED;
        if (failed && path->outcomes[at] == PIRLS_CONVERGED) path->outcomes[at] = trace->outcome;
    }
    return pirls_trace_end(trace);
}

/* Updates the weighted mean over the folds, and in `cv_se` the sum of squares about it. */
static pirls_status test(pirls_path *path, pirls_trace *trace, folds *f, int64_t fold) {
    double weight = f->total[fold];
    f->held += weight;
    trace->stage.barrier = 0;
    PIRLS_TRY(use_rows(trace->run, f, fold, true));
    for (int64_t k = 0; k < path->count; k++) {
        pirls_copy(trace->p, f->coef + k * trace->p, trace->beta);
        PIRLS_TRY(pirls_trace_evaluate(trace));
        double mean = trace->deviance / weight, gap = mean - path->cv_deviance[k];
        if (!isfinite(gap)) {
            path->cv_deviance[k] = path->cv_se[k] = INFINITY;
            continue;
        }
        path->cv_deviance[k] += gap * (weight / f->held);
        path->cv_se[k] += weight * gap * (mean - path->cv_deviance[k]);
    }
    return PIRLS_OK;
}

pirls_status pirls_path_validate(pirls_path *path, pirls_trace *trace, void **memory) {
    const pirls_path_options *options = trace->options;
    pirls_run *run = trace->run;
    int64_t n = run->problem.data->rows, count = 0;
    double *all = *memory = pirls_alloc_zeros(4 * n + path->count * trace->p, sizeof *all);
    if (!all) return PIRLS_FAIL_MEMORY(run->error);
    folds f = {n, (int64_t *)all, all + n, all + 2 * n, all + 3 * n, all + 4 * n, 0};
    PIRLS_TRY(pirls_run_walk(run, copy_weights, f.prior));
    if (!options->folds.values) deal(&f, options->fold_count, options->seed);
    for (int64_t i = 0; i < n; i++) {
        if (options->folds.values) f.of_row[i] = pirls_array_integer(&options->folds, i);
        count += f.prior[i] > 0 && f.total[f.of_row[i]] == 0;
        f.total[f.of_row[i]] += f.prior[i];
    }
    if (count < 2)
        return PIRLS_FAIL(run->error, PIRLS_ERROR_DATA,
                          "every row of positive weight is in the same fold. Fix: spread them "
                          "over at least 2 folds.");
    for (int64_t fold = 0; fold < n; fold++) {
        if (f.total[fold] == 0) continue;
        PIRLS_TRY(train(path, trace, &f, fold));
        PIRLS_TRY(test(path, trace, &f, fold));
    }
    for (int64_t k = 0; k < path->count; k++)
        path->cv_se[k] = sqrt(fmax(path->cv_se[k], 0) / f.held / (double)(count - 1));
    path->validated = true;
    return PIRLS_OK;
}
