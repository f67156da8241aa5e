/* How many threads to use when the caller has not said. */
#ifndef PIRLS_THREADS_H
#define PIRLS_THREADS_H

/* PIRLS_THREADS if that is a positive number; otherwise the cores of the affinity mask, or the
 * cgroup's quota if that is less. At most PIRLS_MAX_THREADS. */
int pirls_threads_default(void);

/* The tightest CPU quota, in cores, on the cgroups listed in the file `membership` and on their
 * ancestors, with the hierarchies mounted under `root`. Infinite if there is none. */
double pirls_cgroup_quota(const char *membership, const char *root);

#endif
