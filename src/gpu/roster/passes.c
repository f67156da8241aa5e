/* The device's passes over a roster. */
#include <string.h>
#include <sys/param.h>

#include "base/error.h"
#include "gpu/driver/watchdog.h"
#include "gpu/roster/resident.h"

_Static_assert(PIRLS_LIKELIHOOD_THETA == 2, "the kernel names that part by its number");

typedef struct pass {
    pirls_gpu *gpu;
    const pirls_roster *roster;
    const pirls_gpu_resident_roster *own;
    pirls_cu_function rows_kernel, segment_kernel;
    pirls_gpu_roster_args rows;
    pirls_error *error;
} pass;

pirls_gpu_source pirls_gpu_roster_source(const char *family) {
    return (pirls_gpu_source){
        .family = family, .files = {"pass/gap.h", "gpu/kernels/roster.h", "gpu/kernels/roster.cu"}};
}

static pirls_status put(const pass *p, double *device, const double *host, int64_t count) {
    return pirls_gpu_upload(p->gpu, device, host, count * sizeof *host, p->error);
}

static pirls_status get(const pass *p, double *host, const double *device, int64_t count) {
    return pirls_gpu_download(p->gpu, host, device, count * sizeof *host, p->error);
}

static int64_t coefficients(const pass *p) { return p->roster->width + p->roster->effects; }

/* A drift's two calls have its parameter `gap` lower and higher. */
static pirls_status begin(pass *p, const double *beta, const double *params, pirls_stage stage) {
    const pirls_problem *problem = p->roster->problem;
    const pirls_gpu_source source =
        pirls_gpu_roster_source(pirls_family_device_code(problem->family, problem->curvature));
    PIRLS_TRY(pirls_gpu_kernel(p->gpu, &source, "pirls_roster_rows", &p->rows_kernel, p->error));
    PIRLS_TRY(
        pirls_gpu_kernel(p->gpu, &source, "pirls_roster_segments", &p->segment_kernel, p->error));
    pirls_gpu_call calls[2];
    for (int k = 0; k < 2; k++) {
        calls[k] = (pirls_gpu_call){.stage = stage, .skipped = NAN};
        memcpy(calls[k].params, params, sizeof calls[k].params);
        if (p->rows.kind == PIRLS_ROSTER_DRIFT && p->rows.param >= 0)
            calls[k].params[p->rows.param] *= exp((2 * k - 1) * p->rows.gap);
    }
    PIRLS_TRY(put(p, p->own->beta, beta, coefficients(p)));
    p->rows.beta = p->own->beta;
    p->rows.call = pirls_gpu_send(p->gpu, calls, sizeof calls);
    return PIRLS_OK;
}

/* A drift evaluates the family twice, and may multiply each row by a triangle. */
static pirls_status visit_rows(pass *p, double *totals) {
    int64_t n = p->roster->rows, width = p->roster->width;
    int64_t operations = 4L * PIRLS_GPU_ROW_OPERATIONS + width * (p->rows.root ? width + 4 : 4);
    int64_t rows = pirls_gpu_launch_rows(p->gpu, (double)operations, n);
    pirls_gpu_shape shape = pirls_gpu_spread(p->gpu, rows);
    size_t bytes = sizeof(double[PIRLS_ROSTER_TOTALS]);
    void *parts = NULL, *result = NULL;
    PIRLS_TRY(pirls_gpu_outbox(p->gpu, bytes, &result, p->error));
    PIRLS_TRY(
        pirls_gpu_scratch(p->gpu, PIRLS_GPU_PARTIALS, bytes * shape.blocks, &parts, p->error));
    p->rows.parts = parts;
    p->rows.first = 0;
    do {
        p->rows.rows = MIN(rows, n - p->rows.first);
        pirls_gpu_launch(p->gpu, p->rows_kernel, shape, &p->rows, sizeof p->rows);
        pirls_gpu_gather(p->gpu,
                         (pirls_gpu_gather_args){.parts = parts,
                                                 .result = result,
                                                 .count = (int)shape.blocks,
                                                 .totals = PIRLS_ROSTER_TOTALS,
                                                 .with_totals = true,
                                                 .add = p->rows.first > 0,
                                                 .flag_totals = 1U << PIRLS_ROSTER_FLAGS,
                                                 .largest_totals = 1U << PIRLS_ROSTER_MOVEMENT},
                         1);
        PIRLS_TRY(pirls_gpu_flush(p->gpu, p->error));
    } while ((p->rows.first += rows) < n);
    memcpy(totals, result, bytes);
    return PIRLS_OK;
}

