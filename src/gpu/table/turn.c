/* The pass over X T for a table. The numeric columns and the filled ones are written out, a chunk
 * at a time, for the tile kernels. The other listed columns keep their lists, with new values.
 * Their products with a filled listed column are a gradient, of records made for the purpose. */
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/widest.h"
#include "gpu/driver/watchdog.h"
#include "gpu/rowwise.h"
#include "gpu/table/table.h"
#include "pass/split.h"

_Static_assert(sizeof(pirls_gpu_multiple) == sizeof(pirls_multiple), "they are copied as they are");

typedef struct turning {
    pirls_table_pass work;
    const pirls_data *data; /* the whole design, without any factor apart */
    pirls_split split;
    pirls_buffer storage, image; /* the second is the host's copy of what is uploaded */
    int filled, extra;           /* the second are listed, and come first among the filled */
    pirls_table_turn_args args;
    double *pulls;
    int64_t chunk; /* rows */
} turning;

static pirls_status launch(const turning *t, const char *name, int deep,
                           const pirls_table_turn_args *args, pirls_error *error) {
    pirls_gpu_shape shape = {pirls_table_blocks_for(args->rows.span.count, PIRLS_TABLE_THREADS),
                             deep, PIRLS_TABLE_THREADS, 0};
    return pirls_table_launch_turned(t->work.problem->gpu, t->work.table, name, shape, args,
                                     sizeof *args, error);
}

/* Numbers the filled columns of one kind of block, from `count` on. `which` may be NULL. */
static int number_filled(const pirls_data *data, const bool *filled, bool listed, int count,
                         int64_t *which) {
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count; block++)
        for (int64_t j = block->first; j < block->first + block->width; j++) {
            if (pirls_block_has_zeros(block) != listed) continue;
            if (which) which[j] = filled[j] ? count : -1;
            count += filled[j];
        }
    return count;
}

/* Describes the filled columns, by their numbers. */
static void write_filled(const turning *t, const pirls_elimination *eliminated,
                         const int64_t *which, pirls_table_filled *filled, double *vectors) {
    int64_t p = t->data->columns;
    for (int64_t j = 0; j < p; j++) {
        if (which[j] < 0) continue;
        filled[which[j]] = (pirls_table_filled){j, -1};
        pirls_transform_column(&t->split.transform, j, vectors + which[j] * p);
    }
    for (int64_t k = 0; k < eliminated->centred; k++)
        filled[which[eliminated->columns[k]]].centre = k;
}

static pirls_status upload(turning *t, const pirls_gpu_problem *problem,
                           const pirls_elimination *eliminated, pirls_error *error) {
    const pirls_transform *gains = &t->split.gains;
    int64_t p = t->data->columns, size = pirls_transform_size(gains);
    int64_t starts = p, sources = starts + p + 1, filled = sources + 2 * size;
    int64_t vectors = filled + 2 * (int64_t)t->filled;
    size_t bytes = (vectors + t->filled * p) * sizeof(double);
    if (!pirls_buffer_reserve(&t->image, 1, bytes)) return PIRLS_FAIL_MEMORY(error);
    int64_t *which = memset(t->image.memory, 0, bytes);
    (void)number_filled(t->data, t->split.filled, true, 0, which);
    (void)number_filled(t->data, t->split.filled, false, t->extra, which);
    memcpy(which + starts, gains->starts, (p + 1) * sizeof *gains->starts);
    memcpy(which + sources, gains->sources, size * sizeof *gains->sources);
    write_filled(t, eliminated, which, (pirls_table_filled *)(which + filled),
                 (double *)(which + vectors));
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(problem->gpu, PIRLS_GPU_TRANSFORM, bytes, &memory, error));
    t->args.which = memory;
    t->args.starts = t->args.which + starts;
    t->args.gains = (const pirls_gpu_multiple *)(t->args.which + sources);
    t->args.filled = (const pirls_table_filled *)(t->args.which + filled);
    t->args.coefficients = (const double *)(t->args.which + vectors);
    PIRLS_TRY(pirls_gpu_upload(problem->gpu, memory, which, bytes, error));
    t->args.centred = eliminated->centred;
    return pirls_gpu_send_values(problem, PIRLS_GPU_CENTRES, eliminated->centres,
                                 eliminated->centred * (eliminated->width + 1), &t->args.centres,
                                 error);
}

static pirls_status reserve(turning *t, pirls_error *error) {
    pirls_table_pass *work = &t->work;
    pirls_gpu *gpu = work->problem->gpu;
    const pirls_table *table = work->table;
    void *memory = NULL;
    t->chunk = MIN(pirls_gpu_chunk_rows(MAX(work->width, 1)), table->panel_rows);
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_CHUNK, t->chunk * work->width * sizeof(double),
                                &memory, error));
    t->args.dense = memory;
    t->args.leading = t->chunk;
    int64_t pulls = work->gram ? (int64_t)t->extra * table->view.listed : 0;
    if (pulls > 0) {
        PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_RESULT, pulls * sizeof(double), &memory, error));
        t->pulls = memory;
        pirls_gpu_copy(gpu, t->pulls, NULL, pulls);
    }
    if (pirls_transform_size(&t->split.gains) == 0) return PIRLS_OK;
    int64_t levels = table->panel_rows * table->schema.factors;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PER_ROW,
                                (levels + table->panel_entries + 1) * sizeof(double), &memory,
                                error));
    work->levels = t->args.levels = memory;
    work->values = t->args.values = work->levels + levels;
    return PIRLS_OK;
}

