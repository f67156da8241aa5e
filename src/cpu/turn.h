/* The tiles of X T, in as nearly the form of those of X as the transform allows. */
#ifndef PIRLS_TURN_H
#define PIRLS_TURN_H

#include "cpu/sweep.h"
#include "pass/split.h"

typedef struct pirls_turn {
    /* That of X T. A filled cell has become a spare one, and a dense column after the others. */
    pirls_lineup lineup;
    pirls_transform gains;
    int filled;
    const int *home;            /* of each filled column, among the dense ones */
    const double *coefficients; /* of each, in the order of X's lineup; then zeros, to make fours */
    const int *reach;           /* of each: how many of X's dense columns it may need */
    const int *needs_cells;     /* of each */
    const int *centres;         /* of each: which of those of `eliminated` it loses, or -1 */
    const pirls_elimination *eliminated;
    const int *place; /* by column of the design: its factor, or else -1 less its sparse cell */
    const int *roles; /* by factor, and then for the sparse cells: whether they give and gain */
    size_t scratch;   /* bytes that turning a tile needs */
    double row_seconds;
} pirls_turn;

/* `lineup` is that of `data`. Centres need a sweep with their block apart, and may come without a
 * transform. The arrays go in the two buffers of `storage`. False if there is no memory. */
bool pirls_turn_make(pirls_context *context, const pirls_data *data, const pirls_lineup *lineup,
                     const pirls_transform *transform, const pirls_elimination *eliminated,
                     pirls_buffer storage[2], pirls_turn *turn);

/* The tile must have all its dense columns in `x`. */
pirls_tile pirls_turn_tile(const pirls_turn *turn, pirls_tile *tile, void *scratch);

#endif
