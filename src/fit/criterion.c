#include "fit/criterion.h"

#include "base/algebra.h"
#include "families/numeric.h"
#include "linalg/blas.h"

pirls_status pirls_criterion_init(pirls_criterion *c, pirls_smooths *smooths, pirls_select select,
                                  const pirls_model *model, double absorbed_rank) {
    const pirls_run *run = model->run;
    int64_t p = smooths->p, rows = smooths->rows, count = smooths->count + 1,
            levels = model->levels;
    /* Many penalties on the same columns would make their overlaps too large a matrix. */
    int64_t room = select == PIRLS_REML && rows <= 4 * p ? rows * (rows + p) + 2 * count * p : 0;
    *c = (pirls_criterion){.smooths = smooths,
                           .model = model,
                           .select = select,
                           .profiles_scale = run->traits->estimates_dispersion,
                           .observations = (double)run->survey.positive,
                           .absorbed_rank = absorbed_rank,
                           .dispersion = pirls_dispersion_begin(run),
                           .factor.p = smooths->p};
    const struct {
        double **array;
        int64_t size;
    } parts[] = {{&c->rho, count},
                 {&c->drift, p},
                 {&c->tangents, count * p},
                 {&c->beta, model->p},
                 {&c->gamma, p},
                 {&c->pull, p},
                 {&c->factor.scale, p},
                 {&c->factor.work, p},
                 {&c->image, rows},
                 {&c->residual, rows},
                 {&c->root, p * p},
                 {&c->factor.r, p * p},
                 {&c->square, p * p},
                 {&c->turned, rows * p},
                 {&c->turned_mean, rows * p},
                 {&c->work, rows * p},
                 {&c->level_root, levels * p},
                 {&c->level_variance, levels},
                 {&c->diagonal, count},
                 {&c->room, room}};
    int64_t total = 0;
    for (size_t k = 0; k < sizeof parts / sizeof *parts; k++) total += parts[k].size;
    double *memory = pirls_alloc_zeros(total, sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(run->error);
    for (size_t k = 0; k < sizeof parts / sizeof *parts; memory += parts[k++].size)
        *parts[k].array = memory;
    if (room == 0) c->room = NULL;
    return PIRLS_OK;
}

void pirls_criterion_free(pirls_criterion *criterion) { pirls_free(criterion->rho); }

static void turn(const pirls_smooths *s, const double *roots, const double *root, double *out) {
    pirls_copy((size_t)s->rows * s->p, roots, out);
    pirls_dtrmm(s->rows, s->p, root, s->p, out, s->rows);
}

static double null_space(const pirls_criterion *c) {
    return c->rank - c->smooths->rank - c->smooths->level_rank;
}

pirls_status pirls_criterion_centre(pirls_criterion *c, const pirls_model *model) {
    const pirls_smooths *s = c->smooths;
    bool absorbs = c->absorbed_rank >= 0;
    pirls_copy(s->count + 1, s->rho, c->rho);
    pirls_copy(model->p, model->beta, c->beta);
    const double *others =
        absorbs ? c->beta : pirls_model_gather(model, c->beta, sizeof(double), c->pull);
    pirls_dgemv(false, s->rows, s->p, 1, s->roots, s->rows, others, 0, c->image);
    c->objective = model->objective;
    c->log_det = model->system->log_det(model);
    c->rank = absorbs ? c->absorbed_rank : 0;
    for (int j = 0; j < (absorbs ? s->p : model->p); j++) c->rank += !model->dropped[j];
    if (!absorbs) model->system->invert_levels(model, c->root, c->level_root, c->level_variance);
    model->system->invert(model, c->root);
    turn(s, s->roots, c->root, c->turned);
    if (!c->profiles_scale || c->select != PIRLS_REML) return PIRLS_OK;
    return pirls_dispersion_centre(&c->dispersion, model->run, c->objective, null_space(c));
}

void pirls_criterion_centre_fisher(pirls_criterion *c, const pirls_model *model) {
    model->system->invert(model, c->square);
    turn(c->smooths, c->smooths->roots, c->square, c->turned_mean);
}

static double change(const pirls_criterion *c, const double *rho, int k) {
    return exp(c->rho[k]) * expm1(rho[k] - c->rho[k]);
}

/* out += factor B_k' v_k */
static void add_back(const pirls_criterion *c, int k, double factor, const double *v, double *out) {
    const pirls_smooths *s = c->smooths;
    int first = s->starts[k], rows = s->starts[k + 1] - first;
    if (rows > 0)
        pirls_dgemv(true, rows, s->p, factor, c->turned + first, s->rows, v + first, 1, out);
}

static double dot_rows(const pirls_smooths *s, int k, const double *a, const double *b) {
    return pirls_dot(s->starts[k + 1] - s->starts[k], a + s->starts[k], b + s->starts[k]);
}

static bool factor_at(pirls_criterion *c, const double *rho, const double *turned) {
    const pirls_smooths *s = c->smooths;
    size_t p = s->p;
    pirls_clear(p * p, c->factor.r);
    for (size_t j = 0; j < p; j++) c->factor.r[j * p + j] = 1;
    for (int k = 0; k < s->count; k++)
        pirls_smooths_add_square(s, k, change(c, rho, k), turned, s->p, c->factor.r);
    pirls_cholesky_factor(&c->factor, s->none_dropped, 0, 0, NULL);
    return c->factor.weak == 0;
}

/* Sets `gamma`, and `residual` to E beta there. Returns the penalized deviance. */
static double move_to(pirls_criterion *c, const double *rho) {
    const pirls_smooths *s = c->smooths;
    pirls_clear(s->p, c->gamma);
    for (int k = 0; k < s->count; k++) add_back(c, k, -change(c, rho, k), c->image, c->gamma);
    pirls_cholesky_solve(&c->factor, c->gamma);
    pirls_copy(s->rows, c->image, c->residual);
    pirls_dgemv(false, s->rows, s->p, 1, c->turned, s->rows, c->gamma, 1, c->residual);
    double rise = pirls_dot(s->p, c->gamma, c->gamma);
    for (int k = 0; k < s->count; k++)
        rise += change(c, rho, k) * dot_rows(s, k, c->residual, c->residual);
    return c->objective + rise;
}

/* Sets `work` to B times the root of the factor: its rows give the traces of H^-1 S_k. */
static void whiten(pirls_criterion *c, const double *turned) {
    pirls_cholesky_root(&c->factor, c->factor.r);
    turn(c->smooths, turned, c->factor.r, c->work);
}

/* Adds, for each k, `factor` times the derivative of v' gamma by rho_k, which is
 * -lambda_k v' H^-1 S_k beta. It overwrites v. */
static void add_slopes(pirls_criterion *c, const double *rho, double factor, double *v,
                       double *gradient) {
    const pirls_smooths *s = c->smooths;
    pirls_cholesky_solve(&c->factor, v);
    pirls_dgemv(false, s->rows, s->p, 1, c->turned, s->rows, v, 0, c->work);
    for (int k = 0; k < s->count; k++)
        gradient[k] -= factor * exp(rho[k]) * dot_rows(s, k, c->work, c->residual);
}

/* Returns the drift's term, and writes its derivatives unless `slopes` is NULL. */
static double drifted(pirls_criterion *c, const double *rho, double *slopes) {
    int p = c->smooths->p;
    if (slopes) {
        pirls_clear(c->smooths->count, slopes);
        pirls_copy(p, c->drift, c->pull);
        add_slopes(c, rho, 1, c->pull, slopes);
    }
    return pirls_dot(p, c->drift, c->gamma);
}

static double reml(pirls_criterion *c, const double *rho, double objective, double *gradient) {
    pirls_smooths *s = c->smooths;
    c->profile = c->profiles_scale
                     ? pirls_dispersion_profile(&c->dispersion, objective, null_space(c))
                     : (pirls_profile){1, objective - null_space(c) * PIRLS_LOG_2PI, 0};
    double drift[PIRLS_MAX_SMOOTHS];
    double log_det =
        c->log_det + pirls_cholesky_log_det(&c->factor) + drifted(c, rho, gradient ? drift : NULL);
    double twice = log_det - pirls_smooths_log_pdet(s, rho, gradient) + c->profile.twice;
    if (gradient) whiten(c, c->turned);
    for (int k = 0; gradient && k < s->count; k++) {
        double own = dot_rows(s, k, c->residual, c->residual) / c->profile.dispersion +
                     pirls_smooths_sum_of_squares(s, k, c->work, s->p);
        c->diagonal[k] = gradient[k] = (exp(rho[k]) * own + drift[k] - gradient[k]) / 2;
    }
    return twice / 2;
}

/* out = lambda_k W_k' v_k, for the whitened W in `work`. */
static void pull_back(const pirls_criterion *c, const double *rho, int k, const double *v,
                      double *out) {
    const pirls_smooths *s = c->smooths;
    int first = s->starts[k];
    pirls_dgemv(true, s->starts[k + 1] - first, s->p, exp(rho[k]), c->work + first, s->rows,
                v + first, 0, out);
}

/* In the whitened coordinates, minus `moves` are the derivatives of the coefficients, and `turns`
 * those of the drift. */
void pirls_criterion_curvature(pirls_criterion *c, const double *rho, double *hessian) {
    const pirls_smooths *s = c->smooths;
    size_t count = s->count, p = s->p;
    double *moves = c->room, *turns = moves + count * p, *rest = turns + count * p;
    double rises[PIRLS_MAX_SMOOTHS];
    pirls_copy(p, c->drift, c->pull);
    pirls_upper_transposed_times(s->p, c->factor.r, c->pull);
    pirls_dgemv(false, s->rows, s->p, 1, c->work, s->rows, c->pull, 0, rest);
    for (int k = 0; k < s->count; k++) {
        pull_back(c, rho, k, c->residual, moves + k * p);
        pull_back(c, rho, k, rest, turns + k * p);
        rises[k] = exp(rho[k]) * dot_rows(s, k, c->residual, c->residual);
    }
    for (size_t k = 0; k < count; k++)
        for (size_t j = 0; j < count; j++) {
            const double *one = moves + j * p, *other = moves + k * p;
            double drift =
                pirls_dot(s->p, turns + j * p, other) + pirls_dot(s->p, turns + k * p, one);
            hessian[k * count + j] = (j == k ? c->diagonal[k] : 0) -
                                     pirls_dot(s->p, one, other) / c->profile.dispersion +
                                     (c->profile.curvature * rises[j] * rises[k] + drift) / 2;
        }
    pirls_smooths_add_overlaps(s, rho, -0.5, c->work, s->p, rest, hessian);
    pirls_smooths_add_overlaps(s, rho, 0.5, s->work, s->rank, rest, hessian);
}

/* d edf / d rho_k = lambda_k (tr(H^-1 S_k H^-1 S) - tr(H^-1 S_k)), from `work`. */
static void add_edf_slopes(pirls_criterion *c, const double *rho, double *slopes) {
    const pirls_smooths *s = c->smooths;
    size_t p = s->p;
    double *all = c->square, *own = c->factor.r;
    pirls_clear(p * p, all);
    for (int k = 0; k <= s->count; k++)
        pirls_smooths_add_square(s, k, exp(rho[k]), c->work, s->p, all);
    for (int k = 0; k < s->count; k++) {

        pirls_clear(p * p, own);
        pirls_smooths_add_square(s, k, exp(rho[k]), c->work, s->p, own);
        for (size_t j = 0; j < p; j++)
            slopes[k] += 2 * pirls_dot((int)j, own + j * p, all + j * p) +
                         own[j * p + j] * (all[j * p + j] - 1);
    }
}

static double gcv(pirls_criterion *c, const double *rho, double objective, double *gradient) {
    const pirls_smooths *s = c->smooths;
    double n = c->observations, deviance = objective, slopes[PIRLS_MAX_SMOOTHS];
    double edf = c->rank + drifted(c, rho, gradient ? slopes : NULL);
    pirls_clear(s->p, c->pull);
    for (int k = 0; k <= s->count; k++) {
        deviance -= exp(rho[k]) * dot_rows(s, k, c->residual, c->residual);
        add_back(c, k, exp(rho[k]), c->residual, c->pull);
    }
    /* At an optimum, the deviance's gradient is minus the penalty's. */
    if (gradient) pirls_clear(s->count, gradient);
    if (gradient) add_slopes(c, rho, -n / deviance, c->pull, gradient);

    if (!factor_at(c, rho, c->turned_mean)) return INFINITY;
    whiten(c, c->turned_mean);
    for (int k = 0; k <= s->count; k++)
        edf -= exp(rho[k]) * pirls_smooths_sum_of_squares(s, k, c->work, s->p);
    if (gradient) add_edf_slopes(c, rho, slopes);
    if (gradient) pirls_axpy(s->count, n / (n - edf), slopes, gradient);
    return n / 2 * (log(n * deviance) - 2 * log(n - edf));
}

double pirls_criterion_value(pirls_criterion *c, const double *rho, double *gradient) {
    if (!factor_at(c, rho, c->turned)) return INFINITY;
    double value = (c->select == PIRLS_GCV ? gcv : reml)(c, rho, move_to(c, rho), gradient);
    return isfinite(value) ? value : INFINITY;
}

void pirls_criterion_step(const pirls_criterion *c, double *step) {
    int p = c->smooths->p;
    pirls_copy(p, c->gamma, c->pull);
    pirls_upper_times(p, c->root, c->pull);
    if (c->absorbed_rank >= 0) {
        pirls_model_clear(c->model, step);
        pirls_copy(p, c->pull, step);
        return;
    }
    pirls_model_scatter(c->model, c->pull, step);
    for (int64_t l = 0; l < c->model->levels; l++)
        step[c->model->first_level + l] = pirls_dot(p, c->level_root + l * p, c->gamma);
}

void pirls_criterion_tangent(const pirls_criterion *c, int k, double *tangent) {
    pirls_clear(c->smooths->p, tangent);
    add_back(c, k, -exp(c->rho[k]), c->image, tangent);
}
