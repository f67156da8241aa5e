/* The arguments of pirls_fit_many: checked, and brought to where they are needed. */
#include <inttypes.h>

#include "base/sized.h"
#include "families/handle.h"
#include "families/numeric.h"
#include "fit/fit.h"
#include "fit/many/call.h"
#include "pirls/tolerance.h"

enum { PITCH_STEP = 64 };
/* Starting a copy from the device takes as long as moving this many values. */
enum { COPY_VALUES = 8192 };

static pirls_status read_array(pirls_many_call *call, int index, pirls_array array,
                               const char *name) {
    int64_t rows = call->rows, all = rows * call->models;
    pirls_many_input *out = &call->arrays[index];
    *out = (pirls_many_input){.array = array, .down = 1};
    if (index != PIRLS_MANY_Y && !pirls_array_given(array)) return PIRLS_OK;
    PIRLS_TRY(pirls_array_check(array, name, -1, call->error));
    if (index != PIRLS_MANY_Y && array.length == rows) return PIRLS_OK;
    if (array.length != all)
        return PIRLS_FAIL(call->error, PIRLS_ERROR_ARGUMENT,
                          "`%s` has %" PRId64 " values, for %" PRId64 " rows and %" PRId64
                          " models. Fix: give one for each row%s of each model.",
                          name, array.length, rows, call->models,
                          index == PIRLS_MANY_Y ? "" : ", or for each row");
    bool by_rows = call->options.layout == PIRLS_ROW_MAJOR;
    out->down = by_rows ? call->models : 1;
    out->across = by_rows ? 1 : rows;
    return PIRLS_OK;
}

const double *pirls_many_params(const pirls_many_call *call, int64_t model) {
    const double *given = call->options.params.values;
    return given ? given + model * call->param_count : call->problem.family->params;
}

pirls_status pirls_many_family(const pirls_many_call *call, int64_t model, pirls_family *family,
                               pirls_error *error) {
    *family = *call->problem.family;
    const double *params = pirls_many_params(call, model);
    for (int k = 0; k < call->param_count; k++)
        PIRLS_TRY(pirls_family_set_param(family, family->param_names[k], params[k], error));
    return PIRLS_OK;
}

/* The rules get the part of the domain that all the models share. */
static pirls_status read_params(pirls_many_call *call) {
    pirls_array params = call->options.params;
    int theta = call->theta_index;
    if (!pirls_array_given(params)) {
        call->estimates_theta = theta >= 0 && isnan(pirls_many_params(call, 0)[theta]);
        return pirls_family_check_params(call->problem.family, true, call->error);
    }
    PIRLS_TRY(
        pirls_array_check_doubles(params, "params", call->models * call->param_count, call->error));
    for (int64_t model = 0; model < call->models; model++) {
        double value = theta >= 0 ? pirls_many_params(call, model)[theta] : 0;
        call->estimates_theta |= isnan(value);
        /* A valid theta, where that is all there is, changes no trait. */
        if (theta >= 0 && call->param_count == 1 &&
            call->problem.family->pair.distribution->params[0].allows(value))
            continue;
        pirls_family family;
        pirls_error refusal;
        if (pirls_many_family(call, model, &family, &refusal) != PIRLS_OK)
            return PIRLS_FAIL_AT(call->error, refusal.status, -1, model, "%s", refusal.message);
        call->rules.eta_lower = fmax(call->rules.eta_lower, family.traits.eta_lower);
        call->rules.eta_upper = fmin(call->rules.eta_upper, family.traits.eta_upper);
    }
    return PIRLS_OK;
}

static void set_rules(pirls_many_call *call) {
    const pirls_many_options *options = &call->options;
    const pirls_family_traits *traits = pirls_family_describe(call->problem.family);
    bool fisher = options->curvature == PIRLS_FISHER;
    if (fisher) call->problem.curvature = PIRLS_FISHER;
    call->param_count = call->problem.family->param_count;
    call->theta_index = traits->theta_index;
    call->rules = (pirls_small_rules){
        .tolerance = options->tolerance,
        .eta_lower = traits->eta_lower,
        .eta_upper = traits->eta_upper,
        .limit = options->max_iterations > 0 ? options->max_iterations : PIRLS_DEFAULT_ITERATIONS,
        .weight = fisher || traits->canonical ? PIRLS_WEIGHT_FISHER : PIRLS_WEIGHT_HESSIAN,
        .exact = !fisher || traits->canonical,
        .convex = traits->convex,
        .estimates_dispersion = traits->estimates_dispersion,
        .theta_may_diverge = traits->theta_may_diverge};
}

