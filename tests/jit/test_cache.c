#define _XOPEN_SOURCE 700
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/memory.h"
#include "jit/cache.h"
#include "support/harness.h"

enum { PATH_SIZE = 256 };

static char *join(const char *folder, const char *name) {
    char *path = scratch(PATH_SIZE, 1);
    ck_assert_int_lt(snprintf(path, PATH_SIZE, "%s/%s", folder, name), PATH_SIZE);
    return path;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *walk) {
    (void)status, (void)type, (void)walk;
    return remove(path);
}

static void remove_tree(void *folder) { (void)nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS); }

/* A new folder, which is the context's cache. */
static char *fresh_cache(void) {
    char *folder = join("/tmp", "pirls-cache-XXXXXX");
    ck_assert(mkdtemp(folder));
    defer(remove_tree, folder);
    ASSERT_OK(pirls_context_set_cache(context, folder, &error));
    return folder;
}

static char *hex(pirls_digest digest) {
    char *text = scratch(65, 1);
    for (size_t k = 0; k < 32; k++) (void)snprintf(text + 2 * k, 3, "%02x", digest.bytes[k]);
    return text;
}

static char *file_of(const char *folder, const char *text, const char *suffix) {
    char name[PATH_SIZE];
    (void)snprintf(name, sizeof name, "%s%s", hex(pirls_cache_key(&text, 1)), suffix);
    return join(folder, name);
}

/* These two use a text as its own key. */
static void store(const char *text) {
    pirls_digest key = pirls_cache_key(&text, 1);
    pirls_cache_store(context, &key, text, strlen(text));
}

static bool holds(const char *text) {
    pirls_digest key = pirls_cache_key(&text, 1);
    size_t size = 0;
    char *bytes = pirls_cache_load(context, &key, &size);
    if (!bytes) return false;
    ck_assert(size == strlen(text) && memcmp(bytes, text, size) == 0);
    pirls_free(bytes);
    return true;
}

static size_t count_files(const char *folder) {
    glob_t found = {0};
    size_t count = glob(join(folder, "*"), 0, NULL, &found) == 0 ? found.gl_pathc : 0;
    globfree(&found);
    return count;
}

static bool exists(const char *path) { return access(path, F_OK) == 0; }

/* Makes or resizes a sparse file, last used `age` seconds ago. */
static char *plant(char *path, off_t size, time_t age) {
    int file = open(path, O_WRONLY | O_CREAT, 0600);
    struct timespec times[2] = {{time(NULL) - age, 0}, {time(NULL) - age, 0}};
    ck_assert(file >= 0 && ftruncate(file, size) == 0 && futimens(file, times) == 0);
    ck_assert(close(file) == 0);
    return path;
}

static char *digest_of(const char *piece, int repeats) {
    pirls_hasher hasher = pirls_hasher_start();
    for (int k = 0; k < repeats; k++) pirls_hasher_add(&hasher, piece, strlen(piece));
    return hex(pirls_hasher_finish(&hasher));
}

