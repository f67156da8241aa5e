#include "support/mixes.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int64_t below(int64_t limit) { return (int64_t)gsl_rng_uniform_int(rng, limit); }

static double draw(pirls_type type) {
    if (type > PIRLS_FLOAT32) return (double)(below(16) - 8);
    double value = gsl_ran_gaussian_ziggurat(rng, 1);
    return type == PIRLS_FLOAT32 ? (float)value : value;
}

/* The allocation ends with the last value, so that a sanitizer sees any read past it. */
pirls_array narrowed(const double *values, int64_t length, pirls_type type) {
    static const size_t sizes[] = {8, 4, 8, 4, 2, 1, 4};
    void *out = scratch(type == PIRLS_INT4 ? (length + 7) / 8 : length, sizes[type]);
    for (int64_t i = 0; i < length; i++) {
        switch (type) {
        case PIRLS_FLOAT64: ((double *)out)[i] = values[i]; break;
        case PIRLS_FLOAT32: ((float *)out)[i] = (float)values[i]; break;
        case PIRLS_INT64: ((int64_t *)out)[i] = (int64_t)values[i]; break;
        case PIRLS_INT32: ((int32_t *)out)[i] = (int32_t)values[i]; break;
        case PIRLS_INT16: ((int16_t *)out)[i] = (int16_t)values[i]; break;
        case PIRLS_INT8: ((int8_t *)out)[i] = (int8_t)values[i]; break;
        case PIRLS_INT4: ((uint32_t *)out)[i / 8] |= ((int)values[i] & 15U) << (i % 8 * 4); break;
        }
    }
    return (pirls_array){out, length, type, PIRLS_HOST};
}

/* Appends columns of zeros to the dense copy. */
static double *grow(mix *mix, int64_t width) {
    int64_t used = mix->rows * mix->columns;
    mix->columns += width;
    double *x = realloc(mix->x, (mix->rows * mix->columns + 1) * sizeof *x);
    if (!x) abort();
    mix->x = x;
    return memset(x + used, 0, mix->rows * width * sizeof *x);
}

static void add_intercept(mix *mix) {
    double *x = grow(mix, 1);
    for (int64_t i = 0; i < mix->rows; i++) x[i] = 1;
    ASSERT_OK(pirls_data_add_intercept(mix->data, &error));
}

static void add_matrix(mix *mix, int64_t width, pirls_type type, pirls_layout layout, bool padded) {
    bool by_rows = layout == PIRLS_ROW_MAJOR;
    int64_t n = mix->rows, leading = (by_rows ? width : n) + (padded ? 1 + below(20) : 0);
    int64_t down = by_rows ? leading : 1, across = by_rows ? 1 : leading;
    int64_t length = padded + (n - 1) * down + (width - 1) * across + 1;
    double *x = grow(mix, width), *stored = DOUBLES(length);
    for (int64_t k = 0; k < length; k++) stored[k] = NAN;
    for (int64_t j = 0; j < width; j++)
        for (int64_t i = 0; i < n; i++)
            stored[padded + i * down + j * across] = x[j * n + i] = draw(type);
    pirls_array values = narrowed(stored, length, type);
    values.values = (const char *)values.values + (padded ? type == PIRLS_FLOAT32 ? 4 : 8 : 0);
    values.length -= padded;
    ASSERT_OK(pirls_data_add_matrix(mix->data, values, width, layout, leading, &error));
}

/* `scaled` gets the values times `scale`. */
static pirls_array draw_number(int64_t rows, pirls_type type, double scale, double *scaled) {
    for (int64_t i = 0; i < rows; i++) scaled[i] = draw(type);
    pirls_array values = narrowed(scaled, rows, type);
    for (int64_t i = 0; i < rows; i++) scaled[i] *= scale;
    return values;
}

static double scale_for(pirls_type type) {
    return type == PIRLS_FLOAT64 ? 1 : type == PIRLS_FLOAT32 ? -0.7 : 0.21;
}

static void add_column(mix *mix, pirls_type type) {
    pirls_array values = draw_number(mix->rows, type, scale_for(type), grow(mix, 1));
    ASSERT_OK(pirls_data_add_column(mix->data, values, scale_for(type), &error));
}

/* Also moves each row's `column` on by `step` for every kept level before its own, or sets it to
 * NaN at the reference. Negative `levels` means that none is dropped. */
static pirls_factor draw_factor(int64_t rows, int64_t levels, bool sorted, int64_t step,
                                double *column) {
    pirls_factor factor = {.levels = llabs(levels), .first_code = below(4) - 2};
    factor.reference = levels < 0 ? -1 : below(levels);
    double *codes = DOUBLES(rows);
    for (int64_t i = 0; i < rows; i++) {
        int64_t level = sorted ? i * factor.levels / rows : below(factor.levels);
        int64_t kept = level - (levels > 0 && level > factor.reference);
        codes[i] = (double)(level + factor.first_code);
        column[i] += level == factor.reference ? NAN : (double)(step * kept);
    }
    factor.codes = narrowed(codes, rows, PIRLS_INT32 + below(factor.levels < 120 ? 3 : 2));
    return factor;
}

