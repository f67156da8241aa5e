#include "families/vectorize.h"

#define KERNELS pirls_kernels_portable
#define KERNEL static
#include "families/kernels.inc"
