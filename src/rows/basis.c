#include "rows/basis.h"

#include "base/algebra.h"
#include "base/team.h"

enum { HEADER = 64, TASKS = 64 };

static const pirls_multiple itself = {0, 1};

#define EACH_ENTRY(entry, column)                                                                  \
    for (const pirls_multiple *(entry) = (column)->entries;                                        \
         (entry) < (column)->entries + (column)->count; (entry)++)

pirls_basis pirls_basis_of(const pirls_data *data, const pirls_indicators *indicators,
                           int64_t first, int64_t width) {
    pirls_basis basis = {.data = data,
                         .indicators = indicators,
                         .first = first,
                         .width = width,
                         .others = data->columns - width,
                         .inner_others = indicators->data->columns - width};
    for (int64_t b = 0; width > 0 && b < data->block_count; b++)
        if (data->blocks[b].first == first) basis.inner_first = indicators->first[b];
    return basis;
}

void *pirls_basis_take(pirls_basis *basis, int64_t count, size_t size) {
    void **piece = pirls_alloc_zeros(count + HEADER, size);
    if (!piece) return NULL;
    *piece = basis->held;
    basis->held = (void *)piece;
    return (char *)piece + HEADER;
}

void pirls_basis_free(pirls_basis *basis) {
    for (void **piece = basis->held, **before; piece; piece = before) {
        before = *piece;
        pirls_free((void *)piece);
    }
}

static pirls_basis_column column_of(const pirls_block *block, int64_t j, int64_t first) {
    if (block->kind != PIRLS_BLOCK_CONTRASTS) return (pirls_basis_column){&itself, 1, first + j};
    const int64_t *starts = block->contrasts->starts + block->skipped + j;
    return (pirls_basis_column){block->contrasts->entries + starts[0], starts[1] - starts[0],
                                first};
}

static void add_column(const pirls_basis_column *column, double times, double *out) {
    EACH_ENTRY(entry, column) out[column->first + entry->column] += times * entry->value;
}

bool pirls_basis_send(pirls_basis *basis, const double **vectors, int64_t count, int64_t extra) {
    const pirls_data *data = basis->data;
    const double *in = *vectors;
    int64_t length = basis->indicators->data->columns;
    if (!in) return true;
    double *out = pirls_basis_take(basis, count * (length + extra), sizeof *out);
    *vectors = out;
    for (; out && count > 0; count--, in += data->columns + extra, out += length + extra) {
        for (int64_t b = 0; b < data->block_count; b++) {
            const pirls_block *block = &data->blocks[b];
            int64_t first = basis->indicators->first[b];
            if (block->kind != PIRLS_BLOCK_CONTRASTS)
                pirls_copy(block->width, in + block->first, out + first);
            for (int64_t j = 0; block->kind == PIRLS_BLOCK_CONTRASTS && j < block->width; j++) {
                const pirls_basis_column column = column_of(block, j, first);
                add_column(&column, in[block->first + j], out);
            }
        }
        pirls_copy(extra, in + data->columns, out + length);
    }
    return out != NULL;
}

bool pirls_basis_list(pirls_basis *basis) {
    pirls_basis_column *next = basis->columns =
        pirls_basis_take(basis, basis->others, sizeof *next);
    for (int64_t b = 0; next && b < basis->data->block_count; b++) {
        const pirls_block *block = &basis->data->blocks[b];
        if (basis->width > 0 && block->first == basis->first) continue;
        int64_t first = basis->indicators->first[b];
        first -= first > basis->inner_first ? basis->width : 0;
        for (int64_t j = 0; j < block->width; j++) *next++ = column_of(block, j, first);
    }
    return next != NULL;
}

static double times(const pirls_basis_column *column, const double *in) {
    double sum = 0;
    EACH_ENTRY(entry, column) sum += entry->value * in[column->first + entry->column];
    return sum;
}

void pirls_basis_fetch(const pirls_basis *basis, const double *in, double *out) {
    for (int64_t j = 0; j < basis->others; j++) out[j] = times(&basis->columns[j], in);
}

typedef struct fetching {
    const pirls_basis *basis;
    const pirls_sums *in, *out;
    int64_t cells;
    double *work; /* a column for each task */
} fetching;

