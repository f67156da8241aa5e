/* pirls: generalized linear models by penalized IRLS, on the GPU and the CPU.
 *
 * Errors. A fallible call returns a status and fills `error` unless that is NULL. After a failure
 * every handle stays usable and handle outputs are NULL. Nothing here aborts, prints or handles
 * signals.
 *
 * Ownership. A handle belongs to the caller, who frees it with its `_destroy` (NULL is allowed).
 * A getter needs a handle, and the pointers that it returns live as long as that. Arguments are
 * borrowed for the call, except the arrays of a pirls_data, which are borrowed for its life.
 *
 * Threads. Calls that share a context take turns. Any number of threads may share a family, data
 * or fit through `const` arguments; a call that takes one without `const` needs it to itself.
 *
 * Growth. A struct that starts with its `size` may gain fields at its end, for which zero is the
 * default. So may pirls_check and pirls_progress, which only the library makes. No other struct
 * changes. An enum may gain values.
 *
 * Rows and columns count from 0. */
#ifndef PIRLS_H
#define PIRLS_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#ifndef PIRLS_API
#if defined(__GNUC__)
#define PIRLS_API __attribute__((visibility("default")))
#else
#define PIRLS_API
#endif
#endif

#define PIRLS_VERSION "0.1.0"

#define PIRLS_MAX_ROWS ((int64_t)1 << 40)
#define PIRLS_MAX_WIDTH 134217728    /* columns of a design */
#define PIRLS_MAX_COLUMNS 32768      /* of a Gram matrix, a covariance or a penalty matrix */
#define PIRLS_MAX_LEVELS 16777216    /* columns of one factor or interaction */
#define PIRLS_MAX_FACTORS 4          /* in one interaction */
#define PIRLS_MAX_ABSORBED 32        /* absorbed factors */
#define PIRLS_MAX_EFFECTS 1073741824 /* levels of all those */
#define PIRLS_MAX_RANDOM 32          /* terms of random effects */
#define PIRLS_MAX_WAYS 8             /* of clustering at once */
#define PIRLS_MAX_PARAMS 16          /* of one family */
#define PIRLS_MAX_SOURCE 65536       /* bytes in a body or an expression */
#define PIRLS_MAX_NESTING 64         /* brackets and operators, one inside another */
#define PIRLS_MAX_PREDICTORS 16      /* of a custom likelihood, and also its named columns */
#define PIRLS_MAX_CLASSES 256
#define PIRLS_MAX_SMOOTHS 256
#define PIRLS_MAX_THREADS 1024
#define PIRLS_MAX_DEVICES 64

/* The PIRLS_VERSION of the library that is loaded. */
PIRLS_API const char *pirls_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum pirls_status {
    PIRLS_OK = 0,
    PIRLS_ERROR_ARGUMENT = 1, /* the call is wrong: a NULL, a name, sizes that do not match */
    PIRLS_ERROR_DATA = 2,     /* a value in the design, response or penalty is wrong */
    PIRLS_ERROR_LIMIT = 3,    /* past one of the PIRLS_MAX_ limits */
    PIRLS_ERROR_MEMORY = 4,   /* out of host or device memory */
    PIRLS_ERROR_NO_GPU = 5,   /* no usable driver, device or NVRTC */
    PIRLS_ERROR_GPU = 6,      /* the device failed */
    PIRLS_ERROR_COMPILE = 7,  /* a custom family does not parse or compile */
    PIRLS_ERROR_START = 8,    /* no coefficients were found at which the deviance is finite */
    PIRLS_ERROR_CANCELLED = 9,
    PIRLS_ERROR_SOURCE = 10 /* a source of rows or a part failed, or its rows changed */
} pirls_status;

/* `message` reads "row 4, column 2: <cause>. Fix: <what to do>." */
typedef struct pirls_error {
    pirls_status status;
    int32_t cause;  /* message + cause skips the position, for callers with their own labels */
    int64_t row;    /* or -1 */
    int64_t column; /* or -1 */
    char message[2048];
} pirls_error;

/* ---- Contexts -------------------------------------------------------------------------------- */

typedef enum pirls_backend {
    PIRLS_BACKEND_AUTO = 0, /* the one expected to finish first, start-up and upload counted */
    PIRLS_BACKEND_CPU = 1,
    PIRLS_BACKEND_GPU = 2,
    PIRLS_BACKEND_REFERENCE = 3 /* slow and plain: it exists to check the other two */
} pirls_backend;

/* "auto", "cpu", "gpu" or "reference"; NULL for any other value. */
PIRLS_API const char *pirls_backend_name(pirls_backend backend);

/* Settings, threads and scratch memory, reused from call to call. Creating one never starts CUDA.
 * A forked child may go on using an idle context on the CPU. */
typedef struct pirls_context pirls_context;

PIRLS_API pirls_status pirls_context_create(pirls_context **context, pirls_error *error);
PIRLS_API void pirls_context_destroy(pirls_context *context);

/* 0, the default, means PIRLS_THREADS or else the cores this process may use. The count never
 * changes a result. */
PIRLS_API pirls_status pirls_context_set_threads(pirls_context *context, int64_t threads,
                                                 pirls_error *error);

/* The CUDA device ordinal; 0 by default. */
PIRLS_API pirls_status pirls_context_set_device(pirls_context *context, int64_t device,
                                                pirls_error *error);

/* Several devices, which share out the rows of host data and work at the same time. One that is
 * named twice takes two shares. A call with any array in device memory uses the first alone. */
PIRLS_API pirls_status pirls_context_set_devices(pirls_context *context, const int64_t *devices,
                                                 int64_t count, pirls_error *error);

/* The most bytes that a host design and its response may take on each device. Rows that do not fit
 * are streamed in every pass. Scratch memory comes on top. 0, the default, means what is free. */
PIRLS_API pirls_status pirls_context_set_device_memory(pirls_context *context, int64_t bytes,
                                                       pirls_error *error);

/* Where compiled code is kept between processes. "" keeps none. NULL, the default, means
 * PIRLS_CACHE_DIR or else `pirls` under the XDG cache folder. */
PIRLS_API pirls_status pirls_context_set_cache(pirls_context *context, const char *folder,
                                               pirls_error *error);

/* PIRLS_OK if `backend` can run; otherwise the error says why not. For the GPU it starts CUDA. */
PIRLS_API pirls_status pirls_context_probe(pirls_context *context, pirls_backend backend,
                                           pirls_error *error);

/* The NVRTC library to try before the usual places, for the whole process. It has no effect once
 * NVRTC is loaded. The environment variable PIRLS_NVRTC does the same. */
PIRLS_API pirls_status pirls_nvrtc_set_path(const char *path, pirls_error *error);

/* ---- Arrays ---------------------------------------------------------------------------------- */

typedef enum pirls_type {
    PIRLS_FLOAT64 = 0,
    PIRLS_FLOAT32 = 1,
    PIRLS_INT64 = 2,
    PIRLS_INT32 = 3,
    PIRLS_INT16 = 4,
    PIRLS_INT8 = 5,
    PIRLS_INT4 = 6 /* signed, eight to a uint32_t, the first in the lowest bits */
} pirls_type;

/* Device memory belongs to the primary CUDA context of the context's device, and only the GPU
 * backend reads it. Its work is ordered after all that is queued on the legacy default stream, and
 * is complete when a call returns. */
typedef enum pirls_memory { PIRLS_HOST = 0, PIRLS_DEVICE = 1 } pirls_memory;

/* Contiguous values, aligned to their type. `{values, length}` is host doubles; all zero is an
 * absent array. Arithmetic is in doubles whatever the type. */
typedef struct pirls_array {
    const void *values;
    int64_t length; /* in values, also for PIRLS_INT4 */
    pirls_type type;
    pirls_memory memory;
} pirls_array;

/* Copies an array in the memory of any device to `host`. */
PIRLS_API pirls_status pirls_array_download(pirls_array array, void *host, pirls_error *error);

/* A copy of a host array on the context's device, for designs and responses that share the array.
 * It is refused with PIRLS_ERROR_MEMORY if it would leave under half of the device free. */
typedef struct pirls_mirror pirls_mirror;

PIRLS_API pirls_status pirls_mirror_create(pirls_context *context, pirls_array values,
                                           pirls_mirror **mirror, pirls_error *error);
PIRLS_API void pirls_mirror_destroy(pirls_mirror *mirror);

/* From now on the context uploads those arrays from their mirrors, and not over the bus. The list
 * is borrowed until the next such call, and the arrays must be as they were mirrored. */
PIRLS_API pirls_status pirls_context_set_mirrors(pirls_context *context,
                                                 const pirls_mirror *const *mirrors, int64_t count,
                                                 pirls_error *error);

/* Only `y` is required. Binomial `y` is a proportion, with the trials as `weights`. Rows of weight
 * zero count for nothing. Their values must be finite, except that the offset may be infinite, as
 * it is for an exposure of zero. */
typedef struct pirls_response {
    pirls_array y;
    pirls_array weights;
    pirls_array offset;
} pirls_response;

/* ---- Designs --------------------------------------------------------------------------------- */

/* A design matrix: blocks of columns, left to right, read in place. The arrays must stay alive and
 * unchanged until the handle is destroyed. A GPU call copies host blocks to the device, where as
 * many rows as fit stay for later calls. */
typedef struct pirls_data pirls_data;

typedef enum pirls_layout { PIRLS_COLUMN_MAJOR = 0, PIRLS_ROW_MAJOR = 1 } pirls_layout;

/* A row's level is its code minus `first_code`, from 0 to `levels` - 1. */
typedef struct pirls_factor {
    pirls_array codes; /* PIRLS_INT32, PIRLS_INT16 or PIRLS_INT8 */
    int64_t levels;
    int64_t reference; /* the level that gets no column, or -1 to keep them all */
    int64_t first_code;
} pirls_factor;

PIRLS_API pirls_status pirls_data_create(int64_t rows, pirls_data **data, pirls_error *error);
PIRLS_API void pirls_data_destroy(pirls_data *data);

/* A column of ones that takes no storage. */
PIRLS_API pirls_status pirls_data_add_intercept(pirls_data *data, pirls_error *error);