TEST(digest_matches_the_published_examples) {
    ck_assert_str_eq(digest_of("", 1),
                     "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
    ck_assert_str_eq(digest_of("abc", 1),
                     "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    ck_assert_str_eq(digest_of("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq", 1),
                     "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
    ck_assert_str_eq(digest_of("aaaaaaaaaa", 100000),
                     "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

TEST(cache_keys_keep_their_parts_apart) {
    const char *one[] = {"ab", "c"}, *other[] = {"a", "bc"};
    ck_assert_str_ne(hex(pirls_cache_key(one, 2)), hex(pirls_cache_key(other, 2)));
}

TEST(cache_makes_a_private_folder) {
    char *folder = join(fresh_cache(), "a b/c");
    ASSERT_OK(pirls_context_set_cache(context, folder, &error));
    ck_assert(!holds("code") && !exists(folder));
    store("code");
    store("");
    ck_assert(holds("code") && holds("") && !holds("other"));
    struct stat status;
    ck_assert(stat(folder, &status) == 0 && (status.st_mode & 077) == 0);
    ck_assert(stat(file_of(folder, "code", ".pirls"), &status) == 0 && (status.st_mode & 077) == 0);
}

TEST(cache_folder_follows_the_settings) {
    char *root = fresh_cache();
    ASSERT_OK(pirls_context_set_cache(context, NULL, &error));
    set_variable("PIRLS_CACHE_DIR", NULL);
    set_variable("XDG_CACHE_HOME", "relative");
    set_variable("HOME", root);
    store("home");
    ck_assert(exists(file_of(join(root, ".cache/pirls"), "home", ".pirls")));
    set_variable("XDG_CACHE_HOME", root);
    store("xdg");
    ck_assert(exists(file_of(join(root, "pirls"), "xdg", ".pirls")));
    set_variable("PIRLS_CACHE_DIR", "");
    store("off");
    ck_assert(!holds("off") && !holds("xdg"));
    set_variable("PIRLS_CACHE_DIR", root);
    store("moved");
    ck_assert(exists(file_of(root, "moved", ".pirls")));
    ASSERT_OK(pirls_context_set_cache(context, "", &error));
    store("off");
    ck_assert(!holds("off") && !holds("moved"));
}

TEST(damaged_entries_are_misses) {
    char *folder = fresh_cache(), *path = file_of(folder, "code", ".pirls");
    for (off_t at = 0; at < PIRLS_CACHE_HEADER + 4; at++) {
        store("code");
        ck_assert(holds("code"));
        int file = open(path, O_RDWR);
        char byte = 0;
        ck_assert(pread(file, &byte, 1, at) == 1);
        byte ^= 1;
        ck_assert(pwrite(file, &byte, 1, at) == 1 && close(file) == 0);
        ck_assert(!holds("code"));
        store("code");
        ck_assert(truncate(path, at) == 0 && !holds("code"));
    }
    store("other");
    ck_assert(rename(file_of(folder, "other", ".pirls"), path) == 0 && !holds("code"));
    ck_assert(unlink(path) == 0 && mkfifo(path, 0600) == 0 && !holds("code"));
    ck_assert(unlink(path) == 0 && mkdir(path, 0700) == 0);
    store("code");
    ck_assert(!holds("code") && count_files(folder) == 1);
}

TEST(what_others_can_write_is_not_trusted) {
    char *folder = fresh_cache(), *path = file_of(folder, "code", ".pirls");
    store("code");
    ck_assert(chmod(path, 0620) == 0 && !holds("code"));
    ck_assert(chmod(path, 0644) == 0 && holds("code"));
    ck_assert(chmod(folder, 0707) == 0 && !holds("code"));
    store("other");
    ck_assert_uint_eq(count_files(folder), 1);
    ck_assert(chmod(folder, 0755) == 0 && holds("code"));
    ck_assert(rename(path, join(folder, "real")) == 0 && symlink("real", path) == 0);
    ck_assert(!holds("code"));
}

TEST(what_others_own_is_not_trusted) {
    char *folder = fresh_cache();
    store("code");
    if (chown(file_of(folder, "code", ".pirls"), geteuid() + 1, (gid_t)-1) != 0) {
        skip("only root can give a file away");
        return;
    }
    ck_assert(!holds("code"));
    store("code");
    ck_assert(holds("code"));
    ck_assert(chown(folder, geteuid() + 1, (gid_t)-1) == 0 && !holds("code"));
}

TEST(an_unwritable_cache_costs_only_a_miss) {
    char *folder = fresh_cache();
    store("old");
    ck_assert(chmod(folder, 0500) == 0);
    store("new");
    ck_assert(holds("old") && holds("new") == (access(folder, W_OK) == 0)); /* root may write */
    ck_assert(chmod(folder, 0700) == 0);
    char *under_a_file = join(plant(join(folder, "file"), 0, 0), "cache");
    ASSERT_OK(pirls_context_set_cache(context, under_a_file, &error));
    store("new");
    ck_assert(!holds("new"));
}

TEST(eviction_takes_the_least_recently_used_of_its_own) {
    char *folder = fresh_cache();
    const off_t large = (off_t)PIRLS_CACHE_LIMIT / 5 * 2;
    store("used");
    plant(file_of(folder, "used", ".pirls"), PIRLS_CACHE_HEADER + 4, 400);
    char *oldest = plant(file_of(folder, "a", ".pirls"), large, 300);
    char *stale = plant(file_of(folder, "b", ".pirls-draft-1-0"), 10, 90000);
    char *kept[] = {plant(file_of(folder, "b", ".pirls"), large, 200),
                    plant(file_of(folder, "c", ".pirls"), large, 100),
                    plant(file_of(folder, "c", ".pirls-draft-1-0"), 10, 5),
                    plant(file_of(folder, "d", ".pirls.mine"), large, 90000),
                    plant(join(folder, "thesis.pirls"), large, 90000)};
    ck_assert(holds("used"));
    store("new");
    ck_assert(holds("used") && holds("new") && !exists(oldest) && !exists(stale));
    for (int k = 0; k < 5; k++) ck_assert_msg(exists(kept[k]), "%s is gone", kept[k]);
}

/* Once it has stored, a racer must always find some writer's whole entry. */
static bool race(int writer) {
    static char bytes[1 << 15];
    const char *name = "contested";
    pirls_digest key = pirls_cache_key(&name, 1);
    memset(bytes, writer, sizeof bytes);
    for (int round = 0; round < 25; round++) {
        pirls_cache_store(context, &key, bytes, sizeof bytes / (size_t)writer);
        size_t size = 0;
        unsigned char *found = pirls_cache_load(context, &key, &size);
        bool whole =
            found && size == sizeof bytes / found[0] && !memcmp(found, found + 1, size - 1);
        pirls_free(found);
        if (!whole) return false;
    }
    return true;
}

TEST(racing_processes_see_whole_entries) {
    char *folder = join(fresh_cache(), "not/yet/made");
    ASSERT_OK(pirls_context_set_cache(context, folder, &error));
    pid_t racers[4];
    for (int k = 0; k < 4; k++) {
        racers[k] = fork();
        if (racers[k] == 0) _exit(race(k + 1) ? 0 : 1);
        ck_assert(racers[k] > 0);
    }
    for (int k = 0; k < 4; k++) {
        int status = -1;
        ck_assert(waitpid(racers[k], &status, 0) == racers[k] && status == 0);
    }
    ck_assert_uint_eq(count_files(folder), 1);
}

static void die(int signal) {
    (void)signal;
    (void)raise(SIGKILL);
}

/* A limit on the size of files stops the writer at a chosen byte: it is killed, or told no. */
TEST_IN(a_writer_that_is_cut_short_leaves_the_old_entry, PART_COMMON, 6) {
    static const rlim_t limits[] = {0, PIRLS_CACHE_HEADER, PIRLS_CACHE_HEADER + 5};
    const char *folder = fresh_cache(), *name = "code";
    bool killed = _i % 2;
    store(name);
    pid_t writer = fork();
    if (writer == 0) {
        pirls_digest key = pirls_cache_key(&name, 1);
        (void)signal(SIGXFSZ, killed ? die : SIG_IGN);
        (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){limits[_i / 2], limits[_i / 2]});
        pirls_cache_store(context, &key, "longer code", 11);
        _exit(0);
    }
    int status = -1;
    ck_assert(writer > 0 && waitpid(writer, &status, 0) == writer);
    ck_assert(killed ? WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL : status == 0);
    ck_assert(holds(name));
    ck_assert_uint_eq(count_files(folder), 1 + killed);
    store(name);
    store("other");
    ck_assert(holds(name) && holds("other"));
}
