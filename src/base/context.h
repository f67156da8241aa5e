/* The context as backends see it. The core holds `lock` around every backend call. */
#ifndef PIRLS_CONTEXT_H
#define PIRLS_CONTEXT_H

#include "base/data.h"
#include "base/pool.h"

struct pirls_context {
    pthread_mutex_t lock;
    int64_t threads; /* 0 for the default */
    int64_t device;  /* the first of `devices` */
    int64_t devices[PIRLS_MAX_DEVICES], device_count;
    int64_t device_memory;                          /* 0 for what is free */
    char *cache_folder;                             /* NULL for the default, "" for none */
    pirls_attachment attached[PIRLS_BACKEND_SLOTS]; /* by pirls_backend */
    pirls_pool *pool;                               /* NULL until pirls_team_pool */
    bool eliminates_any;                            /* a factor however small, as tests ask */
    const struct pirls_backend_table *card;         /* for auto, in the GPU's place, likewise */
    double forgone;                                 /* towards starting it: see rows/choice.h */
    const pirls_mirror *const *mirrors;             /* the caller's */
    int64_t mirror_count;
    pirls_buffer workspace; /* the solver's */
};

/* Drops what was built from the settings: the threads, and each backend's state. */
void pirls_context_release(pirls_context *context);

#endif
