/* The pass over a table. The numeric columns go through the tile kernels, as a matrix does, and
 * leave a record of each row. The listed columns are then summed from those records. */
#include "gpu/table/table.h"

#include <math.h>

#include "base/error.h"
#include "base/widest.h"
#include "gpu/dense/factor.h"
#include "gpu/driver/watchdog.h"

static pirls_status launch_rows(const pirls_gpu_problem *problem, const char *name, int64_t deep,
                                const pirls_table_rows_args *args, pirls_error *error) {
    pirls_gpu_shape shape = {pirls_table_blocks_for(args->span.count, PIRLS_TABLE_THREADS),
                             (unsigned)deep, PIRLS_TABLE_THREADS, 0};
    return pirls_table_launch(problem->gpu, problem->resident, name, shape, args, sizeof *args,
                              error);
}

static pirls_status table_product(const pirls_gpu_problem *problem, pirls_gpu_span span,
                                  const double *beta, double *eta, pirls_error *error) {
    const pirls_table *table = problem->resident;
    pirls_table_rows_args args = {.table = table->view, .span = span, .beta = beta, .out = eta};
    return launch_rows(problem, "pirls_table_product", 1, &args, error);
}

static pirls_status table_expand(const pirls_gpu_problem *problem, pirls_gpu_span span, double *out,
                                 int64_t leading, pirls_error *error) {
    const pirls_table *table = problem->resident;
    pirls_table_rows_args args = {
        .table = table->view, .span = span, .out = out, .leading = leading};
    int64_t deep = pirls_table_blocks_for(problem->data->columns, PIRLS_TABLE_STRETCH);
    PIRLS_TRY(launch_rows(problem, "pirls_table_expand_numeric", deep, &args, error));
    if (pirls_table_is_numeric(table)) return PIRLS_OK;
    return launch_rows(problem, "pirls_table_expand_listed", 1, &args, error);
}

static pirls_gpu_columns table_entries(const pirls_gpu_problem *problem) {
    const pirls_table *table = problem->resident;
    return pirls_table_columns(table, table->reader);
}

static pirls_status reserve(pirls_gpu *gpu, int slot, int64_t count, double **memory,
                            pirls_error *error) {
    void *scratch = NULL;
    PIRLS_TRY(
        pirls_gpu_scratch(gpu, PIRLS_GPU_DESIGN + slot, count * sizeof(double), &scratch, error));
    *memory = scratch;
    return PIRLS_OK;
}

pirls_status pirls_table_pass_begin(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                    bool fused, int width, pirls_table_pass *work,
                                    pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_table *table = problem->resident;
    const pirls_table_view *view = &table->view;
    *work = (pirls_table_pass){
        .problem = problem,
        .table = table,
        .pass = pass,
        .fused = fused,
        .gram = pass->gram,
        .width = width,
        .record_length = pass->gram ? pirls_table_record_length(view) : 1,
        .pitch = pass->gram ? PIRLS_SUM_PRODUCTS + view->numbers + view->listed : 1};
    int64_t rows = table->panel_rows;
    int64_t result = PIRLS_GPU_TOTALS + width + (pass->gram ? (int64_t)width * width : 0);
    PIRLS_TRY(reserve(gpu, 0, result + width, &work->numeric, error));
    work->picked = work->numeric + result;
    PIRLS_TRY(reserve(gpu, 1, view->listed * work->pitch, &work->sums, error));
    PIRLS_TRY(reserve(gpu, 2, rows * work->record_length, &work->records, error));
    if (!fused) {
        PIRLS_TRY(reserve(gpu, 3, 3 * rows, &work->eta, error));
        work->gradient = work->eta + rows;
        work->weight = work->gradient + rows;
    }
    pirls_gpu_copy(gpu, work->sums, NULL, view->listed * work->pitch);
    return PIRLS_OK;
}

pirls_table_rows_args pirls_table_rows_of(const pirls_table_pass *work, pirls_gpu_span span) {
    return (pirls_table_rows_args){.table = work->table->view,
                                   .span = span,
                                   .beta = work->pass->beta,
                                   .gradient = work->gradient,
                                   .weight = work->weight,
                                   .out = work->records,
                                   .leading = work->record_length};
}

pirls_table_turn_args pirls_table_turn_of(const pirls_table_pass *work, int64_t panel,
                                          pirls_gpu_span span) {
    pirls_table_turn_args args = {.rows = pirls_table_rows_of(work, span),
                                  .first = panel * work->table->panel_rows,
                                  .apart = work->table->view.apart};
    args.rows.table = work->table->others;
    return args;
}

