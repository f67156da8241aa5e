#include "systems/eliminated/levels.h"

#include <math.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "base/spread.h"
#include "base/team.h"
#include "simd/kernels.h"

enum { MOST_TASKS = 64, TILE = 128, PITCH = TILE + 8 };

/* What a product costs in the Gram kernel, beside one that is scattered. */
static const double TILED = 0.04;

/* Their triangles take no more memory than the cells do. */
static int tasks_for(int64_t count, int q) {
    return count == 0 ? 0 : (int)MAX(1, MIN(MOST_TASKS, count / MAX(q, 2 * TILE)));
}

/* A task's sums, then two counts, and its scratch. */
static int64_t sums_length(int q) { return pirls_packed_length(q) + 8; }

static int64_t room_length(int q) {
    return sums_length(q) + (PITCH + 8) * (int64_t)q + (int64_t)(PIRLS_PANEL + 1) * TILE;
}

int64_t pirls_levels_size(int64_t count, int q) {
    if (count == 0) return 0;
    return 2 * (count + 1) * (PIRLS_CELL_PRODUCTS + q) + count +
           tasks_for(count, q) * room_length(q);
}

void pirls_levels_init(pirls_levels *levels, int64_t first, int64_t count, int q,
                       pirls_context *context, double *memory) {
    *levels = (pirls_levels){.q = q, .context = context, .gain = 1};
    if (count == 0) return;
    levels->request = (pirls_elimination){.first = first, .width = count};
    levels->tasks = tasks_for(count, q);
    levels->cells = levels->latest = memory;
    levels->spare = pirls_levels_cell(levels, count + 1);
    levels->inverse = pirls_levels_cell(levels, 2 * (count + 1));
    levels->rooms = levels->inverse + count;
}

void pirls_levels_keep_factor(pirls_levels *levels) {
    if (levels->latest != levels->cells) return;
    levels->latest = levels->spare;
    levels->spare = levels->cells;
}

/* Work on the levels from `first` to `end`, with the members that it needs. */
typedef struct sweep sweep;
struct sweep {
    void (*work)(const sweep *s, int64_t first, int64_t end, double *room);
    const pirls_levels *levels;
    const double *own, *others;
    double *out, *variance;
    double times;
    const pirls_pivots *pivots;
};

static double *room_of(const pirls_levels *levels, int task) {
    return levels->rooms + task * room_length(levels->q);
}

static void run_task(void *argument, int task) {
    const sweep *s = argument;
    int64_t count = s->levels->request.width, tasks = s->levels->tasks;
    s->work(s, count * task / tasks, count * (task + 1) / tasks, room_of(s->levels, task));
}

/* `products` are those of a level, beyond reading its cell. */
static void run(sweep s, double products) {
    const pirls_levels *levels = s.levels;
    double seconds = 1e-9 * (double)levels->request.width * (4 + levels->q + 0.1 * products);
    if (levels->tasks > 0) pirls_team_run(levels->context, seconds, levels->tasks, run_task, &s);
}

/* y += alpha x, in fours that become vector code. */
static inline void add(int count, double alpha, const double *restrict x, double *restrict y) {
    int i = 0;
    for (; i + 4 <= count; i += 4)
        for (int k = 0; k < 4; k++) y[i + k] += alpha * x[i + k];
    for (; i < count; i++) y[i] += alpha * x[i];
}

static const double *products_of(const pirls_levels *levels, int64_t l) {
    return pirls_levels_cell(levels, l) + PIRLS_CELL_PRODUCTS;
}

static void add_rooms(const pirls_levels *levels, double factor, double *others) {
    for (int task = 0; task < levels->tasks; task++)
        add(levels->q, factor, room_of(levels, task), others);
}

/* NOLINTBEGIN(readability-non-const-parameter): tasks write through a sweep, or have no sums */
void pirls_levels_diagonal(const pirls_levels *levels, double *own) {
    if (levels->tasks == 0) return;
    pirls_spread_pick(levels->context, levels->request.width, levels->latest + PIRLS_CELL_DIAGONAL,
                      PIRLS_CELL_PRODUCTS + levels->q, own);
}

