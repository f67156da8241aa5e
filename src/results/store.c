/* A fit as bytes. Everything is a 64-bit little-endian word, an integer or an IEEE double:
 *
 *   "pirlsfit", version, columns p, smooths m, flagged rows k, the scalars in the order of
 *   `scalars`, pass counts, pass seconds, the family's 16 parameters, the backend's reason (256
 *   bytes of text), the names of the family and the link (32 each), coef, se, finite, direction,
 *   column_edf and at_bound (p each), the m multipliers, the upper triangle of root by columns, the
 *   k rows;
 *   and from version 2 on, the scalars of `later_scalars`, then sway, alias, tied, and the
 *   fingerprint's beta and gradient (p each).
 *
 * A fit that eliminated l levels has the mark ELIMINATED in its version, and l after k. Its root
 * lacks their columns, and first_level, level_root and level_variance come last.
 *
 * An iterative fit is stored so too, with the further mark ITERATIVE, and its ridge after those.
 *
 * One with several predictors has the mark JOINT, and their number K after k. Their K + 1 first
 * columns, whether each diverges, and the advice (512 bytes) come last.
 *
 * One with absorbed effects has the mark ABSORBED, and the words of their record after k. That
 * record, as absorbed/record.h lays it out, comes last.
 *
 * One that keeps its penalty has the mark PENALIZED too. That matrix follows everything else.
 *
 * One with random effects has the mark MIXED. The words of their record follow the version, and
 * then that record, as mixed/record.h lays it out, and the bytes of the fit without it.
 *
 * A later version may only append to this, and must go on reading every earlier one. */
#include <inttypes.h>
#include <string.h>

#include "results/absorbed/record.h"
#include "results/joint/record.h"
#include "results/mixed/record.h"
#include "results/results.h"

enum {
    FORMAT = 2,
    WORD = 8,
    HEADER_WORDS = 5,
    MIXED = 1 << 15,
    ELIMINATED = 1 << 16,
    JOINT = 1 << 17,
    ABSORBED = 1 << 18,
    ITERATIVE = 1 << 24,
    PENALIZED = 1 << 25
};

_Static_assert(PIRLS_PASS_KINDS == 6 && PIRLS_REASON_SIZE == 256, "the format has these sizes");
_Static_assert(sizeof(pirls_fit_absorbed) == (size_t)43 * WORD, "the format has this size");
static const char MAGIC[WORD] = {'p', 'i', 'r', 'l', 's', 'f', 'i', 't'};

#define AT(field) offsetof(pirls_fit, field)
static const size_t scalars[] = {AT(outcome),
                                 AT(backend),
                                 AT(covariance_curvature),
                                 AT(estimates_dispersion),
                                 AT(estimated_theta),
                                 AT(observations),
                                 AT(rank),
                                 AT(iterations),
                                 AT(deviance),
                                 AT(objective),
                                 AT(null_deviance),
                                 AT(dispersion),
                                 AT(loglik),
                                 AT(df_loglik),
                                 AT(edf),
                                 AT(df_null),
                                 AT(theta),
                                 AT(theta_se),
                                 AT(cut),
                                 AT(criterion),
                                 AT(pearson_dispersion),
                                 AT(weight),
                                 AT(weighted_y)};

static const size_t later_scalars[] = {AT(firth), AT(alias_cut), AT(fingerprint.rows),
                                       AT(fingerprint.theta), AT(fingerprint.order)};

/* One walk over the format serves to measure, write and read it. */
typedef struct cursor {
    unsigned char *out;
    const unsigned char *in;
    int64_t position, version;
} cursor;

static void transfer(cursor *c, void *words, int64_t count) {
    for (int64_t k = 0; k < count && (c->out || c->in); k++) {
        int64_t at = c->position + k * WORD;
        uint64_t word = 0;
        if (c->out) memcpy(&word, (char *)words + k * WORD, WORD);
        for (int b = 0; b < WORD; b++) {
            if (c->out)
                c->out[at + b] = (unsigned char)(word >> 8 * b);
            else
                word |= (uint64_t)c->in[at + b] << 8 * b;
        }
        if (c->in) memcpy((char *)words + k * WORD, &word, WORD);
    }
    c->position += count * WORD;
}

