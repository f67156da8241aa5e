#include "results/meat.h"

#include <float.h>
#include <sys/param.h>

#include "base/algebra.h"
#include "linalg/blas.h"
#include "linalg/whiten.h"

/* The levels or clusters that go to BLAS at once, and the sums that a request for clusters has. */
enum { BLOCK = 256, LEAST_SUMS = 1 << 22, MOST_SUMS = 1 << 24 };

/* The variance inflation from which columns are whitened, or centred on their levels. */
static const double INFLATED = 1e4;

static void mirror(size_t p, double *m, bool swap) {
    for (size_t j = 0; j < p; j++)
        for (size_t i = 0; i < j; i++) {
            double lower = m[i * p + j];
            m[i * p + j] = m[j * p + i];
            if (swap) m[j * p + i] = lower;
        }
}

void pirls_congruence(int p, const double *a, double *m) {
    if (p == 0) return;
    mirror(p, m, false);
    pirls_dtrmm(p, p, a, p, m, p);
    mirror(p, m, true);
    pirls_dtrmm(p, p, a, p, m, p);
}

/* ---- By rows: a Gram matrix with the squared scores for weights. It is never formed for columns
 * that nearly cancel, with each other or with the levels. ---- */

typedef struct squares {
    pirls_meat *meat;
    int64_t q, levels;
    pirls_request request;
    pirls_sums sums;
    double *spare;   /* q by q */
    double *vectors; /* three of q */
    double *block;   /* BLOCK by q */
    double *means;   /* of the columns in each level, as they were given */
    int64_t *centred;
    bool *dropped, *is_centred;
    pirls_basis basis;
    pirls_buffer centres;
} squares;

/* About the largest product of a diagonal entry of L L' with that of its inverse. */
static double inflation(const squares *s, const double *root) {
    enum { PROBES = 4 };
    size_t p = s->q;
    double *y = s->vectors, *variance = y + p, *square = variance + p, largest = 0;
    pirls_clear(2 * p, variance);
    for (size_t q = 0; q < PROBES; q++)
        for (size_t j = 0; j < p; j++) {
            const double *column = root + j * p;
            double rest = pirls_generic((int)(PROBES * j + q)) / 1.5 - pirls_dot((int)j, column, y);
            y[j] = column[j] != 0 ? rest / column[j] : 0;
            square[j] += y[j] * y[j] / PROBES;
            for (size_t i = 0; q == 0 && i <= j; i++) variance[i] += column[i] * column[i];
        }
    for (size_t j = 0; j < p; j++) largest = fmax(largest, variance[j] * square[j]);
    return largest;
}

/* T^-1 L, the root for the columns of X T. */
static const double *turn_root(const squares *s) {
    if (!s->request.transform) return s->meat->fit->root;
    pirls_copy(s->q * s->q, s->meat->fit->root, s->spare);
    for (pirls_transform leading = *s->request.transform; leading.columns > 0; leading.columns--)
        pirls_transform_solve(&leading, s->spare + (leading.columns - 1) * s->q);
    return s->spare;
}

static const double *cell_of(const squares *s, int64_t level) {
    return s->sums.cells + level * (PIRLS_CELL_PRODUCTS + s->q);
}

static double mean_of(const squares *s, int64_t level, int64_t j) {
    const double *cell = cell_of(s, level);
    return cell[PIRLS_CELL_DIAGONAL] > 0 ? cell[PIRLS_CELL_PRODUCTS + j] / cell[PIRLS_CELL_DIAGONAL]
                                         : 0;
}

static int write_means(const squares *s, int64_t first) {
    int count = (int)MIN(BLOCK, s->levels - first);
    for (int i = 0; i < count; i++)
        for (int64_t j = 0; j < s->q; j++) s->block[j * BLOCK + i] = mean_of(s, first + i, j);
    return count;
}