static void fetch_share(void *argument, int task) {
    const fetching *f = argument;
    const pirls_basis *basis = f->basis;
    int64_t q = basis->others, inner = basis->inner_others;
    double *work = f->work + task * inner;
    for (int64_t j = task; j < q; j += TASKS) {
        const pirls_basis_column *column = &basis->columns[j];
        pirls_clear(inner, work);
        EACH_ENTRY(entry, column)
        pirls_axpy((int)inner, entry->value, f->in->gram + (column->first + entry->column) * inner,
                   work);
        for (int64_t i = 0; i <= j; i++) f->out->gram[j * q + i] = times(&basis->columns[i], work);
    }
    for (int64_t cell = f->cells * task / TASKS; cell < f->cells * (task + 1) / TASKS; cell++) {
        const double *in = f->in->cells + cell * (PIRLS_CELL_PRODUCTS + inner);
        double *out = f->out->cells + cell * (PIRLS_CELL_PRODUCTS + q);
        pirls_copy(PIRLS_CELL_PRODUCTS, in, out);
        pirls_basis_fetch(basis, in + PIRLS_CELL_PRODUCTS, out + PIRLS_CELL_PRODUCTS);
    }
}

bool pirls_basis_fetch_sums(pirls_basis *basis, pirls_context *context, int64_t levels,
                            const pirls_sums *in, const pirls_sums *out) {
    int64_t inner = basis->inner_others, at = basis->inner_first, entries = 0;
    double *work = pirls_basis_take(basis, (in->gram ? TASKS : 1) * inner, sizeof *work);
    if (!work) return false;
    pirls_copy(at, in->gradient, work);
    pirls_copy(inner - at, in->gradient + at + levels, work + at);
    pirls_copy(levels, in->gradient + at, out->gradient + basis->first);
    for (int64_t j = 0; j < basis->others; j++) {
        out->gradient[j < basis->first ? j : j + levels] = times(&basis->columns[j], work);
        entries += basis->columns[j].count;
    }
    if (!in->gram) return true;
    for (int64_t j = 0; j < inner; j++)
        for (int64_t i = 0; i < j; i++) in->gram[i * inner + j] = in->gram[j * inner + i];
    fetching f = {basis, in, out, in->cells ? levels + 1 : 0, work};
    pirls_team_run(context, 1e-9 * (double)entries * (double)(inner + f.cells), TASKS, fetch_share,
                   &f);
    return true;
}

static bool changes(const pirls_request *request, int64_t j) {
    for (int64_t k = 0; k < request->eliminated.centred; k++)
        if (request->eliminated.columns[k] == j) return true;
    return request->transform && pirls_transform_changes(request->transform, j);
}

int64_t pirls_basis_spares(const pirls_data *data, const pirls_request *request) {
    int64_t count = 0;
    for (const pirls_block *block = data->blocks; block < data->blocks + data->block_count;
         block++) {
        int64_t first = block->first;
        first -= first > request->eliminated.first ? request->eliminated.width : 0;
        for (int64_t j = 0; block->kind == PIRLS_BLOCK_CONTRASTS && j < block->width; j++)
            count += changes(request, first + j);
    }
    return count;
}

/* Lists the sources in Z of column j, unless `out` is NULL, and counts them. `work` is zeros. */
static int64_t list_sources(const pirls_basis *basis, const pirls_transform *transform, int64_t j,
                            double *work, pirls_multiple *out) {
    int64_t count = 0;
    if (basis->columns[j].entries != &itself) add_column(&basis->columns[j], 1, work);
    if (transform)
        PIRLS_EACH_SOURCE (source, transform, j)
            add_column(&basis->columns[source->column], source->value, work);
    for (int64_t i = 0; i < basis->inner_others; i++) {
        if (out && work[i] != 0) out[count] = (pirls_multiple){i, work[i]};
        count += work[i] != 0;
        work[i] = 0;
    }
    return count;
}