/* The segments have `rows` rows between them, and a launch takes its share of the segments. */
static pirls_status launch_segments(const pass *p, int64_t rows, pirls_gpu_segment_args args) {
    int64_t left = args.segments,
            most = pirls_gpu_launch_rows(p->gpu, 4.0 * (double)args.columns, rows);
    for (most = most < rows ? MAX(left * most / rows, 1) : left; left > 0; left -= most) {
        args.segments = MIN(left, most);
        pirls_gpu_launch(p->gpu, p->segment_kernel,
                         pirls_gpu_spread(p->gpu, args.segments * args.columns), &args,
                         sizeof args);
        args.starts += args.segments;
        args.out += args.segments * args.columns;
        PIRLS_TRY(pirls_gpu_pause(p->gpu, p->error));
    }
    return PIRLS_OK;
}

/* Adds up each row's `factor` times its slopes, and times `degree` of its values in X. A `link` of
 * -1 has all the rows in one segment. */
static pirls_status add_up(const pass *p, int link, const double *factor, int degree, double *out) {
    const pirls_gpu_listing *l = link < 0 ? &p->own->whole : &p->own->listings[link];
    const pirls_gpu_link slopes = link < 0 ? (pirls_gpu_link){0} : p->own->links[link];
    int64_t width = degree > 0 ? p->roster->width : 1, columns = degree > 1 ? width * width : width;
    void *pieces = out;
    if (l->joins)
        PIRLS_TRY(pirls_gpu_scratch(p->gpu, PIRLS_GPU_PARTIALS, l->pieces * columns * sizeof *out,
                                    &pieces, p->error));
    const pirls_gpu_segment_args args = {l->pieces,
                                         columns,
                                         width,
                                         l->starts,
                                         l->order,
                                         {factor, slopes.one, slopes.other},
                                         degree > 0 ? p->rows.x : NULL,
                                         pieces};
    PIRLS_TRY(launch_segments(p, p->roster->rows, args));
    if (!l->joins) return PIRLS_OK;
    return launch_segments(p, l->pieces,
                           (pirls_gpu_segment_args){
                               l->segments, columns, columns, l->joins, NULL, {NULL}, pieces, out});
}

static pirls_status add_gradient(const pass *p, double *gradient) {
    double *effects = p->own->gradient + p->roster->width;
    PIRLS_TRY(add_up(p, -1, p->rows.gradient, 1, p->own->gradient));
    for (int k = 0; k < p->roster->terms; k++)
        PIRLS_TRY(add_up(p, k, p->rows.gradient, 0, effects + p->roster->term[k].first));
    return get(p, gradient, p->own->gradient, coefficients(p));
}

static pirls_status add_curvature(const pass *p, double *gram) {
    const pirls_roster *roster = p->roster;
    const pirls_gpu_resident_roster *own = p->own;
    int64_t width = roster->width;
    for (int k = 0; k < roster->terms; k++)
        PIRLS_TRY(add_up(p, k, p->rows.weight, 1, own->cross + roster->term[k].first * width));
    PIRLS_TRY(get(p, roster->cross, own->cross, roster->effects * width));
    for (int k = 0; k < roster->pairings; k++) {
        PIRLS_TRY(add_up(p, roster->terms + k, p->rows.weight, 0,
                         own->products + roster->pairing[k].first));
        if (k % PIRLS_MAX_RANDOM == PIRLS_MAX_RANDOM - 1)
            PIRLS_TRY(pirls_gpu_flush(p->gpu, p->error));
    }
    PIRLS_TRY(get(p, roster->products, own->products, roster->product_count));
    if (!roster->wants_gram) return PIRLS_OK;
    PIRLS_TRY(add_up(p, -1, p->rows.weight, 2, own->gram));
    return get(p, gram, own->gram, width * width);
}

