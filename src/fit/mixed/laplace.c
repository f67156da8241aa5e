/* With H for the curvature of what is integrated out and b for its mode, the criterion is
 *
 *   (deviance + b'S b) / (2 dispersion) + (log det H - log pdet S) / 2 - saturated log-likelihood.
 *
 * H moves with b through the weights. The `drift` is the gradient of log det H by b, so one solve
 * with it gives that part of every derivative. */
#include "fit/mixed/laplace.h"

#include "base/clock.h"
#include "families/numeric.h"
#include "pass/gap.h"

/* Of the log dispersion, for central differences. */
static const double SCALE_GAP = 1e-3;

/* An inner fit ends within this part of the search's latest move, both in standard errors. */
static const double INNER_PART = 0.02, LEAST_INNER = 1e-7, MOST_INNER = 0.1;

/* Vectors that the model does not use without a subsample. */
static double *drift_of(const pirls_laplace *l) { return l->system.model.ridge; }
static double *turn_of(const pirls_laplace *l) { return l->system.model.tilt.whole; }

static bool has_finite_theta(const pirls_laplace *l) {
    return l->theta >= 0 && l->at[l->theta] > PIRLS_LAPLACE_ZERO;
}

/* d log lambda / dx */
static double rate(const pirls_laplace *l, int k) {
    return k < l->multipliers ? 1 / expm1(-l->at[k]) : 1;
}

/* Adds `factor` S_k b to `pull`. */
static void add_pull(const pirls_laplace *l, int k, double factor, double *pull) {
    const pirls_mixed *s = &l->system;
    int smooth = k - s->roster->terms;
    if (smooth >= 0) {
        (void)pirls_mixed_penalize(s, l->smooths->starts[smooth], l->smooths->starts[smooth + 1],
                                   s->model.beta, factor, pull);
        return;
    }
    int64_t first = s->roster->width + s->roster->term[k].first;
    pirls_spread_add(s->effects.context, s->roster->term[k].levels, pull + first,
                     factor * s->effects.lambda[k], s->model.beta + first, pull + first);
}

/* v'S_k b, or for NULL the penalty itself. */
static double along_pull(const pirls_laplace *l, int k, const double *v) {
    const pirls_mixed *s = &l->system;
    int smooth = k - s->roster->terms;
    if (smooth >= 0) {
        pirls_clear(s->roster->width, s->line);
        double value =
            pirls_mixed_penalize(s, l->smooths->starts[smooth], l->smooths->starts[smooth + 1],
                                 s->model.beta, 1, s->line);
        return v ? pirls_dot(s->roster->width, s->line, v) : value;
    }
    int64_t first = s->roster->width + s->roster->term[k].first;
    const double *b = s->model.beta + first;
    return s->effects.lambda[k] *
           pirls_spread_dot(s->effects.context, s->roster->term[k].levels, b, v ? v + first : b);
}

/* Moves the modes along their tangent, in a measure that is exact for one balanced factor. */
static void predict(pirls_laplace *l, const double *x) {
    pirls_mixed *s = &l->system;
    pirls_model *model = &s->model;
    double *pull = model->work;
    pirls_model_clear(model, pull);
    for (int k = 0; k < l->multipliers; k++) {
        double change = -rate(l, k) * expm1(fmax(-30, fmin(l->at[k] - x[k], 1)));
        if (k < l->penalties && change != 0) add_pull(l, k, -change, pull);
        if (k == l->theta && change != 0) pirls_model_add(model, pull, change, turn_of(l), pull);
    }
    if (l->columns >= 0) {
        for (int k = l->columns; k < l->count; k++) s->line[k - l->columns] = l->at[k] - x[k];
        pirls_upper_times(s->roster->width, l->basis, s->line);
        pirls_mixed_scatter(s, s->line, pull + s->roster->width);
    }
    pirls_mixed_solve(s, pull);
    pirls_model_add(model, model->beta, 1, pull, model->beta);
}

pirls_status pirls_laplace_set(pirls_laplace *l, const double *x) {
    pirls_mixed *s = &l->system;
    pirls_model *model = &s->model;
    int terms = s->roster->terms;
    memmove(l->at, x, l->count * sizeof *x);
    for (int k = 0; k < terms; k++) s->effects.lambda[k] = pirls_laplace_lambda(l, x, k);
    for (int k = 0; k < l->smooths->count; k++) {
        double lambda = pirls_laplace_lambda(l, x, terms + k);
        l->smooths->rho[k] = log(lambda);
        for (int j = l->smooths->starts[k]; j < l->smooths->starts[k + 1]; j++)
            s->penalty.lambda[j] = lambda;
    }
    if (l->theta >= 0)
        model->run->params[model->run->traits->theta_index] =
            has_finite_theta(l) ? pirls_laplace_lambda(l, x, l->theta) : INFINITY;
    if (!s->joint) {
        pirls_copy(s->roster->columns, x + l->columns, model->beta);
        pirls_upper_times(s->roster->width, l->basis, model->beta);
    }
    s->factored = false;
    model->stage.weight = pirls_model_weight(model);
    return pirls_model_evaluate(model, model->beta, true);
}

