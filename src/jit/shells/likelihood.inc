/* Makes a likelihood's row functions into a module, as jit/likelihood/code.c declares it. */

/* GCC cannot vectorise choices that depend on the parameters alone, so each is made to look as if
 * it changed by row, through a zero that the compiler cannot see. */
static const volatile pirls_word pirls_hidden_zero = 0;

#ifdef __clang__
#define PIRLS_APART _Pragma("clang loop vectorize(assume_safety)")
#else
#define PIRLS_APART _Pragma("GCC ivdep")
#endif

#define PIRLS_LOOP(name, etas, statements)                                                         \
    static void name(long long count, long long stride, const double *eta, const double *y,        \
                     const double *wp, const double *columns, const double *given, double *values, \
                     double *slopes, double *curvatures) {                                         \
        const pirls_word zero = pirls_hidden_zero;                                                 \
        struct pirls_params params;                                                                \
        __builtin_memcpy(&params, given, sizeof params);                                           \
        PIRLS_APART for (long long i = 0; i < count; i++) {                                        \
            double at[PIRLS_WIDTH], read[PIRLS_COLUMNS + 1], own[sizeof params / sizeof(double)];  \
            double first[PIRLS_WIDTH], second[PIRLS_CURVATURES];                                   \
            PIRLS_EACH(etas) at[k] = eta[k * stride + i];                                          \
            PIRLS_EACH(PIRLS_COLUMNS) read[k] = columns[k * stride + i];                           \
            PIRLS_EACH((int)(sizeof own / sizeof *own))                                            \
            own[k] = pirls_from_bits(pirls_bits(params.value[k]) | (pirls_bits(y[i]) & zero));     \
            statements                                                                             \
        }                                                                                          \
    }

/* clang-format off */
PIRLS_LOOP(pirls_module_terms, PIRLS_WIDTH,
    values[i] = pirls_likelihood_terms(at, y[i], wp[i], read, own, first, second);
    PIRLS_EACH(PIRLS_WIDTH) slopes[k * stride + i] = first[k];
    PIRLS_EACH(PIRLS_CURVATURES) curvatures[k * stride + i] = second[k];)
PIRLS_LOOP(pirls_module_value, PIRLS_WIDTH,
    values[i] = pirls_likelihood_value(at, y[i], wp[i], read, own);)
PIRLS_LOOP(pirls_module_location, 0, values[i] = pirls_likelihood_location(y[i], read, own);)
/* clang-format on */

__attribute__((visibility("default"))) void *const pirls_module_code[] = {
    (void *)pirls_module_terms, (void *)pirls_module_value, (void *)pirls_module_location};
