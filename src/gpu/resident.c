#include "gpu/resident.h"

#include "base/error.h"
#include "pass/wide.h"

/* A design has one of these for each device that has used it, and form that it has had there. */
typedef struct copy {
    struct copy *next;
    const pirls_gpu_device *device;
    const pirls_gpu_design *design;
    void *resident;
} copy;

const pirls_gpu_design *pirls_gpu_design_of(const pirls_problem *problem) {
    const pirls_data *data = pirls_data_base(problem->data);
    if (pirls_problem_is_wide(problem)) return &pirls_gpu_wide_design;
    if (data->block_count == 1 && data->blocks->kind == PIRLS_BLOCK_MATRIX)
        return &pirls_gpu_dense_design;
    if (problem->data->joint) return &pirls_gpu_table_design;
    if (problem->eliminates || data->columns > PIRLS_MAX_COLUMNS) return &pirls_gpu_apart_design;
    if (problem->keeps_all) return &pirls_gpu_table_design;
    pthread_mutex_lock(&data->notes->lock);
    const copy *latest = data->notes->attached[PIRLS_BACKEND_GPU].state;
    pthread_mutex_unlock(&data->notes->lock);
    if (latest && latest->design != &pirls_gpu_wide_design) return latest->design;
    return pirls_data_large(data) ? &pirls_gpu_apart_design : &pirls_gpu_table_design;
}

static void release_copies(void *state) {
    for (copy *old = state, *next; old; old = next) {
        next = old->next;
        old->design->release(old->device, old->resident);
        pirls_free(old);
    }
}

/* Under the notes' lock, as is the next. */
static const copy *find_copy(const pirls_gpu_device *device, const pirls_data *data,
                             const pirls_gpu_design *design) {
    const copy *known = data->notes->attached[PIRLS_BACKEND_GPU].state;
    while (known && (known->device != device || known->design != design)) known = known->next;
    return known;
}

static pirls_status add_copy(pirls_gpu *gpu, const pirls_data *data, const pirls_gpu_design *design,
                             const copy **added, pirls_error *error) {
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        if (block->values.memory == PIRLS_DEVICE)
            PIRLS_TRY(pirls_gpu_check_array(gpu->device, &block->values,
                                            block->kind == PIRLS_BLOCK_MATRIX ? "matrix" : "column",
                                            error));
    pirls_attachment *slot = &data->notes->attached[PIRLS_BACKEND_GPU];
    copy *fresh = pirls_alloc(1, sizeof *fresh);
    if (!fresh) return PIRLS_FAIL_MEMORY(error);
    *fresh = (copy){slot->state, gpu->device, design, NULL};
    pirls_status status = fresh->design->upload(gpu, data, &fresh->resident, error);
    if (status != PIRLS_OK) {
        pirls_free(fresh);
        return status;
    }
    *slot = (pirls_attachment){fresh, release_copies};
    *added = fresh;
    return PIRLS_OK;
}

bool pirls_gpu_is_resident(const pirls_gpu_device *device, const pirls_data *data,
                           const pirls_gpu_design *design) {
    pthread_mutex_lock(&data->notes->lock);
    bool resident = find_copy(device, data, design) != NULL;
    pthread_mutex_unlock(&data->notes->lock);
    return resident;
}

static pirls_status settle_array(pirls_gpu *gpu, const pirls_array *array, const char *name,
                                 pirls_gpu_slot slot, pirls_gpu_array *out, pirls_error *error) {
    *out = (pirls_gpu_array){array->values, array->type};
    if (!array->values) return PIRLS_OK;
    if (array->memory == PIRLS_DEVICE)
        return pirls_gpu_check_array(gpu->device, array, name, error);
    size_t bytes = pirls_type_bytes(array->type, array->length);
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, slot, bytes, &memory, error));
    out->values = memory;
    return pirls_gpu_upload(gpu, memory, array->values, bytes, error);
}

