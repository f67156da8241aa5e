/* Each row is evaluated along a stencil in each of its etas. That gives numerical slopes from the
 * log-likelihood, numerical curvatures from the slopes, and the rounding noise of every output. */
#include "validation/likelihood.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/error.h"
#include "base/text.h"
#include "families/likelihood.h"

#define DERIVATIVE_TOLERANCE 1e-6
#define TOLERANCE 1e-9

enum { POINTS = PIRLS_STENCIL_SIZE };

typedef struct run {
    pirls_subject subject;
    const pirls_family *against;
    bool with_gpu, own_rows, any_usable;
    pirls_report *report;
    pirls_error *error;
    int width, columns, fields; /* the fields are the value, the slopes and all the curvatures */
    int order[PIRLS_MAX_PREDICTORS]; /* our column for each of the other family's */

    pirls_site site;
    double eta[PIRLS_MAX_CLASSES], read[PIRLS_MAX_PREDICTORS];
    double *inputs, *stencils;       /* for POINTS rows */
    double *values, *noise, *others; /* of each field */
} run;

/* The row at the first `count` points of the stencil in eta `along`. */
static pirls_status evaluate(run *r, const pirls_family *family, pirls_backend backend, int along,
                             int count, double *out) {
    double *y = r->inputs, *weights = y + count, *eta = weights + count,
           *columns = eta + (ptrdiff_t)r->width * count;
    for (int i = 0; i < count; i++) {
        y[i] = r->site.y, weights[i] = r->site.weight;
        for (int k = 0; k < r->width; k++)
            eta[k * count + i] = r->eta[k] + (k == along ? pirls_stencil_offset(i) : 0);
        for (int k = 0; k < r->columns; k++)
            columns[k * count + i] = r->read[family == r->subject.family ? k : r->order[k]];
    }
    double *slopes = out + count, *curvatures = slopes + (ptrdiff_t)r->width * count;
    if (pirls_family_likelihood(family))
        return pirls_family_terms(r->subject.context, family, backend, count, eta, y, weights,
                                  columns, out, slopes, curvatures, r->error);
    /* A family of the one-predictor contract has only the derivatives to compare. */
    uint32_t flags[POINTS];
    PIRLS_TRY(pirls_family_rows(
        r->subject.context, family, backend, PIRLS_OBSERVED, count, eta, y, weights,
        &(pirls_rows){.grad_eta = slopes, .w_hessian = curvatures, .flags = flags}, r->error));
    for (int i = 0; i < count; i++) out[i] = flags[i] ? NAN : 0;
    return PIRLS_OK;
}

static void name_eta(const run *r, pirls_text *text, int k) {
    static const char *const ordinal[] = {"mu", "below", "above"};
    bool is_ordinal = pirls_family_likelihood(r->subject.family)->shape == PIRLS_SHAPE_ORDINAL;
    pirls_text_append(text,
                      is_ordinal ? ordinal[k] : pirls_family_predictor_name(r->subject.family, k));
}

static void add(run *r, int check, int field, pirls_finding finding) {
    if (!pirls_report_add(r->report, check, &r->site, finding)) return;
    pirls_text text = {0};
    pirls_text_append(&text, field == 0 ? "loglik" : field <= r->width ? "slope[" : "curvature(");
    if (field > 0)
        name_eta(r, &text, field <= r->width ? field - 1 : (field - 1 - r->width) / r->width);
    if (field > r->width)
        pirls_text_append(&text, ", "), name_eta(r, &text, (field - 1) % r->width);
    pirls_text_append(&text, field == 0 ? "" : field <= r->width ? "]" : ")");
    size_t length = text.length;
    pirls_text_format(&text, " in row %" PRId64 " (eta", r->site.row);
    for (int k = 0; k < r->width && k < PIRLS_MAX_PREDICTORS; k++)
        pirls_text_format(&text, " %g", r->eta[k]);
    pirls_text_format(&text, ", y %g", r->site.y);
    for (int k = 0; k < r->columns; k++)
        pirls_text_format(&text, ", %s %g", pirls_family_column_name(r->subject.family, k),
                          r->read[k]);
    pirls_text_append(&text, ")");
    pirls_report_place(r->report, check, &text, length);
}

static void compare(run *r, int check, int field, double expected, double doubt) {
    double value = r->values[field],
           scale = fmax(fabs(value), isfinite(expected) ? fabs(expected) : 0);
    if (!isfinite(value) || (r->site.in_tail && !isfinite(expected))) return;
    double tolerance =
        check == CHECK_GRADIENT || check == CHECK_OBSERVED ? DERIVATIVE_TOLERANCE : TOLERANCE;
    double least = (1e-10 + 1e-13 * fabs(r->site.y)) * r->site.weight;
    add(r, check, field,
        (pirls_finding){"", value, expected, scale,
                        tolerance * scale + doubt + r->noise[field] + least});
}

