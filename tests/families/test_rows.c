/* The row kernels against the 60-digit values of the reference's rows.csv. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/harness.h"

enum { PARAM, ETA, Y, WEIGHT, MU, GRAD_ETA, W_FISHER, W_OBSERVED, DEV, FIELDS, MAX_ROWS = 256 };

/* Consecutive lines that share a family, a link and a parameter. */
typedef struct group {
    char key[128];
    int count;
    double field[FIELDS][MAX_ROWS];
} group;

static void check_field(const group *rows, int i, const char *name, double value, double expected,
                        double scale) {
    ck_assert_msg(fabs(value - expected) <= 1e-10 * (scale == 0 ? 1 : fabs(scale)),
                  "%s at eta = %g, y = %g: %s is %.17g, not %.17g", rows->key, rows->field[ETA][i],
                  rows->field[Y][i], name, value, expected);
}

static void check_group(const group *rows) {
    char name[64], link[64];
    ck_assert_int_eq(sscanf(rows->key, "%63[^,],%63[^,]", name, link), 2);
    pirls_family *family = make_family(name, link);
    if (pirls_family_param_count(family) > 0)
        ASSERT_OK(pirls_family_set_param(family, pirls_family_param_name(family, 0),
                                         rows->field[PARAM][0], &error));

    const double(*want)[MAX_ROWS] = rows->field;
    double got[FIELDS][MAX_ROWS];
    uint32_t flags[MAX_ROWS];
    pirls_rows out = {.mu = got[MU],
                      .grad_eta = got[GRAD_ETA],
                      .w_fisher = got[W_FISHER],
                      .w_hessian = got[W_OBSERVED],
                      .dev = got[DEV],
                      .flags = flags};
    ASSERT_OK(pirls_family_rows(context, family, backend, PIRLS_OBSERVED, rows->count, want[ETA],
                                want[Y], want[WEIGHT], &out, &error));
    static const char *const names[] = {"mu", "grad_eta", "w_fisher", "w_observed", "dev"};
    for (int i = 0; i < rows->count; i++) {
        ck_assert_uint_eq(flags[i], 0);
        for (int k = MU; k <= DEV; k++) {
            double scale = fabs(want[k][i]);
            if (k == W_OBSERVED)
                scale = fmax(scale, fmax(want[W_FISHER][i], fabs(want[GRAD_ETA][i])));
            check_field(rows, i, names[k - MU], got[k][i], want[k][i], scale);
        }
    }
}

static void add_line(group *rows, char *line) {
    char *param = strchr(strchr(line, ',') + 1, ',');
    char key[sizeof rows->key];
    (void)snprintf(key, sizeof key, "%.*s", (int)(strchr(param + 1, ',') - line), line);
    if (rows->count == MAX_ROWS || (rows->count > 0 && strcmp(key, rows->key) != 0)) {
        check_group(rows);
        rows->count = 0;
    }
    memcpy(rows->key, key, sizeof key);
    for (int k = 0; k < FIELDS; k++) rows->field[k][rows->count] = strtod(param + 1, &param);
    rows->count++;
}

static void close_file(void *file) { (void)fclose(file); }

BACKEND_TEST(rows_match_the_reference) {
    const char *folder = getenv("PIRLS_REFERENCE");
    if (!folder) {
        skip("PIRLS_REFERENCE is not set");
        return;
    }
    char line[4096];
    (void)snprintf(line, sizeof line, "%s/rows.csv", folder);
    FILE *file = fopen(line, "r");
    ck_assert_msg(file, "cannot read %s", line);
    defer(close_file, file);

    group *rows = scratch(1, sizeof *rows);
    ck_assert_ptr_nonnull(fgets(line, sizeof line, file));
    while (fgets(line, sizeof line, file)) add_line(rows, line);
    ck_assert_int_gt(rows->count, 0);
    check_group(rows);
}
