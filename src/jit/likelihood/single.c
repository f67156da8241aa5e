/* What a likelihood says of one row at a time: why it is refused, and its quantile residual. */
#include <stdio.h>

#include "base/error.h"
#include "families/definition.h"
#include "families/handle.h"
#include "jit/interpreter/program.h"

static pirls_likelihood_rows rows_from(const pirls_likelihood_rows *rows, int64_t first,
                                       int64_t count) {
    return (pirls_likelihood_rows){count,
                                   rows->stride,
                                   rows->eta ? rows->eta + first : NULL,
                                   rows->y + first,
                                   rows->wp ? rows->wp + first : NULL,
                                   rows->columns ? rows->columns + first : NULL};
}

pirls_status pirls_likelihood_refuse(const pirls_likelihood_code *code,
                                     const pirls_likelihood_rows *rows, int64_t i, int64_t row,
                                     pirls_error *error) {
    const pirls_family *family = code->family;
    const pirls_loglik *own = family->loglik;
    pirls_likelihood_rows one = rows_from(rows, i, 1);
    pirls_check_of_rows broken = {NULL, "the log-likelihood is not defined for these values",
                                  "correct the row or the formula, or give a start at which it is"};
    if (own->definition) {
        double holds[PIRLS_DEFINED_CHECKS], *outputs[PIRLS_DEFINED_CHECKS];
        for (int k = 0; k < PIRLS_DEFINED_CHECKS; k++) outputs[k] = &holds[k];
        pirls_program_run(
            family->programs[PIRLS_PROGRAM_CHECKS], false,
            &(pirls_program_rows){
                1, one.stride, {NULL, one.y, NULL, one.columns, family->params}, outputs, 0});
        for (int k = PIRLS_DEFINED_CHECKS; k-- > 0;)
            if (own->definition->checks[k].holds && holds[k] == 0)
                broken = own->definition->checks[k];
    }
    char values[PIRLS_MAX_PREDICTORS * (PIRLS_NAME_SIZE + 32)] = "";
    for (int k = 0, length = 0; one.columns && k < own->traits.columns; k++) {
        double value = one.columns[k * one.stride];
        length += snprintf(values + length, sizeof values - (size_t)length, ", %s = %.10g",
                           own->columns[k].name, isnan(value) ? NAN : value);
        if (isnan(value) && !own->columns[k].takes_gaps)
            broken = (pirls_check_of_rows){NULL, "a column that the family reads is missing",
                                           "fill it in, or leave the row out"};
    }
    if (!isfinite(*one.y))
        broken = (pirls_check_of_rows){NULL, "the response is not finite",
                                       "correct it, or leave the row out"};
    return PIRLS_FAIL_AT(error, PIRLS_ERROR_DATA, row, -1,
                         "%s, under the %s family (y = %.10g%s). Fix: %s.", broken.cause,
                         pirls_family_name(family), *one.y, values, broken.fix);
}

static double residual_of(const pirls_observation *row, double uniform) {
    pirls_tails tails = row->definition->tails(row);
    if (tails.has_mass) {
        tails.below = pirls_log_sum(tails.below, row->loglik + log(uniform));
        tails.above = pirls_log_sum(tails.above, row->loglik + log1p(-uniform));
    }
    return tails.above < -PIRLS_LN2 ? pirls_normal_quantile(tails.above)
                                    : -pirls_normal_quantile(tails.below);
}

void pirls_likelihood_quantile_residuals(const pirls_likelihood_code *code,
                                         const pirls_likelihood_rows *rows, const double *uniform,
                                         double *residuals) {
    enum { BLOCK = 64 };
    const pirls_loglik *own = code->family->loglik;
    bool plain = own->traits.shape == PIRLS_SHAPE_PLAIN;
    int width = own->traits.width;
    pirls_observation row = {.classes = own->traits.classes, .definition = own->definition};
    double ones[BLOCK], values[BLOCK], locations[BLOCK],
        parameters[PIRLS_DEFINED_PREDICTORS][BLOCK];
    for (int i = 0; i < BLOCK; i++) ones[i] = 1;
    for (int k = 0; k < code->family->param_count; k++)
        row.values[own->predictors[width + k].place] = code->family->params[k];
    for (int64_t first = 0; first < rows->count; first += BLOCK) {
        pirls_likelihood_rows some =
            rows_from(rows, first, rows->count - first < BLOCK ? rows->count - first : BLOCK);
        some.wp = ones;
        pirls_likelihood_value(code, &some, values);
        pirls_likelihood_location(code, &some, locations);
        for (int k = 0; plain && k < width; k++)
            pirls_likelihood_parameter(code, k, some.count, some.eta + k * some.stride,
                                       parameters[k], NULL);
        for (int i = 0; i < some.count; i++) {
            for (int k = 0; k < width; k++)
                row.values[plain ? own->predictors[k].place : k] =
                    plain ? parameters[k][i] : some.eta[k * some.stride + i];
            for (int k = 0; k < own->traits.columns; k++)
                row.columns[own->columns[k].place] = some.columns[k * some.stride + i];
            row.y = some.y[i], row.wp = rows->wp[first + i], row.loglik = values[i];
            residuals[first + i] =
                isnan(locations[i] + values[i]) ? NAN : residual_of(&row, uniform[first + i]);
        }
    }
}
