#include "pass/request.h"

#include "base/algebra.h"
#include "base/error.h"

pirls_status pirls_row_list_add(pirls_row_list *list, int64_t row, pirls_error *error) {
    int64_t *rows = pirls_buffer_reserve(&list->storage, list->count + 1, sizeof row);
    if (!rows) return PIRLS_FAIL_MEMORY(error);
    rows[list->count++] = row;
    return PIRLS_OK;
}

pirls_answer pirls_answer_of(const double *totals) {
    return (pirls_answer){.count = (int64_t)totals[PIRLS_RULE_COUNT],
                          .surprises = (int64_t)totals[PIRLS_RULE_SURPRISES],
                          .now = totals[PIRLS_RULE_NOW],
                          .limit = totals[PIRLS_RULE_LIMIT],
                          .largest = totals[PIRLS_RULE_LARGEST],
                          .relative = totals[PIRLS_RULE_RELATIVE],
                          .least = 1 / totals[PIRLS_RULE_NEARNESS]};
}

const double *pirls_request_vector(const pirls_request *request, int64_t vector, int64_t columns) {
    const pirls_query *query = &request->query;
    const pirls_mask *mask = &request->mask;
    const double *const named[] = {query->v, query->beta, query->w, mask->step, mask->beta};
    return vector < PIRLS_VECTOR_CUTS ? named[vector]
                                      : mask->cuts + (vector - PIRLS_VECTOR_CUTS) * (columns + 1);
}

static int64_t gradient_length(const pirls_request *request, int64_t columns) {
    return pirls_request_others(request, columns) +
           pirls_kept_levels(&request->eliminated, request->eliminated.width);
}

int64_t pirls_reply_length(const pirls_request *request, int64_t columns) {
    if (request->kind == PIRLS_ASK_CLUSTERS)
        return request->scoring.count * pirls_cluster_width(&request->scoring, columns);
    if (request->kind != PIRLS_ASK_SUMS) return 0;
    int64_t others = request->gram ? pirls_request_others(request, columns) : 0;
    return gradient_length(request, columns) + others * others +
           pirls_request_cells(request, columns);
}

void pirls_reply_place(pirls_reply *reply, const pirls_request *request, int64_t columns,
                       double *room) {
    int64_t cells = pirls_request_cells(request, columns);
    reply->clusters.lines = request->kind == PIRLS_ASK_CLUSTERS ? room : NULL;
    reply->sums.gradient = request->kind == PIRLS_ASK_SUMS ? room : NULL;
    reply->sums.gram = request->gram ? room + gradient_length(request, columns) : NULL;
    reply->sums.cells = cells ? room + pirls_reply_length(request, columns) - cells : NULL;
}

void pirls_reply_clear(pirls_reply *reply, const pirls_request *request, int64_t columns) {
    const pirls_sums *sums = &reply->sums;
    int64_t others = pirls_request_others(request, columns);
    if (reply->clusters.lines)
        pirls_clear(pirls_reply_length(request, columns), reply->clusters.lines);
    if (sums->gradient) pirls_clear(gradient_length(request, columns), sums->gradient);
    if (sums->gram) pirls_clear(others * others, sums->gram);
    if (sums->cells) pirls_clear(pirls_request_cells(request, columns), sums->cells);
}

static void add_survey(pirls_survey *total, const pirls_survey *part) {
    total->clean &= part->clean;
    total->positive += part->positive;
    total->weight += part->weight;
    total->weighted_y += part->weighted_y;
    total->zeros += part->zeros;
    total->ones += part->ones;
}

/* The marks of the order go by a row's number, so a sum that counted from elsewhere is no use. */
static void add_sums(pirls_sums *total, const pirls_sums *part, const pirls_request *request,
                     int64_t columns, int64_t first) {
    int p = (int)pirls_request_others(request, columns);
    total->deviance += part->deviance;
    total->pearson += part->pearson;
    total->prior_weight += part->prior_weight;
    total->flags |= part->flags;
    total->order += first == 0 ? part->order : NAN;
    if (total->gradient)
        pirls_axpy((int)gradient_length(request, columns), 1, part->gradient, total->gradient);
    for (int j = 0; total->gram && j < p; j++)
        pirls_axpy(j + 1, 1, part->gram + (size_t)j * p, total->gram + (size_t)j * p);
    for (int64_t k = 0, end = pirls_request_cells(request, columns); k < end; k++)
        total->cells[k] += part->cells[k];
}

static void add_ladder(pirls_rungs *total, const pirls_rungs *part) {
    for (int k = 0; k < PIRLS_LADDER_RUNGS; k++) {
        total->deviance[k] += part->deviance[k];
        total->flags[k] |= part->flags[k];
    }
    total->movement = fmax(total->movement, part->movement);
}

static void add_likelihood(pirls_likelihood *total, const pirls_likelihood *part) {
    total->loglik += part->loglik;
    total->theta_score += part->theta_score;
    total->theta_curvature += part->theta_curvature;
}

static void add_answer(pirls_answer *total, const pirls_answer *part) {
    total->count += part->count;
    total->surprises += part->surprises;
    total->now += part->now;
    total->limit += part->limit;
    total->largest = fmax(total->largest, part->largest);
    total->relative = fmax(total->relative, part->relative);
    total->least = fmin(total->least, part->least);
}

static void add_clusters(pirls_cluster_sums *total, const pirls_cluster_sums *part,
                         const pirls_scoring *asked, int64_t columns) {
    int64_t width = pirls_cluster_width(asked, columns);
    total->rows += part->rows;
    if (part->labels > total->labels) total->labels = part->labels;
    for (const double *line = part->lines; line < part->lines + part->count * width;
         line += width) {
        if (!(*line >= 1 && *line <= (double)asked->count)) continue;
        double *own = total->lines + ((int64_t)*line - 1) * width;
        *own = *line;
        pirls_axpy((int)width - 1, 1, line + 1, own + 1);
    }
}

pirls_status pirls_reply_add(pirls_reply *total, const pirls_reply *part,
                             const pirls_request *request, int64_t columns, int64_t first,
                             pirls_error *error) {
    add_survey(&total->survey, &part->survey);
    add_sums(&total->sums, &part->sums, request, columns, first);
    add_ladder(&total->ladder, &part->ladder);
    add_likelihood(&total->likelihood, &part->likelihood);
    add_answer(&total->query, &part->query);
    if (total->clusters.lines)
        add_clusters(&total->clusters, &part->clusters, &request->scoring, columns);
    for (int64_t k = 0; total->rows && k < part->rows->count; k++) {
        const int64_t *rows = part->rows->storage.memory;
        PIRLS_TRY(pirls_row_list_add(total->rows, first + rows[k], error));
    }
    return PIRLS_OK;
}
