#include "pirls/aside.h"

#include "base/algebra.h"

/* How far in eta separated rows are sent. */
static const double FAR = 16;
/* The least eigenvalue of a factor that cancels columns as well as passes would. */
static const double SOUND_EIGENVALUE = 1e-7;

static pirls_status allocate(pirls_model *model, pirls_separation *s) {
    int64_t p = model->p, size = 7 * p + 3 * p / 8 + 2;
    s->direction = pirls_alloc(size, sizeof(double));
    if (!s->direction) return PIRLS_FAIL_MEMORY(model->run->error);
    pirls_spread_clear(pirls_model_context(model), size, s->direction);
    s->lengths = s->direction + p;
    s->proposal = s->lengths + p;
    s->step = s->proposal + p + 1;
    s->beta = s->step + p;
    s->own = s->beta + p;
    s->alias = s->own + p;
    s->aliased = (bool *)(s->alias + p);
    s->was_dropped = s->aliased + p;
    s->runaway = s->was_dropped + p;
    memcpy(s->aliased, model->dropped, p * sizeof(bool));
    return PIRLS_OK;
}

pirls_status pirls_aside_begin(pirls_model *model, pirls_separation *s, bool early) {
    if (!s->direction) PIRLS_TRY(allocate(model, s));
    if (early && !s->has_lengths) {
        pirls_model_copy(model, model->lengths, s->lengths);
        pirls_model_guess_alias(model, s->alias);
    }
    s->has_lengths |= early;
    pirls_model_copy(model, model->step, s->step);
    pirls_model_copy(model, model->beta, s->beta);
    memcpy(s->was_dropped, model->dropped, model->p * sizeof(bool));
    return PIRLS_OK;
}

pirls_status pirls_aside_measure(pirls_model *model, pirls_separation *s) {
    if (s->has_lengths) return PIRLS_OK;
    s->has_lengths = true;
    PIRLS_TRY(pirls_model_measure(model));
    for (int j = 0; j < model->p; j++) s->lengths[j] = sqrt(model->metric[j]);
    return PIRLS_OK;
}

pirls_status pirls_aside_use(pirls_model *model, pirls_mask mask) {
    model->has_metric = false;
    return pirls_mask_apply(model->run, mask);
}

pirls_mask pirls_aside_mask(const pirls_separation *s) {
    return (pirls_mask){.cuts = s->cuts.memory, .cut_count = s->cut_count};
}

pirls_status pirls_aside_cancel(pirls_model *model, bool factored, double *v) {
    if (factored) {
        bool empty = true;
        model->system->cancel(model, v);
        for (int j = 0; j < model->p; j++) empty &= model->dropped[j] || v[j] == 0;
        if (empty || (!model->whitened && model->system->least(model) >= SOUND_EIGENVALUE))
            return PIRLS_OK;
        for (int j = 0; j < model->p; j++) v[j] = model->dropped[j] ? v[j] : 0;
    }
    return pirls_newton_project(model, 0, 0, false, v);
}

pirls_status pirls_aside_prove(pirls_model *model, const pirls_separation *s, pirls_proof *proof) {
    const pirls_query query = {
        .kind = PIRLS_QUERY_LIMITS, .beta = model->beta, .v = s->proposal, .cut = proof->cut};
    pirls_answer *moved = &proof->moved;
    PIRLS_TRY(pirls_query_ask(model->run, &query, moved));
    proof->holds =
        moved->count > 0 && moved->limit <= moved->now + 1e-12 * fabs(moved->now) + 1e-200;
    return PIRLS_OK;
}

pirls_status pirls_aside_set(pirls_model *model, pirls_separation *s, bool early,
                             pirls_proof *proof) {
    pirls_run *run = model->run;
    const pirls_least before = run->least;
    int64_t p = model->p;
    double *cuts = pirls_buffer_reserve(&s->cuts, (s->cut_count + 1) * (p + 1), sizeof *cuts);
    if (!cuts) return PIRLS_FAIL_MEMORY(run->error);
    cuts += s->cut_count++ * (p + 1);
    pirls_model_copy(model, s->proposal, cuts);
    cuts[p] = proof->cut;
    PIRLS_TRY(pirls_aside_use(model, pirls_aside_mask(s)));
    PIRLS_TRY(pirls_run_find_least(run));
    double least = before.total - run->least.total, left = proof->moved.limit - least;
    proof->lost = proof->moved.now - least;
    if (early && (before.unbounded || left > 1e-12 * (proof->lost + fabs(before.total)))) {
        proof->holds = false;
        s->cut_count--;
        run->least = before;
        return pirls_aside_use(model, pirls_aside_mask(s));
    }
    s->count += proof->moved.count;
    s->limit += proof->moved.limit;
    s->deviance += left;
    return PIRLS_OK;
}

pirls_status pirls_aside_resume(pirls_model *model, pirls_separation *s, const double *way,
                                double length, double objective) {
    if (way) pirls_model_add(model, s->beta, FAR / length, way, s->beta);
    pirls_model_add(model, s->beta, 1, s->step, model->beta);
    PIRLS_TRY(pirls_model_evaluate(model, model->beta, true));
    if (model->finite && model->objective <= objective + 1e-11 * fabs(objective)) return PIRLS_OK;
    pirls_model_copy(model, s->beta, model->beta);
    return pirls_model_evaluate(model, model->beta, true);
}