/* Leaves the stencils in `stencils`, with NaN where the log-likelihood is not finite. */
static pirls_status walk(run *r, const pirls_family *family, int along) {
    PIRLS_TRY(evaluate(r, family, r->subject.backend, along, POINTS, r->stencils));
    for (int field = r->fields - 1; field >= 0; field--) {
        double *stencil = r->stencils + (ptrdiff_t)field * POINTS;
        for (int i = 0; i < POINTS; i++) stencil[i] = isfinite(r->stencils[i]) ? stencil[i] : NAN;
        /* Far into a tail a plain formula may stop moving altogether. */
        bool stuck = field == 0 && r->site.in_tail && pirls_stencil_is_flat(stencil) &&
                     r->values[1 + along] != 0;
        if (stuck) r->noise[1 + along] = INFINITY;
        bool moves = field <= r->width || (field - 1) % r->width == along ||
                     (field - 1) / r->width == along + 1;
        if (moves) r->noise[field] = fmax(r->noise[field], 64 * pirls_stencil_roughness(stencil));
    }
    return PIRLS_OK;
}

static pirls_status check_derivatives(run *r, int along) {
    PIRLS_TRY(walk(r, r->subject.family, along));
    for (int field = 0; field <= r->width; field++) {
        pirls_estimate slope = pirls_stencil_derivative(r->stencils + (ptrdiff_t)field * POINTS,
                                                        r->eta[along], 1, r->site.weight);
        if (r->site.in_tail) slope.doubt += r->noise[field];
        if (field == 0)
            compare(r, CHECK_GRADIENT, 1 + along, slope.value, slope.doubt);
        else
            compare(r, CHECK_OBSERVED, 1 + field * r->width + along, -slope.value, slope.doubt);
    }
    return PIRLS_OK;
}

static pirls_status check_row(run *r) {
    PIRLS_TRY(evaluate(r, r->subject.family, r->subject.backend, 0, 1, r->values));
    if (!isfinite(r->values[0]) || r->site.weight == 0) return PIRLS_OK;
    r->any_usable = true;
    /* Only a multinomial has more, and its classes are all alike. */
    int walked = r->width < PIRLS_MAX_PREDICTORS ? r->width : PIRLS_MAX_PREDICTORS;
    for (int field = 0; field < r->fields; field++) {
        double value = r->values[field];
        r->noise[field] = 0;
        if (isfinite(value) || r->own_rows || !r->site.in_tail)
            add(r, CHECK_OUTPUTS, field,
                (pirls_finding){"", value, isfinite(value) ? value : NAN, 1, 0});
    }
    /* Digits that a tail costs may show along one eta only, and yet spoil the differences in all.
     */
    for (int k = 0; r->site.in_tail && k < walked; k++) PIRLS_TRY(walk(r, r->subject.family, k));
    for (int k = 0; k < walked; k++) PIRLS_TRY(check_derivatives(r, k));
    if (r->with_gpu) PIRLS_TRY(evaluate(r, r->subject.family, PIRLS_BACKEND_GPU, 0, 1, r->others));
    for (int field = 0; r->with_gpu && field < r->fields; field++)
        compare(r, CHECK_GPU, field, r->others[field], 0);
    if (!r->against) return PIRLS_OK;
    PIRLS_TRY(evaluate(r, r->against, r->subject.backend, 0, 1, r->others));
    if (!isfinite(r->others[0])) return PIRLS_OK;
    for (int k = 0; k < walked; k++) PIRLS_TRY(walk(r, r->against, k));
    for (int field = pirls_family_likelihood(r->against) ? 0 : 1; field < r->fields; field++)
        compare(r, CHECK_AGAINST, field, r->others[field], 0);
    return PIRLS_OK;
}

static int pick(uint64_t *state, int count) {
    *state = *state * 6364136223846793005U + 1442695040888963407U;
    return (int)((*state >> 33) % (uint64_t)count);
}
#define ONE_OF(values, state) (values)[pick(state, sizeof(values) / sizeof *(values))]

/* A fixed scatter of rows, of which the family takes those that suit it. In every fourth, one eta
 * lies in a tail. A column is 0, 1, or at or above y, as events, trials and bounds are. */
