#include "linalg/secant.h"

#include "base/algebra.h"

/* The step that is `age` steps old, followed by its change in the gradient. */
static double *pair(const pirls_secant *secant, int age) {
    size_t slot = (secant->pairs - 1 - age) % PIRLS_SECANT_PAIRS;
    return secant->memory + (1 + 2 * slot) * secant->p;
}

static int remembered(const pirls_secant *secant) {
    return secant->pairs < PIRLS_SECANT_PAIRS ? secant->pairs : PIRLS_SECANT_PAIRS;
}

void pirls_secant_leave(pirls_secant *secant, const double *gradient) {
    pirls_copy(secant->p, gradient, secant->memory);
}

void pirls_secant_arrive(pirls_secant *secant, const double *gradient, double length,
                         const double *step) {
    int p = secant->p;
    pirls_axpy(p, -1, gradient, secant->memory);
    secant->pairs = length * pirls_dot(p, step, secant->memory) > 0 ? secant->pairs + 1 : 0;
    if (secant->pairs == 0) return;
    double *move = pair(secant, 0);
    for (int j = 0; j < p; j++) move[j] = length * step[j];
    pirls_copy(p, secant->memory, move + p);
}

void pirls_secant_before(pirls_secant *secant, double *x) {
    int p = secant->p;
    for (int age = 0; age < remembered(secant); age++) {
        const double *move = pair(secant, age), *change = move + p;
        secant->parts[age] = pirls_dot(p, move, x) / pirls_dot(p, move, change);
        pirls_axpy(p, -secant->parts[age], change, x);
    }
}

void pirls_secant_after(const pirls_secant *secant, double *x) {
    int p = secant->p;
    for (int age = remembered(secant) - 1; age >= 0; age--) {
        const double *move = pair(secant, age), *change = move + p;
        pirls_axpy(p, secant->parts[age] - pirls_dot(p, change, x) / pirls_dot(p, move, change),
                   move, x);
    }
}
