/* Regresses the first column of a CSV file of numbers on the others, and prints the fit. Leading
 * columns without a name are row labels, as pandas and R write them, and are skipped.
 *
 *   cc fit.c $(pkg-config --cflags --libs pirls) -o fit
 *   ./fit randhie.csv negative_binomial [auto|cpu|gpu|reference]
 */
#define _DEFAULT_SOURCE
#include <err.h>
#include <errno.h>
#include <math.h>
#include <pirls.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COLUMNS = 256 };

typedef struct table {
    char *header, *names[MAX_COLUMNS];
    int64_t rows;
    int labels, columns;
    double *y, *x; /* x is row-major, with a 1 in the place of each y */
} table;

static pirls_error error;

#define FAIL(...) errx(EXIT_FAILURE, __VA_ARGS__)

static void check(pirls_status status) {
    if (status != PIRLS_OK) FAIL("%s", error.message);
}

static void *grow(void *memory, int64_t doubles) {
    memory = realloc(memory, doubles * sizeof(double));
    if (!memory) FAIL("out of memory");
    return memory;
}

/* Cuts a line into fields without their spaces and quotes, and counts them to the last full one. */
static int split(char *line, const char *separator, char **fields) {
    static const char padding[] = " \t\r\n\"";
    int count = 0;
    for (int j = 0; line; j++) {
        if (j == MAX_COLUMNS) FAIL("a line has too many fields. Fix: give up to %d.", MAX_COLUMNS);
        char *field = strsep(&line, separator), *end = field + strlen(field);
        while (end > field && strchr(padding, end[-1])) *--end = '\0';
        fields[j] = field + strspn(field, padding);
        if (*fields[j]) count = j + 1;
    }
    return count;
}

static bool read_number(const char *text, double *value) {
    char *end = NULL;
    *value = strtod(text, &end);
    return end != text && !*end && isfinite(*value);
}

static void read_row(table *t, char **fields, long line) {
    if ((t->rows & (t->rows - 1)) == 0) {
        t->y = grow(t->y, 2 * t->rows + 1);
        t->x = grow(t->x, (2 * t->rows + 1) * t->columns);
    }
    double *row = t->x + t->rows * t->columns;
    for (int j = 0; j < t->columns; j++)
        if (!read_number(fields[j], &row[j]))
            FAIL("line %ld, column %s: \"%s\" is not a finite number. Fix: correct it or drop the "
                 "line.",
                 line, t->names[j], fields[j]);
    t->y[t->rows++] = row[0];
    row[0] = 1;
}

/* pandas gives the second kind of name to labels that it has read back as a column. */
static bool is_unnamed(const char *name) { return !*name || strncmp(name, "Unnamed: ", 9) == 0; }

static void read_names(table *t, const char *separator, const char *path) {
    char *fields[MAX_COLUMNS], *line = t->header;
    if (strncmp(line, "\xEF\xBB\xBF", 3) == 0) line += 3;
    int count = split(line, separator, fields);
    while (t->labels < count && is_unnamed(fields[t->labels])) t->labels++;
    for (int j = t->labels; j < count; j++) {
        if (is_unnamed(fields[j]))
            FAIL("column %d of %s has no name. Fix: name it or remove it.", j + 1, path);
        t->names[t->columns++] = fields[j];
    }
    if (t->columns == 0 || read_number(t->names[0], &(double){0}))
        FAIL("line 1 of %s does not name the columns. Fix: put the names there.", path);
}

