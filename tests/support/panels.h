/* Counts observed on units over the years, and designs made from them. */
#ifndef PIRLS_TEST_PANELS_H
#define PIRLS_TEST_PANELS_H

#include "support/mixes.h"

/* Three factors and some numbers, each named by a letter.
 *
 *   g   the unit          s   its state, of four units          h   one of five, at random
 *   y   a whole year      q   its square                        c   its cube
 *   t   a timestamp within a few days          w   a number almost constant within a unit
 *   x   a normal          z   another          n   nearly x + z
 *   a   a number that is constant within a unit
 */
typedef struct panel {
    int64_t rows, units;
    int32_t *codes[3];
    double *numbers['z' - 'a' + 1];
    double *counts;
} panel;

/* With `lone`, the first unit has one row. It lasts until the test ends. */
panel make_panel(int64_t rows, int64_t units, bool lone);

/* Terms are separated by spaces: 1, a number, a factor, or a factor and then a number. A capital
 * keeps the factor's first level. A term with a factor may end in ' to have its own copy of the
 * codes, or in - or | to be stored as CSR or CSC. The design is of `rows` rows from `first` on. */
mix panel_design(const panel *all, const char *terms, int64_t first, int64_t rows);

#endif
