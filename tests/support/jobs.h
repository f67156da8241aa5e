/* Whole uses of the library, from making the handles to a result, for the tests that disturb them.
 * Running one asserts nothing, so any thread may. */
#ifndef PIRLS_TEST_JOBS_H
#define PIRLS_TEST_JOBS_H

#include "support/simulate.h"

typedef struct job job;

/* Handles that are NULL are made by the first run that gets that far, and kept for the next. */
typedef struct attempt {
    pirls_context *context;
    pirls_data *data;
    pirls_family *family;
    pirls_fit *fit; /* only of a job that examines it */
    pirls_progress_fn progress;
    void *user;
    pirls_error error;
    double answer; /* a checksum of the results, the same from run to run */
} attempt;

/* The first JOBS_ON_GPU share few kernels, and the first BLIND_JOBS go on whatever those give. */
enum { BLIND_JOBS = 3, JOBS_ON_GPU = 12, JOBS = 28 };

/* On the running part's backend. It lasts until the test ends. */
const job *job_make(int index);
const char *job_name(const job *job);
/* Whether its calls take a progress callback. */
bool job_reports_progress(const job *job);
pirls_status job_run(const job *job, attempt *attempt);
/* The answer of an undisturbed run, which must succeed. */
double job_answer(const job *job);
/* Destroys the handles. */
void attempt_close(attempt *attempt);

/* The job's index is `_i`. */
#define JOB_TEST(name)                                                                             \
    static void name##_on(int _i);                                                                 \
    TEST_IN(name, PART_REFERENCE | PART_CPU, JOBS) { name##_on(_i); }                              \
    TEST_IN(name##_on_the_gpu, PART_GPU, JOBS_ON_GPU) { name##_on(_i); }                           \
    static void name##_on(int _i)

#endif
