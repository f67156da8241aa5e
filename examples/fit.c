/* Regresses the first column of a CSV file of numbers on the others, and prints the fit.
 *
 *   cc fit.c $(pkg-config --cflags --libs pirls) -o fit
 *   ./fit randhie.csv negative_binomial [auto|cpu|gpu|reference]
 */
#define _POSIX_C_SOURCE 200809L
#include <math.h>
#include <pirls.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COLUMNS = 256 };

typedef struct table {
    char *header, *names[MAX_COLUMNS];
    int64_t rows, columns;
    double *y, *x; /* x is row-major, with a 1 in the place of each y */
} table;

static pirls_error error;

static _Noreturn void fail(const char *message) {
    (void)fprintf(stderr, "fit: %s\n", message);
    exit(EXIT_FAILURE);
}

static void check(pirls_status status) {
    if (status != PIRLS_OK) fail(error.message);
}

static void *grow(void *memory, int64_t doubles) {
    memory = realloc(memory, doubles * sizeof(double));
    if (!memory) fail("out of memory");
    return memory;
}

static void read_row(table *t, char *line) {
    if ((t->rows & (t->rows - 1)) == 0) {
        t->y = grow(t->y, 2 * t->rows + 1);
        t->x = grow(t->x, (2 * t->rows + 1) * t->columns);
    }
    double *row = t->x + t->rows * t->columns;
    for (int64_t j = 0; j < t->columns; j++) {
        char *end = NULL;
        row[j] = strtod(line, &end);
        if (end == line || (j + 1 < t->columns ? *end != ',' : !strchr("\r\n", *end))) {
            (void)fprintf(stderr, "fit: data row %lld, column %s: ", (long long)t->rows + 1,
                          t->names[j]);
            (void)fputs("expected a number. Fix: give one for each name in the header.\n", stderr);
            exit(EXIT_FAILURE);
        }
        line = end + 1;
    }
    t->y[t->rows++] = row[0];
    row[0] = 1;
}

static table read_table(const char *path) {
    table t = {0};
    char *line = NULL;
    size_t size = 0;
    FILE *file = fopen(path, "r");
    if (!file || getline(&t.header, &size, file) < 0) fail("cannot read the file");
    for (char *name = strtok(t.header, ",\r\n"); name; name = strtok(NULL, ",\r\n")) {
        if (t.columns == MAX_COLUMNS) fail("this example reads up to 256 columns");
        t.names[t.columns++] = name;
    }
    if (t.columns == 0) fail("the first line must name the columns");
    for (size = 0; getline(&line, &size, file) > 0;)
        if (line[strspn(line, "\r\n")]) read_row(&t, line);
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
    printf("%-12s %11s %11s %8s %10s %11s %11s\n", "", "estimate", "std. error",
           isinf(pirls_fit_df_test(fit)) ? "z" : "t", "p-value", "2.5%", "97.5%");
    for (int64_t j = 0; j < t->columns; j++)
        printf("%-12s %11.7f %11.7f %8.2f %10.3g %11.7f %11.7f\n", j ? t->names[j] : "(intercept)",
               pirls_fit_coef(fit)[j], pirls_fit_se(fit)[j], statistic[j], p_value[j], lower[j],
               upper[j]);
    printf("\ndeviance %.4f on %.0f degrees of freedom, null %.4f, AIC %.4f\n",
           pirls_fit_deviance(fit), pirls_fit_df_residual(fit), pirls_fit_null_deviance(fit),
           pirls_fit_aic(fit));
    if (!isnan(pirls_fit_theta(fit))) printf("theta %.7f\n", pirls_fit_theta(fit));
    printf("outcome: %s. %s\n", pirls_outcome_name(pirls_fit_outcome(fit)), pirls_fit_advice(fit));
    printf("backend: %s (%s)\n", pirls_backend_name(pirls_fit_backend(fit)),
           pirls_fit_backend_reason(fit));
}

int main(int argc, char **argv) {
    if (argc < 3) fail("usage: fit FILE.csv FAMILY [auto|cpu|gpu|reference]");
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
