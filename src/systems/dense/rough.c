#include "systems/dense/rough.h"

#include "systems/dense/factor.h"
#include "systems/schedule.h"

/* Sums of squares whose terms are clear of both ends of the range of singles. */
static const double SMALLEST = 1e-22, LARGEST = 1e36;

/* The error of sums in singles, which does not fall with the number of rows. */
static const double ADDING = 1e-7;

/* The most of the error that rounding may leave after a step. */
static const double TOO_ROUGH = 0.05;

static bool is_due(const pirls_model *model) {
    return (model->wants_rough || model->point.stride > 1) && !pirls_dense_of(model)->transform &&
           pirls_schedule_rounding(model) > 0;
}

/* Whether singles could hold the latest matrix, or else its point is of no use anyway. */
static bool is_in_range(const pirls_model *model) {
    if (!pirls_model_is_valid(model->sums.deviance, model->sums.flags)) return true;
    for (int j = 0; j < model->p; j++) {
        double square = model->diagonal[j];
        if (!(square < LARGEST && (square > SMALLEST || model->dropped[j]))) return false;
    }
    return true;
}

pirls_status pirls_rough_pass(pirls_model *model, bool gram) {
    if (gram) model->rough = is_due(model);
    PIRLS_TRY(pirls_dense_pass(model, gram));
    if (!gram || !model->rough || is_in_range(model)) return PIRLS_OK;
    pirls_rough_give_up(model);
    model->rough = false;
    return pirls_dense_pass(model, true);
}

/* An aliased column leaves an eigenvalue of the size of the errors, so it never passes. */
bool pirls_rough_factor(pirls_model *model) {
    const pirls_cholesky *factor = &pirls_dense_of(model)->factor;
    double rounding = pirls_schedule_rounding(model), bias = rounding * rounding + ADDING;
    pirls_dense_factor(model, 0, bias / TOO_ROUGH, 0);
    double least = factor->weak > 0 ? 0 : pirls_cholesky_least(factor);
    double rows = (double)model->run->survey.positive;
    model->roughness = bias / least + rounding * sqrt(2 * model->p / (rows * least));
    if (rounding > 0 && model->roughness < TOO_ROUGH) return true;
    pirls_rough_give_up(model);
    return false;
}
