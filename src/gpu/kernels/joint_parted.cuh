/* What surrounds the statements of a pirls_parted. JOINT_VARYING has the inputs that differ from
 * row to row. A value that reads none of them is written to a table if the function FILLS, and is
 * otherwise read from there, so that the compiler drops all that led to it. */
#define PIRLS_KEPT(number, inputs, ...)                                                            \
    ((inputs)&JOINT_VARYING ? (__VA_ARGS__)                                                        \
     : FILLS                ? pirls_table[(number)*pirls_pitch] = (__VA_ARGS__)                    \
                            : __ldg(pirls_table + (number)*pirls_pitch))

#define curvature(j, k) pirls_curvatures[(k) * ((k) + 1) / 2 + (j)]

#define PIRLS_PARTED_BEGIN                                                                         \
    template <bool FILLS>                                                                          \
    PIRLS_DEVICE_FN double joint_parted(const double *eta, double y_i, double wp,                  \
                                        const double *pirls_columns, const double *pirls_values,   \
                                        double *slope, double *pirls_curvatures,                   \
                                        double *pirls_table, int pirls_pitch) {                    \
        const double pirls_y = y_i;                                                                \
        double loglik;

#define PIRLS_PARTED_END                                                                           \
    return loglik;                                                                                 \
    }