/* Adds the squares of the block's rows to the Gram matrix, each times its level's weight. */
static void add_block(const squares *s, int64_t first, int count, double sign) {
    for (int i = 0; i < count; i++) {
        double size = sqrt(cell_of(s, first + i)[PIRLS_CELL_DIAGONAL]);
        for (int64_t j = 0; j < s->q; j++) s->block[j * BLOCK + i] *= size;
    }
    if (s->q) pirls_dsyrk((int)s->q, count, sign, s->block, BLOCK, 1, s->sums.gram, (int)s->q);
}

/* Leaves in the Gram matrix what varies within the levels. Returns whether some column that is not
 * yet centred lost too much by that, and marks those. */
static bool take_out_levels(squares *s) {
    int64_t q = s->q;
    for (int64_t j = 0; j < q; j++) s->vectors[j] = s->sums.gram[j * q + j];
    for (int64_t first = 0; first < s->levels; first += BLOCK)
        add_block(s, first, write_means(s, first), -1);
    bool lost = false;
    for (int64_t j = 0; j < q; j++)
        if (!s->dropped[j] && !s->is_centred[j] &&
            s->vectors[j] > INFLATED * s->sums.gram[j * q + j])
            lost = s->is_centred[j] = true;
    return lost;
}

/* Centres the marked columns, and those that the transform changes. */
static pirls_status set_centres(squares *s, bool first_round) {
    const pirls_transform *transform = s->request.transform;
    int64_t q = s->q, count = 0;
    for (int64_t j = 0; j < q; j++) {
        s->is_centred[j] |= transform && pirls_transform_changes(transform, j);
        if (s->is_centred[j]) s->centred[count++] = j;
    }
    double *centres = pirls_buffer_reserve(&s->centres, (s->levels + 1) * count, sizeof *centres);
    if (!centres) return PIRLS_FAIL_MEMORY(s->meat->asker.run->error);
    for (int64_t l = 0; l < s->levels; l++) {
        for (int64_t j = 0; first_round && j < q; j++) s->means[l * q + j] = mean_of(s, l, j);
        pirls_copy(q, s->means + l * q, s->vectors);
        pirls_transform_transposed_times(transform, s->vectors);
        for (int64_t k = 0; k < count; k++) centres[l * count + k] = s->vectors[s->centred[k]];
    }
    pirls_clear(count, centres + s->levels * count);
    s->request.eliminated = (pirls_elimination){.first = s->meat->fit->first_level,
                                                .width = s->levels,
                                                .centred = count,
                                                .columns = s->centred,
                                                .centres = centres};
    return PIRLS_OK;
}

static pirls_status find_gram(squares *s) {
    const pirls_asker *asker = &s->meat->asker;
    const pirls_cholesky copy = {.p = (int)s->q,
                                 .r = s->spare,
                                 .context = asker->run->problem.context,
                                 .table = asker->run->table};
    for (int round = 0, whitenings = 0;; round++) {
        pirls_reply reply = pirls_reply_empty();
        reply.sums = s->sums;
        PIRLS_TRY(asker->ask(asker->state, &s->request, &reply));
        bool changed = take_out_levels(s);
        if (!changed && whitenings < PIRLS_MAX_WHITENINGS &&
            inflation(s, turn_root(s)) >= INFLATED) {
            pirls_copy(s->q * s->q, s->sums.gram, s->spare);
            const pirls_whitening job = {
                &copy, pirls_nearest_kin(whitenings++), PIRLS_KIN_ALL, s->dropped, NULL, NULL};
            PIRLS_TRY(
                pirls_whiten(&job, &s->basis, &s->request.transform, &changed, asker->run->error));
        }
        if (!changed) return PIRLS_OK;
        if (s->levels) PIRLS_TRY(set_centres(s, round == 0));
    }
}

