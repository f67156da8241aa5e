/* The context's threads, which every backend and the work on p-sized matrices share. */
#ifndef PIRLS_TEAM_H
#define PIRLS_TEAM_H

#include <stdatomic.h>

#include "base/context.h"

/* NULL if there is no memory. */
pirls_pool *pirls_team_pool(pirls_context *context);

/* The threads that are worth waking for work that would take one of them `seconds`. */
int pirls_team_threads(const pirls_context *context, double seconds);

/* Calls `work` for each of the tasks, on as many threads as `seconds` of one thread's work is
 * worth. Tasks start in order, so one may await those before it. Without a context, or memory for
 * its threads, the caller does them all. */
void pirls_team_run(pirls_context *context, double seconds, int tasks,
                    void (*work)(void *argument, int task), void *argument);

/* Waits until an earlier task has raised `progress` to at least `needed`, and returns its value. */
int pirls_team_await(const atomic_int *progress, int needed);

/* Copies the upper triangle of a p by p matrix. */
void pirls_team_copy_upper(pirls_context *context, int p, const double *from, double *to);
/* The same, and writes zeros below it. */
void pirls_team_copy_triangular(pirls_context *context, int p, const double *from, double *to);

#endif
