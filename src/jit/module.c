#define _GNU_SOURCE
#include "jit/module.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/error.h"
#include "base/isa.h"
#include "jit/cache.h"
#include "jit/compiler.h"
#include "jit/source.h"

typedef struct module {
    struct module *next;
    const void *code;
    bool vector;
    char text[];
} module;

/* The list only grows, and has no lock for a fork to leave held. Threads that miss at the same time
 * each load their own copy. */
static _Atomic(module *) modules;

const void *pirls_module_loaded(const char *text, bool vector) {
    for (const module *known = atomic_load(&modules); known; known = known->next)
        if (known->vector == vector && strcmp(known->text, text) == 0) return known->code;
    return NULL;
}

#define OPTIONS                                                                                    \
    "-std=c11 -shared -fPIC -fno-math-errno -ffp-contract=off "                                    \
    "-Werror=implicit-function-declaration "                                                       \
    "-Werror=int-conversion -Werror=incompatible-pointer-types "
#define VECTOR_OPTIONS OPTIONS "-O2 -fno-trapping-math -DPIRLS_VECTOR_MATH= "
#define AVX2_OPTIONS VECTOR_OPTIONS "-DPIRLS_HAS_FMA -mavx2 -mfma "

static const char *options_for(bool vector) {
    static const char *const by_isa[] = {VECTOR_OPTIONS, AVX2_OPTIONS,
                                         AVX2_OPTIONS "-mavx512f -mavx512dq -mavx512vl -mavx512bw"};
    return vector ? by_isa[pirls_isa_get()] : OPTIONS "-O1";
}

static char *source_of(const pirls_family *family, const char *code, const char *shell,
                       bool vector) {
    const char *body = pirls_family_body(family);
    pirls_text text = {0};
    pirls_text_format(
        &text, "enum { PIRLS_WHOLE_PART = %d, PIRLS_THETA_PART = %d, PIRLS_USES_BINARY = %d };\n",
        PIRLS_LIKELIHOOD_WHOLE, PIRLS_LIKELIHOOD_THETA,
        strstr(body, "pirls_binary") || strstr(body, "bernoulli_deviance"));
    if (vector) pirls_source_append_file(&text, "families/vectorize.h");
    pirls_source_append_file(&text, "families/numeric.h");
    if (vector) pirls_source_append_file(&text, "families/vector_math.h");
    pirls_source_append_file(&text, "families/special.h");
    pirls_source_append_file(&text, "jit/shells/host_math.h");
    pirls_text_append(&text, code);
    pirls_source_append_file(&text, "families/code.h");
    pirls_source_append_file(&text, shell);
    return pirls_text_finish(&text);
}

/* One module on its way to being loaded. */
typedef struct job {
    const pirls_context *context;
    const pirls_family *family;
    const char *source, *options;
    bool may_compile;
    pirls_workshop shop;
    pirls_digest key;
    const void *code;
} job;

/* Where the temporary folder lets no program run, the module becomes a link to a copy in memory.
 * The link keeps its name apart from those that are loaded already. */
static void *open_library(const pirls_workshop *shop) {
    void *library = dlopen(shop->module, RTLD_NOW | RTLD_LOCAL);
#ifdef MFD_CLOEXEC
    size_t size = 0;
    char *bytes = library ? NULL : pirls_file_read(shop->module, &size), path[32];
    int copy = bytes ? memfd_create("pirls", MFD_CLOEXEC) : -1;
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", copy);
    if (copy >= 0) (void)unlink(shop->source);
    if (copy >= 0 && pirls_file_write(path, bytes, size, NULL) == PIRLS_OK &&
        symlink(path, shop->source) == 0)
        library = dlopen(shop->source, RTLD_NOW | RTLD_LOCAL);
    if (copy >= 0) (void)unlink(shop->source), (void)close(copy);
    pirls_free(bytes);
#endif
    return library;
}

static pirls_status load(job *work, pirls_error *error) {
    void *library = open_library(&work->shop);
    work->code = library ? dlsym(library, "pirls_module_code") : NULL;
    if (work->code) return PIRLS_OK;
    const char *reason = dlerror();
    pirls_status status = PIRLS_FAIL(error, PIRLS_ERROR_COMPILE,
                                     "the compiled family cannot be loaded: %.500s. Fix: call only "
                                     "the functions of the row contract, and set "
                                     "TMPDIR to a folder from which programs may run.",
                                     reason ? reason : "it has no code");
    if (library) dlclose(library);
    return status;
}

static bool load_cached(job *work) {
    size_t size = 0;
    void *bytes = pirls_cache_load(work->context, &work->key, &size);
    bool loaded = bytes && pirls_file_write(work->shop.module, bytes, size, NULL) == PIRLS_OK &&
                  load(work, NULL) == PIRLS_OK;
    pirls_free(bytes);
    return loaded;
}

/* The key leaves out the compiler, so that an entry serves where there is none. */
static pirls_status produce(job *work, pirls_error *error) {
    struct utsname host = {0};
    (void)uname(&host);
    const char *parts[] = {work->source, work->options, host.sysname, host.machine};
    work->key = pirls_cache_key(parts, sizeof parts / sizeof *parts);
    if (load_cached(work) || !work->may_compile) return PIRLS_OK;

    PIRLS_TRY(pirls_file_write(work->shop.source, work->source, strlen(work->source), error));
    PIRLS_TRY(pirls_compiler_build(&work->shop, work->options, work->family, error));
    PIRLS_TRY(load(work, error));
    size_t size = 0;
    char *bytes = pirls_file_read(work->shop.module, &size);
    if (bytes) pirls_cache_store(work->context, &work->key, bytes, size);
    pirls_free(bytes);
    return PIRLS_OK;
}

pirls_status pirls_module_get(const pirls_context *context, const pirls_family *family,
                              const char *text, const char *shell, bool vector, bool may_compile,
                              const void **code, pirls_error *error) {
    *code = pirls_module_loaded(text, vector);
    if (*code) return PIRLS_OK;
    size_t size = strlen(text) + 1;
    module *made = pirls_alloc(1, sizeof *made + size);
    char *source = source_of(family, text, shell, vector);
    job work = {.context = context,
                .family = family,
                .source = source,
                .options = options_for(vector),
                .may_compile = may_compile};
    pirls_status status =
        made && source ? pirls_workshop_open(&work.shop, error) : PIRLS_FAIL_MEMORY(error);
    if (status == PIRLS_OK) {
        status = produce(&work, error);
        pirls_workshop_close(&work.shop);
    }
    pirls_free(source);
    if (!work.code) {
        pirls_free(made);
        return status;
    }
    *code = made->code = work.code;
    made->vector = vector;
    memcpy(made->text, text, size);
    made->next = atomic_load(&modules);
    while (!atomic_compare_exchange_weak(&modules, &made->next, made)) continue;
    return PIRLS_OK;
}

bool pirls_module_can_compile(void) {
    pirls_workshop shop;
    if (pirls_workshop_open(&shop, NULL) != PIRLS_OK) return false;
    char *version = NULL;
    bool found = pirls_compiler_version(&shop, &version, NULL) == PIRLS_OK;
    pirls_free(version);
    pirls_workshop_close(&shop);
    return found;
}