/* Adds what varies between the levels: each one's mean of F'x. */
static void add_levels(const squares *s, const double *root) {
    const pirls_meat *meat = s->meat;
    const pirls_elimination *cut = &s->request.eliminated;
    const int64_t *picks = meat->request.scoring.picks;
    int64_t q = s->q;
    for (int64_t first = 0; first < s->levels; first += BLOCK) {
        int count = write_means(s, first);
        for (int64_t i = 0; i < count; i++)
            for (int64_t k = 0; k < cut->centred; k++)
                s->block[cut->columns[k] * BLOCK + i] +=
                    cut->centres[(first + i) * cut->centred + k];
        if (q) pirls_dtrmm(count, (int)q, root, (int)q, s->block, BLOCK);
        for (int64_t i = 0, l = first; i < count; i++, l++) {
            for (int64_t j = 0; j < q; j++)
                s->block[j * BLOCK + i] += meat->fit->level_root[l * q + j];
            if (!picks || picks[l] < 0) continue;
            double *column = meat->matrix + (q + picks[l]) * meat->side;
            column[q + picks[l]] = cell_of(s, l)[PIRLS_CELL_DIAGONAL];
            for (int64_t j = 0; j < q; j++)
                column[j] = column[q + picks[l]] * s->block[j * BLOCK + i];
        }
        add_block(s, first, count, 1);
    }
}

static pirls_status add_squares(squares *s) {
    const pirls_meat *meat = s->meat;
    int64_t q = s->q;
    for (int64_t j = 0; j < q; j++) s->dropped[j] = meat->fit->root[j * q + j] == 0;
    s->request.scoring.no_rest = 1e-10 + 16 * DBL_EPSILON * sqrt(inflation(s, meat->fit->root));
    PIRLS_TRY(find_gram(s));
    const double *root = turn_root(s);
    pirls_congruence((int)q, root, s->sums.gram);
    add_levels(s, root);
    for (int64_t j = 0; j < q; j++)
        pirls_copy(j + 1, s->sums.gram + j * q, meat->matrix + j * meat->side);
    return PIRLS_OK;
}

/* With several predictors, whoever has the rows multiplies by the root. */
static pirls_status add_joint_squares(const pirls_meat *meat, int power) {
    const pirls_asker *asker = &meat->asker;
    if (power)
        return PIRLS_FAIL(asker->run->error, PIRLS_ERROR_ARGUMENT,
                          "HC2 and HC3 need leverages, which a fit with several predictors does "
                          "not have. Fix: use HC0, HC1 or clusters.");
    pirls_request request = meat->request;
    pirls_reply reply = pirls_reply_empty();
    request.kind = PIRLS_ASK_SUMS;
    request.gram = true;
    request.stage.weight = PIRLS_WEIGHT_SQUARED_SCORE;
    request.scoring.root.others = meat->fit->root;
    reply.sums.gram = meat->matrix;
    reply.sums.gradient = pirls_alloc_zeros(meat->side, sizeof(double));
    if (!reply.sums.gradient) return PIRLS_FAIL_MEMORY(asker->run->error);
    pirls_status status = asker->ask(asker->state, &request, &reply);
    pirls_free(reply.sums.gradient);
    return status;
}

pirls_status pirls_meat_by_rows(pirls_meat *meat, int power) {
    const pirls_fit *fit = meat->fit;
    if (fit->joint) return add_joint_squares(meat, power);
    int64_t q = pirls_fit_others(fit);
    squares s = {.meat = meat, .q = q, .levels = fit->levels, .request = meat->request};
    s.request.kind = PIRLS_ASK_SUMS;
    s.request.gram = true;
    s.request.stage.weight = PIRLS_WEIGHT_SQUARED_SCORE;
    if (fit->levels)
        s.request.eliminated = (pirls_elimination){.first = fit->first_level, .width = fit->levels};
    s.request.scoring = (pirls_scoring){.power = power};
    if (power) s.request.scoring.root = pirls_byrow_root(fit);
    int64_t length = pirls_reply_length(&s.request, fit->columns), block = fit->levels ? BLOCK : 0;
    double *room = pirls_alloc(length + q * (q + 3 + block + fit->levels + 2), sizeof *room);
    if (!room) return PIRLS_FAIL_MEMORY(meat->asker.run->error);
    pirls_reply reply = pirls_reply_empty();
    pirls_reply_place(&reply, &s.request, fit->columns, room);
    s.sums = reply.sums;
    s.spare = room + length;
    s.vectors = s.spare + q * q;
    s.block = s.vectors + 3 * q;
    s.means = s.block + block * q;
    s.centred = (int64_t *)(s.means + fit->levels * q);
    s.dropped = memset(s.centred + q, 0, 2 * q * sizeof *s.dropped);
    s.is_centred = s.dropped + q;
    pirls_status status = add_squares(&s);
    pirls_free(room);
    pirls_buffer_free(&s.basis.storage);
    pirls_buffer_free(&s.centres);
    return status;
}

