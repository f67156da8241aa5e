#include "fit/held/held.h"

#include <inttypes.h>

#include "base/algebra.h"
#include "base/sized.h"
#include "fit/fit.h"
#include "results/byrow.h"
#include "results/joint/record.h"
#include "rows/inspect.h"

static int64_t penalized_column(const pirls_options *options, int64_t k) {
    return options->penalty_columns.values ? pirls_array_integer(&options->penalty_columns, k) : k;
}

static pirls_status check_smooths(const pirls_holder *h) {
    const pirls_options *options = &h->options;
    bool same = options->smooth_count == h->fit->smooth_count &&
                (options->smooths || options->smooth_count == 0);
    for (int64_t k = 0; same && k < options->smooth_count; k++) {
        const pirls_smooth *smooth = &options->smooths[k];
        same = smooth->first >= 0 && smooth->columns > 0 &&
               smooth->columns <= h->fit->columns - smooth->first;
        if (same)
            PIRLS_TRY(pirls_array_check_doubles(smooth->matrix, "a smooth's matrix",
                                                smooth->columns * smooth->columns, h->error));
    }
    if (same) return PIRLS_OK;
    return PIRLS_FAIL(h->error, PIRLS_ERROR_ARGUMENT,
                      "the options do not have the fit's smooths. Fix: give those that were "
                      "fitted.");
}

static double trace_of(const pirls_smooth *smooth) {
    double sum = 0;
    for (int64_t j = 0; j < smooth->columns; j++)
        sum += pirls_array_value(&smooth->matrix, j * (smooth->columns + 1));
    return sum;
}

/* A multiplier that is as good as infinite is lowered, so that the other penalties on its columns
 * are not lost in the rounding of their sum. */
static double held_multiplier(const pirls_holder *h, int64_t k) {
    static const double MOST_RATIO = 1e10;
    const pirls_smooth *smooths = h->options.smooths;
    double most = h->fit->smoothing[k];
    for (int64_t j = 0; j < h->options.smooth_count; j++)
        if (smooths[j].first == smooths[k].first && smooths[j].columns == smooths[k].columns)
            most = fmin(most, MOST_RATIO * h->fit->smoothing[j] * trace_of(&smooths[j]) /
                                  trace_of(&smooths[k]));
    return most;
}

/* Adds the smooths to the fixed penalty, at their multipliers. `places` has a zero a column. */
static pirls_status fix_smooths(pirls_holder *h, int64_t *places) {
    pirls_options *options = &h->options;
    const pirls_smooth *smooths = options->smooths;
    int64_t p = h->fit->columns, side = 0;
    int64_t given = options->penalty_columns.values ? options->penalty_columns.length
                    : options->penalty.values       ? p
                                                    : 0;
    for (int64_t k = 0; k < given; k++) places[penalized_column(options, k)] = 1;
    for (int64_t k = 0; k < options->smooth_count; k++)
        for (int64_t j = 0; j < smooths[k].columns; j++) places[smooths[k].first + j] = 1;
    for (int64_t j = 0; j < p; j++) places[j] = places[j] ? side++ : -1;
    double *sum = h->penalty = pirls_alloc_zeros(side * (side + 1), sizeof *sum);
    if (!sum) return PIRLS_FAIL_MEMORY(h->error);
    int64_t *columns = (int64_t *)(sum + side * side);
    for (int64_t j = 0; j < p; j++)
        if (places[j] >= 0) columns[places[j]] = j;
    for (int64_t j = 0; j < given; j++)
        for (int64_t i = 0; i < given; i++)
            sum[places[penalized_column(options, j)] * side +
                places[penalized_column(options, i)]] =
                pirls_array_value(&options->penalty, j * given + i);
    for (int64_t k = 0; k < options->smooth_count; k++)
        for (int64_t j = 0, width = smooths[k].columns; j < width; j++)
            pirls_axpy((int)width, held_multiplier(h, k),
                       (const double *)smooths[k].matrix.values + j * width,
                       sum + places[smooths[k].first + j] * side + places[smooths[k].first]);
    options->penalty = (pirls_array){.values = sum, .length = side * side};
    options->penalty_columns = (pirls_array){columns, side, PIRLS_INT64, PIRLS_HOST};
    options->smooths = NULL, options->smooth_count = 0;
    return PIRLS_OK;
}

