/* The scanner that checks a family's body. */
#include <stdlib.h>
#include <string.h>

#include "jit/body.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    char *body = calloc(size + 1, 1);
    if (!body) abort();
    memcpy(body, bytes, size);
    bool reads_clamped = false;
    pirls_text undo = {0};
    pirls_error error;
    if (pirls_body_check(body, PIRLS_ROW_OUTPUTS, &reads_clamped, &undo, &error) != PIRLS_OK &&
        !strstr(error.message, "Fix: "))
        abort();
    pirls_free(pirls_text_finish(&undo));
    free(body);
    return 0;
}
