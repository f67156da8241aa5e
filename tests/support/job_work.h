/* What a job does once its handles are made. */
#ifndef PIRLS_TEST_JOB_WORK_H
#define PIRLS_TEST_JOB_WORK_H

#include "support/jobs.h"

/* Of a job that has results by row. */
enum { ROWS = 60, DIVIDED_ROWS = 6000 };

struct job {
    const char *name;
    sample s;
    pirls_spec spec;  /* the family, if it has a size */
    int32_t *numbers; /* 0, 1, 2 and so on */
    int32_t *codes;   /* those modulo LEVELS */
    bool table;       /* the design has blocks of every kind */
    bool divided;     /* into two shards, of which one is streamed */
    pirls_options options;
    pirls_status (*work)(const job *job, attempt *a);
};

pirls_status just_fit(const job *job, attempt *a);
pirls_status fit_and_examine(const job *job, attempt *a);
/* These two have every row twice. */
pirls_status fit_as_source(const job *job, attempt *a);
pirls_status fit_as_parts(const job *job, attempt *a);
pirls_status fit_many(const job *job, attempt *a);
pirls_status predict(const job *job, attempt *a);
pirls_status trace_path(const job *job, attempt *a);
pirls_status validate(const job *job, attempt *a);

#endif