static pirls_status read_options(pirls_holder *h) {
    int64_t p = h->fit->columns;
    PIRLS_TRY(pirls_options_read(h->refit.options, &h->options, h->error));
    if (!h->fit->mixed) PIRLS_TRY(pirls_options_check(&h->options, p, h->error));
    if (pirls_array_given(h->options.lower))
        PIRLS_TRY(pirls_array_check_doubles(h->options.lower, "lower", p, h->error));
    if (pirls_array_given(h->options.upper))
        PIRLS_TRY(pirls_array_check_doubles(h->options.upper, "upper", p, h->error));
    PIRLS_TRY(check_smooths(h));
    if (h->options.smooth_count == 0 || h->fit->mixed) return PIRLS_OK;
    int64_t *places = pirls_alloc_zeros(p, sizeof *places);
    pirls_status status = places ? fix_smooths(h, places) : PIRLS_FAIL_MEMORY(h->error);
    pirls_free(places);
    return status;
}

/* Deviances at different thetas are on different scales, but likelihoods are not. */
static double cost(const pirls_holder *h, const pirls_fit *fit, bool penalized) {
    if (h->fit->mixed) return -2 * fit->loglik;
    double plain = h->free->estimated_theta ? -2 * fit->loglik : fit->deviance;
    return plain + (penalized ? fit->objective - fit->deviance : 0);
}

double pirls_holder_rise(const pirls_holder *h, const pirls_fit *fit, bool penalized) {
    if (fit->outcome >= PIRLS_ITERATION_LIMIT) return NAN;
    return fmax(cost(h, fit, penalized) - cost(h, h->free, penalized), 0) /
           pirls_holder_scale(h->fit);
}

static pirls_status check_same(const pirls_holder *h) {
    double own = cost(h, h->fit, true), gap = fabs(cost(h, h->free, true) - own);
    /* REML's determinant pulls on log theta by up to half the edf, and a refit is free of that. */
    if (h->fit->smooth_count > 0 && !h->fit->mixed && isfinite(h->fit->theta_se))
        gap -= pow(h->fit->edf * h->fit->theta_se / h->fit->theta, 2) / 2;
    /* A lowered multiplier frees a small part of a degree of freedom. */
    double slack = h->fit->smooth_count > 1 ? 1e-2 : 1e-4;
    if (gap <=
        1e-7 * fabs(own) + slack * pirls_holder_scale(h->fit) + 1e-12 * fabs(h->fit->null_deviance))
        return PIRLS_OK;
    return PIRLS_FAIL(h->error, PIRLS_ERROR_DATA,
                      "fitting again gives another objective, so the data, penalties or bounds "
                      "have changed. Fix: fit again, and leave them as they are.");
}

pirls_status pirls_holder_open(pirls_holder *h, pirls_context *context, const pirls_refit *refit,
                               pirls_error *error) {
    *h = (pirls_holder){.context = context, .refit = {.size = sizeof *refit}, .error = error};
    PIRLS_REQUIRE(refit, error);
    PIRLS_TRY(
        pirls_sized_read(refit, &h->refit, sizeof *refit, sizeof *refit, "its `size`", error));
    const pirls_fit *fit = h->fit = refit->fitted.fit;
    const pirls_data *data = refit->fitted.data;
    PIRLS_REQUIRE(fit, error);
    if (refit->call && !data && pirls_holder_removes(fit))
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "a fit with absorbed effects is made again only from rows in memory. Fix: "
            "load them, or use Wald tests and intervals.");
    if (!refit->call || pirls_holder_removes(fit)) {
        PIRLS_REQUIRE(data, error);
        PIRLS_TRY(pirls_byrow_check_columns(data, fit, error));
        PIRLS_TRY(pirls_inspect_arrays(&refit->fitted.response, data->rows, error));
    }
    if (fit->ridge)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the iterative solver cannot hold coefficients. Fix: use the direct one, or "
            "Wald tests and intervals.");
    if (fit->outcome >= PIRLS_ITERATION_LIMIT)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fit did not reach its optimum. Fix: follow its advice first.");
    if (fit->mixed && pirls_fit_mixture(fit)->restricted)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a restricted likelihood depends on the columns, so it gives no "
                          "likelihood ratio. Fix: fit by ML in place of REML.");
    if (fit->mixed && fit->smooth_count > 0)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "smooths beside random effects are fitted by REML, which gives no "
            "likelihood ratio. Fix: use the tests in the summary, or write the random "
            "effects as s(g, bs=\"re\").");
    if (!(fit->dispersion > 0))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the fit is exact, and so has no dispersion to test against. Fix: fit "
                          "fewer columns.");
    PIRLS_TRY(read_options(h));
    if (!(h->held = pirls_alloc(4 * fit->columns, sizeof *h->held)))
        return PIRLS_FAIL_MEMORY(error);
    h->lower = h->held + fit->columns, h->upper = h->lower + fit->columns;
    h->start = h->upper + fit->columns;
    pirls_holder_release(h);
    PIRLS_TRY(pirls_holder_fit(h, fit, &h->free));
    PIRLS_REQUIRE(h->free, error);
    return check_same(h);
}

