#include "systems/eliminated/centres.h"

#include "base/algebra.h"

static const double *centres_of(const pirls_elimination *request, int64_t l) {
    return request->centres + l * request->centred;
}

/* Marks the columns that will have centres, and returns their number. */
static int64_t mark(const pirls_levels *levels, const bool *chosen, const pirls_transform *change,
                    double *marks) {
    const pirls_elimination *old = &levels->request;
    int64_t count = 0;
    pirls_clear(levels->q, marks);
    for (int64_t k = 0; k < old->centred; k++) marks[old->columns[k]] = 1;
    for (int64_t j = levels->q - 1; j >= 0; j--) {
        if (change)
            PIRLS_EACH_SOURCE (source, change, j) marks[j] += marks[source->column];
        if (chosen) marks[j] += chosen[j];
        count += marks[j] != 0;
    }
    return count;
}

static bool remake(pirls_levels *levels, const bool *chosen, const pirls_transform *change) {
    pirls_elimination *request = &levels->request;
    pirls_buffer storage = {0};
    double *row = levels->rooms;
    int64_t count = mark(levels, chosen, change, row);
    double *centres = pirls_buffer_reserve(&storage, (request->width + 2) * count, sizeof *centres);
    if (!centres) return false;
    int64_t *columns = (int64_t *)(centres + (request->width + 1) * count);
    for (int64_t j = 0, k = 0; j < levels->q; j++)
        if (row[j] != 0) columns[k++] = j;
    for (int64_t l = 0; l < request->width; l++) {
        const double *products = pirls_levels_cell(levels, l) + PIRLS_CELL_PRODUCTS;
        for (int j = 0; j < levels->q; j++)
            row[j] = chosen && chosen[j] ? products[j] * levels->inverse[l] : 0;
        for (int64_t k = 0; k < request->centred; k++)
            row[request->columns[k]] += centres_of(request, l)[k];
        pirls_transform_transposed_times(change, row);
        for (int64_t k = 0; k < count; k++) centres[l * count + k] = row[columns[k]];
    }
    pirls_clear(count, centres + request->width * count);
    pirls_buffer_free(&levels->centring);
    levels->centring = storage;
    *request = (pirls_elimination){.first = request->first,
                                   .width = request->width,
                                   .centred = count,
                                   .columns = columns,
                                   .centres = centres};
    return true;
}

bool pirls_centres_add(pirls_levels *levels, const bool *chosen) {
    return remake(levels, chosen, NULL);
}

bool pirls_centres_follow(pirls_levels *levels, const pirls_transform *change) {
    return remake(levels, NULL, change);
}

void pirls_centres_times(const pirls_levels *levels, double *own, const double *others) {
    const pirls_elimination *request = &levels->request;
    for (int64_t l = 0; request->centred > 0 && l < request->width; l++)
        for (int64_t k = 0; k < request->centred; k++)
            own[l] -= centres_of(request, l)[k] * others[request->columns[k]];
}

void pirls_centres_transposed_times(const pirls_levels *levels, const double *own, double *others) {
    const pirls_elimination *request = &levels->request;
    for (int64_t l = 0; request->centred > 0 && l < request->width; l++)
        for (int64_t k = 0; k < request->centred; k++)
            others[request->columns[k]] -= centres_of(request, l)[k] * own[l];
}

void pirls_centres_penalize(pirls_levels *levels, const double *own, double *gram) {
    const pirls_elimination *request = &levels->request;
    for (int64_t l = 0; l < request->width; l++) {
        double *cell = pirls_levels_cell(levels, l);
        cell[PIRLS_CELL_DIAGONAL] += own[l];
        for (int64_t k = 0; k < request->centred; k++) {
            const double *centres = centres_of(request, l);
            double *column = gram + request->columns[k] * levels->q, pull = own[l] * centres[k];
            cell[PIRLS_CELL_PRODUCTS + request->columns[k]] -= pull;
            for (int64_t i = 0; i <= k; i++) column[request->columns[i]] += pull * centres[i];
        }
    }
}

bool pirls_centres_use(const pirls_levels *levels, const bool *own) {
    const pirls_elimination *request = &levels->request;
    for (int64_t l = 0; request->centred > 0 && l < request->width; l++)
        for (int64_t k = 0; own[l] && k < request->centred; k++)
            if (centres_of(request, l)[k] != 0) return true;
    return false;
}
