#include "fit/absorbed/limits.h"

#include "base/algebra.h"
#include "base/mix.h"
#include "pirls/newton.h"

/* Parts of a direction's largest move: under the first a row is at rest, and over the second it
 * is separated. Any between them are left for a later direction. */
static const double UNMOVED = 1e-9, MOVED = 1e-6;

enum { MOST_ROUNDS = 64, REMEMBERED = 256 };

static pirls_row row_at(const pirls_iterative *system, double eta, double y, double wp) {
    pirls_row row = {0};
    pirls_host_rows(
        system->panel->code, system->model.run->params, 1, &eta, &y, &wp,
        &(pirls_rows){
            .mu = &row.mu, .grad_eta = &row.grad_eta, .dev = &row.dev, .flags = &row.flags});
    return row;
}

/* A row's deviance at one infinity, or NaN if that is outside the domain. */
static double limit_of(const pirls_iterative *system, double y, double wp, int side) {
    const pirls_rule rule = {.raw = system->model.run->traits->raw_deviance};
    for (double far = pirls_rule_far(&rule, side);;) {
        pirls_row row = row_at(system, far, y, wp);
        double further = pirls_rule_further(far, row.mu, row.dev, row.grad_eta);
        if (further == far) return row.flags & PIRLS_FLAG_OUTSIDE_DOMAIN ? NAN : row.dev;
        far = further;
    }
}

/* The deviance must fall all the way from the row's start. */
static int8_t side_of(const pirls_iterative *system, double y) {
    double start = 0;
    pirls_host_start(system->panel->code, system->model.run->params, 1, &y, &(double){1}, &start);
    const pirls_row there = row_at(system, start, y, 1);
    int8_t side = there.grad_eta > 0 ? 1 : -1;
    double limit = limit_of(system, y, 1, side);
    if (!(limit < there.dev)) return 0;
    for (int k = 0; k < 8; k++)
        if (side * row_at(system, start + side * ldexp(0.25, k), y, 1).grad_eta <
            -1e-14 * (1 + fabs(y)))
            return 0;
    return side;
}

/* A built-in family's deviance is 0 at any response inside the range of its means. */
static bool find_sides(pirls_limits *limits) {
    const pirls_panel *panel = limits->system->panel;
    const pirls_run *run = limits->system->model.run;
    double seen[REMEMBERED], top = 1;
    int8_t sides[REMEMBERED] = {0};
    bool any = false, custom = run->traits->raw_deviance;
    if (!custom && strcmp(pirls_family_link(run->family), "identity") == 0) return false;
    if (!run->traits->link || isfinite(run->traits->link(2))) top = INFINITY;
    for (int k = 0; k < REMEMBERED; k++) seen[k] = NAN;
    for (int64_t i = 0; i < panel->rows; i++) {
        double y = panel->y[i];
        uint64_t bits = 0;
        memcpy(&bits, &y, sizeof bits);
        size_t slot = pirls_mix(bits) % REMEMBERED;
        bool may = panel->wp[i] > 0 && (custom || y <= 0 || y >= top);
        if (may && seen[slot] != y) sides[slot] = side_of(limits->system, seen[slot] = y);
        any |= (limits->sides[i] = (int8_t)(may * sides[slot])) != 0;
    }
    return any;
}

double pirls_limits_slope(const pirls_panel *panel, const pirls_lost_row *row, const double *v) {
    double sum = v[panel->q + row->group];
    for (int j = 0; j < panel->q; j++) sum += v[j] * panel->x[j * panel->rows + row->row];
    for (int k = 0; k < panel->others; k++)
        sum += v[panel->q + panel->groups + pirls_panel_codes(panel, k)[row->row]];
    for (int k = panel->others; k < pirls_panel_terms(panel); k++)
        sum += v[panel->q + panel->groups + pirls_panel_codes(panel, k)[row->row]] *
               pirls_panel_values(panel, k)[row->row];
    return sum;
}

/* Adds the proposal to the direction, so that the rows separated so far still go the same way. */
static void join(pirls_limits *limits) {
    const pirls_panel *panel = limits->system->panel;
    const pirls_lost_row *rows = limits->rows.memory;
    double times = 1;
    for (int64_t k = 0; k < limits->count; k++)
        times = pirls_greater(times, -2 * pirls_limits_slope(panel, rows + k, limits->proposal) /
                                         pirls_limits_slope(panel, rows + k, limits->direction));
    for (int j = 0; j < limits->system->model.p; j++)
        limits->direction[j] = times * limits->direction[j] + limits->proposal[j];
}

static pirls_status set_aside(pirls_limits *limits, int64_t group, int64_t row) {
    pirls_panel *panel = limits->system->panel;
    pirls_lost_row *rows = pirls_buffer_reserve(&limits->rows, limits->count + 1, sizeof *rows);
    if (!rows) return PIRLS_FAIL_MEMORY(limits->system->model.run->error);
    double limit = limit_of(limits->system, panel->y[row], panel->wp[row], limits->sides[row]);
    rows[limits->count++] = (pirls_lost_row){row, group, panel->wp[row], limit};
    panel->limit += limit;
    panel->wp[row] = 0;
    pirls_panel_reweigh(panel);
    return PIRLS_OK;
}

void pirls_limits_weigh(const pirls_limits *limits, bool restored) {
    const pirls_lost_row *rows = limits->rows.memory;
    for (int64_t k = 0; k < limits->count; k++)
        limits->system->panel->wp[rows[k].row] = restored ? rows[k].wp : 0;
    if (limits->count > 0) pirls_panel_reweigh(limits->system->panel);
}

