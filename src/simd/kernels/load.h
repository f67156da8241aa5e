/* From the caller's arrays to a tile. Loops of a fixed count vectorise at -O2. */

#define DEFINE_WIDEN(name, type)                                                                   \
    static TARGET void name(const type *restrict in, int rows, double scale,                       \
                            double *restrict out) {                                                \
        for (int i = 0; i < rows; i += PIRLS_TILE_STEP, in += PIRLS_TILE_STEP)                     \
            for (int k = 0; k < PIRLS_TILE_STEP; k++) out[i + k] = (double)in[k] * scale;          \
    }
DEFINE_WIDEN(widen_float32, float)
DEFINE_WIDEN(widen_int64, int64_t)
DEFINE_WIDEN(widen_int32, int32_t)
DEFINE_WIDEN(widen_int16, int16_t)
DEFINE_WIDEN(widen_int8, int8_t)

static TARGET void widen_float64(const double *in, int rows, double scale, double *out) {
    for (int i = 0; i < rows; i += PIRLS_TILE_STEP)
        EACH (k, PIRLS_TILE_STEP / LANES)
            VEC(out + i + k * LANES) = VEC(in + i + k * LANES) * scale;
}

static TARGET void widen_int4(const uint32_t *restrict in, int rows, double scale,
                              double *restrict out) {
    static const uint32_t to_top[8] = {28, 24, 20, 16, 12, 8, 4, 0};
    for (int i = 0; i < rows; i += 8, in++)
        for (int k = 0; k < 8; k++) out[i + k] = ((int32_t)(*in << to_top[k]) >> 28) * scale;
}

static TARGET void widen(const pirls_array *array, int64_t first, int rows, double scale,
                         double *out) {
    const void *in = array->values;
    switch (array->type) {
    case PIRLS_FLOAT64: widen_float64((const double *)in + first, rows, scale, out); break;
    case PIRLS_FLOAT32: widen_float32((const float *)in + first, rows, scale, out); break;
    case PIRLS_INT64: widen_int64((const int64_t *)in + first, rows, scale, out); break;
    case PIRLS_INT32: widen_int32((const int32_t *)in + first, rows, scale, out); break;
    case PIRLS_INT16: widen_int16((const int16_t *)in + first, rows, scale, out); break;
    case PIRLS_INT8: widen_int8((const int8_t *)in + first, rows, scale, out); break;
    case PIRLS_INT4: widen_int4((const uint32_t *)in + first / 8, rows, scale, out); break;
    }
}

/* Four columns of a step's rows, which fill whole cache lines of the tile. */
INLINE void transpose_step(bool single, const char *in, int64_t down, double *out, int64_t pitch) {
    EACH (i, PIRLS_TILE_STEP / 4) {
        quad values[4];
        EACH (k, 4) {
            const float *narrow = (const float *)in;
            if (single)
                values[k] = (quad){narrow[0], narrow[1], narrow[2], narrow[3]};
            else
                values[k] = QUAD(in);
            in += down;
            __asm__(""
                    : "+r"(in)); /* or GCC keeps every row's address, and runs out of registers */
        }
        store_transposed(values, out + 4 * i, pitch);
    }
}

/* The last four columns may overlap those before. */
INLINE void transpose_as(bool single, const pirls_block *block, int64_t first, int rows,
                         double *out, int64_t pitch, pirls_ahead *ahead) {
    int64_t size = single ? sizeof(float) : sizeof(double);
    int64_t down = block->leading * size, last = block->width - 4;
    const char *in = (const char *)block->values.values + first * down;
    pirls_ahead own = *ahead;
    for (int i = 0; i < rows; i += PIRLS_TILE_STEP, in += PIRLS_TILE_STEP * down)
        for (int64_t next = 0; next < last + 4; next += 4) {
            int64_t j = next < last ? next : last;
            pirls_ahead_turn(&own, 2);
            transpose_step(single, in + j * size, down, out + j * pitch + i, pitch);
        }
    *ahead = own;
}

static TARGET void transpose(const pirls_block *block, int64_t first, int rows, double *out,
                             int pitch, pirls_ahead *ahead) {
    if (block->width < 4)
        pirls_block_expand(block, first, rows, out, pitch);
    else if (block->values.type == PIRLS_FLOAT32)
        transpose_as(true, block, first, rows, out, pitch, ahead);
    else
        transpose_as(false, block, first, rows, out, pitch, ahead);
}

/* out = at + step times the row's column of the factor, or `none` at the reference level. */
#define DEFINE_DECODE(name, type)                                                                  \
    static TARGET void name(const type *restrict codes, const pirls_factor *factor, int rows,      \
                            int at, int step, int none, uint32_t *restrict out) {                  \
        int32_t low = (int32_t)factor->first_code;                                                 \
        int32_t reference = factor->reference < 0 ? INT32_MAX : (int32_t)factor->reference;        \
        for (int64_t i = 0; i < rows; i += PIRLS_TILE_STEP)                                        \
            for (int k = 0; k < PIRLS_TILE_STEP; k++) {                                            \
                int32_t level = codes[i + k] - low;                                                \
                int32_t cell = at + step * (level - (level > reference));                          \
                out[i + k] = level == reference ? none : cell;                                     \
            }                                                                                      \
    }
DEFINE_DECODE(decode_int32, int32_t)
DEFINE_DECODE(decode_int16, int16_t)
DEFINE_DECODE(decode_int8, int8_t)

static TARGET void decode_factor(const pirls_factor *factor, int64_t first, int rows, int at,
                                 int step, int none, uint32_t *out) {
    const void *codes = factor->codes.values;
    if (factor->codes.type == PIRLS_INT32)
        decode_int32((const int32_t *)codes + first, factor, rows, at, step, none, out);
    else if (factor->codes.type == PIRLS_INT16)
        decode_int16((const int16_t *)codes + first, factor, rows, at, step, none, out);
    else
        decode_int8((const int8_t *)codes + first, factor, rows, at, step, none, out);
}

/* pirls_block_cell is a sum over the factors. A reference level takes it to the spare cell or past.
 */
static TARGET void decode(const pirls_block *block, int64_t first, int rows, int at,
                          uint32_t *restrict cell) {
    uint32_t term[PIRLS_TILE_ROWS], spare = at + block->width;
    decode_factor(block->factors, first, rows, at, 1, spare, cell);
    for (int f = 1, step = 1; f < block->factor_count; f++) {
        step *= block->factors[f - 1].levels - (block->factors[f - 1].reference >= 0);
        decode_factor(block->factors + f, first, rows, 0, step, spare, term);
        for (int64_t i = 0; i < rows; i += PIRLS_TILE_STEP)
            for (int k = 0; k < PIRLS_TILE_STEP; k++) {
                uint32_t sum = cell[i + k] + term[i + k];
                cell[i + k] = sum < spare ? sum : spare;
            }
    }
}