/* A float64 or float32 matrix. `leading` is the distance, in values, from one column (or row, if
 * row-major) to the next; 0 means packed. `values.length` must cover the last value. */
PIRLS_API pirls_status pirls_data_add_matrix(pirls_data *data, pirls_array values, int64_t columns,
                                             pirls_layout layout, int64_t leading,
                                             pirls_error *error);

/* One column of any type, each value multiplied by `scale`. */
PIRLS_API pirls_status pirls_data_add_column(pirls_data *data, pirls_array values, double scale,
                                             pirls_error *error);

/* One indicator column for each level but the reference. */
PIRLS_API pirls_status pirls_data_add_factor(pirls_data *data, const pirls_factor *factor,
                                             pirls_error *error);

/* The products of the factors' indicator columns, the first factor varying fastest as in R, times
 * `scale` times `number` unless that is absent. Codes and numbers in device memory are copied, and
 * so may be freed once this returns. */
PIRLS_API pirls_status pirls_data_add_interaction(pirls_data *data, const pirls_factor *factors,
                                                  int64_t count, pirls_array number, double scale,
                                                  pirls_error *error);

/* The same with contrasts in place of indicators. `contrasts` has an array for each factor: absent,
 * or host doubles, which are copied, with a column of `levels` values after another. Such a factor
 * has no reference. The design has the contrasts' columns, but passes run on the codes. */
PIRLS_API pirls_status pirls_data_add_contrasts(pirls_data *data, const pirls_factor *factors,
                                                const pirls_array *contrasts, int64_t count,
                                                pirls_array number, double scale,
                                                pirls_error *error);

/* A sparse matrix in host memory: CSR if row-major, CSC if column-major. `starts` and `indices` are
 * int32 or int64, with indices strictly increasing along each row or column; `values` are float64
 * or float32. */
PIRLS_API pirls_status pirls_data_add_sparse(pirls_data *data, pirls_array starts,
                                             pirls_array indices, pirls_array values,
                                             int64_t columns, pirls_layout layout,
                                             pirls_error *error);

PIRLS_API int64_t pirls_data_rows(const pirls_data *data);
PIRLS_API int64_t pirls_data_columns(const pirls_data *data);

/* The model's constant: the first column that holds one value, other than zero, or -1. */
PIRLS_API pirls_status pirls_data_constant(pirls_context *context, const pirls_data *data,
                                           int64_t *column, pirls_error *error);

/* For each column its value if it holds only one, and otherwise 0. Rows in several batches have a
 * constant where all of theirs agree. */
PIRLS_API pirls_status pirls_data_constants(pirls_context *context, const pirls_data *data,
                                            double *values, pirls_error *error);

/* Copies the design to the context's device now, so that the first GPU fit need not. */
PIRLS_API pirls_status pirls_data_upload(pirls_context *context, const pirls_data *data,
                                         pirls_error *error);

/* ---- Families -------------------------------------------------------------------------------- */

/* A likelihood with its link. It belongs to no context. */
typedef struct pirls_family pirls_family;

typedef enum pirls_curvature {
    PIRLS_CURVATURE_AUTO = 0, /* observed where that is safe */
    PIRLS_FISHER = 1,
    PIRLS_OBSERVED = 2
} pirls_curvature;

/* A built-in family. A NULL `link` means the default, given here with the parameters:
 *
 *   gaussian           identity                      binomial, quasibinomial   logit
 *   student_t          identity   nu, sigma          beta                      logit    theta
 *   poisson            log                           gamma                     inverse
 *   quasipoisson       log                           inverse_gaussian          inverse_squared
 *   negative_binomial  log        theta              tweedie                   log      power
 *
 * The links are identity, log, logit, probit, cloglog, loglog, cauchit, inverse, inverse_squared,
 * sqrt, and eta = mu^k for any other k, as in "power(1/3)". Parameters start as NaN. A fit
 * estimates a `theta` that is NaN; the others must be set. */
PIRLS_API pirls_status pirls_family_create(const char *name, const char *link,
                                           pirls_family **family, pirls_error *error);

/* A custom family: give exactly one of `builtin`, `body`, or `mean` with `deviance`. Start from
 * PIRLS_SPEC_INIT. A body is native code that runs with the caller's privileges. The row contract
 * and the expression language are in docs/custom-families.md. */
typedef struct pirls_spec {
    size_t size;
    const char *spec_id; /* letters, digits and _; NULL derives one from the source */

    const pirls_family *builtin; /* this built-in pair, generated as a custom family */
    const char *body;            /* statements under the row contract */
    const char *mean;            /* an expression in eta */
    const char *deviance;        /* the unit deviance, in y and mu or eta */
    const char *variance;        /* optional: an expression in mu */

    int64_t param_count;
    const char *const *param_names;
    const double *param_values;

    const char *start;  /* optional expression in y and wp: the eta that a row starts from */
    const char *loglik; /* optional expression in y, mu, eta, wp and dispersion: a row's whole
                           log-likelihood, its weight included */
    int estimate_dispersion;
    /* The open interval of valid eta, which lets a fit end on its edge. Equal means all of it. */
    double eta_lower, eta_upper;
} pirls_spec;

#define PIRLS_SPEC_INIT                                                                            \
    { sizeof(pirls_spec), NULL, NULL, NULL, NULL, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0, 0, 0 }

/* Checks and copies the spec. The code is compiled when a backend first needs it. */
PIRLS_API pirls_status pirls_family_create_custom(const pirls_spec *spec, pirls_family **family,
                                                  pirls_error *error);

/* A family given by its log-likelihood, with any number of linear predictors: give exactly one of
 * `builtin`, `loglik` or `body`. Start from PIRLS_LIKELIHOOD_SPEC_INIT. docs/custom-families.md has
 * the language and the contract of a body. These are built in:
 *
 *   builtin                                        predictors             columns
 *   multinomial                                    one a class, but 0
 *   ordinal                                        mu, threshold
 *   zero_truncated_poisson                         mu
 *   zero_truncated_negative_binomial               mu, theta
 *   zero_inflated_poisson, hurdle_poisson          mu, zero
 *   zero_inflated_negative_binomial,
 *     hurdle_negative_binomial                     mu, zero, theta
 *   beta_binomial                                  mu, theta              trials
 *   tobit, weibull, lognormal                      mu, sigma              event, or lower and upper
 *   gaussian                                       mu, sigma
 *   gamma                                          mu, dispersion
 *   beta, negative_binomial                        mu, theta
 *   student_t                                      mu, sigma, nu
 *   tweedie                                        mu, dispersion, power
 *
 * pirls_family_create also takes the names down to lognormal, with the defaults of this struct. */
typedef struct pirls_likelihood_spec {
    size_t size;
    const char *builtin;
    const char *link; /* of a built-in's mu; NULL means its default */
    int64_t classes;  /* of multinomial and ordinal, whose y counts them from 0; a fit needs it */

    const char *loglik; /* an expression: the log-likelihood of a row of unit weight */
    const char *body;   /* statements that set that and its derivatives */
    int64_t predictor_count;
    const char *const *predictor_names, *const *predictor_links;
    const double *predictor_starts; /* optional: a value of each parameter to start from, or NaN */
    const char *mean;               /* optional expression in the predictors and columns */

    /* Row data beside y. For a built-in they are among those above, in any order. */
    int64_t column_count;
    const char *const *column_names;

    /* Named numbers. For a built-in they name predictors, which are then fixed at these values. */
    int64_t param_count;
    const char *const *param_names;
    const double *param_values;
} pirls_likelihood_spec;

#define PIRLS_LIKELIHOOD_SPEC_INIT                                                                 \
    {                                                                                              \
        sizeof(pirls_likelihood_spec), NULL, NULL, 0, NULL, NULL, 0, NULL, NULL, NULL, NULL, 0,    \
            NULL, 0, NULL, NULL                                                                    \
    }

PIRLS_API pirls_status pirls_family_create_likelihood(const pirls_likelihood_spec *spec,
                                                      pirls_family **family, pirls_error *error);

/* Any other family has the one predictor "mu". Those of a multinomial are "1", "2" and so on. */
PIRLS_API int64_t pirls_family_predictor_count(const pirls_family *family);
PIRLS_API const char *pirls_family_predictor_name(const pirls_family *family, int64_t index);
PIRLS_API const char *pirls_family_predictor_link(const pirls_family *family, int64_t index);
PIRLS_API int64_t pirls_family_column_count(const pirls_family *family);
PIRLS_API const char *pirls_family_column_name(const pirls_family *family, int64_t index);
/* 1 if NaN has a meaning in the column, as for a bound that is absent, and is no missing value. */
PIRLS_API int pirls_family_column_takes_gaps(const pirls_family *family, int64_t index);
/* -1 if the response is not a class, and 0 if their number is yet to be given. */
PIRLS_API int64_t pirls_family_classes(const pirls_family *family);

/* What a callback is asked for: host arrays with one value a row. Those not wanted are NULL. */
typedef struct pirls_family_values {
    double *start;    /* the eta that a row starts from; asked for alone, with a NULL `eta` */
    double *mu;       /* the mean */
    double *slope;    /* d mu / d eta */
    double *variance; /* at unit weight and dispersion */
    double *dev;      /* the deviance, its weight included, which is 0 at a perfect fit */
    int *valid;       /* one value, which starts as 1: set it to 0 to reject these eta */
} pirls_family_values;

/* Called on the caller's own thread with all the rows of a design at once, in their order, so it
 * may keep row-long arrays of its own. It must not use the call's context. In a prediction `y` is 0
 * and only `mu` is wanted. Any status but PIRLS_OK fails the call. */
typedef pirls_status (*pirls_family_fn)(int64_t count, const double *eta, const double *y,
                                        const double *weights, const pirls_family_values *out,
                                        void *user, pirls_error *error);

/* Start from PIRLS_CALLBACK_INIT. Fields named as in pirls_spec mean the same. */
typedef struct pirls_callback {
    size_t size;
    pirls_family_fn evaluate;
    void *user; /* borrowed for the family's life */
    int estimate_dispersion;
    double eta_lower, eta_upper;
} pirls_callback;

