#include "gpu/apart.h"

#include <string.h>

#include "base/error.h"
#include "base/spread.h"
#include "base/widest.h"

const pirls_block *pirls_gpu_apart(const pirls_gpu_problem *problem, const pirls_request *request) {
    bool reads = request->kind == PIRLS_ASK_SUMS && !request->point.intercept_only;
    return reads && problem->design->apart ? pirls_data_widest(problem->whole) : NULL;
}

static int64_t pitch_of(const pirls_data *data, const pirls_block *apart, bool gram) {
    return gram ? PIRLS_CELL_PRODUCTS + data->columns - apart->width : 1;
}

pirls_status pirls_gpu_apart_begin(const pirls_gpu_problem *problem, pirls_gpu_pass *pass,
                                   pirls_error *error) {
    const pirls_block *apart = pirls_data_widest(problem->whole);
    int64_t length = (pirls_kept_levels(&pass->eliminated, apart->width) + 1) *
                     pitch_of(problem->whole, apart, pass->gram);
    void *memory = NULL;
    const double *lines = NULL;
    PIRLS_TRY(pirls_gpu_send_values(problem, PIRLS_GPU_LINES,
                                    (const double *)pass->eliminated.lines, apart->width / 2 + 1,
                                    &lines, error));
    PIRLS_TRY(
        pirls_gpu_scratch(problem->gpu, PIRLS_GPU_LEVELS, length * sizeof(double), &memory, error));
    pass->lines = (const unsigned *)lines;
    pass->levels = memory;
    if (!problem->continues) pirls_gpu_copy(problem->gpu, memory, NULL, length);
    return PIRLS_OK;
}

pirls_status pirls_gpu_apart_collect(pirls_gpu *gpu, const pirls_data *data,
                                     const pirls_request *request, bool add, pirls_sums *sums,
                                     pirls_error *error) {
    const pirls_block *apart = pirls_data_widest(data);
    int64_t width = pirls_kept_levels(&request->eliminated, apart->width);
    int64_t pitch = pitch_of(data, apart, request->gram);
    double *gradient = sums->gradient + apart->first;
    if (!add)
        memmove(gradient + width, gradient,
                (data->columns - apart->width - apart->first) * sizeof *gradient);
    size_t bytes = (sums->cells ? (width + 1) * pitch : width) * sizeof(double);
    PIRLS_TRY((add ? pirls_gpu_download_sum
                   : pirls_gpu_download)(gpu, sums->cells ? sums->cells : gradient,
                                         gpu->scratch[PIRLS_GPU_LEVELS].memory, bytes, error));
    if (sums->cells)
        pirls_spread_pick(gpu->context, width, sums->cells + PIRLS_CELL_GRADIENT, pitch, gradient);
    return PIRLS_OK;
}
