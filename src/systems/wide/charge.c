/* What a penalty takes from the degrees of freedom, from a factor on the smaller side of X.
 *
 * By columns it is the trace of (X'WX + S)^-1 S. By rows, with K = I + W^1/2 X S^-1 X' W^1/2 on the
 * penalized columns, the residual degrees of freedom are the trace of K^-1, less its part along the
 * other columns. */
#include "systems/wide/gram.h"
#include "systems/wide/wide.h"

/* Under this squared pivot the penalty is lost beside the data, and takes a whole degree. */
static const double WEAK = 1e-11;

typedef struct charging {
    pirls_wide *wide;
    pirls_compressed x;
    pirls_cholesky gram;
    double *w, *room;
    int32_t *places;
} charging;

static void invert(charging *c) {
    bool none[PIRLS_GRAM_SIDE] = {0};
    pirls_cholesky_factor(&c->gram, none, 0, WEAK, NULL);
    pirls_cholesky_root(&c->gram, c->gram.r);
}

/* The trace of the inverse times a diagonal. */
static double trace_with(const pirls_cholesky *gram, const double *diagonal) {
    double total = gram->weak;
    for (size_t j = 0; j < (size_t)gram->p; j++) {
        double sum = 0, *column = gram->r + j * gram->p;
        for (size_t i = 0; i <= j; i++) sum += diagonal[i] * column[i] * column[i];
        total += sum;
    }
    return total;
}

static pirls_status by_columns(charging *c, double *cost) {
    const pirls_model *model = &c->wide->model;
    const pirls_problem *problem = &model->run->problem;
    double *ridge = model->work;
    if (!(c->places = pirls_alloc(model->p, sizeof *c->places)))
        return PIRLS_FAIL_MEMORY(model->run->error);
    for (int j = 0, k = 0; j < model->p; j++) {
        c->places[j] = model->dropped[j] ? -1 : k;
        if (!model->dropped[j]) ridge[k++] = c->wide->ridge[j];
    }
    PIRLS_TRY(pirls_compress(problem->context, problem->data, PIRLS_ROW_MAJOR, c->places, &c->x,
                             model->run->error));
    if (!pirls_gram_add(&c->x, c->w, &c->gram)) return PIRLS_OK;
    for (size_t k = 0; k < (size_t)c->gram.p; k++) c->gram.r[k * (c->gram.p + 1)] += ridge[k];
    invert(c);
    *cost = trace_with(&c->gram, ridge);
    return PIRLS_OK;
}

/* Makes the copy that of W^1/2 X, without the rows of no weight. */
static pirls_status weigh_rows(charging *c) {
    const pirls_run *run = c->wide->model.run;
    pirls_compressed *x = &c->x;
    double *values = pirls_alloc(x->starts[x->lines] + 1, sizeof *values);
    c->places = pirls_alloc(run->problem.data->rows, sizeof *c->places);
    for (int64_t i = 0, k = 0; c->places && i < run->problem.data->rows; i++)
        c->places[i] = c->w[i] > 0 ? (int32_t)k++ : -1;
    for (int64_t j = 0, k = 0, kept = 0; values && c->places && j < x->lines; j++) {
        for (; k < x->starts[j + 1]; k++) {
            uint32_t row = x->indices[k];
            if (c->places[row] < 0) continue;
            values[kept] = pirls_compressed_value(x, k) * sqrt(c->w[row]);
            x->indices[kept++] = c->places[row];
        }
        x->starts[j + 1] = kept;
    }
    pirls_free(x->values);
    x->values = values;
    return values && c->places ? PIRLS_OK : PIRLS_FAIL_MEMORY(run->error);
}

