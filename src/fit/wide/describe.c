#include "fit/wide/describe.h"

#include "systems/wide/wide.h"

typedef struct description {
    const pirls_wide *wide;
    const pirls_fit *fit;
} description;

static double describe(const void *argument, int64_t first, int64_t end) {
    const pirls_wide *wide = ((const description *)argument)->wide;
    const pirls_fit *fit = ((const description *)argument)->fit;
    for (int64_t j = first; j < end; j++) {
        double length = wide->model.lengths[j];
        fit->ridge[j] = wide->ridge[j];
        fit->level_variance[j] =
            wide->model.dropped[j] || !(length > 1e-145) ? 0 : 1 / (length * length);
        fit->se[j] = NAN;
    }
    return 0;
}

pirls_status pirls_wide_describe(pirls_model *model, pirls_fit *fit) {
    pirls_wide *wide = (pirls_wide *)model;
    if (!(fit->ridge = pirls_alloc(model->p, sizeof *fit->ridge)))
        return PIRLS_FAIL_MEMORY(model->run->error);
    (void)pirls_spread(pirls_model_context(model), model->p, 4e-9, describe,
                       &(description){wide, fit});
    return PIRLS_OK;
}