static void add_factors(mix *mix, const int64_t levels[PIRLS_MAX_FACTORS], bool sorted,
                        bool numbered) {
    int64_t n = mix->rows, width = 1, count = 0;
    pirls_factor factors[PIRLS_MAX_FACTORS];
    double *column = DOUBLES(n), *value = DOUBLES(n);
    for (; count < PIRLS_MAX_FACTORS && levels[count]; count++) {
        factors[count] = draw_factor(n, levels[count], sorted, width, column);
        width *= levels[count] < 0 ? -levels[count] : levels[count] - 1;
    }
    pirls_type type = below(PIRLS_INT4 + 1);
    pirls_array number = numbered ? draw_number(n, type, scale_for(type), value) : doubles(NULL, 0);
    double *x = grow(mix, width);
    for (int64_t i = 0; i < n; i++)
        if (!isnan(column[i])) x[(int64_t)column[i] * n + i] = numbered ? value[i] : 1;
    ASSERT_OK(
        pirls_data_add_interaction(mix->data, factors, count, number, scale_for(type), &error));
}

static void add_sparse(mix *mix, int64_t width, pirls_layout layout, double density) {
    bool by_rows = layout == PIRLS_ROW_MAJOR;
    int64_t n = mix->rows, lines = by_rows ? n : width, count = 0;
    pirls_type type = below(2);
    double *x = grow(mix, width), *starts = DOUBLES(lines + 1);
    double *indices = DOUBLES(n * width), *values = DOUBLES(n * width);
    for (int64_t line = 0; line < lines; line++) {
        for (int64_t k = 0; k < (by_rows ? width : n); k++) {
            if (gsl_rng_uniform(rng) >= density) continue;
            indices[count] = (double)k;
            values[count++] = x[by_rows ? k * n + line : line * n + k] = draw(type);
        }
        starts[line + 1] = (double)count;
    }
    pirls_array start_array = narrowed(starts, lines + 1, PIRLS_INT64 + below(2));
    pirls_array index_array = narrowed(indices, count, PIRLS_INT64 + below(2));
    ASSERT_OK(pirls_data_add_sparse(mix->data, start_array, index_array,
                                    narrowed(values, count, type), width, layout, &error));
}

static void add_block(mix *mix, char kind, int64_t size, bool padded) {
    typedef const int64_t levels[PIRLS_MAX_FACTORS];
    double density = fmin(0.3, 2.0 / (double)size);
    switch (kind) {
    case '1': add_intercept(mix); break;
    case 'C': add_matrix(mix, size, PIRLS_FLOAT64, PIRLS_COLUMN_MAJOR, padded); break;
    case 'R': add_matrix(mix, size, PIRLS_FLOAT64, PIRLS_ROW_MAJOR, padded); break;
    case 'c': add_matrix(mix, size, PIRLS_FLOAT32, PIRLS_COLUMN_MAJOR, padded); break;
    case 'r': add_matrix(mix, size, PIRLS_FLOAT32, PIRLS_ROW_MAJOR, padded); break;
    case 'V': add_column(mix, size); break;
    case 'F': add_factors(mix, (levels){size}, false, false); break;
    case 'A': add_factors(mix, (levels){-size}, false, false); break;
    case 'O': add_factors(mix, (levels){size}, true, false); break;
    case 'I': add_factors(mix, (levels){size, 3}, false, false); break;
    case 'N': add_factors(mix, (levels){-size}, false, true); break;
    case 'Q': add_factors(mix, (levels){size, -2, 2, 3}, false, true); break;
    case 'S': add_sparse(mix, size, PIRLS_ROW_MAJOR, density); break;
    case 'Z': add_sparse(mix, size, PIRLS_COLUMN_MAJOR, density); break;
    case 'D': add_sparse(mix, size, PIRLS_ROW_MAJOR, 0.8); break;
    default: ck_abort_msg("no block is called %c", kind);
    }
}

mix make_mix(int64_t rows, const char *schema) {
    mix mix = {.data = make_data(rows), .rows = rows};
    while (*schema) {
        char kind = *schema++, *end = (char *)schema;
        int64_t size = kind == '1' ? 1 : strtol(schema, &end, 10);
        add_block(&mix, kind, size, *end == '+');
        schema = end + strspn(end, "+ ");
    }
    defer(free, mix.x);
    ck_assert_int_eq(pirls_data_columns(mix.data), mix.columns);
    return mix;
}

const char *random_schema(int blocks) {
    static const char kinds[] = "CRcrVVFFFINQSZD";
    char *schema = scratch(blocks, 8), *end = schema;
    int64_t intercept = below(blocks + 1);
    for (int b = 0; b < blocks; b++) {
        char kind = kinds[below(sizeof kinds - 1)];
        int size = (int)(kind == 'V' ? below(PIRLS_INT4 + 1) : 2 + below(kind == 'Q' ? 2 : 7));
        end += b == intercept ? sprintf(end, "1 ")
                              : sprintf(end, "%c%d%s ", kind, size, below(2) ? "+" : "");
    }
    return schema;
}

double *random_beta(const mix *mix, double spread) {
    double squares = 0, *beta = DOUBLES(mix->columns);
    for (int64_t k = 0; k < mix->rows * mix->columns; k++) squares += mix->x[k] * mix->x[k];
    for (int64_t j = 0; j < mix->columns; j++)
        beta[j] = gsl_ran_gaussian(rng, spread / sqrt(1 + squares / (double)mix->rows));
    return beta;
}

double *mix_product(const mix *mix, const double *beta) {
    double *eta = DOUBLES(mix->rows);
    for (int64_t j = 0; j < mix->columns; j++)
        for (int64_t i = 0; i < mix->rows; i++) eta[i] += mix->x[j * mix->rows + i] * beta[j];
    return eta;
}
