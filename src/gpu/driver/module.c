#include "gpu/driver/module.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "jit/cache.h"
#include "jit/diagnostics.h"
#include "jit/embedded.h"
#include "jit/module.h"

enum { MAX_PIECES = 7 + 4 * (PIRLS_GPU_SOURCE_FILES + 4), OPTION_COUNT = 3 };

/* A module's text, not yet joined. */
typedef struct pieces {
    const char *text[MAX_PIECES];
    size_t length[MAX_PIECES], total;
    int count;
} pieces;

/* Kernels of one module share its `text`. The list only grows, so readers take no lock. */
typedef struct entry {
    const struct entry *next;
    const pirls_gpu_device *device;
    const char *text;
    size_t length;
    pirls_cu_module module;
    pirls_cu_function kernel;
    char name[];
} entry;

static pthread_mutex_t compile_lock = PTHREAD_MUTEX_INITIALIZER;
static const entry *_Atomic loaded;

static void add_text(pieces *all, const char *text) {
    if (!text) return;
    all->text[all->count] = text;
    all->total += all->length[all->count++] = strlen(text);
}

static void add_file(pieces *all, const char *path) {
    if (!path) return;
    add_text(all, "\n#line 1 \"");
    add_text(all, path);
    add_text(all, "\"\n");
    add_text(all, pirls_embedded(path));
}

static pieces split(const pirls_gpu_source *source) {
    pieces all = {0};
    add_text(&all, source->family ? source->family : source->likelihood);
    if (source->family)
        add_text(&all, "\n#define PIRLS_WITH_FAMILY\n");
    else if (!source->likelihood)
        add_file(&all, "base/stage.h");
    add_file(&all, "gpu/kernels/arguments.h");
    add_file(&all, "gpu/kernels/common.cuh");
    add_text(&all, source->defines);
    add_text(&all, source->generated);
    if (source->parted) {
        add_file(&all, "gpu/kernels/joint_parted.cuh");
        add_text(&all, "PIRLS_PARTED_BEGIN\n");
        add_text(&all, source->parted);
        add_text(&all, "PIRLS_PARTED_END\n");
    }
    for (int k = 0; k < PIRLS_GPU_SOURCE_FILES; k++) add_file(&all, source->files[k]);
    return all;
}

static char *join(const pieces *all) {
    pirls_text text = {0};
    for (int k = 0; k < all->count; k++) pirls_text_append(&text, all->text[k]);
    return pirls_text_finish(&text);
}

static bool spells(const pieces *all, const entry *known) {
    if (known->length != all->total) return false;
    const char *text = known->text;
    for (int k = 0; k < all->count; text += all->length[k++])
        if (memcmp(text, all->text[k], all->length[k]) != 0) return false;
    return true;
}

/* With no `name`, any kernel of the module. */
static const entry *find(const pirls_gpu_device *device, const pieces *all, const char *name) {
    const entry *known = loaded;
    while (known && !(known->device == device && (!name || strcmp(known->name, name) == 0) &&
                      spells(all, known)))
        known = known->next;
    return known;
}

bool pirls_gpu_has_family(const pirls_gpu_device *device, const char *family) {
    size_t length = strlen(family);
    for (const entry *known = loaded; known; known = known->next)
        if (known->device == device && strncmp(known->text, family, length) == 0) return true;
    return false;
}

typedef struct options {
    char target[40];
    const char *list[OPTION_COUNT];
} options;

/* Without warnings, the log starts with what went wrong. */
static void set_options(options *chosen, const pirls_gpu_target *target) {
    (void)snprintf(chosen->target, sizeof chosen->target, "--gpu-architecture=%s_%d",
                   target->ptx ? "compute" : "sm", target->architecture);
    chosen->list[0] = chosen->target;
    chosen->list[1] = "--std=c++17";
    chosen->list[2] = "--disable-warnings";
}

/* `family` is the one in the text, if it is known. */
static pirls_status explain(const pirls_nvrtc *nvrtc, pirls_nvrtc_program program, unsigned result,
                            const pirls_gpu_target *target, const pirls_family *family,
                            pirls_error *error) {
    if (result == PIRLS_NVRTC_ERROR_OUT_OF_MEMORY) return PIRLS_FAIL_MEMORY(error);
    if (result == PIRLS_NVRTC_ERROR_INVALID_OPTION)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_NO_GPU,
            "NVRTC %d.%d cannot compile for this card, an sm_%d. Fix: set PIRLS_NVRTC "
            "to a release that can, or use the cpu backend.",
            nvrtc->major, nvrtc->minor, target->architecture);
    size_t size = 0;
    if (program) nvrtc->nvrtcGetProgramLogSize(program, &size);
    char *log = pirls_alloc_zeros(1, size + 1);
    if (!log) return PIRLS_FAIL_MEMORY(error);
    if (size) nvrtc->nvrtcGetProgramLog(program, log);
    /* Only a body is the user's own code, and it has no instruction for ptxas to refuse. */
    bool of_body = family && result == PIRLS_NVRTC_ERROR_COMPILATION &&
                   pirls_family_needs_compiler(family) && !strstr(log, "ptxas");
    pirls_status status =
        of_body
            ? pirls_compile_error(family, "NVRTC", log, error)
            : PIRLS_FAIL(error, PIRLS_ERROR_NO_GPU,
                         "NVRTC %d.%d failed on a kernel of pirls:\n%.600s\nFix: install a "
                         "newer one, with its builtins library beside it, or use the cpu backend.",
                         nvrtc->major, nvrtc->minor, log);
    pirls_free(log);
    return status;
}

