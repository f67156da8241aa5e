#include "support/cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *read_file(const char *folder, const char *name) {
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s/%s", getenv("PIRLS_REFERENCE"), folder, name);
    FILE *file = fopen(path, "r");
    ck_assert_msg(file, "cannot open %s", path);
    ck_assert_int_eq(fseek(file, 0, SEEK_END), 0);
    size_t size = ftell(file);
    ck_assert_int_eq(fseek(file, 0, SEEK_SET), 0);
    char *text = scratch((int64_t)size + 1, 1);
    ck_assert_uint_eq(fread(text, 1, size, file), size);
    (void)fclose(file);
    return text;
}

double *case_table(const reference_case *c, const char *file, int64_t rows, int64_t columns) {
    char *at = strchr(read_file(c->name, file), '\n');
    double *table = DOUBLES(rows * columns);
    for (int64_t i = 0; i < rows; i++)
        for (int64_t j = 0; j < columns; j++) table[j * rows + i] = strtod(at + 1, &at);
    return table;
}

static char *copy_word(const char *text) {
    size_t length = strcspn(text, " \n");
    return memcpy(scratch((int64_t)length + 1, 1), text, length);
}

static const char *next_line(const char *line) {
    const char *end = strchr(line, '\n');
    return end && end[1] ? end + 1 : NULL;
}

static const char *after_key(const reference_case *c, const char *key) {
    size_t length = strlen(key);
    for (const char *line = c->text; line; line = next_line(line))
        if (strncmp(line, key, length) == 0 && line[length] == ' ') return line + length + 1;
    return NULL;
}

const char *case_name(int index) {
    const char *line = getenv("PIRLS_REFERENCE") ? read_file(".", "index.txt") : NULL;
    for (; line && index > 0; index--) line = next_line(line);
    return line ? copy_word(line) : NULL;
}

const char *case_word(const reference_case *c, const char *key) {
    const char *value = after_key(c, key);
    return value ? copy_word(value) : "";
}

const double *case_numbers(const reference_case *c, const char *key, int64_t *count) {
    char *at = (char *)after_key(c, key);
    *count = 0;
    if (!at) return NULL;
    double *numbers = DOUBLES((int64_t)strcspn(at, "\n"));
    while (*at && *at != '\n') numbers[(*count)++] = strtod(at, &at);
    return numbers;
}

static double number(const reference_case *c, const char *key) {
    const char *value = after_key(c, key);
    return value ? strtod(value, NULL) : NAN;
}

double *case_matrix(const reference_case *c, const char *file) {
    return case_table(c, file, c->p, c->p);
}

bool case_load(const char *name, reference_case *c) {
    if (!getenv("PIRLS_REFERENCE")) {
        skip("PIRLS_REFERENCE is not set");
        return false;
    }
    *c = (reference_case){.name = name, .text = read_file(name, "case.txt")};
    int64_t n = c->n = (int64_t)number(c, "n"), p = c->p = (int64_t)number(c, "p");
    double *table = case_table(c, "data.csv", n, p + 3);
    c->tolerance = number(c, "tolerance");
    c->x = table + 3 * n;
    c->data = make_dense(c->x, n, p);
    c->response =
        (pirls_response){doubles(table, n), doubles(table + n, n), doubles(table + 2 * n, n)};
    c->options = make_options();
    if (after_key(c, "penalty")) c->options.penalty = doubles(case_matrix(c, "penalty.csv"), p * p);
    return true;
}

pirls_family *case_family(const reference_case *c) {
    pirls_family *family = make_family(case_word(c, "family"), case_word(c, "link"));
    for (int64_t k = 0; k < pirls_family_param_count(family) && !after_key(c, "estimate_theta");
         k++) {
        const char *name = pirls_family_param_name(family, k);
        ASSERT_OK(pirls_family_set_param(family, name, number(c, name), &error));
    }
    return family;
}

static void assert_within(const reference_case *c, const char *key, int64_t index, double value,
                          double expected, double scale) {
    char what[256];
    (void)snprintf(what, sizeof what, "%s: %s[%d]", c->name, key, (int)index);
    assert_near(value, expected, c->tolerance * scale, what, __FILE__, __LINE__);
}

void case_assert(const reference_case *c, const char *key, const double *values) {
    static const char *const absolute_near_zero = " loglik aic objective criterion ";
    int64_t count = 0;
    const double *expected = case_numbers(c, key, &count);
    double least = strlen(key) > 2 && strstr(absolute_near_zero, key) ? 1 : 0;
    for (int64_t k = 0; k < count; k++)
        assert_within(c, key, k, values[k], expected[k], fmax(least, fabs(expected[k])));
}

void case_assert_coef(const reference_case *c, const char *key, const char *scale_key,
                      const double *coef) {
    int64_t count = 0;
    const double *scale = case_numbers(c, scale_key, &count);
    const double *expected = case_numbers(c, key, &count);
    for (int64_t j = 0; j < count; j++) assert_within(c, key, j, coef[j], expected[j], scale[j]);
}

static void assert_rows(const reference_case *c, const pirls_fit *fit) {
    int64_t count = 0, found = 0;
    const int64_t *rows = pirls_fit_flagged_rows(fit, &found);
    const double *expected = case_numbers(c, "boundary_rows", &count);
    if (!expected) expected = case_numbers(c, "separated_rows", &count);
    if (strcmp(case_word(c, "separation"), "complete") == 0) count = c->n;
    ck_assert_msg(found == count, "%s: %d rows flagged, not %d", c->name, (int)found, (int)count);
    for (int64_t k = 0; expected && k < count; k++)
        assert_within(c, "rows", k, (double)rows[k] + 1, expected[k], 0);
}

void case_assert_fit(const reference_case *c, const pirls_fit *fit) {
    static const struct {
        const char *key;
        double (*get)(const pirls_fit *);
    } scalars[] = {{"null_deviance", pirls_fit_null_deviance},
                   {"dispersion", pirls_fit_dispersion},
                   {"loglik", pirls_fit_loglik},
                   {"aic", pirls_fit_aic},
                   {"edf", pirls_fit_edf},
                   {"df_residual", pirls_fit_df_residual},
                   {"objective", pirls_fit_objective}};
    const char *expect = case_word(c, "expect"),
               *outcome = pirls_outcome_name(pirls_fit_outcome(fit));
    ck_assert_msg(strcmp(outcome, strcmp(expect, "rank_deficient") ? expect : "converged") == 0,
                  "%s: %s, not %s", c->name, outcome, expect);
    assert_rows(c, fit);
    case_assert_coef(c, "coef", "coef_scale", pirls_fit_coef(fit));
    case_assert(c, "se", pirls_fit_se(fit));
    case_assert(c, "rank", &(double){(double)pirls_fit_rank(fit)});
    if (after_key(c, "estimate_theta")) case_assert(c, "theta", &(double){pirls_fit_theta(fit)});
    for (size_t k = 0; k < sizeof scalars / sizeof *scalars; k++)
        case_assert(c, scalars[k].key, &(double){scalars[k].get(fit)});
    if (number(c, "deviance") != 0)
        case_assert(c, "deviance", &(double){pirls_fit_deviance(fit)});
    else
        assert_within(c, "deviance", 0, pirls_fit_deviance(fit), 0,
                      number(c, "null_deviance") * (after_key(c, "separation") ? 1 : c->tolerance));
}
