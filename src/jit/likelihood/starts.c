/* Where the fit of a likelihood may start. */
#include <string.h>

#include "families/handle.h"
#include "jit/interpreter/program.h"

/* The eta of `value`, or else of the first plain value that the link reaches. */
static double eta_near(const pirls_linked *p, double value) {
    const double tries[] = {value, pirls_pull_positive(value), pirls_pull_unit(value),
                            p->shift + 0.5};
    double eta = NAN;
    for (int k = 0; k < 4 && !isfinite(eta); k++) eta = pirls_linked_eta(p, tries[k]);
    return eta;
}

/* Nothing is known of a typed parameter but its link, so these are the usual roles of one. */
enum { MEAN, LOG_MEAN, RATE, SPREAD, HALF, ONE, ZERO, RISING };
static const struct {
    int first, second, others;
} guesses[PIRLS_MAX_STARTS] = {{MEAN, ONE, ONE},   {MEAN, SPREAD, SPREAD}, {MEAN, SPREAD, ONE},
                               {ZERO, ONE, ONE},   {ZERO, ZERO, ZERO},     {LOG_MEAN, ONE, ONE},
                               {MEAN, HALF, HALF}, {RATE, ONE, ONE},       {ZERO, RISING, RISING}};

static double guess(const pirls_linked *p, int role, int k, double mean, double variance) {
    if (!isnan(p->start)) return pirls_linked_eta(p, p->start);
    const double values[] = {mean, log(mean), 1 / mean, sqrt(variance), 0.5, 1};
    bool unit = p->link != PIRLS_LINK_POWER && isnan(pirls_links[p->link].power);
    if (role >= ZERO && (unit || p->link == PIRLS_LINK_identity || p->link == PIRLS_LINK_log))
        return role == ZERO ? 0 : k;
    double value = role >= ZERO ? 1 : values[role];
    return eta_near(p, unit && !(value - p->shift > 0 && value - p->shift < 1) ? p->shift + 0.5
                                                                               : value);
}

int pirls_likelihood_starts(const pirls_likelihood_code *code, double mean, double variance,
                            double etas[PIRLS_MAX_STARTS][PIRLS_MAX_PREDICTORS]) {
    const pirls_loglik *own = code->family->loglik;
    int width = own->traits.width, count = 0;
    if (own->definition) {
        double *outputs[PIRLS_MAX_PREDICTORS];
        for (int k = 0; k < width; k++) outputs[k] = &etas[0][k];
        pirls_program_run(code->family->programs[PIRLS_PROGRAM_STARTS], false,
                          &(pirls_program_rows){1, 0, {NULL, &mean, &variance}, outputs, 0});
        for (int k = 0; k < width; k++) etas[0][k] = eta_near(&own->predictors[k], etas[0][k]);
        return 1;
    }
    for (int g = 0; g < PIRLS_MAX_STARTS; g++) {
        for (int k = 0; k < width; k++)
            etas[count][k] = guess(&own->predictors[k],
                                   k > 1 ? guesses[g].others
                                   : k   ? guesses[g].second
                                         : guesses[g].first,
                                   k, mean, variance);
        int same = 0;
        while (memcmp(etas[same], etas[count], (size_t)width * sizeof **etas) != 0) same++;
        count += same == count;
    }
    return count;
}

double pirls_likelihood_threshold(const pirls_likelihood_code *code, double share) {
    return pirls_linked_eta(&code->family->loglik->predictors[0], share);
}