#define PIRLS_CALLBACK_INIT                                                                        \
    { sizeof(pirls_callback), NULL, NULL, 0, 0, 0 }

/* A family from a link and a variance that the caller computes. It needs no compiler, has no
 * log-likelihood, and cannot run on the GPU. */
PIRLS_API pirls_status pirls_family_create_callback(const pirls_callback *callback,
                                                    pirls_family **family, pirls_error *error);
PIRLS_API void pirls_family_destroy(pirls_family *family);

/* Parameters are run-time values: changing one compiles nothing. */
PIRLS_API pirls_status pirls_family_set_param(pirls_family *family, const char *name, double value,
                                              pirls_error *error);
PIRLS_API int64_t pirls_family_param_count(const pirls_family *family);
PIRLS_API const char *pirls_family_param_name(const pirls_family *family, int64_t index);
PIRLS_API double pirls_family_param_value(const pirls_family *family, int64_t index);

/* Both are "custom" for a body, for expressions and for a callback. */
PIRLS_API const char *pirls_family_name(const pirls_family *family);
PIRLS_API const char *pirls_family_link(const pirls_family *family);

/* The open interval in which a built-in family's means lie, and for any other the whole line. */
PIRLS_API void pirls_family_mean_range(const pirls_family *family, double *lower, double *upper);

typedef enum pirls_mapping {
    PIRLS_ETA_OF_MEAN = 0,
    PIRLS_MEAN_OF_ETA = 1,
    PIRLS_SLOPE_OF_ETA = 2,    /* d mu / d eta */
    PIRLS_VARIANCE_OF_MEAN = 3 /* at unit weight and dispersion */
} pirls_mapping;

/* One of a built-in family's functions at `count` host values. `out` may be `in`. */
PIRLS_API pirls_status pirls_family_apply(const pirls_family *family, pirls_mapping mapping,
                                          int64_t count, const double *in, double *out,
                                          pirls_error *error);

/* 1 for a built-in family whose response is a proportion of trials. */
PIRLS_API int pirls_family_takes_trials(const pirls_family *family);

/* Turns host counts of successes and failures into such a response. Each row stands for `repeats`
 * identical ones, or for one if that is NULL. Only with repeats does a fit need the `trials`. */
PIRLS_API pirls_status pirls_trials_from_counts(int64_t count, const double *successes,
                                                const double *failures, const double *repeats,
                                                double *y, double *weights, double *trials,
                                                pirls_error *error);

/* What giving a fit the `trials` of these host rows would add to its log-likelihood. */
PIRLS_API pirls_status pirls_trials_term(const pirls_family *family, int64_t count, const double *y,
                                         const double *weights, const double *trials, double *term,
                                         pirls_error *error);

PIRLS_API const char *pirls_family_spec_id(const pirls_family *family);
PIRLS_API const char *pirls_family_body(const pirls_family *family);
/* "pirls_row_jit_<spec_id>" */
PIRLS_API const char *pirls_family_kernel_name(const pirls_family *family);
/* The whole CUDA source of that kernel. Auto curvature means observed, here and for rows. */
PIRLS_API const char *pirls_family_source(const pirls_family *family, pirls_curvature curvature);

enum {
    PIRLS_FLAG_ETA_CLAMPED = 0x1,
    PIRLS_FLAG_MU_FLOORED = 0x2,
    PIRLS_FLAG_NOT_SMOOTH = 0x4,
    PIRLS_FLAG_INVALID_RESPONSE = 0x8,
    PIRLS_FLAG_ZERO_WEIGHT = 0x10,
    PIRLS_FLAG_OUTSIDE_DOMAIN = 0x20,
    PIRLS_FLAG_NEEDS_VARIANCE = 0x40 /* the deviance implies none, so no dispersion is defined */
};

/* Host arrays for the outputs of the row contract. Any may be NULL. */
typedef struct pirls_rows {
    double *mu;
    double *grad_eta;  /* -(d dev / d eta) / 2 */
    double *w_fisher;  /* the expected curvature */
    double *w_hessian; /* the curvature that was asked for */
    double *w_solver;  /* w_hessian where that is positive, a safe weight elsewhere */
    double *z_f, *z_h; /* working responses: eta + grad_eta over w_fisher and over w_solver */
    double *dev;
    uint32_t *flags;
} pirls_rows;

/* Runs the family's row kernel on `count` rows of host memory. `weights` may be NULL. */
PIRLS_API pirls_status pirls_family_rows(pirls_context *context, const pirls_family *family,
                                         pirls_backend backend, pirls_curvature curvature,
                                         int64_t count, const double *eta, const double *y,
                                         const double *weights, const pirls_rows *out,
                                         pirls_error *error);

/* The etas in one row of a family that is given by its log-likelihood, and 0 for any other. That is
 * one for each predictor, but an ordinal row has mu and the thresholds below and above its class.
 */
PIRLS_API int64_t pirls_family_eta_count(const pirls_family *family);

/* Such a family on `count` rows of host memory: each row's weighted log-likelihood, its K slopes by
 * eta, and its K by K curvatures, which are minus the second derivatives. Value k of row i is at
 * [k * count + i]. A row that the family refuses gets NaN. `weights` and any output may be NULL. */
PIRLS_API pirls_status pirls_family_terms(pirls_context *context, const pirls_family *family,
                                          pirls_backend backend, int64_t count, const double *eta,
                                          const double *y, const double *weights,
                                          const double *columns, double *loglik, double *slopes,
                                          double *curvatures, pirls_error *error);

/* ---- Validation of a family ------------------------------------------------------------------ */

/* Start from PIRLS_VALIDATION_INIT. */
typedef struct pirls_validation {
    size_t size;
    /* Auto checks the CPU, and the GPU against it if there is one. GPU insists on that; CPU and
     * reference leave the GPU alone. */
    pirls_backend backend;
    const pirls_family *against; /* optional: a family that this one should equal */
    int64_t count;               /* the caller's own rows; 0 means a grid that includes the tails */
    const double *eta, *y, *weights;
    const double *columns; /* of a likelihood; these and its etas are as for pirls_family_terms */
} pirls_validation;

#define PIRLS_VALIDATION_INIT                                                                      \
    { sizeof(pirls_validation), PIRLS_BACKEND_AUTO, NULL, 0, NULL, NULL, NULL, NULL }

typedef struct pirls_report pirls_report;

typedef enum pirls_verdict { PIRLS_PASSED = 0, PIRLS_FAILED = 1, PIRLS_SKIPPED = 2 } pirls_verdict;

/* One comparison, with the row and field at which it did worst. */
typedef struct pirls_check {
    const char *name;
    pirls_verdict verdict;
    const char *field;
    int64_t row; /* -1 if skipped */
    double eta, y, weight;
    double value, expected;
    double discrepancy, tolerance;
    const char *message;
} pirls_check;

/* A family that fails its checks still gives PIRLS_OK and a report. `validation` may be NULL. */
PIRLS_API pirls_status pirls_family_validate(pirls_context *context, const pirls_family *family,
                                             const pirls_validation *validation,
                                             pirls_report **report, pirls_error *error);
PIRLS_API void pirls_report_destroy(pirls_report *report);
/* 1 if no check failed. */
PIRLS_API int pirls_report_ok(const pirls_report *report);
PIRLS_API int64_t pirls_report_count(const pirls_report *report);
PIRLS_API const pirls_check *pirls_report_check(const pirls_report *report, int64_t index);
/* The report for a person to read, a line a check. */
PIRLS_API const char *pirls_report_text(const pirls_report *report);

/* ---- Fitting --------------------------------------------------------------------------------- */

typedef struct pirls_progress {
    int64_t iterations, passes;
    double objective; /* the latest penalized deviance; NaN before the first */
} pirls_progress;

/* Called on the fitting thread before each pass over the data, and now and then during a long one.
 * Returning non-zero cancels the fit. It must not use the fit's context. */
typedef int (*pirls_progress_fn)(const pirls_progress *progress, void *user);

/* What the null deviance is measured from. */
typedef enum pirls_null_model {
    PIRLS_NULL_AUTO = 0,      /* an intercept if the design has a constant, non-zero column */
    PIRLS_NULL_INTERCEPT = 1, /* the best constant, plus the offset */
    PIRLS_NULL_OFFSET = 2     /* eta = offset */
} pirls_null_model;

/* A penalty on `columns` coefficients from `first` on, whose multiplier is to be selected. */
typedef struct pirls_smooth {
    pirls_array matrix; /* host doubles, columns by columns */
    int64_t first, columns;
} pirls_smooth;

/* The criterion that selects multipliers. docs/penalties.md gives the formulas. PIRLS_ML is only
 * for random effects, where a Gaussian model has REML by default. */
typedef enum pirls_select { PIRLS_REML = 0, PIRLS_GCV = 1, PIRLS_ML = 2 } pirls_select;

/* How a Newton step is solved for. docs/wide-designs.md has the rules of auto. */
typedef enum pirls_method {
    PIRLS_METHOD_AUTO = 0,
    PIRLS_METHOD_DIRECT = 1, /* by a factor of the Gram matrix, which gives every standard error */
    /* By conjugate gradients, in memory that is linear in the design. The only penalty is
     * `diagonal_penalty`, there are no bounds, and the design is on the host, in one piece. */
    PIRLS_METHOD_ITERATIVE = 2
} pirls_method;

