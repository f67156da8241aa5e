#include "cpu/turn.h"

#include <string.h>
#include <sys/param.h>

#include "cpu/cost.h"

enum { GIVES = 1, GAINS = 2 };

/* A turn, with its arrays while they are written. */
typedef struct draft {
    const pirls_lineup *lineup;
    pirls_turn *turn;
    pirls_split split;
    double *coefficients;
    pirls_lineup_part *parts;
    int *column, *order, *home, *reach, *needs_cells, *centres, *place, *roles;
} draft;

static int64_t length_of(const pirls_lineup *lineup) { return lineup->dense + lineup->cells; }
static int64_t fours(int count) { return (count + 3LL) / 4 * 4; }

static bool carve(draft *d, pirls_buffer *storage) {
    int64_t p = d->lineup->columns, length = length_of(d->lineup), filled = fours(d->turn->filled);
    int64_t factors = d->lineup->factor_count, integers = length + 2 * p + 5 * filled + factors + 1;
    size_t bytes =
        filled * length * sizeof(double) + factors * sizeof *d->parts + integers * sizeof(int);
    if (!pirls_buffer_reserve(storage, 1, bytes)) return false;
    d->coefficients = memset(storage->memory, 0, bytes);
    d->parts = (pirls_lineup_part *)(d->coefficients + filled * length);
    d->column = (int *)(d->parts + factors);
    d->order = d->column + length + filled;
    d->place = d->order + p;
    d->home = d->place + p;
    d->reach = d->home + filled;
    d->needs_cells = d->reach + filled;
    d->centres = d->needs_cells + filled;
    d->roles = d->centres + filled;
    return true;
}

static void place_columns(const draft *d) {
    const pirls_lineup *lineup = d->lineup;
    for (int k = 0, f = 0; k < length_of(lineup); k++) {
        int j = lineup->column[k], cell = k - lineup->dense;
        f += j < 0; /* each factor ends with a spare cell */
        if (j < 0) continue;
        d->order[j] = k;
        if (cell < 0) continue;
        d->place[j] = f < lineup->factor_count ? f : -1 - cell;
        if (pirls_transform_changes(&d->split.gains, j)) d->roles[f] |= GIVES;
    }
    for (int64_t k = 0; k < pirls_transform_size(&d->split.gains); k++) {
        int place = d->place[d->split.gains.sources[k].column];
        d->roles[place < 0 ? lineup->factor_count : place] |= GAINS;
    }
}

static void fill_columns(const draft *d, const pirls_transform *transform) {
    const pirls_lineup *lineup = d->lineup;
    pirls_lineup *turned = &d->turn->lineup;
    memcpy(d->column, lineup->column, lineup->dense * sizeof(int));
    const pirls_elimination *eliminated = d->turn->eliminated;
    for (int j = 0, k = 0, next = 0; j < lineup->columns; j++) {
        if (!d->split.filled[j]) continue;
        d->centres[k] = next < eliminated->centred && eliminated->columns[next] == j ? next++ : -1;
        double *own = d->coefficients + k * length_of(lineup);
        own[d->order[j]] = 1;
        PIRLS_EACH_SOURCE (source, transform, j) own[d->order[source->column]] = source->value;
        for (int at = 0; at < length_of(lineup); at++) {
            if (own[at] != 0 && at < lineup->dense) d->reach[k] = at + 1;
            d->needs_cells[k] |= own[at] != 0 && at >= lineup->dense;
        }
        d->home[k] = d->order[j] < lineup->dense ? d->order[j] : turned->dense++;
        if (d->home[k] == lineup->intercept) turned->intercept = -1;
        d->turn->row_seconds += pirls_cpu_product_seconds(lineup, d->reach[k], d->needs_cells[k]);
        d->column[d->home[k++]] = j;
    }
    for (int cell = 0; cell < lineup->cells; cell++) {
        int j = lineup->column[lineup->dense + cell];
        d->column[turned->dense + cell] = j < 0 || d->split.filled[j] ? -1 : j;
    }
    turned->column = d->column;
}

/* A factor that gains has a number, whether or not it had one before. */
static void number_factors(const draft *d) {
    pirls_lineup *turned = &d->turn->lineup;
    for (int f = 0; f < turned->factor_count; f++) {
        d->parts[f] = d->lineup->factor_parts[f];
        d->parts[f].own_diagonal |= turned->intercept < 0 || d->roles[f] & GAINS;
        if (d->roles[f] & GAINS) turned->plain_count = MIN(turned->plain_count, f);
    }
    turned->factor_parts = d->parts;
}

static int64_t scratch_columns(const pirls_turn *turn) {
    return fours(turn->filled) + turn->lineup.factor_count;
}

static int64_t scratch_entries(const pirls_turn *turn) {
    const pirls_lineup *lineup = &turn->lineup;
    if (!(turn->roles[lineup->factor_count] & GAINS)) return 0;
    return MIN(lineup->entries, (int64_t)PIRLS_TILE_ROWS * (lineup->cells - lineup->factor_cells));
}

