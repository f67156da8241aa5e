#include "gpu/dense/price.h"

#include <math.h>
#include <stdlib.h>

#include "gpu/dense/factor.h"
#include "gpu/dense/plan.h"

/* Bytes a second from the host, and the seconds of a call that does nothing. */
static const double UPLOAD = 2e10, LATENCY = 3e-5;

/* The parts of the peak rates that kernels reach. */
static const double OF_BANDWIDTH = 2.8 / 3.35, OF_ARITHMETIC = 4.8 / 6.69;

/* The operations in doubles of a family on one row. */
static const double ROW_MATH = 400;

/* The root mean square of the relative error in rounding to TF32 and to BF16. */
static const double TF32_ROUNDING = 2.1e-4, BF16_ROUNDING = 1.7e-3;

/* A rough pass has a kernel to compile, and must be this many times as fast as an exact one. */
static const double WORTHWHILE = 1.15;

static double read_rate(const pirls_gpu_target *target) { return OF_BANDWIDTH * target->bandwidth; }

static double double_rate(const pirls_gpu_target *target) {
    return OF_ARITHMETIC * pirls_gpu_double_rate(target);
}

/* Without tensor cores, the exchanges between lanes hold products to a quarter of the singles'
 * rate. */
static double product_rate(const pirls_gpu_target *target) {
    return target->tensor ? 2 * double_rate(target)
                          : fmin(double_rate(target), target->single_rate / 4);
}

/* Cards that have tensor cores for doubles have large ones for the rest. */
static double rough_rate(const pirls_gpu_target *target) {
    return target->single_rate * (target->architecture < 80  ? 0.125
                                  : target->double_ratio > 2 ? 1.5
                                                             : 4);
}

/* A pass for the gradient, less its latency, that reads the rows so many `times`. */
static double row_seconds(const pirls_gpu_target *target, double columns, double row_bytes,
                          double times) {
    return fmax(times * (row_bytes + sizeof(double)) / read_rate(target),
                (4 * columns + ROW_MATH) / double_rate(target));
}

static pirls_cost exact_cost(const pirls_gpu_target *target, double rows, double columns,
                             double row_bytes, double uploaded) {
    double read = rows * row_seconds(target, columns, row_bytes, 1);
    double products = rows * columns * (columns + 48) / product_rate(target);
    if (!target->tensor) products += rows * ROW_MATH / double_rate(target);
    /* Past one cluster of panels, eta takes a reading of its own. */
    double eta =
        columns > fmax(PIRLS_GPU_WIDEST_PANEL, PIRLS_GPU_WIDEST_CLUSTER / 8.0 * target->cluster)
            ? read
            : 0;
    return (pirls_cost){.setup = uploaded / UPLOAD,
                        .gram_pass = LATENCY + eta + fmax(read, products),
                        .gradient_pass = LATENCY + read,
                        .factor = pirls_gpu_factor_cost(columns)};
}

pirls_cost pirls_gpu_dense_cost(double rows, double columns, double row_bytes, double uploaded) {
    return exact_cost(&pirls_gpu_h100, rows, columns, row_bytes, uploaded);
}

pirls_cost pirls_gpu_matrix_cost(const pirls_gpu_target *target, const pirls_data *data) {
    const pirls_block *block = data->blocks;
    const pirls_gpu_matrix x = {.columns = data->columns,
                                .single = block->values.type == PIRLS_FLOAT32,
                                .row_major = block->layout == PIRLS_ROW_MAJOR};
    double rows = (double)data->rows, p = (double)data->columns;
    double bytes = (double)pirls_type_bytes(block->values.type, data->columns);
    pirls_cost cost = exact_cost(target, rows, p, bytes, data->on_device ? 0 : rows * bytes);
    bool whole = data->columns <= PIRLS_GPU_WIDEST_PANEL;
    double times =
        whole || pirls_gpu_plan_gradient(target, &x, false, &(pirls_gpu_gradient_plan){0}) ? 1 : 2;
    double row = row_seconds(target, p, bytes, times),
           products = p * (p + (whole ? 8 : 128)) / rough_rate(target);
    cost.gradient_pass = LATENCY + rows * row;
    double rough = LATENCY + rows * (whole ? 1.08 * fmax(row, 2 * products)
                                           : row + 2 * p / read_rate(target) + products);
    if (WORTHWHILE * rough < cost.gram_pass && !pirls_gpu_switched_off("PIRLS_ROUGH")) {
        cost.rough_pass = rough;
        cost.rounding = whole ? TF32_ROUNDING : BF16_ROUNDING;
    }
    if (pirls_gpu_keeps(data->columns))
        cost.factor = pirls_gpu_kept_factor_cost(p) + p * p * p / double_rate(target);
    return cost;
}

void pirls_gpu_reprice(const pirls_gpu_target *target, const pirls_data *data, pirls_cost *cost) {
    double rows = (double)data->rows, entries = pirls_data_row_entries(data);
    double slower = fmax(pirls_gpu_h100.bandwidth / target->bandwidth, 1);
    double family = rows * ROW_MATH * (data->joint ? data->joint->count : 1) / double_rate(target);
    cost->gram_pass *= slower;
    cost->gradient_pass *= slower;
    if (target->tensor) return;
    cost->gram_pass =
        fmax(cost->gram_pass, family + rows * entries * entries / product_rate(target));
    cost->gradient_pass =
        fmax(cost->gradient_pass, family + rows * 4 * entries / double_rate(target));
}

void pirls_gpu_assume_rates(pirls_gpu_target *target) {
    const char *text = getenv("PIRLS_RATES");
    long values[3] = {0};
    for (int k = 0; text && k < 3; k++) {
        char *end = NULL;
        values[k] = strtol(text, &end, 10);
        text = values[k] > 0 && values[k] < INT32_MAX && *end == (k < 2 ? ',' : 0) ? end + 1 : NULL;
    }
    if (!text) return;
    target->bandwidth = 1e9 * (double)values[0];
    target->single_rate = 1e9 * (double)values[1];
    target->double_ratio = (int)values[2];
    target->tensor &= target->double_ratio <= 2;
}
