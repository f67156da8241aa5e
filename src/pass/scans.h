/* Work on a panel that a backend does where the rows are, to spare showing them. The host does the
 * same for itself when there is no such table, or an entry declines. Only rows of positive weight
 * count, and arrays have a value a level. */
#ifndef PIRLS_SCANS_H
#define PIRLS_SCANS_H

#include "pass/panel.h"

/* A row that has been given a weight of zero. */
typedef struct pirls_lost_row {
    int64_t row, group;  /* in the panel */
    int64_t number;      /* in the design */
    double y, wp, limit; /* with the weight that it had, and its deviance in the limit */
} pirls_lost_row;

struct pirls_panel_scans {
    /* For fit/absorbed/limits.h. The rows get the `sides` of a response of 0 and of 1. It declines
     * if any other response is below 0, or `top` or more. */
    pirls_status (*take_sides)(const pirls_panel *panel, const int8_t sides[2], double top,
                               bool *done, pirls_error *error);
    /* A level whose rows all have the side -1 gets 1, for the side 1 it gets 4, and otherwise 0. */
    pirls_status (*find_pure)(const pirls_panel *panel, uint8_t *marks, pirls_error *error);
    /* Takes the weight of those levels' rows, and adds them in order to the `count` in `rows`,
     * without their limits. This and the next are for a response that has not been shown. */
    pirls_status (*lose_pure)(const pirls_panel *panel, pirls_buffer *rows, int64_t *count,
                              pirls_error *error);
    /* Gives lost rows their weights back, or takes those away again. */
    pirls_status (*weigh)(const pirls_panel *panel, const pirls_lost_row *rows, int64_t count,
                          bool restored, pirls_error *error);
    /* x v for each of some lost rows. */
    pirls_status (*slopes)(const pirls_panel *panel, const pirls_lost_row *rows, int64_t count,
                           const double *v, double *out, pirls_error *error);
    /* Whether no row with a side has a w of at most `bound`, plus 1e-12 of its wp and of its
     * group's diagonal. */
    pirls_status (*none_light)(const pirls_panel *panel, double bound, bool *none,
                               pirls_error *error);

    /* For fit/absorbed/structure.h. Writes for each level of the rest the least one of its
     * component, or of its class, or -1 if it has no rows. It declines classes that leave some
     * equation open. */
    pirls_status (*unite)(const pirls_panel *panel, bool classes, int32_t *roots, bool *done,
                          pirls_error *error);
    /* Writes for each group D v in its first row, or NaN if it has none. */
    pirls_status (*lead)(const pirls_panel *panel, const double *v, double *out,
                         pirls_error *error);
    /* As pirls_structure_singletons. It declines long chains of them. */
    pirls_status (*peel)(const pirls_panel *panel, int64_t *count, double *kept, bool *done,
                         pirls_error *error);
};

/* Conjugate gradients on S with the reduced diagonal for the preconditioner M, whose vectors stay
 * with the backend. Each output is a sum over the rest. */
struct pirls_panel_solver {
    /* From x = 0. The size is r'M^-1 r. */
    pirls_status (*start)(const pirls_panel *panel, const pirls_quad *r, pirls_quad *size,
                          pirls_error *error);
    /* The direction d becomes M^-1 r + turn d, and the curvature is d'S d. */
    pirls_status (*turn)(const pirls_panel *panel, const pirls_quad *turn, pirls_quad *curvature,
                         pirls_error *error);
    /* x gains length d. The terms are its squares times the whole diagonal. */
    pirls_status (*advance)(const pirls_panel *panel, const pirls_quad *length, pirls_quad *terms,
                            pirls_quad *size, pirls_error *error);
    pirls_status (*finish)(const pirls_panel *panel, pirls_quad *r, pirls_quad *x,
                           pirls_error *error);
};

#endif