static void transfer_text(cursor *c, char *text, int64_t size) {
    if (c->out) memcpy(c->out + c->position, text, size);
    if (c->in) memcpy(text, c->in + c->position, size - 1);
    c->position += size;
}

static void transfer_body(cursor *c, pirls_fit *fit) {
    int64_t p = fit->columns, q = pirls_fit_others(fit);
    if (fit->levels > 0) transfer(c, &fit->levels, 1);
    if (fit->joint) transfer(c, &fit->joint->count, 1);
    if (fit->absorbed) transfer(c, &(int64_t){fit->absorbed->words}, 1);
    for (size_t k = 0; k < sizeof scalars / sizeof *scalars; k++)
        transfer(c, (char *)fit + scalars[k], 1);
    transfer(c, fit->tally.passes, PIRLS_PASS_KINDS);
    transfer(c, fit->tally.seconds, PIRLS_PASS_KINDS);
    _Static_assert(PIRLS_MAX_PARAMS == 16 && PIRLS_LABEL_SIZE == 32, "the format has these sizes");
    transfer(c, fit->params, PIRLS_MAX_PARAMS);
    transfer_text(c, fit->reason, sizeof fit->reason);
    transfer_text(c, fit->family, sizeof fit->family);
    transfer_text(c, fit->link, sizeof fit->link);
    double *vectors[] = {fit->coef,      fit->se,         fit->finite,
                         fit->direction, fit->column_edf, fit->at_bound};
    for (int k = 0; k < 6; k++) transfer(c, vectors[k], p);
    transfer(c, fit->smoothing, fit->smooth_count);
    for (int64_t j = 0; j < q; j++) transfer(c, fit->root ? fit->root + j * q : NULL, j + 1);
    transfer(c, fit->flagged, fit->flagged_count);
    if (c->version < 2) return;
    for (size_t k = 0; k < sizeof later_scalars / sizeof *later_scalars; k++)
        transfer(c, (char *)fit + later_scalars[k], 1);
    double *later[] = {fit->sway, fit->alias, fit->tied, fit->fingerprint.beta,
                       fit->fingerprint.gradient};
    for (int k = 0; k < 5; k++) transfer(c, later[k], p);
    if (fit->joint) {
        transfer(c, fit->joint->first, fit->joint->count + 1);
        transfer(c, fit->joint->diverges, fit->joint->count);
        transfer_text(c, fit->joint->advice, sizeof fit->joint->advice);
    }
    if (fit->absorbed) transfer(c, fit->absorbed, fit->absorbed->words);
    if (fit->levels == 0) return;
    transfer(c, &fit->first_level, 1);
    transfer(c, fit->level_root, fit->levels * q);
    transfer(c, fit->level_variance, fit->levels);
    if (fit->ridge) transfer(c, fit->ridge, p);
}

/* In version 1 it shows as a penalty that takes nothing from the degrees of freedom. */
static bool has_firth_penalty(const pirls_fit *fit) {
    double held = 0;
    for (int64_t j = 0; j < fit->columns; j++) held += fabs(fit->at_bound[j]);
    return held == 0 && fit->smooth_count == 0 && fit->edf == (double)fit->rank &&
           fabs(fit->objective - fit->deviance) > 1e-6 * fabs(fit->deviance) &&
           !fit->estimates_dispersion && fit->outcome == PIRLS_CONVERGED;
}

static int64_t stored_size(int64_t version, int64_t columns, int64_t levels, int64_t smooth_count,
                           int64_t flagged_count, int64_t predictors) {
    pirls_fit_joint joint = {.count = predictors};
    cursor c = {.position = (int64_t)HEADER_WORDS * WORD, .version = version};
    transfer_body(&c, &(pirls_fit){.columns = columns,
                                   .levels = levels,
                                   .smooth_count = smooth_count,
                                   .flagged_count = flagged_count,
                                   .joint = predictors ? &joint : NULL});
    return c.position;
}

