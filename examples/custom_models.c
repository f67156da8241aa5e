/* Validates each family of custom_models.h, and fits it to rows simulated with eta = 0.5 + 1.2 x.
 *
 *   cc custom_models.c $(pkg-config --cflags --libs pirls) -lm && ./a.out
 */
#include "custom_models.h"

#include <math.h>
#include <stdio.h>

enum { ROWS = 20000 };

static double uniform(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return ((double)(state >> 12) + 0.5) / 0x1p52;
}

static double draw_answer(double eta) { return uniform() < 0.25 + 0.75 / (1 + exp(-eta)); }

static double draw_positive_count(double eta) {
    double rate = exp(eta), chance = rate / expm1(rate), left = uniform() - chance;
    int count = 1;
    for (; left > 0 && chance > 0; left -= chance) chance *= rate / ++count;
    return count;
}

static double draw_with_outliers(double eta) { return eta + tan(acos(-1) * (uniform() - 0.5)); }

static int show(pirls_context *context, const char *title, pirls_spec spec,
                double (*draw)(double)) {
    static double x[ROWS], y[ROWS];
    for (int i = 0; i < ROWS; i++) {
        x[i] = 4 * uniform() - 2;
        y[i] = draw(0.5 + 1.2 * x[i]);
    }
    pirls_array column = {.values = x, .length = ROWS};
    pirls_response response = {.y = {.values = y, .length = ROWS}};

    pirls_error error;
    pirls_family *family = NULL;
    pirls_report *report = NULL;
    pirls_data *data = NULL;
    pirls_fit *fit = NULL;
    int failed = pirls_family_create_custom(&spec, &family, &error) ||
                 pirls_family_validate(context, family, NULL, &report, &error) ||
                 pirls_data_create(ROWS, &data, &error) || pirls_data_add_intercept(data, &error) ||
                 pirls_data_add_column(data, column, 1, &error) ||
                 pirls_fit_create(context, data, family, &response, NULL, &fit, &error);
    if (failed) {
        (void)fprintf(stderr, "%s: %s\n", title, error.message);
    } else {
        const double *coef = pirls_fit_coef(fit), *se = pirls_fit_se(fit);
        printf("%s\n\n%s\n", title, pirls_report_text(report));
        printf("%s on the %s: intercept %.3f (se %.3f), slope %.3f (se %.3f)\n\n",
               pirls_outcome_name(pirls_fit_outcome(fit)),
               pirls_backend_name(pirls_fit_backend(fit)), coef[0], se[0], coef[1], se[1]);
        failed = !pirls_report_ok(report);
    }
    pirls_fit_destroy(fit);
    pirls_data_destroy(data);
    pirls_report_destroy(report);
    pirls_family_destroy(family);
    return failed;
}

int main(void) {
    pirls_context *context = NULL;
    if (pirls_context_create(&context, NULL) != PIRLS_OK) return 1;
    int failed =
        show(context, "Logit with a guessing floor", guessing_logit(), draw_answer) ||
        show(context, "Zero-truncated Poisson", zero_truncated_poisson(), draw_positive_count) ||
        show(context, "Huber loss", huber_loss(), draw_with_outliers);
    pirls_context_destroy(context);
    return failed;
}
