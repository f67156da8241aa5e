/* Sources and parts that hold bad rows, fail, change or garble their messages. */
#include <stdio.h>
#include <string.h>

#include "support/batches.h"

static sample counts(void) { return sample_draw(sample_pair("poisson", "log"), 210, 3); }

static pirls_status try_batches(batches *all, int way) {
    pirls_fit *fit = NULL;
    return fit_batches(all, way, NULL, &fit);
}

BACKEND_LOOP(errors_give_the_row_among_all, WAYS) {
    sample s = counts();
    s.y[150] = -1;
    ASSERT_FAILS(try_batches(cut_sample(&s), _i), PIRLS_ERROR_DATA, "row 150: the response -1");
    s.y[150] = NAN;
    ASSERT_FAILS(try_batches(cut_sample(&s), _i), PIRLS_ERROR_DATA, "row 150: the response is NaN");
    s.y[150] = 1;
    s.x[2 * s.n + 205] = INFINITY;
    ASSERT_FAILS(try_batches(cut_sample(&s), _i), PIRLS_ERROR_DATA,
                 "row 205, column 2: the design");
    ck_assert_int_eq(error.row, 205);
    ck_assert_int_eq(strncmp(error.message + error.cause, "the design", 10), 0);
    s.weights = DOUBLES(s.n);
    ASSERT_FAILS(try_batches(cut_sample(&s), _i), PIRLS_ERROR_DATA, "every weight is zero");
}

BACKEND_LOOP(batches_must_go_together, WAYS) {
    sample s = counts();
    batches *all = cut_sample(&s);
    all->batch[2].data = make_dense(s.x, 1, 2);
    ASSERT_FAILS(try_batches(all, _i), PIRLS_ERROR_ARGUMENT, "starts here has 2 columns");
    ck_assert_int_eq(error.row, 30);
    all = cut_sample(&s);
    all->batch[3].response.y.length--;
    ASSERT_FAILS(try_batches(all, _i), PIRLS_ERROR_ARGUMENT, "`y`");
    all->count = 1;
    ASSERT_FAILS(try_batches(all, _i), PIRLS_ERROR_DATA, "has any rows");
}

BACKEND_LOOP(firth_is_refused_before_any_row_is_read, WAYS) {
    sample s = counts();
    batches *all = cut_sample(&s);
    pirls_options options = make_options();
    pirls_fit *fit = NULL;
    options.firth = 1;
    ASSERT_FAILS(fit_batches(all, _i, &options, &fit), PIRLS_ERROR_ARGUMENT, "Firth");
    ck_assert_int_eq(all->passes, 0);
}

static pirls_status break_down(batches *all, int64_t index, pirls_error *failure) {
    if (all->passes != all->when || index != 3) return PIRLS_OK;
    (void)snprintf(failure->message, sizeof failure->message, "the disk is gone");
    return PIRLS_ERROR_SOURCE;
}

static int count_down(const pirls_progress *progress, void *left) {
    (void)progress;
    return --*(int64_t *)left == 0;
}

/* The fit is separated, so that it asks everything there is to ask. */
BACKEND_LOOP(a_fit_may_fail_or_be_cancelled_in_any_pass, WAYS) {
    sample s = counts();
    for (int64_t i = 0; i < s.n; i++) s.x[s.n + i] = i % 3 == 0, s.y[i] *= i % 3 != 0;
    batches *all = cut_sample(&s);
    ASSERT_OK(try_batches(all, _i));
    int64_t passes = all->passes, left = 0;
    pirls_options options = make_options();
    options.progress = count_down;
    options.user = &left;
    for (int64_t k = 1; k <= passes; k++) {
        pirls_fit *fit = NULL;
        left = k;
        ASSERT_FAILS(fit_batches(all, _i, &options, &fit), PIRLS_ERROR_CANCELLED, "cancelled");
    }
    all->meddle = break_down;
    for (all->when = 1; all->when <= passes; all->when++)
        ASSERT_FAILS(try_batches(all, _i), PIRLS_ERROR_SOURCE, " 3 failed: the disk is gone");
    ASSERT_OK(try_batches(all, _i));
}

static pirls_status build_badly(batches *all, int64_t index, pirls_error *failure) {
    static const int8_t codes[] = {0, 1, 7};
    (void)all;
    pirls_factor factor = {.codes = {codes, 3, PIRLS_INT8}, .levels = 2};
    return index == 3 ? pirls_data_add_factor(make_data(3), &factor, failure) : PIRLS_OK;
}

BACKEND_LOOP(an_error_in_building_a_batch_is_passed_on, WAYS) {
    sample s = counts();
    batches *all = cut_sample(&s);
    all->meddle = build_badly;
    ASSERT_FAILS(try_batches(all, _i), PIRLS_ERROR_DATA, "row 33, column 0: the factor");
}

enum { RESPONSE, DESIGN, EMPTIED, SHORTER, LONGER, CHANGES };

