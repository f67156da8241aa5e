#include "systems/mixed/effects.h"

#include <sys/param.h>

#include "base/algebra.h"
#include "base/error.h"
#include "base/team.h"

enum { TASKS = 64 };

/* `r` is the number of leading terms. Work is compiled again for the usual one. */
#define INLINE static inline __attribute__((always_inline))
#define DEFINE_TASK(name)                                                                          \
    static void name##_task(void *argument, int task) {                                            \
        job *j = argument;                                                                         \
        int64_t first = j->count * task / j->tasks, end = j->count * (task + 1) / j->tasks;        \
        int r = j->effects->roster->leading;                                                       \
        j->sums[task] = r == 1 && j->width == 1 ? name(j->effects, j->x, 1, 1, first, end)         \
                                                : name(j->effects, j->x, j->width, r, first, end); \
    }

typedef struct job {
    const pirls_effects *effects;
    double *x;
    int width, tasks;
    int64_t count;
    double sums[TASKS];
} job;

/* Shares out `count` groups or lines, and returns the sum over them. */
static double run(const pirls_effects *e, void (*task)(void *, int), int64_t count, double *x,
                  int width, double operations) {
    job j = {e, x, width, count < 4L * TASKS ? 1 : TASKS, count, {0}};
    int r = e->roster->leading;
    operations += 4.0 * (double)(count + e->pattern.entry_count) * r * width;
    pirls_team_run(e->context, 1e-9 * r * operations, j.tasks, task, &j);
    double sum = 0;
    for (int k = 0; k < j.tasks; k++) sum += j.sums[k];
    return sum;
}

INLINE int64_t packed(int row, int column) { return row * (row + 1) / 2 + column; }

/* The product of a group's leading terms one <= other. */
INLINE int64_t own_place(const pirls_effects *e, int r, int one, int other, int64_t group) {
    return (one * (2 * r - one - 1) / 2 + other) * e->roster->groups + group;
}

INLINE int64_t entry_place(const pirls_pattern *p, int term, int64_t entry) {
    return p->first_entry + term * p->entry_count + p->entries[entry].at;
}

int64_t pirls_effects_diagonal(const pirls_roster *roster, int term) {
    const pirls_pairing *q = roster->pairing;
    while (q->one != term || q->other != term) q++;
    return q->first;
}

/* Writes L^-1, a row at a time, and returns the determinant over that of the multipliers. */
INLINE double factor_group(const pirls_effects *e, int r, int64_t group, double *root) {
    const double *products = e->roster->products;
    double ratio = 1, row[PIRLS_MAX_RANDOM];
    for (int t = 0; t < r; t++) {
        double pivot = products[own_place(e, r, t, t, group)];
        for (int s = 0; s < t; s++) {
            row[s] = 0;
            for (int k = 0; k <= s; k++)
                row[s] += root[packed(s, k)] * products[own_place(e, r, k, t, group)];
            pivot -= row[s] * row[s];
        }
        pivot += e->lambda[t];
        double inverse = root[packed(t, t)] = 1 / sqrt(pivot);
        for (int k = 0; k < t; k++) {
            double sum = 0;
            for (int s = k; s < t; s++) sum += row[s] * root[packed(s, k)];
            root[packed(t, k)] = -sum * inverse;
        }
        ratio *= pivot > 0 ? pivot / e->lambda[t] : NAN;
    }
    return ratio;
}

INLINE double factor_groups(const pirls_effects *e, double *x, int width, int r, int64_t first,
                            int64_t end) {
    (void)x, (void)width;
    const pirls_pattern *p = &e->pattern;
    double log_det = 0, product = 1;
    for (int64_t g = first; g < end; g++) {
        double *root = e->roots + g * packed(r, 0);
        product *= factor_group(e, r, g, root);
        if (!(product > 1e-30 && product < 1e30)) log_det += log(product), product = 1;
        for (int64_t k = p->starts[g]; k < p->starts[g + 1]; k++)
            for (int t = 0; t < r; t++) {
                double sum = 0;
                for (int s = 0; s <= t; s++)
                    sum += root[packed(t, s)] * e->roster->products[entry_place(p, s, k)];
                e->turned[k * r + t] = sum;
            }
    }
    return log_det + log(product);
}

INLINE double dot(int r, const double *a, const double *b) {
    double sum = a[0] * b[0];
    for (int t = 1; t < r; t++) sum += a[t] * b[t];
    return sum;
}