static pirls_status pass_dense(const turning *t, pirls_gpu_span span, pirls_error *error) {
    const pirls_table_pass *work = &t->work;
    const pirls_gpu_columns columns = {
        .x = {.values = t->args.dense, .leading = t->chunk, .columns = work->width}};
    for (int64_t done = 0; done < span.count && work->width > 0; done += t->chunk) {
        pirls_table_turn_args args = t->args;
        args.rows.span = pirls_gpu_chunk(span, done, t->chunk);
        args.rows.out += done * work->record_length;
        PIRLS_TRY(launch(t, "pirls_table_turn_dense", work->width, &args, error));
        PIRLS_TRY(pirls_gpu_cross(work->problem->gpu, &columns,
                                  (pirls_gpu_span){0, args.rows.span.count, 1},
                                  work->gradient + done, work->gram ? work->weight + done : NULL,
                                  work->numeric, args.rows.span.first > 0, error));
    }
    return PIRLS_OK;
}

static pirls_status pass_panel(turning *t, int64_t panel, pirls_error *error) {
    const pirls_table_pass *work = &t->work;
    pirls_gpu_span span = pirls_table_panel(work, panel);
    if (span.count <= 0) return PIRLS_OK;
    const pirls_table_turn_args plain = pirls_table_turn_of(work, panel, span);
    t->args.rows = plain.rows;
    t->args.first = plain.first;
    t->args.apart = plain.apart;
    PIRLS_TRY(pirls_table_pass_terms(work, span, error));
    PIRLS_TRY(pass_dense(t, span, error));
    if (work->levels) PIRLS_TRY(launch(t, "pirls_table_turn_listed", 1, &t->args, error));
    PIRLS_TRY(pirls_table_pass_listed(work, panel, span, error));
    PIRLS_TRY(pirls_table_pass_levels(work, panel, span, &t->args, error));

    pirls_table_pass pull = *work;
    pull.gram = false;
    pull.pitch = pull.record_length = 1;
    for (t->args.pulled = 0; t->pulls && t->args.pulled < t->extra; t->args.pulled++) {
        pull.sums = t->pulls + t->args.pulled * work->table->view.listed;
        PIRLS_TRY(launch(t, "pirls_table_turn_pull", 1, &t->args, error));
        PIRLS_TRY(pirls_table_pass_listed(&pull, panel, span, error));
    }
    return PIRLS_OK;
}

static pirls_status pass_turned(turning *t, const pirls_gpu_problem *problem,
                                const pirls_gpu_pass *pass, const pirls_transform *transform,
                                pirls_error *error) {
    const pirls_table *table = problem->resident;
    pirls_context *context = problem->gpu->context;
    t->data = table->schema.apart ? pirls_data_others(problem->whole) : problem->whole;
    if (!t->data || !pirls_split_make(context, t->data, transform, &pass->eliminated, NULL,
                                      &t->storage, &t->split))
        return PIRLS_FAIL_MEMORY(error);
    t->extra = number_filled(t->data, t->split.filled, true, 0, NULL);
    t->filled = number_filled(t->data, t->split.filled, false, t->extra, NULL);
    /* A filled column costs about as much as several do that are written out together. */
    if (!table->schema.apart && t->filled > 8 + t->data->columns / 4)
        return pirls_gpu_pass_expanded(problem, pass, transform, error);
    PIRLS_TRY(upload(t, problem, &pass->eliminated, error));
    PIRLS_TRY(pirls_table_pass_begin(problem, pass, false, table->view.numeric + t->extra, &t->work,
                                     error));
    PIRLS_TRY(reserve(t, error));
    for (int64_t panel = 0; panel < table->panels; panel++) {
        if (panel > 0) PIRLS_TRY(pirls_gpu_pause(problem->gpu, error));
        PIRLS_TRY(pass_panel(t, panel, error));
    }
    const pirls_table_publish_args publish = {table->others, t->work.numeric, t->work.sums,
                                              t->work.pitch, pass->result,    t->args.which,
                                              t->pulls,      t->work.width};
    pirls_gpu_shape shape = {1 + (pass->gram ? t->data->columns : 0), 1, PIRLS_TABLE_THREADS, 0};
    return pirls_table_launch_turned(problem->gpu, table, "pirls_table_turn_publish", shape,
                                     &publish, sizeof publish, error);
}

pirls_status pirls_table_transformed(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                     const pirls_transform *transform, pirls_error *error) {
    const pirls_table *table = problem->resident;
    if (pirls_table_is_numeric(table)) {
        pirls_gpu_columns columns = pirls_table_columns(table, table->reader);
        return pirls_gpu_pass_transformed(problem, pass, &columns, transform, error);
    }
    turning t = {0};
    pirls_status status = pass_turned(&t, problem, pass, transform, error);
    pirls_buffer_free(&t.storage);
    pirls_buffer_free(&t.image);
    return status;
}
