/* Going over the rows of a joint design for a finished fit, on the host's threads. */
#ifndef PIRLS_RESULTS_JOINT_READER_H
#define PIRLS_RESULTS_JOINT_READER_H

#include "cpu/joint/layout.h"
#include "results/joint/joint.h"

typedef struct pirls_joint_reader pirls_joint_reader;

/* The tile has its etas, and with a response its terms too. `in->rest` is the visitor's. */
typedef void (*pirls_joint_visitor)(const pirls_joint_reader *reader, const pirls_joint_tile *in,
                                    void *state);

struct pirls_joint_reader {
    pirls_run run;
    const pirls_fit *fit;
    const pirls_joint *joint;
    const pirls_likelihood_traits *likelihood;
    pirls_likelihood_code code;
    pirls_joint_layout layout;
    double *beta; /* as pirls_joint_reader_arrange gives it */
    int *owner;   /* the coefficient at each place */

    pirls_lineup lineup;
    pirls_buffer lineup_storage;
    /* Stand-ins for a design that has arrays in device memory, and the copies of those. */
    pirls_data data, base;
    pirls_joint fetched;
    pirls_array arrays[PIRLS_MAX_ETAS + PIRLS_MAX_PREDICTORS];
    pirls_buffer copies;
    int64_t copy_count;
};

/* Checks the call, and takes the context. Close the reader whatever this returns. */
pirls_status pirls_joint_reader_open(pirls_joint_reader *reader, const pirls_joint_call *call);
void pirls_joint_reader_close(pirls_joint_reader *reader);

/* The doubles of a vector of coefficients once it is arranged: by places, with any thresholds set
 * apart at the end. */
int64_t pirls_joint_reader_length(const pirls_joint_reader *reader);
void pirls_joint_reader_arrange(const pirls_joint_reader *reader, const double *v,
                                double *arranged);
/* The thresholds of such a vector. */
static inline const double *pirls_joint_reader_thresholds(const pirls_joint_reader *reader,
                                                          const double *arranged) {
    return arranged + reader->layout.width;
}

/* Visits the rows from `first`, a multiple of PIRLS_TILE_ROWS, to `end`. The visitor needs so many
 * `columns` of scratch, and takes these `seconds` a row; for 0 the tiles come one at a time, in
 * order. It fails at a row that the family does not accept, or whose eta is NaN. */
pirls_status pirls_joint_reader_visit(pirls_joint_reader *reader, int64_t first, int64_t end,
                                      int64_t columns, double seconds, pirls_joint_visitor visit,
                                      void *state);

/* Adds the derivatives of row i's term by the coefficients to `out`, where they are
 * `stride` apart. */
void pirls_joint_reader_add_scores(const pirls_joint_reader *reader, const pirls_joint_tile *in,
                                   int i, double *out, int64_t stride);

#endif