static pirls_status climb_ladder(pass *p, const pirls_request *request, pirls_rungs *ladder) {
    PIRLS_TRY(put(p, p->own->gradient, request->direction, coefficients(p)));
    p->rows.direction = p->own->gradient;
    for (int k = 0; k < request->rungs; k++) {
        double totals[PIRLS_ROSTER_TOTALS];
        p->rows.gap = request->step[k];
        PIRLS_TRY(visit_rows(p, totals));
        ladder->deviance[k] = totals[0];
        ladder->flags[k] = (unsigned)totals[PIRLS_ROSTER_FLAGS];
        ladder->movement = totals[PIRLS_ROSTER_MOVEMENT];
    }
    return PIRLS_OK;
}

static pirls_status answer_request(pass *p, const pirls_request *request, pirls_reply *reply) {
    p->rows.kind = request->kind == PIRLS_ASK_SUMS     ? PIRLS_ROSTER_SUMS
                   : request->kind == PIRLS_ASK_LADDER ? PIRLS_ROSTER_RUNG
                                                       : PIRLS_ROSTER_THETA;
    PIRLS_TRY(begin(p, request->point.beta, request->point.params, request->stage));
    if (p->rows.kind == PIRLS_ROSTER_RUNG) return climb_ladder(p, request, &reply->ladder);
    double totals[PIRLS_ROSTER_TOTALS];
    PIRLS_TRY(visit_rows(p, totals));
    if (p->rows.kind == PIRLS_ROSTER_THETA) {
        reply->likelihood = (pirls_likelihood){totals[0], totals[1], totals[2]};
        return PIRLS_OK;
    }
    reply->sums.deviance = totals[0];
    reply->sums.pearson = totals[1];
    reply->sums.prior_weight = totals[2];
    reply->sums.flags = (unsigned)totals[PIRLS_ROSTER_FLAGS];
    PIRLS_TRY(add_gradient(p, reply->sums.gradient));
    return request->gram ? add_curvature(p, reply->sums.gram) : PIRLS_OK;
}

static pirls_status find_drift(pass *p, pirls_drift_request *request) {
    const pirls_gpu_resident_roster *own = p->own;
    int64_t width = p->roster->width;
    double totals[PIRLS_ROSTER_TOTALS];
    p->rows.kind = PIRLS_ROSTER_DRIFT;
    p->rows.gap = request->gap;
    p->rows.param = request->param;
    p->rows.inverse = own->products;
    PIRLS_TRY(put(p, own->products, request->inverse, p->roster->product_count));
    if (request->root) {
        p->rows.root = own->gram;
        p->rows.spread = own->cross;
        PIRLS_TRY(put(p, own->gram, request->root, width * width));
        PIRLS_TRY(put(p, own->cross, request->spread, p->roster->effects * width));
    }
    PIRLS_TRY(begin(p, request->beta, request->params, request->stage));
    PIRLS_TRY(visit_rows(p, totals));
    request->trace = totals[0];
    return add_gradient(p, request->pull);
}

static pirls_status enter(pass *p, const pirls_roster *roster, pirls_error *error) {
    *p = (pass){.roster = roster, .own = roster->state, .error = error};
    p->rows = p->own->rows;
    return pirls_gpu_enter(roster->problem->context, roster->problem, &p->gpu, error);
}

static pirls_status answer(pirls_roster *roster, const pirls_request *request, pirls_reply *reply,
                           pirls_error *error) {
    pass p;
    PIRLS_TRY(enter(&p, roster, error));
    pirls_status status = answer_request(&p, request, reply);
    pirls_gpu_leave(p.gpu);
    return status;
}

static pirls_status drift(pirls_roster *roster, pirls_drift_request *request, pirls_error *error) {
    pass p;
    PIRLS_TRY(enter(&p, roster, error));
    pirls_status status = find_drift(&p, request);
    pirls_gpu_leave(p.gpu);
    return status;
}

const pirls_roster_table pirls_gpu_roster = {pirls_gpu_roster_open, pirls_gpu_roster_close, answer,
                                             drift};
