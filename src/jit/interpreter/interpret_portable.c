#include "families/vectorize.h"

#define RUN pirls_interpret_portable
#define BIND pirls_interpreter_bind_portable
#define KERNEL static
#include "jit/interpreter/run.inc"

#include "jit/interpreter/family.inc"
