#include "cpu/joint/layout.h"

#include "base/algebra.h"

/* Room for the parts' arrays, which is used up from the front. */
typedef struct supply {
    int *x;
    pirls_cell_run *runs;
} supply;

static int factor_at(const pirls_lineup *lineup, int cell) {
    for (int f = 0; f < lineup->factor_count; f++)
        if (lineup->factor_parts[f].at == cell) return f;
    return -1;
}

/* Adds a block whose first column is at `position` of the lineup, or is ones if that is -1. Until
 * the dense columns are all known, a cell's place counts down from -1. */
static void add_block(pirls_joint_layout *layout, pirls_joint_part *part, const pirls_block *block,
                      int position, supply *from) {
    int *place = layout->place + block->first, width = (int)block->width;
    if (position < layout->lineup->dense) {
        for (int j = 0; j < width; j++) *from->x++ = position + j, place[j] = part->plain++;
        return;
    }
    int cell = position - layout->lineup->dense, factor = factor_at(layout->lineup, cell);
    *from->runs++ = (pirls_cell_run){factor, cell, width, part->width};
    part->run_count++;
    int64_t most = PIRLS_TILE_ROWS * (factor < 0 ? block->width : 1);
    part->entries += factor < 0 && block->values.length < most ? block->values.length : most;
    for (int j = 0; j < width; j++) place[j] = -1 - part->width++;
}

static void place_columns(pirls_joint_layout *layout, pirls_joint_part *part, int first, int end,
                          const pirls_transform *transform) {
    part->dense = part->plain;
    for (int j = first; j < end; j++) {
        bool changes = transform && pirls_transform_changes(transform, j);
        layout->turned[j] = changes ? part->first + part->dense++ : -1;
    }
    for (int j = first; j < end; j++) {
        int place = layout->place[j];
        layout->place[j] = part->first + (place < 0 ? part->dense - 1 - place : place);
        if (layout->turned[j] < 0) layout->turned[j] = layout->place[j];
    }
    part->width += part->dense;
    layout->width += part->width;
}

static void make_parts(pirls_joint_layout *layout, const pirls_data *data, bool null,
                       const int *position, const pirls_transform *transform, supply from) {
    const pirls_joint *joint = data->joint;
    const pirls_block *block = data->blocks;
    for (int k = 0, first = 0, end = 0; k < joint->count; k++, first = end) {
        pirls_joint_part *part = &layout->parts[k];
        bool thresholds = joint->shape == PIRLS_SHAPE_ORDINAL && k == 1;
        end = !null ? (int)joint->first[k + 1] : thresholds ? layout->columns : k + 1;
        *part = (pirls_joint_part){.first = layout->width, .x = from.x, .runs = from.runs};
        if (thresholds) {
            part->entries = PIRLS_TILE_ROWS;
            for (int j = first; j < end; j++) layout->place[j] = -1 - part->width++;
        } else if (null) {
            add_block(layout, part, &(pirls_block){.first = k, .width = 1}, -1, &from);
        } else {
            for (; block < data->blocks + data->block_count && block->first < end; block++) {
                int64_t source = joint->source[block->first];
                add_block(layout, part, block, source < 0 ? -1 : position[source], &from);
            }
        }
        part->single =
            part->width > 0 && (thresholds || (part->run_count == 1 && part->runs->factor >= 0));
        place_columns(layout, part, first, end, transform);
        int alike = null ? 0 : joint->alike[k];
        bool own = thresholds || part->dense > part->plain ||
                   layout->parts[alike].dense > layout->parts[alike].plain;
        part->alike = own ? k : alike;
    }
}

static bool write_changes(pirls_joint_layout *layout, const pirls_transform *transform) {
    int64_t length = 0;
    for (const pirls_joint_part *p = layout->parts; p < layout->parts + layout->joint->count; p++)
        length += (int64_t)(p->dense - p->plain) * p->width;
    double *next = pirls_buffer_reserve(&layout->storage[1], length + 1, sizeof *next);
    if (!next) return false;
    pirls_clear(length, next);
    for (int k = 0; k < layout->joint->count; k++) {
        pirls_joint_part *part = &layout->parts[k];
        part->changes = next;
        for (int64_t j = layout->joint->first[k]; j < layout->joint->first[k + 1]; j++) {
            if (!pirls_transform_changes(transform, j)) continue;
            next[layout->place[j] - part->first] = 1;
            PIRLS_EACH_SOURCE (source, transform, j)
                if (source->column >= layout->joint->first[k])
                    next[layout->place[source->column] - part->first] = source->value;
            next += part->width;
        }
    }
    return true;
}

/* Without a base it only measures. */
typedef struct arena {
    char *base;
    size_t used;
} arena;

static void *take(arena *arena, int64_t count, size_t size) {
    size_t at = arena->used;
    arena->used += (count * size + PIRLS_CACHE_LINE - 1) / PIRLS_CACHE_LINE * PIRLS_CACHE_LINE;
    return arena->base ? arena->base + at : NULL;
}

static bool is_threshold(const pirls_joint_layout *layout, int eta) {
    return layout->joint->shape == PIRLS_SHAPE_ORDINAL && eta > 0;
}