static int64_t save_plain(const pirls_fit *fit, void *bytes, int64_t capacity) {
    int64_t size = stored_size(FORMAT, fit->columns, fit->levels, fit->smooth_count,
                               fit->flagged_count, fit->joint ? fit->joint->count : 0) +
                   (fit->absorbed ? (fit->absorbed->words + 1) * WORD : 0);
    if (fit->ridge) size += fit->columns * WORD;
    int64_t cells = fit->penalty ? pirls_fit_others(fit) * pirls_fit_others(fit) : 0;
    size += cells * WORD;
    if (!bytes || size > capacity) return size;
    memcpy(bytes, MAGIC, WORD);
    cursor c = {.out = bytes, .position = WORD, .version = FORMAT};
    int64_t header[] = {FORMAT + (fit->levels > 0 ? ELIMINATED
                                  : fit->joint    ? JOINT
                                  : fit->absorbed ? ABSORBED
                                                  : 0),
                        fit->columns, fit->smooth_count, fit->flagged_count};
    if (fit->ridge) header[0] += ITERATIVE;
    pirls_fit copy = *fit;
    if (fit->penalty) header[0] |= PENALIZED;
    transfer(&c, header, HEADER_WORDS - 1);
    transfer_body(&c, &copy);
    transfer(&c, fit->penalty, cells);
    return size;
}

int64_t pirls_fit_save(const pirls_fit *fit, void *bytes, int64_t capacity) {
    if (!fit->mixed) return save_plain(fit, bytes, capacity);
    int64_t head = (3 + fit->mixed->words) * WORD, size = head + save_plain(fit, NULL, 0);
    if (!bytes || size > capacity) return size;
    cursor c = {.out = memcpy(bytes, MAGIC, WORD), .position = WORD};
    transfer(&c, (int64_t[]){FORMAT + MIXED, fit->mixed->words}, 2);
    transfer(&c, fit->mixed, fit->mixed->words);
    return head + save_plain(fit, c.out + head, capacity - head);
}

static pirls_status fail_damaged(pirls_error *error) {
    return PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                      "the bytes are not a whole saved fit. Fix: save the fit again.");
}

static bool has_sound_predictors(const pirls_fit *fit) {
    const pirls_fit_joint *joint = fit->joint;
    bool sound = !joint || (joint->first[0] == 0 && joint->first[joint->count] == fit->columns);
    for (int64_t k = 0; joint && k < joint->count; k++)
        sound &= joint->first[k] <= joint->first[k + 1];
    return sound;
}

