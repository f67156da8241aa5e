#include "scale/wire.h"

#include <string.h>

#include "base/error.h"
#include "scale/hash.h"

enum { WORD = 8, REQUEST = 1, REPLY = 2, ARRAYS = 17 };

typedef struct array {
    void *pointer; /* to the request's own, which is to words of any type */
    int64_t length;
} array;

static const void *values_of(array listed) {
    const void *values = NULL;
    memcpy((void *)&values, listed.pointer, sizeof values);
    return values;
}

static void list_arrays(pirls_sent_request *sent, array arrays[ARRAYS]) {
    pirls_request *r = &sent->request;
    pirls_elimination *cut = &r->eliminated;
    int64_t p = sent->columns, width = pirls_request_width(r, p);
    pirls_root *root = &r->scoring.root;
    int64_t q = p - root->levels;
    const array all[ARRAYS] = {{(void *)&r->point.params, PIRLS_MAX_PARAMS},
                               {(void *)&r->point.beta, width},
                               {(void *)&r->direction, width},
                               {(void *)&sent->transform.starts, p - cut->width + 1},
                               {(void *)&sent->transform.sources, 2 * sent->source_count},
                               {(void *)&cut->columns, cut->centred},
                               {(void *)&cut->centres, cut->centred * (cut->width + 1)},
                               {(void *)&r->mask.cuts, r->mask.cut_count * (p + 1)},
                               {(void *)&r->mask.step, p},
                               {(void *)&r->mask.beta, p},
                               {(void *)&root->others, q * q},
                               {(void *)&root->by_level, root->levels * q},
                               {(void *)&root->variance, root->levels},
                               {(void *)&r->scoring.picks, root->levels},
                               {(void *)&r->query.beta, p},
                               {(void *)&r->query.v, p},
                               {(void *)&r->query.w, p}};
    memcpy(arrays, all, sizeof all);
}

static uint64_t seal_of(const void *bytes, int64_t length, uint64_t direction) {
    uint64_t seed = pirls_hash_bytes(direction, PIRLS_VERSION, sizeof PIRLS_VERSION);
    return pirls_hash_bytes(seed, (const char *)bytes + WORD, length - WORD);
}

static uint64_t stated_seal(pirls_message message) {
    uint64_t seal = 0;
    memcpy(&seal, message.bytes, sizeof seal);
    return seal;
}

static pirls_message seal(void *bytes, int64_t length, uint64_t direction) {
    *(uint64_t *)bytes = seal_of(bytes, length, direction);
    return (pirls_message){bytes, length};
}

/* An aligned copy of the message in `*copy`, which is NULL if its seal is broken. */
static pirls_status unseal(pirls_message message, int64_t least, uint64_t direction,
                           pirls_buffer *buffer, void **copy, pirls_error *error) {
    *copy = NULL;
    if (!message.bytes || message.length < least || message.length % WORD != 0 ||
        stated_seal(message) != seal_of(message.bytes, message.length, direction))
        return PIRLS_OK;
    void *memory = pirls_buffer_reserve(buffer, message.length, 1);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    *copy = memcpy(memory, message.bytes, message.length);
    return PIRLS_OK;
}

pirls_status pirls_request_write(pirls_sent_request sent, pirls_buffer *buffer,
                                 pirls_message *message, pirls_error *error) {
    if (sent.request.transform) {
        sent.transform = *sent.request.transform;
        sent.source_count = pirls_transform_size(&sent.transform);
        sent.request.transform = NULL;
    }
    array arrays[ARRAYS];
    list_arrays(&sent, arrays);
    int64_t at = sizeof sent / WORD, words = at;
    for (int k = 0; k < ARRAYS; k++) words += values_of(arrays[k]) ? arrays[k].length : 0;
    double *bytes = pirls_buffer_reserve(buffer, words, WORD);
    if (!bytes) return PIRLS_FAIL_MEMORY(error);
    for (int k = 0; k < ARRAYS; k++) {
        if (!values_of(arrays[k])) continue;
        memcpy(bytes + at, values_of(arrays[k]), arrays[k].length * WORD);
        memcpy(arrays[k].pointer, &(uintptr_t){1}, sizeof(uintptr_t));
        at += arrays[k].length;
    }
    *message = seal(memcpy(bytes, &sent, sizeof sent), words * WORD, REQUEST);
    return PIRLS_OK;
}

