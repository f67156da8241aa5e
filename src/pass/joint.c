#include "pass/joint.h"

#include <inttypes.h>
#include <string.h>

#include "base/contrasts.h"
#include "base/error.h"

enum { MOST_COEFFICIENTS = PIRLS_MAX_COLUMNS / 2 };

static bool same_array(const pirls_array *a, const pirls_array *b) {
    return a->values == b->values && a->type == b->type && a->memory == b->memory;
}

static bool same_block(const pirls_block *a, const pirls_block *b) {
    bool same = a->kind == b->kind && a->width == b->width && a->scale == b->scale &&
                a->layout == b->layout && a->leading == b->leading &&
                a->factor_count == b->factor_count && same_array(&a->values, &b->values) &&
                same_array(&a->starts, &b->starts) && same_array(&a->indices, &b->indices);
    for (int k = 0; same && k < a->factor_count; k++) {
        const pirls_factor *f = &a->factors[k], *e = &b->factors[k];
        same = same_array(&f->codes, &e->codes) && f->levels == e->levels &&
               f->reference == e->reference && f->first_code == e->first_code;
    }
    return same;
}

/* The column of `data` at which such a block starts, or -1. The search starts at block `*from` and
 * leaves that after the match, since blocks tend to come in the same order. */
static int64_t find_block(const pirls_data *data, const pirls_block *block, int64_t *from) {
    for (int64_t tried = 0; tried < data->block_count; tried++) {
        const pirls_block *other = &data->blocks[(*from)++ % data->block_count];
        if (same_block(other, block)) return other->first;
    }
    return -1;
}

/* Whether `base` has every block that is stored. If so the sources are set. */
static bool find_sources(const pirls_data *data, const pirls_data *base, int64_t *source) {
    for (int64_t b = 0, from = 0; b < data->block_count; b++) {
        const pirls_block *block = &data->blocks[b];
        bool ones = block->kind == PIRLS_BLOCK_INTERCEPT;
        int64_t first = ones ? -1 : find_block(base, block, &from);
        if (first < 0 && !ones) return false;
        for (int64_t j = 0; j < block->width; j++) source[block->first + j] = first + j;
    }
    return true;
}

static void release_base(void *base) { pirls_data_destroy(base); }

static pirls_status find_base(pirls_data *data, const pirls_predictor *predictors, int64_t *source,
                              pirls_error *error) {
    pirls_joint *joint = data->joint;
    for (int k = 0; predictors && k < joint->count; k++) {
        joint->base = predictors[k].design;
        if (joint->base && joint->base->columns > 0 && find_sources(data, joint->base, source))
            return PIRLS_OK;
    }
    pirls_data *own = NULL;
    PIRLS_TRY(pirls_data_create(data->rows, &own, error));
    data->notes->base = (pirls_attachment){own, release_base};
    for (int64_t b = 0, from = 0; b < data->block_count; b++)
        if (find_block(own, &data->blocks[b], &from) < 0)
            PIRLS_TRY(pirls_data_append(own, data->blocks[b], error));
    joint->base = own;
    (void)find_sources(data, own, source);
    return PIRLS_OK;
}

static pirls_status add_blocks(pirls_data *data, const pirls_data *design, pirls_error *error) {
    if (design->joint)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a predictor's design is itself joined. Fix: give its own design.");
    if (design->rows != data->rows)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "a predictor's design has %" PRId64 " rows, and not %" PRId64
                          ". Fix: give every predictor the same rows.",
                          design->rows, data->rows);
    for (int64_t b = 0; b < design->block_count; b++) {
        pirls_block block = design->blocks[b];
        if (block.kind == PIRLS_BLOCK_CONTRASTS)
            PIRLS_TRY(pirls_contrasts_write_out(data, &block, error));
        PIRLS_TRY(pirls_data_append(data, block, error));
    }
    return PIRLS_OK;
}

static pirls_status add_predictor(pirls_data *data, const pirls_likelihood_traits *likelihood,
                                  int k, const pirls_predictor *predictor, pirls_error *error) {
    bool ordinal = likelihood->shape == PIRLS_SHAPE_ORDINAL;
    bool has_offset = pirls_array_given(predictor->offset);
    if (has_offset && k == 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the first predictor has an offset of its own. Fix: give it as that of "
                          "the response, or of the prediction.");
    if (ordinal && k == 1 && (has_offset || predictor->design))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the thresholds of an ordinal model are constants. Fix: give their terms "
                          "to mu, or fit a multinomial model.");
    if (has_offset) PIRLS_TRY(pirls_array_check(predictor->offset, "offset", data->rows, error));
    if (predictor->design) PIRLS_TRY(add_blocks(data, predictor->design, error));
    int ones = !ordinal ? !predictor->design : k == 0 ? 1 : likelihood->classes - 2;
    for (; ones > 0; ones--) PIRLS_TRY(pirls_data_add_intercept(data, error));
    return PIRLS_OK;
}