static const pirls_joint_part *part_of(const pirls_joint_layout *layout, int eta) {
    return &layout->parts[pirls_joint_owner(layout->joint, eta)];
}

static bool is_own(const pirls_joint_layout *layout, int eta) {
    return is_threshold(layout, eta) || layout->parts[eta].alike == eta;
}

static bool has_offset(const pirls_joint *joint, int eta) {
    return eta < joint->count && joint->offsets[eta].values;
}

/* Returns the room for the offsets and the changed columns. */
static double *carve(const pirls_joint_layout *layout, int64_t pitch, arena *arena,
                     pirls_joint_tile *in) {
    int64_t made = 0;
    in->views = take(arena, layout->etas, sizeof *in->views);
    for (int k = 0; k < layout->etas; k++) {
        const pirls_joint_part *part = part_of(layout, k);
        pirls_joint_view view = {part, NULL, NULL, NULL, NULL};
        if (is_own(layout, k)) view.x = take(arena, part->dense, sizeof *view.x);
        if (is_own(layout, k) && part->entries) {
            view.start = take(arena, pitch, sizeof *view.start);
            view.place = take(arena, part->entries + 1, sizeof *view.place);
            view.value = take(arena, part->entries + 1, sizeof *view.value);
        }
        made += part->dense - part->plain + has_offset(layout->joint, k);
        if (!arena->base) continue;
        in->views[k] = is_own(layout, k) ? view : in->views[part->alike];
        in->views[k].part = part;
    }
    in->eta = take(arena, layout->etas * pitch, sizeof(double));
    in->offsets = take(arena, layout->etas, sizeof *in->offsets);
    in->terms.values = take(arena, pitch, sizeof(double));
    in->terms.slopes = take(arena, layout->etas * pitch, sizeof(double));
    in->terms.curvatures =
        take(arena, (layout->likelihood->curvatures + 1) * pitch, sizeof(double));
    in->terms.rows.columns = take(arena, layout->joint->column_count * pitch, sizeof(double));
    double *room = take(arena, made * pitch, sizeof(double));
    in->rest = take(arena, 0, 0);
    return room;
}

bool pirls_joint_lay_out(const pirls_data *data, const pirls_family *family,
                         const pirls_lineup *lineup, const pirls_transform *transform,
                         pirls_joint_layout *layout) {
    const pirls_joint *joint = data->joint;
    int64_t p = lineup ? data->columns : joint->constants, blocks = data->block_count;
    *layout = (pirls_joint_layout){.joint = joint,
                                   .lineup = lineup ? lineup : &pirls_intercept_lineup,
                                   .likelihood = pirls_family_likelihood(family),
                                   .etas = pirls_joint_etas(joint),
                                   .columns = (int)p};
    layout->parts = pirls_buffer_reserve(&layout->storage[0], 1,
                                         joint->count * sizeof(pirls_joint_part) +
                                             blocks * sizeof(pirls_cell_run) +
                                             (3 * p + joint->base->columns) * sizeof(int));
    if (!layout->parts) return false;
    pirls_cell_run *runs = (pirls_cell_run *)(layout->parts + joint->count);
    layout->place = (int *)(runs + blocks);
    layout->turned = layout->place + p;
    int *x = layout->turned + p, *position = x + p;
    for (int k = 0; lineup && k < lineup->dense + lineup->cells; k++)
        if (lineup->column[k] >= 0) position[lineup->column[k]] = k;
    make_parts(layout, data, !lineup, position, transform, (supply){x, runs});
    arena arena = {NULL, 0};
    (void)carve(layout, PIRLS_MAX_PITCH, &arena, &(pirls_joint_tile){0});
    layout->scratch = arena.used;
    return !transform || write_changes(layout, transform);
}

void pirls_joint_layout_free(pirls_joint_layout *layout) {
    for (int k = 0; k < 2; k++) pirls_buffer_free(&layout->storage[k]);
}

void pirls_joint_arrange(const pirls_joint_layout *layout, const double *beta, double *arranged) {
    pirls_clear(layout->width, arranged);
    for (int j = 0; j < layout->columns; j++) arranged[layout->place[j]] = beta[j];
}

/* A row without a threshold, or at a factor's reference, has an entry of 0 all the same, so that
 * loops over a row's entries have one length. */
static void list_thresholds(const pirls_joint *joint, const pirls_tile *tile, int eta,
                            const pirls_joint_view *view) {
    const pirls_joint_view own = *view;
    int count = tile->count, width = view->part->width;
    for (int i = 0; i <= count; i++) own.start[i] = width ? i : 0;
    for (int i = 0; i < count; i++) {
        int threshold = pirls_joint_threshold(joint, eta, tile->y[i]);
        own.place[i] = threshold & -(threshold >= 0);
        own.value[i] = threshold >= 0;
    }
}

