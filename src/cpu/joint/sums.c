#include "cpu/joint/sums.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "cpu/joint/bundles.h"

/* So many cells or fewer are written out as columns, for their products with dense ones. */
enum { FEW_CELLS = 12 };

typedef struct workspace {
    _Alignas(64) double panel[MAX(PIRLS_PANEL, (int)FEW_CELLS) * PIRLS_MAX_PITCH];
    double w[PIRLS_TILE_ROWS];
} workspace;

/* The matrix starts a cache line. */
static int64_t after_gradient(const pirls_joint_layout *layout) {
    return roundup(layout->width, 8);
}

/* The length of the triangle of parts j and k, or 0 if they have none. */
static int64_t triangle_length(const pirls_joint_layout *layout, int j, int k) {
    if (k >= layout->joint->count || layout->parts[j].alike != layout->parts[k].alike) return 0;
    return pirls_packed_length(layout->parts[j].dense);
}

pirls_joint_sums pirls_joint_sums_lay_out(const pirls_joint_layout *layout,
                                          const pirls_request *request) {
    bool has_gram = request->gram;
    int64_t bundles =
        has_gram && !pirls_stage_is_by_blocks(&request->stage) ? pirls_bundles_length(layout) : 0;
    if (bundles)
        return (pirls_joint_sums){
            layout, true, true, 0, after_gradient(layout) + bundles, PIRLS_BUNDLES_SCRATCH};
    pirls_joint_sums shape = {layout, has_gram,         false, after_gradient(layout),
                              0,      sizeof(workspace)};
    bool has_square = false;
    for (int k = 0; has_gram && k < layout->joint->count; k++) {
        has_square |= layout->parts[k].alike != 0 || layout->parts[k].entries > 0;
        for (int j = 0; j <= k; j++) shape.square += triangle_length(layout, j, k);
    }
    shape.length = shape.square + (has_square ? (int64_t)layout->width * layout->width : 0);
    return shape;
}

static void add_cell_gradient(const pirls_joint_view *view, int count, const double *g,
                              double *sums) {
    const pirls_joint_view own = *view;
    if (own.part->single)
        for (int i = 0; i < count; i++) sums[own.place[i]] += own.value[i] * g[i];
    else
        for (int i = 0; i < count; i++)
            for (int k = own.start[i]; k < own.start[i + 1]; k++)
                sums[own.place[k]] += own.value[k] * g[i];
}

static void add_gradient(const pirls_joint_tile *in, double *sums) {
    pirls_tile *tile = in->tile;
    for (int k = 0, done = 0; k < in->layout->etas; k++) {
        const pirls_joint_view *view = &in->views[k];
        const pirls_joint_part *part = view->part;
        const double *g = in->terms.slopes + (int64_t)k * tile->pitch;
        if (k >= done) {
            done = k + pirls_joint_alike_run(in->layout, k);
            tile->kernels->dots_several(view->x, part->dense, tile->rows,
                                        &(pirls_several){g, done - k, tile->pitch},
                                        sums + part->first, part->width, &tile->ahead);
        }
        if (view->start) add_cell_gradient(view, tile->count, g, sums + part->first);
    }
}

/* Where the products of the first place of `a` with the places of `b` lie in the square. */
static double *corner(const pirls_joint_tile *in, const pirls_joint_view *a,
                      const pirls_joint_view *b, double *square) {
    return square + (int64_t)a->part->first * in->layout->width + b->part->first;
}

/* Adds the products of `count` columns of the panel with the dense ones of `b`, a line for each. */
static void add_panel(const pirls_joint_tile *in, int count, const pirls_joint_view *b,
                      double *line) {
    pirls_tile *tile = in->tile;
    const pirls_several panel = {((const workspace *)in->rest)->panel, count, tile->pitch};
    tile->kernels->dots_several(b->x, b->part->dense, tile->rows, &panel, line, in->layout->width,
                                &tile->ahead);
}

static void add_rectangle(const pirls_joint_tile *in, const pirls_joint_view *a,
                          const pirls_joint_view *b, double *square) {
    pirls_tile *tile = in->tile;
    workspace *space = in->rest;
    for (int64_t first = 0; first < a->part->dense; first += FEW_CELLS) {
        int count = MIN(FEW_CELLS, a->part->dense - (int)first);
        for (int64_t j = 0; j < count; j++)
            tile->kernels->multiply(a->x[first + j], space->w, tile->rows,
                                    space->panel + j * tile->pitch);
        add_panel(in, count, b, corner(in, a, b, square) + first * in->layout->width);
    }
}

