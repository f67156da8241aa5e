/* Products are not fused, as they would be on aarch64. That would leave a trace of a curvature that
 * is exactly zero, which the vector code and other processors do not. */
#ifdef __clang__
#pragma STDC FP_CONTRACT OFF
#else
#pragma GCC optimize("fp-contract=off")
#endif

#define BIND_KERNELS pirls_bind_plain
#define KERNEL static
#include "families/kernels.inc"
