/* Proximal Newton steps. Where a Gram matrix costs many plain passes it is kept from step to step
 * and from lambda to lambda, and corrected by what each step shows of the curvature. */
#include "base/algebra.h"
#include "systems/net/net.h"

enum { HALVINGS = 50, PATIENCE = 3 };

/* Steps, in standard errors: under which separation is looked for, and under which one that is no
 * shorter than the last is put down to rounding. */
static const double WATCH = 3e-4, FLOOR = 1e-6;
/* What a step on a new Gram matrix typically leaves of the error, and too much for an old one. */
static const double FAST = 3e-3, SLOW = 0.3;

/* Safe weights stand in for observed ones that are not positive, at the price of converging only
 * linearly. So the observed ones are tried when steps shrink slowly, and given up if they fail. */
static bool tries_observed(pirls_net *net, double contraction) {
    if (net->run->traits->canonical || net->stage.weight == PIRLS_WEIGHT_HESSIAN) return false;
    if (!net->fresh || contraction < SLOW / 3) return false;
    net->stage.weight = PIRLS_WEIGHT_HESSIAN;
    return true;
}

static pirls_status use_safe_weights(pirls_net *net) {
    net->stage.weight = PIRLS_WEIGHT_SOLVER;
    return pirls_net_evaluate(net, &net->here, true);
}

static pirls_status propose(pirls_net *net, double accuracy, double *length) {
    pirls_quadratic *q = &net->q;
    q->origin = net->here.beta;
    q->gradient = net->here.gradient;
    PIRLS_TRY(pirls_quadratic_solve(q, accuracy));
    if (q->doubtful && (q->unbounded || !q->solved)) {
        PIRLS_TRY(use_safe_weights(net));
        PIRLS_TRY(pirls_quadratic_solve(q, accuracy));
    }
    double square = q->square;
    for (int k = 0; k < q->count; k++) {
        int j = q->set[k];
        double move = q->target[j] - q->origin[j];
        square += (q->l2[j] + q->damping[j]) * move * move;
    }
    *length = sqrt(square);
    return PIRLS_OK;
}

/* The BFGS update, after which H takes the whole step to the change that it made in the gradient.
 */
static void correct_gram(pirls_net *net) {
    pirls_quadratic *q = &net->q;
    double *change = q->work[0], seen = 0;
    for (int j = 0; j < net->p; j++) {
        change[j] = net->here.gradient[j] - net->there.gradient[j];
        seen += change[j] * (net->there.beta[j] - net->here.beta[j]);
    }
    if (sqrt(q->square) < 1e4 * pirls_net_noise(net) || !(seen > 0.01 * q->square)) return;
    for (int j = 0; j < net->p; j++) {
        double *column = q->gram + (size_t)j * net->p;
        pirls_column_add(&(pirls_column){.values = change, .count = net->p}, change[j] / seen, NULL,
                         column);
        pirls_column_add(&(pirls_column){.values = q->image, .count = net->p},
                         -q->image[j] / q->square, NULL, column);
        q->diagonal[j] = column[j];
    }
}

static pirls_status try_step(pirls_net *net, double t, bool gram) {
    const double *from = net->here.beta, *to = net->q.target;
    for (int j = 0; j < net->p; j++)
        net->there.beta[j] = t == 1 ? to[j] : from[j] + t * (to[j] - from[j]);
    return pirls_net_evaluate(net, &net->there, gram);
}

/* Whether the trial lowers the objective by a part of `fall`, as far as rounding lets that show. */
static bool is_better(const pirls_net *net, double fall, double noise) {
    const pirls_probe *here = &net->here, *there = &net->there;
    double before = here->deviance / 2 + pirls_net_penalty(net, here->beta);
    double after = there->deviance / 2 + pirls_net_penalty(net, there->beta);
    double rounding =
        1e-13 * (fabs(before) + fabs(net->start_deviance) + fabs(net->run->least.total)) +
        noise * (noise + sqrt(fabs(here->deviance)));
    return there->valid && after <= before - 1e-4 * fall + rounding;
}

static void accept(pirls_net *net, bool gram) {
    pirls_probe old = net->here;
    net->here = net->there;
    net->there = old;
    net->fresh = gram || !net->q.gram;
}

typedef enum progress { MOVED, BLOCKED, REMEASURED, STUCK } progress;

static pirls_status take_step(pirls_net *net, double length, bool gram, progress *made) {
    bool fresh = net->fresh, doubtful = net->q.doubtful;
    double noise = pirls_net_noise(net);
    PIRLS_TRY(try_step(net, 1, gram));
    *made = MOVED;
    if (is_better(net, length * length, noise)) {
        if (net->q.gram && !gram) correct_gram(net);
        accept(net, gram);
        return PIRLS_OK;
    }

    progress shortened = net->there.valid ? MOVED : BLOCKED;
    *made = fresh ? STUCK : REMEASURED;
    for (int k = 1; k <= HALVINGS && *made == STUCK; k++) {
        PIRLS_TRY(try_step(net, ldexp(1, -k), false));
        if (!is_better(net, ldexp(length * length, -k), noise)) continue;
        accept(net, false);
        *made = shortened;
    }
    if (*made != STUCK || !doubtful) return pirls_net_evaluate(net, &net->here, true);
    *made = REMEASURED;
    return use_safe_weights(net);
}

