/* What one launch of kernels/many.cu reads, brought to the device. */
#include <string.h>

#include "fit/many/device.h"

enum { TILE = 32, FRAGMENT = 4, LINE = 128 };

/* The most of a host response that is on the device at once, unless the context allows less. */
static const int64_t ROUND_BYTES = 1 << 30;

bool pirls_gpu_many_can_cut(const pirls_many_call *call) {
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++)
        if (call->arrays[k].across && call->arrays[k].array.type == PIRLS_INT4) return false;
    return true;
}

int64_t pirls_gpu_many_round(const pirls_many_call *call) {
    if (!pirls_gpu_many_can_cut(call)) return call->models;
    int64_t limit = call->problem.context->device_memory, each = 0;
    if (limit == 0 || limit > ROUND_BYTES) limit = ROUND_BYTES;
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++) {
        const pirls_many_input *input = &call->arrays[k];
        if (!input->array.values || input->array.memory == PIRLS_DEVICE) continue;
        int64_t bytes = (int64_t)pirls_type_bytes(input->array.type, call->rows);
        each += input->across ? bytes : 0;
        limit -= input->across ? 0 : bytes;
    }
    return each == 0 ? call->models : limit > each ? limit / each : 1;
}

/* Copies the expanded design as column-major blocks of `height` rows. */
static void pack_design(const pirls_many_call *call, int64_t rows, int height, double *out) {
    for (int64_t first = 0; first < rows; first += height)
        for (int j = 0; j < call->p; j++, out += height)
            memcpy(out, call->x + j * call->pitch + first, height * sizeof *out);
}

/* Lays out the outbox: `front` bytes of the caller's, then the records and the marks. */
static pirls_status make_outbox(pirls_gpu *gpu, const pirls_many_call *call, size_t front,
                                void **outbox, pirls_gpu_many_args *args) {
    size_t records = args->models * (2 * call->p + PIRLS_GPU_MANY_SCALARS) * sizeof(double);
    size_t marks = (args->models + 1) * sizeof(int);
    PIRLS_TRY(pirls_gpu_outbox(gpu, front + records + marks, outbox, call->error));
    args->records = (double *)((char *)*outbox + front);
    args->marks = memset((char *)args->records + records, 0, marks);
    args->cancelled = args->marks + args->models;
    return PIRLS_OK;
}

/* Starts one copy of all that is not the response, with a zero for the head of the queue. */
static pirls_status send_shared(pirls_gpu *gpu, const pirls_many_call *call, int64_t first,
                                pirls_gpu_many_args *args) {
    int64_t p = call->p, rows = (call->rows + TILE - 1) / TILE * TILE;
    int64_t param_count = call->param_count * (args->params_across ? args->models : 1);
    int64_t fragments = rows * p, peaks = 2 * rows * p, penalty = peaks + p, root = penalty + p * p;
    int64_t params = root + p * p, queue = params + param_count;
    size_t bytes = (queue + 1) * sizeof(double);
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_CHUNK, bytes, &memory, call->error));
    double *device = memory;
    PIRLS_TRY(make_outbox(gpu, call, (bytes + LINE - 1) / LINE * LINE, &memory, args));
    double *host = memory;
    memset(host + peaks, 0, bytes - peaks * sizeof *host);
    pack_design(call, rows, TILE, host);
    pack_design(call, rows, FRAGMENT, host + fragments);
    memcpy(host + peaks, call->peaks, p * sizeof *host);
    for (int64_t j = 0; j < p && args->rank > 0; j++)
        for (int64_t i = 0; i <= j; i++)
            host[penalty + j * p + i] = host[penalty + i * p + j] = call->penalty.matrix[j * p + i];
    if (args->rank > 0) memcpy(host + root, call->penalty.root, args->rank * p * sizeof *host);
    memcpy(host + params, pirls_many_params(call, first), param_count * sizeof *host);
    args->tiles = device;
    args->fragments = device + fragments;
    args->peaks = device + peaks;
    args->penalty = device + penalty;
    args->root = device + root;
    args->params = device + params;
    args->queue = (unsigned long long *)(device + queue);
    unsigned result =
        gpu->device->driver->cuMemcpyHtoDAsync((uintptr_t)device, host, bytes, gpu->stream);
    return pirls_gpu_check(gpu->device, result, "receiving data", call->error);
}

/* The part of an array that the models from `first` on need, uploaded if it is on the host. */
static pirls_status send_array(pirls_gpu *gpu, const pirls_many_call *call, int index,
                               int64_t first, int64_t models, pirls_gpu_many_array *out) {
    static const pirls_gpu_slot slots[] = {PIRLS_GPU_Y, PIRLS_GPU_WEIGHTS, PIRLS_GPU_OFFSET};
    const pirls_many_input *from = &call->arrays[index];
    pirls_type type = from->array.type;
    *out = (pirls_gpu_many_array){{from->array.values, type}, from->down, from->across, NULL};
    if (!from->array.values) return PIRLS_OK;
    const char *start =
        (const char *)from->array.values + pirls_type_bytes(type, first * from->across);
    out->array.values = start;
    if (from->array.memory == PIRLS_DEVICE) return PIRLS_OK;
    bool by_lines = from->down > models;
    size_t lines = by_lines ? call->rows : 1;
    size_t bytes =
        pirls_type_bytes(type, (by_lines ? 1 : call->rows) * (from->across ? models : 1));
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, slots[index], lines * bytes, &memory, call->error));
    out->array.values = memory;
    if (by_lines) out->down = models;
    return pirls_gpu_upload_lines(gpu, memory, bytes, start,
                                  by_lines ? pirls_type_bytes(type, from->down) : bytes, bytes,
                                  lines, call->error);
}

static pirls_status stage_arrays(pirls_gpu *gpu, const pirls_many_call *call, int64_t warps,
                                 pirls_gpu_many_args *args) {
    int staged[PIRLS_MANY_ARRAYS], count = 0;
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++) {
        const pirls_gpu_many_array *from = &args->arrays[k];
        if (from->array.values && (from->down != 1 || from->array.type != PIRLS_FLOAT64))
            staged[count++] = k;
    }
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS,
                                count * warps * call->rows * sizeof(double), &memory, call->error));
    for (int k = 0; k < count; k++)
        args->arrays[staged[k]].staging = (double *)memory + k * warps * call->rows;
    return PIRLS_OK;
}

pirls_status pirls_gpu_many_send(pirls_gpu *gpu, const pirls_many_call *call, int64_t first,
                                 int64_t warps, pirls_gpu_many_args *args) {
    for (int k = 0; k < PIRLS_MANY_ARRAYS; k++)
        PIRLS_TRY(send_array(gpu, call, k, first, args->models, &args->arrays[k]));
    PIRLS_TRY(stage_arrays(gpu, call, warps, args));
    return send_shared(gpu, call, first, args);
}