void pirls_holder_close(pirls_holder *h) {
    pirls_fit_destroy(h->free);
    pirls_free(h->held);
    pirls_free(h->penalty);
}

pirls_status pirls_holder_check_column(const pirls_holder *h, int64_t column) {
    return pirls_fit_check_columns(h->fit, &column, 1, h->error);
}

bool pirls_holder_is_threshold(const pirls_holder *h, int64_t column) {
    return h->fit->joint && strcmp(h->fit->family, "ordinal") == 0 &&
           column >= h->fit->joint->first[1];
}

void pirls_holder_release(const pirls_holder *h) {
    for (int64_t j = 0; j < h->fit->columns; j++) h->held[j] = NAN;
}

/* Adds the block's free columns to `rest`, and the held ones to `offset`. */
static pirls_status divide(const pirls_holder *h, const pirls_block *block, pirls_data *rest,
                           double *offset) {
    const double *held = h->held + block->first;
    int64_t n = rest->rows, count = 0, zeros = 0;
    for (int64_t j = 0; j < block->width; j++) count += !isnan(held[j]), zeros += held[j] == 0;
    if (count == 0) return pirls_data_append(rest, *block, h->error);
    if (zeros == block->width) return PIRLS_OK;
    double *x = pirls_data_own(rest, n * block->width * sizeof *x);
    if (!x) return PIRLS_FAIL_MEMORY(h->error);
    pirls_block_expand(block, 0, n, x, n);
    for (int64_t j = 0; j < block->width; j++, x += n) {
        if (isnan(held[j]))
            PIRLS_TRY(
                pirls_data_add_column(rest, (pirls_array){.values = x, .length = n}, 1, h->error));
        for (int64_t i = 0; !isnan(held[j]) && i < n; i++) offset[i] += held[j] * x[i];
    }
    return PIRLS_OK;
}

/* Gives `options` the penalty on the free columns, as `rest` numbers them, in memory of its. */
static pirls_status penalize_rest(const pirls_holder *h, pirls_data *rest, pirls_options *options) {
    const pirls_options *whole = &h->options;
    int64_t p = h->fit->columns, count = 0, side = 0;
    int64_t given = whole->penalty_columns.values ? whole->penalty_columns.length
                    : whole->penalty.values       ? p
                                                  : 0;
    if (given == 0 && !whole->diagonal_penalty.values) return PIRLS_OK;
    double *diagonal = pirls_data_own(rest, (2 * p + given * (given + 2)) * sizeof *diagonal);
    if (!diagonal) return PIRLS_FAIL_MEMORY(h->error);
    double *matrix = diagonal + p;
    int64_t *places = (int64_t *)(matrix + given * given), *columns = places + p;
    int64_t *sources = columns + given;
    bool pulls = false;
    diagonal[0] = 0; /* for the column that stands in where none is free */
    for (int64_t j = 0; j < p; j++) {
        double own = pirls_array_value_or(&whole->diagonal_penalty, j, 0);
        places[j] = isnan(h->held[j]) ? count : -1;
        if (places[j] >= 0) diagonal[count++] = own;
        pulls |= own * fabs(h->held[j]) > 0;
    }
    for (int64_t k = 0; k < given; k++) {
        int64_t j = penalized_column(whole, k);
        pulls |= pirls_array_value(&whole->penalty, k * (given + 1)) * fabs(h->held[j]) > 0;
        if (places[j] >= 0) sources[side] = k, columns[side++] = places[j];
    }
    if (pulls)
        return PIRLS_FAIL(h->error, PIRLS_ERROR_ARGUMENT,
                          "beside absorbed effects, a penalized coefficient can be held only at "
                          "zero. Fix: use its Wald interval.");
    for (int64_t k = 0; k < side * side; k++)
        matrix[k] =
            pirls_array_value(&whole->penalty, sources[k / side] * given + sources[k % side]);
    options->diagonal_penalty = (pirls_array){.values = diagonal, .length = rest->columns};
    options->penalty = (pirls_array){.values = side ? matrix : NULL, .length = side * side};
    options->penalty_columns = (pirls_array){side ? columns : NULL, side, PIRLS_INT64, PIRLS_HOST};
    return PIRLS_OK;
}

