/* The working set of a wide design, and the check of the columns outside it. */
#include <stdlib.h>

#include "base/algebra.h"
#include "systems/net/net.h"

/* The set grows by this many columns at a time, or doubles if that is more. */
enum { LEAST_GROWTH = 64 };

typedef struct candidate {
    double score;
    int column;
} candidate;

static int by_score(const void *a, const void *b) {
    const candidate *x = a, *y = b;
    return x->score != y->score ? (x->score < y->score) - (x->score > y->score)
                                : x->column - y->column;
}

double pirls_net_pull(const pirls_net *net, int j) {
    double gradient = net->answer.gradient[j], beta = net->answer.beta[j];
    bool open = gradient > 0 ? beta < net->q.upper[j] : beta > net->q.lower[j];
    return open ? fabs(gradient) : 0;
}

static pirls_status admit(pirls_net *net, int j) {
    net->q.set[net->q.count++] = j;
    return pirls_columns_fetch(&net->columns, j);
}

/* The columns that no screening could leave out. */
static pirls_status reset(pirls_net *net) {
    pirls_quadratic *q = &net->q;
    q->count = 0;
    for (int j = 0; j < net->p; j++)
        if (net->here.beta[j] != 0 || (q->l1[j] == 0 && q->lower[j] < q->upper[j]))
            PIRLS_TRY(admit(net, j));
    return PIRLS_OK;
}

/* Admits the columns that are pulled hardest, of those past `share` of their l1 penalty. */
static pirls_status grow(pirls_net *net, double share) {
    pirls_quadratic *q = &net->q;
    candidate *list = pirls_buffer_reserve(&q->block, net->p, sizeof *list);
    if (!list) return PIRLS_FAIL_MEMORY(net->run->error);
    int *member = memset(q->face, 0, net->p * sizeof *member), count = 0;
    for (int k = 0; k < q->count; k++) member[q->set[k]] = 1;
    for (int j = 0; j < net->p; j++)
        if (!member[j] && pirls_net_pull(net, j) > share * q->l1[j])
            list[count++] = (candidate){pirls_net_pull(net, j) / q->l1[j], j};
    qsort(list, count, sizeof *list, by_score);
    int most = q->count > LEAST_GROWTH ? q->count : LEAST_GROWTH;
    for (int k = 0; k < count && k < most; k++) PIRLS_TRY(admit(net, list[k].column));
    return PIRLS_OK;
}

pirls_status pirls_net_restart(pirls_net *net) {
    if (!net->q.gram) PIRLS_TRY(reset(net));
    return pirls_net_evaluate(net, &net->here, true);
}

pirls_status pirls_net_settle(pirls_net *net, pirls_goal goal, double share) {
    if (net->q.gram) {
        PIRLS_TRY(pirls_net_descend(net, goal));
        pirls_copy(net->p, net->here.gradient, net->answer.gradient);
        return PIRLS_OK;
    }
    PIRLS_TRY(reset(net));
    PIRLS_TRY(grow(net, share));
    for (int before = -1; net->q.count > before;) {
        before = net->q.count;
        PIRLS_TRY(pirls_net_evaluate(net, &net->here, true));
        PIRLS_TRY(pirls_net_descend(net, goal));
        PIRLS_TRY(pirls_net_pass(net, &net->answer, NULL));
        if (net->outcome == PIRLS_CONVERGED && !net->answer.valid) net->outcome = PIRLS_STALLED;
        if (net->outcome == PIRLS_CONVERGED) PIRLS_TRY(grow(net, 1));
    }
    return PIRLS_OK;
}
