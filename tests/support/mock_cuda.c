#define _POSIX_C_SOURCE 200809L
#include "support/mock_cuda.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "gpu/driver/api.h"

static mock_cuda mock;
static void *library; /* the handle that stands for both */

/* The meter counts afresh whenever it is armed, so stalls drawn from its count would repeat. */
static bool call_fails(void) {
    static atomic_uint calls;
    unsigned draw = calls++ * 2654435761U >> 24;
    if (mock.stalls && draw < 32) nanosleep(&(struct timespec){.tv_nsec = 20000L * draw}, NULL);
    return meter_refuses(&mock.calls);
}

#define MAY_FAIL()                                                                                 \
    if (call_fails()) return mock.result

static unsigned ignore(void) { return 0; }
static unsigned refuse(void) { return mock.result; }

static unsigned act(void) {
    MAY_FAIL();
    return 0;
}

static unsigned give_one(int *value) { return (*value = 1) - 1; }
static unsigned give_size(void *program, size_t *size) { return (void)program, (*size = 1) - 1; }
static unsigned give_bytes(void *program, char *bytes) { return (void)program, *bytes = 0; }
static unsigned give_driver(int *version) { return *version = 1000 * mock.driver, 0; }
static unsigned give_nvrtc(int *major, int *minor) {
    return *major = mock.nvrtc, *minor = mock.nvrtc_minor, 0;
}
static unsigned give_room(size_t *room, size_t *total) { return *room = *total = 1 << 30, 0; }

static unsigned give_attribute(int *value, unsigned attribute) {
    const mock_card *card = &mock.card;
    switch (attribute) {
    case PIRLS_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
        return *value = card->architecture / 10, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
        return *value = card->architecture % 10, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = card->processors, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
        return *value = card->shared_bytes, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return *value = card->kilohertz, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: return *value = card->memory_kilohertz, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH: return *value = card->bus_bits, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO:
        return *value = card->double_ratio, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT: return *value = card->watchdog, 0;
    case PIRLS_CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH: return *value = card->architecture >= 90, 0;
    default: return UNKNOWN_ERROR;
    }
}

static unsigned give_cluster(int *size) { return *size = mock.card.cluster, 0; }

static const int architectures[] = {50, 60, 70, 75, 80, 86, 87, 89, 90, 100, 101, 120};

static unsigned count_architectures(int *count) {
    for (*count = 1; architectures[*count - 1] < mock.newest;) ++*count;
    return 0;
}

static unsigned give_architectures(int *list) {
    int count = 0;
    count_architectures(&count);
    memcpy(list, architectures, count * sizeof *list);
    return 0;
}

static unsigned compile(void *program, int count, const char *const *options) {
    (void)program, (void)count;
    (void)snprintf(mock.option, sizeof mock.option, "%s", options[0]);
    return 0;
}

static unsigned give_ptx(void *program, char *bytes) { return (void)program, *bytes = '/', 0; }
static unsigned load(void *module, const char *image) {
    return (void)module, mock.loaded_ptx = *image == '/', 0;
}

/* A kernel's handle is its name, which the library keeps. */
static unsigned give_kernel(const char **kernel, void *module, const char *name) {
    return (void)module, *kernel = name, 0;
}

static unsigned launch(const char *kernel, unsigned x, unsigned y, unsigned z, unsigned threads_x,
                       unsigned threads_y, unsigned threads_z, unsigned shared, void *stream,
                       void **arguments) {
    (void)x, (void)y, (void)z, (void)threads_x, (void)threads_y, (void)threads_z, (void)shared,
        (void)stream;
    MAY_FAIL();
    if (mock.launched) mock.launched(kernel, *arguments);
    return 0;
}

static unsigned give_handle(void **handle) { return *handle = &mock, 0; }

static unsigned push(void) {
    mock.depth++;
    return 0;
}

static unsigned pop(void) {
    mock.depth--;
    return 0;
}

static unsigned allocate(void **memory, size_t bytes) {
    MAY_FAIL();
    *memory = calloc(1, bytes);
    if (!*memory) abort();
    mock.calls.held++;
    return 0;
}

static unsigned create(void **handle) { return allocate(handle, 1); }

static unsigned release(void *memory) {
    mock.calls.held--;
    free(memory);
    return 0;
}

static unsigned copy(void *to, const void *from, size_t bytes) {
    MAY_FAIL();
    memcpy(to, from, bytes);
    return 0;
}

