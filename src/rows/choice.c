#include "rows/choice.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/error.h"
#include "jit/module.h"
#include "rows/recoded.h"

static const pirls_backend_table *host_of(const pirls_problem *problem) {
    return pirls_backend_for(&pirls_cpu_backend, problem->data);
}

static const pirls_backend_table *card_of(const pirls_problem *problem) {
    const pirls_backend_table *stand_in = problem->context->card;
    return pirls_backend_for(stand_in ? stand_in : &pirls_gpu_backend, problem->data);
}

/* Fills `paid` from `seconds`, up to `price`, and returns what is still owed. */
static double pay(double *seconds, double *paid, double price) {
    double owed = fmax(price - *paid, 0), part = fmin(*seconds, owed);
    *paid += part;
    *seconds -= part;
    return owed - part;
}

/* Sets `seconds` more against the card's setup, and returns what is left of that. */
static double forgo(pirls_choice *choice, const pirls_problem *problem, const pirls_cost *card,
                    double seconds) {
    pirls_data_notes *notes = problem->data->notes;
    double owed = pay(&seconds, &choice->forgone, card->setup - card->upload - card->start);
    pthread_mutex_lock(&notes->lock);
    owed += pay(&seconds, &notes->forgone, card->upload);
    pthread_mutex_unlock(&notes->lock);
    return owed + pay(&seconds, &problem->context->forgone, card->start);
}

/* What was forgone buys one try, so a card that refuses is not asked again at every call. */
static void spend(pirls_choice *choice, const pirls_problem *problem, const pirls_cost *card) {
    pirls_data_notes *notes = problem->data->notes;
    pthread_mutex_lock(&notes->lock);
    notes->forgone = 0;
    pthread_mutex_unlock(&notes->lock);
    problem->context->forgone = fmax(problem->context->forgone - card->start, 0);
    choice->design = NULL;
    choice->due = false;
}

static double pass_seconds(const pirls_cost *cost, bool gram) {
    return gram ? cost->gram_pass : cost->gradient_pass;
}

/* A body that NVRTC rejects may still be good C, which takes a compiler to find out. */
bool pirls_backend_gives_way(pirls_status status) {
    if (status == PIRLS_ERROR_COMPILE) return pirls_module_can_compile();
    return status == PIRLS_ERROR_NO_GPU || status == PIRLS_ERROR_MEMORY ||
           status == PIRLS_ERROR_GPU;
}

/* Says why the card is given up, or passes on a failure that the host would not mend. */
static pirls_status give_way(pirls_status status, const pirls_error *refusal, char *reason,
                             pirls_error *error) {
    if (!pirls_backend_gives_way(status)) {
        if (error) *error = *refusal;
        return status;
    }
    pirls_refusal_quote(refusal, reason);
    return PIRLS_OK;
}

/* Only a device that has been started can say whether the rows must be streamed. */
static pirls_status start(const pirls_problem *problem, pirls_cost *card, pirls_error *refusal) {
    if (problem->context->attached[PIRLS_BACKEND_GPU].state) return PIRLS_OK;
    PIRLS_TRY(card_of(problem)->probe(problem->context, refusal));
    *card = card_of(problem)->cost(problem);
    return PIRLS_OK;
}

pirls_status pirls_choice_open(pirls_choice *choice, pirls_problem *problem, double passes,
                               const pirls_backend_table **table, char reason[PIRLS_REASON_SIZE],
                               pirls_error *error) {
    if (choice->on_card) {
        *table = card_of(problem);
        return pirls_choice_reopen(choice, problem, table, reason, error);
    }
    bool gram = problem->family;
    pirls_cost host = host_of(problem)->cost(problem), card = card_of(problem)->cost(problem);
    double cpu = host.setup + passes * pass_seconds(&host, gram);
    double owed = isfinite(card.setup) ? forgo(choice, problem, &card, 0) : INFINITY;
    double gpu = card.setup + passes * pass_seconds(&card, gram);
    bool tries = owed + passes * pass_seconds(&card, gram) < cpu;
    pirls_error refusal;
    pirls_status status = PIRLS_OK;
    if (tries) {
        spend(choice, problem, &card);
        status = start(problem, &card, &refusal);
        gpu = fmax(gpu, card.setup + passes * pass_seconds(&card, gram));
        tries = status != PIRLS_OK || owed + passes * pass_seconds(&card, gram) < cpu;
    }
    (void)snprintf(
        reason, PIRLS_REASON_SIZE, "expected to take %.2g s on the CPU and %.2g s on a GPU%s", cpu,
        gpu, tries && gpu >= cpu ? ", but earlier calls on the CPU have lost the difference" : "");
    if (tries) {
        *table = card_of(problem);
        if (status == PIRLS_OK) status = (*table)->open(problem, &refusal);
        choice->on_card = status == PIRLS_OK;
        if (choice->on_card) return PIRLS_OK;
        PIRLS_TRY(give_way(status, &refusal, reason, error));
    } else if (gram && isfinite(owed) && card.gram_pass < host.gram_pass) {
        choice->design = problem->data;
    }
    *table = host_of(problem);
    return (*table)->open(problem, error);
}