static bool in_range(const pirls_sent_request *sent) {
    const pirls_request *r = &sent->request;
    const pirls_elimination *cut = &r->eliminated;
    return (uint64_t)r->kind <= PIRLS_ASK_CLUSTERS && r->kind != PIRLS_ASK_MASK &&
           (uint64_t)r->scoring.root.levels <= (uint64_t)sent->columns &&
           (uint64_t)r->scoring.picked <= (uint64_t)r->scoring.root.levels &&
           (uint64_t)r->scoring.first <= PIRLS_MAX_ROWS &&
           (uint64_t)r->scoring.count <= INT32_MAX &&
           (uint64_t)sent->columns <= PIRLS_MAX_COLUMNS + PIRLS_MAX_LEVELS && !cut->lines &&
           (uint64_t)cut->width <= (uint64_t)sent->columns &&
           (uint64_t)cut->centred <= (uint64_t)(sent->columns - cut->width) &&
           r->mask.census >= 0 && r->mask.census <= 0x1p30 && !r->query.listed &&
           (uint64_t)r->rungs <= PIRLS_LADDER_RUNGS &&
           (uint64_t)r->query.kind < PIRLS_QUERY_KINDS &&
           (uint64_t)r->mask.cut_count <= PIRLS_MAX_ROWS &&
           (uint64_t)sent->source_count <= PIRLS_MAX_ROWS;
}

/* Whether the arrays fill the message exactly. */
static bool place_arrays(pirls_sent_request *sent, int64_t length) {
    array arrays[ARRAYS];
    list_arrays(sent, arrays);
    int64_t at = sizeof *sent / WORD;
    for (int k = 0; k < ARRAYS && at <= length / WORD; k++) {
        if (!values_of(arrays[k])) continue;
        const void *values = (const double *)sent + at;
        memcpy(arrays[k].pointer, (const void *)&values, sizeof values);
        at += arrays[k].length;
    }
    sent->transform.columns = sent->columns - sent->request.eliminated.width;
    sent->request.transform = sent->transform.starts ? &sent->transform : NULL;
    return at == length / WORD;
}

/* Whether the transform, if there is one, stays within its arrays and its triangle. */
static bool has_sound_transform(const pirls_sent_request *sent) {
    const pirls_transform *transform = &sent->transform;
    if (!transform->starts) return true;
    bool sound =
        transform->sources && !sent->request.point.intercept_only && transform->starts[0] == 0;
    for (int64_t j = 0; sound && j < transform->columns; j++) {
        int64_t end = transform->starts[j + 1];
        sound = end >= transform->starts[j] && end <= sent->source_count;
        for (int64_t k = transform->starts[j]; sound && k < end; k++)
            sound = transform->sources[k].column >= 0 && transform->sources[k].column < j;
    }
    return sound;
}

static bool has_sound_centres(const pirls_sent_request *sent) {
    const pirls_elimination *cut = &sent->request.eliminated;
    bool sound = cut->centred == 0 || (cut->columns && cut->centres);
    for (int64_t k = 0; sound && k < cut->centred; k++)
        sound = cut->columns[k] > (k ? cut->columns[k - 1] : -1) &&
                cut->columns[k] < sent->columns - cut->width;
    return sound;
}

pirls_status pirls_request_read(pirls_message message, pirls_buffer *buffer,
                                pirls_sent_request **sent, pirls_error *error) {
    void *copy = NULL;
    PIRLS_TRY(unseal(message, sizeof **sent, REQUEST, buffer, &copy, error));
    *sent = copy;
    if (copy && in_range(copy) && place_arrays(copy, message.length) && has_sound_transform(copy) &&
        has_sound_centres(copy))
        return PIRLS_OK;
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the bytes are not a request of pirls " PIRLS_VERSION
                      ". Fix: pass it on whole and unchanged, and use one release everywhere.");
}

void *pirls_reply_reserve(pirls_buffer *buffer, int64_t length) {
    pirls_sent_reply *sent = pirls_buffer_reserve(buffer, length + sizeof *sent / WORD, WORD);
    return sent ? memset(sent + 1, 0, length * WORD) : NULL;
}

pirls_message pirls_reply_write(pirls_sent_reply sent, pirls_message request,
                                pirls_buffer *buffer) {
    sent.request_seal = stated_seal(request);
    sent.reply.sums.gradient = sent.reply.sums.gram = sent.reply.sums.cells = NULL;
    sent.reply.rows = NULL;
    sent.reply.clusters.lines = NULL;
    memcpy(buffer->memory, &sent, sizeof sent);
    return seal(buffer->memory, (int64_t)sizeof sent + sent.length * WORD, REPLY);
}

pirls_status pirls_reply_read(pirls_message message, pirls_message request, pirls_buffer *buffer,
                              pirls_sent_reply **sent, pirls_error *error) {
    void *copy = NULL;
    PIRLS_TRY(unseal(message, sizeof **sent, REPLY, buffer, &copy, error));
    pirls_sent_reply *r = copy;
    bool whole = r && r->request_seal == stated_seal(request) &&
                 r->length == (message.length - (int64_t)sizeof *r) / WORD;
    *sent = whole ? r : NULL;
    return PIRLS_OK;
}
