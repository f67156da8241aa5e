#include "pirls/census.h"

#include <stdlib.h>

#include "base/algebra.h"
#include "pirls/cells.h"
#include "rows/calls.h"

/* Earlier cells must outweigh later ones, and past this ratio the rest are left for later. */
static const double LONGEST = 0x1p30;

pirls_status pirls_census_list(const pirls_model *model, pirls_census *census) {
    const pirls_run *run = model->run;
    if (run->survey.zeros + run->survey.ones == 0) return PIRLS_OK;
    census->groupings = run->groupings;
    census->count =
        run->groupings ? run->grouping_count : pirls_data_groupings(run->problem.data, NULL);
    if (run->groupings || census->count == 0) return PIRLS_OK;
    pirls_grouping *own = pirls_buffer_reserve(&census->storage, census->count, sizeof *own);
    if (!own) return PIRLS_FAIL_MEMORY(run->error);
    (void)pirls_data_groupings(run->problem.data, own);
    census->groupings = own;
    return PIRLS_OK;
}

double pirls_census_pace(const pirls_census *census, const pirls_model *model) {
    double pace = 0;
    for (const pirls_grouping *g = census->groupings; g < census->groupings + census->count; g++)
        for (int64_t j = 0, width = pirls_grouping_width(g, model->p); j < width; j++)
            pace = pirls_greater(pace, fabs(model->step[g->first + j]));
    return pace;
}

void pirls_census_fill(const pirls_census *census, int p, double value, double *v) {
    for (const pirls_grouping *g = census->groupings; g < census->groupings + census->count; g++)
        for (int64_t j = 0, width = pirls_grouping_width(g, p); j < width; j++)
            v[g->first + j] = value;
}

typedef struct tally {
    pirls_model *model;
    pirls_crossings all;
    int sides[2];
    double scale;  /* the weight of a response that is not 1 */
    double *cells; /* the latest sums, or amounts */
    /* For each cell: 0, or the round in which it was found, negative if its responses are 0. */
    int32_t *rounds;
    int32_t round;
    double *removed; /* for each crossing, the rows of 0 and of 1 in the cells just found */
    bool *used;      /* likewise, whether it ever had any */
} tally;

/* A custom body may give NaN too far out. */
pirls_status pirls_census_sides(pirls_run *run, int sides[2]) {
    sides[0] = sides[1] = 0;
    if (run->survey.zeros + run->survey.ones == 0) return PIRLS_OK;
    const pirls_family_traits *traits = run->traits;
    double eta[] = {-1e300, -700, 1e300, 700}, mu[4] = {NAN, NAN, NAN, NAN}, slope = 0;
    const double y[] = {0, 0, 0, 0}, wp[] = {1, 1, 1, 1};
    for (int k = 0; traits->inverse_link && k < 4; k++)
        mu[k] = traits->inverse_link(copysign(INFINITY, eta[k]), &slope);
    if (!traits->inverse_link && !traits->by_callback)
        PIRLS_TRY(pirls_run_rows(run, 4, eta, y, wp, &(pirls_rows){.mu = mu}));
    /* A callback takes no rows but the fit's own, so its mean is supposed to be the usual one. */
    if (traits->by_callback)
        mu[0] = 0, mu[2] = run->survey.zeros + run->survey.ones == run->survey.positive ? 1 : NAN;
    for (int k = 0; k < 4; k += 2) {
        double limit = isnan(mu[k]) ? mu[k + 1] : mu[k];
        if (isfinite(k ? traits->eta_upper : traits->eta_lower)) continue;
        for (int end = 0; end < 2; end++)
            if (fabs(limit - end) < 1e-15 && !sides[end]) sides[end] = k - 1;
    }
    sides[0] *= run->survey.zeros > 0;
    sides[1] *= run->survey.ones > 0;
    return PIRLS_OK;
}

/* Whether the penalty leaves these columns alone. */
static pirls_status is_free(pirls_model *model, int64_t first, int64_t width, double *v,
                            bool *result) {
    double penalty = 0;
    pirls_model_clear(model, v);
    for (int64_t j = first; j < first + width; j++) v[j] = pirls_generic((int)j);
    PIRLS_TRY(model->system->penalty(model, v, &penalty));
    *result = penalty == 0 && width > 0;
    return PIRLS_OK;
}

static bool has_reference(const pirls_grouping *grouping) {
    bool any = false;
    for (int k = 0; k < grouping->count; k++) any |= grouping->axes[k].reference >= 0;
    return any;
}

/* Lays out the groupings that are free, which it copies to `chosen`. */
static pirls_status choose(tally *c, const pirls_census *census, const pirls_baseline *baseline,
                           pirls_grouping *chosen, double *work) {
    pirls_crossings *all = &c->all;
    int64_t count = 0;
    bool unpenalized = false;
    PIRLS_TRY(is_free(c->model, baseline->column, baseline->column >= 0, work, &unpenalized));
    all->unit_first = baseline->column;
    all->unit_width = unpenalized;
    all->value = unpenalized ? baseline->value : 1;
    for (const pirls_grouping *g = census->groupings; g < census->groupings + census->count; g++) {
        int64_t width = pirls_grouping_width(g, c->model->p);
        PIRLS_TRY(is_free(c->model, g->first, width, work, &unpenalized));
        if (!unpenalized) continue;
        chosen[count++] = *g;
        if (all->unit_width > 0 || has_reference(g)) continue;
        all->unit_first = g->first;
        all->unit_width = width;
    }
    pirls_crossings_lay_out(all, chosen, count);
    return PIRLS_OK;
}

