# The parts of pirls.h that the binding uses. Enumerations cross into Python as integers.
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t


cdef extern from "pirls.h" nogil:
    ctypedef int pirls_status
    ctypedef int pirls_backend
    ctypedef int pirls_curvature
    ctypedef int pirls_layout
    ctypedef int pirls_null_model
    ctypedef int pirls_pass_kind
    ctypedef int pirls_scale
    ctypedef int pirls_diagnostic

    enum: PIRLS_ERROR_START, PIRLS_ERROR_SOURCE
    enum: PIRLS_MAX_WIDTH, PIRLS_MAX_COLUMNS, PIRLS_MAX_LEVELS, PIRLS_MAX_FACTORS
    enum: PIRLS_MAX_SMOOTHS

    ctypedef enum pirls_type:
        PIRLS_FLOAT64, PIRLS_FLOAT32, PIRLS_INT64, PIRLS_INT32, PIRLS_INT16, PIRLS_INT8
    ctypedef enum pirls_memory:
        PIRLS_HOST, PIRLS_DEVICE

    ctypedef struct pirls_context
    ctypedef struct pirls_data
    ctypedef struct pirls_mirror
    ctypedef struct pirls_family
    ctypedef struct pirls_report
    ctypedef struct pirls_fit
    ctypedef struct pirls_path
    ctypedef struct pirls_many

    ctypedef struct pirls_error:
        int32_t cause
        int64_t row, column
        char message[2048]

    ctypedef struct pirls_array:
        const void *values
        int64_t length
        pirls_type type
        pirls_memory memory

    ctypedef struct pirls_response:
        pirls_array y, weights, offset

    ctypedef struct pirls_predictor:
        const pirls_data *design
        pirls_array offset

    ctypedef struct pirls_fitted:
        const pirls_fit *fit
        const pirls_data *data
        pirls_response response

    ctypedef struct pirls_factor:
        pirls_array codes
        int64_t levels, reference, first_code

    ctypedef struct pirls_spec:
        size_t size
        const char *spec_id
        const pirls_family *builtin
        const char *body
        const char *mean
        const char *deviance
        const char *variance
        int64_t param_count
        const char *const *param_names
        const double *param_values
        const char *start
        const char *loglik
        int estimate_dispersion
        double eta_lower, eta_upper

    ctypedef struct pirls_likelihood_spec:
        size_t size
        const char *builtin
        const char *link
        int64_t classes
        const char *loglik
        const char *body
        int64_t predictor_count
        const char *const *predictor_names
        const char *const *predictor_links
        const double *predictor_starts
        const char *mean
        int64_t column_count
        const char *const *column_names
        int64_t param_count
        const char *const *param_names
        const double *param_values

    ctypedef struct pirls_rows:
        double *mu
        double *grad_eta
        double *w_fisher
        double *w_hessian
        double *w_solver
        double *z_f
        double *z_h
        double *dev
        uint32_t *flags

    ctypedef struct pirls_validation:
        size_t size
        const pirls_family *against
        int64_t count
        const double *eta
        const double *y
        const double *weights
        const double *columns
        pirls_backend backend

    ctypedef struct pirls_check:
        const char *name
        int verdict
        const char *field
        int64_t row
        double eta, y, weight, value, expected, discrepancy, tolerance
        const char *message

    ctypedef struct pirls_progress:
        int64_t iterations, passes
        double objective

    ctypedef int (*pirls_progress_fn)(const pirls_progress *, void *) noexcept nogil

    ctypedef struct pirls_smooth:
        pirls_array matrix
        int64_t first, columns

    ctypedef enum pirls_smooth_kind:
        pass

    ctypedef struct pirls_smooth_term:
        int64_t first, columns
        pirls_smooth_kind kind
        const double *means
        const double *constant

    ctypedef struct pirls_smooth_test:
        double edf, df, statistic, p_value

    ctypedef struct pirls_options:
        size_t size
        pirls_backend backend
        pirls_curvature curvature
        pirls_null_model null_model
        int64_t max_iterations
        double tolerance
        pirls_array start, penalty
        pirls_progress_fn progress
        void *user
        const pirls_smooth *smooths
        int64_t smooth_count
        int select, firth
        pirls_array lower, upper, trials, diagonal_penalty, penalty_columns
        double trials_term
        int64_t method, counts_selection

    ctypedef struct pirls_path_options:
        size_t size
        double l1_ratio, lambda_min_ratio, tolerance
        pirls_backend backend
        int standardize
        pirls_array lambdas, penalty_factor, lower, upper, folds
        int64_t lambda_count, max_iterations, fold_count
        uint64_t seed
        pirls_progress_fn progress
        void *user

    ctypedef struct pirls_many_options:
        size_t size
        pirls_backend backend
        pirls_curvature curvature
        pirls_layout layout
        int64_t max_iterations
        double tolerance
        pirls_array penalty, params
        pirls_progress_fn progress
        void *user

    ctypedef enum pirls_sandwich:
        pass

    enum: PIRLS_MAX_WAYS

    ctypedef struct pirls_adjusted:
        int adjustment, indefinite
        double factor, df, clusters, parameters

    enum: PIRLS_MAX_RANDOM

    ctypedef struct pirls_random_term:
        int64_t levels, observed
        double sd, se_log_sd, edf

    ctypedef struct pirls_mixture:
        int64_t terms, restricted
        double se_log_sigma
        pirls_random_term term[PIRLS_MAX_RANDOM]

    ctypedef struct pirls_absorption:
        int64_t rank, components, singletons, kept_rows
        double small_sample

    ctypedef struct pirls_clustering:
        int64_t clusters

    ctypedef struct pirls_sandwich_options:
        size_t size
        pirls_sandwich kind
        int finite
        pirls_array clusters
        const int64_t *columns
        int64_t column_count
        pirls_clustering *clustering

    ctypedef struct pirls_batch:
        const pirls_data *data
        pirls_response response
        pirls_array clusters

    ctypedef pirls_status (*pirls_source_fn)(int64_t, pirls_batch *, void *,
                                             pirls_error *) noexcept nogil

    ctypedef struct pirls_part:
        pass

    ctypedef struct pirls_message:
        const void *bytes
        int64_t length

    ctypedef pirls_status (*pirls_exchange_fn)(int64_t, pirls_message, pirls_message *, void *,
                                               pirls_error *) noexcept nogil

    const char *pirls_version()
    const char *pirls_backend_name(pirls_backend)
    const char *pirls_outcome_name(int)
    pirls_status pirls_nvrtc_set_path(const char *, pirls_error *)

    pirls_status pirls_context_create(pirls_context **, pirls_error *)
    void pirls_context_destroy(pirls_context *)
    pirls_status pirls_context_set_threads(pirls_context *, int64_t, pirls_error *)
    pirls_status pirls_context_set_devices(pirls_context *, const int64_t *, int64_t, pirls_error *)
    pirls_status pirls_context_set_device_memory(pirls_context *, int64_t, pirls_error *)
    pirls_status pirls_context_set_cache(pirls_context *, const char *, pirls_error *)
    pirls_status pirls_context_probe(pirls_context *, pirls_backend, pirls_error *)

    pirls_status pirls_array_download(pirls_array, void *, pirls_error *)
    pirls_status pirls_mirror_create(pirls_context *, pirls_array, pirls_mirror **, pirls_error *)
    void pirls_mirror_destroy(pirls_mirror *)
    pirls_status pirls_context_set_mirrors(pirls_context *, const pirls_mirror **, int64_t,
                                           pirls_error *)

    pirls_status pirls_data_create(int64_t, pirls_data **, pirls_error *)
    void pirls_data_destroy(pirls_data *)
    pirls_status pirls_data_add_intercept(pirls_data *, pirls_error *)
    pirls_status pirls_data_add_matrix(pirls_data *, pirls_array, int64_t, pirls_layout, int64_t,
                                       pirls_error *)
    pirls_status pirls_data_add_column(pirls_data *, pirls_array, double, pirls_error *)
    pirls_status pirls_data_add_contrasts(pirls_data *, const pirls_factor *, const pirls_array *,
                                          int64_t, pirls_array, double, pirls_error *)
    pirls_status pirls_data_add_absorbed_slope(
        pirls_data *, const pirls_factor *, pirls_array, pirls_error *)
    pirls_status pirls_data_add_sparse(pirls_data *, pirls_array, pirls_array, pirls_array, int64_t,
                                       pirls_layout, pirls_error *)
    int64_t pirls_data_rows(const pirls_data *)
    int64_t pirls_data_columns(const pirls_data *)
    pirls_status pirls_data_predict(pirls_context *, const pirls_data *, const pirls_family *,
                                    pirls_backend, pirls_array, pirls_array, pirls_scale, double *,
                                    pirls_error *)
    pirls_status pirls_data_predict_limits(pirls_context *, const pirls_data *,
                                           const pirls_family *, pirls_backend, pirls_array,
                                           pirls_array, pirls_scale, double *, uint8_t *,
                                           pirls_error *)
    pirls_status pirls_data_constants(pirls_context *, const pirls_data *, double *, pirls_error *)
    pirls_status pirls_data_upload(pirls_context *, const pirls_data *, pirls_error *)

    pirls_status pirls_family_create(const char *, const char *, pirls_family **, pirls_error *)
    pirls_status pirls_family_create_custom(const pirls_spec *, pirls_family **, pirls_error *)
    pirls_status pirls_family_create_likelihood(const pirls_likelihood_spec *, pirls_family **,
                                                pirls_error *)
    int64_t pirls_family_predictor_count(const pirls_family *)
    const char *pirls_family_predictor_name(const pirls_family *, int64_t)
    const char *pirls_family_predictor_link(const pirls_family *, int64_t)
    int64_t pirls_family_column_count(const pirls_family *)
    const char *pirls_family_column_name(const pirls_family *, int64_t)
    int pirls_family_column_takes_gaps(const pirls_family *, int64_t)
    int64_t pirls_family_classes(const pirls_family *)
    int64_t pirls_family_eta_count(const pirls_family *)
    pirls_status pirls_family_terms(pirls_context *, const pirls_family *, pirls_backend, int64_t,
                                    const double *, const double *, const double *, const double *,
                                    double *, double *, double *, pirls_error *)
    void pirls_family_destroy(pirls_family *)
    pirls_status pirls_family_set_param(pirls_family *, const char *, double, pirls_error *)
    int64_t pirls_family_param_count(const pirls_family *)
    const char *pirls_family_param_name(const pirls_family *, int64_t)
    double pirls_family_param_value(const pirls_family *, int64_t)
    const char *pirls_family_name(const pirls_family *)
    const char *pirls_family_link(const pirls_family *)
    const char *pirls_family_spec_id(const pirls_family *)
    const char *pirls_family_body(const pirls_family *)
    const char *pirls_family_kernel_name(const pirls_family *)
    const char *pirls_family_source(const pirls_family *, pirls_curvature)
    void pirls_family_mean_range(const pirls_family *, double *, double *)
    int pirls_family_takes_trials(const pirls_family *)
    pirls_status pirls_trials_from_counts(int64_t, const double *, const double *, const double *,
                                          double *, double *, double *, pirls_error *)
    pirls_status pirls_trials_term(const pirls_family *, int64_t, const double *, const double *,
                                   const double *, double *, pirls_error *)
    pirls_status pirls_family_rows(pirls_context *, const pirls_family *, pirls_backend,
                                   pirls_curvature, int64_t, const double *, const double *,
                                   const double *, const pirls_rows *, pirls_error *)
    pirls_status pirls_family_validate(pirls_context *, const pirls_family *,
                                       const pirls_validation *, pirls_report **, pirls_error *)

    void pirls_report_destroy(pirls_report *)
    int pirls_report_ok(const pirls_report *)
    int64_t pirls_report_count(const pirls_report *)
    const pirls_check *pirls_report_check(const pirls_report *, int64_t)
    const char *pirls_report_text(const pirls_report *)

    pirls_status pirls_fit_create(pirls_context *, const pirls_data *, const pirls_family *,
                                  const pirls_response *, const pirls_options *, pirls_fit **,
                                  pirls_error *)
    pirls_status pirls_fit_from_source(pirls_context *, pirls_source_fn, void *, const pirls_family *,
                                  const pirls_options *, pirls_fit **, pirls_error *)
    pirls_status pirls_fit_from_parts(pirls_context *, int64_t, pirls_exchange_fn, void *,
                                 const pirls_family *, const pirls_options *, pirls_fit **,
                                 pirls_error *)
    pirls_status pirls_part_create(pirls_context *, const pirls_data *, const pirls_family *,
                                   const pirls_response *, int, pirls_part **, pirls_error *)
    void pirls_part_destroy(pirls_part *)
    void pirls_part_set_clusters(pirls_part *, pirls_array)
    pirls_status pirls_part_serve(pirls_part *, pirls_message, pirls_message *, pirls_error *)
    void pirls_fit_destroy(pirls_fit *)
    int pirls_fit_outcome(const pirls_fit *)
    const char *pirls_fit_advice(const pirls_fit *)
    const int64_t *pirls_fit_flagged_rows(const pirls_fit *, int64_t *)
    int64_t pirls_fit_columns(const pirls_fit *)
    const double *pirls_fit_coef(const pirls_fit *)
    const double *pirls_fit_se(const pirls_fit *)
    double pirls_fit_pearson_dispersion(const pirls_fit *)
    int64_t pirls_fit_eliminated(const pirls_fit *, int64_t *)
    pirls_status pirls_fit_covariance_of(const pirls_fit *, int, const int64_t *, int64_t, double *,
                                         pirls_error *)
    pirls_curvature pirls_fit_covariance_curvature(const pirls_fit *)
    double pirls_fit_deviance(const pirls_fit *)
    double pirls_fit_objective(const pirls_fit *)
    double pirls_fit_null_deviance(const pirls_fit *)
    double pirls_fit_dispersion(const pirls_fit *)
    double pirls_fit_loglik(const pirls_fit *)
    double pirls_fit_aic(const pirls_fit *)
    double pirls_fit_df_loglik(const pirls_fit *)
    double pirls_fit_theta(const pirls_fit *)
    double pirls_fit_theta_se(const pirls_fit *)
    const double *pirls_fit_smoothing(const pirls_fit *, int64_t *)
    double pirls_fit_criterion(const pirls_fit *)
    const double *pirls_fit_column_edf(const pirls_fit *)
    pirls_status pirls_fit_test_smooths(const pirls_fit *, const pirls_smooth_term *, int64_t,
                                        pirls_smooth_test *, pirls_error *)
    int pirls_fit_at_bound(const pirls_fit *, int64_t)
    int pirls_fit_tied(const pirls_fit *, int64_t)
    int64_t pirls_fit_observations(const pirls_fit *)
    int64_t pirls_fit_rank(const pirls_fit *)
    double pirls_fit_edf(const pirls_fit *)
    double pirls_fit_df_residual(const pirls_fit *)
    double pirls_fit_df_null(const pirls_fit *)
    double pirls_fit_df_test(const pirls_fit *)
    pirls_backend pirls_fit_backend(const pirls_fit *)
    const char *pirls_fit_backend_reason(const pirls_fit *)
    int64_t pirls_fit_iterations(const pirls_fit *)
    int64_t pirls_fit_passes(const pirls_fit *, pirls_pass_kind)
    double pirls_fit_pass_seconds(const pirls_fit *, pirls_pass_kind)
    int64_t pirls_fit_save(const pirls_fit *, void *, int64_t)
    pirls_status pirls_fit_load(const void *, int64_t, pirls_fit **, pirls_error *)
    pirls_status pirls_fit_check_rows(pirls_context *, const pirls_fit *, const pirls_data *,
                                      const pirls_family *, pirls_backend, const pirls_response *,
                                      pirls_error *)
    pirls_status pirls_fit_compare_nested(pirls_context *, const pirls_fitted *,
                                          const pirls_fitted *, const pirls_family *, pirls_backend,
                                          double *, double *, pirls_error *)
    pirls_status pirls_fit_diagnose(pirls_context *, const pirls_fit *, const pirls_data *,
                                    const pirls_family *, pirls_backend, const pirls_response *,
                                    pirls_diagnostic, double *, pirls_error *)
    pirls_status pirls_fit_compare(const pirls_fit *, const pirls_fit *, double *, double *,
                                   pirls_error *)
    pirls_status pirls_data_add_random(pirls_data *, const pirls_factor *, pirls_array,
                                       pirls_error *)
    const pirls_mixture *pirls_fit_mixture(const pirls_fit *)
    const double *pirls_fit_modes(const pirls_fit *, int64_t)
    const double *pirls_fit_modes_se(const pirls_fit *, int64_t)
    void pirls_fit_sd_interval(const pirls_fit *, int64_t, double, double *)
    pirls_status pirls_fit_predict_random(pirls_context *, const pirls_fitted *, const pirls_data *,
                                          const pirls_family *, pirls_array, pirls_scale, double *,
                                          double *, uint8_t *, pirls_error *)
    pirls_status pirls_fit_sandwich_combine(
        const pirls_fit *, pirls_sandwich, int64_t, int64_t, const double *,
        const pirls_clustering *, int, double *, pirls_adjusted *, pirls_error *)
    const pirls_absorption *pirls_fit_absorption(const pirls_fit *)
    const double *pirls_fit_effects(const pirls_fit *, int64_t, int64_t *)
    pirls_status pirls_fit_sandwich_ways(pirls_context *, const pirls_fitted *,
                                         const pirls_family *, pirls_backend,
                                         const pirls_sandwich_options *, const pirls_array *,
                                         int64_t, int, double *, pirls_adjusted *, pirls_error *)
    pirls_status pirls_fit_sandwich_from_source(pirls_context *, const pirls_fit *, pirls_source_fn,
                                                void *, const pirls_family *, pirls_backend,
                                                const pirls_sandwich_options *, double *,
                                                pirls_error *)
    pirls_status pirls_fit_sandwich_from_parts(pirls_context *, const pirls_fit *, int64_t,
                                               pirls_exchange_fn, void *, const pirls_family *,
                                               const pirls_sandwich_options *, double *,
                                               pirls_error *)

    int pirls_family_needs_join(const pirls_family *)
    pirls_status pirls_data_join(const pirls_family *, int64_t, const pirls_predictor *,
                                 const pirls_array *, pirls_data **, pirls_error *)
    pirls_status pirls_fit_quantile_residuals(pirls_context *, const pirls_fit *,
                                              const pirls_data *, const pirls_family *,
                                              pirls_backend, const pirls_response *, uint64_t,
                                              double *, pirls_error *)

    pirls_status pirls_path_create(pirls_context *, const pirls_data *, const pirls_family *,
                                   const pirls_response *, const pirls_path_options *,
                                   pirls_path **, pirls_error *)
    void pirls_path_destroy(pirls_path *)
    int64_t pirls_path_count(const pirls_path *)
    const double *pirls_path_lambdas(const pirls_path *)
    const double *pirls_path_coef(const pirls_path *)
    const double *pirls_path_deviance(const pirls_path *)
    const double *pirls_path_objective(const pirls_path *)
    const int64_t *pirls_path_nonzero(const pirls_path *)
    int pirls_path_outcome(const pirls_path *, int64_t)
    const double *pirls_path_limits(const pirls_path *, int64_t, int64_t *)
    double pirls_path_null_deviance(const pirls_path *)
    const double *pirls_path_cv_deviance(const pirls_path *)
    const double *pirls_path_cv_se(const pirls_path *)
    int64_t pirls_path_cv_choice(const pirls_path *, double)
    pirls_backend pirls_path_backend(const pirls_path *)
    int64_t pirls_path_passes(const pirls_path *, pirls_pass_kind)

    pirls_status pirls_fit_many(pirls_context *, const pirls_data *, const pirls_family *,
                                const pirls_response *, int64_t, const pirls_many_options *,
                                pirls_many **, pirls_error *)
    void pirls_many_destroy(pirls_many *)
    const double *pirls_many_coef(const pirls_many *)
    const double *pirls_many_se(const pirls_many *)
    const double *pirls_many_deviance(const pirls_many *)
    const double *pirls_many_dispersion(const pirls_many *)
    const double *pirls_many_theta(const pirls_many *)
    const double *pirls_many_df_test(const pirls_many *)
    const double *pirls_many_limits(const pirls_many *, int64_t, int64_t *)
    int pirls_many_outcome(const pirls_many *, int64_t)
    pirls_backend pirls_many_backend(const pirls_many *)
    int pirls_fit_is_iterative(const pirls_fit *)
    pirls_status pirls_fit_solve_edf(pirls_context *, pirls_fit *, const pirls_data *,
                                     const pirls_family *, int, const pirls_response *,
                                     pirls_error *)
    pirls_status pirls_fit_solve_covariance(pirls_context *, const pirls_fitted *,
                                            const pirls_family *, int, int, const int64_t *,
                                            int64_t, double *, pirls_error *)

    ctypedef struct pirls_combinations:
        size_t size
        const int64_t *columns
        int64_t column_count
        pirls_array matrix, covariance

    ctypedef pirls_status (*pirls_refit_fn)(const pirls_options *, pirls_fit **, void *,
                                            pirls_error *) noexcept

    ctypedef struct pirls_refit:
        size_t size
        pirls_fitted fitted
        const pirls_family *family
        const pirls_options *options
        pirls_refit_fn call
        void *user

    ctypedef struct pirls_dropped:
        double df, deviance, aic, statistic, df_test

    double pirls_fit_bic(const pirls_fit *)
    pirls_status pirls_fit_combine(const pirls_fit *, const pirls_combinations *, double *,
                                   double *, pirls_error *)
    pirls_status pirls_fit_wald(const pirls_fit *, const pirls_combinations *, pirls_array,
                                double *, double *, pirls_error *)
    pirls_status pirls_fit_predict_with(pirls_context *, const pirls_fit *, const pirls_data *,
                                        const pirls_family *, pirls_backend, pirls_array, int64_t,
                                        pirls_scale, pirls_array, double *, double *, uint8_t *,
                                        pirls_error *)
    pirls_status pirls_fit_total(pirls_context *, const pirls_fitted *, const pirls_family *,
                                 int64_t, pirls_scale, double *, double *, pirls_error *)
    pirls_status pirls_fit_deviances(pirls_context *, const pirls_fitted *, const pirls_family *,
                                     pirls_backend, double *, pirls_error *)
    pirls_status pirls_family_deviances(pirls_context *, const pirls_family *,
                                        const pirls_response *, const double *, double *,
                                        pirls_error *)
    pirls_status pirls_fit_drop(pirls_context *, const pirls_refit *, const int64_t *,
                                const int64_t *, int64_t, pirls_dropped *, pirls_error *)
    pirls_status pirls_fit_profile(pirls_context *, const pirls_refit *, const int64_t *,
                                   const double *, int64_t, double *, double *, pirls_error *)
    pirls_status pirls_data_write(const pirls_data *, double *, pirls_error *)
    pirls_status pirls_data_entries(const pirls_data *, int64_t *, int64_t *, int64_t *, double *,
                                    pirls_error *)