pirls_status pirls_laplace_descend(pirls_laplace *l, double tolerance) {
    pirls_model *model = &l->system.model;
    l->newton = (pirls_newton){.tolerance = tolerance,
                               .enough = l->system.linear ? 0.01 * model->objective : 0,
                               .taken = &model->run->progress.iterations,
                               .limit = pirls_newton_limit(model->run, l->most_steps),
                               .ending = PIRLS_END_STALLED};
    return model->finite ? pirls_newton_run(model, &l->newton) : PIRLS_OK;
}

/* A `normal` family's is linear in the log dispersion. */
static pirls_status saturate(pirls_laplace *l) {
    pirls_run *run = l->system.model.run;
    pirls_saturated *s = &l->saturated;
    double scale = pirls_laplace_scale(l), values[3] = {0}, sign = 1;
    double theta = l->theta < 0 ? 1 : run->params[run->traits->theta_index];
    if ((l->theta < 0 && l->dispersion < 0) || (scale == s->dispersion && theta == s->theta))
        return PIRLS_OK;
    bool normal = l->system.linear ||
                  (l->divides && strcmp(pirls_family_name(run->family), "inverse_gaussian") == 0);
    if (l->divides && !normal) sign = -1;
    if (normal && s->dispersion > 0) {
        s->value += s->slope * log(scale / s->dispersion);
        s->dispersion = scale;
        return PIRLS_OK;
    }
    for (int k = -1; k <= 1; k++) {
        pirls_likelihood sums = {0};
        if (k == 0 || (l->dispersion >= 0 && !normal))
            PIRLS_TRY(pirls_run_likelihood(run, &l->system.model.point, PIRLS_LIKELIHOOD_SATURATED,
                                           sign * scale * exp(k * SCALE_GAP), &sums));
        values[k + 1] = sums.loglik;
    }
    *s = (pirls_saturated){scale, theta, values[1], (values[2] - values[0]) / (2 * SCALE_GAP),
                           (values[2] - 2 * values[1] + values[0]) / (SCALE_GAP * SCALE_GAP)};
    if (normal) s->slope = -0.5 * (double)run->survey.positive, s->curvature = 0;
    return PIRLS_OK;
}

static pirls_status ask_drift(pirls_laplace *l, int param, double *pull, double *trace) {
    pirls_mixed *s = &l->system;
    pirls_run *run = s->model.run;
    pirls_drift_request request = {.beta = s->model.beta,
                                   .params = run->params,
                                   .stage = s->model.stage,
                                   .inverse = s->effects.inverse,
                                   .root = l->restricted ? s->turned_root : NULL,
                                   .spread = s->spread,
                                   .gap = PIRLS_GAP * (param < 0 ? l->unit : 1),
                                   .param = param,
                                   .pull = pull};
    PIRLS_TRY(pirls_run_poll(run));
    double start = pirls_now();
    PIRLS_TRY(pirls_run_count(run, start, PIRLS_PASS_OTHER,
                              s->roster->table->drift(s->roster, &request, run->error)));
    *trace = request.trace;
    return PIRLS_OK;
}

typedef struct variances {
    const double *diagonal;
    double lambda;
} variances;

static double add_edf(const void *argument, int64_t first, int64_t end) {
    const variances *v = argument;
    double sum = 0;
    for (int64_t j = first; j < end; j++) sum += 1 - v->lambda * v->diagonal[j];
    return sum;
}

double pirls_laplace_edf(const pirls_laplace *l, int k, bool spread) {
    const pirls_mixed *s = &l->system;
    const pirls_roster_term *term = &s->roster->term[k];
    const variances v = {s->effects.inverse + pirls_effects_diagonal(s->roster, k),
                         s->effects.lambda[k]};
    const double *lines = s->spread + term->first * s->roster->width;
    int64_t count = spread ? term->levels * s->roster->width : 0;
    return pirls_spread(s->effects.context, term->levels, 1e-9, add_edf, &v) -
           v.lambda * pirls_spread_dot(s->effects.context, count, lines, lines);
}

