/* The life of a call: its context, its clean-up, and R's interrupts. */
#define _DEFAULT_SOURCE
#include "call.h"

#include <R_ext/Utils.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>

SEXP r_field(SEXP list, const char *name) {
    SEXP names = Rf_getAttrib(list, R_NamesSymbol);
    for (R_xlen_t k = 0; k < Rf_xlength(names); k++)
        if (strcmp(CHAR(STRING_ELT(names, k)), name) == 0) return VECTOR_ELT(list, k);
    return R_NilValue;
}

int r_integer(SEXP list, const char *name) { return Rf_asInteger(r_field(list, name)); }

double r_double(SEXP list, const char *name) { return Rf_asReal(r_field(list, name)); }

const char *r_string(SEXP list, const char *name) {
    SEXP value = r_field(list, name);
    return Rf_isNull(value) ? NULL : Rf_translateCharUTF8(STRING_ELT(value, 0));
}

pirls_array r_array(SEXP list, const char *name) { return r_values(r_field(list, name)); }

pirls_array r_values(SEXP value) {
    if (Rf_isNull(value)) return (pirls_array){0};
    if (TYPEOF(value) == REALSXP)
        return (pirls_array){.values = REAL_RO(value), .length = XLENGTH(value)};
    return (pirls_array){
        .values = INTEGER_RO(value), .length = XLENGTH(value), .type = PIRLS_INT32};
}

SEXP r_list(int length) {
    SEXP list = PROTECT(Rf_allocVector(VECSXP, length));
    Rf_setAttrib(list, R_NamesSymbol, Rf_allocVector(STRSXP, length));
    UNPROTECT(1);
    return list;
}

SEXP r_put(SEXP list, const char *name, SEXP value) {
    R_xlen_t k = 0;
    while (!Rf_isNull(VECTOR_ELT(list, k))) k++;
    SET_VECTOR_ELT(list, k, value);
    SEXP label = Rf_mkChar(name);
    SET_STRING_ELT(Rf_getAttrib(list, R_NamesSymbol), k, label);
    return value;
}

SEXP r_text(const char *text) {
    return Rf_ScalarString(text ? Rf_mkCharCE(text, CE_UTF8) : NA_STRING);
}

