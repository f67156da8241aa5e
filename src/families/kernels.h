/* The built-in row code, compiled from kernels.inc once for each instruction set. */
#ifndef PIRLS_FAMILY_KERNELS_H
#define PIRLS_FAMILY_KERNELS_H

#include "families/code.h"

/* Each fills in the functions for the code's distribution and link. The plain ones call libm, and
 * the last two exist only on x86-64. */
void pirls_bind_plain(pirls_host_code *code);
void pirls_bind_portable(pirls_host_code *code);
void pirls_bind_avx2(pirls_host_code *code);
void pirls_bind_avx512(pirls_host_code *code);

#endif
