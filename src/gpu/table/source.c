/* The source of a table's kernels: its schema, then the same files for every table. */
#include "base/error.h"
#include "base/text.h"
#include "gpu/table/table.h"
#include "jit/embedded.h"

char *pirls_table_source(const pirls_table_schema *schema) {
    pirls_text text = {0};
    pirls_text_format(&text,
                      "#define PIRLS_TABLE_FACTORS %d\n"
                      "#define PIRLS_TABLE_CELL unsigned %s\n"
                      "#define PIRLS_TABLE_NUMBERED %d\n"
                      "#define PIRLS_TABLE_SPARSE %d\n"
                      "#define PIRLS_TABLE_APART %d\n"
                      "#define PIRLS_TABLE_TYPES %u\n"
                      "#define PIRLS_TABLE_PLAIN %d\n"
                      "#define PIRLS_TABLE_ALIGNED %d\n",
                      schema->factors, schema->cell_bytes == 1 ? "char" : "short", schema->numbered,
                      schema->sparse, schema->apart, schema->types, schema->plain, schema->aligned);
    pirls_text_append(&text, pirls_embedded("gpu/kernels/table.h"));
    pirls_text_append(&text, pirls_embedded("gpu/kernels/table.cuh"));
    return pirls_text_finish(&text);
}

pirls_gpu_source pirls_table_module(const char *source) {
    return (pirls_gpu_source){.generated = source,
                              .files = {"gpu/kernels/table_rows.cu", "gpu/kernels/table_lists.cu",
                                        "gpu/kernels/table_cross.cu",
                                        "gpu/kernels/table_levels.cu"}};
}

pirls_gpu_source pirls_table_turned_module(const char *source) {
    return (pirls_gpu_source){.defines = "#define PIRLS_TABLE_TURNED\n",
                              .generated = source,
                              .files = {"gpu/kernels/table_rows.cu", "gpu/kernels/table_cross.cu",
                                        "gpu/kernels/table_turn.cu",
                                        "gpu/kernels/table_levels.cu"}};
}

pirls_gpu_columns pirls_table_columns(const pirls_table *table, const pirls_table_rows_args *rows) {
    return (pirls_gpu_columns){.x = {.values = rows,
                                     .columns = table->view.numeric,
                                     .single = table->schema.single,
                                     .row_major = table->schema.row_major},
                               .generated = table->source,
                               .loader = "gpu/kernels/table_tile.cuh",
                               .ranks = table->ranks};
}

static pirls_status launch(pirls_gpu *gpu, pirls_gpu_source source, const char *name,
                           pirls_gpu_shape shape, const void *arguments, size_t bytes,
                           pirls_error *error) {
    pirls_cu_function kernel = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, name, &kernel, error));
    pirls_gpu_launch(gpu, kernel, shape, arguments, bytes);
    return PIRLS_OK;
}

pirls_status pirls_table_launch(pirls_gpu *gpu, const pirls_table *table, const char *name,
                                pirls_gpu_shape shape, const void *arguments, size_t bytes,
                                pirls_error *error) {
    return launch(gpu, pirls_table_module(table->source), name, shape, arguments, bytes, error);
}

pirls_status pirls_table_launch_turned(pirls_gpu *gpu, const pirls_table *table, const char *name,
                                       pirls_gpu_shape shape, const void *arguments, size_t bytes,
                                       pirls_error *error) {
    return launch(gpu, pirls_table_turned_module(table->source), name, shape, arguments, bytes,
                  error);
}
