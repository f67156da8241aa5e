#include "fit/absorbed/limits.h"

#include "base/algebra.h"
#include "pirls/newton.h"

/* Parts of a direction's largest move: under the first a row is at rest, and over the second it
 * is separated. Any between them are left for a later direction. */
static const double UNMOVED = 1e-9, MOVED = 1e-6;

enum { MOST_ROUNDS = 64 };

static double slope_of(const pirls_panel *panel, const pirls_lost_row *row, const double *v) {
    double sum = v[panel->q + row->group];
    for (int j = 0; j < panel->q; j++) sum += v[j] * panel->x[j * panel->rows + row->row];
    for (int k = 0; k < panel->others; k++)
        sum += v[panel->q + panel->groups + pirls_panel_codes(panel, k)[row->row]];
    for (int k = panel->others; k < pirls_panel_terms(panel); k++)
        sum += v[panel->q + panel->groups + pirls_panel_codes(panel, k)[row->row]] *
               pirls_panel_values(panel, k)[row->row];
    return sum;
}

/* Whether the lost rows are the business of the panel's scans. */
static bool is_away(const pirls_limits *limits) {
    return limits->sides.scanned && !limits->system->panel->wp;
}

pirls_status pirls_limits_slopes(const pirls_limits *limits, const double *v, double *out) {
    const pirls_panel *panel = limits->system->panel;
    const pirls_lost_row *rows = limits->rows.memory;
    if (limits->sides.scanned && limits->count > 0)
        return panel->scans->slopes(panel, rows, limits->count, v, out,
                                    limits->system->model.run->error);
    for (int64_t k = 0; k < limits->count; k++) out[k] = slope_of(panel, rows + k, v);
    return PIRLS_OK;
}

/* Adds the proposal to the direction, so that the rows separated so far still go the same way. */
static pirls_status join(pirls_limits *limits) {
    const pirls_model *model = &limits->system->model;
    double times = 1, *proposed = pirls_alloc(2 * limits->count, sizeof *proposed);
    if (!proposed) return PIRLS_FAIL_MEMORY(model->run->error);
    double *taken = proposed + limits->count;
    pirls_status status = pirls_limits_slopes(limits, limits->proposal, proposed);
    if (status == PIRLS_OK) status = pirls_limits_slopes(limits, limits->direction, taken);
    for (int64_t k = 0; status == PIRLS_OK && k < limits->count; k++)
        times = pirls_greater(times, -2 * proposed[k] / taken[k]);
    pirls_free(proposed);
    pirls_model_add(model, limits->proposal, times, limits->direction, limits->direction);
    return status;
}

/* Lost rows are mostly alike. */
static void find_limit(pirls_limits *limits, int64_t k, int side) {
    pirls_lost_row *row = (pirls_lost_row *)limits->rows.memory + k;
    row->limit = k > 0 && row[-1].y == row->y && row[-1].wp == row->wp
                     ? row[-1].limit
                     : pirls_side_limit(limits->system, row->y, row->wp, side);
    limits->system->panel->limit += row->limit;
}

static pirls_status set_aside(pirls_limits *limits, int64_t group, int64_t row) {
    pirls_panel *panel = limits->system->panel;
    pirls_lost_row *rows = pirls_buffer_reserve(&limits->rows, limits->count + 1, sizeof *rows);
    if (!rows) return PIRLS_FAIL_MEMORY(limits->system->model.run->error);
    rows[limits->count] =
        (pirls_lost_row){row, group, panel->order[row], panel->y[row], panel->wp[row], 0};
    find_limit(limits, limits->count++, limits->sides.of_row[row]);
    panel->wp[row] = 0;
    pirls_panel_reweigh(panel);
    return PIRLS_OK;
}

pirls_status pirls_limits_weigh(const pirls_limits *limits, bool restored) {
    pirls_panel *panel = limits->system->panel;
    const pirls_lost_row *rows = limits->rows.memory;
    if (limits->count == 0) return PIRLS_OK;
    if (is_away(limits))
        return panel->scans->weigh(panel, rows, limits->count, restored,
                                   limits->system->model.run->error);
    for (int64_t k = 0; k < limits->count; k++) panel->wp[rows[k].row] = restored ? rows[k].wp : 0;
    pirls_panel_reweigh(panel);
    return PIRLS_OK;
}

/* As the scans' entries of the same names. */
static pirls_status find_pure(const pirls_limits *limits, uint8_t *marks) {
    const pirls_panel *panel = limits->system->panel;
    if (is_away(limits))
        return panel->scans->find_pure(panel, marks, limits->system->model.run->error);
    uint8_t *rest = marks + panel->groups;
    memset(marks, 0, pirls_panel_levels(panel));
    for (int64_t g = 0; g < panel->groups; g++) {
        uint8_t all = 0;
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
            uint8_t mark = (uint8_t)((panel->wp[i] > 0) << (limits->sides.of_row[i] + 1));
            all |= mark;
            for (int k = 0; k < panel->others; k++) rest[pirls_panel_codes(panel, k)[i]] |= mark;
        }
        marks[g] = all;
    }
    for (int64_t l = 0; l < pirls_panel_levels(panel); l++)
        marks[l] = marks[l] == 1 || marks[l] == 4 ? marks[l] : 0;
    return PIRLS_OK;
}

