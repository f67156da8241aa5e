/* Products of a tile's columns with several vectors at once, for predictors that share them. */

/* As equal as can be, and `most` at most. */
INLINE int next_share(int left, int most) {
    int shares = (left + most - 1) / most;
    return (left + shares - 1) / shares;
}

INLINE void combine_block(int count, const double *const *x, const double *coefficient,
                          int64_t spacing, int columns, int rows, double *out, int64_t pitch,
                          pirls_ahead *ahead) {
    for (int64_t i = 0; i < rows; i += 2 * LANES) {
        vec sum[2 * WIDE][2];
        EACH (k, count) sum[k][0] = sum[k][1] = (vec){0};
        for (int j = 0; j < columns; j++) {
            if (ahead && j % 2 == 0) pirls_ahead_turn(ahead, 2);
            vec value[2] = {VEC(x[j] + i), VEC(x[j] + i + LANES)};
            EACH (k, count) {
                vec factor = SPLAT(coefficient[k * spacing + j]);
                EACH (half, 2) sum[k][half] = MADD(value[half], factor, sum[k][half]);
            }
        }
        EACH (k, count)
            EACH (half, 2) VEC(out + k * pitch + i + half * LANES) = sum[k][half];
    }
}

static TARGET void combine_four(const double *const *x, const double *coefficient, int spacing,
                                int columns, int rows, double *out, int pitch) {
    combine_block(4, x, coefficient, spacing, columns, rows, out, pitch, NULL);
}

static TARGET void combine_several(const double *const *x, int columns, int rows,
                                   const pirls_several *coefficients, double *out, int pitch,
                                   pirls_ahead *ahead) {
    pirls_ahead own = *ahead;
    int64_t spacing = coefficients->spacing;
    for (int64_t done = 0, count = 0; done < coefficients->count; done += count) {
        count = next_share(coefficients->count - (int)done, 2 * WIDE);
        EACH (k, 2 * WIDE)
            if (count == k + 1)
                combine_block(k + 1, x, coefficients->values + done * spacing, spacing, columns,
                              rows, out + done * pitch, pitch, &own);
    }
    *ahead = own;
}

INLINE void dots_block(int count, const double *const *x, int rows, const double *v, int64_t pitch,
                       double *out, int64_t spacing, pirls_ahead *ahead) {
    const double *column[4] = {x[0], x[1], x[2], x[3]};
    vec sum[WIDE][4];
    EACH (k, count)
        EACH (j, 4) sum[k][j] = (vec){0};
    for (int64_t i = 0; i < rows; i += PIRLS_TILE_STEP) {
        pirls_ahead_turn(ahead, 2);
        EACH (step, STEP_VECTORS) {
            vec factor[WIDE];
            EACH (k, count) factor[k] = VEC(v + k * pitch + i + step * LANES);
            EACH (j, 4) {
                vec value = VEC(column[j] + i + step * LANES);
                EACH (k, count) sum[k][j] = MADD(value, factor[k], sum[k][j]);
            }
        }
    }
    EACH (k, count) add_lanes(sum[k], out + k * spacing);
}

static TARGET void dots_several(const double *const *x, int columns, int rows,
                                const pirls_several *v, double *out, int64_t spacing,
                                pirls_ahead *ahead) {
    pirls_ahead own = *ahead;
    int j = 0;
    for (; j + 4 <= columns; j += 4)
        for (int64_t done = 0, count = 0; done < v->count; done += count) {
            count = next_share(v->count - (int)done, WIDE);
            EACH (k, WIDE)
                if (count == k + 1)
                    dots_block(k + 1, x + j, rows, v->values + done * v->spacing, v->spacing,
                               out + done * spacing + j, spacing, &own);
        }
    *ahead = own;
    for (int64_t k = 0; j < columns && k < v->count; k++)
        dots(x + j, columns - j, rows, v->values + k * v->spacing, out + k * spacing + j, ahead);
}

static TARGET void bundle_weights(const double *w, int pitch, int rows, double *out, int width) {
    for (int64_t i = 0; i < rows; i += 4) {
        quad values[4];
        EACH (k, 4) values[k] = QUAD(w + k * pitch + i);
        store_transposed(values, out + i * width, width);
    }
}

