#include "gpu/likelihood_rows.h"

#include "base/error.h"
#include "families/family.h"
#include "gpu/driver/module.h"
#include "jit/source.h"

enum { INPUTS = 4, ARRAYS = 8 };

static pirls_status launch(pirls_gpu *gpu, const pirls_family *family, const char *source,
                           const pirls_likelihood_rows *rows, double *out, pirls_error *error) {
    const pirls_likelihood_traits *traits = pirls_family_likelihood(family);
    const int widths[ARRAYS] = {traits->width,      1, 1, traits->columns, 1, traits->width,
                                traits->curvatures, 1};
    const double *inputs[INPUTS] = {rows->eta, rows->y, rows->wp, rows->columns};
    size_t bytes = (size_t)rows->count * sizeof(double),
           outputs = 2 + (size_t)traits->width + (size_t)traits->curvatures;
    pirls_cu_function kernel = NULL;
    void *memory = NULL;
    gpu->family = family;
    PIRLS_TRY(pirls_gpu_kernel(gpu, &(pirls_gpu_source){.likelihood = source},
                               pirls_family_kernel_name(family), &kernel, error));
    PIRLS_TRY(pirls_gpu_scratch(
        gpu, PIRLS_GPU_PER_ROW,
        bytes * (outputs + 2 + (size_t)traits->width + (size_t)traits->columns), &memory, error));

    long long count = rows->count;
    char *arrays[ARRAYS];
    void *arguments[ARRAYS + 2] = {&count, [1 + INPUTS] = (void *)pirls_family_params(family)};
    for (int k = 0; k < ARRAYS; k++) {
        arrays[k] = k ? arrays[k - 1] + widths[k - 1] * bytes : memory;
        arguments[k + (k < INPUTS ? 1 : 2)] = (void *)&arrays[k];
        if (k < INPUTS && widths[k])
            PIRLS_TRY(pirls_gpu_upload(gpu, arrays[k], inputs[k], widths[k] * bytes, error));
    }
    pirls_gpu_shape shape = pirls_gpu_spread(gpu, count);
    const pirls_driver *driver = gpu->device->driver;
    unsigned result = driver->cuLaunchKernel(kernel, shape.blocks, 1, 1, shape.threads, 1, 1, 0,
                                             gpu->stream, arguments, NULL);
    if (!result) result = driver->cuStreamSynchronize(gpu->stream);
    PIRLS_TRY(pirls_gpu_check(gpu->device, result, "running a kernel", error));
    return pirls_gpu_download(gpu, out, arrays[INPUTS], outputs * bytes, error);
}

pirls_status pirls_gpu_likelihood_rows(pirls_context *context, const pirls_family *family,
                                       const pirls_likelihood_rows *rows, double *out,
                                       pirls_error *error) {
    pirls_gpu *gpu = NULL;
    PIRLS_TRY(pirls_gpu_enter(context, NULL, &gpu, error));
    char *source =
        pirls_source_canonical(pirls_likelihood_device_code(family), "jit/shells/likelihood.cuh",
                               pirls_family_kernel_name(family));
    pirls_status status =
        source ? launch(gpu, family, source, rows, out, error) : PIRLS_FAIL_MEMORY(error);
    pirls_free(source);
    pirls_gpu_leave(gpu);
    return status;
}
