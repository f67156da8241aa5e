#include "cpu/cost.h"

#include "base/team.h"
#include "base/widest.h"
#include "cpu/sweep.h"
#include "jit/module.h"
#include <float.h>

static const double ROW = 0.5e-9;
static const double BYTE = 0.08e-9, WIDEN = 0.6e-9; /* the slower of these two sets the pace */
static const double PRODUCT = 0.048e-9;             /* in the Gram kernel */
/* The part of that which singles save, the price of making one, and the least gain worth the risk
 * of a pass more. */
static const double SINGLES_SAVE = 0.45, NARROW = 0.2e-9, WORTHWHILE = 1.15;
static const double LOOKUP = 0.4e-9, FACTOR = 1.6e-9, ENTRY = 5e-9;
static const double CURSOR = 80e-9;    /* a CSC column, in a tile where it has an entry */
static const double GRAM_ENTRY = 3e-9; /* cleared, added and written out, once a pass */
/* A row's record for a factor apart: sorting it, each of its values, and each cache line of a table
 * that is larger than the cache. */
static const double RECORD = 5e-9, VALUE = 0.35e-9, MISS = 12e-9;
/* Each of the sums of its cells: cleared, and read twice to be eliminated. */
static const double CELL_ENTRY = 1.2e-9;
/* Bytes a second, shared by all the cores. */
static const double MEMORY_RATE = 100e9;
/* What each further thread slows the rest by, since many are the two halves of one core. */
static const double CROWDING = 0.04;

static double scattered(const pirls_lineup *lineup) {
    return lineup->factor_count + lineup->row_entries;
}

/* Scattered updates slow down as the tables outgrow each cache. */
static double update_seconds(const pirls_lineup *lineup) {
    return lineup->tables_length < 1 << 17   ? 0.5e-9
           : lineup->tables_length < 1 << 21 ? 4e-9
                                             : 10e-9;
}

double pirls_cpu_gradient_seconds(const pirls_lineup *lineup) {
    double cursors = fmin(lineup->row_entries, (double)lineup->searched_columns / PIRLS_TILE_ROWS);
    return ROW + fmax(BYTE * lineup->row_bytes, WIDEN * lineup->dense) +
           3 * PRODUCT * lineup->dense + FACTOR * lineup->factor_count +
           ENTRY * lineup->row_entries + CURSOR * cursors;
}

double pirls_cpu_gram_seconds(const pirls_lineup *lineup) {
    double dense = lineup->dense, others = scattered(lineup);
    return PRODUCT * dense * (dense + 1) / 2 +
           others * (LOOKUP * dense / 2 + update_seconds(lineup) * others / 2);
}

double pirls_cpu_product_seconds(const pirls_lineup *lineup, int dense, bool cells) {
    return PRODUCT * dense + (cells ? LOOKUP * scattered(lineup) : 0);
}

double pirls_cpu_triangle_seconds(const pirls_lineup *lineup) {
    return lineup->columns * pirls_cpu_product_seconds(lineup, lineup->dense, true);
}

double pirls_cpu_level_seconds(const pirls_lineup *others, int64_t width, bool products) {
    double values = products ? others->dense + 4 * scattered(others) : 0;
    double lines = products ? 1 + others->dense / 8.0 + scattered(others) : 1;
    double table = (double)width * (products ? others->columns + PIRLS_CELL_PRODUCTS : 1);
    return RECORD + VALUE * values + MISS * lines * fmin(table / (1 << 22), 1);
}

/* The product of two numbers of single precision is exact in a double, so the ratio of the two pass
 * costs is the same to the bit whatever `share` is. */
pirls_cost pirls_cpu_cost(const pirls_problem *problem) {
    const pirls_family *family = problem->family;
    const pirls_block *apart = problem->eliminates ? pirls_data_widest(problem->data) : NULL;
    pirls_lineup lineup = pirls_lineup_measure(problem->data, apart);
    double rows = (double)problem->data->rows,
           entries = (double)lineup.columns * lineup.columns / 2;
    double gradient =
        rows * (pirls_cpu_gradient_seconds(&lineup) + (family ? pirls_host_row_cost(family) : 0));
    double gram = gradient + rows * pirls_cpu_gram_seconds(&lineup) + GRAM_ENTRY * entries;
    double factor = 0, dense = lineup.dense;
    double rough = gram - rows * dense * (SINGLES_SAVE * PRODUCT * (dense + 1) / 2 - NARROW);
    if (apart || WORTHWHILE * rough > gram) rough = 0;
    if (apart) {
        factor = (double)apart->width * (CELL_ENTRY * lineup.columns + PRODUCT * entries);
        gradient += rows * pirls_cpu_level_seconds(&lineup, apart->width, false);
        gram += rows * pirls_cpu_level_seconds(&lineup, apart->width, true);
    }
    double threads = pirls_team_threads(problem->context, gram);
    double share = (float)fmax((1 + fmin(CROWDING * (threads - 1), 1)) / threads,
                               rows * lineup.row_bytes / MEMORY_RATE / gram);
    return (pirls_cost){.setup = family ? pirls_host_setup_cost(family) : 0,
                        .gram_pass = share * pirls_cost_round(gram),
                        .gradient_pass = share * pirls_cost_round(gradient),
                        .factor = share * pirls_cost_round(factor),
                        .rough_pass = share * pirls_cost_round(rough),
                        .rounding = FLT_EPSILON / 4};
}
