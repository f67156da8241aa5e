/* Four right-hand sides that are worked on together, since one cache line brings them all. */
#ifndef PIRLS_QUAD_H
#define PIRLS_QUAD_H

enum { PIRLS_QUAD = 4 };

typedef double pirls_quad __attribute__((vector_size(PIRLS_QUAD * sizeof(double))));

#endif
