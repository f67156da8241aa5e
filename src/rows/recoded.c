#include "rows/recoded.h"

#include "base/algebra.h"
#include "base/error.h"
#include "base/widest.h"
#include "rows/basis.h"

typedef struct recoded {
    pirls_problem problem; /* the backend's own; first, so that `decline` can find the rest */
    const pirls_backend_table *table;
    const pirls_indicators *indicators;
    bool open, declined;
} recoded;

/* What goes by rows is done in the caller's terms, once the backend has returned. */
static pirls_status decline(pirls_problem *problem, const pirls_request *request,
                            pirls_reply *reply) {
    (void)request, (void)reply;
    ((recoded *)problem)->declined = true;
    return PIRLS_OK;
}

static pirls_problem inner_of(const pirls_problem *problem, const pirls_indicators *indicators,
                              void *state) {
    pirls_problem inner = *problem;
    inner.data = indicators->data;
    inner.by_rows = decline;
    inner.keeps_all |= !inner.eliminates && !pirls_data_large(problem->data);
    inner.hunch = (pirls_hunch){0};
    inner.state = state;
    return inner;
}

/* A caller may pass a changed copy of the problem that it opened. */
static recoded *enter(const pirls_problem *problem) {
    recoded *r = problem->state;
    r->problem = inner_of(problem, r->indicators, r->problem.state);
    return r;
}

static pirls_cost cost_on(const pirls_backend_table *table, const pirls_problem *problem) {
    const pirls_indicators *indicators = NULL;
    if (pirls_data_indicators(problem->data, 0, &indicators, NULL) != PIRLS_OK)
        return (pirls_cost){.gram_pass = 1, .gradient_pass = 1}; /* opening will say why */
    const pirls_problem inner = inner_of(problem, indicators, NULL);
    return table->cost(&inner);
}

static pirls_status open_inner(const pirls_problem *problem, int64_t spare, pirls_error *error) {
    recoded *r = problem->state;
    const pirls_indicators *indicators = NULL;
    PIRLS_TRY(pirls_data_indicators(problem->data, spare, &indicators, error));
    if (r->open) r->table->close(&r->problem);
    r->indicators = indicators;
    r->problem = inner_of(problem, indicators, NULL);
    pirls_status status = r->table->open(&r->problem, error);
    r->open = status == PIRLS_OK;
    return status;
}

static void recoded_close(pirls_problem *problem) {
    recoded *r = problem->state;
    if (r->open) r->table->close(&r->problem);
    pirls_free(r);
    problem->state = NULL;
}

static pirls_status open_on(const pirls_backend_table *table, pirls_problem *problem,
                            pirls_error *error) {
    recoded *r = problem->state = pirls_alloc_zeros(1, sizeof *r);
    if (!r) return PIRLS_FAIL_MEMORY(error);
    r->table = table;
    pirls_status status = open_inner(problem, 0, error);
    if (status != PIRLS_OK) recoded_close(problem);
    return status;
}

static bool send_vectors(pirls_basis *basis, pirls_request *request) {
    const double **vectors[] = {&request->mask.step, &request->mask.beta, &request->query.beta,
                                &request->query.v,   &request->query.w,   &request->point.beta,
                                &request->direction};
    bool sent = request->mask.cut_count == 0 ||
                pirls_basis_send(basis, &request->mask.cuts, request->mask.cut_count, 1);
    for (int k = 0; sent && k < (request->point.intercept_only ? 5 : 7); k++)
        sent = pirls_basis_send(basis, vectors[k], 1, 0);
    return sent;
}

