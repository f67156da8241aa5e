#include "linalg/secant.h"

#include "base/spread.h"

static size_t slot_of(const pirls_secant *secant, int age) {
    return (secant->pairs - 1 - age) % PIRLS_SECANT_PAIRS;
}

/* The step that is `age` steps old, followed by its change in the gradient. */
static double *pair(const pirls_secant *secant, int age) {
    return secant->memory + (1 + 2 * slot_of(secant, age)) * secant->p;
}

static int remembered(const pirls_secant *secant) {
    return secant->pairs < PIRLS_SECANT_PAIRS ? secant->pairs : PIRLS_SECANT_PAIRS;
}

void pirls_secant_leave(pirls_secant *secant, const double *gradient) {
    pirls_spread_copy(secant->context, secant->p, gradient, secant->memory);
}

typedef struct arrival {
    const double *before, *after, *step;
    double length;
    double *move, *change;
} arrival;

/* Returns the product of the two. */
static double write_pair(const void *argument, int64_t first, int64_t end) {
    const arrival a = *(const arrival *)argument;
    for (int64_t j = first; j < end; j++) {
        a.move[j] = a.length * a.step[j];
        a.change[j] = a.before[j] - a.after[j];
    }
    return pirls_dot((int)(end - first), a.move + first, a.change + first);
}

void pirls_secant_arrive(pirls_secant *secant, const double *gradient, double length,
                         const double *step) {
    secant->pairs++;
    double *move = pair(secant, 0);
    const arrival a = {secant->memory, gradient, step, length, move, move + secant->p};
    double curvature = pirls_spread(secant->context, secant->p, 3e-9, write_pair, &a);
    secant->curvatures[slot_of(secant, 0)] = curvature;
    if (!(curvature > 0)) secant->pairs = 0;
}

static double part_of(const pirls_secant *secant, int age, const double *v, const double *x) {
    return pirls_spread_dot(secant->context, secant->p, v, x) /
           secant->curvatures[slot_of(secant, age)];
}

void pirls_secant_before(pirls_secant *secant, double *x) {
    for (int age = 0; age < remembered(secant); age++) {
        const double *move = pair(secant, age), *change = move + secant->p;
        secant->parts[age] = part_of(secant, age, move, x);
        pirls_spread_add(secant->context, secant->p, x, -secant->parts[age], change, x);
    }
}

void pirls_secant_after(const pirls_secant *secant, double *x) {
    for (int age = remembered(secant) - 1; age >= 0; age--) {
        const double *move = pair(secant, age), *change = move + secant->p;
        pirls_spread_add(secant->context, secant->p, x,
                         secant->parts[age] - part_of(secant, age, change, x), move, x);
    }
}
