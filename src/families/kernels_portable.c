#include "families/vectorize.h"

#define BIND_KERNELS pirls_bind_portable
#define KERNEL static
#include "families/kernels.inc"
