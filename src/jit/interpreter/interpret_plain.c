#define RUN pirls_interpret_plain
#define BIND pirls_interpreter_bind_plain
#define KERNEL static
#include "jit/interpreter/run.inc"

#include "jit/interpreter/family.inc"
