#include "scale/reader.h"

#include "scale/part.h"

static pirls_status serve_batch(int64_t index, pirls_message request, pirls_message *reply,
                                void *user, pirls_error *error) {
    pirls_reader *r = user;
    pirls_batch batch = {0};
    PIRLS_TRY(r->source(index, &batch, r->user, error));
    r->ended = !batch.data && !batch.empty;
    if (r->ended) return PIRLS_OK;
    PIRLS_TRY(pirls_part_load(r->part, batch.data, &batch.response, error));
    r->part->clusters = batch.clusters;
    return pirls_part_serve(r->part, request, reply, error);
}

pirls_status pirls_reader_open(pirls_context *context, pirls_source_fn source, void *user,
                               const pirls_family *family, pirls_backend backend,
                               pirls_reader *reader, pirls_error *error) {
    PIRLS_REQUIRE(source, error);
    *reader = (pirls_reader){
        .source = source,
        .user = user,
        .parts = {
            .exchange = serve_batch, .user = reader, .ended = &reader->ended, .noun = "batch"}};
    PIRLS_TRY(pirls_part_create(context, NULL, family, NULL, backend, &reader->part, error));
    reader->part->expected_passes = 1;
    return PIRLS_OK;
}