static bool same_sources(const pirls_joint *joint, int j, int k) {
    int64_t width = pirls_joint_width(joint, k);
    return pirls_joint_width(joint, j) == width &&
           memcmp(joint->source + joint->first[j], joint->source + joint->first[k],
                  width * sizeof *joint->source) == 0;
}

pirls_joint pirls_joint_outline(const pirls_likelihood_traits *likelihood, int count,
                                const int64_t *first) {
    bool ordinal = likelihood->shape == PIRLS_SHAPE_ORDINAL;
    return (pirls_joint){.shape = likelihood->shape,
                         .count = count,
                         .constants = ordinal ? likelihood->classes - 1 : count,
                         .symmetric = count == likelihood->classes && !ordinal,
                         .first = first,
                         .column_count = likelihood->columns};
}

pirls_status pirls_joint_attach(pirls_data *data, const pirls_family *family, int count,
                                const int64_t *starts, const pirls_predictor *predictors,
                                const pirls_array *columns, pirls_error *error) {
    const pirls_likelihood_traits *likelihood = pirls_family_likelihood(family);
    int arrays = count + likelihood->columns;
    pirls_joint *joint = data->joint =
        pirls_alloc_zeros(1, sizeof *joint + arrays * sizeof(pirls_array) +
                                 (2 * count + 1 + data->columns) * sizeof(int64_t));
    if (!joint) return PIRLS_FAIL_MEMORY(error);
    pirls_array *array = (pirls_array *)(joint + 1);
    int64_t *first = (int64_t *)(array + arrays), *source = first + count + 1;
    int *alike = (int *)(source + data->columns);
    *joint =
        pirls_joint_outline(likelihood, count, memcpy(first, starts, (count + 1) * sizeof *first));
    joint->source = source;
    joint->alike = alike;
    joint->offsets = array;
    joint->columns = array + count;
    for (int k = 0; predictors && k < count; k++) array[k] = predictors[k].offset;
    for (int c = 0; columns && c < likelihood->columns; c++) array[count + c] = columns[c];
    for (int k = 0; k < arrays; k++) data->on_device |= array[k].memory == PIRLS_DEVICE;
    PIRLS_TRY(find_base(data, predictors, source, error));
    for (int64_t j = first[1]; joint->shape == PIRLS_SHAPE_ORDINAL && j < data->columns; j++)
        source[j] = PIRLS_SOURCE_THRESHOLD;
    for (int k = 0; k < count; k++)
        while (!same_sources(joint, alike[k], k)) alike[k]++;
    return PIRLS_OK;
}

static pirls_status fill(pirls_data *data, const pirls_family *family, int count,
                         const pirls_predictor *predictors, const pirls_array *columns,
                         pirls_error *error) {
    const pirls_likelihood_traits *likelihood = pirls_family_likelihood(family);
    int64_t starts[PIRLS_MAX_ETAS + 1] = {0};
    for (int k = 0; k < count; k++) {
        PIRLS_TRY(add_predictor(data, likelihood, k, &predictors[k], error));
        starts[k + 1] = data->columns;
    }
    if (data->columns == 0)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "no predictor has a column. Fix: add at least one, such as an intercept.");
    for (int c = 0; columns && c < likelihood->columns; c++)
        if (pirls_array_given(columns[c]))
            PIRLS_TRY(pirls_array_check(columns[c], pirls_family_column_name(family, c), data->rows,
                                        error));
    return pirls_joint_attach(data, family, count, starts, predictors, columns, error);
}

/* A fit holds four matrices of all the coefficients. A path holds less, and so allows `most` to be
 * greater. */
