#include "systems/net/rows.h"

#include <sys/param.h>

#include "base/team.h"

/* A chunk has its own sums, so it takes this many entries for each column. */
enum { ENTRIES_A_SUM = 32, LEAST_ENTRIES = 1 << 15, MOST_CHUNKS = 256 };

typedef struct product {
    const pirls_compressed *x;
    const double *w, *v;
    int64_t chunks;
} product;

static inline __attribute__((always_inline)) void add_rows(const product *p, int64_t chunk,
                                                           const double *values, double *out) {
    const pirls_compressed x = *p->x;
    const double *v = p->v;
    for (int64_t i = x.lines * chunk / p->chunks; i < x.lines * (chunk + 1) / p->chunks; i++) {
        int64_t k = x.starts[i], end = x.starts[i + 1];
        double sum[4] = {0};
        for (; k + 4 <= end; k += 4)
#pragma GCC unroll 4
            for (int m = 0; m < 4; m++)
                sum[m] += (values ? values[k + m] : 1) * v[x.indices[k + m]];
        for (; k < end; k++) sum[0] += (values ? values[k] : 1) * v[x.indices[k]];
        double times = p->w[i] * ((sum[0] + sum[2]) + (sum[1] + sum[3]));
#pragma GCC unroll 4
        for (k = x.starts[i]; k < end; k++) out[x.indices[k]] += (values ? values[k] : 1) * times;
    }
}

static void run_chunk(const void *argument, int64_t chunk, void *scratch, pirls_partial *partial) {
    (void)scratch;
    const product *p = argument;
    if (p->x->values)
        add_rows(p, chunk, p->x->values, partial->sum);
    else
        add_rows(p, chunk, NULL, partial->sum);
}

const double *pirls_rows_multiply(pirls_context *context, const pirls_compressed *x,
                                  int64_t columns, const double *w, const double *v) {
    int64_t entries = x->starts[x->lines];
    int64_t chunks = MIN(entries / MAX(ENTRIES_A_SUM * columns, LEAST_ENTRIES) + 1, MOST_CHUNKS);
    const pirls_job job = {.chunks = chunks,
                           .sums = columns,
                           .threads = pirls_team_threads(context, 1.5e-9 * (double)entries),
                           .run = run_chunk,
                           .argument = &(product){x, w, v, chunks}};
    const pirls_partial *total = NULL;
    pirls_pool *pool = pirls_team_pool(context);
    return pool && pirls_pool_run(pool, &job, &total, NULL) == PIRLS_OK ? total->sum : NULL;
}
