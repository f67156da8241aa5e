/* A sample cut into runs of rows, and fitted as a source or as parts. */
#ifndef PIRLS_TEST_BATCHES_H
#define PIRLS_TEST_BATCHES_H

#include "support/simulate.h"

enum { BATCHES = 8 };
enum { AS_SOURCE, AS_PARTS, WAYS };

/* It lasts until the test ends. */
typedef struct batches {
    int64_t count;
    pirls_batch batch[BATCHES + 1];
    const pirls_family *family;
    pirls_part *parts[BATCHES]; /* each made when it is first asked */
    int64_t passes;             /* begun so far */
    /* Optional: runs before each batch or part is read, and may fail in its place. */
    pirls_status (*meddle)(struct batches *all, int64_t index, pirls_error *failure);
    int64_t when;
} batches;

/* Where a batch starts, or for BATCHES the end. The first, last and one more are empty, and one has
 * a single row. */
int64_t batch_start(int64_t rows, int64_t index);
batches *cut_sample(const sample *s);

pirls_status read_batch(int64_t index, pirls_batch *batch, void *all, pirls_error *failure);
pirls_status ask_part(int64_t index, pirls_message request, pirls_message *reply, void *all,
                      pirls_error *failure);
/* Loses the parts, as if their workers had died. */
void drop_parts(void *all);

/* `options` may be NULL. A fit lasts until the test ends. */
pirls_status fit_batches(batches *all, int way, const pirls_options *options, pirls_fit **fit);

#endif