/* Takes U'U off the arrow's lines. */
INLINE double reduce_lines(const pirls_effects *e, double *x, int width, int r, int64_t first,
                           int64_t end) {
    (void)x, (void)width;
    const pirls_pattern *p = &e->pattern;
    const pirls_arrow *a = &e->arrow;
    const pirls_entry *entries = p->entries;
    const double *turned = e->turned;
    for (int64_t j = first; j < end; j++) {
        double *side = a->matrix.side + j * a->border, *blocks = a->matrix.blocks,
               own[PIRLS_MAX_RANDOM];
        int64_t line = a->lines[j];
        for (int32_t m = p->meeting_starts[j]; m < p->meeting_starts[j + 1]; m++) {
            int64_t last = p->meetings[m].entry, k = p->starts[p->meetings[m].group];
            own[0] = turned[last * r];
            for (int t = 1; t < r; t++) own[t] = turned[last * r + t];
            for (; k <= last && entries[k].line < a->border; k++)
                side[entries[k].line] -= dot(r, own, turned + k * r);
            for (; k <= last; k++) blocks[line + entries[k].line] -= dot(r, own, turned + k * r);
        }
    }
    return 0;
}

DEFINE_TASK(factor_groups)
DEFINE_TASK(reduce_lines)

/* The place in an arrow of cell c of two terms of the rest. */
static double *rest_at(const pirls_effects *e, const pirls_arrow_values *values,
                       const pirls_pairing *q, int64_t c) {
    const pirls_roster_term *term = e->roster->term;
    int64_t one = term[q->one].first + (q->cells ? q->cells[c][0] : c) - e->pattern.grouped;
    int64_t other = term[q->other].first + (q->cells ? q->cells[c][1] : c) - e->pattern.grouped;
    int32_t j = e->pattern.lines[one], l = e->pattern.lines[other];
    return pirls_arrow_at(&e->arrow, values, j > l ? j : l, j > l ? l : j);
}

bool pirls_effects_factor(pirls_effects *e) {
    const pirls_roster *roster = e->roster;
    e->log_det = run(e, factor_groups_task, roster->groups, NULL, 1, 10.0 * (double)roster->groups);
    if (e->arrow.size == 0 || !isfinite(e->log_det)) return isfinite(e->log_det);
    pirls_arrow_clear(&e->arrow);
    (void)run(e, reduce_lines_task, e->arrow.size, NULL, 1, e->pattern.pairs);
    for (const pirls_pairing *q = roster->pairing; q < roster->pairing + roster->pairings; q++) {
        if (q->one < roster->leading) continue;
        double lambda = q->one == q->other ? e->lambda[q->one] : 0;
        for (int64_t c = 0; c < q->count; c++) {
            double *at = rest_at(e, &e->arrow.matrix, q, c);
            *at = (*at + roster->products[q->first + c]) + lambda;
        }
        if (lambda > 0) e->log_det -= (double)q->count * log(lambda);
    }
    e->log_det += pirls_arrow_factor(&e->arrow);
    return isfinite(e->log_det);
}

INLINE double *group_values(const pirls_effects *e, double *x, int width, int term, int64_t group) {
    return x + (term * e->roster->groups + group) * width;
}

/* x = L^-1 x */
INLINE double solve_down(const pirls_effects *e, double *x, int width, int r, int64_t first,
                         int64_t end) {
    for (int64_t g = first; g < end; g++) {
        const double *root = e->roots + g * packed(r, 0);
        for (int t = r - 1; t >= 0; t--) {
            double *own = group_values(e, x, width, t, g);
            for (int c = 0; c < width; c++) own[c] *= root[packed(t, t)];
            for (int s = 0; s < t; s++)
                pirls_axpy(width, root[packed(t, s)], group_values(e, x, width, s, g), own);
        }
    }
    return 0;
}

/* Takes U'x off the room's lines. */
INLINE double solve_across(const pirls_effects *e, double *x, int width, int r, int64_t first,
                           int64_t end) {
    const pirls_pattern *p = &e->pattern;
    for (int64_t j = first; j < end; j++)
        for (const pirls_meeting *m = p->meetings + p->meeting_starts[j];
             m < p->meetings + p->meeting_starts[j + 1]; m++)
            for (int t = 0; t < r; t++)
                pirls_axpy(width, -e->turned[(int64_t)m->entry * r + t],
                           group_values(e, x, width, t, m->group), e->rest + j * width);
    return 0;
}

