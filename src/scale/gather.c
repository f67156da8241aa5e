#include "scale/gather.h"

#include <inttypes.h>
#include <string.h>

#include "scale/hash.h"
#include "scale/narrow.h"

/* Where a pass has got to. */
typedef struct place {
    pirls_parts *parts;
    int64_t index, first;
    pirls_error *error;
} place;

pirls_status pirls_parts_make(int64_t count, pirls_exchange_fn exchange, void *user,
                              pirls_parts *parts, pirls_error *error) {
    PIRLS_REQUIRE(exchange, error);
    if (count < 1)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "there are %" PRId64 " parts. Fix: give at least one.", count);
    *parts = (pirls_parts){.exchange = exchange, .user = user, .count = count, .noun = "part"};
    return PIRLS_OK;
}

void pirls_parts_free(pirls_parts *parts) {
    pirls_buffer_free(&parts->contents);
    pirls_buffer_free(&parts->request);
    pirls_buffer_free(&parts->reply);
}

static pirls_status pass_on(const place *at, pirls_status status, int64_t row, int64_t column,
                            const char *text, size_t most) {
    return PIRLS_FAIL_AT(at->error, status, row < 0 ? -1 : at->first + row, column, "%.*s",
                         (int)most, text);
}

static pirls_status exchange(const place *at, pirls_message request, pirls_message *reply) {
    pirls_error failure = {.row = -1, .column = -1};
    pirls_status status = at->parts->exchange(at->index, request, reply, at->parts->user, &failure);
    if (status == PIRLS_OK) return status;
    failure.message[sizeof failure.message - 1] = '\0';
    if (failure.status == status && strstr(failure.message, "Fix: "))
        return pass_on(at, status, failure.row, failure.column, failure.message + failure.cause,
                       sizeof failure.message);
    return PIRLS_FAIL(at->error, status,
                      "%s %" PRId64 " failed%s%s. Fix: make its rows available, and fit again.",
                      at->parts->noun, at->index, failure.message[0] ? ": " : "", failure.message);
}

static pirls_status fail_changed(const place *at, const char *how) {
    return PIRLS_FAIL(at->error, PIRLS_ERROR_SOURCE,
                      "the rows changed during the fit: %s %" PRId64 " %s. Fix: give the same rows "
                      "in the same order in every pass.",
                      at->parts->noun, at->index, how);
}

static pirls_status fail_malformed(const place *at) {
    return PIRLS_FAIL(at->error, PIRLS_ERROR_SOURCE,
                      "%s %" PRId64 " did not give a reply of pirls " PIRLS_VERSION
                      " to this request. Fix: pass it on whole and unchanged, and use one release "
                      "everywhere.",
                      at->parts->noun, at->index);
}

static pirls_status check_content(const place *at, uint64_t content) {
    pirls_parts *parts = at->parts;
    if (parts->known && at->index >= parts->count) return fail_changed(at, "is new");
    uint64_t *contents = pirls_buffer_reserve(&parts->contents, at->index + 1, sizeof content);
    if (!contents) return PIRLS_FAIL_MEMORY(at->error);
    if (!parts->known) contents[at->index] = content;
    return contents[at->index] == content ? PIRLS_OK : fail_changed(at, "is not what it was");
}

/* `length` is the number of values that must follow it, or -1 for any. */
static pirls_status check_reply(const place *at, const pirls_sent_reply *reply, int64_t length) {
    if (!reply) return fail_malformed(at);
    PIRLS_TRY(check_content(at, reply->content));
    if (reply->status != PIRLS_OK)
        return pass_on(at, (pirls_status)reply->status, reply->row, reply->column,
                       (const char *)(reply + 1), reply->length * sizeof(double));
    if (reply->rows > PIRLS_MAX_ROWS - at->first)
        return PIRLS_FAIL(at->error, PIRLS_ERROR_LIMIT,
                          "the rows are past the limit of 2^40. Fix: use fewer rows.");
    return reply->rows > 0 && length >= 0 && !reply->narrowed && reply->length != length
               ? fail_malformed(at)
               : PIRLS_OK;
}

static pirls_status add(const place *at, const pirls_request *request, int64_t columns,
                        pirls_sent_reply *sent, pirls_reply *total) {
    pirls_row_list rows = {.storage.memory = sent + 1, .count = sent->length};
    pirls_reply part = sent->reply;
    if (sent->narrowed)
        return request->eliminated.width &&
                       pirls_narrow_add(total, part, request, columns, at->first,
                                        (double *)(sent + 1), sent->length)
                   ? PIRLS_OK
                   : fail_malformed(at);
    part.rows = &rows;
    part.clusters.count = sent->length / pirls_cluster_width(&request->scoring, columns);
    pirls_reply_place(&part, request, columns, (double *)(sent + 1));
    return pirls_reply_add(total, &part, request, columns, at->first, at->error);
}

pirls_status pirls_gather(pirls_run *run, pirls_parts *parts, const pirls_request *request,
                          pirls_reply *total, pirls_watcher watch) {
    place at = {.parts = parts, .error = run->error};
    pirls_message sent;
    int64_t columns = run->problem.data->columns;
    bool lists = watch || total->rows || total->clusters.lines;
    int64_t length = lists ? -1 : pirls_reply_length(request, columns);
    pirls_reply_clear(total, request, columns);
    const pirls_sent_request asked = {.family = pirls_hash_family(run->family),
                                      .columns = columns,
                                      .curvature = run->problem.curvature,
                                      .tally = parts->tally,
                                      .request = *request};
    PIRLS_TRY(pirls_request_write(asked, &parts->request, &sent, at.error));
    for (; parts->ended || at.index < parts->count; at.index++) {
        pirls_message received = {0};
        pirls_sent_reply *reply = NULL;
        if (parts->ended && at.index > 0) PIRLS_TRY(pirls_run_poll(run));
        PIRLS_TRY(exchange(&at, sent, &received));
        if (parts->ended && *parts->ended) break;
        PIRLS_TRY(pirls_reply_read(received, sent, &parts->reply, &reply, at.error));
        PIRLS_TRY(check_reply(&at, reply, length));
        if (reply->rows == 0) continue;
        if (*reply->retreat) memcpy(parts->retreat, reply->retreat, sizeof parts->retreat - 1);
        if (watch) PIRLS_TRY(watch(run->problem.state, reply, at.first, at.error));
        PIRLS_TRY(add(&at, request, columns, reply, total));
        at.first += reply->rows;
    }
    if (parts->known && at.index < parts->count) return fail_changed(&at, "is gone");
    parts->count = at.index;
    parts->known = true;
    return PIRLS_OK;
}
