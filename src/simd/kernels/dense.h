/* Products of a tile's columns with vectors. */

INLINE void combine_some(int count, const double *const *x, const double *coefficient, int rows,
                         const double *base, double *out, pirls_ahead *ahead) {
    const double *column[4];
    vec factor[4];
    EACH (j, count) column[j] = x[j], factor[j] = SPLAT(coefficient[j]);
    for (int64_t i = 0; i < rows; i += PIRLS_TILE_STEP) {
        pirls_ahead_turn(ahead, count);
        EACH (k, STEP_VECTORS) {
            vec sum = VEC(base + i + k * LANES);
            EACH (j, count) sum = MADD(VEC(column[j] + i + k * LANES), factor[j], sum);
            VEC(out + i + k * LANES) = sum;
        }
    }
}

static TARGET void combine(const double *const *x, const double *coefficient, int columns, int rows,
                           const double *base, double *out, pirls_ahead *ahead) {
    pirls_ahead own = *ahead;
    int j = 0;
    for (; j + 4 <= columns; j += 4, base = out)
        combine_some(4, x + j, coefficient + j, rows, base, out, &own);
    EACH (left, 4) {
        if (left == columns - j && (left > 0 || base != out))
            combine_some(left, x + j, coefficient + j, rows, base, out, &own);
    }
    *ahead = own;
}

INLINE void dots_some(int count, const double *const *x, int rows, const double *v, double *out,
                      pirls_ahead *ahead) {
    vec sum[2][4];
    EACH (j, 4) sum[0][j] = sum[1][j] = (vec){0};
    for (int64_t i = 0; i < rows; i += PIRLS_TILE_STEP) {
        pirls_ahead_turn(ahead, count);
        EACH (k, STEP_VECTORS) {
            vec factor = VEC(v + i + k * LANES);
            EACH (j, count) sum[k % 2][j] = MADD(VEC(x[j] + i + k * LANES), factor, sum[k % 2][j]);
        }
    }
    double total[4] = {0};
    EACH (j, count) sum[0][j] += sum[1][j];
    add_lanes(sum[0], count == 4 ? out : total);
    EACH (j, count % 4) out[j] += total[j];
}

static TARGET void dots(const double *const *x, int columns, int rows, const double *v, double *out,
                        pirls_ahead *ahead) {
    pirls_ahead own = *ahead;
    int j = 0;
    for (; j + 4 <= columns; j += 4) dots_some(4, x + j, rows, v, out + j, &own);
    EACH (left, 4) {
        if (left > 0 && left == columns - j) dots_some(left, x + j, rows, v, out + j, &own);
    }
    *ahead = own;
}

static TARGET void row_products(const pirls_strip *strip, int rows, const double *coefficient,
                                double *out, pirls_ahead *ahead) {
    const pirls_strip x = *strip;
    pirls_ahead own = *ahead;
    for (int64_t i = 0; i < rows; i += 4) {
        const double *row = x.values + i * x.leading;
        vec sum[4] = {0};
        for (int64_t j = 0; j < x.width; j += PIRLS_TILE_STEP) {
            pirls_ahead_turn(&own, 4);
            EACH (k, STEP_VECTORS) {
                vec factor = VEC(coefficient + j + k * LANES);
                EACH (r, 4) sum[r] = MADD(VEC(row + r * x.leading + j + k * LANES), factor, sum[r]);
            }
        }
        add_lanes(sum, out + i);
    }
    *ahead = own;
}

static TARGET void row_sums(const pirls_strip *strip, int rows, const double *v, double *out,
                            pirls_ahead *ahead) {
    enum { CHAINS = 8 / STEP_VECTORS };
    const pirls_strip x = *strip;
    pirls_ahead own = *ahead;
    for (int64_t j = 0; j < x.width; j += PIRLS_TILE_STEP) {
        const double *row = x.values + j;
        vec sum[CHAINS][STEP_VECTORS] = {0};
        for (int64_t i = 0; i < rows; i += 4) {
            pirls_ahead_turn(&own, 4);
            EACH (r, 4) {
                vec factor = SPLAT(v[i + r]), *chain = sum[r % CHAINS];
                EACH (k, STEP_VECTORS) chain[k] = MADD(VEC(row + k * LANES), factor, chain[k]);
                row += x.leading;
            }
        }
        EACH (r, CHAINS)
            EACH (k, STEP_VECTORS) VEC(out + j + k * LANES) += sum[r][k];
    }
    *ahead = own;
}

static TARGET void multiply(const double *a, const double *b, int rows, double *out) {
    for (int i = 0; i < rows; i += LANES) VEC(out + i) = VEC(a + i) * VEC(b + i);
}

/* Zero times a value is NaN unless the value is finite. */
static TARGET void survey(const double *y, const double *wp, const double *offset, int rows,
                          double sums[PIRLS_SURVEY_SUMS]) {
    const vec zero = {0};
    const bits one = (bits)SPLAT(1.0);
    vec sum[4] = {zero, zero, zero, zero}, count[4] = {zero, zero, zero, zero};
    for (int i = 0; i < rows; i += LANES) {
        vec weight = VEC(wp + i);
        vec checked = MADD(VEC(y + i), zero, MADD(VEC(offset + i), zero, weight));
        sum[0] += (vec)(one & ~(bits)(checked >= zero)) + weight * zero;
        bits positive = one & (bits)(weight > zero);
        sum[1] += (vec)positive;
        sum[2] += weight;
        sum[3] += weight * VEC(y + i);
        count[0] += (vec)(positive & (bits)(VEC(y + i) == zero));
        count[1] += (vec)(positive & (bits)(VEC(y + i) == (vec)one));
    }
    add_lanes(sum, sums);
    add_lanes(count, sums + 4);
}

static TARGET double weightless(const double *y, const double *wp, const double *v, int rows) {
    vec sum[4] = {0};
    for (int64_t i = 0; i < rows; i += PIRLS_TILE_STEP)
        EACH (k, STEP_VECTORS) {
            int64_t at = i + k * LANES;
            vec own = (vec)((bits)VEC(y + at) & ~(bits)(VEC(wp + at) > (vec){0}));
            sum[k % 4] = MADD(own, VEC(v + at), sum[k % 4]);
        }
    double total[4] = {0};
    add_lanes(sum, total);
    return (total[0] + total[1]) + (total[2] + total[3]);
}
