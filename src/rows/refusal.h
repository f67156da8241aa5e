/* What a fit says of a card that auto has given up. */
#ifndef PIRLS_ROWS_REFUSAL_H
#define PIRLS_ROWS_REFUSAL_H

#include "rows/choice.h"

/* Writes the message on one line, without its fix. `refusal` may be NULL. */
void pirls_refusal_quote(const pirls_error *refusal, char reason[PIRLS_REASON_SIZE]);

#endif
