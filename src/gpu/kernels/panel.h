/* A panel on the device, as both the host and the kernels see it. pass/panel.h has its terms. */
#ifndef PIRLS_GPU_KERNELS_PANEL_H
#define PIRLS_GPU_KERNELS_PANEL_H

#ifndef __CUDACC__
#include "gpu/kernels/arguments.h"
#endif

enum {
    PIRLS_PANEL_LANES = 4,   /* PIRLS_QUAD */
    PIRLS_PANEL_PIECE = 512, /* the entries of a list that one warp adds up */
    PIRLS_PANEL_MATED = 3    /* the most other factors whose lists have each other's codes */
};

/* The sums of a level in a pass: a block of pulls, and then these, of which a group has the first.
 * A row's record has its terms of them. */
enum {
    PIRLS_PANEL_WEIGHT = PIRLS_PANEL_LANES,
    PIRLS_PANEL_GRADIENT,
    PIRLS_PANEL_SIZE,
    PIRLS_PANEL_REDUCED,
    PIRLS_PANEL_REST_SUMS
};
enum { PIRLS_PANEL_GROUP_SUMS = PIRLS_PANEL_WEIGHT + 1 };

enum { PIRLS_PANEL_STATES = 3 }; /* of a row of positive weight */

/* Entries in the order of their levels. */
typedef struct pirls_panel_list {
    unsigned *keys;    /* each entry's level */
    long long *starts; /* each level's first entry, and the end */
    long long count, levels;
} pirls_panel_list;

/* What the absorbed factors alone decide. The rows are the entries of `groups`. Each has an entry
 * in `rest` for each of the others. */
typedef struct pirls_panel_layout {
    pirls_panel_list groups, rest;
    long long others, plain; /* the terms of the rest, and the first ones, which have no slopes */
    unsigned *order, *codes;
    unsigned *entry_rows, *entry_groups;
    unsigned *mates; /* if they are few and plain: an entry's levels in the rest of them */
} pirls_panel_layout;

typedef struct pirls_panel_view {
    pirls_panel_layout layout;
    long long q, leading; /* of `x` and `z` */
    double *x, *z, *y, *wp, *offset, *values;
    double *w, *entry_w, *g, *records;
    double *transform, *centres, *pulls, *means, *reduced; /* as in pirls_panel_sums */
    double *gradient, *diagonal;                           /* of the levels */
    double *sums;          /* of the levels of a list, while they are needed */
    double *heads;         /* each piece's sums of a level that began before it */
    unsigned char *states; /* by row: 0 if it does not count, and else 1 << (its side + 1) */
    unsigned char *marks;  /* by level */
} pirls_panel_view;

/* ---- The argument of each kernel ---- */

/* For the kernels that make a layout. `cells` has one factor's levels, in the order in which its
 * rows are to be sorted. */
typedef struct pirls_panel_sort_args {
    pirls_panel_layout layout;
    pirls_gpu_array codes;
    const unsigned *order; /* NULL for the design's own */
    unsigned *cells;
    double *unsorted; /* becomes 1 if they do not rise */
    long long first_code, other, first_level;
} pirls_panel_sort_args;

/* Row i of the panel gets `scale` times value order[i] * step. */
typedef struct pirls_panel_place_args {
    pirls_gpu_array values;
    const unsigned *order;
    double *out;
    double *unclean; /* becomes 1 if a value is not finite */
    long long rows, step;
    double scale;
} pirls_panel_place_args;

/* The marks of a column, of a factor, or of their product. */
typedef struct pirls_panel_mark_args {
    const double *values;
    const unsigned *codes, *order;
    double *parts;
    long long rows, first_level;
} pirls_panel_mark_args;

/* Completes the sums of the levels that go on past a piece, and clears those with no entries. */
typedef struct pirls_panel_finish_args {
    pirls_panel_list list;
    double *sums;
    const double *heads;
    long long width;
} pirls_panel_finish_args;

/* One block of a request for sums. */
typedef struct pirls_panel_sums_args {
    pirls_panel_view view;
    double *parts;
    const double *safe; /* if given, these or their `part` replace weights that are not positive */
    double part, damping;
    long long block, turned; /* the transform is not the identity */
} pirls_panel_sums_args;

/* out = A v, for a linear map A. */
typedef struct pirls_panel_map_args {
    pirls_panel_view view;
    const double *v;
    double *out;
    pirls_gpu_span span; /* for eta */
} pirls_panel_map_args;

/* pirls_panel_complete, once `out` has the groups' weighted means of D v. */
typedef struct pirls_panel_step_args {
    pirls_panel_view view;
    const double *slopes;
    double *out, *parts;
    long long moves, closed;
} pirls_panel_step_args;

/* A pirls_lost_row. */
typedef struct pirls_panel_lost {
    long long row, group, number;
    double y, wp, limit;
} pirls_panel_lost;

/* The kernels of panel_scans.cu, each of which uses a few members. */
typedef struct pirls_panel_scan_args {
    pirls_panel_view view;
    pirls_panel_lost *lost;
    long long count; /* of those */
    const double *v;
    double *out, *parts;
    unsigned *cells;
    double bound;
    int sides[2]; /* of a response of 0, and of 1 */
    long long of_rest, singles, restored;
} pirls_panel_scan_args;

typedef struct pirls_panel_unite_args {
    pirls_panel_view view;
    int *parents, *roots;
    double *parts;
    long long classes; /* and not components */
} pirls_panel_unite_args;

/* Each vector has `count` values, in quads. */
typedef struct pirls_panel_solver_args {
    double *r, *x, *direction, *image, *parts;
    const double *diagonal, *reduced;
    long long count;
    double times[PIRLS_PANEL_LANES];
} pirls_panel_solver_args;

#endif
