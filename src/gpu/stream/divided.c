/* Each function is the backend's own, called on every segment and added up. */
#include "gpu/stream/divided.h"

#include <string.h>

#include "base/error.h"
#include "families/family.h"
#include "gpu/stream/crew.h"

/* The arguments of any of them, besides the point. */
typedef struct call {
    const pirls_stage *stage;
    const pirls_transform *transform;
    const double *root;
    int64_t columns;
    bool gram;
    const pirls_ladder *ladder;
    int part;
    double dispersion;
    int64_t first, count;
    double *eta, *square;
} call;

static const pirls_point no_design = {.intercept_only = true};

static pirls_status pass_segment(const void *argument, pirls_problem *part,
                                 const pirls_point *point, pirls_partial *partial,
                                 pirls_error *error) {
    const call *with = argument;
    double *gradient = partial->sum + PIRLS_GPU_TOTALS;
    pirls_sums sums = {.gradient = gradient, .gram = with->gram ? gradient + with->columns : NULL};
    PIRLS_TRY(pirls_gpu_backend.pass(part, point, with->stage, with->transform, &sums, error));
    partial->sum[PIRLS_GPU_DEVIANCE] = sums.deviance;
    partial->sum[PIRLS_GPU_PEARSON] = sums.pearson;
    partial->sum[PIRLS_GPU_PRIOR_WEIGHT] = sums.prior_weight;
    partial->sum[PIRLS_GPU_ORDER] = sums.order;
    partial->flags[0] = sums.flags;
    return PIRLS_OK;
}

static pirls_status divided_pass(pirls_problem *problem, const pirls_point *point,
                                 const pirls_stage *stage, const pirls_transform *transform,
                                 pirls_sums *sums, pirls_error *error) {
    int64_t p = point->intercept_only ? 1 : problem->data->columns;
    const call with = {
        .stage = stage, .transform = transform, .columns = p, .gram = sums->gram != NULL};
    const pirls_gpu_task task = {point, PIRLS_GPU_TOTALS + p + (with.gram ? p * p : 0),
                                 pass_segment, &with};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_gpu_crew_run(problem, &task, &total, error));
    pirls_gpu_read_sums(problem->context, total->sum, p, sums);
    sums->flags = total->flags[0];
    return PIRLS_OK;
}

static pirls_status ladder_segment(const void *argument, pirls_problem *part,
                                   const pirls_point *point, pirls_partial *partial,
                                   pirls_error *error) {
    const call *with = argument;
    pirls_ladder ladder = *with->ladder;
    PIRLS_TRY(pirls_gpu_backend.ladder(part, point, with->stage, &ladder, error));
    memcpy(partial->sum, ladder.deviance, sizeof ladder.deviance);
    memcpy(partial->flags, ladder.flags, sizeof ladder.flags);
    partial->peak = ladder.movement;
    return PIRLS_OK;
}

static pirls_status divided_ladder(pirls_problem *problem, const pirls_point *point,
                                   const pirls_stage *stage, pirls_ladder *ladder,
                                   pirls_error *error) {
    const call with = {.stage = stage, .ladder = ladder};
    const pirls_gpu_task task = {point, PIRLS_LADDER_RUNGS, ladder_segment, &with};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_gpu_crew_run(problem, &task, &total, error));
    memcpy(ladder->deviance, total->sum, sizeof ladder->deviance);
    memcpy(ladder->flags, total->flags, sizeof ladder->flags);
    ladder->movement = total->peak;
    return PIRLS_OK;
}

static pirls_status survey_segment(const void *argument, pirls_problem *part,
                                   const pirls_point *point, pirls_partial *partial,
                                   pirls_error *error) {
    (void)argument, (void)point;
    pirls_survey survey;
    PIRLS_TRY(pirls_gpu_backend.survey(part, &survey, error));
    partial->flags[0] = !survey.clean;
    partial->sum[PIRLS_GPU_POSITIVE] = (double)survey.positive;
    partial->sum[PIRLS_GPU_WEIGHT] = survey.weight;
    partial->sum[PIRLS_GPU_WEIGHTED_Y] = survey.weighted_y;
    partial->sum[PIRLS_GPU_ZEROS] = (double)survey.zeros;
    partial->sum[PIRLS_GPU_ONES] = (double)survey.ones;
    return PIRLS_OK;
}