/* Counts the weak levels and the negative ones. */
static double invert_pivot(const sweep *s, int64_t l, double *counts) {
    const pirls_pivots *pivots = s->pivots;
    double pivot = pirls_levels_cell(s->levels, l)[PIRLS_CELL_DIAGONAL];
    if (pivots->brace) pivot += pivots->brace[l];
    if (pivots->lengths) pivots->lengths[l] = sqrt(fabs(pivot));
    if (pivots->dropped[l]) return 0;
    if (pivots->damping > 0) pivot += pivots->damping * pivots->metric[l];
    if (pivot > 1e-300 && isfinite(pivot)) return 1 / (pivot * (1 + pivots->shift));
    counts[0]++;
    counts[1] += pivot < 0;
    return 0;
}

/* A level of few rows meets few of another factor's, so its products are mostly zeros. */
static bool is_sparse(const pirls_levels *levels, int64_t first, int64_t end) {
    double pairs = 0, q = levels->q, most = TILED * q * q * (double)(end - first);
    for (int64_t l = first; l < end && pairs < most && q >= TILE; l++) {
        int entries = 0;
        for (int j = 0; j < levels->q; j++) entries += products_of(levels, l)[j] != 0;
        pairs += (double)entries * entries;
    }
    return q >= TILE && pairs < most;
}

static void scatter_square(const pirls_levels *levels, int64_t l, int *columns, double *packed) {
    const double *c = products_of(levels, l);
    int count = 0;
    for (int j = 0; j < levels->q && levels->inverse[l] != 0; j++)
        if (c[j] != 0) columns[count++] = j;
    for (int i = 0; i < count; i++) {
        double *line = packed + pirls_packed_index(levels->q, columns[i], columns[i]);
        double weighted = c[columns[i]] * levels->inverse[l];
        for (int k = i; k < count; k++)
            line[4 * (int64_t)(columns[k] - columns[i])] += weighted * c[columns[k]];
    }
}

static void multiply_square(const pirls_levels *levels, int64_t first, int count, double *scratch,
                            double *packed) {
    const pirls_tile_kernels *kernels = pirls_tile_kernels_for(pirls_isa_get());
    int64_t q = levels->q;
    int whole = count / PIRLS_TILE_STEP * PIRLS_TILE_STEP;
    int rows = whole < count ? whole + PIRLS_TILE_STEP : whole;
    double *weights = scratch, *panel = weights + TILE, *tile = panel + (int64_t)PIRLS_PANEL * TILE;
    const double **columns = (const double **)(tile + PITCH * q);
    const pirls_block cells = {.kind = PIRLS_BLOCK_MATRIX,
                               .width = q,
                               .values.values = products_of(levels, 0),
                               .scale = 1,
                               .layout = PIRLS_ROW_MAJOR,
                               .leading = PIRLS_CELL_PRODUCTS + q};
    pirls_ahead ahead = {0};
    kernels->transpose(&cells, first, whole, tile, PITCH, &ahead);
    for (int64_t j = 0; j < q; j++) {
        columns[j] = tile + j * PITCH;
        for (int i = whole; i < rows; i++)
            tile[j * PITCH + i] = i < count ? products_of(levels, first + i)[j] : 0;
    }
    for (int i = 0; i < rows; i++) weights[i] = i < count ? levels->inverse[first + i] : 0;
    kernels->gram(columns, levels->q, rows, weights, panel, packed, &ahead);
}

static void add_squares(const sweep *s, int64_t first, int64_t end, double *room) {
    const pirls_levels *levels = s->levels;
    double *counts = room + pirls_packed_length(levels->q),
           *scratch = room + sums_length(levels->q);
    pirls_clear(sums_length(levels->q), room);
    for (int64_t top = first; top < end; top += TILE) {
        int64_t bottom = MIN(top + TILE, end);
        for (int64_t l = top; l < bottom; l++) levels->inverse[l] = invert_pivot(s, l, counts);
        if (is_sparse(levels, top, bottom))
            for (int64_t l = top; l < bottom; l++) scatter_square(levels, l, (int *)scratch, room);
        else if (levels->q > 0)
            multiply_square(levels, top, (int)(bottom - top), scratch, room);
    }
}

