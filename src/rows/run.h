/* One call's access to the rows: a problem open on a backend, with its passes counted and timed,
 * and a chance to cancel before each. */
#ifndef PIRLS_RUN_H
#define PIRLS_RUN_H

#include "base/error.h"
#include "base/grouping.h"
#include "families/family.h"
#include "rows/backends.h"
#include "rows/fingerprint.h"

enum { PIRLS_PASS_KINDS = PIRLS_PASS_OTHER + 1 };

typedef struct pirls_tally {
    int64_t passes[PIRLS_PASS_KINDS];
    double seconds[PIRLS_PASS_KINDS];
} pirls_tally;

/* What is taken off a raw deviance, so that a term in y alone changes nothing. */
typedef struct pirls_least {
    double total; /* the rows' least deviances, or 0 if some row has none */
    double share; /* of the weight in the latest subsample */
    int64_t cuts; /* of the mask that it was found under */
    bool known, unbounded;
} pirls_least;

/* The members of a request for a ladder, and those of its reply. */
typedef struct pirls_ladder {
    const double *direction;
    int count;
    double step[PIRLS_LADDER_RUNGS];
    double deviance[PIRLS_LADDER_RUNGS];
    unsigned flags[PIRLS_LADDER_RUNGS];
    double movement;
} pirls_ladder;

typedef struct pirls_run {
    /* The caller sets these before opening. */
    pirls_problem problem; /* first, so that a request can find its run */
    pirls_error *error;
    pirls_progress_fn report;
    void *user;
    const pirls_family *family; /* problem.family is NULL where no pass needs it */
    pirls_response response;    /* what walks read; problem.response is what passes do */
    double params[PIRLS_MAX_PARAMS];
    pirls_curvature curvature;       /* as the caller asked */
    bool reads_all;                  /* a subsample costs as much as every row */
    pirls_fingerprint *fingerprint;  /* optional: kept up with the latest pass that can serve */
    const pirls_grouping *groupings; /* optional: for a design that is only an outline */
    int64_t grouping_count;

    const pirls_backend_table *table; /* under auto, any request may change it */
    pirls_choice choice;
    const pirls_family_traits *traits;
    bool open;
    bool design_finite;
    pirls_mask mask;
    pirls_buffer masked_weights, finite_offset;
    pirls_least least;
    pirls_survey survey;
    pirls_progress progress;
    pirls_tally tally;
    char reason[PIRLS_REASON_SIZE];
} pirls_run;

/* Checks the handles and fills in the run, with the family's parameters and auto curvature. */
pirls_status pirls_run_make(pirls_run *run, pirls_context *context, const pirls_data *data,
                            const pirls_family *family, const pirls_response *response,
                            pirls_error *error);
/* Takes the context until pirls_run_close, which must follow whatever this returns. A run that has
 * been given an open table keeps it. */
pirls_status pirls_run_open(pirls_run *run, pirls_backend backend, double expected_passes);
void pirls_run_close(pirls_run *run);
/* Later passes read `response`; walks go on reading the run's own. */
pirls_status pirls_run_reopen(pirls_run *run, pirls_response response);
/* Goes on with another design of as many rows, which must last while the run has it. */
pirls_status pirls_run_redesign(pirls_run *run, const pirls_data *data);
/* Goes on with other prior weights. The survey stays that of the caller's own. */
pirls_status pirls_run_reweight(pirls_run *run, pirls_array weights);

/* Reports progress, and fails if the caller cancels. */
pirls_status pirls_run_poll(pirls_run *run);
/* The same as a problem's `poll`. */
pirls_status pirls_run_report(void *poller, pirls_error *error);

/* Brings `least` up to date with the rows that count, which may take a pass. */
pirls_status pirls_run_find_least(pirls_run *run);

/* Sends a request to the backend, with the run's mask, and its parameters if it has none. */
pirls_status pirls_run_ask(pirls_run *run, pirls_request *request, pirls_reply *reply);
/* Later requests leave out the mask's rows. Its arrays must last until the next call. */
pirls_status pirls_mask_apply(pirls_run *run, pirls_mask mask);