void pirls_choice_keep(pirls_choice *choice, const pirls_problem *problem, double passes) {
    if (choice->design) {
        pirls_cost host = host_of(problem)->cost(problem), card = card_of(problem)->cost(problem);
        (void)forgo(choice, problem, &card, passes * (host.gram_pass - card.gram_pass));
    }
    *choice = (pirls_choice){0};
}

pirls_status pirls_choice_reopen(pirls_choice *choice, pirls_problem *problem,
                                 const pirls_backend_table **table, char reason[PIRLS_REASON_SIZE],
                                 pirls_error *error) {
    if (!choice->on_card) return (*table)->open(problem, error);
    pirls_error refusal;
    pirls_status status = (*table)->open(problem, &refusal);
    if (status == PIRLS_OK) return status;
    PIRLS_TRY(give_way(status, &refusal, reason, error));
    choice->on_card = false;
    *table = host_of(problem);
    return (*table)->open(problem, error);
}

/* The members of pirls_choice_answer. */
typedef struct call {
    pirls_problem *problem;
    const pirls_request *request;
    const pirls_backend_table **table;
    bool *open;
    char *reason;
} call;

/* The new backend is told of the mask, as the old one was. */
static pirls_status move_to(const pirls_backend_table *table, const call *c, pirls_error *error) {
    if (*c->open) (*c->table)->close(c->problem);
    *c->table = table;
    pirls_status status = table->open(c->problem, error);
    *c->open = status == PIRLS_OK;
    if (!*c->open || pirls_mask_is_empty(&c->request->mask)) return status;
    const pirls_request notice = {
        .kind = PIRLS_ASK_MASK, .point.params = c->request->point.params, .mask = c->request->mask};
    return table->answer(c->problem, &notice, NULL, error);
}

static pirls_status move_to_card(pirls_choice *choice, const call *c, pirls_error *error) {
    pirls_problem *problem = c->problem;
    pirls_cost host = host_of(problem)->cost(problem), card = card_of(problem)->cost(problem);
    pirls_error refusal;
    spend(choice, problem, &card);
    pirls_status status = start(problem, &card, &refusal);
    if (status != PIRLS_OK) return give_way(status, &refusal, c->reason, error);
    if (card.gram_pass >= host.gram_pass) return PIRLS_OK;
    (void)snprintf(c->reason, PIRLS_REASON_SIZE,
                   "%" PRId64 " passes on the CPU had lost what moving to a GPU takes",
                   choice->passes);
    status = move_to(card_of(problem), c, &refusal);
    choice->on_card = status == PIRLS_OK;
    if (choice->on_card) return PIRLS_OK;
    PIRLS_TRY(give_way(status, &refusal, c->reason, error));
    return move_to(host_of(problem), c, error);
}

pirls_status pirls_choice_retreat(pirls_choice *choice, pirls_problem *problem, pirls_status status,
                                  const pirls_error *refusal, const pirls_request *notice,
                                  const pirls_backend_table **table, bool *open,
                                  char reason[PIRLS_REASON_SIZE], pirls_error *error) {
    PIRLS_TRY(give_way(status, refusal, reason, error));
    choice->on_card = false;
    return move_to(host_of(problem), &(call){problem, notice, table, open, reason}, error);
}

static pirls_status answer_on_card(pirls_choice *choice, const call *c, pirls_reply *reply,
                                   pirls_error *error) {
    const pirls_reply empty = reply ? *reply : (pirls_reply){0};
    pirls_error refusal;
    pirls_status status = (*c->table)->answer(c->problem, c->request, reply, &refusal);
    if (status == PIRLS_OK) return status;
    PIRLS_TRY(pirls_choice_retreat(choice, c->problem, status, &refusal, c->request, c->table,
                                   c->open, c->reason, error));
    if (reply) *reply = empty;
    return (*c->table)->answer(c->problem, c->request, reply, error);
}

/* The backends draw subsamples of their own, so a fit moves only at a pass over all the rows. */
static bool reads_all(const pirls_request *request) {
    const pirls_point *point = &request->point;
    return (request->kind == PIRLS_ASK_SUMS || request->kind == PIRLS_ASK_LADDER) &&
           !point->intercept_only && point->stride <= 1 && !point->events_only;
}

pirls_status pirls_choice_answer(pirls_choice *choice, pirls_problem *problem,
                                 const pirls_request *request, pirls_reply *reply,
                                 const pirls_backend_table **table, bool *open,
                                 char reason[PIRLS_REASON_SIZE], pirls_error *error) {
    const call c = {problem, request, table, open, reason};
    if (choice->due && choice->design == problem->data && reads_all(request))
        PIRLS_TRY(move_to_card(choice, &c, error));
    if (choice->on_card) return answer_on_card(choice, &c, reply, error);
    if (choice->design == problem->data && reads_all(request)) {
        pirls_cost host = (*table)->cost(problem), card = card_of(problem)->cost(problem);
        double saved = pass_seconds(&host, request->gram) - pass_seconds(&card, request->gram);
        choice->passes++;
        choice->due =
            isfinite(card.setup) && saved > 0 && forgo(choice, problem, &card, saved) == 0;
    }
    return (*table)->answer(problem, request, reply, error);
}
