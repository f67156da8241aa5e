#define _GNU_SOURCE
#include "gpu/driver/api.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/error.h"
#include "gpu/driver/finder.h"

enum { PATH_SIZE = 4096, OLDEST_CUDA = 12, NEWEST_CUDA = 13 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pirls_driver the_driver;
static pirls_nvrtc the_nvrtc;
static char nvrtc_path[PATH_SIZE];
static _Atomic pid_t starter; /* the process that started the driver, or is starting it */
static atomic_bool absent;
static pirls_nvrtc_finder *_Atomic finder;

pirls_cuda_state pirls_cuda_status(void) {
    pid_t process = starter;
    if (process && process != getpid()) return PIRLS_CUDA_FORKED;
    return absent ? PIRLS_CUDA_ABSENT : process ? PIRLS_CUDA_STARTED : PIRLS_CUDA_UNTRIED;
}

static pirls_status fail_forked(pirls_error *error) {
    return PIRLS_FAIL(
        error, PIRLS_ERROR_NO_GPU,
        "this process was forked from one that had started CUDA, which does not "
        "survive a fork. Fix: start workers afresh (\"spawn\"), fork before the first "
        "GPU call, or use the cpu backend.");
}

pirls_status pirls_cuda_check_fork(pirls_error *error) {
    return pirls_cuda_status() == PIRLS_CUDA_FORKED ? fail_forked(error) : PIRLS_OK;
}

/* `slot` is the address of a function pointer. */
static void bind_symbol(void *library, const char *symbol, void *slot, const char **missing) {
    void *address = dlsym(library, symbol);
    memcpy(slot, &address, sizeof address);
    if (!address) *missing = symbol;
}

#define BIND(name, suffix, ...) bind_symbol(library, #name suffix, &table.name, &missing);

static pirls_status start_driver(pirls_driver *driver, pirls_error *error) {
    unsigned result = driver->cuInit(0);
    if (!result) result = driver->cuDriverGetVersion(&driver->version);
    if (!result) result = driver->cuDeviceGetCount(&driver->devices);
    if (!result && driver->devices > 0) return PIRLS_OK;
    if (result == PIRLS_CUDA_ERROR_NOT_INITIALIZED) return fail_forked(error);
    if (result == PIRLS_CUDA_ERROR_STUB_LIBRARY)
        return PIRLS_FAIL(error, PIRLS_ERROR_NO_GPU,
                          "libcuda.so.1 is the toolkit's stub, not a driver. Fix: take the `stubs` "
                          "folder out of LD_LIBRARY_PATH.");
    if (!result || result == PIRLS_CUDA_ERROR_NO_DEVICE)
        return PIRLS_FAIL(error, PIRLS_ERROR_NO_GPU,
                          "the CUDA driver sees no device. Fix: check nvidia-smi and "
                          "CUDA_VISIBLE_DEVICES, or use the cpu backend.");
    const char *reason = NULL;
    driver->cuGetErrorString(result, &reason);
    return PIRLS_FAIL(
        error, PIRLS_ERROR_NO_GPU,
        "the CUDA driver does not start (%s, error %u). Fix: check nvidia-smi, or use "
        "the cpu backend.",
        reason ? reason : "no reason given", result);
}

static pirls_status open_driver(pirls_error *error) {
    /* Never plain libcuda.so, which may be the toolkit's stub. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return PIRLS_FAIL(error, PIRLS_ERROR_NO_GPU,
                          "no CUDA driver was found (libcuda.so.1). Fix: install NVIDIA's driver, "
                          "or use the cpu backend.");
    pirls_driver table = {0};
    const char *missing = NULL;
    PIRLS_DRIVER_FUNCTIONS(BIND)
    if (missing)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_NO_GPU,
            "the CUDA driver is too old: it lacks %s. Fix: install one for CUDA 12 or "
            "later, or use the cpu backend.",
            missing);
    PIRLS_TRY(start_driver(&table, error));
    the_driver = table;
    return PIRLS_OK;
}

void pirls_nvrtc_set_finder(pirls_nvrtc_finder *find) { finder = find; }

static void ask_finder(void) {
    pirls_nvrtc_finder *find = finder;
    pthread_t thread;
    int release = the_driver.version / 1000;
    if (!find) return;
    if (pthread_create(&thread, NULL, find, &release) == 0)
        pthread_join(thread, NULL);
    else
        find(&release);
}

pirls_status pirls_driver_load(const pirls_driver **driver, pirls_error *error) {
    PIRLS_TRY(pirls_cuda_check_fork(error));
    pirls_status status = PIRLS_OK;
    pthread_mutex_lock(&lock);
    if (!the_driver.cuInit) {
        starter = getpid();
        status = open_driver(error);
        absent = status != PIRLS_OK;
        if (status != PIRLS_OK) starter = 0;
    }
    bool needs_nvrtc = status == PIRLS_OK && !the_nvrtc.major;
    pthread_mutex_unlock(&lock);
    if (needs_nvrtc) ask_finder();
    *driver = &the_driver;
    return status;
}

/* NVRTC opens this second library by bare name, and would miss it off the loader's path. */
static void open_builtins(void *library, const pirls_nvrtc *nvrtc) {
    Dl_info found;
    if (!dladdr(dlsym(library, "nvrtcVersion"), &found)) return;
    const char *slash = strrchr(found.dli_fname, '/');
    char path[PATH_SIZE];
    (void)snprintf(path, sizeof path, "%.*slibnvrtc-builtins.so.%d.%d",
                   slash ? (int)(slash + 1 - found.dli_fname) : 0, found.dli_fname, nvrtc->major,
                   nvrtc->minor);
    (void)dlopen(path, RTLD_NOW | RTLD_LOCAL);
}

/* Returns the library, or NULL if there is no NVRTC at `path`. */
static void *bind_nvrtc(const char *path, pirls_nvrtc *nvrtc) {
    void *library = *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!library) return NULL;
    pirls_nvrtc table = {0};
    const char *missing = NULL;
    PIRLS_NVRTC_FUNCTIONS(BIND)
    if (missing) {
        dlclose(library);
        return NULL;
    }
    table.nvrtcVersion(&table.major, &table.minor);
    *nvrtc = table;
    return library;
}

bool pirls_nvrtc_open(const char *path, pirls_nvrtc *nvrtc) {
    void *library = bind_nvrtc(path, nvrtc);
    if (library) open_builtins(library, nvrtc);
    return library;
}

/* Takes the library at `path` if it will do. `newer` notes one that is too new. */
static bool try_nvrtc(const char *path, int major, int *newer) {
    pirls_nvrtc table;
    void *library = bind_nvrtc(path, &table);
    if (!library) return false;
    if (table.major > major) *newer = table.major;
    if (table.major < OLDEST_CUDA || table.major > major) {
        dlclose(library);
        return false;
    }
    open_builtins(library, &table);
    the_nvrtc = table;
    return true;
}

static bool search_nvrtc(int major, int *newer) {
    static const char *const folders[] = {"/lib64/", "/lib/"};
    const char *toolkits[] = {"", getenv("CUDA_HOME"), getenv("CUDA_PATH"), "/usr/local/cuda"};
    for (size_t k = 0; k < sizeof toolkits / sizeof *toolkits; k++)
        for (int f = 0; toolkits[k] && f < (*toolkits[k] ? 2 : 1); f++)
            for (int release = NEWEST_CUDA; release >= OLDEST_CUDA; release--) {
                char path[PATH_SIZE];
                (void)snprintf(path, sizeof path, "%s%slibnvrtc.so.%d", toolkits[k],
                               *toolkits[k] ? folders[f] : "", release);
                if (try_nvrtc(path, major, newer)) return true;
            }
    return false;
}

static pirls_status open_nvrtc(int major, pirls_error *error) {
    int newer = 0;
    if (try_nvrtc(nvrtc_path, major, &newer)) return PIRLS_OK;
    const char *named = getenv("PIRLS_NVRTC");
    if (named && *named) {
        newer = 0;
        if (try_nvrtc(named, major, &newer)) return PIRLS_OK;
        if (!newer)
            return PIRLS_FAIL(
                error, PIRLS_ERROR_NO_GPU,
                "PIRLS_NVRTC is \"%.200s\", which does not load as NVRTC 12 or later. "
                "Fix: set it to the path of the file libnvrtc.so.%d, or unset it.",
                named, major < NEWEST_CUDA ? major : NEWEST_CUDA);
    } else if (search_nvrtc(major, &newer)) {
        return PIRLS_OK;
    }
    if (newer)
        return PIRLS_FAIL(error, PIRLS_ERROR_NO_GPU,
                          "NVRTC %d is too new for the driver, which runs CUDA %d. Fix: update the "
                          "driver, or set PIRLS_NVRTC to the path of libnvrtc.so.%d.",
                          newer, major, major);
    return PIRLS_FAIL(
        error, PIRLS_ERROR_NO_GPU,
        "NVRTC, CUDA's run-time compiler, was not found (libnvrtc.so.12 or .13). Fix: "
        "install it, set PIRLS_NVRTC to its path, or use the cpu backend.");
}

pirls_status pirls_nvrtc_load(int major, const pirls_nvrtc **nvrtc, pirls_error *error) {
    pirls_status status = PIRLS_OK;
    pthread_mutex_lock(&lock);
    if (!the_nvrtc.major) status = open_nvrtc(major, error);
    if (the_driver.cuInit) absent = status != PIRLS_OK;
    pthread_mutex_unlock(&lock);
    *nvrtc = &the_nvrtc;
    return status;
}

pirls_status pirls_nvrtc_set_path(const char *path, pirls_error *error) {
    PIRLS_REQUIRE(path, error);
    if (strlen(path) >= sizeof nvrtc_path)
        return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                          "the path of NVRTC is longer than %d bytes. Fix: give a shorter one.",
                          PATH_SIZE - 1);
    if (pirls_cuda_status() == PIRLS_CUDA_FORKED) return PIRLS_OK;
    pthread_mutex_lock(&lock);
    memcpy(nvrtc_path, path, strlen(path) + 1);
    if (the_driver.cuInit) absent = false;
    pthread_mutex_unlock(&lock);
    return PIRLS_OK;
}
