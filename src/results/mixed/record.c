#include "results/mixed/record.h"

#include <math.h>
#include <string.h>

enum { HEAD_WORDS = sizeof(pirls_fit_mixed) / sizeof(double) };

_Static_assert(HEAD_WORDS == 228, "the stored format has this size");

uint64_t pirls_random_mark(const pirls_random *term, int64_t rows) {
    uint64_t mark = 0;
    for (int64_t i = 0; i < rows; i++) {
        double slope = pirls_array_value_or(&term->slope, i, 1);
        uint64_t bits = 0;
        memcpy(&bits, &slope, sizeof bits);
        mark = (mark ^ mark >> 29 ^ bits) * 0x9e3779b97f4a7c15U +
               (uint64_t)pirls_factor_level(&term->factor, i);
    }
    return mark;
}

pirls_fit_mixed *pirls_mixed_allocate(const pirls_data *data) {
    int64_t words = HEAD_WORDS;
    for (int k = 0; k < data->random_count; k++) words += 2 * data->random[k].factor.levels;
    pirls_fit_mixed *record = pirls_alloc_zeros(words, sizeof(double));
    if (!record) return NULL;
    record->words = words;
    record->about.terms = data->random_count;
    for (int k = 0; k < data->random_count; k++) {
        record->about.term[k].levels = data->random[k].factor.levels;
        record->sloped[k] = data->random[k].slope.values != NULL;
        record->marks[k] = pirls_random_mark(&data->random[k], data->rows);
    }
    return record;
}

bool pirls_mixed_is_whole(const pirls_fit_mixed *record, int64_t words) {
    if (words < HEAD_WORDS || record->words != words || record->about.terms < 1 ||
        record->about.terms > PIRLS_MAX_RANDOM)
        return false;
    for (int k = 0; k < record->about.terms; k++) {
        int64_t levels = record->about.term[k].levels;
        if (levels < 1 || levels > PIRLS_MAX_LEVELS) return false;
        words -= 2 * levels;
    }
    return words == HEAD_WORDS;
}

double *pirls_mixed_modes(const pirls_fit_mixed *record, int64_t term) {
    double *values = (double *)record->values;
    for (int k = 0; k < term; k++) values += 2 * record->about.term[k].levels;
    return values;
}

const pirls_mixture *pirls_fit_mixture(const pirls_fit *fit) {
    return fit->mixed ? &fit->mixed->about : NULL;
}

const double *pirls_fit_modes(const pirls_fit *fit, int64_t term) {
    bool known = fit->mixed && term >= 0 && term < fit->mixed->about.terms;
    return known ? pirls_mixed_modes(fit->mixed, term) : NULL;
}

const double *pirls_fit_modes_se(const pirls_fit *fit, int64_t term) {
    const double *modes = pirls_fit_modes(fit, term);
    return modes ? modes + fit->mixed->about.term[term].levels : NULL;
}

/* The part of a level's variance that its rows explain, on average. */
static double reliability(const pirls_fit *fit, int64_t term) {
    const pirls_random_term *about = &fit->mixed->about.term[term];
    const double *se = pirls_fit_modes_se(fit, term);
    double sum = 0;
    for (int64_t j = 0; j < about->levels; j++) sum += 1 - pow(se[j] / about->sd, 2);
    return fmin(fmax(sum / (double)about->observed, 1e-12), 1 - 1e-12);
}

void pirls_fit_sd_interval(const pirls_fit *fit, int64_t term, double reach, double *ends) {
    ends[0] = ends[1] = NAN;
    if (!fit->mixed || term < -1 || term >= fit->mixed->about.terms) return;
    const pirls_mixture *about = &fit->mixed->about;
    double sd = term < 0 ? sqrt(fit->dispersion) : about->term[term].sd;
    double se = term < 0 ? about->se_log_sigma : about->term[term].se_log_sd;
    if (sd == 0) ends[0] = 0;
    if (sd == 0 || isnan(se)) return;
    double part = term < 0 ? 1 : reliability(fit, term);
    for (int k = 0; k < 2; k++)
        ends[k] = sd * sqrt(fmax(1 + expm1((k ? 2 : -2) * reach * se * part) / part, 0));
}