/* The products of the cells of `a` with the dense columns of `b`. */
static void add_mixed(const pirls_joint_tile *in, const pirls_joint_view *a,
                      const pirls_joint_view *b, double *square) {
    workspace *space = in->rest;
    const pirls_joint_view own = *a;
    const double *w = space->w;
    double *top = corner(in, a, b, square);
    int64_t width = in->layout->width, pitch = in->tile->pitch, first = own.part->dense;
    int dense = b->part->dense, cells = own.part->width - own.part->dense, count = in->tile->count;
    if (!own.start || dense == 0) return;
    if (cells <= FEW_CELLS && dense >= 4) {
        pirls_clear(cells * pitch, space->panel);
        for (int i = 0; i < count; i++)
            for (int e = own.start[i]; e < own.start[i + 1]; e++)
                space->panel[(own.place[e] - first) * pitch + i] = w[i] * own.value[e];
        add_panel(in, cells, b, top + first * width);
        return;
    }
    for (int i = 0; i < count; i++)
        for (int e = own.start[i]; e < own.start[i + 1]; e++) {
            double weighted = w[i] * own.value[e], *line = top + own.place[e] * width;
            for (int j = 0; j < dense; j++) line[j] += weighted * b->x[j][i];
        }
}

/* The products of the cells of two etas, or those of one eta's cells with its earlier ones. */
static void add_cells(const pirls_joint_tile *in, const pirls_joint_view *first,
                      const pirls_joint_view *second, double *square) {
    const pirls_joint_view a = *first, b = *second;
    const double *w = ((const workspace *)in->rest)->w;
    double *top = corner(in, first, second, square);
    int64_t width = in->layout->width;
    int count = in->tile->count;
    if (!a.start || !b.start) return;
    if (a.part->single && b.part->single) {
        for (int i = 0; i < count; i++)
            top[a.place[i] * width + b.place[i]] += w[i] * a.value[i] * b.value[i];
        return;
    }
    for (int i = 0; i < count; i++)
        for (int e = a.start[i]; e < a.start[i + 1]; e++) {
            double weighted = w[i] * a.value[e], *line = top + a.place[e] * width;
            for (int f = b.start[i], end = first == second ? e + 1 : b.start[i + 1]; f < end; f++)
                line[b.place[f]] += weighted * b.value[f];
        }
}

static void add_pair(const pirls_joint_tile *in, int j, int k, double *triangle, double *square) {
    pirls_tile *tile = in->tile;
    workspace *space = in->rest;
    const pirls_joint_view *a = &in->views[j], *b = &in->views[k];
    if (!pirls_joint_weight(in, j, k, space->w)) return;
    if (triangle)
        tile->kernels->gram(a->x, a->part->dense, tile->rows, space->w, space->panel, triangle,
                            &tile->ahead);
    else if (a->part->dense < b->part->dense)
        add_rectangle(in, a, b, square);
    else
        add_rectangle(in, b, a, square);
    add_mixed(in, a, b, square);
    if (j != k) add_mixed(in, b, a, square);
    add_cells(in, a, b, square);
}

void pirls_joint_sums_add(const pirls_joint_sums *shape, const pirls_joint_tile *in, double *sums) {
    const pirls_joint_layout *layout = shape->layout;
    double *triangle = sums + after_gradient(layout);
    add_gradient(in, sums);
    if (shape->bundled) pirls_bundles_add(in, triangle);
    for (int k = 0; shape->has_gram && !shape->bundled && k < layout->etas; k++) {
        for (int j = 0; j <= k; j++) {
            int64_t length = triangle_length(layout, j, k);
            add_pair(in, j, k, length ? triangle : NULL, sums + shape->square);
            triangle += length;
        }
    }
}

/* The coefficients of predictor k, which in the null model are not the design's. */
static int first_of(const pirls_joint_layout *layout, int k) {
    if (k == layout->joint->count) return layout->columns;
    return layout->lineup == &pirls_intercept_lineup ? k : (int)layout->joint->first[k];
}

static void write_block(const pirls_joint_sums *shape, int j, int k, const double *triangle,
                        const double *square, double *gram) {
    const pirls_joint_layout *layout = shape->layout;
    int64_t width = layout->width, dense = layout->parts[j].dense;
    for (int64_t column = first_of(layout, k); column < first_of(layout, k + 1); column++)
        for (int64_t row = first_of(layout, j); row < first_of(layout, j + 1) && row <= column;
             row++) {
            int64_t a = layout->turned[row], b = layout->turned[column];
            int64_t x = a - layout->parts[j].first, y = b - layout->parts[k].first;
            gram[column * layout->columns + row] =
                triangle && x < dense && y < dense
                    ? triangle[pirls_packed_index(dense, x < y ? x : y, x < y ? y : x)]
                    : square[a * width + b] + (a == b ? 0 : square[b * width + a]);
        }
}

void pirls_joint_sums_write(const pirls_joint_sums *shape, const double *sums, double *gradient,
                            double *gram) {
    const pirls_joint_layout *layout = shape->layout;
    const double *triangle = sums + after_gradient(layout);
    for (int j = 0; j < layout->columns; j++) gradient[j] = sums[layout->turned[j]];
    if (shape->bundled) pirls_bundles_write(layout, triangle, gram);
    for (int k = 0; shape->has_gram && !shape->bundled && k < layout->joint->count; k++)
        for (int j = 0; j <= k; j++) {
            int64_t length = triangle_length(layout, j, k);
            write_block(shape, j, k, length ? triangle : NULL, sums + shape->square, gram);
            triangle += length;
        }
}