pirls_status pirls_gpu_settle_response(pirls_gpu *gpu, const pirls_response *response,
                                       pirls_gpu_problem *out, pirls_error *error) {
    PIRLS_TRY(settle_array(gpu, &response->y, "y", PIRLS_GPU_Y, &out->y, error));
    PIRLS_TRY(
        settle_array(gpu, &response->weights, "weights", PIRLS_GPU_WEIGHTS, &out->weights, error));
    return settle_array(gpu, &response->offset, "offset", PIRLS_GPU_OFFSET, &out->offset, error);
}

static size_t room_for(pirls_array array, int64_t rows) {
    if (!array.values || array.memory == PIRLS_DEVICE) return 0;
    return (pirls_type_bytes(array.type, rows) + 255) / 256 * 256;
}

pirls_status pirls_gpu_settle_arrays(pirls_gpu *gpu, const pirls_joint *joint, int64_t first,
                                     int64_t rows, pirls_gpu_problem *out, pirls_error *error) {
    size_t bytes = 0;
    void *memory = NULL;
    for (int k = 0; k < pirls_gpu_joint_arrays(joint); k++)
        bytes += room_for(pirls_gpu_joint_array(joint, k), rows);
    if (bytes) PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_ARRAYS, bytes, &memory, error));
    for (int k = 0; k < pirls_gpu_joint_arrays(joint); k++) {
        const pirls_array array = pirls_gpu_joint_array(joint, k);
        out->arrays[k] = (pirls_gpu_array){array.values, array.type};
        if (!array.values) continue;
        if (array.memory == PIRLS_DEVICE) {
            PIRLS_TRY(pirls_gpu_check_array(gpu->device, &array,
                                            k < joint->count ? "offset" : "column", error));
            continue;
        }
        out->arrays[k].values = memory;
        PIRLS_TRY(pirls_gpu_upload(gpu, memory,
                                   (const char *)array.values + pirls_type_bytes(array.type, first),
                                   pirls_type_bytes(array.type, rows), error));
        memory = (char *)memory + room_for(array, rows);
    }
    return PIRLS_OK;
}

pirls_status pirls_gpu_settle(pirls_gpu *gpu, const pirls_data *whole,
                              const pirls_gpu_design *design, const pirls_response *response,
                              pirls_gpu_problem *out, pirls_error *error) {
    const pirls_data *data = pirls_data_base(whole);
    /* The caller's device arrays may still be being written on the legacy default stream. */
    if (pirls_needs_device(whole, response))
        PIRLS_TRY(pirls_gpu_check(gpu->device, gpu->device->driver->cuStreamSynchronize(NULL),
                                  "finishing earlier work", error));
    pthread_mutex_lock(&data->notes->lock);
    const copy *known = find_copy(gpu->device, data, design);
    pirls_status status = known ? PIRLS_OK : add_copy(gpu, data, design, &known, error);
    pthread_mutex_unlock(&data->notes->lock);
    PIRLS_TRY(status);
    *out = (pirls_gpu_problem){.gpu = gpu,
                               .data = data,
                               .whole = whole,
                               .design = known->design,
                               .resident = known->resident};
    PIRLS_TRY(pirls_gpu_settle_arrays(gpu, whole->joint, 0, data->rows, out, error));
    return pirls_gpu_settle_response(gpu, response, out, error);
}

pirls_status pirls_gpu_send_values(const pirls_gpu_problem *problem, pirls_gpu_slot slot,
                                   const double *host, int64_t count, const double **device,
                                   pirls_error *error) {
    size_t bytes = count * sizeof *host;
    if (!host || bytes <= PIRLS_GPU_INBOX_BYTES / 8) {
        *device = host ? pirls_gpu_send(problem->gpu, host, bytes) : NULL;
        return PIRLS_OK;
    }
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(problem->gpu, slot, bytes, &memory, error));
    *device = memory;
    return problem->continues ? PIRLS_OK
                              : pirls_gpu_upload(problem->gpu, memory, host, bytes, error);
}