static pirls_status ask_sums(recoded *r, pirls_basis *basis, pirls_request *request,
                             pirls_reply *reply, pirls_error *error) {
    int64_t columns = r->problem.data->columns;
    const pirls_elimination *cut = &request->eliminated;
    bool turns = request->transform || cut->centred > 0;
    request->eliminated.first = cut->width ? basis->inner_first : 0;
    double *room = pirls_basis_take(basis, pirls_reply_length(request, columns), sizeof *room);
    if (!room || !pirls_basis_list(basis) || (turns && !pirls_basis_turn(basis, request)))
        return PIRLS_FAIL_MEMORY(error);
    pirls_reply inner = *reply;
    pirls_reply_place(&inner, request, columns, room);
    PIRLS_TRY(r->table->answer(&r->problem, request, &inner, error));
    if (r->declined) return PIRLS_OK;
    const pirls_sums out = reply->sums;
    reply->sums = inner.sums;
    reply->sums.gradient = out.gradient, reply->sums.gram = out.gram, reply->sums.cells = out.cells;
    int64_t levels = cut->lines ? cut->kept : basis->width;
    return pirls_basis_fetch_sums(basis, r->problem.context, levels, &inner.sums, &out)
               ? PIRLS_OK
               : PIRLS_FAIL_MEMORY(error);
}

static pirls_status ask(pirls_problem *problem, pirls_request request, pirls_reply *reply,
                        pirls_error *error) {
    recoded *r = enter(problem);
    pirls_block apart = {.first = request.eliminated.first, .width = request.eliminated.width};
    /* A gradient may be of millions of levels without naming them. */
    if (apart.width == 0 && !pirls_request_is_whole(&request) && pirls_data_widest(problem->data))
        apart = *pirls_data_widest(problem->data);
    pirls_basis basis = pirls_basis_of(problem->data, r->indicators, apart.first, apart.width);
    r->declined = false;
    pirls_status status = send_vectors(&basis, &request) ? PIRLS_OK : PIRLS_FAIL_MEMORY(error);
    if (status == PIRLS_OK)
        status = reply && request.kind == PIRLS_ASK_SUMS && !request.point.intercept_only
                     ? ask_sums(r, &basis, &request, reply, error)
                     : r->table->answer(&r->problem, &request, reply, error);
    pirls_basis_free(&basis);
    return status;
}

/* Each number of spare columns is a design that a device keeps, so they come in few sizes. */
static pirls_status make_room(pirls_problem *problem, const pirls_request *request,
                              pirls_error *error) {
    const recoded *r = problem->state;
    int64_t needed = pirls_basis_spares(problem->data, request), spare = 2;
    if (needed <= r->indicators->spare) return PIRLS_OK;
    while (spare < needed) spare += spare / 2;
    PIRLS_TRY(open_inner(problem, spare, error));
    if (pirls_mask_is_empty(&request->mask)) return PIRLS_OK;
    const pirls_request notice = {
        .kind = PIRLS_ASK_MASK, .point.params = request->point.params, .mask = request->mask};
    return problem->calls_back ? PIRLS_OK : ask(problem, notice, NULL, error);
}

static pirls_status recoded_answer(pirls_problem *problem, const pirls_request *request,
                                   pirls_reply *reply, pirls_error *error) {
    const recoded *r = problem->state;
    if (!pirls_goes_by_rows(problem, request)) {
        if (request->transform || request->eliminated.centred > 0)
            PIRLS_TRY(make_room(problem, request, error));
        PIRLS_TRY(ask(problem, *request, reply, error));
        if (!r->declined) return PIRLS_OK;
    }
    return problem->by_rows(problem, request, reply);
}

static pirls_status recoded_predict(pirls_problem *problem, const double *beta,
                                    const pirls_root *root, int64_t first, int64_t count,
                                    double *eta, double *square, pirls_error *error) {
    recoded *r = enter(problem);
    pirls_root inner = root ? *root : (pirls_root){0};
    pirls_basis basis = pirls_basis_of(problem->data, r->indicators, inner.first, inner.levels);
    bool sent = pirls_basis_send(&basis, &beta, 1, 0) &&
                (!root || (pirls_basis_list(&basis) && pirls_basis_root(&basis, &inner, true)));
    pirls_status status = sent ? r->table->predict(&r->problem, beta, root ? &inner : NULL, first,
                                                   count, eta, square, error)
                               : PIRLS_FAIL_MEMORY(error);
    pirls_basis_free(&basis);
    return status;
}

