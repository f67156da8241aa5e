#include "gpu/sort.h"

#include <sys/param.h>

#include "base/error.h"
#include "gpu/kernels/sort.h"

pirls_gpu_source pirls_gpu_sort_source(void) {
    return (pirls_gpu_source){.files = {"gpu/kernels/sort.h", "gpu/kernels/sort.cu"}};
}

/* The passes go to and fro between `spare` and `order`, where they end. */
pirls_status pirls_gpu_sort(pirls_gpu *gpu, const unsigned *cells, int64_t rows, int64_t largest,
                            unsigned *order, pirls_error *error) {
    const pirls_gpu_source source = pirls_gpu_sort_source();
    pirls_cu_function walk = NULL, scan = NULL;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_sort_walk", &walk, error));
    PIRLS_TRY(pirls_gpu_kernel(gpu, &source, "pirls_sort_place", &scan, error));
    int64_t chapters = howmany(rows, PIRLS_SORT_CHAPTER);
    void *memory = NULL;
    PIRLS_TRY(pirls_gpu_scratch(gpu, PIRLS_GPU_PARTIALS,
                                (rows + (chapters + 1) * PIRLS_SORT_DIGITS) * sizeof(unsigned),
                                &memory, error));
    unsigned *spare = (unsigned *)memory + PIRLS_SORT_DIGITS;
    pirls_sort_args args = {
        .cells = cells, .totals = memory, .counts = spare + rows, .rows = (unsigned)rows};
    const pirls_gpu_shape each = {chapters, 1, 32, 0}, digits = {PIRLS_SORT_DIGITS, 1, 32, 0};
    int passes = 1;
    while (largest >> passes * PIRLS_SORT_DIGIT_BITS) passes++;
    for (; passes > 0; passes--, args.shift += PIRLS_SORT_DIGIT_BITS) {
        args.from = args.to;
        args.to = NULL;
        pirls_gpu_copy(gpu, (double *)args.totals, NULL, PIRLS_SORT_DIGITS / 2);
        pirls_gpu_launch(gpu, walk, each, &args, sizeof args);
        pirls_gpu_launch(gpu, scan, digits, &args, sizeof args);
        args.to = passes % 2 ? order : spare;
        pirls_gpu_launch(gpu, walk, each, &args, sizeof args);
    }
    return PIRLS_OK;
}
