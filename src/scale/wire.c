#include "scale/wire.h"

#include <string.h>

#include "scale/hash.h"

enum { WORD = 8, REQUEST = 1, REPLY = 2 };
enum { PARAMS, BETA, DIRECTION, STARTS, SOURCES, CUTS, STEP, ORIGIN, QUERY_BETA, QUERY_V, ARRAYS };

/* It is followed by the arrays whose bits are set in `present`. */
typedef struct head {
    uint64_t seal, family, present;
    int64_t kind, columns, curvature, intercept_only, skip_offset, stride, gram, rungs, part;
    int64_t cut_count, query, events_only, source_count;
    pirls_stage stage;
    double steps[PIRLS_LADDER_RUNGS], dispersion, largest, relative, decrement, cut, lower, upper;
    double usual;
} head;

typedef struct array {
    void *pointer; /* to the request's own, which is to words of any type */
    int64_t length;
} array;

static const void *values_of(array listed) {
    const void *values = NULL;
    memcpy((void *)&values, listed.pointer, sizeof values);
    return values;
}

static void list_arrays(pirls_request *r, int64_t source_count, array arrays[ARRAYS]) {
    int64_t p = r->columns, width = pirls_request_width(r);
    arrays[PARAMS] = (array){(void *)&r->point.params, PIRLS_MAX_PARAMS};
    arrays[BETA] = (array){(void *)&r->point.beta, width};
    arrays[DIRECTION] = (array){(void *)&r->ladder.direction, width};
    arrays[STARTS] = (array){(void *)&r->transform.starts, p + 1};
    arrays[SOURCES] = (array){(void *)&r->transform.sources, 2 * source_count};
    arrays[CUTS] = (array){(void *)&r->mask.cuts, r->mask.cut_count * (p + 1)};
    arrays[STEP] = (array){(void *)&r->mask.step, p};
    arrays[ORIGIN] = (array){(void *)&r->mask.beta, p};
    arrays[QUERY_BETA] = (array){(void *)&r->query.beta, p};
    arrays[QUERY_V] = (array){(void *)&r->query.v, p};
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
                           pirls_buffer *buffer, const void **copy, pirls_error *error) {
    *copy = NULL;
    if (!message.bytes || message.length < least || message.length % WORD != 0 ||
        stated_seal(message) != seal_of(message.bytes, message.length, direction))
        return PIRLS_OK;
    void *memory = pirls_buffer_reserve(buffer, message.length, 1);
    if (!memory) return PIRLS_FAIL_MEMORY(error);
    *copy = memcpy(memory, message.bytes, message.length);
    return PIRLS_OK;
}

static head head_of(const pirls_request *r) {
    head h = {.family = r->family,
              .kind = r->kind,
              .columns = r->columns,
              .curvature = r->curvature,
              .intercept_only = r->point.intercept_only,
              .skip_offset = r->point.skip_offset,
              .stride = r->point.stride,
              .events_only = r->point.events_only,
              .usual = r->point.usual,
              .source_count = r->transform.starts ? pirls_transform_size(&r->transform) : 0,
              .gram = r->gram,
              .rungs = r->ladder.count,
              .part = r->part,
              .cut_count = r->mask.cut_count,
              .query = r->query.kind,
              .stage = r->stage,
              .dispersion = r->dispersion,
              .largest = r->mask.largest,
              .relative = r->mask.relative,
              .decrement = r->mask.decrement,
              .cut = r->query.cut,
              .lower = r->query.lower,
              .upper = r->query.upper};
    memcpy(h.steps, r->ladder.step, r->ladder.count * sizeof *h.steps);
    return h;
}

static pirls_request request_of(const head *h) {
    pirls_request r = {
        .kind = (int)h->kind,
        .family = h->family,
        .columns = h->columns,
        .curvature = (pirls_curvature)h->curvature,
        .point = {.intercept_only = h->intercept_only,
                  .skip_offset = h->skip_offset,
                  .stride = h->stride,
                  .events_only = h->events_only,
                  .usual = h->usual},
        .stage = h->stage,
        .mask = {.cut_count = h->cut_count,
                 .largest = h->largest,
                 .relative = h->relative,
                 .decrement = h->decrement},
        .transform.columns = h->columns,
        .gram = h->gram,
        .ladder.count = (int)h->rungs,
        .part = (int)h->part,
        .dispersion = h->dispersion,
        .query = {.kind = (int)h->query, .cut = h->cut, .lower = h->lower, .upper = h->upper}};
    memcpy(r.ladder.step, h->steps, sizeof h->steps);
    return r;
}