/* With K^-1 = R R' and Q orthonormal along R' times the columns without a penalty, |R Q|^2. */
static double unpenalized_part(const charging *c) {
    const pirls_model *model = &c->wide->model;
    int n = c->gram.p;
    double total = 0, *q = c->room, *image = c->gram.work;
    for (int j = 0; j < model->p; j++) {
        if (c->wide->ridge[j] > 0 || model->dropped[j]) continue;
        pirls_clear(n, q);
        for (int64_t k = c->x.starts[j]; k < c->x.starts[j + 1]; k++)
            q[c->x.indices[k]] = c->x.values[k];
        pirls_upper_transposed_times(n, c->gram.r, q);
        for (int round = 0; round < 2; round++)
            for (const double *earlier = c->room; earlier < q; earlier += n)
                pirls_axpy(n, -pirls_dot(n, earlier, q), earlier, q);
        double length = sqrt(pirls_dot(n, q, q));
        for (int i = 0; i < n; i++) image[i] = q[i] = length > 0 ? q[i] / length : 0;
        pirls_upper_times(n, c->gram.r, image);
        total += pirls_dot(n, image, image);
        q += n;
    }
    return total;
}

static pirls_status by_rows(charging *c, int64_t rank, int64_t unpenalized, double *cost) {
    const pirls_model *model = &c->wide->model;
    const pirls_problem *problem = &model->run->problem;
    int64_t n = c->gram.p;
    PIRLS_TRY(pirls_compress(problem->context, problem->data, PIRLS_COLUMN_MAJOR, NULL, &c->x,
                             model->run->error));
    PIRLS_TRY(weigh_rows(c));
    if (!(c->room = pirls_alloc(n * (unpenalized + 1) + 1, sizeof *c->room)))
        return PIRLS_FAIL_MEMORY(model->run->error);
    for (int j = 0; j < model->p; j++)
        model->work[j] = c->wide->ridge[j] > 0 && !model->dropped[j] ? 1 / c->wide->ridge[j] : 0;
    if (!pirls_gram_add(&c->x, model->work, &c->gram)) return PIRLS_OK;
    for (int64_t i = 0; i < n; i++) c->gram.r[i * (n + 1)] += c->room[i] = 1;
    invert(c);
    *cost = (double)(rank - n) + trace_with(&c->gram, c->room);
    *cost -= unpenalized_part(c);
    return PIRLS_OK;
}

static pirls_status charge(charging *c, double *cost) {
    const pirls_model *model = &c->wide->model;
    pirls_run *run = model->run;
    int64_t rows = 0, rank = 0, unpenalized = 0;
    if (!(c->w = pirls_alloc(run->problem.data->rows, sizeof *c->w)))
        return PIRLS_FAIL_MEMORY(run->error);
    PIRLS_TRY(pirls_wide_table_of(run)->weights(&run->problem, c->w, run->error));
    for (int64_t i = 0; i < run->problem.data->rows; i++) {
        if (c->w[i] < 0) return PIRLS_OK;
        rows += c->w[i] > 0;
    }
    for (int j = 0; j < model->p; j++) {
        rank += !model->dropped[j];
        unpenalized += !model->dropped[j] && c->wide->ridge[j] == 0;
    }
    /* Each of those takes two products with the factor. */
    bool dual = rows < rank && (unpenalized <= PIRLS_WIDE_DENSE || rank > PIRLS_GRAM_SIDE);
    int64_t side = dual ? rows : rank;
    if (side > PIRLS_GRAM_SIDE || (dual && (double)(unpenalized * side * side) > PIRLS_GRAM_PAIRS))
        return PIRLS_OK;
    c->gram = pirls_gram_create(run->problem.context, (int)side);
    if (!c->gram.r) return PIRLS_FAIL_MEMORY(run->error);
    return dual ? by_rows(c, rank, unpenalized, cost) : by_columns(c, cost);
}

pirls_status pirls_wide_charge(pirls_wide *wide, double *cost) {
    charging c = {.wide = wide};
    *cost = NAN;
    pirls_status status = charge(&c, cost);
    pirls_compressed_free(&c.x);
    pirls_free(c.gram.r);
    pirls_free(c.w);
    pirls_free(c.room);
    pirls_free(c.places);
    return status;
}
