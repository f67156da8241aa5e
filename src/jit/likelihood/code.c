/* Running a likelihood over rows, by its programs or by a compiled module. */
#include "jit/likelihood/code.h"

#include "base/error.h"
#include "families/family.h"
#include "families/handle.h"
#include "jit/interpreter/program.h"
#include "jit/module.h"

/* What jit/shells/likelihood.inc exports. */
typedef void loop(long long count, long long stride, const double *eta, const double *y,
                  const double *wp, const double *columns, const double *params, double *values,
                  double *slopes, double *curvatures);
struct pirls_likelihood_module {
    loop *terms, *value, *location;
};

/* A guess for a body, from its size. */
#define BODY_SECONDS 4e-9

pirls_status pirls_likelihood_open(const pirls_context *context, const pirls_family *family,
                                   bool vector, int64_t rows, pirls_likelihood_code *code,
                                   pirls_error *error) {
    PIRLS_TRY(pirls_family_check_params(family, false, error));
    const pirls_program *terms = family->programs[PIRLS_PROGRAM_TERMS];
    int width = family->loglik->traits.width;
    *code = (pirls_likelihood_code){
        family, NULL, vector, terms ? terms->seconds : BODY_SECONDS * width * width,
        terms ? family->programs[PIRLS_PROGRAM_VALUE]->seconds : BODY_SECONDS * width};
    const char *text = family->loglik->code, *shell = "jit/shells/likelihood.inc";
    const void *module = NULL;
    if (!terms) {
        PIRLS_TRY(pirls_module_get(context, family, text, shell, vector, true, &module, error));
    } else if (vector && rows > 0) {
        pirls_module_count(family, terms, (double)rows);
        module = pirls_module_if_it_pays(context, family, terms, text, shell);
    }
    code->module = module;
    return PIRLS_OK;
}

static void run(const pirls_likelihood_code *code, int program, const pirls_likelihood_rows *rows,
                double *const *outputs, int weighted) {
    pirls_program_rows all = {rows->count,
                              rows->stride,
                              {rows->eta, rows->y, rows->wp, rows->columns, code->family->params},
                              outputs,
                              weighted};
    pirls_program_run(code->family->programs[program], code->vector, &all);
}

static void call(loop *function, const pirls_likelihood_code *code,
                 const pirls_likelihood_rows *rows, double *values, double *slopes,
                 double *curvatures) {
    function(rows->count, rows->stride, rows->eta, rows->y, rows->wp, rows->columns,
             code->family->params, values, slopes, curvatures);
}

void pirls_likelihood_terms(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                            double *values, double *slopes, double *curvatures) {
    if (code->module) {
        call(code->module->terms, code, rows, values, slopes, curvatures);
        return;
    }
    const pirls_likelihood_traits *traits = &code->family->loglik->traits;
    double *outputs[2 * PIRLS_MAX_CLASSES];
    int count = 0;
    outputs[count++] = values;
    for (int k = 0; k < traits->width; k++) outputs[count++] = slopes + k * rows->stride;
    for (int k = 0; k < traits->curvatures; k++) outputs[count++] = curvatures + k * rows->stride;
    run(code, PIRLS_PROGRAM_TERMS, rows, outputs,
        traits->shape == PIRLS_SHAPE_MULTINOMIAL ? 1 + traits->width : count);
}

void pirls_likelihood_value(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                            double *values) {
    if (code->module)
        call(code->module->value, code, rows, values, NULL, NULL);
    else
        run(code, PIRLS_PROGRAM_VALUE, rows, &values, 1);
}

void pirls_likelihood_location(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                               double *locations) {
    if (code->module)
        call(code->module->location, code, rows, locations, NULL, NULL);
    else
        run(code, PIRLS_PROGRAM_LOCATION, rows, &locations, 0);
}

static void run_or_blank(const pirls_likelihood_code *code, int program,
                         const pirls_likelihood_rows *rows, double *const *outputs, int count) {
    bool wanted = false;
    for (int k = 0; k < count; k++) wanted |= outputs[k] != NULL;
    if (wanted && code->family->programs[program]) run(code, program, rows, outputs, 0);
    for (int k = 0; k < count && !code->family->programs[program]; k++)
        for (int64_t i = 0; outputs[k] && i < rows->count; i++) outputs[k][i] = NAN;
}

void pirls_likelihood_mean(const pirls_likelihood_code *code, const pirls_likelihood_rows *rows,
                           double *means, double *slopes, double *variances) {
    int width = code->family->loglik->traits.width;
    double *outputs[PIRLS_MAX_CLASSES] = {means};
    for (int k = 0; slopes && k < width; k++) outputs[1 + k] = slopes + k * rows->stride;
    run_or_blank(code, PIRLS_PROGRAM_MEAN, rows, outputs, 1 + width);
    run_or_blank(code, PIRLS_PROGRAM_VARIANCE, rows, &variances, 1);
}

bool pirls_likelihood_mean_reads(const pirls_family *family, int column) {
    const pirls_program *mean = family->programs[PIRLS_PROGRAM_MEAN];
    return mean && pirls_program_reads(mean, INPUT_COLUMN, column);
}

void pirls_likelihood_parameter(const pirls_likelihood_code *code, int k, int64_t count,
                                const double *eta, double *values, double *slopes) {
    if (!code->family->programs[PIRLS_PROGRAM_PARAMETERS]) {
        for (int64_t i = 0; i < count; i++) values[i] = eta[i];
        for (int64_t i = 0; slopes && i < count; i++) slopes[i] = 1;
        return;
    }
    /* With a stride of 0 every predictor reads these etas. A block's inputs are copied first, since
     * `values` may be `eta`. */
    enum { BLOCK = 256 };
    double own[BLOCK], *outputs[2 * PIRLS_MAX_PREDICTORS] = {0};
    for (int64_t first = 0; first < count; first += BLOCK) {
        pirls_likelihood_rows rows = {count - first < BLOCK ? count - first : BLOCK, .eta = own};
        for (int64_t i = 0; i < rows.count; i++) own[i] = eta[first + i];
        outputs[k] = values + first;
        outputs[code->family->loglik->traits.width + k] = slopes ? slopes + first : NULL;
        run(code, PIRLS_PROGRAM_PARAMETERS, &rows, outputs, 0);
    }
}