/* Faults on small pages would take longer than most passes that fill a vector. */
SEXP r_vector(SEXPTYPE type, int64_t length) {
    SEXP x = Rf_allocVector(type, length);
#ifdef MADV_HUGEPAGE
    enum { HUGE_PAGE = 2 << 20 };
    char *begin = (char *)DATAPTR_RO(x);
    int64_t skipped = (int64_t)(-(uintptr_t)begin % HUGE_PAGE);
    int64_t bytes = length * (type == REALSXP ? 8 : type == RAWSXP ? 1 : 4) - skipped;
    if (bytes >= HUGE_PAGE)
        (void)madvise(begin + skipped, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return x;
}

SEXP r_doubles(const double *values, int64_t count) {
    SEXP result = Rf_allocVector(REALSXP, values ? count : 0);
    if (values && count > 0) memcpy(REAL(result), values, (size_t)count * sizeof *values);
    return result;
}

typedef struct step {
    SEXP trace;
    const pirls_progress *progress;
} step;

static SEXP visit_r(void *argument) {
    const step *now = argument;
    if (!Rf_isNull(now->trace)) {
        SEXP iterations = PROTECT(Rf_ScalarReal((double)now->progress->iterations));
        SEXP objective = PROTECT(Rf_ScalarReal(now->progress->objective));
        Rf_eval(PROTECT(Rf_lang3(now->trace, iterations, objective)), R_BaseEnv);
        UNPROTECT(3);
    }
    R_CheckUserInterrupt();
    return R_NilValue;
}

static void hold_jump(void *landing, Rboolean jump) {
    if (jump) longjmp(*(jmp_buf *)landing, 1);
}

bool r_guard(r_call *call, SEXP (*work)(void *), void *argument) {
    if (call->jumped) return false;
    jmp_buf landing;
    if (setjmp(landing)) {
        call->jumped = true;
        return false;
    }
    R_UnwindProtect(work, argument, hold_jump, &landing, call->jump);
    return true;
}

int r_progress(const pirls_progress *progress, void *user) {
    r_call *call = user;
    return !r_guard(call, visit_r, &(step){r_field(call->request, "trace"), progress});
}

/* A call takes this away while it runs, so a handler that fits a model meanwhile gets its own. */
static pirls_context *idle_context;

void r_release(void) {
    pirls_context_destroy(idle_context);
    idle_context = NULL;
}

static pirls_status take_context(r_call *call) {
    SEXP settings = r_field(call->request, "context");
    pirls_error *error = &call->error;
    call->context = idle_context;
    idle_context = NULL;
    if (!call->context) R_PASS(pirls_context_create(&call->context, error));
    R_PASS(pirls_context_set_threads(call->context, r_integer(settings, "threads"), error));
    SEXP named = r_field(settings, "device");
    if (Rf_isNull(named)) return PIRLS_OK;
    int64_t devices[PIRLS_MAX_DEVICES];
    for (R_xlen_t k = 0; k < XLENGTH(named) && k < PIRLS_MAX_DEVICES; k++)
        devices[k] = INTEGER_ELT(named, k);
    R_PASS(pirls_context_set_devices(call->context, devices, XLENGTH(named), error));
    double bytes = Rf_asReal(r_field(settings, "device_memory"));
    R_PASS(pirls_context_set_device_memory(call->context, (int64_t)bytes, error));
    R_PASS(r_use_mirrors(call));
    const char *cache = Rf_translateChar(STRING_ELT(r_field(settings, "cache"), 0));
    return pirls_context_set_cache(call->context, cache, error);
}

typedef struct job {
    r_routine *routine;
    r_call call;
} job;

static SEXP begin(void *argument) {
    job *work = argument;
    SEXP result = take_context(&work->call) == PIRLS_OK ? work->routine(&work->call) : NULL;
    if (work->call.jumped) R_ContinueUnwind(work->call.jump);
    if (result) return result;

    const pirls_error *error = &work->call.error;
    result = PROTECT(r_list(4));
    r_put(result, "status", Rf_ScalarInteger((int)error->status));
    r_put(result, "cause", r_text(error->message + error->cause));
    r_put(result, "row", Rf_ScalarReal((double)error->row + 1));
    r_put(result, "column", Rf_ScalarReal((double)error->column + 1));
    Rf_classgets(result, PROTECT(Rf_mkString("pirls_failure")));
    UNPROTECT(2);
    return result;
}

static void end(void *argument) {
    r_call *call = argument;
    pirls_report_destroy(call->report);
    pirls_path_destroy(call->path);
    pirls_many_destroy(call->many);
    pirls_fit_destroy(call->fit);
    pirls_fit_destroy(call->larger);
    pirls_family_destroy(call->family);
    pirls_family_destroy(call->against);
    pirls_family_destroy(call->builtin);
    pirls_data_destroy(call->data);
    pirls_data_destroy(call->smaller_data);
    for (int k = 0; k < call->part_count; k++) pirls_data_destroy(call->parts[k]);
    if (call->context) (void)pirls_context_set_mirrors(call->context, NULL, 0, NULL);
    r_release();
    idle_context = call->context;
}

SEXP r_run(r_routine *routine, SEXP request) {
    job work = {routine, {.request = request, .jump = PROTECT(R_MakeUnwindCont())}};
    SEXP result = R_ExecWithCleanup(begin, &work, end, &work.call);
    UNPROTECT(1);
    return result;
}

SEXP r_probe(r_call *call) {
    R_TRY(pirls_context_probe(call->context, r_integer(call->request, "backend"), &call->error));
    return R_NilValue;
}
