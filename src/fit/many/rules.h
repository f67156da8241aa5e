/* What goes into fit/many/small.h and what comes out. NVRTC compiles this too. */
#ifndef PIRLS_RULES_H
#define PIRLS_RULES_H

/* As pirls_outcome numbers them. A hard model has stalled here. */
enum { PIRLS_SMALL_CONVERGED, PIRLS_SMALL_BOUNDARY, PIRLS_SMALL_HARD = 4 };

/* The least squared pivot of the equilibrated Hessian that is trusted. */
#define PIRLS_SMALL_PIVOT 1e-6

/* What all the models share. */
typedef struct pirls_small_rules {
    double tolerance; /* 0 for the default */
    double eta_lower, eta_upper;
    long long limit;   /* on iterations */
    int weight, exact; /* the PIRLS_WEIGHT_ of the steps, and whether it is the true curvature */
    int convex;        /* the objective is known to have one minimum at most */
    int estimates_dispersion, theta_may_diverge;
} pirls_small_rules;

typedef struct pirls_small_result {
    double deviance, dispersion, df_test;
} pirls_small_result;

#endif
