/* Picks the interpreter for this processor. */
#include "base/error.h"
#include "base/isa.h"
#include "families/family.h"
#include "jit/interpreter/family.h"
#include "jit/interpreter/kernels.h"

#define SET(name)                                                                                  \
    { pirls_interpret_##name, pirls_interpreter_bind_##name }
static const struct {
    void (*run)(const pirls_program *program, const pirls_program_rows *rows);
    void (*bind)(pirls_host_code *code);
} sets[] = {SET(plain), SET(portable),
#if PIRLS_X86
            SET(avx2), SET(avx512)
#endif
};

static int set_for(bool vector) { return vector ? 1 + (int)pirls_isa_get() : 0; }

void pirls_program_run(const pirls_program *program, bool vector, const pirls_program_rows *rows) {
    sets[set_for(vector)].run(program, rows);
}

pirls_status pirls_interpreted_create(pirls_family *family, bool has_variance, pirls_error *error) {
    pirls_interpreted *made = family->interpreted = pirls_alloc_zeros(1, sizeof *made);
    if (!made) return PIRLS_FAIL_MEMORY(error);
    for (int k = 0; k < PIRLS_PROGRAMS; k++) made->programs[k] = family->programs[k];
    made->domain = pirls_between(family->traits.eta_lower, family->traits.eta_upper);
    made->start = pirls_family_default_start(&family->traits);
    made->has_variance = has_variance;
    for (int observed = 0; observed < 2; observed++)
        for (int vector = 0; vector < 2; vector++) {
            pirls_interpreted_form *form = &made->forms[observed][vector];
            *form = (pirls_interpreted_form){{.observed = observed}, made};
            sets[set_for(vector)].bind(&form->code);
        }
    return PIRLS_OK;
}