/* Sums the mask's weights over each cell. `direction` marks the rows that were found before. */
static pirls_status take(tally *c, pirls_pure_levels *found) {
    pirls_model *model = c->model;
    const pirls_point origin = {.beta = model->trial, .skip_offset = true};
    const pirls_stage ones = {.mode = PIRLS_STAGE_INTERVAL, .lower = 1, .upper = 1};
    pirls_model_clear(model, model->trial);
    found->direction[model->p] = 0.5;
    PIRLS_TRY(pirls_mask_apply(
        model->run,
        (pirls_mask){.cuts = found->direction, .cut_count = c->round > 0, .census = c->scale + 1}));
    PIRLS_TRY(
        pirls_run_pass(model->run, &origin, &ones, NULL, &(pirls_sums){.gradient = found->own}));
    pirls_crossings_total(&c->all, found->own, c->cells);
    return PIRLS_OK;
}

/* A cell's rows whose response is not `end`. Either count may be off in a cell of over `scale`
 * rows; the caller proves what it finds. */
static double others(const tally *c, double sum, int end) {
    double high = sum > 0 ? (double)(int64_t)(sum / c->scale) : 0;
    return end ? high : sum - high * c->scale;
}

/* Notes the new pure cells, and returns the crossings that have had any, or 0 if none is new. */
static int64_t note_pure(tally *c, double removed[2]) {
    int64_t used = 0;
    removed[0] = removed[1] = 0;
    for (int64_t k = 1; k < c->all.count; k++) {
        const pirls_crossing *crossing = &c->all.list[k];
        for (int end = 0; end < 2; end++) {
            double rows = 0;
            for (int64_t i = crossing->at; c->sides[end] && i < crossing->at + crossing->size;
                 i++) {
                if (!(c->cells[i] > 0) || others(c, c->cells[i], end) > 0) continue;
                c->rounds[i] = end ? c->round + 1 : -c->round - 1;
                rows += others(c, c->cells[i], !end);
            }
            removed[end] += c->removed[2 * k + end] = rows;
            c->used[k] |= rows > 0;
        }
        used += c->used[k];
    }
    return removed[0] + removed[1] > 0 ? used : 0;
}

/* Whether the rows just removed by other crossings may be all that kept some cell from being pure.
 */
static bool may_go_on(const tally *c, const double removed[2]) {
    for (int64_t k = 1; k < c->all.count; k++)
        for (int end = 0; end < 2; end++) {
            const pirls_crossing *crossing = &c->all.list[k];
            double gone = c->sides[end] ? removed[!end] - c->removed[2 * k + !end] : 0;
            for (int64_t i = crossing->at; gone > 0 && i < crossing->at + crossing->size; i++)
                if (c->cells[i] > 0 && !c->rounds[i] && others(c, c->cells[i], end) <= gone)
                    return true;
        }
    return false;
}

/* How far a cell must go if so many rounds came after its own. Each of its rows may be pulled back
 * by one later cell in every other crossing. */
static double distance(int64_t crossings, int later) {
    double pulls = (double)crossings - 1;
    return pulls == 1 ? later + 1 : round((pow(pulls, later + 1) - 1) / (pulls - 1));
}

/* Without `crossings`, every cell that was found goes up by 1. */
static void express(tally *c, int64_t crossings, bool own, double *v) {
    for (int64_t i = 0; i < c->all.cells; i++) {
        int32_t round = c->rounds[i];
        c->cells[i] = round == 0 || crossings == 0
                          ? round != 0
                          : c->sides[round > 0] * distance(crossings, c->round - abs(round));
    }
    pirls_model_clear(c->model, v);
    pirls_crossings_express(&c->all, c->cells, own, v);
}

static pirls_status count_rounds(tally *c, pirls_pure_levels *found) {
    int64_t crossings = 0;
    for (bool again = true; again;) {
        double removed[2];
        if (c->round > 0) express(c, 0, false, found->direction);
        PIRLS_TRY(take(c, found));
        int64_t used = note_pure(c, removed);
        if (used == 0) break;
        crossings = used;
        found->longest = distance(crossings, c->round++);
        again = found->longest * (double)c->all.count < LONGEST && may_go_on(c, removed);
    }
    express(c, crossings, false, found->direction);
    express(c, 0, true, found->own);
    return pirls_mask_apply(c->model->run, (pirls_mask){0});
}

static pirls_status search(tally *c, pirls_pure_levels *found) {
    const pirls_crossings *all = &c->all;
    c->cells = pirls_alloc_zeros(all->cells + all->cells / 2 + 3 * all->count + 1, sizeof(double));
    if (!c->cells) return PIRLS_FAIL_MEMORY(c->model->run->error);
    c->removed = c->cells + all->cells;
    c->rounds = (int32_t *)(c->removed + 2 * all->count);
    c->used = (bool *)(c->rounds + all->cells);
    pirls_status status = count_rounds(c, found);
    pirls_free(c->cells);
    return status;
}

pirls_status pirls_census_find(const pirls_census *census, pirls_model *model,
                               const pirls_baseline *baseline, pirls_pure_levels *found) {
    const pirls_survey *survey = &model->run->survey;
    /* No sum reaches 2^53, so all are exact. */
    tally c = {.model = model, .scale = exp2(fmin(26, 51 - logb((double)survey->positive)))};
    found->longest = 0;
    PIRLS_TRY(pirls_census_sides(model->run, c.sides));
    if (!c.sides[0] && !c.sides[1]) return PIRLS_OK;
    c.all.list = pirls_alloc(census->count + 1, sizeof *c.all.list + sizeof(pirls_grouping));
    if (!c.all.list) return PIRLS_FAIL_MEMORY(model->run->error);
    pirls_status status = choose(&c, census, baseline,
                                 (pirls_grouping *)(c.all.list + census->count + 1), found->own);
    if (status == PIRLS_OK && c.all.count > 1) status = search(&c, found);
    pirls_free(c.all.list);
    return status;
}