/* `owners` has, for each column of Z, 1 more than the changed column that it is, or 0. */
static bool turn_centres(pirls_basis *basis, const int64_t *owners, pirls_elimination *cut) {
    int64_t count = cut->centred, at = 0;
    int64_t *columns = pirls_basis_take(basis, count, sizeof *columns);
    double *centres = pirls_basis_take(basis, count * (cut->width + 1), sizeof *centres);
    if (!columns || !centres) return false;
    for (int64_t i = 0; i < basis->inner_others; i++)
        for (int64_t k = 0; owners[i] && k < count; k++) {
            if (cut->columns[k] != owners[i] - 1) continue;
            for (int64_t cell = 0; cell < cut->width; cell++)
                centres[cell * count + at] = cut->centres[cell * count + k];
            columns[at++] = i;
        }
    cut->columns = columns;
    cut->centres = centres;
    return true;
}

bool pirls_basis_turn(pirls_basis *basis, pirls_request *request) {
    int64_t inner = basis->inner_others, spare = inner - basis->indicators->spare;
    pirls_transform *turned = pirls_basis_take(basis, 1, sizeof *turned);
    int64_t *starts = pirls_basis_take(basis, 2 * inner + 1, sizeof *starts);
    double *work = pirls_basis_take(basis, inner, sizeof *work);
    if (!turned || !starts || !work) return false;
    int64_t *owners = starts + inner + 1;
    for (int64_t j = 0; j < basis->others; j++)
        if (changes(request, j))
            owners[basis->columns[j].entries == &itself ? basis->columns[j].first : spare++] =
                j + 1;
    for (int64_t i = 0; i < inner; i++)
        starts[i + 1] =
            starts[i] +
            (owners[i] ? list_sources(basis, request->transform, owners[i] - 1, work, NULL) : 0);
    pirls_multiple *sources = pirls_basis_take(basis, starts[inner], sizeof *sources);
    if (!sources) return false;
    for (int64_t i = 0; i < inner; i++)
        if (owners[i])
            list_sources(basis, request->transform, owners[i] - 1, work, sources + starts[i]);
    for (int64_t i = 0; i < inner; i++)
        if (owners[i]) basis->columns[owners[i] - 1] = (pirls_basis_column){&itself, 1, i};
    *turned = (pirls_transform){inner, starts, sources};
    request->transform = starts[inner] > 0 ? turned : NULL;
    return request->eliminated.centred == 0 || turn_centres(basis, owners, &request->eliminated);
}

/* Reflects the first r + 1 columns so that row r has nothing left of its diagonal. The rows from
 * there to `n` have nothing in them, and are followed by `more`. */
static void reflect(double *rows, int64_t n, int64_t more, int64_t r) {
    int64_t low = 0;
    while (low < r && rows[r * n + low] == 0) low++;
    if (low == r) return;
    double *v = rows + r * n + low, norm = 0;
    int last = (int)(r - low);
    for (int k = 0; k <= last; k++) norm = hypot(norm, v[k]);
    norm = copysign(norm, v[last]);
    for (int k = 0; k <= last; k++) v[k] /= norm;
    v[last] += 1;
    for (int64_t i = 0; i < r + more; i++) {
        double *row = rows + (i < r ? i : i - r + n) * n + low;
        pirls_axpy(last + 1, -pirls_dot(last + 1, v, row) / v[last], v, row);
    }
    pirls_clear(last, v);
    v[last] = -norm;
}

/* M F is set against the right edge, where only the indicators' rows cross the diagonal. */
bool pirls_basis_root(pirls_basis *basis, pirls_root *root, bool triangular) {
    int64_t q = basis->others, n = basis->inner_others, shift = triangular ? n - q : 0;
    double *rows = pirls_basis_take(basis, (n + root->levels) * n, sizeof *rows);
    if (!rows) return false;
    for (int64_t level = 0; root->by_level && level < root->levels; level++)
        pirls_copy(q, root->by_level + level * q, rows + (n + level) * n + shift);
    for (int64_t j = 0; triangular && j < q; j++) EACH_ENTRY(entry, &basis->columns[j]) {
            double *row = rows + (basis->columns[j].first + entry->column) * n + shift;
            for (int64_t k = j; k < q; k++) row[k] += entry->value * root->others[k * q + j];
        }
    for (int64_t r = n - 1; triangular && r > 0; r--) reflect(rows, n, root->levels, r);
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i + 1; j < n; j++) {
            rows[j * n + i] = rows[i * n + j];
            rows[i * n + j] = 0;
        }
    root->first = basis->inner_first;
    root->others = root->others ? rows : NULL;
    root->by_level = root->by_level ? rows + n * n : NULL;
    return true;
}