/* Proposes the levels whose rows all have one side. `marks` gets a bit for each side. Returns
 * whether there are any. */
static bool propose_levels(pirls_limits *limits, uint8_t *marks) {
    const pirls_panel *panel = limits->system->panel;
    uint8_t *rest = marks + panel->groups;
    int proposed = 0;
    memset(marks, 0, pirls_panel_levels(panel));
    for (int64_t g = 0; g < panel->groups; g++) {
        uint8_t all = 0;
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
            uint8_t mark = (uint8_t)((panel->wp[i] > 0) << (limits->sides[i] + 1));
            all |= mark;
            for (int k = 0; k < panel->others; k++) rest[pirls_panel_codes(panel, k)[i]] |= mark;
        }
        marks[g] = all;
    }
    pirls_clear(panel->q, limits->proposal);
    for (int64_t l = 0; l < pirls_panel_levels(panel); l++) {
        proposed |= marks[l] = marks[l] == 1 || marks[l] == 4 ? marks[l] : 0;
        limits->proposal[panel->q + l] = (marks[l] == 4) - (marks[l] == 1);
    }
    return proposed;
}

/* A level can only become pure by losing rows of another side. */
static pirls_status prune_levels(pirls_limits *limits, uint8_t *marks) {
    const pirls_panel *panel = limits->system->panel;
    bool both = memchr(limits->sides, 1, panel->rows) && memchr(limits->sides, -1, panel->rows);
    for (int round = 0; round < (both ? MOST_ROUNDS : 1) && propose_levels(limits, marks);
         round++) {
        join(limits);
        for (int64_t g = 0; g < panel->groups; g++)
            for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++) {
                int pure = marks[g];
                for (int k = 0; k < panel->others; k++)
                    pure |= marks[panel->groups + pirls_panel_codes(panel, k)[i]];
                if (pure && panel->wp[i] > 0) PIRLS_TRY(set_aside(limits, g, i));
            }
        PIRLS_TRY(pirls_run_poll(limits->system->model.run));
    }
    return PIRLS_OK;
}

pirls_status pirls_limits_begin(pirls_limits *limits, pirls_iterative *system) {
    int64_t p = system->model.p;
    limits->system = system;
    limits->sides = pirls_alloc(system->panel->rows, sizeof *limits->sides);
    limits->direction = pirls_alloc_zeros(2 * p, sizeof *limits->direction);
    if (!limits->sides || !limits->direction) return PIRLS_FAIL_MEMORY(system->model.run->error);
    limits->proposal = limits->direction + p;
    PIRLS_TRY(pirls_panel_show(system->panel, PIRLS_PANEL_ALL & ~PIRLS_PANEL_WEIGHTS,
                               system->model.run->error));
    if (find_sides(limits)) return prune_levels(limits, (uint8_t *)system->model.work);
    pirls_free(limits->sides);
    limits->sides = NULL;
    return PIRLS_OK;
}

void pirls_limits_free(pirls_limits *limits) {
    pirls_free(limits->sides);
    pirls_free(limits->direction);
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

static bool any_unseen(const pirls_limits *limits) {
    const pirls_panel *panel = limits->system->panel;
    double largest = 0, heaviest = 0;
    for (int64_t l = 0; l < pirls_panel_levels(panel); l++) {
        double *most = l < panel->groups ? &heaviest : &largest;
        *most = pirls_greater(*most, panel->sums.diagonal[panel->q + l]);
    }
    double bound = fmax(sqrt(100 * limits->system->left * largest), 1e-12 * heaviest);
    for (int64_t g = 0; g < panel->groups; g++)
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++)
            if (panel->w[i] <= bound + 1e-12 * panel->wp[i] && panel->wp[i] > 0 &&
                limits->sides[i] && is_unseen(limits->system, g, i))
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
            bool goes = limits->sides[i] &&
                        (limits->sides[i] * slopes[i] > least || is_unseen(system, g, i) ||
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
            *largest = pirls_greater(*largest, limits->sides[i] * limits->slopes[i]);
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
            if (limits->held[i] < 0 && limits->sides[i] * limits->slopes[i] < -UNMOVED * *largest)
                limits->held[i] = 2, wrong = 1;
    }
    return PIRLS_OK;
}

/* The step shows where the nearest rows are going, and the coefficients where all have gone. */
pirls_status pirls_limits_examine(pirls_limits *limits, const pirls_newton *newton, bool *looked,
                                  bool *found) {
    pirls_model *model = &limits->system->model;
    const pirls_panel *panel = limits->system->panel;
    bool converged = newton->ending == PIRLS_END_CONVERGED;
    *looked = *found = false;
    if (!limits->sides) return PIRLS_OK;
    PIRLS_TRY(pirls_panel_show(limits->system->panel, PIRLS_PANEL_ALL, model->run->error));
    if (converged && !any_unseen(limits)) return PIRLS_OK;
    if (!limits->slopes && !(limits->slopes = pirls_alloc(2 * panel->rows, sizeof(double))))
        return PIRLS_FAIL_MEMORY(model->run->error);
    limits->held = limits->slopes + panel->rows;
    PIRLS_TRY(suspect(limits, newton));
    *looked = true;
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
    join(limits);
    for (int64_t g = 0; g < panel->groups; g++)
        for (int64_t i = panel->starts[g]; i < panel->starts[g + 1]; i++)
            if (limits->held[i] < 0 && limits->sides[i] * limits->slopes[i] > MOVED * largest)
                PIRLS_TRY(set_aside(limits, g, i));
    return PIRLS_OK;
}