pirls_status pirls_table_pass_terms(const pirls_table_pass *work, pirls_gpu_span span,
                                    pirls_error *error) {
    const pirls_gpu_problem *problem = work->problem;
    const pirls_table_rows_args args = pirls_table_rows_of(work, span);
    pirls_gpu_rows rows = work->pass->rows;
    rows.span = span;
    PIRLS_TRY(table_product(problem, span, args.beta, work->eta, error));
    PIRLS_TRY(pirls_gpu_terms(problem, &rows, work->eta, work->gradient, work->weight,
                              work->numeric, span.first > 0, error));
    return launch_rows(problem, "pirls_table_record",
                       pirls_table_blocks_for(args.leading, PIRLS_TABLE_STRETCH), &args, error);
}

/* Evaluates the span's rows, adds up their numeric columns and writes their records. */
static pirls_status pass_numeric(const pirls_table_pass *work, pirls_gpu_span span,
                                 pirls_error *error) {
    const pirls_gpu_problem *problem = work->problem;
    const pirls_table *table = work->table;
    bool add = span.first > 0;
    if (work->fused) {
        pirls_gpu_pass part = {.rows = work->pass->rows,
                               .beta = work->picked,
                               .gram = work->gram,
                               .result = work->numeric};
        part.rows.span = span;
        const pirls_table_rows_args args = pirls_table_rows_of(work, span);
        pirls_gpu_columns columns =
            pirls_table_columns(table, pirls_gpu_send(problem->gpu, &args, sizeof args));
        return pirls_gpu_fused(problem, &columns, &part, add, error);
    }
    PIRLS_TRY(pirls_table_pass_terms(work, span, error));
    if (table->view.numeric == 0) return PIRLS_OK;
    pirls_gpu_columns columns = pirls_table_columns(table, table->reader);
    return pirls_gpu_cross(problem->gpu, &columns, span, work->gradient,
                           work->gram ? work->weight : NULL, work->numeric, add, error);
}

pirls_status pirls_table_pass_listed(const pirls_table_pass *work, int64_t panel,
                                     pirls_gpu_span span, pirls_error *error) {
    const pirls_table *table = work->table;
    pirls_gpu *gpu = work->problem->gpu;
    int64_t first = panel * table->panel_rows, piece = table->first_pieces[panel];
    int64_t count = table->first_pieces[panel + 1] - piece;
    if (count == 0) return PIRLS_OK;
    void *partials = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS, table->partials * sizeof(double),
                                &partials, error));
    pirls_table_cross_args cross = {
        .table = table->view,
        .pieces = table->pieces + piece,
        .count = count,
        .first = first,
        .records = work->records,
        .levels = work->levels,
        .values = work->values,
        .partials = partials,
        .record_length = work->record_length,
        .room = work->gram ? table->room : 0,
        .stride = span.stride < UINT32_MAX ? (unsigned)span.stride : UINT32_MAX,
        .phase = (unsigned)((span.first * span.stride - first) / PIRLS_GPU_RUN)};
    pirls_gpu_shape shape = {pirls_table_blocks_for(count, PIRLS_TABLE_CROSS_WARPS), 1,
                             32 * PIRLS_TABLE_CROSS_WARPS,
                             (unsigned)(sizeof(double) * PIRLS_TABLE_CROSS_WARPS * cross.room)};
    const char *name = work->gram ? "pirls_table_gram" : "pirls_table_gradient";
    PIRLS_TRY((work->levels ? pirls_table_launch_turned : pirls_table_launch)(
        gpu, table, name, shape, &cross, sizeof cross, error));
    pirls_table_collect_args collect = {table->bundles + panel * table->view.listed, partials,
                                        work->sums, work->pitch};
    shape = (pirls_gpu_shape){table->view.listed, 1, PIRLS_TABLE_COLLECT_THREADS, 0};
    return pirls_table_launch(gpu, table, "pirls_table_collect", shape, &collect, sizeof collect,
                              error);
}

/* The rows that count among the first `runs` runs, were they all full. */
static int64_t rows_kept(int64_t runs, int64_t stride) {
    return runs == 0 ? 0 : ((runs - 1) / stride + 1) * PIRLS_GPU_RUN;
}

