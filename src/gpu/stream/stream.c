/* A slot holds a segment's response, then its numbers, and then all else that the design's `upload`
 * makes, such as a table's lists. The first two come from the caller's arrays. The last is made
 * once and copied to the host: it always returns to the same slot, so its pointers stay good. */
#include "gpu/stream/stream.h"

#include "base/error.h"
#include "gpu/resident.h"
#include "gpu/stream/slice.h"

/* A walk through the slot, which lists the moves that fill it. */
typedef struct filling {
    pirls_gpu_lane *lane;
    int64_t rows, stride; /* the rows that the stride keeps */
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
    if (move.bytes == 0 || move.lines == 0) return;
    pirls_gpu_move *moves = pirls_buffer_reserve(&fill->lane->moves, fill->count + 1, sizeof move);
    fill->failed |= !moves;
    if (moves) moves[fill->count++] = move;
}

/* Packs the kept rows of an array that has `width` values a row. */
static void move_rows(filling *fill, char *device, const char *host, pirls_type type,
                      int64_t width) {
    size_t run = pirls_type_bytes(type, PIRLS_GPU_RUN * width), period = run * fill->stride;
    size_t runs = fill->rows / PIRLS_GPU_RUN;
    size_t rest = pirls_type_bytes(type, fill->rows % PIRLS_GPU_RUN * width);
    add_move(fill, (pirls_gpu_move){device, host, run, runs, run, period});
    if (rest > 0)
        add_move(fill, (pirls_gpu_move){device + runs * run, host + runs * period, rest, 1, 0, 0});
}

/* Returns its home in the slot, with room for values of type `room`. */
static const void *move_array(filling *fill, pirls_array array, pirls_type room) {
    char *device = take(fill, pirls_type_bytes(room, fill->rows));
    if (!array.values) return NULL;
    move_rows(fill, device, array.values, array.type, 1);
    return device;
}

static void move_matrix(filling *fill, pirls_block *block) {
    bool by_rows = block->layout == PIRLS_ROW_MAJOR;
    pirls_type type = block->values.type;
    int64_t leading = by_rows ? block->width : (fill->rows + 31) / 32 * 32;
    int64_t length = leading * (by_rows ? fill->rows : block->width);
    size_t line = pirls_type_bytes(type, leading), pitch = pirls_type_bytes(type, block->leading);
    char *device = take(fill, pirls_type_bytes(type, length));
    const char *host = block->values.values;
    if (!by_rows)
        for (int64_t j = 0; j < block->width; j++)
            move_rows(fill, device + j * line, host + j * pitch, type, 1);
    else if (pitch == line)
        move_rows(fill, device, host, type, block->width);
    else
        for (int64_t i = 0, step = fill->stride > 1 ? PIRLS_GPU_RUN : fill->rows; i < fill->rows;
             i += step)
            add_move(fill,
                     (pirls_gpu_move){device + i * line, host + i * fill->stride * pitch, line,
                                      fill->rows - i < step ? fill->rows - i : step, line, pitch});
    block->leading = leading;
    block->values = (pirls_array){device, length, type, PIRLS_DEVICE};
}

/* Points the numbers of a sliced block at the slot. */
static void move_block(filling *fill, pirls_block *block) {
    const pirls_array values = block->values;
    if (block->kind == PIRLS_BLOCK_MATRIX)
        move_matrix(fill, block);
    else if (values.values && block->kind != PIRLS_BLOCK_SPARSE)
        block->values = (pirls_array){move_array(fill, values, values.type), fill->rows,
                                      values.type, PIRLS_DEVICE};
}

static void move_response(filling *fill, pirls_response response, pirls_gpu_problem *out) {
    const pirls_array from[] = {response.y, response.weights, response.offset};
    pirls_gpu_array *to[] = {&out->y, &out->weights, &out->offset};
    for (int k = 0; k < 3; k++)
        *to[k] = (pirls_gpu_array){move_array(fill, from[k], PIRLS_FLOAT64), from[k].type};
}

static void move_arrays(filling *fill, const pirls_gpu_segment *segment, pirls_gpu_problem *out) {
    const pirls_joint *joint = out->whole->joint;
    for (int k = 0; k < pirls_gpu_joint_arrays(joint); k++) {
        const pirls_array array =
            pirls_array_slice(pirls_gpu_joint_array(joint, k), segment->first, segment->rows);
        out->arrays[k] = (pirls_gpu_array){
            array.values ? move_array(fill, array, PIRLS_FLOAT64) : NULL, array.type};
    }
}