pirls_status pirls_request_write(const pirls_request *request, pirls_buffer *buffer,
                                 pirls_message *message, pirls_error *error) {
    pirls_request r = *request;
    array arrays[ARRAYS];
    const head made = head_of(&r);
    list_arrays(&r, made.source_count, arrays);
    int64_t words = sizeof(head) / WORD;
    for (int k = 0; k < ARRAYS; k++) words += values_of(arrays[k]) ? arrays[k].length : 0;
    head *h = pirls_buffer_reserve(buffer, words, WORD);
    if (!h) return PIRLS_FAIL_MEMORY(error);
    *h = made;
    double *at = (double *)(h + 1);
    for (unsigned k = 0; k < ARRAYS; k++) {
        if (!values_of(arrays[k])) continue;
        h->present |= 1U << k;
        memcpy(at, values_of(arrays[k]), arrays[k].length * WORD);
        at += arrays[k].length;
    }
    *message = seal(h, words * WORD, REQUEST);
    return PIRLS_OK;
}

static bool in_range(const head *h) {
    return (uint64_t)h->kind <= PIRLS_ASK_QUERY && (uint64_t)h->columns <= PIRLS_MAX_COLUMNS &&
           (uint64_t)h->rungs <= PIRLS_LADDER_RUNGS && (uint64_t)h->query < PIRLS_QUERY_KINDS &&
           (uint64_t)h->cut_count <= PIRLS_MAX_ROWS && (uint64_t)h->source_count <= PIRLS_MAX_ROWS;
}

/* Whether the arrays fill the message exactly. */
static bool place_arrays(const head *h, int64_t length, pirls_request *request) {
    array arrays[ARRAYS];
    list_arrays(request, h->source_count, arrays);
    int64_t at = sizeof *h / WORD;
    for (unsigned k = 0; k < ARRAYS && at <= length / WORD; k++) {
        if (!(h->present >> k & 1U)) continue;
        const void *values = (const double *)h + at;
        memcpy(arrays[k].pointer, (const void *)&values, sizeof values);
        at += arrays[k].length;
    }
    return at == length / WORD;
}

/* Whether the transform, if there is one, stays within its arrays and its triangle. */
static bool has_sound_transform(const head *h, const pirls_request *request) {
    const pirls_transform *transform = &request->transform;
    if (!transform->starts) return true;
    bool sound = transform->sources && !h->intercept_only && transform->starts[0] == 0;
    for (int64_t j = 0; sound && j < h->columns; j++) {
        int64_t end = transform->starts[j + 1];
        sound = end >= transform->starts[j] && end <= h->source_count;
        for (int64_t k = transform->starts[j]; sound && k < end; k++)
            sound = transform->sources[k].column >= 0 && transform->sources[k].column < j;
    }
    return sound;
}

pirls_status pirls_request_read(pirls_message message, pirls_buffer *buffer, pirls_request *request,
                                pirls_error *error) {
    const void *copy = NULL;
    PIRLS_TRY(unseal(message, sizeof(head), REQUEST, buffer, &copy, error));
    if (copy && in_range(copy)) {
        *request = request_of(copy);
        if (place_arrays(copy, message.length, request) && has_sound_transform(copy, request))
            return PIRLS_OK;
    }
    return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                      "the bytes are not a request of pirls " PIRLS_VERSION
                      ". Fix: pass it on whole and unchanged, and use one release everywhere.");
}

void *pirls_reply_reserve(pirls_buffer *buffer, int64_t length) {
    pirls_reply *reply = pirls_buffer_reserve(buffer, length + sizeof *reply / WORD, WORD);
    return reply ? memset(reply + 1, 0, length * WORD) : NULL;
}

pirls_message pirls_reply_write(pirls_reply reply, pirls_message request, pirls_buffer *buffer) {
    reply.request_seal = stated_seal(request);
    memcpy(buffer->memory, &reply, sizeof reply);
    return seal(buffer->memory, (int64_t)sizeof reply + reply.length * WORD, REPLY);
}

pirls_status pirls_reply_read(pirls_message message, pirls_message request, pirls_buffer *buffer,
                              const pirls_reply **reply, pirls_error *error) {
    const void *copy = NULL;
    PIRLS_TRY(unseal(message, sizeof **reply, REPLY, buffer, &copy, error));
    const pirls_reply *r = copy;
    bool whole = r && r->request_seal == stated_seal(request) &&
                 r->length == (message.length - (int64_t)sizeof *r) / WORD;
    *reply = whole ? r : NULL;
    return PIRLS_OK;
}