pirls_gpu_span pirls_table_panel(const pirls_table_pass *work, int64_t panel) {
    pirls_gpu_span whole = work->pass->rows.span;
    int64_t runs = work->table->panel_rows / PIRLS_GPU_RUN;
    int64_t first = rows_kept(panel * runs, whole.stride);
    int64_t end = rows_kept((panel + 1) * runs, whole.stride);
    return (pirls_gpu_span){first, (end < whole.count ? end : whole.count) - first, whole.stride};
}

static pirls_status pass_panels(const pirls_table_pass *work, pirls_error *error) {
    for (int64_t panel = 0; panel < work->table->panels; panel++) {
        pirls_gpu_span span = pirls_table_panel(work, panel);
        if (span.count <= 0) continue;
        if (panel > 0) PIRLS_TRY(pirls_gpu_pause(work->problem->gpu, error));
        PIRLS_TRY(pass_numeric(work, span, error));
        PIRLS_TRY(pirls_table_pass_listed(work, panel, span, error));
        PIRLS_TRY(pirls_table_pass_levels(work, panel, span, NULL, error));
    }
    return PIRLS_OK;
}

static pirls_status publish(const pirls_table_pass *work, pirls_error *error) {
    const pirls_table *table = work->table;
    pirls_table_publish_args args = {.table = table->others,
                                     .numeric = work->numeric,
                                     .sums = work->sums,
                                     .pitch = work->pitch,
                                     .result = work->pass->result};
    pirls_gpu_shape shape = {1, 1, PIRLS_TABLE_THREADS, 0};
    if (work->gram) shape.blocks += table->view.numeric + table->view.listed;
    return pirls_table_launch(work->problem->gpu, table, "pirls_table_publish", shape, &args,
                              sizeof args, error);
}

static pirls_status table_pass_run(const pirls_gpu_problem *problem, const pirls_gpu_pass *pass,
                                   pirls_error *error) {
    pirls_gpu *gpu = problem->gpu;
    const pirls_table *table = problem->resident;
    const pirls_table_view *view = &table->view;
    pirls_gpu_columns columns = pirls_table_columns(table, table->reader);
    bool fuses = view->numeric > 0 && pirls_gpu_fuses(gpu, &columns);
    if (pirls_table_is_numeric(table))
        return fuses ? pirls_gpu_fused(problem, &columns, pass, false, error)
                     : pirls_gpu_pass_wide(problem, pass, &columns, error);

    pirls_table_pass work;
    fuses &= table->panels * sizeof(pirls_table_rows_args) < PIRLS_GPU_INBOX_BYTES / 4;
    PIRLS_TRY(pirls_table_pass_begin(problem, pass, fuses, view->numeric, &work, error));
    pirls_gpu_shape shape = {1, 1, PIRLS_TABLE_THREADS, 0};
    pirls_table_rows_args pick = {.table = *view, .beta = pass->beta, .out = work.picked};
    if (work.fused)
        PIRLS_TRY(
            pirls_table_launch(gpu, table, "pirls_table_pick", shape, &pick, sizeof pick, error));
    PIRLS_TRY(pass_panels(&work, error));
    return publish(&work, error);
}

static pirls_gpu_span table_panel(const pirls_gpu_problem *problem, pirls_gpu_span whole,
                                  pirls_gpu_span wanted) {
    const pirls_table *table = problem->resident;
    if (pirls_table_is_numeric(table)) return wanted;
    const pirls_table_pass work = {.table = table, .pass = &(pirls_gpu_pass){.rows.span = whole}};
    return pirls_table_panel(&work, wanted.first * whole.stride / table->panel_rows);
}

static pirls_status table_cross(const pirls_gpu_problem *problem, pirls_gpu_span span,
                                const double *gradient, const double *weight, double *result,
                                pirls_error *error) {
    const pirls_table *table = problem->resident;
    const pirls_gpu_columns columns = table_entries(problem);
    if (pirls_table_is_numeric(table))
        return pirls_gpu_cross(problem->gpu, &columns, span, gradient, weight, result, false,
                               error);
    const pirls_gpu_pass pass = {.gram = weight != NULL, .result = result};
    pirls_table_pass work;
    PIRLS_TRY(pirls_table_pass_begin(problem, &pass, true, table->view.numeric, &work, error));
    pirls_table_rows_args args = pirls_table_rows_of(&work, span);
    args.gradient = gradient;
    args.weight = weight ? weight : gradient;
    PIRLS_TRY(launch_rows(problem, "pirls_table_record",
                          pirls_table_blocks_for(args.leading, PIRLS_TABLE_STRETCH), &args, error));
    if (table->view.numeric > 0)
        PIRLS_TRY(pirls_gpu_cross(problem->gpu, &columns, span, gradient, weight, work.numeric,
                                  false, error));
    PIRLS_TRY(
        pirls_table_pass_listed(&work, span.first * span.stride / table->panel_rows, span, error));
    return publish(&work, error);
}