double pirls_laplace_smooth_edf(const pirls_laplace *l, int k, double rank) {
    const pirls_mixed *s = &l->system;
    int width = s->roster->width;
    for (int64_t j = l->smooths->starts[k]; j < l->smooths->starts[k + 1]; j++) {
        pirls_copy(width, s->penalty.root + j * width, s->line);
        pirls_upper_transposed_times(width, s->root, s->line);
        rank -= s->penalty.lambda[j] * pirls_dot(width, s->line, s->line);
    }
    return rank;
}

/* The directions that are integrated out under a flat prior. */
static double null_space(const pirls_laplace *l) {
    return l->restricted ? l->system.roster->columns - l->smooths->rank : 0;
}

/* Returns log det H - log pdet S, and sets the edf. */
static double weigh(pirls_laplace *l) {
    pirls_mixed *s = &l->system;
    int terms = s->roster->terms;
    double log_det = s->effects.log_det;
    pirls_effects_invert(&s->effects);
    for (int k = 0; k < terms; k++) l->edf[k] = pirls_laplace_edf(l, k, l->restricted);
    if (l->restricted) log_det += pirls_cholesky_log_det(&s->columns) - l->log_det;
    if (l->smooths->count == 0) return log_det;
    log_det -= pirls_smooths_log_pdet(l->smooths, l->smooths->rho, l->edf + terms);
    for (int k = terms; k < l->penalties; k++)
        l->edf[k] = pirls_laplace_smooth_edf(l, k - terms, l->edf[k]);
    return log_det;
}

/* The model's last step was taken without a pass, so its sums are brought along to first order. */
static void find_column_slopes(pirls_laplace *l, const double *drift, const double *solved) {
    pirls_mixed *s = &l->system;
    pirls_model *model = &s->model;
    int width = s->roster->width;
    double scale = pirls_laplace_scale(l);
    pirls_model_add(model, solved, -2 / scale, model->step, model->trial);
    for (int j = 0; j < width; j++) s->line[j] = drift[j] / 2 - model->sums.gradient[j] / scale;
    pirls_mixed_gather(s, -0.5, model->trial + width, s->line);
    pirls_upper_transposed_times(width, l->basis, s->line);
    pirls_copy(s->roster->columns, s->line, l->gradient + l->columns);
}

static pirls_status find_theta_slope(pirls_laplace *l, const double *solved) {
    pirls_model *model = &l->system.model;
    double trace = 0;
    model->point.beta = model->beta;
    PIRLS_TRY(
        pirls_run_likelihood(model->run, &model->point, PIRLS_LIKELIHOOD_THETA, 1, &l->by_theta));
    PIRLS_TRY(ask_drift(l, model->run->traits->theta_index, turn_of(l), &trace));
    l->gradient[l->theta] =
        (trace + pirls_model_dot(model, solved, turn_of(l))) / 2 - l->by_theta.theta_score;
    return PIRLS_OK;
}

static pirls_status measure(pirls_laplace *l) {
    pirls_mixed *s = &l->system;
    pirls_model *model = &s->model;
    double *drift = drift_of(l), *solved = model->work, scale = pirls_laplace_scale(l);
    double log_det = weigh(l), fit = model->objective / scale;
    PIRLS_TRY(saturate(l));
    if (!s->linear) {
        PIRLS_TRY(ask_drift(l, -1, drift, &(double){0}));
        log_det += pirls_model_dot(model, drift, model->step);
        pirls_model_copy(model, drift, solved);
        pirls_mixed_solve(s, solved);
    }
    l->value =
        (fit + log_det - null_space(l) * (PIRLS_LOG_2PI + log(scale))) / 2 - l->saturated.value;

    pirls_clear(l->count, l->gradient);
    for (int k = 0; k < l->penalties; k++) {
        l->shares[k] = along_pull(l, k, NULL);
        double drifted = s->linear ? 0 : along_pull(l, k, solved);
        l->gradient[k] = (l->shares[k] / scale - l->edf[k] - drifted) / 2;
    }
    if (has_finite_theta(l)) PIRLS_TRY(find_theta_slope(l, solved));
    for (int k = 0; k < l->multipliers; k++)
        l->gradient[k] *= l->at[k] > PIRLS_LAPLACE_ZERO ? rate(l, k) : 0;
    if (l->dispersion >= 0)
        l->gradient[l->dispersion] = -(fit + null_space(l)) / 2 - l->saturated.slope;
    if (l->columns >= 0) find_column_slopes(l, drift, solved);
    return PIRLS_OK;
}

