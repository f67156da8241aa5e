#include "results/absorbed/spelled.h"

#include "base/algebra.h"
#include "results/absorbed/record.h"

/* In a direction, it puts a level's rows past any cut. */
static const double FAR = 1e100;

pirls_status pirls_spelled_check(int64_t factors, pirls_error *error) {
    if (factors == 1) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "batches and parts can absorb one factor, with no slopes or random effects. "
                      "Fix: load the rows "
                      "into one design, or give the other terms as ordinary ones.");
}

pirls_status pirls_spelled_design(const pirls_data *data, const pirls_response *response,
                                  pirls_data **spelled, pirls_error *error) {
    int terms = data->absorbed_count + data->random_count + (pirls_data_sloped(data) != 0);
    PIRLS_TRY(pirls_spelled_check(terms, error));
    pirls_factor factor = *data->absorbed;
    if (pirls_needs_device(data, response) || factor.codes.memory != PIRLS_HOST)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a batch or part with an absorbed factor is in device memory. Fix: copy "
                          "it to the host.");
    factor.levels = pirls_spelled_width(factor.levels, data->columns);
    PIRLS_TRY(pirls_data_create(data->rows, spelled, error));
    pirls_status status = pirls_data_add_factor(*spelled, &factor, error);
    for (int64_t b = 0; status == PIRLS_OK && b < data->block_count; b++)
        status = pirls_data_append(*spelled, data->blocks[b], error);
    if (status == PIRLS_OK) return status;
    pirls_data_destroy(*spelled);
    *spelled = NULL;
    return status;
}

/* A fit with the numbers of `from`, and its regressors after so many `levels`. */
static pirls_fit *copy_regressors(const pirls_fit *from, int64_t levels, int64_t flagged) {
    int64_t q = pirls_fit_others(from);
    pirls_fit *fit = pirls_fit_allocate(NULL, levels + q, levels, 0, flagged);
    if (!fit) return NULL;
    size_t first = offsetof(pirls_fit, outcome);
    memcpy((char *)fit + first, (const char *)from + first, offsetof(pirls_fit, coef) - first);
    double *const to[] = {fit->coef, fit->se, fit->column_edf, fit->tied, fit->finite};
    double *const given[] = {from->coef, from->se, from->column_edf, from->tied, from->finite};
    for (int k = 0; k < 5; k++) pirls_copy(q, given[k] + from->levels, to[k] + levels);
    pirls_copy(q * q, from->root, fit->root);
    memcpy(fit->flagged, from->flagged, flagged * sizeof *fit->flagged);
    return fit;
}

/* Adds a multiple of a spelled vector to one of the record's. */
static void add_vector(const pirls_fit *spelled, const double *v, double times,
                       const pirls_fit_absorbed *record, int which) {
    double *out = pirls_absorbed_vector(record, which);
    pirls_axpy((int)record->columns, times, v + spelled->levels, out);
    pirls_axpy((int)record->levels, times, v, out + record->columns);
}

/* The kept rows leave open the direction and its sway, beside what all the rows do. */
static void write_vectors(const pirls_fit *spelled, pirls_fit_absorbed *record) {
    double times = spelled->cut > 0 ? fmax(1, 1e-6 / spelled->cut) : 0;
    add_vector(spelled, spelled->finite, 1, record, PIRLS_VECTOR_FINITE);
    add_vector(spelled, spelled->direction, 1, record, PIRLS_VECTOR_DIRECTION);
    add_vector(spelled, spelled->alias, 1, record, PIRLS_VECTOR_ALIAS + 1);
    add_vector(spelled, spelled->alias, 1, record, PIRLS_VECTOR_ALIAS);
    add_vector(spelled, spelled->direction, times, record, PIRLS_VECTOR_ALIAS);
    add_vector(spelled, spelled->sway, times, record, PIRLS_VECTOR_ALIAS);
    record->cut = spelled->cut;
}

