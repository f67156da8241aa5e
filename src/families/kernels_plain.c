#define KERNELS pirls_kernels_plain
#define KERNEL static
#include "families/kernels.inc"