static pirls_status check_size(const pirls_family *family, int64_t count, int most,
                               const pirls_predictor *predictors, pirls_error *error) {
    const pirls_likelihood_traits *likelihood = pirls_family_likelihood(family);
    bool ordinal = likelihood->shape == PIRLS_SHAPE_ORDINAL;
    int64_t total = ordinal ? likelihood->classes - 1 : 0, widest = 0;
    for (int64_t k = 0; k < count; k++) {
        const pirls_data *design = predictors[k].design;
        total += design ? design->columns : !ordinal;
        for (int64_t b = 0; design && b < design->block_count; b++)
            if (design->blocks[b].width > widest) widest = design->blocks[b].width;
    }
    if (total <= most) return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_LIMIT,
                      "the %s family's %" PRId64
                      " predictors and estimated parameters have %" PRId64
                      " coefficients together, and may have %d. A fit would take %.1f GB, since no "
                      "factor is eliminated here, and the widest term has %" PRId64
                      " columns. Fix: drop columns, pool rare levels or classes, or give the "
                      "family's parameters so as to leave one predictor.",
                      pirls_family_name(family), count, total, most,
                      32e-9 * (double)total * (double)total, widest);
}

static pirls_status join(const pirls_family *family, int64_t rows, int64_t count, int most,
                         const pirls_predictor *predictors, const pirls_array *columns,
                         pirls_data **data, pirls_error *error) {
    if (pirls_family_classes(family) == 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the family does not know its number of classes. Fix: give that to "
                          "pirls_family_create_likelihood.");
    for (int64_t k = 0; k < count; k++)
        if (predictors[k].design && predictors[k].design->random_count > 0)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "random effects need a family with one predictor and no columns of "
                              "its own. Fix: give the factors as ordinary terms.");
    for (int64_t k = 0; k < count; k++)
        if (predictors[k].design && predictors[k].design->absorbed_count > 0)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "absorbed effects need a family with one predictor and no columns of "
                              "its own. Fix: give the factors as ordinary terms.");
    PIRLS_TRY(check_size(family, count, most, predictors, error));
    PIRLS_TRY(pirls_data_create(rows, data, error));
    pirls_status status = fill(*data, family, (int)count, predictors, columns, error);
    if (status == PIRLS_OK) return status;
    pirls_data_destroy(*data);
    *data = NULL;
    return status;
}

pirls_status pirls_joint_share(const pirls_family *family, const pirls_data *design, int64_t count,
                               pirls_data **data, pirls_error *error) {
    pirls_predictor predictors[PIRLS_MAX_ETAS];
    for (int k = 0; k < count; k++) predictors[k] = (pirls_predictor){.design = design};
    return join(family, design->rows, count, PIRLS_MAX_COLUMNS, predictors, NULL, data, error);
}

pirls_status pirls_data_join(const pirls_family *family, int64_t rows,
                             const pirls_predictor *predictors, const pirls_array *columns,
                             pirls_data **data, pirls_error *error) {
    PIRLS_REQUIRE(data, error);
    *data = NULL;
    PIRLS_REQUIRE(family, error);
    PIRLS_REQUIRE(predictors, error);
    if (!pirls_family_needs_join(family))
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "the family has one predictor and no columns. Fix: pass its design as it "
                          "is, or make it with pirls_family_create_likelihood.");
    return join(family, rows, pirls_family_predictor_count(family), MOST_COEFFICIENTS, predictors,
                columns, data, error);
}

int pirls_family_needs_join(const pirls_family *family) {
    const pirls_likelihood_traits *likelihood = pirls_family_likelihood(family);
    return likelihood && !likelihood->ordinary;
}

pirls_status pirls_joint_check(const pirls_data *data, const pirls_family *family, bool fitted,
                               pirls_error *error) {
    const pirls_likelihood_traits *likelihood = pirls_family_likelihood(family);
    const pirls_joint *joint = data->joint;
    if (!joint && !(fitted && pirls_family_needs_join(family))) return PIRLS_OK;
    int constants = !likelihood           ? 0
                    : likelihood->classes ? likelihood->classes - 1
                                          : likelihood->width;
    if (!joint || !likelihood || joint->shape != likelihood->shape ||
        joint->constants != constants + joint->symmetric ||
        joint->column_count != likelihood->columns)
        return PIRLS_FAIL(
            error, PIRLS_ERROR_ARGUMENT,
            "the design is not joined for the predictors and columns of this family. "
            "Fix: make it with pirls_data_join if the family needs that, and only then.");
    for (int c = 0; fitted && c < joint->column_count; c++)
        if (!joint->columns[c].values)
            return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                              "the family's column `%s` is absent. Fix: give it.",
                              pirls_family_column_name(family, c));
    return PIRLS_OK;
}
