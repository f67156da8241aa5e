/* Every built-in family with every link, and rows to try them on. */
#ifndef PIRLS_TEST_PAIRS_H
#define PIRLS_TEST_PAIRS_H

#include "jit/module.h"
#include "support/harness.h"

enum { PAIR_FAMILIES = 17, PAIR_LINKS = 10 };

/* A family is counted once for each set of parameter values that it is tried with. */
pirls_family *make_pair(int family, int link);

typedef struct row_set {
    int count;
    double *eta, *y, *wp;
    pirls_rows out;
} row_set;

/* Room for the inputs and outputs, with weights of one. */
row_set make_row_set(int count);
/* Valid responses, random weights, and a moderate eta well inside the domain. */
row_set draw_rows(const pirls_family *family, int count);
/* Fills `out` on the running part's backend. */
void run_rows(const pirls_family *family, pirls_curvature curvature, row_set *rows);
/* One row of weight one, in observed curvature. */
pirls_row run_row(const pirls_family *family, double eta, double y);

const pirls_host_code *host_code(const pirls_family *family, pirls_curvature curvature,
                                 bool vector);

#endif
