/* What a pirls_family holds. */
#ifndef PIRLS_HANDLE_H
#define PIRLS_HANDLE_H

#include "families/catalog.h"

enum { PIRLS_NAME_SIZE = 65 }; /* of a spec_id or a parameter, with its terminator */

struct pirls_family {
    pirls_pair pair; /* its distribution is NULL for levels B and C */
    char link_name[32];
    bool custom; /* the host code too is compiled at run time */
    pirls_family_traits traits;

    int param_count;
    char param_names[PIRLS_MAX_PARAMS][PIRLS_NAME_SIZE];
    double params[PIRLS_MAX_PARAMS];

    char spec_id[PIRLS_NAME_SIZE], kernel_name[sizeof "pirls_row_jit_" + PIRLS_NAME_SIZE];
    pirls_callback callback; /* if `traits.by_callback`, and then there is no code */
    char *body;
    char *code[2], *source[2]; /* in Fisher and in observed curvature */
};

#endif
