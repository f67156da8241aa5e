/* Coordinate descent finds which coefficients are zero or on a bound, and Newton steps on the rest
 * do what it would need thousands of sweeps for when columns are correlated. */
#include "systems/net/quadratic.h"

#include "base/algebra.h"

enum { ROUNDS = 200, SWEEPS = 2 };

/* The second is for a large set, whose first steps are spent on finding the face. */
static const double FORCING = 1e-3, LOOSE_FORCING = 2e-2;

/* The best value of coefficient j with the others held. */
static double best_value(const pirls_quadratic *q, int j) {
    double curvature = pirls_quadratic_curvature(q, j), slope = pirls_quadratic_slope(q, j);
    double above = q->target[j] + (slope - q->l1[j]) / curvature;
    double below = q->target[j] + (slope + q->l1[j]) / curvature;
    return pirls_clamp(above > 0 ? above : below < 0 ? below : 0, q->lower[j], q->upper[j]);
}

static double move_length(const pirls_quadratic *q, int j, double value) {
    return fabs(value - q->target[j]) * sqrt(pirls_quadratic_curvature(q, j));
}

/* Returns whether a move was longer than `accuracy`. Shorter ones are made only to land on zero or
 * a bound, so rounding never turns a zero into a speck. Unless `all`, smooth coefficients are left
 * to the Newton step, which keeps an aliased one where it is. */
static bool sweep(pirls_quadratic *q, double accuracy, bool all) {
    bool moved = false;
    for (int k = 0; k < q->count; k++) {
        int j = q->set[k];
        if (!all && q->l1[j] == 0 && pirls_quadratic_is_free(q, j, q->target[j])) continue;
        double value = best_value(q, j);
        bool far = move_length(q, j, value) > accuracy;
        if (!far && pirls_quadratic_is_free(q, j, value)) continue;
        q->unbounded |= q->doubtful && value != q->target[j] && q->diagonal[j] + q->l2[j] <= 0;
        if (q->unbounded) return false;
        pirls_quadratic_add(q, j, value - q->target[j], q->image);
        q->target[j] = value;
        moved |= far;
    }
    return moved;
}

pirls_status pirls_quadratic_solve(pirls_quadratic *q, double accuracy) {
    const pirls_problem *problem = &q->run->problem;
    pirls_copy(q->p, q->origin, q->target);
    pirls_clear(q->length, q->image);
    double forcing = q->rows ? LOOSE_FORCING : FORCING;
    for (int k = 0; k < q->count && !q->gram; k++)
        accuracy = fmax(accuracy, forcing * move_length(q, q->set[k], best_value(q, q->set[k])));
    q->solved = q->unbounded = q->unresolved = false;
    for (int round = 0; round < ROUNDS && !q->solved && !q->unbounded; round++) {
        bool whole = false;
        if (problem->poll) PIRLS_TRY(problem->poll(problem->poller, q->run->error));
        for (int k = 0; k < SWEEPS && sweep(q, accuracy, false);) k++;
        PIRLS_TRY(pirls_quadratic_face_step(q, accuracy, &whole));
        q->solved = whole && !sweep(q, accuracy, true);
    }
    q->square = 0;
    for (int k = 0; k < q->count; k++) {
        int j = q->set[k];
        if (q->target[j] != q->origin[j])
            q->square += (q->target[j] - q->origin[j]) * pirls_quadratic_read(q, j, q->image);
    }
    q->square = fabs(q->square);
    return PIRLS_OK;
}