static void draw_row(run *r, uint64_t *state) {
    static const double centre[] = {-2.1, -1.3, -0.6, -0.11, 0.07, 0.35, 0.8, 1.4, 2.3},
                        tails[] = {-25, -12, -6, 5, 11, 24};
    static const double responses[] = {0, 1, 0, 1, 2, 3, 7, 20, 0.2, 0.85, 2.6, -1.4};
    double y = ONE_OF(responses, state);
    const double columns[] = {0, 1, y, y + 1, y + 5};
    for (int k = 0; k < r->width; k++) r->eta[k] = ONE_OF(centre, state);
    for (int k = 0; k < r->columns; k++) r->read[k] = ONE_OF(columns, state);
    r->site = (pirls_site){r->site.row, 0, y, 1, r->site.row % 4 == 3};
    if (r->site.in_tail) r->eta[pick(state, r->width)] = ONE_OF(tails, state);
}

static pirls_status take_row(run *r, const pirls_validation *options) {
    int64_t i = r->site.row;
    r->site = (pirls_site){i, 0, options->y[i], options->weights ? options->weights[i] : 1, false};
    bool finite = isfinite(r->site.y) && isfinite(r->site.weight) && r->site.weight >= 0;
    for (int k = 0; k < r->width; k++) {
        r->eta[k] = options->eta[k * options->count + i];
        r->site.in_tail |= fabs(r->eta[k]) > 3;
        finite &= isfinite(r->eta[k]) != 0;
    }
    for (int k = 0; k < r->columns; k++) r->read[k] = options->columns[k * options->count + i];
    return finite ? PIRLS_OK
                  : PIRLS_FAIL_AT(r->error, PIRLS_ERROR_DATA, i, -1,
                                  "an eta, y or the weight is not usable. Fix: give finite values, "
                                  "and weights of 0 or more.");
}

static pirls_status match_against(run *r) {
    const pirls_family *other = r->against;
    bool alike = (pirls_family_likelihood(other) ? pirls_family_eta_count(other) : 1) == r->width &&
                 pirls_family_column_count(other) == r->columns;
    /* Columns go by their names where the two share them, and otherwise by their order. */
    for (int k = 0; alike && k < r->columns; k++) {
        r->order[k] = k;
        for (int own = 0; own < r->columns; own++)
            if (strcmp(pirls_family_column_name(other, k),
                       pirls_family_column_name(r->subject.family, own)) == 0)
                r->order[k] = own;
    }
    return alike ? PIRLS_OK
                 : PIRLS_FAIL(r->error, PIRLS_ERROR_ARGUMENT,
                              "the other family does not have %d predictors and %d columns, as "
                              "this one does. Fix: compare it with the family that it restates.",
                              r->width, r->columns);
}

static pirls_status check_rows(run *r, const pirls_validation *options) {
    if (r->against) PIRLS_TRY(match_against(r));
    if (r->own_rows && r->columns > 0) PIRLS_REQUIRE(options->columns, r->error);
    int64_t count =
        r->own_rows ? options->count : (int64_t)fmin(PIRLS_GRID_LIMIT, 8 + 20000.0 / r->fields);
    uint64_t state = 1;
    for (r->site.row = 0; r->site.row < count; r->site.row++) {
        if (r->own_rows)
            PIRLS_TRY(take_row(r, options));
        else
            draw_row(r, &state);
        r->site.eta = r->eta[0];
        PIRLS_TRY(check_row(r));
    }
    r->site.row--;
    if (!r->any_usable) add(r, CHECK_OUTPUTS, 0, (pirls_finding){"", NAN, NAN, 1, 0});
    return PIRLS_OK;
}

pirls_status pirls_validate_likelihood(pirls_subject subject, const pirls_validation *options,
                                       bool with_gpu, pirls_report *report, pirls_error *error) {
    const pirls_likelihood_traits *traits = pirls_family_likelihood(subject.family);
    run r = {subject,
             options->against,
             with_gpu,
             options->count > 0,
             .report = report,
             .error = error,
             traits->width,
             traits->columns,
             1 + traits->width * (1 + traits->width)};
    int64_t inputs = (int64_t)POINTS * (2 + r.width + r.columns);
    r.inputs = pirls_alloc(inputs + (int64_t)(POINTS + 3) * r.fields, sizeof *r.inputs);
    if (!r.inputs) return PIRLS_FAIL_MEMORY(error);
    r.values = r.inputs + inputs, r.noise = r.values + r.fields, r.others = r.noise + r.fields,
    r.stencils = r.others + r.fields;
    pirls_status status = check_rows(&r, options);
    pirls_free(r.inputs);
    return status;
}