static pirls_status fit_rest(const pirls_holder *h, pirls_data *rest, pirls_fit **fit) {
    const pirls_data *data = h->refit.fitted.data;
    pirls_response response = h->refit.fitted.response;
    if (pirls_needs_device(data, &response))
        return PIRLS_FAIL(h->error, PIRLS_ERROR_ARGUMENT,
                          "the rows are in device memory. Fix: copy them to the host.");
    double *offset = pirls_data_own(rest, data->rows * sizeof *offset);
    if (!offset) return PIRLS_FAIL_MEMORY(h->error);
    pirls_array_widen(&response.offset, 0, data->rows, 0, offset);
    response.offset = (pirls_array){.values = offset, .length = data->rows};
    for (int64_t b = 0; b < data->block_count; b++)
        PIRLS_TRY(divide(h, &data->blocks[b], rest, offset));
    if (rest->columns == 0 && h->fit->mixed)
        return PIRLS_FAIL(
            h->error, PIRLS_ERROR_ARGUMENT,
            "random effects need a free column beside them. Fix: use the Wald test or "
            "interval.");
    for (int k = 0; k < data->random_count; k++)
        PIRLS_TRY(
            pirls_data_add_random(rest, &data->random[k].factor, data->random[k].slope, h->error));
    if (rest->columns == 0) PIRLS_TRY(pirls_data_add_intercept(rest, h->error));
    for (int k = 0; k < data->absorbed_count; k++)
        PIRLS_TRY(
            data->slopes[k].values
                ? pirls_data_add_absorbed_slope(rest, &data->absorbed[k], data->slopes[k], h->error)
                : pirls_data_add_absorbed(rest, &data->absorbed[k], h->error));
    pirls_options options = h->options;
    PIRLS_TRY(penalize_rest(h, rest, &options));
    return pirls_fit_create(h->context, rest, h->refit.family, &response, &options, fit, h->error);
}

pirls_status pirls_holder_fit(const pirls_holder *h, const pirls_fit *near, pirls_fit **fit) {
    const pirls_refit *refit = &h->refit;
    *fit = NULL;
    if (pirls_holder_removes(h->fit)) {
        pirls_data *rest = NULL;
        PIRLS_TRY(pirls_data_create(refit->fitted.data->rows, &rest, h->error));
        pirls_status status = fit_rest(h, rest, fit);
        pirls_data_destroy(rest);
        return status;
    }
    int64_t p = h->fit->columns;
    pirls_options options = h->options;
    for (int64_t j = 0; j < p; j++) {
        bool is_free = isnan(h->held[j]);
        h->lower[j] = is_free ? pirls_array_value_or(&h->options.lower, j, -INFINITY) : h->held[j];
        h->upper[j] = is_free ? pirls_array_value_or(&h->options.upper, j, INFINITY) : h->held[j];
        h->start[j] = is_free ? near->finite[j] : h->held[j];
        if (is_free) continue;
        options.lower = (pirls_array){.values = h->lower, .length = p};
        options.upper = (pirls_array){.values = h->upper, .length = p};
    }
    if (near->outcome == PIRLS_CONVERGED)
        options.start = (pirls_array){.values = h->start, .length = p};
    if (refit->call) return refit->call(&options, fit, refit->user, h->error);
    return pirls_fit_create(h->context, refit->fitted.data, refit->family, &refit->fitted.response,
                            &options, fit, h->error);
}