/* A request of each kind. Their deviances are less `least`. */
pirls_status pirls_run_survey(pirls_run *run);
pirls_status pirls_run_pass(pirls_run *run, const pirls_point *point, const pirls_stage *stage,
                            const pirls_transform *transform, pirls_sums *sums);
/* The same for any request for sums. Its `kind` and `gram` need not be set. */
pirls_status pirls_run_sums(pirls_run *run, pirls_request request, pirls_sums *sums);
pirls_status pirls_run_ladder(pirls_run *run, const pirls_point *point, const pirls_stage *stage,
                              pirls_ladder *ladder);
pirls_status pirls_run_likelihood(pirls_run *run, const pirls_point *point, int part,
                                  double dispersion, pirls_likelihood *sums);
/* `rows` takes those that the query lists. */
pirls_status pirls_query_list(pirls_run *run, const pirls_query *query, pirls_row_list *rows,
                              pirls_answer *answer);
static inline pirls_status pirls_query_ask(pirls_run *run, const pirls_query *query,
                                           pirls_answer *answer) {
    return pirls_query_list(run, query, NULL, answer);
}

/* out = X'v for a host value a row. `work` has room for a value a column. */
pirls_status pirls_run_transposed(pirls_run *run, const double *v, double *work, double *out);

/* Counts a pass that began at `start`, and returns its status. */
pirls_status pirls_run_count(pirls_run *run, double start, pirls_pass_kind kind,
                             pirls_status status);

enum { PIRLS_CHUNK_SPARES = 5, PIRLS_CHUNK_PRODUCTS = 5 };

/* Some consecutive rows on the host, for the work that needs more than sums. */
typedef struct pirls_chunk {
    int64_t first, count;
    double *y, *wp, *offset;
    double *eta, *spare[PIRLS_CHUNK_SPARES]; /* for the visitor */
    uint32_t *flags;                         /* likewise */

    /* Only in a walk of rows/walk.h. */
    const double *product[PIRLS_CHUNK_PRODUCTS];
    double *square;
    const struct pirls_host_code *code; /* runs the family, in place of the backend */
    double sum;
} pirls_chunk;

typedef pirls_status (*pirls_visitor)(pirls_run *run, pirls_chunk *chunk, void *state);

/* Visits every row once, in order, on the calling thread. */
pirls_status pirls_run_walk(pirls_run *run, pirls_visitor visit, void *state);
/* The same within a request, so that it is not counted as a pass of its own. */
pirls_status pirls_run_visit(pirls_run *run, pirls_visitor visit, void *state);
/* Widens the chunk's rows of an array in any memory, which may spoil its `eta`. */
pirls_status pirls_chunk_read(pirls_run *run, const pirls_chunk *chunk, pirls_array array,
                              double fallback, double *out);
/* X beta on the chunk's rows, without the offset. */
pirls_status pirls_chunk_product(pirls_run *run, const pirls_chunk *chunk, const double *beta,
                                 double *out);
/* Sets chunk->eta to X beta + offset. */
pirls_status pirls_chunk_eta(pirls_run *run, pirls_chunk *chunk, const double *beta);
/* The family's outputs at `eta`, with the chunk's responses and weights. `dev` may be raw. */
pirls_status pirls_chunk_rows(pirls_run *run, const pirls_chunk *chunk, const double *eta,
                              pirls_rows out);

/* The family's outputs at chunk->eta, of which an infinite one stands for the limit. On return
 * chunk->eta holds where each row was evaluated. `out.mu` must be given. */
pirls_status pirls_chunk_limits(pirls_run *run, pirls_chunk *chunk, pirls_rows out);

/* Takes each row's least value off a raw `dev`, or fails at a row that has none. It uses chunk->eta
 * and `work`. */
pirls_status pirls_chunk_measure(pirls_run *run, pirls_chunk *chunk, double *dev, double *work);

/* The derivative by eta, at chunk->eta, of the output at offset `field` of pirls_rows. It uses the
 * chunk's first three spare arrays. */
pirls_status pirls_chunk_slope(pirls_run *run, const pirls_chunk *chunk, size_t field, double *out);

#endif