void pirls_levels_eliminate(pirls_levels *levels, pirls_pivots *pivots, double *matrix) {
    if (levels->tasks == 0) return;
    int64_t q = levels->q, length = pirls_packed_length(q);
    levels->cells = levels->latest;
    run((sweep){add_squares, levels, .pivots = pivots}, (double)(q * q) / 2);
    double *total = room_of(levels, 0);
    for (int task = 1; task < levels->tasks; task++)
        add((int)length + 2, 1, room_of(levels, task), total);
    for (int64_t j = 0; j < q; j++)
        for (int64_t i = 0; i <= j; i++) matrix[j * q + i] -= total[pirls_packed_index(q, i, j)];
    pivots->weak = (int)total[length];
    pivots->indefinite = total[length + 1] > 0;
    levels->gain = 1;
}

static void forward(const sweep *s, int64_t first, int64_t end, double *room) {
    const pirls_levels *levels = s->levels;
    pirls_clear(levels->q, room);
    for (int64_t l = first; l < end; l++)
        if (levels->inverse[l] != 0)
            add(levels->q, s->own[l] * levels->inverse[l], products_of(levels, l), room);
}

void pirls_levels_forward(const pirls_levels *levels, const double *own, double *others) {
    run((sweep){forward, levels, .own = own}, 0);
    add_rooms(levels, -1, others);
}

static void back(const sweep *s, int64_t first, int64_t end, double *room) {
    (void)room;
    const pirls_levels *levels = s->levels;
    for (int64_t l = first; l < end; l++) {
        double rest =
            s->times * s->out[l] - pirls_dot(levels->q, products_of(levels, l), s->others);
        s->out[l] = levels->inverse[l] != 0 ? rest * levels->inverse[l] : 0;
    }
}

void pirls_levels_back(const pirls_levels *levels, double times, double *own,
                       const double *others) {
    run((sweep){back, levels, .others = others, .out = own, .times = times}, 0);
}

static void multiply(const sweep *s, int64_t first, int64_t end, double *room) {
    const pirls_levels *levels = s->levels;
    pirls_clear(levels->q, room);
    for (int64_t l = first; l < end; l++) {
        const double *cell = pirls_levels_latest(levels, l), *products = cell + PIRLS_CELL_PRODUCTS;
        s->out[l] +=
            cell[PIRLS_CELL_DIAGONAL] * s->own[l] + pirls_dot(levels->q, products, s->others);
        add(levels->q, s->own[l], products, room);
    }
}

void pirls_levels_times(const pirls_levels *levels, const double *v_own, const double *v_others,
                        double *own, double *others) {
    run((sweep){multiply, levels, .own = v_own, .others = v_others, .out = own}, 0);
    add_rooms(levels, 1, others);
}

void pirls_levels_response(const pirls_levels *levels, int64_t l, double *others) {
    const pirls_elimination *request = &levels->request;
    pirls_clear(levels->q, others);
    if (levels->inverse[l] == 0) return;
    add(levels->q, -levels->inverse[l], products_of(levels, l), others);
    for (int64_t k = 0; k < request->centred; k++)
        others[request->columns[k]] -= request->centres[l * request->centred + k];
}

/* `others` is the root, row by row. */
static void invert(const sweep *s, int64_t first, int64_t end, double *room) {
    const pirls_levels *levels = s->levels;
    int64_t q = levels->q;
    for (int64_t l = first; l < end; l++) {
        double *row = s->out + l * q;
        pirls_levels_response(levels, l, room);
        pirls_clear(q, row);
        for (int64_t j = 0; j < q; j++)
            if (room[j] != 0) add((int)(q - j), room[j], s->others + j * q + j, row + j);
        s->variance[l] = levels->gain * levels->inverse[l];
    }
}

void pirls_levels_invert(const pirls_levels *levels, double *root, double *level_root,
                         double *level_variance) {
    int64_t q = levels->q;
    for (int64_t j = 0; j < q; j++)
        for (int64_t i = 0; i < j; i++) root[i * q + j] = root[j * q + i];
    run((sweep){invert, levels, .others = root, .out = level_root, .variance = level_variance},
        (double)(q * q));
}
/* NOLINTEND(readability-non-const-parameter) */

static void add_logs(const sweep *s, int64_t first, int64_t end, double *room) {
    double sum = 0;
    for (int64_t l = first; l < end; l++)
        if (s->levels->inverse[l] != 0) sum -= log(s->levels->gain * s->levels->inverse[l]);
    room[0] = sum;
}

double pirls_levels_log_det(const pirls_levels *levels) {
    double sum = 0;
    run((sweep){add_logs, .levels = levels}, 0);
    for (int task = 0; task < levels->tasks; task++) sum += room_of(levels, task)[0];
    return sum;
}
