/* The interpreter, compiled from run.inc and family.inc once for each instruction set. */
#ifndef PIRLS_INTERPRETER_KERNELS_H
#define PIRLS_INTERPRETER_KERNELS_H

#include "families/code.h"
#include "jit/interpreter/program.h"

/* The plain ones call libm, and the last two sets exist only on x86-64. */
#define PIRLS_DECLARE_INTERPRETER(set)                                                             \
    void pirls_interpret_##set(const pirls_program *program, const pirls_program_rows *rows);      \
    void pirls_interpreter_bind_##set(pirls_host_code *code)
PIRLS_DECLARE_INTERPRETER(plain);
PIRLS_DECLARE_INTERPRETER(portable);
PIRLS_DECLARE_INTERPRETER(avx2);
PIRLS_DECLARE_INTERPRETER(avx512);

#endif