static table read_table(const char *path) {
    table t = {0};
    char *line = NULL, *fields[MAX_COLUMNS];
    size_t size = 0;
    FILE *file = fopen(path, "r");
    if (!file) FAIL("%s: %s. Fix: name a CSV file.", path, strerror(errno));
    if (getline(&t.header, &size, file) < 0) FAIL("%s is empty. Fix: name a CSV file.", path);
    const char separator[] = {t.header[strcspn(t.header, ",;\t")], '\0'};
    read_names(&t, separator, path);
    size = 0;
    for (long number = 2; getline(&line, &size, file) > 0; number++) {
        int count = split(line, separator, fields);
        if (count == 0) continue;
        if (count != t.labels + t.columns)
            FAIL("line 1 names %d columns and line %ld fills %d. Fix: start with the names, and "
                 "give a number for each on every line.",
                 t.labels + t.columns, number, count);
        read_row(&t, fields + t.labels, number);
    }
    if (t.rows == 0)
        FAIL("%s has only one line. Fix: end each row with a line feed, the names first.", path);
    free(line);
    (void)fclose(file);
    return t;
}

static void print_fit(const table *t, const pirls_family *family, const pirls_fit *fit) {
    double statistic[MAX_COLUMNS], p_value[MAX_COLUMNS], lower[MAX_COLUMNS], upper[MAX_COLUMNS];
    pirls_fit_test(fit, statistic, p_value);
    check(pirls_fit_intervals(fit, 0.95, lower, upper, &error));
    printf("%s: %s family, %s link, %lld rows\n\n", t->names[0], pirls_family_name(family),
           pirls_family_link(family), (long long)pirls_fit_observations(fit));
    int width = 12;
    for (int j = 1; j < t->columns; j++)
        if ((int)strlen(t->names[j]) > width) width = (int)strlen(t->names[j]);
    printf("%-*s %13s %13s %9s %10s %13s %13s\n", width, "", "estimate", "std. error",
           isinf(pirls_fit_df_test(fit)) ? "z" : "t", "p-value", "2.5%", "97.5%");
    for (int64_t j = 0; j < t->columns; j++)
        printf("%-*s %13.7g %13.7g %9.4g %10.3g %13.7g %13.7g\n", width,
               j ? t->names[j] : "(intercept)", pirls_fit_coef(fit)[j], pirls_fit_se(fit)[j],
               statistic[j], p_value[j], lower[j], upper[j]);
    printf("\ndeviance %.9g on %.0f degrees of freedom, null %.9g, AIC %.9g\n",
           pirls_fit_deviance(fit), pirls_fit_df_residual(fit), pirls_fit_null_deviance(fit),
           pirls_fit_aic(fit));
    if (!isnan(pirls_fit_theta(fit))) printf("theta %.7g\n", pirls_fit_theta(fit));
    printf("outcome: %s. %s\n", pirls_outcome_name(pirls_fit_outcome(fit)), pirls_fit_advice(fit));
    printf("backend: %s (%s)\n", pirls_backend_name(pirls_fit_backend(fit)),
           pirls_fit_backend_reason(fit));
}

int main(int argc, char **argv) {
    if (argc < 3) FAIL("usage: fit FILE.csv FAMILY [auto|cpu|gpu|reference]");
    pirls_options options = PIRLS_OPTIONS_INIT;
    while (argc > 3 && pirls_backend_name(options.backend) &&
           strcmp(argv[3], pirls_backend_name(options.backend)) != 0)
        options.backend++;
    table t = read_table(argv[1]);

    pirls_context *context = NULL;
    pirls_family *family = NULL;
    pirls_data *data = NULL;
    pirls_fit *fit = NULL;
    pirls_array x = {.values = t.x, .length = t.rows * t.columns};
    pirls_response response = {.y = {.values = t.y, .length = t.rows}};
    check(pirls_context_create(&context, &error));
    check(pirls_family_create(argv[2], NULL, &family, &error));
    check(pirls_data_create(t.rows, &data, &error));
    check(pirls_data_add_matrix(data, x, t.columns, PIRLS_ROW_MAJOR, 0, &error));
    check(pirls_fit_create(context, data, family, &response, &options, &fit, &error));
    print_fit(&t, family, fit);

    pirls_fit_destroy(fit);
    pirls_data_destroy(data);
    pirls_family_destroy(family);
    pirls_context_destroy(context);
    free(t.x);
    free(t.y);
    free(t.header);
    return EXIT_SUCCESS;
}
