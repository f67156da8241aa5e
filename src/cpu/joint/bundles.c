#include "cpu/joint/bundles.h"

#include <sys/param.h>

#include "base/algebra.h"

/* With fewer etas, a triangle for each pair of them wastes less on dense columns. */
enum { LEAST_ETAS = 5, LEAST_ETAS_WITH_CELLS = 2 };

static int count_pairs(const pirls_joint_layout *layout) {
    return layout->etas * (layout->etas + 1) / 2;
}

/* Of the bundle that starts with pair number `first`. */
static int width_from(const pirls_joint_layout *layout, int first) {
    return MIN(PIRLS_BUNDLE_WIDTH, roundup(count_pairs(layout) - first, PIRLS_BUNDLE_STEP));
}

static int64_t count_lines(const pirls_joint_layout *layout) {
    return roundup(pirls_bundle_line(0, layout->parts->width), 4);
}

int64_t pirls_bundles_length(const pirls_joint_layout *layout) {
    if (layout->etas < (layout->parts->entries ? LEAST_ETAS_WITH_CELLS : LEAST_ETAS) ||
        pirls_joint_alike_run(layout, 0) < layout->etas)
        return 0;
    return count_lines(layout) * roundup(count_pairs(layout), PIRLS_BUNDLE_STEP);
}

void pirls_bundles_add(const pirls_joint_tile *in, double *sums) {
    const pirls_joint_layout *layout = in->layout;
    const pirls_joint_view *view = in->views;
    pirls_tile *tile = in->tile;
    double *four = in->rest, *w = four + 4 * (int64_t)tile->pitch;
    for (int first = 0, j = 0, k = 0; first < count_pairs(layout); first += PIRLS_BUNDLE_WIDTH) {
        const pirls_bundle bundle = {w, width_from(layout, first),
                                     sums + first * count_lines(layout)};
        for (int at = 0; at < bundle.width; at++) {
            double *own = four + (int64_t)(at % 4) * tile->pitch;
            int written = k < layout->etas && pirls_joint_weight(in, j, k, own) ? tile->rows : 0;
            pirls_clear(tile->rows - written, own);
            if (++j > k) j = 0, k++;
            if (at % 4 == 3)
                tile->kernels->bundle_weights(four, tile->pitch, tile->rows, w + at - 3,
                                              bundle.width);
        }
        tile->kernels->bundle_dense(view->x, view->part->dense, tile->rows, tile->zeros, &bundle,
                                    &tile->ahead);
        if (view->start)
            tile->kernels->bundle_cells(view->x, view->part->dense, tile->count,
                                        &(pirls_listed){view->start, view->place, view->value},
                                        &bundle);
    }
}

/* Every part has the first one's places for its coefficients. */
void pirls_bundles_write(const pirls_joint_layout *layout, const double *sums, double *gram) {
    int64_t p = layout->columns, q = p / layout->etas;
    for (int64_t k = 0, pair = 0; k < layout->etas; k++)
        for (int64_t j = 0; j <= k; j++, pair++) {
            int64_t first = pair - pair % PIRLS_BUNDLE_WIDTH,
                    width = width_from(layout, (int)first);
            const double *own = sums + first * count_lines(layout) + pair - first;
            for (int64_t column = 0; column < q; column++)
                for (int64_t row = 0; row < (j < k ? q : column + 1); row++) {
                    int64_t a = layout->place[row], b = layout->place[column];
                    gram[(k * q + column) * p + j * q + row] =
                        own[pirls_bundle_line(MIN(a, b), MAX(a, b)) * width];
                }
        }
}