/* Seconds on an H100. To upload a factor's code and a sparse entry, and to list either: */
static const double CODE_UPLOAD = 0.6e-9, ENTRY_UPLOAD = 12e-9;
/* For one entry of a list: its part in the gradient, each of its products, and a sparse one's. */
static const double VISIT = 15e-12, PRODUCT = 3e-12, SPARSE_PRODUCT = 15e-12;
/* For a row's term and record. */
static const double ROW = 20e-12;
/* For a factor apart: a value that crosses the bus, and on the host's cores each of a cell's sums
 * and each pair of them. */
static const double CROSSING = 0.3e-9, ENTRY = 0.2e-9, ELIMINATION = 3e-12;

static pirls_cost cost_with(const pirls_data *data, const pirls_block *apart) {
    double rows = (double)data->rows, numeric = 0, bytes = 0, uploaded = 0;
    double factors = 0, codes = 0, sparse = 0; /* each for a row */
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        if (block->kind == PIRLS_BLOCK_SPARSE) {
            sparse += (double)block->values.length / rows;
            continue;
        }
        double width = block->kind == PIRLS_BLOCK_FACTOR ? 1 : (double)block->width;
        double stored = width * (double)pirls_type_bytes(block->values.type, 8) / 8;
        if (block->values.values) bytes += stored;
        if (block->values.values && block->values.memory == PIRLS_HOST) uploaded += stored;
        *(block->kind == PIRLS_BLOCK_FACTOR ? &factors : &numeric) += width;
        codes += block->factor_count;
    }
    /* Widening a value takes about as long as reading a double. */
    pirls_cost cost =
        pirls_gpu_dense_cost(rows, numeric, fmax(bytes, 8 * numeric), rows * uploaded);
    double visits = factors + sparse, p = (double)data->columns;
    if (p == numeric) return cost;
    double common = rows * (ROW + VISIT * visits);
    double products = PRODUCT * visits * (numeric + factors / 2) + SPARSE_PRODUCT * sparse * sparse;
    cost.setup += rows * (CODE_UPLOAD * codes + ENTRY_UPLOAD * sparse);
    cost.gradient_pass += common;
    cost.gram_pass += common + rows * products;
    double levels = apart ? (double)apart->width : 0, others = p - levels;
    cost.factor = pirls_gpu_factor_cost(others) + levels * others * (ENTRY + ELIMINATION * others);
    cost.gradient_pass += levels * CROSSING * 2;
    cost.gram_pass += levels * CROSSING * (others + 3);
    return cost;
}

static pirls_cost table_cost(const pirls_data *data) { return cost_with(data, NULL); }

static pirls_cost apart_cost(const pirls_data *data) {
    return cost_with(data, pirls_data_widest(data));
}

static pirls_status table_upload(pirls_gpu *gpu, const pirls_data *data, void **resident,
                                 pirls_error *error) {
    return pirls_table_upload(gpu, data, NULL, resident, error);
}

static pirls_status apart_upload(pirls_gpu *gpu, const pirls_data *data, void **resident,
                                 pirls_error *error) {
    return pirls_table_upload(gpu, data, pirls_data_widest(data), resident, error);
}

const pirls_gpu_design pirls_gpu_table_design = {
    .cost = table_cost,
    .upload = table_upload,
    .release = pirls_table_release,
    .pass = table_pass_run,
    .transformed = pirls_table_transformed,
    .product = table_product,
    .cross = table_cross,
    .panel = table_panel,
    .expand = table_expand,
    .entries = table_entries,
};

const pirls_gpu_design pirls_gpu_apart_design = {
    .apart = true,
    .cost = apart_cost,
    .upload = apart_upload,
    .release = pirls_table_release,
    .pass = table_pass_run,
    .transformed = pirls_table_transformed,
    .product = table_product,
    .expand = table_expand,
    .entries = table_entries,
};
