#include "pirls/cells.h"

#include <math.h>

/* The axis of the crossing that has these codes, or -1. */
static int find_axis(const pirls_crossing *crossing, int64_t codes) {
    for (int k = 0; k < crossing->shape.count; k++)
        if (crossing->shape.axes[k].codes == codes) return k;
    return -1;
}

static bool is_margin(const pirls_crossing *margin, const pirls_crossing *crossing, int without) {
    bool same = margin->shape.count == crossing->shape.count - 1;
    for (int k = 0; same && k < crossing->shape.count; k++) {
        const struct pirls_axis *axis = &crossing->shape.axes[k];
        int there = find_axis(margin, axis->codes);
        same = find_axis(crossing, axis->codes) == k &&
               (k == without || (there >= 0 && margin->shape.axes[there].levels == axis->levels));
    }
    return same;
}

static void add_crossing(pirls_crossings *all, const pirls_grouping *shape) {
    pirls_crossing *crossing = &all->list[all->count++];
    *crossing = (pirls_crossing){.shape = *shape, .at = all->cells, .size = 1};
    for (int k = 0; k < shape->count; k++) {
        crossing->size *= shape->axes[k].levels;
        for (const pirls_crossing *other = all->list;
             other->shape.count < shape->count && !crossing->margins[k]; other++)
            if (is_margin(other, crossing, k)) crossing->margins[k] = other;
    }
    all->cells += crossing->size;
}

void pirls_crossings_lay_out(pirls_crossings *all, const pirls_grouping *groupings, int64_t count) {
    all->count = all->cells = 0;
    add_crossing(all, &(pirls_grouping){0});
    for (int factors = 1; factors <= PIRLS_MAX_FACTORS; factors++)
        for (int64_t k = 0; k < count; k++)
            if (groupings[k].count == factors) add_crossing(all, &groupings[k]);
}

/* Steps `levels` on to the next cell. */
static void advance(const pirls_crossing *crossing, int64_t *levels) {
    for (int k = 0; k < crossing->shape.count && ++levels[k] == crossing->shape.axes[k].levels; k++)
        levels[k] = 0;
}

/* The last factor that is at its reference level, or -1 for a cell that has a column. */
static int last_reference(const pirls_crossing *crossing, const int64_t *levels) {
    int k = (int)crossing->shape.count - 1;
    while (k >= 0 && levels[k] != crossing->shape.axes[k].reference) k--;
    return k;
}

static int64_t stride_of(const pirls_crossing *crossing, int axis) {
    int64_t stride = 1;
    for (int k = 0; k < axis; k++) stride *= crossing->shape.axes[k].levels;
    return stride;
}

static int64_t margin_cell(const pirls_crossing *crossing, int without, const int64_t *levels) {
    const pirls_crossing *margin = crossing->margins[without];
    int64_t cell = margin->at;
    for (int k = 0; k < margin->shape.count; k++)
        cell += stride_of(margin, k) * levels[find_axis(crossing, margin->shape.axes[k].codes)];
    return cell;
}

/* Takes the cells whose last reference is on `axis`. Each is its margin less the rest of its line,
 * which have earlier ones or none. The transpose hands its value to those. */
static void relate(const pirls_crossing *crossing, int axis, bool transposed, double *cells) {
    const struct pirls_axis *factor = &crossing->shape.axes[axis];
    int64_t levels[PIRLS_MAX_FACTORS] = {0}, stride = stride_of(crossing, axis);
    for (int64_t k = 0; factor->reference >= 0 && k < crossing->size;
         k++, advance(crossing, levels)) {
        if (last_reference(crossing, levels) != axis) continue;
        double *cell = cells + crossing->at + k, *line = cell - stride * factor->reference;
        double value = *cell;
        *cell = crossing->margins[axis] || transposed ? 0 : NAN;
        if (!crossing->margins[axis] || (transposed && value == 0)) continue;
        double *margin = cells + margin_cell(crossing, axis, levels), rest = 0;
        for (int64_t level = 0; level < factor->levels; level++) {
            rest += line[level * stride];
            if (transposed) line[level * stride] -= value;
        }
        if (transposed) *margin += value;
        *cell = transposed ? 0 : *margin - rest;
    }
}

void pirls_crossings_total(const pirls_crossings *all, const double *by_column, double *by_cell) {
    double total = all->unit_width > 0 ? 0 : NAN;
    for (int64_t j = 0; j < all->unit_width; j++) total += by_column[all->unit_first + j];
    by_cell[0] = round(total / all->value);
    for (const pirls_crossing *c = all->list + 1; c < all->list + all->count; c++) {
        int64_t levels[PIRLS_MAX_FACTORS] = {0}, column = c->shape.first;
        for (int64_t k = 0; k < c->size; k++, advance(c, levels))
            by_cell[c->at + k] = last_reference(c, levels) < 0 ? by_column[column++] : 0;
        for (int axis = 0; axis < c->shape.count; axis++) relate(c, axis, false, by_cell);
    }
}

void pirls_crossings_express(const pirls_crossings *all, double *amounts, bool own, double *v) {
    for (const pirls_crossing *c = all->list + all->count - 1; c > all->list; c--) {
        int64_t levels[PIRLS_MAX_FACTORS] = {0}, column = c->shape.first;
        for (int axis = (int)c->shape.count - 1; axis >= 0 && !own; axis--)
            relate(c, axis, true, amounts);
        for (int64_t k = 0; k < c->size; k++, advance(c, levels))
            if (last_reference(c, levels) < 0) v[column++] += amounts[c->at + k];
    }
    for (int64_t j = 0; j < all->unit_width && !own; j++)
        v[all->unit_first + j] += amounts[0] / all->value;
}