/* x = L'^-1 (x - U rest) */
INLINE double solve_up(const pirls_effects *e, double *x, int width, int r, int64_t first,
                       int64_t end) {
    const pirls_pattern *p = &e->pattern;
    for (int64_t g = first; g < end; g++) {
        const double *root = e->roots + g * packed(r, 0);
        for (int64_t k = p->starts[g]; k < p->starts[g + 1]; k++)
            for (int t = 0; t < r; t++)
                pirls_axpy(width, -e->turned[k * r + t],
                           e->rest + (int64_t)p->entries[k].line * width,
                           group_values(e, x, width, t, g));
        for (int t = 0; t < r; t++) {
            double *own = group_values(e, x, width, t, g);
            for (int c = 0; c < width; c++) own[c] *= root[packed(t, t)];
            for (int s = t + 1; s < r; s++)
                pirls_axpy(width, root[packed(s, t)], group_values(e, x, width, s, g), own);
        }
    }
    return 0;
}

DEFINE_TASK(solve_down)
DEFINE_TASK(solve_across)
DEFINE_TASK(solve_up)

void pirls_effects_solve(const pirls_effects *e, int width, double *x) {
    const int32_t *lines = e->pattern.lines;
    int64_t size = e->arrow.size, w = width;
    double *rest = x + e->pattern.grouped * w, *column = e->rest + size * w;
    (void)run(e, solve_down_task, e->roster->groups, x, width, 0);
    for (int64_t j = 0; j < size; j++) pirls_copy(w, rest + j * w, e->rest + lines[j] * w);
    if (size > 0) (void)run(e, solve_across_task, size, x, width, 0);
    for (int c = 0; size > 0 && c < width; c++) {
        for (int64_t j = 0; j < size; j++) column[j] = e->rest[j * w + c];
        pirls_arrow_solve(&e->arrow, column);
        for (int64_t j = 0; j < size; j++) e->rest[j * w + c] = column[j];
    }
    for (int64_t j = 0; j < size; j++) pirls_copy(w, e->rest + lines[j] * w, rest + j * w);
    (void)run(e, solve_up_task, e->roster->groups, x, width, 0);
}

/* Sets `pulled` to U K, for the inverse K of the arrow. */
INLINE void pull_group(const pirls_effects *e, int r, int64_t first, int64_t end) {
    const pirls_entry *entries = e->pattern.entries;
    const pirls_arrow *a = &e->arrow;
    const double *restrict turned = e->turned;
    double *restrict pulled = e->pulled;
    for (int64_t k = first; k < end; k++) {
        double sum[PIRLS_MAX_RANDOM], own[PIRLS_MAX_RANDOM];
        int64_t j = entries[k].line;
        for (int t = 0; t < r; t++) {
            own[t] = turned[k * r + t];
            sum[t] = *pirls_arrow_at(a, &a->inverse, j, j) * own[t];
        }
        for (int64_t l = first; l < k; l++) {
            double value = *pirls_arrow_at(a, &a->inverse, j, entries[l].line);
            for (int t = 0; t < r; t++) {
                sum[t] += value * turned[l * r + t];
                pulled[l * r + t] += value * own[t];
            }
        }
        for (int t = 0; t < r; t++) pulled[k * r + t] = sum[t];
    }
}

/* x = L'^-1 x */
INLINE void turn_back(int r, const double *root, double *x) {
    for (int t = 0; t < r; t++) {
        x[t] *= root[packed(t, t)];
        for (int s = t + 1; s < r; s++) x[t] += root[packed(s, t)] * x[s];
    }
}

/* A group's products with the rest have the inverse -L'^-1 U K, and its own L'^-1 (I + U K U')
 * L^-1.
 */
