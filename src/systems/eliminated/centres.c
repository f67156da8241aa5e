#include "systems/eliminated/centres.h"

#include "base/algebra.h"

static const double *centres_of(const pirls_elimination *request, int64_t l) {
    return request->centres + l * request->centred;
}

bool pirls_centres_add(pirls_levels *levels, bool *chosen, const pirls_transform *change) {
    pirls_elimination *request = &levels->request;
    int64_t count = 0;
    for (int64_t k = 0; k < request->centred; k++) chosen[request->columns[k]] = true;
    for (int j = 0; j < levels->q; j++)
        count += chosen[j] |= change && pirls_transform_changes(change, j);
    pirls_buffer storage = {0};
    double *centres = pirls_buffer_reserve(&storage, (request->width + 2) * count, sizeof *centres);
    if (!centres) return false;
    int64_t *columns = (int64_t *)(centres + (request->width + 1) * count);
    for (int64_t j = 0, k = 0; j < levels->q; j++)
        if (chosen[j]) columns[k++] = j;
    for (int64_t l = 0; l < request->width; l++) {
        double *response = levels->rooms;
        pirls_levels_response(levels, l, response);
        pirls_transform_transposed_times(change, response);
        for (int64_t k = 0; k < count; k++) centres[l * count + k] = -response[columns[k]];
    }
    pirls_clear(count, centres + request->width * count);
    pirls_buffer_free(&levels->centring);
    levels->centring = storage;
    request->centred = count;
    request->columns = columns;
    request->centres = centres;
    return true;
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
        double *cell = pirls_levels_latest(levels, l);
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