static pirls_status ask_clusters(recoded *r, pirls_basis *basis, pirls_request request,
                                 pirls_array labels, double *lines, bool *done,
                                 pirls_error *error) {
    pirls_scoring *asked = &request.scoring;
    int64_t q = basis->others, n = basis->inner_others;
    int64_t width = pirls_cluster_width(asked, basis->data->columns);
    int64_t pitch = pirls_cluster_width(asked, r->problem.data->columns);
    double *inner = pirls_basis_take(basis, asked->count * pitch, sizeof *inner);
    if (!inner || !send_vectors(basis, &request) || !pirls_basis_list(basis) ||
        !pirls_basis_root(basis, &asked->root, false))
        return PIRLS_FAIL_MEMORY(error);
    PIRLS_TRY(r->table->clusters(&r->problem, &request, labels, inner, done, error));
    for (int64_t k = 0; *done && k < asked->count; k++, inner += pitch, lines += width) {
        lines[0] = inner[0];
        pirls_basis_fetch(basis, inner + 1, lines + 1);
        if (asked->root.levels == 0) continue;
        pirls_copy(q, inner + 1 + n, lines + 1 + q);
        pirls_copy(asked->picked, inner + 1 + 2 * n, lines + 1 + 2 * q);
    }
    return PIRLS_OK;
}

static pirls_status recoded_clusters(pirls_problem *problem, const pirls_request *request,
                                     pirls_array labels, double *lines, bool *done,
                                     pirls_error *error) {
    recoded *r = enter(problem);
    const pirls_root *root = &request->scoring.root;
    pirls_basis basis = pirls_basis_of(problem->data, r->indicators, root->first, root->levels);
    pirls_status status = ask_clusters(r, &basis, *request, labels, lines, done, error);
    pirls_basis_free(&basis);
    return status;
}

static pirls_status recoded_scan(pirls_problem *problem, pirls_scan *scan, pirls_error *error) {
    recoded *r = enter(problem);
    int64_t block = scan->block;
    for (scan->block = 0;
         r->problem.data->blocks[scan->block].first != r->indicators->first[block];)
        scan->block++;
    pirls_status status = r->table->scan(&r->problem, scan, error);
    scan->block = block;
    return status;
}

static pirls_backend_table tables[PIRLS_BACKEND_SLOTS];

static void recode(pirls_backend_table table, pirls_cost (*cost)(const pirls_problem *),
                   pirls_status (*open)(pirls_problem *, pirls_error *)) {
    table.takes_hunches = false;
    table.factor_kept = NULL;
    table.cost = cost;
    table.open = open;
    table.close = recoded_close;
    table.answer = recoded_answer;
    table.predict = recoded_predict;
    table.clusters = table.clusters ? recoded_clusters : NULL;
    table.scan = table.scan ? recoded_scan : NULL;
    tables[table.id] = table;
}

/* These two come before there is any state to tell the backend by. */
#define DEFINE_ENTRIES(name)                                                                       \
    static pirls_cost name##_cost(const pirls_problem *problem) {                                  \
        return cost_on(&pirls_##name##_backend, problem);                                          \
    }                                                                                              \
    static pirls_status name##_open(pirls_problem *problem, pirls_error *error) {                  \
        return open_on(&pirls_##name##_backend, problem, error);                                   \
    }
DEFINE_ENTRIES(cpu)
DEFINE_ENTRIES(gpu)
DEFINE_ENTRIES(reference)

static void make_tables(void) {
    recode(pirls_cpu_backend, cpu_cost, cpu_open);
    recode(pirls_gpu_backend, gpu_cost, gpu_open);
    recode(pirls_reference_backend, reference_cost, reference_open);
}

const pirls_backend_table *pirls_backend_for(const pirls_backend_table *table,
                                             const pirls_data *data) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!data->has_contrasts) return table;
    pthread_once(&once, make_tables);
    return &tables[table->id];
}
