/* What a fit says of a card that auto has given up. */
#ifndef PIRLS_ROWS_REFUSAL_H
#define PIRLS_ROWS_REFUSAL_H

#include "pirls.h"

enum { PIRLS_REASON_SIZE = 256 };

/* How a reason starts if auto has given up a card. */
#define PIRLS_GIVEN_UP "the GPU is not usable: "

/* Writes the message on one line, without its fix. `refusal` may be NULL. */
void pirls_refusal_quote(const pirls_error *refusal, char reason[PIRLS_REASON_SIZE]);

#endif
