#include "systems/eliminated/growth.h"

#include "base/algebra.h"
#include "base/team.h"

enum { TASKS = 64 };

/* A move much shorter than this shows the other columns' effect on the weights, not its own. */
static const double TELLING = 0.1;
/* The least of 1 + rate s. A separated level would go all the way, and now goes twice as far. */
static const double LEAST = 0.2;

typedef struct level {
    double rate;
    double inverse, move; /* of its pivot in the factor, and since then */
} level;

typedef struct correction {
    const pirls_growth *growth;
    const pirls_levels *levels;
    const double *gradient;
    double *solution;
    double first_rate;
    double longest[TASKS];
} correction;

/* From the score (y - mu) mu' / V at three etas, or 0 for a custom family. */
static double rate_at_mean(const pirls_run *run) {
    const double h = 1e-3, y = run->survey.weighted_y / run->survey.weight;
    double eta[3] = {NAN}, mu[3], score[3], variance[3];
    if (pirls_family_apply(run->family, PIRLS_ETA_OF_MEAN, 1, &y, eta, NULL) != PIRLS_OK) return 0;
    eta[1] = eta[0] - h, eta[2] = eta[0] + h;
    (void)pirls_family_apply(run->family, PIRLS_MEAN_OF_ETA, 3, eta, mu, NULL);
    (void)pirls_family_apply(run->family, PIRLS_SLOPE_OF_ETA, 3, eta, score, NULL);
    (void)pirls_family_apply(run->family, PIRLS_VARIANCE_OF_MEAN, 3, mu, variance, NULL);
    for (int k = 0; k < 3; k++) score[k] *= (y - mu[k]) / variance[k];
    double rate = 2 * (score[2] - 2 * score[0] + score[1]) / (h * (score[2] - score[1]));
    return isfinite(rate) ? rate : 0;
}

static double within_one(double rate) { return rate > 1 ? 1 : rate < -1 ? -1 : rate; }

static void learn(level *own, double inverse) {
    double move = own->move;
    if (fabs(move) > TELLING / 8 && own->inverse > 0)
        own->rate += (log(own->inverse / inverse) - own->rate * move) * move /
                     (move * move + TELLING * TELLING);
    *own = (level){within_one(own->rate), inverse, 0};
}

/* log(1 + x) / x */
static double stretch(double x) {
    if (fabs(x) < 0.01) return 1 - x * (0.5 - x / 3);
    return x < LEAST - 1 ? log(LEAST) / (LEAST - 1) : log1p(x) / x;
}

static void correct(void *argument, int task) {
    correction *c = argument;
    int64_t count = c->levels->request.width;
    double longest = 0;
    for (int64_t l = count * task / TASKS; l < count * (task + 1) / TASKS; l++) {
        level *own = (level *)c->growth->memory + l;
        double inverse = c->levels->inverse[l], plain = c->gradient[l] * inverse;
        if (!c->growth->known) *own = (level){c->first_rate, 0, 0};
        if (inverse == 0) continue;
        if (c->growth->fresh) learn(own, inverse);
        double move = c->growth->fresh ? plain : plain * exp(-own->rate * own->move);
        move *= stretch(own->rate * move);
        own->move += move;
        longest = pirls_greater(longest, fabs(own->move));
        c->solution[l] += move - plain;
    }
    c->longest[task] = longest;
}

/* Rates are of the order of 1 where a level moves an eta that has no bounds, and no units. */
bool pirls_growth_applies(const pirls_growth *growth, const pirls_model *model,
                          const pirls_step *step) {
    return (step->plan == PIRLS_NEXT_GRAM ? step->exact : growth->known) &&
           pirls_model_has_plain_levels(model) && model->stage.mode == PIRLS_STAGE_FIT &&
           !model->bounds && model->point.stride <= 1 && isinf(model->stage.lower) &&
           isinf(model->stage.upper);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the tasks write to it */
void pirls_growth_correct(pirls_growth *growth, const pirls_levels *levels, const pirls_run *run,
                          const double *gradient, double *solution) {
    correction c = {growth, levels, gradient, solution,
                    .first_rate = growth->known ? 0 : within_one(rate_at_mean(run))};
    pirls_team_run(levels->context, 2e-8 * (double)levels->request.width, TASKS, correct, &c);
    growth->known = true;
    /* The reference level is as thin as any, and moves through the other columns. */
    const double *rest = pirls_levels_cell(levels, levels->request.width);
    double weight = rest[PIRLS_CELL_DIAGONAL];
    growth->longest = weight > 0 ? fabs(rest[PIRLS_CELL_GRADIENT]) / weight : 0;
    for (int task = 0; task < TASKS; task++)
        growth->longest = fmax(growth->longest, c.longest[task]);
}