INLINE double invert_groups(const pirls_effects *e, double *x, int width, int r, int64_t first,
                            int64_t end) {
    (void)x, (void)width;
    const pirls_pattern *p = &e->pattern;
    double own[PIRLS_MAX_RANDOM][PIRLS_MAX_RANDOM], line[PIRLS_MAX_RANDOM];
    for (int64_t g = first; g < end; g++) {
        const double *root = e->roots + g * packed(r, 0);
        pull_group(e, r, p->starts[g], p->starts[g + 1]);
        for (int t = 0; t < r; t++)
            for (int s = 0; s < r; s++) own[t][s] = t == s;
        for (int64_t k = p->starts[g]; k < p->starts[g + 1]; k++) {
            double *pulled = e->pulled + k * r;
            for (int t = 0; t < r; t++) pirls_axpy(r, e->turned[k * r + t], pulled, own[t]);
            turn_back(r, root, pulled);
            for (int t = 0; t < r; t++) e->inverse[entry_place(p, t, k)] = -pulled[t];
        }
        for (int t = 0; t < r; t++) turn_back(r, root, own[t]);
        for (int t = 0; t < r; t++) {
            for (int s = 0; s < r; s++) line[s] = own[s][t];
            turn_back(r, root, line);
            for (int s = t; s < r; s++) e->inverse[own_place(e, r, t, s, g)] = line[s];
        }
    }
    return 0;
}

DEFINE_TASK(invert_groups)

void pirls_effects_invert(pirls_effects *e) {
    const pirls_roster *roster = e->roster;
    pirls_arrow_invert(&e->arrow);
    (void)run(e, invert_groups_task, roster->groups, NULL, 1, 3 * e->pattern.pairs);
    for (const pirls_pairing *q = roster->pairing; q < roster->pairing + roster->pairings; q++)
        for (int64_t c = 0; q->one >= roster->leading && c < q->count; c++)
            e->inverse[q->first + c] = *rest_at(e, &e->arrow.inverse, q, c);
}

/* How far a grouped effect moves with entry k of its group: an entry of -L'^-1 U. */
static double response_to(const pirls_effects *e, int64_t effect, int64_t k) {
    int r = e->roster->leading, t = (int)(effect / e->roster->groups);
    const double *root = e->roots + effect % e->roster->groups * packed(r, 0);
    double sum = 0;
    for (int s = t; s < r; s++) sum -= root[packed(s, t)] * e->turned[k * r + s];
    return sum;
}

static double covariance_with_line(const pirls_effects *e, int64_t effect, int64_t line) {
    const pirls_pattern *p = &e->pattern;
    if (effect >= p->grouped)
        return pirls_arrow_covariance(&e->arrow, p->lines[effect - p->grouped], line);
    double sum = 0;
    for (int64_t g = effect % e->roster->groups, k = p->starts[g]; k < p->starts[g + 1]; k++)
        sum +=
            response_to(e, effect, k) * pirls_arrow_covariance(&e->arrow, p->entries[k].line, line);
    return sum;
}

double pirls_effects_covariance(const pirls_effects *e, int64_t one, int64_t other) {
    const pirls_pattern *p = &e->pattern;
    int64_t groups = e->roster->groups, first = MIN(one, other), last = MAX(one, other);
    int64_t g = last % groups;
    if (last >= p->grouped) return covariance_with_line(e, first, p->lines[last - p->grouped]);
    if (first % groups == g)
        return e->inverse[own_place(e, e->roster->leading, (int)(first / groups),
                                    (int)(last / groups), g)];
    double sum = 0;
    for (int64_t k = p->starts[g]; k < p->starts[g + 1]; k++)
        sum += response_to(e, last, k) * covariance_with_line(e, first, p->entries[k].line);
    return sum;
}

pirls_status pirls_effects_init(pirls_effects *e, const pirls_roster *roster,
                                const pirls_backend_table *table, pirls_error *error) {
    e->roster = roster;
    e->arrow.context = e->context = roster->plain ? NULL : roster->problem->context;
    e->arrow.table = table;
    PIRLS_TRY(pirls_pattern_find(&e->pattern, roster, &e->arrow, error));
    int64_t entries = e->pattern.entry_count * roster->leading;
    e->roots = pirls_alloc(e->pattern.first_entry + 2 * entries + roster->product_count +
                               e->arrow.size * (roster->width + 1L),
                           sizeof(double));
    if (!e->roots) return PIRLS_FAIL_MEMORY(error);
    e->turned = e->roots + e->pattern.first_entry;
    e->pulled = e->turned + entries;
    e->inverse = e->pulled + entries;
    e->rest = e->inverse + roster->product_count;
    return PIRLS_OK;
}

void pirls_effects_free(pirls_effects *e) {
    pirls_pattern_free(&e->pattern);
    pirls_arrow_free(&e->arrow);
    pirls_free(e->roots);
}