static pirls_status lose_pure(pirls_limits *limits, const uint8_t *marks) {
    const pirls_panel *panel = limits->system->panel;
    if (is_away(limits)) {
        int64_t k = limits->count;
        PIRLS_TRY(panel->scans->lose_pure(panel, &limits->rows, &limits->count,
                                          limits->system->model.run->error));
        for (const pirls_lost_row *rows = limits->rows.memory; k < limits->count; k++)
            find_limit(limits, k, limits->sides.of_count[rows[k].y == 1]);
        return PIRLS_OK;
    }
    for (int64_t g = 0; g < panel->groups; g++)
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
            int pure = marks[g];
            for (int k = 0; k < panel->others; k++)
                pure |= marks[panel->groups + pirls_panel_codes(panel, k)[i]];
            if (pure && panel->wp[i] > 0) PIRLS_TRY(set_aside(limits, g, i));
        }
    return PIRLS_OK;
}

/* Proposes the levels that are marked in the model's `work`, and counts them. */
static double propose_levels(const void *argument, int64_t first, int64_t end) {
    const pirls_limits *limits = argument;
    const uint8_t *marks = (const uint8_t *)limits->system->model.work;
    double *proposal = limits->proposal + limits->system->panel->q;
    int64_t count = 0;
    for (int64_t l = first; l < end; l++) {
        proposal[l] = (marks[l] == 4) - (marks[l] == 1);
        count += marks[l] != 0;
    }
    return (double)count;
}

/* A level can only become pure by losing rows of another side. */
static pirls_status prune_levels(pirls_limits *limits) {
    const pirls_model *model = &limits->system->model;
    int64_t levels = pirls_panel_levels(limits->system->panel);
    for (int round = 0; round < (limits->sides.both ? MOST_ROUNDS : 1); round++) {
        PIRLS_TRY(find_pure(limits, (uint8_t *)model->work));
        if (pirls_spread(pirls_model_context(model), levels, 1e-9, propose_levels, limits) == 0)
            break;
        PIRLS_TRY(join(limits));
        PIRLS_TRY(lose_pure(limits, (uint8_t *)model->work));
        PIRLS_TRY(pirls_run_poll(model->run));
    }
    return PIRLS_OK;
}

pirls_status pirls_limits_begin(pirls_limits *limits, pirls_iterative *system) {
    int64_t p = system->model.p;
    limits->system = system;
    limits->direction = pirls_panel_alloc(system->panel, 2 * p, sizeof *limits->direction);
    if (!limits->direction) return PIRLS_FAIL_MEMORY(system->model.run->error);
    pirls_spread_clear(pirls_model_context(&system->model), 2 * p, limits->direction);
    limits->proposal = limits->direction + p;
    PIRLS_TRY(pirls_sides_find(&limits->sides, system));
    return limits->sides.any ? prune_levels(limits) : PIRLS_OK;
}

void pirls_limits_free(pirls_limits *limits) {
    pirls_free(limits->sides.of_row);
    if (limits->system) pirls_panel_release(limits->system->panel, limits->direction);
    pirls_free(limits->slopes);
    pirls_buffer_free(&limits->rows);
}

/* Whether the row's pull on its levels is too small for the last solve to have noticed. */
static bool is_unseen(const pirls_iterative *system, int64_t group, int64_t row) {
    const pirls_panel *panel = system->panel;
    const double *diagonal = panel->sums.diagonal + panel->q;
    double w = fabs(panel->w[row]), largest = 0;
    for (int k = 0; k < pirls_panel_terms(panel); k++)
        largest =
            pirls_greater(largest, diagonal[panel->groups + pirls_panel_codes(panel, k)[row]]);
    return w * w <= 100 * system->left * largest || w <= 1e-12 * (panel->wp[row] + diagonal[group]);
}

/* The largest diagonal of some levels. */
static double heaviest(const pirls_panel *panel, int64_t first, int64_t count) {
    double most = 0;
    for (int64_t l = first; l < first + count; l++)
        most = pirls_greater(most, panel->sums.diagonal[panel->q + l]);
    return most;
}

/* No row whose w is above `bound` is unseen by the rest. */
static bool any_unseen(const pirls_limits *limits, double bound) {
    const pirls_panel *panel = limits->system->panel;
    bound = fmax(bound, 1e-12 * heaviest(panel, 0, panel->groups));
    for (int64_t g = 0; g < panel->groups; g++)
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++)
            if (panel->w[i] <= bound + 1e-12 * panel->wp[i] && panel->wp[i] > 0 &&
                limits->sides.of_row[i] && is_unseen(limits->system, g, i))
                return true;
    return false;
}

/* Sets `held` to 1 in the rows that must stay at rest, and -1 in the suspects. As weights, those
 * leave out the suspects. */
