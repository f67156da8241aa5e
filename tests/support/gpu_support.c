#define _POSIX_C_SOURCE 200809L
#include "support/gpu_support.h"

#include <stdlib.h>
#include <string.h>

static void release_memory(void *memory) { pirls_gpu_free(pirls_gpu_device_find(0), memory); }

void *device_memory(size_t bytes) {
    pirls_gpu *gpu = NULL;
    void *memory = NULL;
    ASSERT_OK(pirls_gpu_enter(context, NULL, &gpu, &error));
    pirls_gpu_alloc(gpu->device, bytes, &memory, &error);
    pirls_gpu_leave(gpu);
    defer(release_memory, memory);
    return memory;
}

pirls_array on_device(pirls_array host, int shift) {
    size_t bytes = pirls_type_bytes(host.type, host.length);
    size_t gap = pirls_type_bytes(host.type, shift);
    char *memory = device_memory(gap + bytes);
    ck_assert(memory);
    pirls_gpu *gpu = NULL;
    ASSERT_OK(pirls_gpu_enter(context, NULL, &gpu, &error));
    ASSERT_OK(pirls_gpu_upload(gpu, memory + gap, host.values, bytes, &error));
    pirls_gpu_leave(gpu);
    return (pirls_array){memory + gap, host.length, host.type, PIRLS_DEVICE};
}

pirls_data *matrix_on_device(const pirls_data *host, int shift) {
    const pirls_block *block = host->blocks;
    pirls_data *data = make_data(host->rows);
    ASSERT_OK(pirls_data_add_matrix(data, on_device(block->values, shift), block->width,
                                    block->layout, block->leading, &error));
    return data;
}

pirls_context *context_without(const char *variable) {
    pirls_context *fresh = make_context(0);
    const char *before = getenv(variable);
    char *saved = before ? strdup(before) : NULL;
    setenv(variable, "0", 1);
    pirls_status status = pirls_context_probe(fresh, PIRLS_BACKEND_GPU, &error);
    saved ? setenv(variable, saved, 1) : unsetenv(variable);
    free(saved);
    ASSERT_OK(status);
    return fresh;
}

const pirls_nvrtc *find_nvrtc(const pirls_gpu_target *target) {
#ifdef __SANITIZE_ADDRESS__
    if (target->architecture != 90 || !is_thorough()) {
        skip("NVRTC is slow under AddressSanitizer, so only a thorough run tries it, for one card");
        return NULL;
    }
#endif
    static pirls_nvrtc oldest;
    const char *path = getenv("PIRLS_OLDEST_NVRTC");
    if (path && target->architecture <= 90 && target->cluster <= 1) {
        ck_assert_msg(oldest.major || pirls_nvrtc_open(path, &oldest), "no NVRTC at %s", path);
        return &oldest;
    }
    const pirls_nvrtc *nvrtc = NULL;
    bool found = pirls_nvrtc_load(INT32_MAX, &nvrtc, &error) == PIRLS_OK;
    int least = target->architecture >= 120 ? 8 : target->cluster > 1; /* minor release of 12 */
    if (found && (nvrtc->major > 12 || nvrtc->minor >= least)) return nvrtc;
    ck_assert_msg(!getenv("PIRLS_REQUIRE_NVRTC"), "no NVRTC for sm_%d", target->architecture);
    skip(found ? "this NVRTC is too old for the card" : "no NVRTC");
    return NULL;
}

void assert_compiles(const pirls_nvrtc *nvrtc, pirls_gpu_source source,
                     const pirls_gpu_target *target) {
    void *image = NULL;
    size_t size = 0;
    ASSERT_OK(pirls_gpu_compile(nvrtc, &source, target, &image, &size, &error));
    defer(pirls_free, image);
    ck_assert(size > 4);
    ck_assert(target->ptx ? strstr(image, ".entry") != NULL : memcmp(image, "\177ELF", 4) == 0);
}

void assume_watchdog(void) {
    ASSERT_OK(pirls_context_probe(context, PIRLS_BACKEND_GPU, &error));
    pirls_gpu *gpu = context->attached[PIRLS_BACKEND_GPU].state;
    gpu->target.watchdog = true;
    gpu->target.single_rate = 1;
}
