/* An entry is the file <key in hex>.pirls: a mark, the key, the digest of the contents, and the
 * contents. It is written under a name of its own and renamed, so readers need no lock; one torn by
 * a power cut fails its digest. The time of modification is that of the last use. */
#define _POSIX_C_SOURCE 200809L
#define _DARWIN_C_SOURCE
#include "jit/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/context.h"
#include "base/text.h"

#ifdef __APPLE__
#define st_mtim st_mtimespec
#endif

#define ENTRY ".pirls"
#define DRAFT ".pirls-draft-"

enum { HEX = 64, NAME_SIZE = 128, DISK_BLOCK = 4096, DRAFT_SECONDS = 3600 };

typedef struct header {
    char mark[8];
    pirls_digest key, contents;
} header;
_Static_assert(sizeof(header) == PIRLS_CACHE_HEADER, "the header has no padding");

pirls_digest pirls_cache_key(const char *const *parts, int count) {
    pirls_hasher hasher = pirls_hasher_start();
    /* With the terminators, text cannot move from one part to the next unseen. */
    for (int k = 0; k < count; k++) pirls_hasher_add(&hasher, parts[k], strlen(parts[k]) + 1);
    return pirls_hasher_finish(&hasher);
}

static header make_header(const pirls_digest *key, const void *bytes, size_t size) {
    pirls_hasher hasher = pirls_hasher_start();
    pirls_hasher_add(&hasher, bytes, size);
    return (header){"pirls 1", *key, pirls_hasher_finish(&hasher)};
}

bool pirls_cache_entry_is_sound(const pirls_digest *key, const void *file, size_t size) {
    if (size < sizeof(header)) return false;
    header expected = make_header(key, (const char *)file + sizeof(header), size - sizeof(header));
    return memcmp(file, &expected, sizeof expected) == 0;
}

static void name_entry(const pirls_digest *key, char name[NAME_SIZE]) {
    for (int k = 0; k < HEX; k++)
        name[k] = "0123456789abcdef"[key->bytes[k / 2] >> (k % 2 ? 0 : 4) & 15];
    memcpy(name + HEX, ENTRY, sizeof ENTRY);
}

/* ---- The folder ---- */

/* For pirls_free; NULL or empty if there is none. XDG has relative paths ignored. */
static char *folder_path(const pirls_context *context) {
    const char *chosen = context->cache_folder ? context->cache_folder : getenv("PIRLS_CACHE_DIR");
    const char *base = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    pirls_text path = {0};
    if (chosen)
        pirls_text_append(&path, chosen);
    else if (base && base[0] == '/')
        pirls_text_format(&path, "%s/pirls", base);
    else if (home && home[0] == '/')
        pirls_text_format(&path, "%s/.cache/pirls", home);
    return pirls_text_finish(&path);
}

static void make_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
    (void)mkdir(path, S_IRWXU);
}

/* Opens what only this user can change, or gives -1. The check is of the descriptor, so nothing can
 * be swapped in after it. */
static int open_trusted(int folder, const char *name, int flags, struct stat *status) {
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | flags);
    if (file < 0) return -1;
    if (fstat(file, status) == 0 && status->st_uid == geteuid() &&
        !(status->st_mode & (S_IWGRP | S_IWOTH)))
        return file;
    (void)close(file);
    return -1;
}

static int open_folder(const pirls_context *context, bool create) {
    char *path = folder_path(context);
    int folder = -1;
    if (path && path[0]) {
        struct stat status;
        if (create) make_folders(path);
        folder = open_trusted(AT_FDCWD, path, O_DIRECTORY, &status);
    }
    pirls_free(path);
    return folder;
}

/* ---- Loading ---- */

static bool read_all(int file, char *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = read(file, bytes + done, size - done);
        if (count == 0 || (count < 0 && errno != EINTR)) return false;
        if (count > 0) done += (size_t)count;
    }
    return true;
}

static void *read_entry(int file, size_t length, const pirls_digest *key, size_t *size) {
    char *bytes = pirls_alloc(1, length);
    if (!bytes || !read_all(file, bytes, length) ||
        !pirls_cache_entry_is_sound(key, bytes, length)) {
        pirls_free(bytes);
        return NULL;
    }
    (void)futimens(file, NULL);
    *size = length - sizeof(header);
    return memmove(bytes, bytes + sizeof(header), *size);
}