static pirls_status suspect(pirls_limits *limits, const pirls_newton *newton) {
    const pirls_iterative *system = limits->system;
    const pirls_panel *panel = system->panel;
    double *slopes = limits->slopes, largest = 0;
    PIRLS_TRY(
        pirls_panel_predict(panel, system->model.step, false, slopes, system->model.run->error));
    for (int64_t i = 0; i < panel->rows; i++)
        if (panel->wp[i] > 0) largest = pirls_greater(largest, fabs(slopes[i]));
    bool spent = newton->ending == PIRLS_END_DIVERGING;
    double least = newton->ending == PIRLS_END_CONVERGED ? INFINITY : 0.01 * fmin(1, largest);
    for (int64_t g = 0; g < panel->groups; g++)
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
            bool goes = limits->sides.of_row[i] &&
                        (limits->sides.of_row[i] * slopes[i] > least || is_unseen(system, g, i) ||
                         (spent && fabs(panel->w[i]) <= newton->decrement));
            limits->held[i] = !(panel->wp[i] > 0) ? 0 : goes ? -1 : 1;
        }
    return PIRLS_OK;
}

/* The largest move of a suspect towards its side, and that of any row that is held. */
static pirls_status measure(pirls_limits *limits, double *largest, double *stray) {
    const pirls_panel *panel = limits->system->panel;
    PIRLS_TRY(pirls_panel_predict(panel, limits->proposal, false, limits->slopes,
                                  limits->system->model.run->error));
    *largest = *stray = 0;
    for (int64_t i = 0; i < panel->rows; i++) {
        if (limits->held[i] < 0)
            *largest = pirls_greater(*largest, limits->sides.of_row[i] * limits->slopes[i]);
        if (limits->held[i] > 0) *stray = pirls_greater(*stray, fabs(limits->slopes[i]));
    }
    return PIRLS_OK;
}

/* Projects the proposal on the directions that leave the held rows at rest, and holds each suspect
 * that it then moves the wrong way, until there is none. `largest` is 0 if that leaves nothing. */
static pirls_status rectify(pirls_limits *limits, double *largest) {
    pirls_panel *panel = limits->system->panel;
    double *wp = panel->wp, first = 0, stray = 0;
    PIRLS_TRY(measure(limits, &first, &stray));
    for (int round = 0, wrong = 1; wrong; round++) {
        panel->wp = limits->held;
        pirls_panel_reweigh(panel);
        pirls_status status =
            pirls_newton_project(&limits->system->model, 0, 0, false, limits->proposal);
        panel->wp = wp;
        pirls_panel_reweigh(panel);
        PIRLS_TRY(status);
        PIRLS_TRY(measure(limits, largest, &stray));
        if (!(*largest > 1e-4 * first && stray <= UNMOVED * *largest) || round == MOST_ROUNDS) {
            *largest = 0;
            break;
        }
        wrong = 0;
        for (int64_t i = 0; i < panel->rows; i++)
            if (limits->held[i] < 0 &&
                limits->sides.of_row[i] * limits->slopes[i] < -UNMOVED * *largest)
                limits->held[i] = 2, wrong = 1;
    }
    return PIRLS_OK;
}

/* The step shows where the nearest rows are going, and the coefficients where all have gone. */
pirls_status pirls_limits_examine(pirls_limits *limits, const pirls_newton *newton, bool *found) {
    pirls_model *model = &limits->system->model;
    const pirls_panel *panel = limits->system->panel;
    bool converged = newton->ending == PIRLS_END_CONVERGED;
    *found = false;
    if (!limits->sides.any) return PIRLS_OK;
    double bound = sqrt(100 * limits->system->left * heaviest(panel, panel->groups, panel->rest));
    bool none = false;
    if (converged && limits->sides.scanned)
        PIRLS_TRY(panel->scans->none_light(panel, bound, &none, model->run->error));
    if (none) return PIRLS_OK;
    PIRLS_TRY(pirls_sides_show(&limits->sides, limits->system));
    PIRLS_TRY(pirls_panel_show(limits->system->panel, PIRLS_PANEL_WEIGHTS, model->run->error));
    if (converged && !any_unseen(limits, bound)) return PIRLS_OK;
    if (!limits->slopes && !(limits->slopes = pirls_alloc(2 * panel->rows, sizeof(double))))
        return PIRLS_FAIL_MEMORY(model->run->error);
    limits->held = limits->slopes + panel->rows;
    PIRLS_TRY(suspect(limits, newton));
    double largest = 0;
    for (int guess = converged; guess < 2 && largest == 0; guess++) {
        for (int64_t i = 0; i < panel->rows; i++)
            if (limits->held[i] == 2) limits->held[i] = -1;
        pirls_copy(model->p, guess ? model->beta : model->step, limits->proposal);
        PIRLS_TRY(rectify(limits, &largest));
    }
    if (largest == 0) return PIRLS_OK;
    *found = true;
    for (int j = 0; j < model->p; j++) limits->proposal[j] /= largest;
    PIRLS_TRY(join(limits));
    for (int64_t g = 0; g < panel->groups; g++)
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++)
            if (limits->held[i] < 0 &&
                limits->sides.of_row[i] * limits->slopes[i] > MOVED * largest)
                PIRLS_TRY(set_aside(limits, g, i));
    return PIRLS_OK;
}
