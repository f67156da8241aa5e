/* How auto chooses between the host and the card, and corrects itself.
 *
 * Each pass on the host forgoes what the card would have saved. That sum is set against the card's
 * setup: first the part that every call pays, then the upload of this design, then starting the
 * card. The last two add up from call to call. Once all three are covered, the work moves. Seconds
 * here come from counted passes and the backends' costs, never from a clock. */
#ifndef PIRLS_CHOICE_H
#define PIRLS_CHOICE_H

#include "pass/backend.h"
#include "rows/refusal.h"

/* One call's. All zeros is a backend that was not chosen, and stays. */
typedef struct pirls_choice {
    const pirls_data *design; /* while it is on the host and the card's passes are faster */
    double forgone;           /* towards the setup of this call */
    int64_t passes;
    bool due;     /* the next pass goes to the card */
    bool on_card; /* and the host could take over */
} pirls_choice;

/* Whether auto goes on with the CPU after this failure of the GPU. */
bool pirls_backend_gives_way(pirls_status status);

/* Opens a problem of host data on the backend that is expected to finish `passes` passes first.
 * If the choice is `on_card` already, that is the card. */
pirls_status pirls_choice_open(pirls_choice *choice, pirls_problem *problem, double passes,
                               const pirls_backend_table **table, char reason[PIRLS_REASON_SIZE],
                               pirls_error *error);

/* Keeps a problem that was just opened on its backend, for work that cannot move. On the host, all
 * its `passes` are counted as forgone. */
void pirls_choice_keep(pirls_choice *choice, const pirls_problem *problem, double passes);

/* Opens a problem that was closed, and may have another design or response now, on the backend that
 * it had. The host takes over from a card that was chosen and refuses. */
pirls_status pirls_choice_reopen(pirls_choice *choice, pirls_problem *problem,
                                 const pirls_backend_table **table, char reason[PIRLS_REASON_SIZE],
                                 pirls_error *error);

/* The table's `answer`, around which the problem may move to the other backend. After a failure,
 * `open` says whether the problem is still open on `table`. */
pirls_status pirls_choice_answer(pirls_choice *choice, pirls_problem *problem,
                                 const pirls_request *request, pirls_reply *reply,
                                 const pirls_backend_table **table, bool *open,
                                 char reason[PIRLS_REASON_SIZE], pirls_error *error);

/* Follows the failure of any other call to a card that was chosen. It moves the problem to the
 * host, which is given the `notice` of a mask, or else passes the failure on. */
pirls_status pirls_choice_retreat(pirls_choice *choice, pirls_problem *problem, pirls_status status,
                                  const pirls_error *refusal, const pirls_request *notice,
                                  const pirls_backend_table **table, bool *open,
                                  char reason[PIRLS_REASON_SIZE], pirls_error *error);

#endif