bool pirls_turn_make(pirls_context *context, const pirls_data *data, const pirls_lineup *lineup,
                     const pirls_transform *transform, const pirls_elimination *eliminated,
                     pirls_buffer storage[2], pirls_turn *turn) {
    draft d = {.lineup = lineup, .turn = turn};
    bool *dense = pirls_buffer_reserve(storage, lineup->columns, sizeof *dense);
    if (!dense) return false;
    memset(dense, 0, lineup->columns * sizeof *dense);
    for (int k = 0; k < lineup->dense; k++) dense[lineup->column[k]] = true;
    if (!pirls_split_make(context, data, transform, eliminated, dense, storage + 1, &d.split))
        return false;
    *turn = (pirls_turn){.lineup = *lineup, .gains = d.split.gains, .eliminated = eliminated};
    for (int j = 0; j < lineup->columns; j++) turn->filled += d.split.filled[j];
    if (!carve(&d, storage)) return false;
    place_columns(&d);
    fill_columns(&d, &d.split.transform);
    number_factors(&d);
    turn->home = d.home, turn->coefficients = d.coefficients;
    turn->reach = d.reach, turn->needs_cells = d.needs_cells;
    turn->centres = d.centres, turn->place = d.place, turn->roles = d.roles;
    turn->scratch =
        (scratch_columns(turn) * PIRLS_MAX_PITCH + scratch_entries(turn)) * sizeof(double) +
        (turn->lineup.dense + lineup->factor_count) * sizeof(double *);
    return true;
}

static void centre(const pirls_elimination *eliminated, int which, const pirls_tile *tile,
                   double *column) {
    const uint32_t *cell = pirls_tile_apart(tile);
    const double *value = pirls_tile_apart_value(tile), *centres = eliminated->centres + which;
    for (int i = 0; i < tile->count; i++)
        column[i] -= (value ? value[i] : 1) * centres[cell[i] * eliminated->centred];
}

static void fill_tile(const pirls_turn *turn, pirls_tile *tile, double *out, const double **x) {
    int64_t length = length_of(tile->lineup);
    memcpy((void *)x, (const void *)tile->x, tile->lineup->dense * sizeof *x);
    for (int k = 0; k < turn->filled; k++, out += tile->pitch) {
        const double *coefficients = turn->coefficients + k * length;
        if (k % 4 == 0) {
            const int *four = turn->reach + k;
            pirls_ahead_turn(&tile->ahead, 8);
            tile->kernels->combine_four(tile->x, coefficients, (int)length,
                                        MAX(MAX(four[0], four[1]), MAX(four[2], four[3])),
                                        tile->rows, out, tile->pitch);
        }
        if (turn->needs_cells[k]) pirls_tile_add_cells(tile, coefficients, out);
        if (turn->centres[k] >= 0) centre(turn->eliminated, turn->centres[k], tile, out);
        x[turn->home[k]] = out;
    }
}

/* Passes on an entry of row i to the columns that gain from it. The row has an entry of each. */
static inline void give(const pirls_turn *turn, const pirls_tile *tile, int i, uint32_t cell,
                        double value, double *numbers, double *values) {
    int column = tile->lineup->column[tile->lineup->dense + cell];
    if (column < 0) return;
    PIRLS_EACH_SOURCE (gain, &turn->gains, column) {
        int64_t place = turn->place[gain->column];
        if (place >= 0) {
            numbers[place * tile->pitch + i] += gain->value * value;
            continue;
        }
        for (int k = tile->entries.start[i]; k < tile->entries.start[i + 1]; k++)
            if (tile->entries.cell[k] == -1 - place) values[k] += gain->value * value;
    }
}

static void give_all(const pirls_turn *turn, const pirls_tile *tile, double *numbers,
                     double *values) {
    const pirls_entries *entries = &tile->entries;
    int factors = tile->lineup->factor_count;
    for (int f = 0; f < factors; f++)
        for (int i = 0; turn->roles[f] & GIVES && i < tile->count; i++)
            give(turn, tile, i, tile->cell[f][i], tile->number[f] ? tile->number[f][i] : 1, numbers,
                 values);
    for (int i = 0; turn->roles[factors] & GIVES && i < tile->count; i++)
        for (int k = entries->start[i]; k < entries->start[i + 1]; k++)
            give(turn, tile, i, entries->cell[k], entries->value[k], numbers, values);
}

pirls_tile pirls_turn_tile(const pirls_turn *turn, pirls_tile *tile, void *scratch) {
    int factors = turn->lineup.factor_count;
    double *columns = scratch, *numbers = columns + fours(turn->filled) * tile->pitch;
    double *values = columns + scratch_columns(turn) * tile->pitch;
    const double **x = (const double **)(values + scratch_entries(turn));
    fill_tile(turn, tile, columns, x);
    pirls_tile turned = *tile;
    turned.lineup = &turn->lineup;
    turned.x = x;
    turned.number = x + turn->lineup.dense;
    for (int64_t f = 0; f < factors; f++) {
        const double *own = turned.number[f] = tile->number[f];
        if (turn->roles[f] & GAINS)
            turned.number[f] = memcpy(numbers + f * tile->pitch, own ? own : tile->ones,
                                      tile->rows * sizeof *numbers);
    }
    if (turn->roles[factors] & GAINS)
        turned.entries.value =
            memcpy(values, tile->entries.value, tile->entries.start[tile->count] * sizeof *values);
    give_all(turn, tile, numbers, values);
    return turned;
}