/* A level's row of the covariance's root is minus its centres times the regressors' root. */
static void write_centres(const pirls_fit *spelled, const pirls_fit_absorbed *record) {
    int64_t q = record->columns, levels = record->levels;
    double *centres = pirls_absorbed_levels(record, PIRLS_LEVELS_CENTRES);
    for (int64_t j = 0; j < q; j++) {
        const double *column = spelled->root + j * q;
        double *own = centres + j * levels;
        if (column[j] == 0) continue;
        for (int64_t l = 0; l < levels; l++) own[l] = -spelled->level_root[l * q + j] / column[j];
        for (int64_t k = 0; k < j; k++)
            pirls_axpy((int)levels, -column[k] / column[j], centres + k * levels, own);
    }
}

static void write_levels(const pirls_fit *spelled, const int64_t *counts,
                         pirls_fit_absorbed *record) {
    pirls_absorption *about = &record->about;
    for (int64_t l = 0; l < record->levels; l++) {
        bool empty = counts[l] == 0 && !isinf(spelled->coef[l]);
        pirls_absorbed_levels(record, PIRLS_LEVELS_EFFECTS)[l] = counts[l] > 0 ? spelled->finite[l]
                                                                 : empty       ? NAN
                                                                               : spelled->coef[l];
        pirls_absorbed_levels(record, PIRLS_LEVELS_KEPT)[l] = counts[l] > 1;
        pirls_absorbed_levels(record, PIRLS_LEVELS_NULL)[l] = counts[l] == 0;
        pirls_absorbed_levels(record, PIRLS_LEVELS_NULL + 1)[l] = empty;
        about->rank += !empty;
        about->components += counts[l] > 0;
        about->singletons += counts[l] == 1;
        about->kept_rows += counts[l] > 1 ? counts[l] : 0;
    }
}

pirls_fit *pirls_spelled_absorb(const pirls_fit *spelled, int64_t levels, const int64_t *counts) {
    const pirls_data outline = {.columns = pirls_fit_others(spelled),
                                .absorbed_count = 1,
                                .absorbed = {{.levels = levels}}};
    pirls_fit *fit = copy_regressors(spelled, 0, spelled->flagged_count);
    if (!fit || !(fit->absorbed = pirls_absorbed_allocate(NULL, &outline, 0))) {
        pirls_fit_destroy(fit);
        return NULL;
    }
    for (int64_t j = 0; j < fit->columns; j++)
        if (isinf(fit->coef[j]) && spelled->direction[spelled->levels + j] == 0) fit->coef[j] = NAN;
    write_vectors(spelled, fit->absorbed);
    write_centres(spelled, fit->absorbed);
    write_levels(spelled, counts, fit->absorbed);
    *pirls_absorbed_marks(fit->absorbed) = NAN;
    fit->absorbed->about.small_sample = pirls_absorbed_small_sample(fit);
    return fit;
}

pirls_fit *pirls_spelled_view(const pirls_fit *fit) {
    const pirls_fit_absorbed *record = fit->absorbed;
    int64_t q = fit->columns, levels = record->levels, width = pirls_spelled_width(levels, q);
    pirls_fit *view = copy_regressors(fit, width, 0);
    if (!view) return NULL;
    const double *finite = pirls_absorbed_vector(record, PIRLS_VECTOR_FINITE);
    const double *direction = pirls_absorbed_vector(record, PIRLS_VECTOR_DIRECTION);
    const double *centres = pirls_absorbed_levels(record, PIRLS_LEVELS_CENTRES);
    pirls_clear(width * (q + 1), view->level_root);
    pirls_copy(levels, finite + q, view->finite);
    pirls_copy(q, direction, view->direction + width);
    view->cut = record->cut > 0 ? record->cut : 1;
    for (int64_t l = 0; l < levels; l++) {
        bool kept = pirls_absorbed_levels(record, PIRLS_LEVELS_KEPT)[l] > 0;
        view->direction[l] = kept ? direction[q + l] : FAR;
        for (int64_t j = 0; kept && j < q; j++)
            for (int64_t k = 0; k <= j; k++)
                view->level_root[l * q + j] -= centres[k * levels + l] * fit->root[j * q + k];
    }
    return view;
}
