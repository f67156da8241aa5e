/* The steps of pirls_family_create that a custom family shares. */
#ifndef PIRLS_BUILTIN_H
#define PIRLS_BUILTIN_H

#include "families/handle.h"

/* Gives a zeroed handle the traits, parameters, body and code of a built-in pair. */
pirls_status pirls_family_adopt(pirls_family *family, pirls_pair pair, double exponent,
                                pirls_error *error);

/* Sets the spec_id, which must be a valid one, and wraps the code in the canonical shell. */
pirls_status pirls_family_seal(pirls_family *family, const char *spec_id, pirls_error *error);

/* Reads "power(...)". An exponent that has a link of its own gives that, and is then 0. */
pirls_status pirls_link_read_power(const char *text, int *link, double *exponent,
                                   pirls_error *error);
void pirls_link_spell(int link, double exponent, char name[32]);

#endif