/* Start from PIRLS_OPTIONS_INIT. Zero is the default of every field. */
typedef struct pirls_options {
    size_t size;
    pirls_backend backend;
    pirls_curvature curvature;
    pirls_null_model null_model;
    int64_t max_iterations; /* 200 */
    /* The fit ends once the Newton step is shorter than this many standard errors. That last step
     * is still taken. The default is rows / 10^12, kept between 1e-10 and 1e-5. */
    double tolerance;
    /* Host doubles, one a column. If they are absent, invalid or far worse than the null model,
     * pirls finds its own. */
    pirls_array start;
    pirls_array penalty; /* host doubles, columns by columns: adds beta' S beta to the deviance */
    pirls_progress_fn progress;
    void *user;

    const pirls_smooth *smooths; /* they may overlap, and add to `penalty` */
    int64_t smooth_count;
    pirls_select select;
    /* Subtracts log det X'WX from the deviance, which keeps the optimum finite under separation. It
     * needs a fixed dispersion and theta, a link with an unrestricted domain, and no other penalty.
     * Its only bounds are equal ones, which hold a coefficient and keep its column in X'WX. */
    int firth;
    pirls_array lower, upper; /* host doubles, one a column, infinite for no bound */
    /* For a family that takes trials, if each row stands for weight / trials identical ones: host
     * doubles, one a row. Only the constant of the log-likelihood depends on them. */
    pirls_array trials;
    /* In their place, for rows in batches or parts: the sum of pirls_trials_term over those. */
    double trials_term;
    /* Host doubles, one a column and none negative: they add to the diagonal of `penalty`. */
    pirls_array diagonal_penalty;
    /* Host integers, increasing: if given, `penalty` has rows and columns for these alone. */
    pirls_array penalty_columns;
    int64_t method; /* a pirls_method */
    /* Under REML, adds the uncertainty of the multipliers to the AIC's degrees of freedom. */
    int64_t counts_selection;
} pirls_options;

#ifdef __cplusplus
#define PIRLS_OPTIONS_INIT                                                                         \
    { sizeof(pirls_options) }
#else
#define PIRLS_OPTIONS_INIT                                                                         \
    { .size = sizeof(pirls_options) }
#endif

/* How a fit ended. None of these is an error. */
typedef enum pirls_outcome {
    PIRLS_CONVERGED = 0,  /* the optimality conditions hold */
    PIRLS_BOUNDARY = 1,   /* the optimum has rows on the edge of the mean's range, or theta = inf */
    PIRLS_SEPARATION = 2, /* the optimum is at infinity; the fit holds the limits */
    PIRLS_ITERATION_LIMIT = 3,
    PIRLS_STALLED = 4 /* no step lowers the objective, yet the conditions do not hold */
} pirls_outcome;

/* "converged", "boundary", "separation", "iteration_limit" or "stalled". */
PIRLS_API const char *pirls_outcome_name(pirls_outcome outcome);

/* A finished fit. It refers to no other handle and holds none of the data. */
typedef struct pirls_fit pirls_fit;

/* Minimizes the deviance plus the penalty. `options` may be NULL. */
PIRLS_API pirls_status pirls_fit_create(pirls_context *context, const pirls_data *data,
                                        const pirls_family *family, const pirls_response *response,
                                        const pirls_options *options, pirls_fit **fit,
                                        pirls_error *error);
PIRLS_API void pirls_fit_destroy(pirls_fit *fit);

PIRLS_API pirls_outcome pirls_fit_outcome(const pirls_fit *fit);
/* What the outcome means for this fit and what to do about it. It names no row or column. */
PIRLS_API const char *pirls_fit_advice(const pirls_fit *fit);
/* The rows on the boundary, or fitted perfectly under separation, in increasing order. */
PIRLS_API const int64_t *pirls_fit_flagged_rows(const pirls_fit *fit, int64_t *count);

PIRLS_API int64_t pirls_fit_columns(const pirls_fit *fit);
/* NaN marks an aliased column, and an infinity one that separation sends there. */
PIRLS_API const double *pirls_fit_coef(const pirls_fit *fit);
/* NaN where the coefficient is not finite, as in the covariance. */
PIRLS_API const double *pirls_fit_se(const pirls_fit *fit);
/* Writes dispersion (X'WX + S)^-1, columns by columns. */
PIRLS_API void pirls_fit_covariance(const pirls_fit *fit, double *covariance);
/* The same without the dispersion, which an exact fit leaves at 0 or NaN. */
PIRLS_API void pirls_fit_unscaled_covariance(const pirls_fit *fit, double *covariance);
/* 1 if the coefficient is tied to an aliased column: it has its value only because that one counts
 * as zero, and another order of the columns would change it. */
PIRLS_API int pirls_fit_tied(const pirls_fit *fit, int64_t column);
/* Finite stand-ins for the coefficients and their unscaled covariance. They are right for each
 * combination of coefficients that the data determine, such as the mean of a level that is not
 * separated, even if the coefficients themselves are aliased or infinite. */
PIRLS_API const double *pirls_fit_finite_coef(const pirls_fit *fit);
PIRLS_API void pirls_fit_finite_covariance(const pirls_fit *fit, double *covariance);

/* The number of columns, from `first` on, of a large factor or interaction that the fit eliminated,
 * or 0. That changes no result, but the fit's size is then linear in them. `first` may be NULL. */
PIRLS_API int64_t pirls_fit_eliminated(const pirls_fit *fit, int64_t *first);

/* What pirls_fit_covariance, _unscaled_covariance and _finite_covariance write. */
typedef enum pirls_covariance {
    PIRLS_COVARIANCE_SCALED = 0,
    PIRLS_COVARIANCE_UNSCALED = 1,
    PIRLS_COVARIANCE_FINITE = 2
} pirls_covariance;

/* Writes the covariance of the `count` columns that are listed, or of all if `columns` is NULL.
 * More than PIRLS_MAX_COLUMNS are refused, with their size. A NULL `covariance` only checks that.
 */
PIRLS_API pirls_status pirls_fit_covariance_of(const pirls_fit *fit, pirls_covariance kind,
                                               const int64_t *columns, int64_t count,
                                               double *covariance, pirls_error *error);
/* The weights W of the covariance: Fisher, unless the family has no expected curvature. */
PIRLS_API pirls_curvature pirls_fit_covariance_curvature(const pirls_fit *fit);

PIRLS_API double pirls_fit_deviance(const pirls_fit *fit);
/* The deviance plus the penalty. */
PIRLS_API double pirls_fit_objective(const pirls_fit *fit);
/* NaN if the null model has no valid means. */
PIRLS_API double pirls_fit_null_deviance(const pirls_fit *fit);
PIRLS_API double pirls_fit_dispersion(const pirls_fit *fit);
/* Pearson's statistic over df_residual, or NaN if that is 0. It is the dispersion of a family that
 * estimates one, and for the others a measure of overdispersion. */
PIRLS_API double pirls_fit_pearson_dispersion(const pirls_fit *fit);
/* Both are NaN for a family without a likelihood. */
PIRLS_API double pirls_fit_loglik(const pirls_fit *fit);
PIRLS_API double pirls_fit_aic(const pirls_fit *fit);
/* The parameters that the AIC counts: edf, and an estimated theta or scale. */
PIRLS_API double pirls_fit_df_loglik(const pirls_fit *fit);
/* As given or estimated; NaN for a family without one. Its standard error is NaN if given. */
PIRLS_API double pirls_fit_theta(const pirls_fit *fit);
PIRLS_API double pirls_fit_theta_se(const pirls_fit *fit);

/* The selected multiplier of each smooth, and the criterion there; NaN without smooths. */
PIRLS_API const double *pirls_fit_smoothing(const pirls_fit *fit, int64_t *count);
PIRLS_API double pirls_fit_criterion(const pirls_fit *fit);
/* Each column's part of the edf. Add them up for a term's. */
PIRLS_API const double *pirls_fit_column_edf(const pirls_fit *fit);

typedef enum pirls_smooth_kind {
    PIRLS_SMOOTH_FREE = 0,      /* its penalties leave some function free, or it has none */
    PIRLS_SMOOTH_PENALIZED = 1, /* they leave none, as for a cyclic smooth */
    PIRLS_SMOOTH_RANDOM = 2     /* nor do they, and it is drawn anew with every sample */
} pirls_smooth_kind;

/* A smooth term: `columns` coefficients from `first` on. Unless its columns are centred, give their
 * `means` in the rows, and in `constant` the fit's coefficients of the function that is 1. */
typedef struct pirls_smooth_term {
    int64_t first, columns;
    pirls_smooth_kind kind;
    const double *means, *constant;
} pirls_smooth_term;

/* The statistic is about chi-squared on `df`, or `df` times F with an estimated dispersion. */
typedef struct pirls_smooth_test {
    double edf, df, statistic, p_value;
} pirls_smooth_test;

/* Tests that each of the terms is zero, as docs/smooths.md describes. All but the edf are NaN for a
 * term with infinite or eliminated coefficients. */
PIRLS_API pirls_status pirls_fit_test_smooths(const pirls_fit *fit, const pirls_smooth_term *terms,
                                              int64_t count, pirls_smooth_test *tests,
                                              pirls_error *error);

/* -1 or 1 for a coefficient held at its lower or upper bound, and otherwise 0. A held one has no
 * standard error, and the others' treat it as known. */
PIRLS_API int pirls_fit_at_bound(const pirls_fit *fit, int64_t column);

/* The rows of positive weight. */
PIRLS_API int64_t pirls_fit_observations(const pirls_fit *fit);
PIRLS_API int64_t pirls_fit_rank(const pirls_fit *fit);
/* The rank, or under a penalty the trace of (X'WX + S)^-1 X'WX. Held coefficients do not count. */
PIRLS_API double pirls_fit_edf(const pirls_fit *fit);
PIRLS_API double pirls_fit_df_residual(const pirls_fit *fit);
PIRLS_API double pirls_fit_df_null(const pirls_fit *fit);
/* Of the t distribution of coef / se: df_residual if the dispersion is estimated, else infinity. */
PIRLS_API double pirls_fit_df_test(const pirls_fit *fit);

/* The backend that ran, never auto, and a sentence on why. */
PIRLS_API pirls_backend pirls_fit_backend(const pirls_fit *fit);
PIRLS_API const char *pirls_fit_backend_reason(const pirls_fit *fit);
PIRLS_API int64_t pirls_fit_iterations(const pirls_fit *fit);

typedef enum pirls_pass_kind {
    PIRLS_PASS_ALL = 0,
    PIRLS_PASS_GRAM = 1,      /* every row, with the Gram matrix */
    PIRLS_PASS_GRADIENT = 2,  /* every row, without it or with a rough one */
    PIRLS_PASS_LADDER = 3,    /* several step lengths at once */
    PIRLS_PASS_SUBSAMPLE = 4, /* some of the rows */
    PIRLS_PASS_OTHER = 5      /* the null model, the log-likelihood, searches for rows */
} pirls_pass_kind;