pirls_status pirls_laplace_visit(void *state, const double *x, double *value) {
    pirls_laplace *l = state;
    pirls_mixed *s = &l->system;
    pirls_model *model = &s->model;
    *value = NAN;
    if (l->visits++ >= l->most_visits) return PIRLS_OK;
    double moved = 0, longest = 0;
    for (int k = 0; k < l->count; k++) {
        moved += l->stiffness[k] * (x[k] - l->at[k]) * (x[k] - l->at[k]);
        longest = fmax(longest, fabs(x[k] - l->at[k]));
    }
    /* After a short move, the columns' curvature from before is as good a guess. */
    s->roster->wants_gram = s->joint || (l->wants_guess ? longest > 0.1 : s->roster->wants_gram);
    if (l->sound) predict(l, x);
    PIRLS_TRY(pirls_laplace_set(l, x));
    if (l->sound && !model->finite) {
        pirls_model_copy(model, model->spare, model->beta);
        PIRLS_TRY(pirls_laplace_set(l, x));
    }
    PIRLS_TRY(
        pirls_laplace_descend(l, fmax(LEAST_INNER, fmin(MOST_INNER, INNER_PART * sqrt(moved)))));
    l->value = INFINITY;
    if (l->newton.ending == PIRLS_END_CONVERGED && model->stage.weight != PIRLS_WEIGHT_SOLVER)
        PIRLS_TRY(measure(l));
    l->sound = isfinite(l->value + pirls_dot(l->count, l->gradient, l->gradient));
    pirls_model_copy(model, l->sound ? model->beta : model->spare,
                     l->sound ? model->spare : model->beta);
    if (l->sound) pirls_copy(l->count, x, l->best);
    *value = l->sound ? l->value : INFINITY;
    return PIRLS_OK;
}

/* The average of the observed and the expected information, as if the weights were fixed. */
static void guess_penalties(const pirls_laplace *l, double *curvature) {
    const pirls_model *model = &l->system.model;
    int64_t n = l->count;
    double scale = pirls_laplace_scale(l), *tangent = model->work;
    for (int k = 0; k < l->penalties; k++) {
        if (l->at[k] <= PIRLS_LAPLACE_ZERO) continue;
        pirls_model_clear(model, tangent);
        add_pull(l, k, 1, tangent);
        pirls_mixed_solve(&l->system, tangent);
        for (int j = 0; j <= k; j++)
            if (l->at[j] > PIRLS_LAPLACE_ZERO)
                curvature[k * n + j] = ((j == k) * l->shares[k] - along_pull(l, j, tangent)) /
                                       (2 * scale) * rate(l, j) * rate(l, k);
        if (l->dispersion >= 0)
            curvature[l->dispersion * n + k] = -l->shares[k] / (2 * scale) * rate(l, k);
    }
}

static void guess_columns(pirls_laplace *l, double *curvature) {
    pirls_mixed *s = &l->system;
    int64_t width = s->roster->width, columns = s->roster->columns;
    double scale = pirls_laplace_scale(l);
    if (s->roster->wants_gram) (void)pirls_mixed_reduce(s);
    for (int64_t k = 0; k < columns; k++) {
        const double *along = l->basis + k * width;
        pirls_clear(width, s->line);
        for (int j = 0; j <= k; j++) {
            const double *column = s->schur + j * width;
            pirls_axpy(j, along[j] / scale, column, s->line);
            s->line[j] += pirls_dot(j + 1, column, along) / scale;
        }
        pirls_upper_transposed_times((int)width, l->basis, s->line);
        pirls_copy(k + 1, s->line, curvature + (l->columns + k) * l->count + l->columns);
    }
}

pirls_status pirls_laplace_slopes(void *state, double *gradient, double *curvature) {
    pirls_laplace *l = state;
    pirls_mixed *s = &l->system;
    int64_t n = l->count;
    double scale = pirls_laplace_scale(l);
    pirls_copy(n, l->gradient, gradient);
    guess_penalties(l, curvature);
    if (has_finite_theta(l))
        curvature[l->theta * (n + 1)] =
            fabs(l->by_theta.theta_curvature + l->by_theta.theta_score * exp(-l->at[l->theta])) *
            rate(l, l->theta) * rate(l, l->theta);
    if (l->dispersion >= 0)
        curvature[l->dispersion * (n + 1)] =
            s->model.objective / (2 * scale) - l->saturated.curvature;
    if (l->columns >= 0) guess_columns(l, curvature);
    for (int64_t k = 0; k < n; k++) {
        for (int64_t j = 0; j < k; j++) curvature[j * n + k] = curvature[k * n + j];
        l->stiffness[k] = fabs(curvature[k * n + k]);
    }
    return PIRLS_OK;
}
