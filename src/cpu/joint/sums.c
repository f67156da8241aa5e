#include "cpu/joint/sums.h"

#include "base/algebra.h"

typedef struct workspace {
    _Alignas(64) double panel[PIRLS_PANEL * PIRLS_TILE_ROWS];
    double w[PIRLS_TILE_ROWS];
} workspace;

/* The length of the triangle of parts j and k, or 0 if they have none. */
static int64_t triangle_length(const pirls_joint_layout *layout, int j, int k) {
    if (k >= layout->joint->count || layout->parts[j].alike != layout->parts[k].alike) return 0;
    return pirls_packed_length(layout->parts[j].dense);
}

pirls_joint_sums pirls_joint_sums_lay_out(const pirls_joint_layout *layout, bool has_gram) {
    pirls_joint_sums shape = {layout, has_gram, layout->width, 0, sizeof(workspace)};
    bool has_square = false;
    for (int k = 0; has_gram && k < layout->joint->count; k++) {
        has_square |= layout->parts[k].alike != 0 || layout->parts[k].entries > 0;
        for (int j = 0; j <= k; j++) shape.square += triangle_length(layout, j, k);
    }
    shape.length = shape.square + (has_square ? (int64_t)layout->width * layout->width : 0);
    return shape;
}

static void add_gradient(pirls_tile *tile, const pirls_joint_view *view, const double *g,
                         double *sums) {
    sums += view->part->first;
    tile->kernels->dots(view->x, view->part->dense, tile->rows, g, sums, &tile->ahead);
    for (int i = 0; view->start && i < tile->count; i++)
        for (int k = view->start[i]; k < view->start[i + 1]; k++)
            sums[view->place[k]] += view->value[k] * g[i];
}

/* Where the products of the first place of `a` with the places of `b` lie in the square. */
static double *corner(const pirls_joint_tile *in, const pirls_joint_view *a,
                      const pirls_joint_view *b, double *square) {
    return square + (int64_t)a->part->first * in->layout->width + b->part->first;
}

static void add_rectangle(const pirls_joint_tile *in, const pirls_joint_view *a,
                          const pirls_joint_view *b, double *square) {
    pirls_tile *tile = in->tile;
    workspace *space = in->rest;
    double *line = corner(in, a, b, square);
    for (int j = 0; j < a->part->dense; j++, line += in->layout->width) {
        tile->kernels->multiply(a->x[j], space->w, tile->rows, space->panel);
        tile->kernels->dots(b->x, b->part->dense, tile->rows, space->panel, line, &tile->ahead);
    }
}

typedef enum partners { NO_CELLS, EARLIER_CELLS, ALL_CELLS } partners;

/* The products of the cells of `a` with the dense columns of `b`, and with some of its cells. */
static void add_cells(const pirls_joint_tile *in, const pirls_joint_view *a,
                      const pirls_joint_view *b, partners which, double *square) {
    const double *w = ((const workspace *)in->rest)->w;
    double *top = corner(in, a, b, square);
    int64_t width = in->layout->width;
    int dense = b->part->dense;
    bool crosses = b->start && which != NO_CELLS;
    for (int i = 0; a->start && i < in->tile->count; i++)
        for (int e = a->start[i]; e < a->start[i + 1]; e++) {
            double weighted = w[i] * a->value[e], *line = top + a->place[e] * width;
            for (int j = 0; j < dense; j++) line[j] += weighted * b->x[j][i];
            if (!crosses) continue;
            for (int f = b->start[i], end = which == ALL_CELLS ? b->start[i + 1] : e + 1; f < end;
                 f++)
                line[b->place[f]] += weighted * b->value[f];
        }
}

static void add_pair(const pirls_joint_tile *in, int j, int k, double *triangle, double *square) {
    pirls_tile *tile = in->tile;
    workspace *space = in->rest;
    const pirls_joint_view *a = &in->views[j], *b = &in->views[k];
    if (!pirls_terms_weight(&in->terms, j, k, space->w)) return;
    pirls_clear(tile->rows - tile->count, space->w + tile->count);
    if (triangle)
        tile->kernels->gram(a->x, a->part->dense, tile->rows, space->w, space->panel, triangle,
                            &tile->ahead);
    else if (a->part->dense < b->part->dense)
        add_rectangle(in, a, b, square);
    else
        add_rectangle(in, b, a, square);
    add_cells(in, a, b, j == k ? EARLIER_CELLS : ALL_CELLS, square);
    if (j != k) add_cells(in, b, a, NO_CELLS, square);
}

void pirls_joint_sums_add(const pirls_joint_sums *shape, const pirls_joint_tile *in, double *sums) {
    const pirls_joint_layout *layout = shape->layout;
    double *triangle = sums + layout->width;
    for (int k = 0; k < layout->etas; k++) {
        add_gradient(in->tile, &in->views[k], in->terms.slopes + k * in->terms.rows.stride, sums);
        for (int j = 0; shape->has_gram && j <= k; j++) {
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
    int64_t width = layout->width, dense = triangle ? layout->parts[j].dense : 0;
    for (int64_t column = first_of(layout, k); column < first_of(layout, k + 1); column++)
        for (int64_t row = first_of(layout, j); row < first_of(layout, j + 1) && row <= column;
             row++) {
            int64_t a = layout->turned[row], b = layout->turned[column];
            int64_t x = a - layout->parts[j].first, y = b - layout->parts[k].first;
            gram[column * layout->columns + row] =
                x < dense && y < dense
                    ? triangle[pirls_packed_index(dense, x < y ? x : y, x < y ? y : x)]
                    : square[a * width + b] + (a == b ? 0 : square[b * width + a]);
        }
}

void pirls_joint_sums_write(const pirls_joint_sums *shape, const double *sums, double *gradient,
                            double *gram) {
    const pirls_joint_layout *layout = shape->layout;
    const double *triangle = sums + layout->width;
    for (int j = 0; j < layout->columns; j++) gradient[j] = sums[layout->turned[j]];
    for (int k = 0; shape->has_gram && k < layout->joint->count; k++)
        for (int j = 0; j <= k; j++) {
            int64_t length = triangle_length(layout, j, k);
            write_block(shape, j, k, length ? triangle : NULL, sums + shape->square, gram);
            triangle += length;
        }
}
