/* Answers the requests of a sandwich, for the rows of an open run. */
#ifndef PIRLS_SCORER_H
#define PIRLS_SCORER_H

#include "rows/run.h"

/* It serves the requests of one sandwich, and leaves the run's weights as those need them. */
typedef struct pirls_scorer {
    pirls_run *run;
    pirls_array labels; /* each row's cluster */
    int64_t clusters;   /* one more than the largest of those */
    bool ready;
    double *scores; /* one a row, if they were needed; for pirls_free */
} pirls_scorer;

/* Gives it the labels, and fails unless they are from 0 to `limit` - 1. */
pirls_status pirls_scorer_label(pirls_scorer *scorer, pirls_array labels, int64_t limit);

/* For a request of which pirls_request_is_scored holds. The reply has the survey too. */
pirls_status pirls_scorer_answer(pirls_scorer *scorer, const pirls_request *request,
                                 pirls_reply *reply);

#endif