static pirls_status load_plain(const void *bytes, int64_t length, pirls_fit **fit,
                               pirls_error *error) {
    if (length <= (int64_t)(HEADER_WORDS + 1) * WORD || memcmp(bytes, MAGIC, WORD) != 0)
        return fail_damaged(error);
    cursor c = {.in = bytes, .position = WORD};
    int64_t header[HEADER_WORDS] = {0};
    transfer(&c, header, HEADER_WORDS);
    c.position -= WORD;
    bool iterative = header[0] & ITERATIVE;
    header[0] &= ~(int64_t)ITERATIVE;
    bool penalized = header[0] & PENALIZED;
    header[0] &= ~(int64_t)PENALIZED;
    int64_t version = header[0] & ~(int64_t)(ELIMINATED | JOINT | ABSORBED), columns = header[1],
            smooth_count = header[2], flagged_count = header[3],
            levels = header[0] & ELIMINATED ? header[4] : 0,
            predictors = header[0] & JOINT ? header[4] : 0,
            words = header[0] & ABSORBED ? header[4] : 0;
    if (version > FORMAT)
        return PIRLS_FAIL(error, PIRLS_ERROR_DATA,
                          "the fit was saved in format %" PRId64 ", and pirls " PIRLS_VERSION
                          " reads up to %d. Fix: upgrade pirls.",
                          version, FORMAT);
    if (version < 1 || columns < 1 || levels < 0 || levels > (version > 1 ? PIRLS_MAX_WIDTH : 0) ||
        (iterative && levels != columns) || levels > columns ||
        columns - levels > PIRLS_MAX_COLUMNS || smooth_count < 0 ||
        smooth_count > PIRLS_MAX_SMOOTHS || flagged_count < 0 || flagged_count > PIRLS_MAX_ROWS ||
        (uint64_t)predictors > (version > 1 && !levels ? PIRLS_MAX_ETAS : 0) ||
        (uint64_t)words > (uint64_t)(version > 1 && !levels && !predictors ? length / WORD : 0) ||
        stored_size(version, columns, levels, smooth_count, flagged_count, predictors) +
                (iterative ? columns * WORD : 0) + (words ? (words + 1) * WORD : 0) +
                (penalized ? (columns - levels) * (columns - levels) * WORD : 0) !=
            length)
        return fail_damaged(error);

    pirls_fit *result = pirls_fit_allocate(NULL, columns, levels, smooth_count, flagged_count);
    if (result && predictors) result->joint = pirls_alloc_zeros(1, sizeof *result->joint);
    if (result && words) result->absorbed = pirls_alloc(words, WORD);
    if (result && iterative) result->ridge = pirls_alloc(columns, WORD);
    if (!result || (iterative && !result->ridge) || (predictors && !result->joint) ||
        (words && !result->absorbed) ||
        (penalized && pirls_fit_keep_penalty(result, NULL, error) != PIRLS_OK)) {
        pirls_fit_destroy(result);
        return PIRLS_FAIL_MEMORY(error);
    }
    memset(result->root, 0, (columns - levels) * (columns - levels) * sizeof *result->root);
    if (words) memcpy(result->absorbed, &words, WORD);
    c.version = version;
    transfer_body(&c, result);
    if (penalized) transfer(&c, result->penalty, (columns - levels) * (columns - levels));
    if (version == 1) result->firth = has_firth_penalty(result);
    if ((words && !pirls_absorbed_is_whole(result->absorbed, columns, words)) ||
        (uint64_t)result->outcome > PIRLS_STALLED || !has_sound_predictors(result) ||
        (uint64_t)result->first_level > (uint64_t)(columns - levels) ||
        (uint64_t)result->backend >= PIRLS_BACKEND_SLOTS ||
        (uint64_t)result->covariance_curvature > PIRLS_OBSERVED) {
        pirls_fit_destroy(result);
        return fail_damaged(error);
    }
    *fit = result;
    return PIRLS_OK;
}

pirls_status pirls_fit_load(const void *bytes, int64_t length, pirls_fit **fit,
                            pirls_error *error) {
    PIRLS_REQUIRE(fit, error);
    *fit = NULL;
    PIRLS_REQUIRE(bytes, error);
    cursor c = {.in = bytes, .position = WORD};
    int64_t header[2] = {0};
    if (length / WORD > 3 && memcmp(bytes, MAGIC, WORD) == 0) transfer(&c, header, 2);
    if (header[0] != FORMAT + MIXED) return load_plain(bytes, length, fit, error);
    int64_t words = header[1];
    if (words < 1 || words > length / WORD - 3) return fail_damaged(error);
    pirls_fit_mixed *record = pirls_alloc(words, WORD);
    if (!record) return PIRLS_FAIL_MEMORY(error);
    transfer(&c, record, words);
    pirls_status status = pirls_mixed_is_whole(record, words)
                              ? load_plain(c.in + c.position, length - c.position, fit, error)
                              : fail_damaged(error);
    if (status == PIRLS_OK)
        (*fit)->mixed = record;
    else
        pirls_free(record);
    return status;
}
