#define BIND_KERNELS pirls_bind_plain
#define KERNEL static
#include "families/kernels.inc"
