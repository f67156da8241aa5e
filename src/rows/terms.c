/* pirls_family_terms: a likelihood's row kernel, run on a backend. */
#include <math.h>

#include "base/context.h"
#include "base/error.h"
#include "families/family.h"
#include "gpu/likelihood_rows.h"
#include "jit/likelihood/code.h"

typedef struct call {
    pirls_context *context;
    const pirls_family *family;
    const pirls_likelihood_traits *traits;
    pirls_backend backend;
    pirls_likelihood_rows all;
    double *loglik, *slopes, *curvatures;
} call;

enum { CHUNK_ROWS = 4096 };

static double *take(const double *from, int64_t stride, int width, int64_t count, double **room) {
    double *taken = *room;
    for (int k = 0; k < width; k++)
        for (int64_t i = 0; i < count; i++) *(*room)++ = from ? from[k * stride + i] : 1;
    return taken;
}

/* `out` is as pirls_gpu_likelihood_rows fills it. */
static void put(const call *c, const pirls_likelihood_rows *rows, const double *out,
                int64_t first) {
    int64_t n = rows->count, width = c->traits->width;
    const double *slopes = out + n, *packed = slopes + width * n,
                 *locations = packed + c->traits->curvatures * n;
    for (int64_t i = 0; i < n; i++) {
        double blank = isnan(locations[i]) && rows->wp[i] > 0 ? NAN : 0;
        if (c->loglik) c->loglik[first + i] = out[i] + blank;
        for (int64_t k = 0; c->slopes && k < width; k++)
            c->slopes[k * c->all.stride + first + i] = slopes[k * n + i] + blank;
        for (int64_t k = 0; c->curvatures && k < width; k++)
            for (int64_t j = 0; j <= k; j++) {
                double value =
                    c->traits->shape == PIRLS_SHAPE_MULTINOMIAL
                        ? rows->wp[i] * packed[j * n + i] * ((j == k) - packed[k * n + i])
                        : packed[(k * (k + 1) / 2 + j) * n + i];
                c->curvatures[(k * width + j) * c->all.stride + first + i] = value + blank;
                c->curvatures[(j * width + k) * c->all.stride + first + i] = value + blank;
            }
    }
}

static pirls_status run_chunks(const call *c, double *memory, pirls_error *error) {
    const pirls_likelihood_rows *all = &c->all;
    pirls_likelihood_code code;
    if (c->backend != PIRLS_BACKEND_GPU)
        PIRLS_TRY(pirls_likelihood_open(c->context, c->family,
                                        c->backend != PIRLS_BACKEND_REFERENCE, 0, &code, error));
    for (int64_t first = 0; first < all->count; first += CHUNK_ROWS) {
        int64_t n = all->count - first < CHUNK_ROWS ? all->count - first : CHUNK_ROWS;
        double *out = memory;
        pirls_likelihood_rows rows = {.count = n, .stride = n};
        rows.eta = take(all->eta + first, all->stride, c->traits->width, n, &out);
        rows.y = take(all->y + first, 0, 1, n, &out);
        rows.wp = take(all->wp ? all->wp + first : NULL, 0, 1, n, &out);
        rows.columns = take(all->columns ? all->columns + first : NULL, all->stride,
                            c->traits->columns, n, &out);
        if (c->backend == PIRLS_BACKEND_GPU) {
            PIRLS_TRY(pirls_gpu_likelihood_rows(c->context, c->family, &rows, out, error));
        } else {
            double *curvatures = out + (1 + c->traits->width) * n;
            pirls_likelihood_terms(&code, &rows, out, out + n, curvatures);
            pirls_likelihood_location(&code, &rows, curvatures + c->traits->curvatures * n);
        }
        put(c, &rows, out, first);
    }
    return PIRLS_OK;
}

pirls_status pirls_family_terms(pirls_context *context, const pirls_family *family,
                                pirls_backend backend, int64_t count, const double *eta,
                                const double *y, const double *weights, const double *columns,
                                double *loglik, double *slopes, double *curvatures,
                                pirls_error *error) {
    PIRLS_REQUIRE(context, error);
    PIRLS_REQUIRE(family, error);
    const pirls_likelihood_traits *traits = pirls_family_likelihood(family);
    if (!traits)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the family is not given by its log-likelihood. Fix: ask for its rows, not its terms.");
    if (!pirls_backend_name(backend))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "there is no backend %d. Fix: use auto, cpu, gpu or reference.",
                          (int)backend);
    PIRLS_TRY(pirls_family_check_rows(family, count, weights, error));
    if (count == 0) return PIRLS_OK;
    PIRLS_REQUIRE(eta, error);
    PIRLS_REQUIRE(y, error);
    if (traits->columns > 0) PIRLS_REQUIRE(columns, error);
    double *memory = pirls_alloc(
        count < CHUNK_ROWS ? count : CHUNK_ROWS,
        (size_t)(4 + 2 * traits->width + traits->columns + traits->curvatures) * sizeof *memory);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    pthread_mutex_lock(&context->lock);
    pirls_status status = run_chunks(&(call){context,
                                             family,
                                             traits,
                                             backend,
                                             {count, count, eta, y, weights, columns},
                                             loglik,
                                             slopes,
                                             curvatures},
                                     memory, error);
    pthread_mutex_unlock(&context->lock);
    pirls_free(memory);
    return status;
}
