#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include "base/threads.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pirls.h"

enum { LINE = 1024 };

/* Number `index` on the first line of a file; 0 for "max" and for a file that is missing. */
static double read_number(const char *folder, const char *name, int index) {
    char text[2 * LINE], *next = text;
    if (snprintf(text, sizeof text, "%s/%s", folder, name) >= (int)sizeof text) return 0;
    FILE *file = fopen(text, "re");
    if (!file) return 0;
    if (!fgets(text, sizeof text, file)) text[0] = '\0';
    (void)fclose(file);
    long long number = 0;
    for (int k = 0; k <= index; k++) number = strtoll(next, &next, 10);
    return (double)number;
}

static double folder_quota(const char *folder, bool unified) {
    double quota = read_number(folder, unified ? "cpu.max" : "cpu.cfs_quota_us", 0);
    if (quota <= 0) return INFINITY;
    return quota / read_number(folder, unified ? "cpu.max" : "cpu.cfs_period_us", unified);
}

/* A container may see its own cgroup as the mount's root, which this walk also reaches. */
static double path_quota(const char *root, char *path, bool unified) {
    double quota = INFINITY;
    for (char *end = path + strcspn(path, "\n"); end; end = strrchr(path, '/')) {
        char folder[2 * LINE];
        *end = '\0';
        (void)snprintf(folder, sizeof folder, "%s%s%s", root, unified ? "" : "/cpu", path);
        quota = fmin(quota, folder_quota(folder, unified));
    }
    return quota;
}

static bool lists_cpu(char *controllers) {
    char *rest = NULL;
    for (char *name = strtok_r(controllers, ",", &rest); name; name = strtok_r(NULL, ",", &rest))
        if (strcmp(name, "cpu") == 0) return true;
    return false;
}

/* Lines read "id:controllers:path", with no controllers under cgroup v2. */
double pirls_cgroup_quota(const char *membership, const char *root) {
    double quota = INFINITY;
    FILE *file = fopen(membership, "re");
    if (!file) return quota;
    for (char line[LINE]; fgets(line, sizeof line, file);) {
        char *controllers = strchr(line, ':');
        char *path = controllers ? strchr(++controllers, ':') : NULL;
        if (!path) continue;
        *path++ = '\0';
        bool unified = *controllers == '\0';
        if (unified || lists_cpu(controllers)) quota = fmin(quota, path_quota(root, path, unified));
    }
    (void)fclose(file);
    return quota;
}

static double own_quota;

static void read_own_quota(void) {
    own_quota = pirls_cgroup_quota("/proc/self/cgroup", "/sys/fs/cgroup");
}

static long usable_cores(void) {
#ifdef __linux__
    cpu_set_t mask;
    if (sched_getaffinity(0, sizeof mask, &mask) == 0) return CPU_COUNT(&mask);
#endif
    return sysconf(_SC_NPROCESSORS_ONLN);
}

int pirls_threads_default(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *asked = getenv("PIRLS_THREADS");
    double count = asked ? (double)strtol(asked, NULL, 10) : 0;
    if (count < 1) {
        pthread_once(&once, read_own_quota);
        count = fmin((double)usable_cores(), ceil(own_quota));
    }
    return (int)fmin(fmax(count, 1), PIRLS_MAX_THREADS);
}
