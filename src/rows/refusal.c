#include "rows/refusal.h"

#include <stdio.h>
#include <string.h>

void pirls_refusal_quote(const pirls_error *refusal, char reason[PIRLS_REASON_SIZE]) {
    const char *message = refusal ? refusal->message : "it failed";
    const char *fix = strstr(message, "Fix: ");
    int length = fix ? (int)(fix - message) : PIRLS_REASON_SIZE;
    while (fix && length > 0 && strchr(". \n", message[length - 1])) length--;
    (void)snprintf(reason, PIRLS_REASON_SIZE, PIRLS_GIVEN_UP "%.*s", length < 200 ? length : 200,
                   message);
    for (char *end; (end = strchr(reason, '\n'));) *end = ' ';
}
