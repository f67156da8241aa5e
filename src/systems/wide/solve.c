#include "systems/wide/solve.h"

#include "base/clock.h"
#include "base/spread.h"
#include "base/team.h"

/* The diagonal is slow once a WINDOW of iterations leaves more than SLOW of the residual. A few
 * small eigenvalues can stall half of one, and a well connected graph costs one to factor. */
enum { WINDOW = 80, STRETCH = 1 << 14 };
static const double SLOW = 1e-5;
/* The part of a residual's size under which nothing is left to gain. */
static const double SPENT = 1e-32;

pirls_status pirls_wide_multiply(pirls_run *run, const double *v, double *out) {
    PIRLS_TRY(pirls_run_poll(run));
    double start = pirls_now();
    return pirls_run_count(run, start, PIRLS_PASS_OTHER,
                           pirls_wide_table_of(run)->multiply(&run->problem, v, out, run->error));
}

/* One solve. On the host, `image` holds the preconditioned residual between products. */
typedef struct work {
    pirls_wide_solver *solver;
    const pirls_wide_table *device; /* which has the vectors, or NULL */
    double *x;
    double by; /* the turn or the length */
    void (*stretch)(const struct work *w, int64_t first, int64_t end, double *sum);
} work;

static void run_stretch(const void *argument, int64_t chunk, void *scratch,
                        pirls_partial *partial) {
    (void)scratch;
    const work *w = argument;
    int64_t p = w->solver->m.run->problem.data->columns, end = (chunk + 1) * STRETCH;
    w->stretch(w, chunk * STRETCH, end < p ? end : p, partial->sum);
}

static pirls_status sweep(work *w, void (*stretch)(const work *, int64_t, int64_t, double *),
                          double by, pirls_residual *sums) {
    pirls_run *run = w->solver->m.run;
    pirls_context *context = run->problem.context;
    int64_t p = run->problem.data->columns;
    w->stretch = stretch, w->by = by;
    const pirls_job job = {.chunks = (p + STRETCH - 1) / STRETCH,
                           .sums = 2,
                           .threads = pirls_team_threads(context, 2e-9 * (double)p),
                           .run = run_stretch,
                           .argument = w};
    const pirls_partial *total = NULL;
    if (!pirls_team_pool(context)) return PIRLS_FAIL_MEMORY(run->error);
    PIRLS_TRY(pirls_pool_run(context->pool, &job, &total, run->error));
    *sums = (pirls_residual){total->sum[0], total->sum[1]};
    return PIRLS_OK;
}

static void turn_stretch(const work *w, int64_t first, int64_t end, double *sum) {
    double *d = w->solver->direction, square = 0;
    const double *z = w->solver->image, *ridge = w->solver->m.ridge;
    for (int64_t j = first; j < end; j++) {
        d[j] = z[j] + w->by * d[j];
        square += ridge[j] * d[j] * d[j];
    }
    *sum = square;
}

static void advance_stretch(const work *w, int64_t first, int64_t end, double *sum) {
    const pirls_wide_solver *s = w->solver;
    const double *d = s->direction, *ridge = s->m.ridge, *scale = s->m.scale, length = w->by;
    double *r = s->residual, *z = s->image, *x = w->x, size = 0, bound = 0;
    for (int64_t j = first; j < end; j++) {
        double left = r[j] -= length * (z[j] + ridge[j] * d[j]);
        x[j] += length * d[j];
        z[j] = scale[j] * left;
        size += left * z[j];
        bound += pirls_residual_bound(left, left * z[j], ridge[j]);
    }
    sum[0] = size, sum[1] = bound;
}

static pirls_status advance(work *w, double length, pirls_residual *left) {
    pirls_wide_solver *s = w->solver;
    pirls_run *run = s->m.run;
    if (w->device) return w->device->advance(&run->problem, length, left, run->error);
    PIRLS_TRY(sweep(w, advance_stretch, length, left));
    pirls_preconditioner_complete(&s->m, s->residual, s->image, left);
    return PIRLS_OK;
}

static pirls_status curve(work *w, double turn, double *curvature) {
    pirls_wide_solver *s = w->solver;
    pirls_run *run = s->m.run;
    if (w->device) {
        PIRLS_TRY(pirls_run_poll(run));
        double start = pirls_now();
        return pirls_run_count(run, start, PIRLS_PASS_OTHER,
                               w->device->curve(&run->problem, turn, curvature, run->error));
    }
    pirls_residual penalty = {0};
    PIRLS_TRY(sweep(w, turn_stretch, turn, &penalty));
    PIRLS_TRY(pirls_wide_multiply(run, s->direction, s->image));
    *curvature = penalty.size + pirls_spread_dot(run->problem.context, run->problem.data->columns,
                                                 s->direction, s->image);
    return PIRLS_OK;
}

static pirls_status begin(work *w, const double *r, pirls_residual *left) {
    pirls_wide_solver *s = w->solver;
    pirls_run *run = s->m.run;
    pirls_context *context = run->problem.context;
    int64_t p = run->problem.data->columns;
    const pirls_wide_table *table = pirls_wide_table_of(run);
    w->device = table->begin && pirls_preconditioner_is_diagonal(&s->m) ? table : NULL;
    if (w->device) return table->begin(&run->problem, r, s->m.scale, s->m.ridge, left, run->error);
    pirls_spread_copy(context, p, r, s->residual);
    pirls_spread_clear(context, p, w->x);
    pirls_spread_clear(context, p, s->direction);
    pirls_spread_clear(context, p, s->image);
    return advance(w, 0, left);
}

/* It gives up if it `lags`. */
static pirls_status iterate(work *w, const double *r, pirls_wide_goal *goal, bool *lags) {
    const pirls_preconditioner *m = &w->solver->m;
    pirls_residual left = {0};
    PIRLS_TRY(begin(w, r, &left));
    if (goal->aim) goal->aim(goal, left.size, goal->state);
    double turn = 0, earlier = goal->first = left.size;
    goal->gain = 0;
    for (int64_t taken = 0;; taken++) {
        goal->settled = left.size <= SPENT * goal->first ||
                        (left.bound <= goal->enough && left.size <= goal->most * goal->first);
        goal->reached = goal->settled || left.size <= goal->part * goal->first;

        if (goal->reached || taken == w->solver->limit) break;
        if (taken > 0 && taken % WINDOW == 0) {
            if ((*lags = m->pair[1] && !m->slow && left.size > SLOW * earlier)) return PIRLS_OK;
            earlier = left.size;
        }
        double curvature = 0, size = left.size;
        PIRLS_TRY(curve(w, turn, &curvature));
        if (!(curvature > 0 && isfinite(curvature) && isfinite(size / curvature))) break;
        PIRLS_TRY(advance(w, size / curvature, &left));
        goal->gain += size * (size / curvature);
        turn = left.size / size;
    }
    return w->device ? w->device->finish(&m->run->problem, w->x, m->run->error) : PIRLS_OK;
}

pirls_status pirls_wide_solve(pirls_wide_solver *solver, const double *r, double *x,
                              pirls_wide_goal *goal) {
    work w = {.solver = solver, .x = x};
    bool lags = false;
    PIRLS_TRY(iterate(&w, r, goal, &lags));
    if (!lags) return PIRLS_OK;
    PIRLS_TRY(pirls_preconditioner_strengthen(&solver->m));
    return iterate(&w, r, goal, &lags);
}
