/* How auto chooses between the host and the card, and corrects itself.
 *
 * Each pass on the host forgoes what the card would have saved. That sum is set against the card's
 * setup: first the part that every call pays, then the upload of this design, then starting the
 * card. The last two add up from call to call. Once all three are covered, the work moves. Seconds
 * here come from counted passes and the backends' costs, never from a clock. */
#ifndef PIRLS_CHOICE_H
#define PIRLS_CHOICE_H

#include "pass/backend.h"

enum { PIRLS_REASON_SIZE = 256 };

/* One call's. All zeros is a backend that was not chosen, and stays. */
typedef struct pirls_choice {
    const pirls_data *design; /* while it is on the host and the card's passes are faster */
    double forgone;           /* towards the setup of this call */
    int64_t passes;
    bool due;     /* the next pass goes to the card */
    bool on_card; /* and the host could take over */
} pirls_choice;

/* Whether auto goes on with the CPU after this failure of the GPU. */
static inline bool pirls_backend_gives_way(pirls_status status) {
    return status == PIRLS_ERROR_NO_GPU || status == PIRLS_ERROR_MEMORY ||
           status == PIRLS_ERROR_GPU;
}

/* Opens a problem of host data on the backend that is expected to finish `passes` passes first. */
pirls_status pirls_choice_open(pirls_choice *choice, pirls_problem *problem, double passes,
                               const pirls_backend_table **table, char reason[PIRLS_REASON_SIZE],
                               pirls_error *error);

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

#endif