/* ---- By clusters ---- */

/* Adds the squares of `count` lines. `block` is BLOCK by the meat's side. */
static void add_lines(const pirls_meat *meat, const double *const *lines, int count,
                      double *block) {
    int64_t q = pirls_fit_others(meat->fit);
    for (int i = 0; i < count; i++)
        for (int64_t j = 0; j < q; j++) block[j * BLOCK + i] = lines[i][1 + j];
    if (q) pirls_dtrmm(count, (int)q, meat->fit->root, (int)q, block, BLOCK);
    for (int i = 0; meat->fit->levels && i < count; i++)
        for (int64_t j = 0; j < meat->side; j++)
            block[j * BLOCK + i] = (j < q ? block[j * BLOCK + i] : 0) + lines[i][1 + q + j];
    if (meat->side)
        pirls_dsyrk((int)meat->side, count, 1, block, BLOCK, 1, meat->matrix, (int)meat->side);
}

/* Returns the number of clusters that have weight. */
static int64_t add_window(const pirls_meat *meat, const double *line, int64_t count, int64_t width,
                          double *block) {
    const double *lines[BLOCK];
    int64_t found = 0;
    for (int64_t c = 0; c < count; c++, line += width) {
        if (*line == 0) continue;
        lines[found++ % BLOCK] = line;
        if (found % BLOCK == 0) add_lines(meat, lines, BLOCK, block);
    }
    if (found % BLOCK) add_lines(meat, lines, (int)(found % BLOCK), block);
    return found;
}

static pirls_status add_windows(pirls_meat *meat, pirls_request request, int64_t labels,
                                double *room) {
    const pirls_asker *asker = &meat->asker;
    pirls_scoring *window = &request.scoring;
    int64_t width = pirls_cluster_width(window, meat->fit->columns), clusters = 0;
    double *block = room + window->count * width;
    do {
        pirls_reply reply = pirls_reply_empty();
        pirls_reply_place(&reply, &request, meat->fit->columns, room);
        PIRLS_TRY(asker->ask(asker->state, &request, &reply));
        if (labels == 0) labels = reply.clusters.labels;
        if (labels > reply.clusters.rows)
            return PIRLS_FAIL(asker->run->error, PIRLS_ERROR_DATA,
                              "a cluster's number is not below that of the rows. Fix: number the "
                              "clusters from 0.");
        clusters += add_window(meat, room, window->count, width, block);
        window->first += window->count;
        window->count = MIN(window->count, labels - window->first);
    } while (window->count > 0);
    if (clusters < 2)
        return PIRLS_FAIL(asker->run->error, PIRLS_ERROR_DATA,
                          "all the rows are in one cluster. Fix: give at least two.");
    meat->clusters = clusters;
    return PIRLS_OK;
}

pirls_status pirls_meat_by_clusters(pirls_meat *meat, int64_t labels) {
    pirls_request request = meat->request;
    request.kind = PIRLS_ASK_CLUSTERS;
    int64_t sums = MIN(MAX(meat->fit->observations, LEAST_SUMS), MOST_SUMS);
    int64_t most = sums / pirls_cluster_width(&request.scoring, meat->fit->columns);
    request.scoring.count = labels ? MIN(most, labels) : most;
    double *room = pirls_alloc(
        pirls_reply_length(&request, meat->fit->columns) + BLOCK * meat->side, sizeof *room);
    if (!room) return PIRLS_FAIL_MEMORY(meat->asker.run->error);
    pirls_status status = add_windows(meat, request, labels, room);
    pirls_free(room);
    return status;
}
