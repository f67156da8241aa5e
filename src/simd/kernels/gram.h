/* X'WX on a tile. Vectors run down the columns, so the triangle is cut four columns at a time at
 * any vector width, and nothing below the diagonal is computed. */

/* The columns that are used again and again before moving on, to stay in the second-level cache. */
enum { GRAM_REACH = 192 };

/* The triangle of `count` columns. It keeps their weighted copies in `weighted`. */
INLINE void gram_corner(int count, const double *const *x, int rows, const double *w,
                        double *weighted, double *out, pirls_ahead *ahead) {
    const double *column[4];
    vec sum[4][4];
    EACH (c, count) column[c] = x[c];
    EACH (c, 4)
        EACH (r, 4) sum[c][r] = (vec){0};
    for (int64_t i = 0; i < rows; i += LANES) {
        vec value[4];
        if (i % PIRLS_TILE_STEP == 0) pirls_ahead_turn(ahead, 2);
        EACH (c, count) value[c] = VEC(column[c] + i);
        EACH (r, count) {
            vec product = value[r] * VEC(w + i);
            VEC(weighted + 4 * i + r * LANES) = product;
            EACH (c, count)
                if (c >= r) sum[c][r] = MADD(product, value[c], sum[c][r]);
        }
    }
    EACH (c, count) add_lanes(sum[c], out + 4 * c);
}

INLINE void weigh(const double *const *x, int rows, const double *w, double *weighted) {
    for (int64_t i = 0; i < rows; i += LANES)
        EACH (r, 4) VEC(weighted + 4 * i + r * LANES) = VEC(x[r] + i) * VEC(w + i);
}

/* sum[c][r] = x[c] . a[r], still in lanes, for four columns whose row i is at a + down i + across
 * r. `rows` is a multiple of `vectors` vectors. */
INLINE void multiply_block(int count, const double *const *x, int rows, const double *a,
                           int64_t down, int64_t across, int vectors, vec sum[WIDE][4],
                           pirls_ahead *ahead) {
    const double *column[WIDE];
    EACH (c, count) column[c] = x[c];
    EACH (c, count)
        EACH (r, 4) sum[c][r] = (vec){0};
    for (int64_t i = 0; i < rows; i += (int64_t)vectors * LANES) {
        if (ahead) pirls_ahead_turn(ahead, 2);
        EACH (k, vectors) {
            vec value[WIDE];
            EACH (c, count) value[c] = VEC(column[c] + i + k * LANES);
            EACH (r, 4) {
                vec other = VEC(a + down * (i + k * LANES) + across * r);
                EACH (c, count) sum[c][r] = MADD(other, value[c], sum[c][r]);
            }
        }
    }
}

/* How many of the columns that are left to take. One alone would wait on the latency of its sums.
 */
INLINE int block_width(int columns) {
    return columns <= WIDE ? columns : columns == WIDE + 1 ? WIDE - 1 : WIDE;
}

/* Four weighted columns against `count` plain ones. */
INLINE void gram_block(int count, const double *const *x, int rows, const double *weighted,
                       double *out, pirls_ahead *ahead) {
    vec sum[WIDE][4];
    multiply_block(count, x, rows, weighted, 4, LANES, STEP_VECTORS, sum, ahead);
    EACH (c, count) add_lanes(sum[c], out + 4 * c);
}

static TARGET void gram_strip(const double *const *x, int columns, int rows, const double *weighted,
                              double *out, pirls_ahead *ahead) {
    pirls_ahead own = *ahead;
    while (columns > 0) {
        int64_t count = block_width(columns);
        EACH (k, WIDE)
            if (count == k + 1) gram_block(k + 1, x, rows, weighted, out, &own);
        x += count, out += 4 * count, columns -= count;
    }
    *ahead = own;
}

static TARGET void gram(const double *const *x, int columns, int rows, const double *w,
                        double *panel, double *packed, pirls_ahead *ahead) {
    for (int left = 0; left < columns; left += GRAM_REACH) {
        int right = columns < left + GRAM_REACH ? columns : left + GRAM_REACH;
        for (int top = 0; top < right; top += 4) {
            int from = left;
            if (top < left) {
                weigh(x + top, rows, w, panel);
            } else {
                double *corner = packed + pirls_packed_index(columns, top, top);
                from = right < top + 4 ? right : top + 4;
                pirls_ahead own = *ahead;
                EACH (k, 4) {
                    if (from - top == k + 1)
                        gram_corner(k + 1, x + top, rows, w, panel, corner, &own);
                }
                *ahead = own;
            }
            gram_strip(x + from, right - from, rows, panel,
                       packed + pirls_packed_index(columns, top, from), ahead);
        }
    }
}

INLINE void subtract_block(int count, const double *a, const double *b, int depth, int64_t leading,
                           double *out) {
    const double *column[WIDE];
    vec sum[WIDE][4];
    EACH (c, count) column[c] = b + c * leading;
    multiply_block(count, column, depth, a, 1, leading, 1, sum, NULL);
    EACH (c, count) {
        EACH (r, 4) sum[c][r] = -sum[c][r];
        add_lanes(sum[c], out + c * leading);
    }
}

static TARGET void subtract_products(const double *a, int height, const double *b, int width,
                                     int depth, int64_t leading, double *out) {
    while (width > 0) {
        int count = block_width(width);
        for (int r = 0; r < height; r += 4) {
            EACH (k, WIDE) {
                if (count == k + 1)
                    subtract_block(k + 1, a + r * leading, b, depth, leading, out + r);
            }
        }
        b += count * leading, out += count * leading, width -= count;
    }
}