static pirls_status upload_to_slot(pirls_gpu *gpu, const pirls_gpu_division *division, filling fill,
                                   pirls_data *slice, pirls_gpu_form *form, pirls_error *error) {
    pirls_gpu_lane *lane = fill.lane;
    if (!lane->slot) PIRLS_TRY(pirls_gpu_alloc(gpu->device, lane->slot_bytes, &lane->slot, error));
    lane->loaded = NULL;
    move_response(&fill, (pirls_response){0}, &(pirls_gpu_problem){0});
    for (int k = 0; k < division->arrays; k++)
        (void)move_array(&fill, (pirls_array){0}, PIRLS_FLOAT64);
    for (int64_t b = 0; b < slice->block_count; b++) move_block(&fill, &slice->blocks[b]);
    slice->on_device = true;
    gpu->loan = (pirls_gpu_loan){take(&fill, 0), lane->slot_bytes - fill.used, 0};
    pirls_status status = division->design->upload(gpu, slice, &form->resident, error);
    pirls_gpu_loan loan = gpu->loan;
    gpu->loan = (pirls_gpu_loan){0};
    PIRLS_TRY(status);
    form->image = pirls_alloc(1, form->image_bytes = loan.used);
    if (!form->image) return PIRLS_FAIL_MEMORY(error);
    return pirls_gpu_download(gpu, form->image, loan.memory, loan.used, error);
}

pirls_status pirls_gpu_prepare(pirls_gpu *gpu, pirls_gpu_division *division,
                               pirls_gpu_segment *segment, int64_t stride,
                               const pirls_gpu_form **prepared, pirls_error *error) {
    pirls_gpu_form *form = segment->forms + (stride > 1);
    while (form->resident && form->stride != stride && form < segment->forms + PIRLS_GPU_FORMS - 1)
        form++;
    *prepared = form;
    if (form->resident && form->stride == stride) return PIRLS_OK;
    pirls_gpu_form_clear(division, gpu->device, form);
    pirls_slice slice;
    pirls_status status =
        pirls_slice_make(division->data, segment->first, segment->rows, stride, &slice, error);
    form->stride = stride;
    form->shape = (pirls_data){.rows = slice.data.rows, .columns = slice.data.columns};
    filling fill = {
        .lane = &division->lanes[segment->lane], .rows = slice.data.rows, .stride = stride};
    if (status == PIRLS_OK)
        status = segment->streamed
                     ? upload_to_slot(gpu, division, fill, &slice.data, form, error)
                     : division->design->upload(gpu, &slice.data, &form->resident, error);
    pirls_slice_free(&slice);
    if (status != PIRLS_OK) pirls_gpu_form_clear(division, gpu->device, form);
    return status;
}

pirls_status pirls_gpu_stream(pirls_gpu_division *division, const pirls_gpu_segment *segment,
                              const pirls_gpu_form *form, const pirls_response *response,
                              bool with_design, pirls_gpu_problem *out, pirls_error *error) {
    pirls_gpu_lane *lane = &division->lanes[segment->lane];
    filling fill = {.lane = lane, .rows = form->shape.rows, .stride = form->stride};
    move_response(&fill, pirls_response_slice(response, segment->first, segment->rows), out);
    move_arrays(&fill, segment, out);
    if (lane->loaded != form) lane->loaded = NULL;
    if (with_design && !lane->loaded) {
        for (int64_t b = 0; b < division->data->block_count; b++) {
            pirls_block block =
                pirls_block_slice(&division->data->blocks[b], segment->first, segment->rows);
            move_block(&fill, &block);
        }
        add_move(&fill, (pirls_gpu_move){take(&fill, 0), form->image, form->image_bytes, 1, 0, 0});
    }
    if (fill.failed) return PIRLS_FAIL_MEMORY(error);
    pthread_mutex_t *bus = &lane[-(segment->lane % PIRLS_GPU_LANES)].bus;
    PIRLS_TRY(pirls_gpu_upload_moves(out->gpu, lane->moves.memory, fill.count, bus, error));
    if (with_design) lane->loaded = form;
    return PIRLS_OK;
}