/* An entry is written in any case, and kept only if it is a factor's or among those of the run. */
static void list_cells(const pirls_tile *tile, const pirls_joint_view *view) {
    const pirls_joint_part *part = view->part;
    const pirls_entries *sparse = &tile->entries;
    for (int i = 0, count = view->start[0] = 0; i < tile->count; i++) {
        for (const pirls_cell_run *run = part->runs; run < part->runs + part->run_count; run++) {
            int f = run->factor, end = f < 0 ? sparse->start[i + 1] : 1;
            for (int k = f < 0 ? sparse->start[i] : 0; k < end; k++) {
                uint32_t cell = (f < 0 ? sparse->cell[k] : tile->cell[f][i]) - run->at;
                bool inside = cell < run->width;
                double value = f < 0 ? sparse->value[k] : tile->number[f] ? tile->number[f][i] : 1;
                view->place[count] = part->dense + run->place + cell * inside;
                view->value[count] = value * (double)inside;
                count += f < 0 ? inside : run->width > 0;
            }
        }
        view->start[i + 1] = count;
    }
}

/* `coefficients` are by the part's own places. */
static void add_cells(const pirls_joint_view *view, int count, const double *coefficients,
                      double *out) {
    const pirls_joint_view own = *view;
    if (!own.start) return;
    if (own.part->single)
        for (int i = 0; i < count; i++) out[i] += own.value[i] * coefficients[own.place[i]];
    else
        for (int i = 0; i < count; i++)
            for (int k = own.start[i]; k < own.start[i + 1]; k++)
                out[i] += own.value[k] * coefficients[own.place[k]];
}

static void multiply(pirls_tile *tile, const pirls_joint_view *view, const double *coefficients,
                     double *out) {
    tile->kernels->combine(view->x, coefficients, view->part->plain, tile->rows, tile->zeros, out,
                           &tile->ahead);
    add_cells(view, tile->count, coefficients, out);
}

static void read_column(const pirls_tile *tile, const pirls_array *array, double *out) {
    pirls_array_widen(array, tile->first, tile->count, 0, out);
    pirls_clear(tile->rows - tile->count, out + tile->count);
}

pirls_joint_tile pirls_joint_load(const pirls_joint_layout *layout, pirls_tile *tile) {
    const pirls_joint *joint = layout->joint;
    int64_t pitch = tile->pitch;
    pirls_joint_tile in = {.layout = layout, .tile = tile, .terms.joint = joint};
    double *room = carve(layout, pitch, &(arena){tile->scratch, 0}, &in);
    double *columns = (double *)in.terms.rows.columns;
    in.terms.rows = (pirls_likelihood_rows){tile->count, pitch, in.eta, tile->y, tile->wp, columns};
    for (int c = 0; c < joint->column_count; c++)
        read_column(tile, &joint->columns[c], columns + c * pitch);
    for (int k = 0; k < layout->etas; k++) {
        const pirls_joint_view *view = &in.views[k];
        const pirls_joint_part *part = view->part;
        pirls_clear(tile->rows - tile->count, in.terms.slopes + k * pitch + tile->count);
        in.offsets[k] = k == 0 && tile->offset != tile->zeros ? tile->offset : NULL;
        if (has_offset(joint, k)) {
            read_column(tile, &joint->offsets[k], room);
            in.offsets[k] = room;
            room += pitch;
        }
        if (!is_own(layout, k)) continue;
        for (int j = 0; j < part->plain; j++)
            view->x[j] = part->x[j] < 0 ? tile->ones : tile->x[part->x[j]];
        if (is_threshold(layout, k))
            list_thresholds(joint, tile, k, view);
        else if (view->start)
            list_cells(tile, view);
        for (int64_t j = 0; j < part->dense - part->plain; j++, room += pitch) {
            multiply(tile, view, part->changes + j * part->width, room);
            view->x[part->plain + j] = room;
        }
    }
    return in;
}

int pirls_joint_alike_run(const pirls_joint_layout *layout, int eta) {
    int end = eta + 1;
    while (end < layout->joint->count && layout->parts[end].alike == layout->parts[eta].alike)
        end++;
    return end - eta;
}

void pirls_joint_product(const pirls_joint_tile *in, const double *arranged, bool offsets,
                         double *out) {
    pirls_tile *tile = in->tile;
    for (int k = 0, done = 0; k < in->layout->etas; k++, out += tile->pitch) {
        const pirls_joint_view *view = &in->views[k];
        const double *own = arranged + view->part->first;
        int run = k < done ? 0 : pirls_joint_alike_run(in->layout, k);
        if (run > 1) {
            tile->kernels->combine_several(view->x, view->part->plain, tile->rows,
                                           &(pirls_several){own, run, view->part->width}, out,
                                           tile->pitch, &tile->ahead);
            done = k + run;
        }
        if (k < done)
            add_cells(view, tile->count, own, out);
        else
            multiply(tile, view, own, out);
        if (offsets && in->offsets[k])
            tile->kernels->combine(&in->offsets[k], &(double){1}, 1, tile->rows, out, out,
                                   &tile->ahead);
    }
}

bool pirls_joint_weight(const pirls_joint_tile *in, int j, int k, double *w) {
    pirls_clear(in->tile->rows - in->tile->count, w + in->tile->count);
    return pirls_terms_weight(&in->terms, j, k, w);
}