static pirls_status compile_text(const pirls_nvrtc *nvrtc, const char *text,
                                 const pirls_gpu_target *target, const pirls_family *family,
                                 void **image, size_t *size, pirls_error *error) {
    options chosen;
    set_options(&chosen, target);
    pirls_nvrtc_program program = NULL;
    *image = NULL;
    unsigned result = nvrtc->nvrtcCreateProgram(&program, text, "pirls.cu", 0, NULL, NULL);
    if (!result) result = nvrtc->nvrtcCompileProgram(program, OPTION_COUNT, chosen.list);
    if (!result)
        result = (target->ptx ? nvrtc->nvrtcGetPTXSize : nvrtc->nvrtcGetCUBINSize)(program, size);
    if (!result) {
        *image = pirls_alloc(1, *size);
        result = *image ? (target->ptx ? nvrtc->nvrtcGetPTX : nvrtc->nvrtcGetCUBIN)(program, *image)
                        : PIRLS_NVRTC_ERROR_OUT_OF_MEMORY;
    }
    pirls_status status =
        result ? explain(nvrtc, program, result, target, family, error) : PIRLS_OK;
    if (program) nvrtc->nvrtcDestroyProgram(&program);
    if (result) {
        pirls_free(*image);
        *image = NULL;
    }
    return status;
}

pirls_status pirls_gpu_compile(const pirls_nvrtc *nvrtc, const pirls_gpu_source *source,
                               const pirls_gpu_target *target, void **image, size_t *size,
                               pirls_error *error) {
    pieces all = split(source);
    char *text = join(&all);
    if (!text) return PIRLS_FAIL_MEMORY(error);
    pirls_status status = compile_text(nvrtc, text, target, NULL, image, size, error);
    pirls_free(text);
    return status;
}

static pirls_status load_module(const pirls_gpu *gpu, const char *text, pirls_cu_module *module,
                                pirls_error *error) {
    const pirls_gpu_device *device = gpu->device;
    const pirls_gpu_target *target = &device->target;
    options chosen;
    set_options(&chosen, target);
    char compiler[40];
    (void)snprintf(compiler, sizeof compiler, "nvrtc %d.%d", device->nvrtc->major,
                   device->nvrtc->minor);
    const char *parts[2 + OPTION_COUNT] = {text, compiler};
    memcpy(parts + 2, chosen.list, sizeof chosen.list);
    pirls_digest key = pirls_cache_key(parts, 2 + OPTION_COUNT);

    size_t size = 0;
    void *image = pirls_cache_load(gpu->context, &key, &size);
    if (!image) {
        PIRLS_TRY(compile_text(device->nvrtc, text, target, gpu->family, &image, &size, error));
        pirls_cache_store(gpu->context, &key, image, size);
    }
    unsigned result = device->driver->cuModuleLoadData(module, image);
    pirls_free(image);
    return pirls_gpu_check(device, result, "loading a kernel", error);
}

static pirls_status find_function(entry *fresh, pirls_error *error) {
    const pirls_driver *driver = fresh->device->driver;
    int fixed = 0;
    unsigned result = driver->cuModuleGetFunction(&fresh->kernel, fresh->module, fresh->name);
    if (!result)
        result = driver->cuFuncGetAttribute(&fixed, PIRLS_CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                                            fresh->kernel);
    if (!result)
        result = driver->cuFuncSetAttribute(fresh->kernel,
                                            PIRLS_CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            fresh->device->target.shared_bytes - fixed);
    return pirls_gpu_check(fresh->device, result, "loading a kernel", error);
}

/* Under the lock. */
static pirls_status add_entry(const pirls_gpu *gpu, const pieces *all, const char *name,
                              const entry **added, pirls_error *error) {
    *added = find(gpu->device, all, name);
    if (*added) return PIRLS_OK;
    const entry *sibling = find(gpu->device, all, NULL);
    char *text = sibling ? NULL : join(all);
    entry *fresh = pirls_alloc(1, sizeof *fresh + strlen(name) + 1);
    pirls_status status = fresh && (sibling || text) ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
    if (status == PIRLS_OK) {
        *fresh =
            sibling ? *sibling : (entry){.device = gpu->device, .text = text, .length = all->total};
        memcpy(fresh->name, name, strlen(name) + 1);
        if (!sibling) status = load_module(gpu, text, &fresh->module, error);
    }
    if (status == PIRLS_OK) status = find_function(fresh, error);
    if (status != PIRLS_OK) {
        pirls_free(fresh);
        pirls_free(text);
        return status;
    }
    fresh->next = loaded;
    loaded = fresh;
    *added = fresh;
    return PIRLS_OK;
}

pirls_status pirls_gpu_kernel(pirls_gpu *gpu, const pirls_gpu_source *source, const char *name,
                              pirls_cu_function *kernel, pirls_error *error) {
    pieces all = split(source);
    const entry *known = find(gpu->device, &all, name);
    if (!known) {
        pthread_mutex_lock(&compile_lock);
        pirls_status status = add_entry(gpu, &all, name, &known, error);
        pthread_mutex_unlock(&compile_lock);
        PIRLS_TRY(status);
    }
    *kernel = known->kernel;
    return PIRLS_OK;
}
