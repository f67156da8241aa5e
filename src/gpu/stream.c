/* A slot holds a segment's response, then its numbers, and then all else that the design's `upload`
 * makes, such as a table's lists. The first two come from the caller's arrays. The last is made
 * once and copied to the host: it always returns to the same slot, so its pointers stay good. */
#include "gpu/stream.h"

#include "gpu/slice.h"
#include "pirls/error.h"

/* A walk through the slot, which lists the moves that fill it. */
typedef struct filling {
    pirls_gpu_lane *lane;
    const pirls_gpu_segment *segment;
    int64_t stride;
    size_t used;
    int64_t count; /* of the lane's moves */
    bool failed;
} filling;

static char *take(filling *fill, size_t bytes) {
    char *memory = (char *)fill->lane->slot + fill->used;
    fill->used += (bytes + 255) / 256 * 256;
    return memory;
}

static void add_move(filling *fill, pirls_gpu_move move) {
    pirls_gpu_move *moves = pirls_buffer_reserve(&fill->lane->moves, fill->count + 1, sizeof move);
    fill->failed |= !moves;
    if (moves) moves[fill->count++] = move;
}

/* Moves the runs that count of `bytes` in which a run takes `run`. */
static void move_runs(filling *fill, char *device, const char *host, size_t bytes, size_t run) {
    size_t period = run * fill->stride, lines = fill->stride > 1 ? bytes / period : 0;
    size_t done = lines * period, rest = bytes - done;
    if (lines > 0) add_move(fill, (pirls_gpu_move){device, host, run, lines, period, period});
    if (fill->stride > 1 && rest > run) rest = run;
    if (rest > 0) add_move(fill, (pirls_gpu_move){device + done, host + done, rest, 1, rest, rest});
}

/* Returns its home in the slot, which has room for `room` bytes. */
static const void *move_array(filling *fill, pirls_array array, size_t room) {
    char *device = take(fill, room);
    if (!array.values) return NULL;
    move_runs(fill, device, array.values, pirls_type_bytes(array.type, array.length),
              pirls_type_bytes(array.type, PIRLS_GPU_RUN));
    return device;
}

static void move_matrix(filling *fill, pirls_block *block) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    size_t rows = fill->segment->shape.rows, size = pirls_type_bytes(block->values.type, 1);
    size_t length = by_rows ? (size_t)block->width : rows,
           lines = by_rows ? rows : (size_t)block->width;
    size_t leading = by_rows ? length : (length + 31) / 32 * 32;
    char *device = take(fill, lines * leading * size);
    const char *host = block->values.values;
    pirls_gpu_move move = {device, host,           length * size,
                           lines,  leading * size, block->leading * size};
    if (by_rows && move.host_pitch == move.bytes)
        move_runs(fill, device, host, rows * move.bytes, PIRLS_GPU_RUN * move.bytes);
    else if (by_rows || fill->stride == 1)
        add_move(fill, move);
    else
        for (size_t j = 0; j < lines; j++)
            move_runs(fill, device + j * move.device_pitch, host + j * move.host_pitch, move.bytes,
                      PIRLS_GPU_RUN * size);
    block->leading = (int64_t)leading;
    block->values.values = device;
    block->values.length = (int64_t)(lines * leading);
}

/* Points a block of the segment at the slot. */
static void move_block(filling *fill, pirls_block *block) {
    pirls_array *values = &block->values;
    if (!values->values) return;
    if (block->kind == PIRLS_BLOCK_MATRIX)
        move_matrix(fill, block);
    else
        values->values = move_array(fill, *values, pirls_type_bytes(values->type, values->length));
    values->memory = PIRLS_DEVICE;
}

static pirls_status keep_image(pirls_gpu *gpu, pirls_gpu_segment *segment, pirls_gpu_loan loan,
                               pirls_error *error) {
    pirls_free(segment->image);
    segment->image = pirls_alloc(1, loan.used);
    if (!segment->image) return PIRLS_FAIL_MEMORY(error);
    segment->image_bytes = loan.used;
    return pirls_gpu_download(gpu, segment->image, loan.memory, loan.used, error);
}

