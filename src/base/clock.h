/* Elapsed time. */
#ifndef PIRLS_CLOCK_H
#define PIRLS_CLOCK_H

/* From one poll or report of progress to the next, during long work. */
#define PIRLS_POLL_SECONDS 0.1

/* Seconds on a clock that never goes back. */
double pirls_now(void);

#endif
