/* The system C compiler: PIRLS_CC, else CC, else cc. The setting is split at spaces and run without
 * a shell. */
#ifndef PIRLS_COMPILER_H
#define PIRLS_COMPILER_H

#include "pirls.h"

enum { PIRLS_PATH_SIZE = 1024 };

/* A private temporary folder, with the paths of the three files that it may hold. */
typedef struct pirls_workshop {
    char folder[PIRLS_PATH_SIZE - 16];
    char source[PIRLS_PATH_SIZE], module[PIRLS_PATH_SIZE], log[PIRLS_PATH_SIZE];
} pirls_workshop;

pirls_status pirls_workshop_open(pirls_workshop *shop, pirls_error *error);
/* Removes the folder. */
void pirls_workshop_close(const pirls_workshop *shop);

pirls_status pirls_file_write(const char *path, const void *bytes, size_t size, pirls_error *error);
/* The bytes and a terminator, for pirls_free; NULL on failure. */
char *pirls_file_read(const char *path, size_t *size);

const char *pirls_compiler_command(void);

/* What the compiler says of itself, for pirls_free. It fails if there is no compiler. */
pirls_status pirls_compiler_version(const pirls_workshop *shop, char **version, pirls_error *error);

/* Compiles the workshop's source to its module. `options` are split at spaces. Errors quote the
 * body of `family`. */
pirls_status pirls_compiler_build(const pirls_workshop *shop, const char *options,
                                  const pirls_family *family, pirls_error *error);

#endif