/* Under separation a step that gains next to nothing still moves eta, and one many times as long
 * is better yet. */
static pirls_status is_diverging(pirls_net *net, bool *diverging) {
    const pirls_quadratic *q = &net->q;
    double *direction = q->work[0];
    for (int j = 0; j < net->p; j++) {
        direction[j] = q->target[j] - q->origin[j];
        double far = q->origin[j] + 1e3 * direction[j];
        if (far < q->lower[j] || far > q->upper[j]) return PIRLS_OK;
    }
    const pirls_point point = {.beta = q->origin, .params = net->run->params};
    pirls_ladder ladder = {.direction = direction, .count = 2, .step = {0, 64}};
    PIRLS_TRY(pirls_run_ladder(net->run, &point, &net->stage, &ladder));
    *diverging = ladder.movement > 1e-3 && ladder.deviance[1] < ladder.deviance[0] &&
                 !(ladder.flags[1] & PIRLS_FLAG_OUTSIDE_DOMAIN);
    return PIRLS_OK;
}

static pirls_status finish(pirls_net *net, pirls_outcome outcome) {
    net->outcome = outcome;
    pirls_copy(net->p, net->here.beta, net->answer.beta);
    net->answer.deviance = net->here.deviance;
    return PIRLS_OK;
}

/* The last, short step. Where it cannot leave the domain and would cost a pass, the model gives its
 * deviance, and the next lambda starts from the point before it. */
static pirls_status converge(pirls_net *net, pirls_goal goal) {
    const pirls_quadratic *q = &net->q;
    if (!q->gram || goal.exact || pirls_net_has_edge(net)) {
        PIRLS_TRY(try_step(net, 1, false));
        if (net->there.valid) accept(net, false);
        return finish(net, PIRLS_CONVERGED);
    }
    net->outcome = PIRLS_CONVERGED;
    pirls_copy(net->p, q->target, net->answer.beta);
    net->answer.deviance = net->here.deviance + q->square;
    for (int j = 0; j < net->p; j++)
        net->answer.deviance -= 2 * q->gradient[j] * (q->target[j] - q->origin[j]);
    if (net->here.deviance >= 0) net->answer.deviance = fmax(net->answer.deviance, 0);
    return PIRLS_OK;
}

/* A step that leaves `contraction` of the error does only part of a pass's work. A new Gram matrix
 * is due when those losses add up to its price. */
static bool wants_gram(pirls_net *net, double contraction) {
    if (contraction > FAST) net->waste += 1 - log(fmin(contraction, 1)) / log(FAST);
    return net->waste + 2 >= net->gram_cost || contraction > SLOW;
}

pirls_status pirls_net_descend(pirls_net *net, pirls_goal goal) {
    double previous = INFINITY, length = 0;
    /* If the other rows can be fitted exactly, the standard error vanishes with the step. */
    double first_se = sqrt(fabs(net->start_deviance) / (double)net->run->survey.positive);
    int blocked = 0;
    if (goal.exact && !net->fresh) PIRLS_TRY(pirls_net_evaluate(net, &net->here, true));
    while (net->here.valid) {
        double se = sqrt(pirls_net_unit(net)), noise = pirls_net_noise(net);
        PIRLS_TRY(propose(net, fmax(1e-12 * se, noise), &length));
        bool diverging = false;
        if (goal.watch && length < WATCH * fmax(se, first_se) && length > SLOW * previous)
            PIRLS_TRY(is_diverging(net, &diverging));
        if (diverging) return finish(net, PIRLS_SEPARATION);
        bool floored = net->fresh && length < FLOOR * se && length >= previous;
        if (net->q.solved && (length <= fmax(goal.tolerance * se, 4 * noise) || floored))
            return converge(net, goal);
        if (net->iterations_left <= 0) return finish(net, PIRLS_ITERATION_LIMIT);
        net->iterations_left--;
        net->run->progress.iterations++;

        progress made = STUCK;
        double contraction = length / previous;
        bool gram = tries_observed(net, contraction) || goal.exact || wants_gram(net, contraction);
        PIRLS_TRY(take_step(net, length, gram, &made));
        previous = made == MOVED ? length : INFINITY;
        blocked += made == BLOCKED && pirls_net_has_edge(net) && net->stage.barrier == 0;
        if (made == STUCK || blocked > PATIENCE) break;
    }
    return finish(net, PIRLS_STALLED);
}
