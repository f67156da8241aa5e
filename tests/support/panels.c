#include "support/panels.h"

#include <ctype.h>
#include <string.h>

static const char factors[] = "gsh";

static double *number(const panel *all, char name) { return all->numbers[name - 'a']; }

panel make_panel(int64_t rows, int64_t units, bool lone) {
    panel all = {.rows = rows, .units = units, .counts = DOUBLES(rows)};
    for (int k = 0; k < 3; k++) all.codes[k] = scratch(rows, sizeof(int32_t));
    for (const char *name = "yqctwxzna"; *name; name++) all.numbers[*name - 'a'] = DOUBLES(rows);
    for (int64_t i = 0; i < rows; i++) {
        int32_t unit = (int32_t)(lone && i > 0 ? 1 + i % (units - 1) : i % units);
        double year = (double)gsl_rng_uniform_int(rng, 12) - 6;
        double x = gsl_ran_ugaussian(rng), z = gsl_ran_ugaussian(rng);
        all.codes[0][i] = unit;
        all.codes[1][i] = unit / 4;
        all.codes[2][i] = (int32_t)gsl_rng_uniform_int(rng, 5);
        for (int k = 0; k < 3; k++) number(&all, "yqc"[k])[i] = pow(2018 + year, k + 1);
        number(&all, 't')[i] = 1.7e9 + gsl_ran_flat(rng, 0, 3e5);
        number(&all, 'a')[i] = 1950 + unit % 7;
        number(&all, 'w')[i] = sin(unit) + 1e-6 * gsl_ran_ugaussian(rng);
        number(&all, 'x')[i] = x;
        number(&all, 'z')[i] = z;
        number(&all, 'n')[i] = x + z + 1e-6 * gsl_ran_ugaussian(rng);
        double eta = 2 + 0.3 * sin(3.0 * unit) + 0.2 * x + 0.05 * year - 0.01 * year * year;
        all.counts[i] = 1 + gsl_ran_poisson(rng, exp(eta + 0.3 * gsl_ran_ugaussian(rng)));
    }
    return all;
}

/* From the columns written out, in which only the zeros are not stored. */
static void add_sparse(const mix *design, const double *x, int64_t width, bool by_rows) {
    int64_t n = design->rows, lines = by_rows ? n : width, count = 0;
    int64_t *starts = scratch(lines + 1, sizeof *starts), *indices = scratch(n, sizeof *indices);
    double *values = DOUBLES(n);
    for (int64_t line = 0; line < lines; starts[++line] = count)
        for (int64_t k = 0; k < (by_rows ? width : n); k++) {
            double value = by_rows ? x[k * n + line] : x[line * n + k];
            if (value == 0) continue;
            indices[count] = k;
            values[count++] = value;
        }
    ASSERT_OK(pirls_data_add_sparse(design->data,
                                    (pirls_array){starts, lines + 1, PIRLS_INT64, PIRLS_HOST},
                                    (pirls_array){indices, count, PIRLS_INT64, PIRLS_HOST},
                                    (pirls_array){values, count, PIRLS_FLOAT64, PIRLS_HOST}, width,
                                    by_rows ? PIRLS_ROW_MAJOR : PIRLS_COLUMN_MAJOR, &error));
}

/* Returns the term's width. Without `design->x` that is all that it does. */
static int64_t add_term(const panel *all, const char *term, int64_t first, const mix *design) {
    int64_t n = design->rows;
    const char *kind = strchr(factors, tolower(*term)), *rest = term + (kind || *term == '1');
    const double *values = islower(*rest) ? number(all, *rest++) + first : NULL;
    int64_t dropped = islower(*term) != 0;
    int64_t levels = !kind          ? 0
                     : *kind == 'g' ? all->units
                     : *kind == 's' ? (all->units + 3) / 4
                                    : 5;
    if (!design->x) return kind ? levels - dropped : 1;

    double *x = design->x + design->columns * n;
    const int32_t *codes = kind ? all->codes[kind - factors] + first : NULL;
    for (int64_t i = 0; i < n; i++)
        if (!codes || codes[i] >= dropped)
            x[(codes ? codes[i] - dropped : 0) * n + i] = values ? values[i] : 1;
    if (!codes) {
        ASSERT_OK(values ? pirls_data_add_column(design->data, doubles(values, n), 1, &error)
                         : pirls_data_add_intercept(design->data, &error));
        return 1;
    }
    if (*rest == '\'') codes = memcpy(scratch(n, sizeof *codes), codes, n * sizeof *codes);
    pirls_factor factor = {{codes, n, PIRLS_INT32, PIRLS_HOST}, levels, dropped - 1, 0};
    if (*rest == '-' || *rest == '|')
        add_sparse(design, x, levels - dropped, *rest == '-');
    else
        ASSERT_OK(
            pirls_data_add_interaction(design->data, &factor, 1, doubles(values, n), 1, &error));
    return levels - dropped;
}

mix panel_design(const panel *all, const char *terms, int64_t first, int64_t rows) {
    mix design = {.data = make_data(rows), .rows = rows};
    for (int turn = 0; turn < 2; turn++) {
        if (turn) design.x = DOUBLES(rows * design.columns);
        design.columns = 0;
        for (const char *term = terms; *term; term += strcspn(term, " "), term += *term == ' ')
            design.columns += add_term(all, term, first, &design);
    }
    return design;
}
