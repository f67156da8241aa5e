#include "rows/fitted.h"

#include "rows/inspect.h"
#include "simd/kernels.h"

typedef struct inner {
    pirls_visitor visit;
    void *state;
    double cut;
} inner;

/* False if the chunk's response, with `third` in place of its offset, needs a closer look. */
static bool is_clean(const pirls_chunk *chunk, const double *third) {
    double sums[PIRLS_SURVEY_SUMS] = {0};
    if (chunk->count != PIRLS_TILE_ROWS) return false;
    pirls_tile_kernels_for(pirls_isa_get())
        ->survey(chunk->y, chunk->wp, third, PIRLS_TILE_ROWS, sums);
    return sums[0] == 0;
}

static pirls_status visit(pirls_run *run, pirls_chunk *chunk, void *state) {
    const inner *own = state;
    if (!is_clean(chunk, chunk->eta)) {
        PIRLS_TRY(pirls_inspect_chunk(run, chunk, NULL));
        for (int64_t i = 0; i < chunk->count; i++) chunk->sum += !isfinite(chunk->product[0][i]);
    }
    const double *slope = chunk->product[PIRLS_PRODUCT_CUT];
    for (int64_t i = 0; slope && i < chunk->count; i++) {
        if (fabs(slope[i]) <= own->cut) continue;
        chunk->eta[i] = copysign(INFINITY, slope[i]);
        if (chunk->square) chunk->square[i] = NAN;
    }
    return own->visit(run, chunk, own->state);
}

pirls_status pirls_walk_fitted(pirls_run *run, pirls_walk walk, pirls_cut cut) {
    inner own = {walk.visit, walk.state, cut.size};
    walk.vectors[PIRLS_PRODUCT_CUT] = cut.direction;
    walk.visit = visit;
    walk.state = &own;
    pirls_status status = pirls_walk_run(run, &walk);
    if (status == PIRLS_ERROR_DATA || (status == PIRLS_OK && walk.sum > 0))
        PIRLS_TRY(pirls_inspect_design(run));
    return status;
}