static unsigned copy_lines(const pirls_cu_copy *copy) {
    MAY_FAIL();
    char *device = NULL;
    memcpy((void *)&device, &copy->to.device, sizeof device);
    for (size_t k = 0; k < copy->lines; k++)
        memcpy(device + k * copy->to.pitch, (const char *)copy->from.host + k * copy->from.pitch,
               copy->bytes);
    return 0;
}

typedef void (*function)(void);

/* Each takes the first few of the real function's arguments. */
static function find(const char *symbol) {
    static const struct {
        const char *start;
        function code;
    } table[] = {{"cuDriverGetVersion", (function)give_driver},
                 {"cuDeviceGetCount", (function)give_one},
                 {"cuDeviceGetAttribute", (function)give_attribute},
                 {"cuDevicePrimaryCtxRetain", (function)give_handle},
                 {"cuCtxPushCurrent", (function)push},
                 {"cuCtxPopCurrent", (function)pop},
                 {"cuMemGetInfo", (function)give_room},
                 {"cuMemAlloc", (function)allocate},
                 {"cuMemHostAlloc", (function)allocate},
                 {"cuMemFree", (function)release},
                 {"cuMemcpy2D", (function)copy_lines},
                 {"cuMemcpy", (function)copy},
                 {"cuStreamCreate", (function)create},
                 {"cuStreamDestroy", (function)release},
                 {"cuStreamSynchronize", (function)act},
                 {"cuModuleLoadData", (function)load},
                 {"cuModuleGetFunction", (function)give_kernel},
                 {"cuOccupancyMaxPotentialClusterSize", (function)give_cluster},
                 {"cuLaunchKernel", (function)launch},
                 {"cuGraphCreate", (function)create},
                 {"cuGraphAddKernelNode", (function)act},
                 {"cuGraphInstantiate", (function)create},
                 {"cuGraphLaunch", (function)act},
                 {"cuGraphExecDestroy", (function)release},
                 {"cuGraphDestroy", (function)release},
                 {"nvrtcVersion", (function)give_nvrtc},
                 {"nvrtcGetNumSupportedArchs", (function)count_architectures},
                 {"nvrtcGetSupportedArchs", (function)give_architectures},
                 {"nvrtcCompileProgram", (function)compile},
                 {"nvrtcGetPTXSize", (function)give_size},
                 {"nvrtcGetPTX", (function)give_ptx},
                 {"nvrtcGetCUBINSize", (function)give_size},
                 {"nvrtcGetCUBIN", (function)give_bytes}};
    if (mock.lacks && strcmp(symbol, mock.lacks) == 0) return NULL;
    if (mock.failing && strcmp(symbol, mock.failing) == 0) return (function)refuse;
    for (size_t k = 0; k < sizeof table / sizeof *table; k++)
        if (strncmp(symbol, table[k].start, strlen(table[k].start)) == 0) return table[k].code;
    return (function)ignore;
}

void *__real_dlopen(const char *path, int flags);
void *__real_dlsym(void *handle, const char *symbol);

bool folders_are_noexec;

void *__wrap_dlopen(const char *path, int flags) {
    struct stat about;
    if (folders_are_noexec && lstat(path, &about) == 0 && S_ISREG(about.st_mode)) return NULL;
    if (library && strstr(path, "libcuda.so")) return mock.driver ? library : NULL;
    if (library && strstr(path, "libnvrtc"))
        return mock.nvrtc && (!mock.nvrtc_path || strcmp(path, mock.nvrtc_path) == 0) ? library
                                                                                      : NULL;
    return __real_dlopen(path, flags);
}

/* A sanitizer that is linked in calls this before it can check anything. */
__attribute__((no_sanitize("address", "thread"))) void *__wrap_dlsym(void *handle,
                                                                     const char *symbol) {
    if (!library || handle != library) return __real_dlsym(handle, symbol);
    return (union {
               function code;
               void *address;
           }){find(symbol)}
        .address;
}

mock_cuda *mock_cuda_install(void) {
    library = __real_dlopen(NULL, RTLD_NOW);
    mock.driver = mock.nvrtc = 12;
    mock.nvrtc_minor = 1;
    mock.newest = 90;
    mock.card = (mock_card){90, 2, 200000, 1980000, 2619000, 5120, 2, 8, false};
    ck_assert_int_eq(unsetenv("PIRLS_NVRTC"), 0);
    /* Its kernels must not reach the cache that real ones are read from. */
    ck_assert_int_eq(setenv("PIRLS_CACHE_DIR", "", 1), 0);
    return &mock;
}