PIRLS_API int64_t pirls_fit_passes(const pirls_fit *fit, pirls_pass_kind kind);
PIRLS_API double pirls_fit_pass_seconds(const pirls_fit *fit, pirls_pass_kind kind);

/* Writes the fit as bytes that every later release reads, on any machine. Returns their number,
 * and writes nothing if that is more than `capacity`. */
PIRLS_API int64_t pirls_fit_save(const pirls_fit *fit, void *bytes, int64_t capacity);
PIRLS_API pirls_status pirls_fit_load(const void *bytes, int64_t length, pirls_fit **fit,
                                      pirls_error *error);

/* ---- Results by row --------------------------------------------------------------------------
 * `data` has the fit's columns and `family` is the one it was fitted with. Outputs are host arrays
 * with one value for each row of `data`. */

typedef enum pirls_scale { PIRLS_SCALE_RESPONSE = 0, PIRLS_SCALE_LINK = 1 } pirls_scale;

/* On the training data these are the fitted values. `offset` may be absent or infinite, and `se`
 * NULL. A row that separation sends to infinity gets the limit, and a NaN `se`. A row whose mean
 * the training data do not determine, such as one in an empty cell, gets NaN. */
PIRLS_API pirls_status pirls_fit_predict(pirls_context *context, const pirls_fit *fit,
                                         const pirls_data *data, const pirls_family *family,
                                         pirls_backend backend, pirls_array offset,
                                         pirls_scale scale, double *values, double *se,
                                         pirls_error *error);

/* The same, except that such a row gets the value at which aliased columns count as zero, and a 1
 * in `undetermined`. The other rows get a 0 there. */
PIRLS_API pirls_status pirls_fit_predict_marked(pirls_context *context, const pirls_fit *fit,
                                                const pirls_data *data, const pirls_family *family,
                                                pirls_backend backend, pirls_array offset,
                                                pirls_scale scale, double *values, double *se,
                                                uint8_t *undetermined, pirls_error *error);

/* Fails with PIRLS_ERROR_DATA unless these are the values that were fitted, in their order. It
 * takes one pass, and compares its sums with the fit's. */
PIRLS_API pirls_status pirls_fit_check_rows(pirls_context *context, const pirls_fit *fit,
                                            const pirls_data *data, const pirls_family *family,
                                            pirls_backend backend, const pirls_response *response,
                                            pirls_error *error);

/* Predictions from bare coefficients, such as a path's. A NaN one counts as zero. */
PIRLS_API pirls_status pirls_data_predict(pirls_context *context, const pirls_data *data,
                                          const pirls_family *family, pirls_backend backend,
                                          pirls_array coef, pirls_array offset, pirls_scale scale,
                                          double *values, pirls_error *error);

typedef enum pirls_diagnostic {
    PIRLS_RESIDUAL_DEVIANCE = 0,
    PIRLS_RESIDUAL_PEARSON = 1,
    PIRLS_RESIDUAL_WORKING = 2,
    PIRLS_RESIDUAL_RESPONSE = 3,
    PIRLS_WORKING_WEIGHT = 4, /* the W of the covariance */
    PIRLS_LEVERAGE = 5
} pirls_diagnostic;

PIRLS_API pirls_status pirls_fit_diagnose(pirls_context *context, const pirls_fit *fit,
                                          const pirls_data *data, const pirls_family *family,
                                          pirls_backend backend, const pirls_response *response,
                                          pirls_diagnostic what, double *values,
                                          pirls_error *error);

/* One-step estimates of the fit without each row, whose deviance residual is e. `leverage` gets h,
 * rounded up to 1 from within 1e-10; such a row changes nothing. The other two may be NULL. `sigma`
 * gets the root of (deviance - e^2 / (1 - h)) / (df_residual - 1). `dfbeta`, rows by columns and
 * column-major, gets the fall in the coefficients, (X'WX + S)^-1 x sqrt(w) e / (1 - h), or NaN for
 * one that is not finite. */
PIRLS_API pirls_status pirls_fit_influence(pirls_context *context, const pirls_fit *fit,
                                           const pirls_data *data, const pirls_family *family,
                                           pirls_backend backend, const pirls_response *response,
                                           double *leverage, double *sigma, double *dfbeta,
                                           pirls_error *error);

/* What each row's squared score is multiplied by: 1, n / (n - edf), 1 / (1 - h), 1 / (1 - h)^2 for
 * leverage h. Clustered scores are added up first, and multiplied by G / (G - 1) for G clusters. */
typedef enum pirls_sandwich {
    PIRLS_HC0 = 0,
    PIRLS_HC1 = 1,
    PIRLS_HC2 = 2,
    PIRLS_HC3 = 3,
    PIRLS_CLUSTERED = 4
} pirls_sandwich;

/* Writes a sandwich covariance, columns by columns, from the training data. `clusters` has a host
 * integer from 0 to rows - 1 for each row under PIRLS_CLUSTERED, and is absent otherwise. */
PIRLS_API pirls_status pirls_fit_sandwich(pirls_context *context, const pirls_fit *fit,
                                          const pirls_data *data, const pirls_family *family,
                                          pirls_backend backend, const pirls_response *response,
                                          pirls_sandwich kind, pirls_array clusters,
                                          double *covariance, pirls_error *error);

/* The same with no NaN for aliased or infinite coefficients: a finite stand-in, which is right for
 * the same combinations as pirls_fit_finite_covariance. */
PIRLS_API pirls_status pirls_fit_finite_sandwich(pirls_context *context, const pirls_fit *fit,
                                                 const pirls_data *data, const pirls_family *family,
                                                 pirls_backend backend,
                                                 const pirls_response *response,
                                                 pirls_sandwich kind, pirls_array clusters,
                                                 double *covariance, pirls_error *error);

/* What the factors for small samples need to know of one way of clustering. */
typedef struct pirls_clustering {
    int64_t clusters; /* with rows of positive weight, or with absorbed effects kept rows */
    uint64_t nested;  /* bit k: each level of absorbed factor k lies in one cluster */
} pirls_clustering;

/* Start from PIRLS_SANDWICH_OPTIONS_INIT. Zero is the default of every field. */
typedef struct pirls_sandwich_options {
    size_t size;
    pirls_sandwich kind;
    int finite;           /* as pirls_fit_finite_sandwich */
    pirls_array clusters; /* as for pirls_fit_sandwich */
    /* The columns that the covariance is of, in its order, or NULL for all. More than
     * PIRLS_MAX_COLUMNS are refused, with their size. */
    const int64_t *columns;
    int64_t column_count;
    /* An optional output, for pirls_fit_sandwich_combine. With it the sandwich has no factor. */
    pirls_clustering *clustering;
} pirls_sandwich_options;

#ifdef __cplusplus
#define PIRLS_SANDWICH_OPTIONS_INIT                                                                \
    { sizeof(pirls_sandwich_options) }
#else
#define PIRLS_SANDWICH_OPTIONS_INIT                                                                \
    { .size = sizeof(pirls_sandwich_options) }
#endif

/* Either of those two, for any of the columns. `options` may be NULL. */
PIRLS_API pirls_status pirls_fit_sandwich_with(pirls_context *context, const pirls_fit *fit,
                                               const pirls_data *data, const pirls_family *family,
                                               pirls_backend backend,
                                               const pirls_response *response,
                                               const pirls_sandwich_options *options,
                                               double *covariance, pirls_error *error);

/* A fit, with the rows that it was fitted to. */
typedef struct pirls_fitted {
    const pirls_fit *fit;
    const pirls_data *data;
    pirls_response response;
} pirls_fitted;

/* 1 if PIRLS_METHOD_ITERATIVE made the fit, which then holds no covariance. Its standard errors and
 * the edf of its penalized columns are NaN, and so is its total edf until that is solved for.
 * pirls_fit_solve_covariance and the sandwiches other than HC2 and HC3 solve for the columns that
 * they are given. Leverages and the standard errors of predictions are refused. */
PIRLS_API int pirls_fit_is_iterative(const pirls_fit *fit);

/* Gives such a fit its edf, from its rows, and with it the residual degrees of freedom, an
 * estimated dispersion and the AIC. Any other fit is left alone. The edf is exact up to 8,192 rows
 * or columns. Past that it is an estimate, and the AIC stays NaN. No other thread may use the fit
 * meanwhile. */
PIRLS_API pirls_status pirls_fit_solve_edf(pirls_context *context, pirls_fit *fit,
                                           const pirls_data *data, const pirls_family *family,
                                           pirls_backend backend, const pirls_response *response,
                                           pirls_error *error);

/* pirls_fit_covariance_of for any fit. For such a one, each column takes a solve on the rows. */
PIRLS_API pirls_status pirls_fit_solve_covariance(pirls_context *context,
                                                  const pirls_fitted *fitted,
                                                  const pirls_family *family, pirls_backend backend,
                                                  pirls_covariance kind, const int64_t *columns,
                                                  int64_t count, double *covariance,
                                                  pirls_error *error);

/* The factors for small samples in a sandwich, with n rows, K parameters and G clusters. */
typedef enum pirls_adjustment {
    PIRLS_ADJUST_AUTO = 0,  /* full for a fit with absorbed effects, and otherwise plain */
    PIRLS_ADJUST_PLAIN = 1, /* those of pirls_sandwich, each way of clustering with its own G */
    PIRLS_ADJUST_NONE = 2,
    /* As in fixest: n / (n - K) for HC1, and G / (G - 1) (n - 1) / (n - K) for clusters, with the
     * least G of any way. With absorbed effects, n and G count the kept rows alone. K is then the
     * regressors that are estimated, 1, and 1 less than the levels that have kept rows for each
     * factor that is not nested in a way of clustering. */
    PIRLS_ADJUST_FULL = 3
} pirls_adjustment;

typedef struct pirls_adjusted {
    pirls_adjustment adjustment; /* never auto */
    int indefinite;              /* some combination of the coefficients has a negative variance */
    double factor;               /* without any plain G / (G - 1) */
    double df;                   /* as pirls_fit_df_test, but G - 1 or n - K if that is finite and
                                    the adjustment is full */
    double clusters, parameters; /* G, or NaN if it was not counted; and K */
} pirls_adjusted;