static pirls_status change(batches *all, int64_t index, pirls_error *failure) {
    (void)failure;
    if (all->passes != 3 || index != 0) return PIRLS_OK;
    drop_parts(all);
    if (all->when == RESPONSE) all->batch[3].response.y.values = all->batch[5].response.y.values;
    if (all->when == DESIGN) all->batch[2].data = make_dense(all->batch[1].response.y.values, 1, 3);
    if (all->when == EMPTIED) all->batch[5] = all->batch[0];
    if (all->when == SHORTER) all->count = 6;
    if (all->when == LONGER) all->batch[all->count++] = all->batch[1];
    return PIRLS_OK;
}

BACKEND_LOOP(rows_that_change_are_an_error, CHANGES) {
    static const char *const signs[] = {"3 is not what it was", "2 is not what it was",
                                        "5 is not what it was", "6 is gone", "8 is new"};
    sample s = counts();
    for (int way = 0; way < (_i < SHORTER ? WAYS : 1); way++) {
        batches *all = cut_sample(&s);
        all->meddle = change;
        all->when = _i;
        ASSERT_FAILS(try_batches(all, way), PIRLS_ERROR_SOURCE, signs[_i]);
    }
}

static pirls_message copy_of(pirls_message message) {
    char *odd = (char *)scratch(message.length + 1, 1) + 1;
    return (pirls_message){memcpy(odd, message.bytes, message.length), message.length};
}

/* Every shortening of a request, and a flipped bit in each of its bytes, is refused. */
static pirls_status garble_requests(int64_t index, pirls_message request, pirls_message *reply,
                                    void *all, pirls_error *failure) {
    pirls_part *part = ((batches *)all)->parts[index];
    pirls_message copy = copy_of(request);
    for (int64_t k = 0; index == 1 && part && k < copy.length; k++) {
        bool refused = pirls_part_serve(part, (pirls_message){copy.bytes, k}, reply, NULL) != 0;
        ((unsigned char *)copy.bytes)[k] ^= 1U << k % 8;
        refused &= pirls_part_serve(part, copy, reply, NULL) == PIRLS_ERROR_ARGUMENT;
        ((unsigned char *)copy.bytes)[k] ^= 1U << k % 8;
        if (!refused) ck_abort_msg("byte %d went unnoticed", (int)k);
    }
    pirls_status status = ask_part(index, copy, reply, all, failure);
    *reply = copy_of(*reply);
    return status;
}

enum { NOTHING, CUT_SHORT, FLIPPED, ECHOED, STALE, GARBLINGS };

static pirls_status garble_replies(int64_t index, pirls_message request, pirls_message *reply,
                                   void *user, pirls_error *failure) {
    static pirls_message earlier;
    batches *all = user;
    pirls_status status = ask_part(index, request, reply, all, failure);
    if (index != 3) return status;
    *reply = copy_of(*reply);
    if (all->passes < 3) earlier = *reply;
    if (all->passes < 3) return status;
    if (all->when == NOTHING) *reply = (pirls_message){0};
    if (all->when == CUT_SHORT) reply->length -= 8;
    if (all->when == FLIPPED) ((unsigned char *)reply->bytes)[reply->length - 1] ^= 0x80U;
    if (all->when == ECHOED) *reply = request;
    if (all->when == STALE) *reply = earlier;
    return status;
}

BACKEND_TEST(malformed_messages_are_refused_and_unaligned_ones_read) {
    sample s = counts();
    batches *all = cut_sample(&s);
    pirls_fit *fit = NULL;
    ASSERT_OK(
        pirls_fit_from_parts(context, BATCHES, garble_requests, all, s.family, NULL, &fit, &error));
    assert_same_fit(fit, sample_fit(&s, NULL), 1e-10);
    pirls_fit_destroy(fit);
    ASSERT_FAILS(pirls_part_serve(all->parts[1], (pirls_message){0}, &(pirls_message){0}, &error),
                 PIRLS_ERROR_ARGUMENT, "not a request");
    for (all->when = 0; all->when < GARBLINGS; all->when++) {
        all->passes = 0;
        ASSERT_FAILS(pirls_fit_from_parts(context, BATCHES, garble_replies, all, s.family, NULL,
                                          &fit, &error),
                     PIRLS_ERROR_SOURCE, "part 3 did not give a reply");
    }
}

BACKEND_TEST(a_part_must_have_the_family_of_the_fit) {
    sample s = counts();
    pirls_fit *fit = NULL;
    ASSERT_FAILS(pirls_fit_from_parts(context, BATCHES, ask_part, cut_sample(&s),
                                      make_family("poisson", "sqrt"), NULL, &fit, &error),
                 PIRLS_ERROR_ARGUMENT, "another family or link");
}

TEST(calls_on_sources_and_parts_check_their_arguments) {
    sample s = counts();
    pirls_fit *fit = NULL;
    pirls_part *part = NULL;
    ASSERT_FAILS(pirls_fit_from_source(context, NULL, NULL, s.family, NULL, &fit, &error),
                 PIRLS_ERROR_ARGUMENT, "`source`");
    ASSERT_FAILS(pirls_fit_from_parts(context, 0, ask_part, NULL, s.family, NULL, &fit, &error),
                 PIRLS_ERROR_ARGUMENT, "0 parts");
    ASSERT_FAILS(pirls_part_create(context, make_dense(s.x, s.n, s.p), s.family, NULL, backend,
                                   &part, &error),
                 PIRLS_ERROR_ARGUMENT, "`response`");
}
