#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#include "jit/compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "jit/diagnostics.h"

/* A library for macOS has no `environ` of its own. */
#ifdef __APPLE__
#include <crt_externs.h>
#define environ (*_NSGetEnviron())
#define MODULE "family.dylib"
#else
extern char **environ;
#define MODULE "family.so"
#endif

static pirls_status refuse_folder(const char *path, int cause, pirls_error *error) {
    char reason[128] = "";
    (void)strerror_r(cause, reason, sizeof reason);
    return PIRLS_FAIL(error, PIRLS_ERROR_COMPILE,
                      "cannot write %.500s, to compile a custom family in: %s. Fix: set TMPDIR to "
                      "a writable folder with free space.",
                      path, reason);
}

pirls_status pirls_workshop_open(pirls_workshop *shop, pirls_error *error) {
    const char *root = getenv("TMPDIR");
    if (!root || root[0] != '/') root = "/tmp";
    if ((size_t)snprintf(shop->folder, sizeof shop->folder, "%s/pirls-XXXXXX", root) >=
        sizeof shop->folder)
        return refuse_folder(root, ENAMETOOLONG, error);
    if (!mkdtemp(shop->folder)) return refuse_folder(root, errno, error);
    (void)snprintf(shop->source, sizeof shop->source, "%s/family.c", shop->folder);
    (void)snprintf(shop->module, sizeof shop->module, "%s/" MODULE, shop->folder);
    (void)snprintf(shop->log, sizeof shop->log, "%s/log", shop->folder);
    return PIRLS_OK;
}

void pirls_workshop_close(const pirls_workshop *shop) {
    unlink(shop->source);
    unlink(shop->module);
    unlink(shop->log);
    rmdir(shop->folder);
}

pirls_status pirls_file_write(const char *path, const void *bytes, size_t size,
                              pirls_error *error) {
    FILE *file = fopen(path, "wbe");
    if (!file) return refuse_folder(path, errno, error);
    bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written ? PIRLS_OK : refuse_folder(path, errno, error);
}

char *pirls_file_read(const char *path, size_t *size) {
    FILE *file = fopen(path, "rbe");
    if (!file) return NULL;
    struct stat about;
    char *bytes = fstat(fileno(file), &about) == 0 ? pirls_alloc_zeros(about.st_size + 1, 1) : NULL;
    if (bytes && fread(bytes, 1, (size_t)about.st_size, file) == (size_t)about.st_size) {
        *size = (size_t)about.st_size;
    } else {
        pirls_free(bytes);
        bytes = NULL;
    }
    (void)fclose(file);
    return bytes;
}

const char *pirls_compiler_command(void) {
    static const char *const settings[] = {"PIRLS_CC", "CC"};
    for (int k = 0; k < 2; k++) {
        const char *command = getenv(settings[k]);
        if (command && command[strspn(command, " \t")]) return command;
    }
    return "cc";
}

/* This process's environment in the C locale, so that messages are ASCII and say "error". */
static char **plain_environment(void) {
    int64_t count = 0, kept = 0;
    while (environ && environ[count]) count++;
    char **variables = pirls_alloc_zeros(count + 2, sizeof *variables);
    if (!variables) return NULL;
    variables[kept++] = "LC_ALL=C";
    for (int64_t k = 0; k < count; k++)
        if (strncmp(environ[k], "LC_ALL=", 7) != 0) variables[kept++] = environ[k];
    return variables;
}

/* Returns an errno if the program could not be started. */
static int spawn(char *const *arguments, char *const *variables, const char *log, bool *succeeded) {
    posix_spawn_file_actions_t actions;
    int cause = posix_spawn_file_actions_init(&actions);
    if (cause) return cause;
    pid_t child = 0;
    cause = posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
    if (!cause)
        cause =
            posix_spawn_file_actions_addopen(&actions, 1, log, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (!cause) cause = posix_spawn_file_actions_adddup2(&actions, 1, 2);
    if (!cause) cause = posix_spawnp(&child, arguments[0], &actions, NULL, arguments, variables);
    posix_spawn_file_actions_destroy(&actions);
    if (cause) return cause;
    /* A host that reaps children itself leaves `status` at 0; the missing output then tells. */
    int status = 0;
    while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
    *succeeded = status == 0;
    return 0;
}

static pirls_status refuse_compiler(int cause, pirls_error *error) {
    if (cause == ENOMEM) return PIRLS_FAIL_MEMORY(error);
    char reason[128] = "";
    (void)strerror_r(cause, reason, sizeof reason);
    return PIRLS_FAIL(
        error, PIRLS_ERROR_COMPILE,
        "a body needs a C compiler on the CPU, and `%.200s` cannot be run: %s. "
        "Fix: install gcc or clang, name one in PIRLS_CC, or write the family as expressions.",
        pirls_compiler_command(), reason);
}

/* Runs the compiler on `options`, then on the `paths` up to a NULL. `output` is for pirls_free. */
static pirls_status run(const pirls_workshop *shop, const char *options, const char *const *paths,
                        bool *succeeded, char **output, pirls_error *error) {
    pirls_text text = {0};
    pirls_text_format(&text, "%s %s", pirls_compiler_command(), options);
    char **arguments = pirls_alloc_zeros((int64_t)text.length + 8, sizeof *arguments);
    char *words = pirls_text_finish(&text), **variables = plain_environment();
    int cause = ENOMEM, count = 0;
    if (words && arguments && variables) {
        for (char *rest = NULL; (arguments[count] = strtok_r(count ? NULL : words, " \t", &rest));)
            count++;
        while (*paths) arguments[count++] = (char *)*paths++;
        cause =
            count > 0 && arguments[0] ? spawn(arguments, variables, shop->log, succeeded) : ENOENT;
    }
    pirls_free(words);
    pirls_free(arguments);
    pirls_free(variables);
    if (cause) return refuse_compiler(cause, error);
    size_t size = 0;
    *output = pirls_file_read(shop->log, &size);
    return *output ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
}

pirls_status pirls_compiler_version(const pirls_workshop *shop, char **version,
                                    pirls_error *error) {
    bool succeeded = false;
    return run(shop, "--version", (const char *[]){NULL}, &succeeded, version, error);
}

pirls_status pirls_compiler_build(const pirls_workshop *shop, const char *options,
                                  const pirls_family *family, pirls_error *error) {
    bool succeeded = false;
    char *log = NULL;
    unlink(shop->module);
    PIRLS_TRY(run(shop, options, (const char *[]){shop->source, "-o", shop->module, "-lm", NULL},
                  &succeeded, &log, error));
    pirls_status status = succeeded && access(shop->module, R_OK) == 0
                              ? PIRLS_OK
                              : pirls_compile_error(family, pirls_compiler_command(), log, error);
    pirls_free(log);
    return status;
}