/* pirls_fit_sandwich_with, clustered in `count` ways at once. That is the sum over the ways, less
 * that over their intersections in pairs, plus that in threes, and so on. The options have no
 * `clusters` of their own, and `count` is 0 for the other kinds. `adjusted` may be NULL. */
PIRLS_API pirls_status pirls_fit_sandwich_ways(pirls_context *context, const pirls_fitted *fitted,
                                               const pirls_family *family, pirls_backend backend,
                                               const pirls_sandwich_options *options,
                                               const pirls_array *ways, int64_t count,
                                               pirls_adjustment adjustment, double *covariance,
                                               pirls_adjusted *adjusted, pirls_error *error);

/* The same result from sandwiches that were made one at a time, as those of batches and parts are.
 * There are 2^count - 1 `terms`, or one if `count` is 0, each `side` by `side` and made with its
 * `clustering`. Term m - 1 has for clusters the combinations of the ways whose bits are in m. */
PIRLS_API pirls_status pirls_fit_sandwich_combine(const pirls_fit *fit, pirls_sandwich kind,
                                                  int64_t count, int64_t side, const double *terms,
                                                  const pirls_clustering *clusterings,
                                                  pirls_adjustment adjustment, double *covariance,
                                                  pirls_adjusted *adjusted, pirls_error *error);

/* The likelihood-ratio test of `smaller` within `larger`, whose family is given. `statistic` is
 * chi-squared on `df`. Where pirls_fit_df_test(larger) is finite, statistic / df is F on `df` and
 * that. Fits with Firth's penalty get the penalized ratio, under the larger one's penalty.
 * Effective degrees of freedom that differ by less than 1 give a df of 1.
 *
 * It fails unless both fits reached their optimum, their responses and weights agree row by row,
 * and every linear predictor of the smaller, with its offset, is one of the larger. Built-in
 * families must have the same name, link and given parameters, except that Poisson is nested in a
 * negative binomial whose theta is estimated. Where either family is custom, the larger one's must
 * give the smaller fit's rows the scores that they had. */
PIRLS_API pirls_status pirls_fit_compare_nested(pirls_context *context, const pirls_fitted *smaller,
                                                const pirls_fitted *larger,
                                                const pirls_family *family, pirls_backend backend,
                                                double *statistic, double *df, pirls_error *error);

/* The same test where the rows are not at hand, as for saved fits. The caller answers for the
 * columns being nested. It fails for Firth's penalty, and if the fits' sums show other rows,
 * responses, weights or offsets. */
PIRLS_API pirls_status pirls_fit_compare(const pirls_fit *smaller, const pirls_fit *larger,
                                         double *statistic, double *df, pirls_error *error);

/* ---- Absorbed effects ------------------------------------------------------------------------
 * An absorbed factor gives each of its levels an effect, and the design no columns. The fit is that
 * of the same model with indicators, placed before the columns, so a column that they explain is
 * aliased, as an intercept always is. The rank and the edf count the effects.
 *
 * Such a fit runs in memory, on a sorted copy of the rows, for any family with one predictor that
 * is not a callback. It takes no bounds and no start. The effects have no covariance, so there
 * are no leverages and no standard errors of predictions. Batches and parts may have one absorbed
 * factor and no slopes. Paths, many models and pirls_fit_compare_nested refuse the design. */

/* The factor's `reference` must be -1. For an interaction, number the combinations that occur. In a
 * prediction, levels past those that were fitted are new, and their rows are not determined. */
PIRLS_API pirls_status pirls_data_add_absorbed(pirls_data *data, const pirls_factor *factor,
                                               pirls_error *error);

/* Gives each level its own slope in `values`, which are in host memory. In the results that counts
 * as one more factor. The design needs a factor without slopes too, which need not be this one.
 * Give the same `codes` for all the terms of one factor, so that they are solved for together. */
PIRLS_API pirls_status pirls_data_add_absorbed_slope(pirls_data *data, const pirls_factor *factor,
                                                     pirls_array values, pirls_error *error);

typedef struct pirls_absorption {
    int64_t factors;
    int64_t rank;       /* of the indicators, and of their products with any slopes' values */
    int64_t components; /* of the levels, as the rows that are not separated connect them */
    int64_t singletons; /* rows that are alone in some level, once earlier singletons are gone */
    int64_t kept_rows;  /* of positive weight, and neither separated nor singletons */
    /* What fixest multiplies the covariance by: (n - 1) / (n - K) as in PIRLS_ADJUST_FULL, or 1 if
     * the dispersion is estimated. */
    double small_sample;
} pirls_absorption;

/* NULL for a fit without absorbed effects. */
PIRLS_API const pirls_absorption *pirls_fit_absorption(const pirls_fit *fit);

/* The effect of each level, or NULL if there is no such factor. In each component, the first level
 * of every factor but the first has the effect 0, slopes apart. If the rank leaves more than that
 * open, these are one of the solutions. An effect is infinite if separation sends it there, and NaN
 * if its level has no rows that determine it. */
PIRLS_API const double *pirls_fit_effects(const pirls_fit *fit, int64_t factor, int64_t *count);

/* ---- Random effects --------------------------------------------------------------------------
 * A random term gives each level of a factor an effect, and the design no columns. The effects are
 * independent and normal, with a standard deviation for each term. A fit maximizes Laplace's
 * approximation to the likelihood over those, the coefficients, and any theta or dispersion. A
 * Gaussian model with the identity link has REML instead, as has any model with smooths.
 *
 * It takes a family with one predictor that is not a callback, and is built in if it has a
 * dispersion. It takes no absorbed effects, fixed penalty or bounds. The covariance is that of the
 * coefficients, the deviance is at the effects' modes, and the edf count the effects.
 *
 * Predictions include the effects if the design has the fit's terms, and are for the population if
 * it has none. Only the latter have standard errors. There are no leverages or sandwiches. */

/* The effects multiply the host array `slope`, or are intercepts if that is absent. The factor's
 * `reference` must be -1, and terms of one factor should share its codes. For nested factors,
 * number the combinations that occur. In a prediction, levels past those that were fitted are new,
 * and have the effect 0. */
PIRLS_API pirls_status pirls_data_add_random(pirls_data *data, const pirls_factor *factor,
                                             pirls_array slope, pirls_error *error);

typedef struct pirls_random_term {
    int64_t levels;
    int64_t observed; /* levels that have rows of positive weight */
    double sd;        /* which may be 0 */
    double se_log_sd; /* NaN if that is 0, or is not determined */
    double edf;
} pirls_random_term;

typedef struct pirls_mixture {
    int64_t terms;
    int64_t restricted;  /* the log-likelihood is that of REML */
    double se_log_sigma; /* of the root of the dispersion; NaN unless that is estimated */
    pirls_random_term term[PIRLS_MAX_RANDOM];
} pirls_mixture;

/* NULL for a fit without random effects. */
PIRLS_API const pirls_mixture *pirls_fit_mixture(const pirls_fit *fit);

/* The conditional mode of each level's effect, and its standard deviation given the data and the
 * other estimates. NULL if there is no such term. */
PIRLS_API const double *pirls_fit_modes(const pirls_fit *fit, int64_t term);
PIRLS_API const double *pirls_fit_modes_se(const pirls_fit *fit, int64_t term);

/* The two ends of Wald's interval for a term's standard deviation, or with -1 for the root of the
 * dispersion. `reach` is in standard errors. The scale is log(1 + variance / that of a level's own
 * estimate), so the lower end may be 0. An end that is not known is NaN. */
PIRLS_API void pirls_fit_sd_interval(const pirls_fit *fit, int64_t term, double reach,
                                     double *ends);

/* As pirls_fit_predict_marked, for a design with the fit's random terms. The standard errors count
 * the uncertainty of the effects too, and a new level's whole variance. The effects' covariance is
 * found again from the rows that were fitted, on the CPU. */
PIRLS_API pirls_status pirls_fit_predict_random(pirls_context *context, const pirls_fitted *fitted,
                                                const pirls_data *data, const pirls_family *family,
                                                pirls_array offset, pirls_scale scale,
                                                double *values, double *se, uint8_t *undetermined,
                                                pirls_error *error);

/* ---- Several predictors ----------------------------------------------------------------------
 * A likelihood with several predictors, or with columns of its own, is fitted to a joined design by
 * the calls above and below. Its "columns" are the coefficients of the first predictor, then those
 * of the second, and so on, which is also how penalties, smooths, bounds and starts count them.
 * The thresholds of an ordinal model come last, and take no penalty or bounds.
 *
 * The deviance is -2 times the log-likelihood, the dispersion is 1, and the covariance is the
 * inverse of the observed information. The null model keeps only the predictors' constants.
 * pirls_fit_predict gives the mean, or on the link scale the first predictor. Where the response is
 * a class it gives their probabilities, rows by classes and column-major, and so their `se`.
 * pirls_fit_diagnose has response and Pearson residuals, if the family has a mean and a variance.
 * Sandwiches are HC0, HC1 or clustered. Firth's penalty, Fisher curvature, `trials`, leverage and
 * pirls_fit_many are refused. */

/* 1 if the family is fitted to a joined design. */
PIRLS_API int pirls_family_needs_join(const pirls_family *family);

typedef struct pirls_predictor {
    /* NULL for an estimated constant, and for thresholds. An ordinal mu has no intercept, so for it
     * NULL means no columns. One without columns leaves the predictor at its offset. */
    const pirls_data *design;
    pirls_array offset; /* absent for the first predictor, which takes that of the response */
} pirls_predictor;

/* Joins one of `predictors` for each of the family's, and one of `columns` for each of its columns.
 * For a prediction those that the mean does not read may be absent, or `columns` NULL. The designs
 * and arrays are borrowed, unchanged, for the life of the result. A design may be given more than
 * once, and blocks on the same arrays are read and uploaded once, whichever designs have them. */
PIRLS_API pirls_status pirls_data_join(const pirls_family *family, int64_t rows,
                                       const pirls_predictor *predictors,
                                       const pirls_array *columns, pirls_data **data,
                                       pirls_error *error);