/* So many rows of weights, and the lines of so many products, stay in the nearest cache. */
enum { BUNDLE_ROWS = 64, BUNDLE_LINES = 32 };

/* Adds four columns of products, times `count` vectors of each row's weights, to four lines. */
INLINE void bundle_block(int count, const double *products, int rows, const double *w,
                         int64_t width, double *lines) {
    vec sum[4][WIDE];
    EACH (r, 4)
        EACH (k, count) sum[r][k] = VEC(lines + r * width + k * LANES);
    for (const double *end = products + rows; products < end; products++, w += width) {
        vec product[4];
        EACH (r, 4) product[r] = SPLAT(products[r * BUNDLE_ROWS]);
        EACH (k, count) {
            vec weight = VEC(w + k * LANES);
            EACH (r, 4) sum[r][k] = MADD(product[r], weight, sum[r][k]);
        }
    }
    EACH (r, 4)
        EACH (k, count) VEC(lines + r * width + k * LANES) = sum[r][k];
}

static TARGET void bundle_lines(const double *(*pairs)[2], int64_t first, int rows,
                                const pirls_bundle *bundle, double *lines, pirls_ahead *ahead) {
    _Alignas(64) double products[4 * BUNDLE_ROWS];
    int64_t width = bundle->width;
    const double *w = bundle->w + first * width;
    pirls_ahead_turn(ahead, 2);
    const double *a[4], *b[4];
    EACH (r, 4) a[r] = pairs[r][0] + first, b[r] = pairs[r][1] + first;
    for (int64_t i = 0; i < rows; i += LANES)
        EACH (r, 4) VEC(products + r * BUNDLE_ROWS + i) = VEC(a[r] + i) * VEC(b[r] + i);
    if (width == PIRLS_BUNDLE_WIDTH) {
        for (int64_t done = 0; done < PIRLS_BUNDLE_WIDTH; done += (int64_t)WIDE * LANES)
            bundle_block(WIDE, products, rows, w + done, PIRLS_BUNDLE_WIDTH, lines + done);
        return;
    }
    for (int64_t done = 0, count = 0; done < width; done += count * LANES) {
        count = next_share((int)(width - done) / LANES, WIDE);
        EACH (k, WIDE)
            if (count == k + 1) bundle_block(k + 1, products, rows, w + done, width, lines + done);
    }
}

static TARGET void bundle_dense(const double *const *x, int columns, int rows, const double *zeros,
                                const pirls_bundle *bundle, pirls_ahead *ahead) {
    const double *pairs[BUNDLE_LINES][2];
    double *lines = bundle->lines;
    for (int a = 0, b = 0; b < columns; lines += (int64_t)BUNDLE_LINES * bundle->width) {
        int count = 0;
        for (; count < BUNDLE_LINES && (b < columns || count % 4); count++) {
            pairs[count][0] = b < columns ? x[a] : zeros;
            pairs[count][1] = b < columns ? x[b] : zeros;
            if (++a > b) a = 0, b++;
        }
        for (int first = 0; first < rows; first += BUNDLE_ROWS)
            for (int64_t k = 0; k < count; k += 4)
                bundle_lines(pairs + k, first,
                             rows - first < BUNDLE_ROWS ? rows - first : BUNDLE_ROWS, bundle,
                             lines + k * bundle->width, ahead);
    }
}

INLINE void add_to_line(double product, const double *w, int64_t width, double *line) {
    for (int64_t k = 0; k < width; k += LANES)
        VEC(line + k) = MADD(SPLAT(product), VEC(w + k), VEC(line + k));
}

static TARGET void bundle_cells(const double *const *x, int columns, int rows,
                                const pirls_listed *cells, const pirls_bundle *bundle) {
    const pirls_listed own = *cells;
    int64_t width = bundle->width;
    double *lines = bundle->lines;
    const double *w = bundle->w;
    for (int i = 0; i < rows; i++, w += width)
        for (int e = own.start[i]; e < own.start[i + 1]; e++) {
            double value = own.value[e], *line = lines + pirls_bundle_line(0, own.place[e]) * width;
            for (int64_t j = 0; j < columns; j++)
                add_to_line(value * x[j][i], w, width, line + j * width);
            for (int f = own.start[i]; f <= e; f++)
                add_to_line(value * own.value[f], w, width, line + own.place[f] * width);
        }
}