pirls_status pirls_many_read(pirls_many_call *call, const pirls_many_options *options) {
    pirls_many_options *own = &call->options;
    pirls_error *error = call->error;
    PIRLS_TRY(pirls_sized_read(options, own, sizeof *own,
                               offsetof(pirls_many_options, user) + sizeof own->user,
                               "PIRLS_MANY_OPTIONS_INIT", error));
    pirls_options shared = {.curvature = own->curvature,
                            .max_iterations = own->max_iterations,
                            .tolerance = own->tolerance};
    PIRLS_TRY(pirls_options_check(&shared, call->p, error));
    PIRLS_TRY(pirls_layout_check(own->layout, error));
    int64_t most = PIRLS_MAX_ROWS / call->rows;
    if (call->models < 1 || call->models > most)
        return PIRLS_FAIL(error, call->models < 1 ? PIRLS_ERROR_ARGUMENT : PIRLS_ERROR_LIMIT,
                          "%" PRId64 " models were asked for. Fix: fit from 1 to %" PRId64
                          " at a time.",
                          call->models, most);
    const pirls_response *response = &call->problem.response;
    PIRLS_TRY(read_array(call, PIRLS_MANY_Y, response->y, "y"));
    PIRLS_TRY(read_array(call, PIRLS_MANY_WEIGHTS, response->weights, "weights"));
    PIRLS_TRY(read_array(call, PIRLS_MANY_OFFSET, response->offset, "offset"));
    set_rules(call);
    PIRLS_TRY(read_params(call));
    return pirls_penalty_init(&call->penalty, own->penalty, call->p, error);
}

static pirls_status fetch_values(const pirls_many_call *call, const pirls_array *array,
                                 int64_t first, int64_t count, char *copy) {
    size_t skipped = pirls_type_bytes(array->type, first);
    return pirls_gpu_backend.fetch(call->problem.context, (const char *)array->values + skipped,
                                   pirls_type_bytes(array->type, count), copy + skipped,
                                   call->error);
}

/* Points a device array at a host copy, which the caller frees whatever this returns. If it has a
 * column for each model and `by_model`, only those of the unfitted ones are filled in. */
static pirls_status fetch(const pirls_many_call *call, pirls_array *array, bool by_model,
                          void **copy) {
    if (!array->values || array->memory != PIRLS_DEVICE) return PIRLS_OK;
    *copy = pirls_alloc(1, pirls_type_bytes(array->type, array->length));
    if (!*copy) return PIRLS_FAIL_MEMORY(call->error);
    if (!by_model) PIRLS_TRY(fetch_values(call, array, 0, array->length, *copy));
    for (int64_t model = 0; by_model && model < call->models; model++)
        if (call->many->outcomes[model] == PIRLS_UNFITTED)
            PIRLS_TRY(fetch_values(call, array, model * call->rows, call->rows, *copy));
    array->values = *copy;
    array->memory = PIRLS_HOST;
    return PIRLS_OK;
}

pirls_status pirls_many_fetch(pirls_many_call *call) {
    bool few = (call->models - call->done) * (call->rows + COPY_VALUES) < call->models * call->rows;
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++) {
        pirls_many_input *input = &call->arrays[k];
        bool columns = input->down == 1 && input->across && input->array.type != PIRLS_INT4;
        PIRLS_TRY(fetch(call, &input->array, few && columns, &input->fetched));
    }
    return PIRLS_OK;
}

pirls_status pirls_many_expand(pirls_many_call *call) {
    const pirls_data *data = call->problem.data;
    int64_t pitch = call->pitch = (call->rows + PITCH_STEP - 1) / PITCH_STEP * PITCH_STEP;
    /* Columns a multiple of a page apart would share their sets of the cache. */
    if (pitch % 256 == 0) pitch = call->pitch += 16;
    call->x = pirls_alloc_zeros((pitch + 1) * call->p, sizeof(double));
    if (!call->x) return PIRLS_FAIL_MEMORY(call->error);
    call->peaks = call->x + pitch * call->p;
    for (int64_t b = 0; b < data->block_count; b++) {
        pirls_block block = data->blocks[b];
        void *copy = NULL;
        pirls_status status = fetch(call, &block.values, false, &copy);
        if (status == PIRLS_OK)
            pirls_block_expand(&block, 0, call->rows, call->x + block.first * pitch, pitch);
        pirls_free(copy);
        PIRLS_TRY(status);
    }
    for (int64_t j = 0; j < call->p; j++)
        for (int64_t i = 0; i < call->rows; i++)
            call->peaks[j] = pirls_at_least(fabs(call->x[j * pitch + i]), call->peaks[j]);
    return PIRLS_OK;
}

void pirls_many_gather(const pirls_many_call *call, int array, int64_t model, double *out) {
    const pirls_many_input *from = &call->arrays[array];
    if (from->down == 1)
        pirls_array_widen(&from->array, model * from->across, call->rows,
                          array == PIRLS_MANY_WEIGHTS, out);
    else
        for (int64_t i = 0; i < call->rows; i++)
            out[i] = pirls_array_value(&from->array, i * from->down + model);
}