static pirls_status prepare_streamed(pirls_gpu *gpu, pirls_gpu_division *division,
                                     pirls_gpu_segment *segment, pirls_data *slice,
                                     pirls_error *error) {
    pirls_gpu_lane *lane = &division->lanes[segment->lane];
    if (!lane->slot) PIRLS_TRY(pirls_gpu_alloc(gpu->device, lane->slot_bytes, &lane->slot, error));
    lane->loaded = NULL;
    filling fill = {.lane = lane, .segment = segment, .stride = 1};
    for (int k = 0; k < 3; k++) take(&fill, slice->rows * sizeof(double));
    for (int64_t b = 0; b < slice->block_count; b++)
        if (slice->blocks[b].kind != PIRLS_BLOCK_SPARSE) move_block(&fill, &slice->blocks[b]);
    slice->on_device = true;
    gpu->loan = (pirls_gpu_loan){take(&fill, 0), lane->slot_bytes - fill.used, 0};
    pirls_status status = division->design->upload(gpu, slice, &segment->resident, error);
    pirls_gpu_loan loan = gpu->loan;
    gpu->loan = (pirls_gpu_loan){0};
    if (status == PIRLS_OK) status = keep_image(gpu, segment, loan, error);
    if (status != PIRLS_OK && segment->resident) {
        division->design->release(gpu->device, segment->resident);
        segment->resident = NULL;
    }
    return status;
}

pirls_status pirls_gpu_prepare(pirls_gpu *gpu, pirls_gpu_division *division,
                               pirls_gpu_segment *segment, pirls_error *error) {
    if (segment->resident) return PIRLS_OK;
    pirls_data slice;
    pirls_status status =
        pirls_slice_make(division->data, segment->first, segment->shape.rows, &slice, error);
    if (status == PIRLS_OK)
        status = segment->streamed
                     ? prepare_streamed(gpu, division, segment, &slice, error)
                     : division->design->upload(gpu, &slice, &segment->resident, error);
    pirls_slice_free(&slice);
    return status;
}

static void move_design(filling *fill, const pirls_data *data) {
    const pirls_gpu_segment *segment = fill->segment;
    for (int64_t b = 0; b < data->block_count; b++) {
        if (data->blocks[b].kind == PIRLS_BLOCK_SPARSE) continue;
        pirls_block block =
            pirls_block_slice(&data->blocks[b], segment->first, segment->shape.rows);
        move_block(fill, &block);
    }
    size_t bytes = segment->image_bytes;
    if (bytes > 0)
        add_move(fill, (pirls_gpu_move){take(fill, bytes), segment->image, bytes, 1, bytes, bytes});
}

pirls_status pirls_gpu_stream(pirls_gpu_division *division, const pirls_gpu_segment *segment,
                              const pirls_response *response, bool with_design, int64_t stride,
                              pirls_gpu_problem *out, pirls_error *error) {
    pirls_gpu_lane *lane = &division->lanes[segment->lane];
    int64_t rows = segment->shape.rows;
    filling fill = {.lane = lane,
                    .segment = segment,
                    .stride = stride < 1      ? 1
                              : stride < rows ? stride
                                              : rows + 1};
    const pirls_response part = pirls_response_slice(response, segment->first, rows);
    const pirls_array from[] = {part.y, part.weights, part.offset};
    pirls_gpu_array *to[] = {&out->y, &out->weights, &out->offset};
    for (int k = 0; k < 3; k++)
        *to[k] = (pirls_gpu_array){move_array(&fill, from[k], rows * sizeof(double)), from[k].type};
    if (lane->loaded != segment) {
        lane->loaded = NULL;
        if (with_design) move_design(&fill, division->data);
    }
    if (fill.failed) return PIRLS_FAIL_MEMORY(error);
    pthread_mutex_t *bus = &lane[-(segment->lane % PIRLS_GPU_LANES)].bus;
    pthread_mutex_lock(bus);
    pirls_status status = pirls_gpu_upload_moves(out->gpu, lane->moves.memory, fill.count, error);
    pthread_mutex_unlock(bus);
    if (status == PIRLS_OK && with_design && fill.stride == 1) lane->loaded = segment;
    return status;
}