/* The predictor that a coefficient belongs to; 0 in a fit to a design that was not joined. */
PIRLS_API int64_t pirls_fit_predictor(const pirls_fit *fit, int64_t column);
/* 1 if the predictor goes to infinity in some rows, or was on its way when the fit gave up. The
 * outcome is PIRLS_BOUNDARY if only constants go there, and else PIRLS_SEPARATION. Coefficients
 * that the limit leaves undetermined are infinite, or else have no standard error. No rows are
 * flagged, and the advice names the predictors. */
PIRLS_API int pirls_fit_diverges(const pirls_fit *fit, int64_t predictor);

/* As pirls_fit_predict_marked for one predictor, or on the response scale for the parameter that it
 * stands for. `undetermined` may be NULL. `offset` is still that of the first predictor. */
PIRLS_API pirls_status pirls_fit_predict_parameter(
    pirls_context *context, const pirls_fit *fit, const pirls_data *data,
    const pirls_family *family, pirls_backend backend, pirls_array offset, int64_t predictor,
    pirls_scale scale, double *values, double *se, uint8_t *undetermined, pirls_error *error);

/* For a built-in likelihood on a joined design: residuals that are standard normal if the model is
 * right. A discrete or censored row draws from `seed` and its number. */
PIRLS_API pirls_status pirls_fit_quantile_residuals(pirls_context *context, const pirls_fit *fit,
                                                    const pirls_data *data,
                                                    const pirls_family *family,
                                                    pirls_backend backend,
                                                    const pirls_response *response, uint64_t seed,
                                                    double *values, pirls_error *error);

/* For a joined design: each row's weighted term of the log-likelihood, and its derivatives by the
 * coefficients, rows by columns and column-major. Either may be NULL. */
PIRLS_API pirls_status pirls_fit_scores(pirls_context *context, const pirls_fit *fit,
                                        const pirls_data *data, const pirls_family *family,
                                        pirls_backend backend, const pirls_response *response,
                                        double *logliks, double *scores, pirls_error *error);

/* ---- Tests, intervals and margins ------------------------------------------------------------
 * A `covariance` here stands in for the model's. It is host doubles, or absent for the model's own.
 * It may hold anything for a coefficient that is aliased or held at a bound. */

/* As the AIC, with log(observations) in place of 2. */
PIRLS_API double pirls_fit_bic(const pirls_fit *fit);

/* Linear combinations of some coefficients. Set `size`; zero is the default of the other fields. */
typedef struct pirls_combinations {
    size_t size;
    const int64_t *columns; /* all different, or NULL for all */
    int64_t column_count;
    /* Host doubles: a multiple of each of those columns, for one combination after another. If it
     * is absent, each column is a combination. */
    pirls_array matrix;
    pirls_array covariance; /* of those columns */
} pirls_combinations;

/* Their values and standard errors, which are NaN for one that the data do not determine. */
PIRLS_API pirls_status pirls_fit_combine(const pirls_fit *fit,
                                         const pirls_combinations *combinations, double *values,
                                         double *se, pirls_error *error);

/* The Wald test that they equal the host doubles `values`, or 0 if those are absent. `statistic` is
 * chi-squared on `df`, or F once divided by that. A combination that follows from earlier ones does
 * not count, and without a matrix nor does an aliased column. It fails if the data do not determine
 * them, or their covariance is singular or indefinite. */
PIRLS_API pirls_status pirls_fit_wald(const pirls_fit *fit, const pirls_combinations *combinations,
                                      pirls_array values, double *statistic, double *df,
                                      pirls_error *error);

/* As pirls_fit_predict_parameter, or for a `predictor` of -1 as pirls_fit_predict_marked, with the
 * errors from a covariance of all the columns. */
PIRLS_API pirls_status pirls_fit_predict_with(pirls_context *context, const pirls_fit *fit,
                                              const pirls_data *data, const pirls_family *family,
                                              pirls_backend backend, pirls_array offset,
                                              int64_t predictor, pirls_scale scale,
                                              pirls_array covariance, double *values, double *se,
                                              uint8_t *undetermined, pirls_error *error);

/* The weighted sum of those predictions over host rows, or one for each class, and after one
 * another the derivatives of each by the coefficients. `response.y` is not read. Marginal effects
 * are differences of such sums, and pirls_fit_combine of their derivatives gives their errors.
 *
 * A sum of means is NaN if a row of positive weight is undetermined. A sum of linear predictors
 * takes the finite stand-ins, and leaves out absorbed effects; with those, no other is defined. */
PIRLS_API pirls_status pirls_fit_total(pirls_context *context, const pirls_fitted *rows,
                                       const pirls_family *family, int64_t predictor,
                                       pirls_scale scale, double *totals, double *gradients,
                                       pirls_error *error);

/* Each row's weighted deviance, for any rows. It is NaN if the row's mean is undetermined, and
 * infinite if that is invalid or rules out the response. */
PIRLS_API pirls_status pirls_fit_deviances(pirls_context *context, const pirls_fitted *rows,
                                           const pirls_family *family, pirls_backend backend,
                                           double *deviances, pirls_error *error);
/* The same from host predictions, such as a path's: linear predictors with their offset, or the
 * probabilities of classes as pirls_fit_predict gives them. `response.offset` is not read. */
PIRLS_API pirls_status pirls_family_deviances(pirls_context *context, const pirls_family *family,
                                              const pirls_response *response,
                                              const double *predictions, double *deviances,
                                              pirls_error *error);

/* Fits the same rows and family with these options, as pirls_fit_from_source might. */
typedef pirls_status (*pirls_refit_fn)(const pirls_options *options, pirls_fit **fit, void *user,
                                       pirls_error *error);

/* How to make a fit again with some coefficients held. Selected multipliers stay as they are, and a
 * theta that `family` leaves open is estimated each time. The calls first check that this gives the
 * fit itself. Set `size`; zero is the default of the other fields. */
typedef struct pirls_refit {
    size_t size;
    pirls_fitted fitted;
    const pirls_family *family;
    const pirls_options *options; /* as they were */
    pirls_refit_fn call;          /* optional: in place of the family, data and response */
    void *user;
} pirls_refit;

/* A fit with a set of coefficients at 0. The test is that of pirls_fit_compare_nested, but that
 * `statistic` is never negative. It is NaN if the smaller fit did not reach its optimum. */
typedef struct pirls_dropped {
    double df; /* the fall in the effective degrees of freedom, or 0 */
    double deviance, aic;
    double statistic, df_test; /* the latter is at least 1, unless `df` is 0 */
} pirls_dropped;

/* Drops `count` sets in turn. Set k is the `columns` from starts[k] up to starts[k + 1]. */
PIRLS_API pirls_status pirls_fit_drop(pirls_context *context, const pirls_refit *refit,
                                      const int64_t *starts, const int64_t *columns, int64_t count,
                                      pirls_dropped *dropped, pirls_error *error);

/* For each of `count` pairs of a column and a z, the value of the coefficient at which z is the
 * signed root of the rise in the objective over the dispersion. Normal or t quantiles give the
 * limits of profile intervals. One that is never reached is the coefficient's bound, or infinite.
 * It is NaN for an aliased column or a threshold, and where a fit did not reach its optimum.
 * Unless NULL, `coef` gets all the coefficients at one limit after another. */
PIRLS_API pirls_status pirls_fit_profile(pirls_context *context, const pirls_refit *refit,
                                         const int64_t *columns, const double *z, int64_t count,
                                         double *limits, double *coef, pirls_error *error);

/* Writes a design in host memory as a matrix, column-major. */
PIRLS_API pirls_status pirls_data_write(const pirls_data *data, double *matrix, pirls_error *error);
/* The same as the `count` entries that are not zero, in no order. If `values` is NULL they are only
 * counted. */
PIRLS_API pirls_status pirls_data_entries(const pirls_data *data, int64_t *count, int64_t *rows,
                                          int64_t *columns, double *values, pirls_error *error);

/* ---- Elastic-net paths -----------------------------------------------------------------------
 * At each lambda, with D the deviance, w the prior weights and f the penalty factors, minimizes
 *
 *   D / (2 sum(w)) + lambda sum_j f_j (l1_ratio |beta_j| + (1 - l1_ratio) beta_j^2 / 2). */

/* Start from PIRLS_PATH_OPTIONS_INIT. Arrays are host doubles, apart from `folds`. */
typedef struct pirls_path_options {
    size_t size;
    double l1_ratio; /* from 0 to 1 */
    pirls_backend backend;
    /* Scales each penalized column by its weighted standard deviation, for the penalty alone. */
    int standardize;
    /* In any order. If absent, `lambda_count` (100) of them fall geometrically from the least that
     * zeroes every penalized coefficient to `lambda_min_ratio` of that (1e-4, or 1e-2 with more
     * columns than rows), ending early if the fit saturates. */
    pirls_array lambdas;
    int64_t lambda_count;
    double lambda_min_ratio;
    pirls_array penalty_factor; /* used as given; absent: 0 for the first constant column, else 1 */
    pirls_array lower, upper;
    int64_t max_iterations; /* at each lambda: 200 */
    double tolerance;       /* on the optimality conditions, relative; 0 for the default */
    /* Cross-validation: a host integer from 0 up for each row, or else `fold_count` folds of equal
     * size dealt at random from `seed`. With neither there is none. */
    pirls_array folds;
    int64_t fold_count;
    uint64_t seed;
    pirls_progress_fn progress;
    void *user;
} pirls_path_options;

#ifdef __cplusplus
#define PIRLS_PATH_OPTIONS_INIT                                                                    \
    { sizeof(pirls_path_options), 1 }
#else
#define PIRLS_PATH_OPTIONS_INIT                                                                    \
    { .size = sizeof(pirls_path_options), .l1_ratio = 1 }
#endif

/* A finished path. It refers to no other handle. Arrays have one value a lambda unless they say. */
typedef struct pirls_path pirls_path;

PIRLS_API pirls_status pirls_path_create(pirls_context *context, const pirls_data *data,
                                         const pirls_family *family, const pirls_response *response,
                                         const pirls_path_options *options, pirls_path **path,
                                         pirls_error *error);