static pirls_status divided_survey(pirls_problem *problem, pirls_survey *survey,
                                   pirls_error *error) {
    const pirls_gpu_task task = {&no_design, PIRLS_GPU_SURVEY_TOTALS, survey_segment, NULL};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_gpu_crew_run(problem, &task, &total, error));
    *survey = (pirls_survey){!total->flags[0],
                             (int64_t)total->sum[PIRLS_GPU_POSITIVE],
                             total->sum[PIRLS_GPU_WEIGHT],
                             total->sum[PIRLS_GPU_WEIGHTED_Y],
                             (int64_t)total->sum[PIRLS_GPU_ZEROS],
                             (int64_t)total->sum[PIRLS_GPU_ONES]};
    return PIRLS_OK;
}

static pirls_status likelihood_segment(const void *argument, pirls_problem *part,
                                       const pirls_point *point, pirls_partial *partial,
                                       pirls_error *error) {
    const call *with = argument;
    pirls_likelihood sums;
    PIRLS_TRY(
        pirls_gpu_backend.likelihood(part, point, with->part, with->dispersion, &sums, error));
    memcpy(partial->sum, &sums, sizeof sums);
    return PIRLS_OK;
}

static pirls_status divided_likelihood(pirls_problem *problem, const pirls_point *point, int part,
                                       double dispersion, pirls_likelihood *sums,
                                       pirls_error *error) {
    pirls_point at = *point;
    at.intercept_only |= part == PIRLS_LIKELIHOOD_SATURATED;
    const call with = {.part = part, .dispersion = dispersion};
    const pirls_gpu_task task = {&at, PIRLS_GPU_LIKELIHOOD_TOTALS, likelihood_segment, &with};
    const pirls_partial *total = NULL;
    PIRLS_TRY(pirls_gpu_crew_run(problem, &task, &total, error));
    memcpy(sums, total->sum, sizeof *sums);
    return PIRLS_OK;
}

static pirls_status predict_segment(const void *argument, pirls_problem *part,
                                    const pirls_point *point, pirls_partial *partial,
                                    pirls_error *error) {
    (void)partial;
    const call *with = argument;
    return pirls_gpu_backend.predict(part, point->beta, with->root, with->first, with->count,
                                     with->eta, with->square, error);
}

static pirls_status divided_predict(pirls_problem *problem, const double *beta, const double *root,
                                    int64_t first, int64_t count, double *eta, double *square,
                                    pirls_error *error) {
    const pirls_gpu_division *division = ((pirls_gpu_problem *)problem->state)->division;
    pirls_problem design_alone = *problem;
    design_alone.response = (pirls_response){0};
    for (int64_t k = 0; k < division->count; k++) {
        const pirls_gpu_segment *segment = &division->segments[k];
        int64_t from = first > segment->first ? first : segment->first;
        int64_t end = segment->first + segment->rows;
        if (end > first + count) end = first + count;
        if (from >= end) continue;
        const call with = {.root = root,
                           .first = from - segment->first,
                           .count = end - from,
                           .eta = eta + (from - first),
                           .square = root ? square + (from - first) : NULL};
        const pirls_gpu_task task = {&(pirls_point){.beta = beta}, 0, predict_segment, &with};
        PIRLS_TRY(pirls_gpu_crew_visit(&design_alone, &task, segment, error));
    }
    return PIRLS_OK;
}

const pirls_backend_table pirls_gpu_divided = {
    .pass = divided_pass,
    .ladder = divided_ladder,
    .survey = divided_survey,
    .likelihood = divided_likelihood,
    .predict = divided_predict,
};