void *pirls_cache_load(const pirls_context *context, const pirls_digest *key, size_t *size) {
    int folder = open_folder(context, false);
    if (folder < 0) return NULL;
    char name[NAME_SIZE];
    name_entry(key, name);
    struct stat status;
    /* O_NONBLOCK keeps a pipe of that name from hanging us. */
    int file = open_trusted(folder, name, O_NOFOLLOW | O_NONBLOCK, &status);
    (void)close(folder);
    if (file < 0) return NULL;
    bool plausible = S_ISREG(status.st_mode) && status.st_size <= PIRLS_CACHE_LIMIT;
    void *bytes = plausible ? read_entry(file, (size_t)status.st_size, key, size) : NULL;
    (void)close(file);
    return bytes;
}

/* ---- Eviction ---- */

typedef struct entry {
    char name[HEX + sizeof ENTRY];
    struct timespec used;
    int64_t size;
} entry;

static int latest_first(const void *left, const void *right) {
    struct timespec a = ((const entry *)left)->used, b = ((const entry *)right)->used;
    if (a.tv_sec != b.tv_sec) return a.tv_sec < b.tv_sec ? 1 : -1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

/* Lists the entries, and on the way removes the drafts of writers that died. */
static int64_t sweep(DIR *listing, pirls_buffer *entries) {
    int64_t count = 0;
    for (const struct dirent *item; (item = readdir(listing));) {
        const char *name = item->d_name;
        struct stat status;
        if (strspn(name, "0123456789abcdef") != HEX ||
            fstatat(dirfd(listing), name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
            !S_ISREG(status.st_mode))
            continue;
        if (strncmp(name + HEX, DRAFT, strlen(DRAFT)) == 0 &&
            difftime(time(NULL), status.st_mtime) > DRAFT_SECONDS)
            (void)unlinkat(dirfd(listing), name, 0);
        if (strcmp(name + HEX, ENTRY) != 0) continue;
        entry *list = pirls_buffer_reserve(entries, count + 1, sizeof *list);
        if (!list) break;
        list[count] = (entry){.used = status.st_mtim, .size = status.st_size};
        memcpy(list[count++].name, name, sizeof list->name);
    }
    return count;
}

static void evict(DIR *listing) {
    pirls_buffer entries = {0};
    int64_t count = sweep(listing, &entries), blocks = 0;
    entry *list = entries.memory;
    if (count > 0) qsort(list, (size_t)count, sizeof *list, latest_first);
    for (int64_t k = 0; k < count; k++) {
        blocks += list[k].size / DISK_BLOCK + 1;
        if (blocks > PIRLS_CACHE_LIMIT / DISK_BLOCK)
            (void)unlinkat(dirfd(listing), list[k].name, 0);
    }
    pirls_buffer_free(&entries);
}

/* ---- Storing ---- */

static bool write_all(int file, const void *bytes, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = write(file, (const char *)bytes + done, size - done);
        if (count == 0 || (count < 0 && errno != EINTR)) return false;
        if (count > 0) done += (size_t)count;
    }
    return true;
}

static void write_entry(int folder, const pirls_digest *key, const void *bytes, size_t size) {
    static atomic_uint serial;
    char name[NAME_SIZE], draft[NAME_SIZE];
    name_entry(key, name);
    (void)snprintf(draft, sizeof draft, "%.*s" DRAFT "%ld-%u", HEX, name, (long)getpid(),
                   atomic_fetch_add(&serial, 1));
    int file = openat(folder, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (file < 0) return;
    header start = make_header(key, bytes, size);
    bool written = write_all(file, &start, sizeof start) && write_all(file, bytes, size);
    if (close(file) != 0 || !written || renameat(folder, draft, folder, name) != 0)
        (void)unlinkat(folder, draft, 0);
}

void pirls_cache_store(const pirls_context *context, const pirls_digest *key, const void *bytes,
                       size_t size) {
    /* Anything larger would push out much of the rest. */
    int folder = size <= PIRLS_CACHE_LIMIT / 4 ? open_folder(context, true) : -1;
    if (folder < 0) return;
    write_entry(folder, key, bytes, size);
    DIR *listing = fdopendir(folder);
    if (listing) evict(listing);
    (void)(listing ? closedir(listing) : close(folder));
}