PIRLS_API void pirls_path_destroy(pirls_path *path);

PIRLS_API int64_t pirls_path_count(const pirls_path *path);
PIRLS_API const double *pirls_path_lambdas(const pirls_path *path);
/* The coefficients of the first lambda, then those of the second, and so on. */
PIRLS_API const double *pirls_path_coef(const pirls_path *path);
PIRLS_API const double *pirls_path_deviance(const pirls_path *path);
PIRLS_API const double *pirls_path_objective(const pirls_path *path);
PIRLS_API const int64_t *pirls_path_nonzero(const pirls_path *path);
PIRLS_API pirls_outcome pirls_path_outcome(const pirls_path *path, int64_t index);
/* If columns without a penalty are aliased at that lambda, the doubles from which
 * pirls_data_predict_limits tells the means that they leave undetermined. Otherwise NULL. */
PIRLS_API const double *pirls_path_limits(const pirls_path *path, int64_t index, int64_t *length);
PIRLS_API double pirls_path_null_deviance(const pirls_path *path);
/* The held-out deviance per unit of weight, and its standard error over the folds. NULL without
 * cross-validation. */
PIRLS_API const double *pirls_path_cv_deviance(const pirls_path *path);
PIRLS_API const double *pirls_path_cv_se(const pirls_path *path);
/* The index of the largest lambda within `errors` standard errors of the least held-out deviance,
 * or -1 without cross-validation. */
PIRLS_API int64_t pirls_path_cv_choice(const pirls_path *path, double errors);
PIRLS_API pirls_backend pirls_path_backend(const pirls_path *path);
PIRLS_API int64_t pirls_path_passes(const pirls_path *path, pirls_pass_kind kind);

/* ---- Many models on one design --------------------------------------------------------------- */

/* Start from PIRLS_MANY_OPTIONS_INIT. Fields named as in pirls_options mean the same. */
typedef struct pirls_many_options {
    size_t size;
    pirls_backend backend;
    pirls_curvature curvature;
    pirls_layout layout; /* of the arrays that have a column for each model */
    int64_t max_iterations;
    double tolerance;
    pirls_array penalty;
    /* Host doubles in place of the family's parameters: all of the first model's, then the
     * second's, and so on. A NaN theta is estimated. */
    pirls_array params;
    pirls_progress_fn progress; /* `iterations` counts the models that are done */
    void *user;
} pirls_many_options;

#ifdef __cplusplus
#define PIRLS_MANY_OPTIONS_INIT                                                                    \
    { sizeof(pirls_many_options) }
#else
#define PIRLS_MANY_OPTIONS_INIT                                                                    \
    { .size = sizeof(pirls_many_options) }
#endif

/* Finished fits. It refers to no other handle. Arrays have one value a model unless they say. */
typedef struct pirls_many pirls_many;

/* Fits one model to each column of `y`, a matrix of rows by `models`. Weights and offsets are such
 * matrices too, or have one value a row for all the models. Each result equals that of
 * pirls_fit_create, except that a model with no valid start is NaN and stalled, not an error. An
 * error about a response or a parameter gives its model as the column. */
PIRLS_API pirls_status pirls_fit_many(pirls_context *context, const pirls_data *data,
                                      const pirls_family *family, const pirls_response *response,
                                      int64_t models, const pirls_many_options *options,
                                      pirls_many **many, pirls_error *error);
PIRLS_API void pirls_many_destroy(pirls_many *many);

PIRLS_API int64_t pirls_many_count(const pirls_many *many);
/* All of the first model's, then the second's, and so on. */
PIRLS_API const double *pirls_many_coef(const pirls_many *many);
PIRLS_API const double *pirls_many_se(const pirls_many *many);
PIRLS_API const double *pirls_many_deviance(const pirls_many *many);
PIRLS_API const double *pirls_many_dispersion(const pirls_many *many);
PIRLS_API const double *pirls_many_theta(const pirls_many *many);
PIRLS_API const double *pirls_many_df_test(const pirls_many *many);
PIRLS_API pirls_outcome pirls_many_outcome(const pirls_many *many, int64_t index);
PIRLS_API pirls_backend pirls_many_backend(const pirls_many *many);

/* For a model with an aliased or infinite coefficient, the doubles that its predictions need, which
 * may be stored. NULL for any other, whose coefficients serve in pirls_data_predict. */
PIRLS_API const double *pirls_many_limits(const pirls_many *many, int64_t index, int64_t *length);
/* As pirls_fit_predict_marked from such doubles, or as pirls_fit_predict if `undetermined` is NULL.
 */
PIRLS_API pirls_status pirls_data_predict_limits(pirls_context *context, const pirls_data *data,
                                                 const pirls_family *family, pirls_backend backend,
                                                 pirls_array limits, pirls_array offset,
                                                 pirls_scale scale, double *values,
                                                 uint8_t *undetermined, pirls_error *error);

/* ---- Rows that are not all here --------------------------------------------------------------
 * Both fits equal pirls_fit_create on all the rows in order, and refuse `firth` and `trials`. They
 * keep nothing by row but the flagged ones. Errors and flagged rows count from the first row of
 * all.
 *
 * Their callbacks run on the fitting thread and may use the fit's context. Each pass calls with
 * `index` 0, 1, 2 and so on. What a call hands over must last until the next one, or until the fit
 * returns. To fail the fit, return PIRLS_ERROR_SOURCE, or the status of a pirls call that has
 * filled `error`; a row in that counts from the top of the batch or part. */

/* Some consecutive rows. Every batch has the same columns, and so the same levels of a factor. */
typedef struct pirls_batch {
    const pirls_data *data;
    pirls_response response;
    int empty;            /* there is no `data` because this batch has no rows */
    pirls_array clusters; /* read only for a clustered sandwich */
} pirls_batch;

/* Fills `batch`, which starts all zero, or leaves it so after the last. Index 0 rewinds. */
typedef pirls_status (*pirls_source_fn)(int64_t index, pirls_batch *batch, void *user,
                                        pirls_error *error);

/* Fits rows that are read anew in each pass, one batch at a time. It is an error if the batches, or
 * any value of theirs in host memory, differ from those of the first pass. */
PIRLS_API pirls_status pirls_fit_from_source(pirls_context *context, pirls_source_fn source,
                                             void *user, const pirls_family *family,
                                             const pirls_options *options, pirls_fit **fit,
                                             pirls_error *error);

/* A request or a reply: opaque bytes, for the same release of pirls on the same byte order. */
typedef struct pirls_message {
    const void *bytes;
    int64_t length;
} pirls_message;

/* Sets `reply` to what pirls_part_serve gives for `request` on part `index`. A pass has one request
 * for all the parts, so send it to them all at index 0 and let them work at once. A fit that fails
 * may not ask for the remaining replies. */
typedef pirls_status (*pirls_exchange_fn)(int64_t index, pirls_message request,
                                          pirls_message *reply, void *user, pirls_error *error);

/* Fits rows that `count` parts hold, in this process or in others. Replies are added up in the
 * order of the parts. Each part has its own backend, so that of `options` is not used. */
PIRLS_API pirls_status pirls_fit_from_parts(pirls_context *context, int64_t count,
                                            pirls_exchange_fn exchange, void *user,
                                            const pirls_family *family,
                                            const pirls_options *options, pirls_fit **fit,
                                            pirls_error *error);

/* One worker's share of the rows. A request is complete in itself, so a part that is lost can be
 * made again from the same rows, even in the middle of a fit. */
typedef struct pirls_part pirls_part;

/* The handles and the response's arrays are borrowed for the part's life. `data` is NULL for a part
 * without rows. `family` is made as the fit's is, whose parameters come with each request. */
PIRLS_API pirls_status pirls_part_create(pirls_context *context, const pirls_data *data,
                                         const pirls_family *family, const pirls_response *response,
                                         pirls_backend backend, pirls_part **part,
                                         pirls_error *error);
PIRLS_API void pirls_part_destroy(pirls_part *part);

/* The reply lasts until the part's next one. This fails only if `request` is not one, or there is
 * no memory for a reply: any other failure travels in the reply, and fails the fit. */
PIRLS_API pirls_status pirls_part_serve(pirls_part *part, pirls_message request,
                                        pirls_message *reply, pirls_error *error);

/* Gives the part its rows' clusters, which it borrows, for a clustered sandwich. */
PIRLS_API void pirls_part_set_clusters(pirls_part *part, pirls_array clusters);

/* These equal pirls_fit_sandwich_with on all the rows, and call back as the two fits do. Clusters
 * come with each batch or part, not in `options`, as host integers from 0 up to below the number of
 * all the rows. A cluster may span any of them. Most sandwiches take one pass; ill-conditioned
 * columns take a few, as do clusters that, times the columns, are many millions. */
PIRLS_API pirls_status pirls_fit_sandwich_from_source(pirls_context *context, const pirls_fit *fit,
                                                      pirls_source_fn source, void *user,
                                                      const pirls_family *family,
                                                      pirls_backend backend,
                                                      const pirls_sandwich_options *options,
                                                      double *covariance, pirls_error *error);
PIRLS_API pirls_status pirls_fit_sandwich_from_parts(pirls_context *context, const pirls_fit *fit,
                                                     int64_t count, pirls_exchange_fn exchange,
                                                     void *user, const pirls_family *family,
                                                     const pirls_sandwich_options *options,
                                                     double *covariance, pirls_error *error);

/* ---- Tail probabilities ----------------------------------------------------------------------
 * These two use GSL, which is under the GPL, and are absent from a build `--without-gsl`. Outputs
 * have one value a column, NaN where there is no standard error. */

/* coef / se, and its two-sided p-value on pirls_fit_df_test. */
PIRLS_API void pirls_fit_test(const pirls_fit *fit, double *statistic, double *p_value);
/* Wald intervals at a `level` such as 0.95. */
PIRLS_API pirls_status pirls_fit_intervals(const pirls_fit *fit, double level, double *lower,
                                           double *upper, pirls_error *error);

#ifdef __cplusplus
}
#endif

#endif
