#include "scale/narrow.h"

#include "base/algebra.h"
#include "base/widest.h"

bool pirls_narrow(const pirls_data *data, pirls_elimination *eliminated) {
    int64_t width = eliminated->width;
    if (data->rows > 2 * width || data->on_device) return true;
    const pirls_block *block = pirls_data_widest(data);
    uint32_t *lines = pirls_alloc_zeros(width / 2 + 1, sizeof(uint32_t[2])), kept = 0;
    if (!lines) return false;
    for (int64_t row = 0; row < data->rows; row++) lines[pirls_widest_cell(block, row)] = 1;
    for (int64_t cell = 0; cell <= width; cell++) {
        uint32_t used = lines[cell];
        eliminated->kept = lines[cell] = kept;
        kept += used;
    }
    eliminated->lines = lines;
    return true;
}

void pirls_narrow_list(const pirls_elimination *eliminated, int64_t *levels) {
    for (int64_t cell = 0; cell < eliminated->width; cell++)
        if (eliminated->lines[cell + 1] > eliminated->lines[cell]) *levels++ = cell;
}

static void add_levels(const pirls_sums *total, const pirls_sums *part,
                       const pirls_elimination *cut, int64_t others, const int64_t *levels) {
    int64_t first = cut->first, pitch = PIRLS_CELL_PRODUCTS + others;
    pirls_axpy((int)first, 1, part->gradient, total->gradient);
    pirls_axpy((int)(others - first), 1, part->gradient + first + cut->kept,
               total->gradient + first + cut->width);
    for (int64_t k = 0; k < cut->kept; k++)
        total->gradient[first + levels[k]] += part->gradient[first + k];
    for (int64_t k = 0; total->cells && k <= cut->kept; k++)
        pirls_axpy((int)pitch, 1, part->cells + k * pitch,
                   total->cells + (k < cut->kept ? levels[k] : cut->width) * pitch);
}

bool pirls_narrow_add(pirls_reply *total, pirls_reply part, const pirls_request *request,
                      int64_t columns, int64_t first, double *room, int64_t length) {
    pirls_request layout = *request;
    pirls_elimination *cut = &layout.eliminated;
    int64_t others = pirls_request_others(request, columns);
    int64_t each = 2 + (request->gram ? PIRLS_CELL_PRODUCTS + others : 0);
    cut->lines = &(uint32_t){0};
    cut->kept = 0;
    int64_t rest = length - pirls_reply_length(&layout, columns);
    if (rest < 0 || rest % each != 0) return false;
    cut->kept = rest / each;
    const int64_t *levels = (const int64_t *)(room + length - cut->kept);
    for (int64_t k = 0; k < cut->kept; k++)
        if (levels[k] < 0 || levels[k] >= cut->width) return false;
    pirls_reply_place(&part, &layout, columns, room);
    add_levels(&total->sums, &part.sums, cut, others, levels);

    double *gradient = total->sums.gradient;
    *cut = (pirls_elimination){0};
    total->sums.gradient = NULL;
    (void)pirls_reply_add(total, &part, &layout, others, first, NULL);
    total->sums.gradient = gradient;
    return true;
}
