/* The predictors of a joint design, as columns of a tile of its base.
 *
 * Each predictor is a part, whose places are its dense columns, then the columns that a transform
 * changes, and then its cells. The parts' places, one after another, are the arranged order. */
#ifndef PIRLS_CPU_JOINT_LAYOUT_H
#define PIRLS_CPU_JOINT_LAYOUT_H

#include "cpu/sweep.h"
#include "pass/terms.h"

/* A block of the lineup's cells, and the place of its first one. */
typedef struct pirls_cell_run {
    int factor; /* or -1 for a sparse block */
    uint32_t at, width, place;
} pirls_cell_run;

typedef struct pirls_joint_part {
    int first, width; /* in the arranged order */
    int plain, dense; /* its dense columns, without and with the changed ones */
    int alike;        /* the first part that has the same columns */
    const int *x;     /* of each plain one: its index in the tile, or -1 for ones */
    int run_count;
    const pirls_cell_run *runs;
    int64_t entries; /* the most that a tile can have */
    bool single;     /* each row has exactly one */
    double *changes; /* for each changed column, its multiples of the places */
} pirls_joint_part;

typedef struct pirls_joint_layout {
    const pirls_joint *joint;
    const pirls_lineup *lineup;
    const pirls_likelihood_traits *likelihood;
    int etas;
    int columns, width; /* coefficients, and places */
    pirls_joint_part *parts;
    int *place;     /* of each coefficient's own column */
    int *turned;    /* of the column that it has after the transform */
    size_t scratch; /* bytes for a pirls_joint_tile */
    pirls_buffer storage[2];
} pirls_joint_layout;

/* `lineup` is the base's, or NULL for the null model. `transform` may be NULL. False if there is no
 * memory. Free it either way. */
bool pirls_joint_lay_out(const pirls_data *data, const pirls_family *family,
                         const pirls_lineup *lineup, const pirls_transform *transform,
                         pirls_joint_layout *layout);
void pirls_joint_layout_free(pirls_joint_layout *layout);
void pirls_joint_arrange(const pirls_joint_layout *layout, const double *beta, double *arranged);

/* The number of etas, from this one on, that have the same columns. */
int pirls_joint_alike_run(const pirls_joint_layout *layout, int eta);

/* The columns behind one eta. Row i has the entries from start[i] to start[i + 1]. */
typedef struct pirls_joint_view {
    const pirls_joint_part *part;
    const double **x;
    int *start; /* NULL if the part has no cells */
    uint32_t *place;
    double *value;
} pirls_joint_view;

/* The arrays of `terms` are the tile's pitch apart, and its slopes are zero past the count. */
typedef struct pirls_joint_tile {
    const pirls_joint_layout *layout;
    pirls_tile *tile;
    pirls_joint_view *views; /* of each eta */
    pirls_terms terms;       /* without its code and stage */
    double *eta;             /* which `terms` reads */
    const double **offsets;  /* of each eta, or NULL */
    void *rest;              /* of the tile's scratch */
} pirls_joint_tile;

/* Takes in hand a tile of a sweep that `rereads`. */
pirls_joint_tile pirls_joint_load(const pirls_joint_layout *layout, pirls_tile *tile);
/* Every eta for the arranged coefficients, with the offsets if asked. */
void pirls_joint_product(const pirls_joint_tile *in, const double *arranged, bool offsets,
                         double *out);
/* As pirls_terms_weight, with zeros past the count. */
bool pirls_joint_weight(const pirls_joint_tile *in, int j, int k, double *w);

#endif
