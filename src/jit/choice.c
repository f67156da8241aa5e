/* Choosing between the interpreter and a compiled module, which give the same bits. */
#include <stdatomic.h>

#include "base/error.h"
#include "base/team.h"
#include "families/callback.h"
#include "jit/interpreter/family.h"
#include "jit/module.h"

/* About what it takes to compile, by the steps of a program, and to load from the disk cache. */
#define COMPILE_SECONDS 0.3
#define STEP_SECONDS 4e-3
#define LOAD_SECONDS 2e-3

/* A fit of one predictor is so short that many follow it, and the disk keeps its module for later
 * processes. So it counts for USUAL_FITS. */
enum { USUAL_PASSES = 6, USUAL_FITS = 32, TALLIES = 256 };

/* What interpreting has cost this process, by a hash of the body. Bodies that share a tally are
 * merely compiled sooner. */
typedef struct tally {
    _Atomic int64_t nanoseconds;
    _Atomic uint64_t sought; /* the hash of the last code that the disk was asked for */
} tally;
static tally tallies[TALLIES];

static uint64_t hash_of(const pirls_family *family) {
    uint64_t hash = 0;
    for (const char *at = family->body; *at; at++) hash = hash * 31 + (unsigned char)*at;
    return hash * 0x9E3779B97F4A7C15U;
}

static tally *tally_of(uint64_t hash) { return &tallies[(hash >> 32) % TALLIES]; }

void pirls_module_count(const pirls_family *family, const pirls_program *program, double rows) {
    atomic_fetch_add(&tally_of(hash_of(family))->nanoseconds,
                     (int64_t)fmin(1e9 * rows * program->overhead, 1e13));
}

const void *pirls_module_if_it_pays(const pirls_context *context, const pirls_family *family,
                                    const pirls_program *program, const char *text,
                                    const char *shell) {
    const void *code = program->overhead > 0 ? pirls_module_loaded(text, true) : NULL;
    if (code || !(program->overhead > 0)) return code;
    uint64_t hash = hash_of(family);
    tally *own = tally_of(hash);
    double lost = 1e-9 * (double)atomic_load(&own->nanoseconds) /
                  (double)pirls_team_threads(context, INFINITY);
    bool compiles = lost > COMPILE_SECONDS + STEP_SECONDS * program->count;
    if (compiles || (lost > LOAD_SECONDS && atomic_exchange(&own->sought, hash) != hash))
        (void)pirls_module_get(context, family, text, shell, true, compiles, &code, NULL);
    /* Without a compiler, it takes as much work again before the next try. */
    if (compiles && !code) atomic_store(&own->nanoseconds, 0);
    return code;
}

void pirls_host_expect(const pirls_family *family, int64_t rows) {
    if (family->interpreted)
        pirls_module_count(family, family->programs[PIRLS_PROGRAM_BODY],
                           (double)rows * USUAL_PASSES * USUAL_FITS);
}

pirls_status pirls_host_code_get(const pirls_context *context, const pirls_family *family,
                                 pirls_curvature curvature, bool vector,
                                 const pirls_host_code **code, pirls_error *error) {
    if (family->loglik && !family->loglik->traits.ordinary)
        return PIRLS_FAIL(error, PIRLS_ERROR_ARGUMENT,
                          "this call takes a family with one predictor and no columns, and the %s "
                          "family has more. Fix: use another family, or an ordinary fit.",
                          pirls_family_name(family));
    *code = family->traits.by_callback ? &pirls_given_terms
            : family->custom           ? NULL
                                       : pirls_host_builtin(family, curvature, vector);
    if (*code) return PIRLS_OK;
    const char *text = pirls_family_device_code(family, curvature),
               *shell = "jit/shells/module.inc";
    const void *module = NULL;
    if (!family->interpreted)
        PIRLS_TRY(pirls_module_get(context, family, text, shell, vector, true, &module, error));
    else if (vector)
        module = pirls_module_if_it_pays(context, family, family->programs[PIRLS_PROGRAM_BODY],
                                         text, shell);
    *code = module ? module : &family->interpreted->forms[curvature != PIRLS_FISHER][vector].code;
    return PIRLS_OK;
}

double pirls_host_setup_cost(const pirls_family *family) {
    bool ready = !pirls_family_needs_compiler(family) ||
                 pirls_module_loaded(family->code[0], true) ||
                 pirls_module_loaded(family->code[1], true);
    return ready ? 0 : COMPILE_SECONDS;
}

bool pirls_family_needs_compiler(const pirls_family *family) {
    return family->custom && !family->programs[PIRLS_PROGRAM_BODY] &&
           !family->programs[PIRLS_PROGRAM_TERMS];
}
