/* A stand-in for the CUDA driver and NVRTC, which the suite's --wrap of dlopen and dlsym puts in
 * their place. Its memory is the host's and its kernels do nothing. */
#ifndef PIRLS_TEST_MOCK_CUDA_H
#define PIRLS_TEST_MOCK_CUDA_H

#include "support/faults.h"

enum { UNKNOWN_ERROR = 999 }; /* a result that the library has no special message for */

typedef struct mock_cuda {
    int driver, nvrtc;   /* the major release of each; 0 if it is not installed */
    const char *lacks;   /* a symbol that the driver does not have, or NULL */
    const char *failing; /* a function that always fails, or NULL */
    unsigned result;     /* what that gives, and any call that `calls` refuses */
    meter calls;         /* those that can fail; it holds memory, streams and graphs */
    bool stalls;         /* some of those wait first, which shuffles the threads that make them */
    _Atomic int depth;   /* contexts pushed and not popped */
} mock_cuda;

/* Installs a sound driver and NVRTC for the rest of the process, which must not have tried the real
 * ones. The caller may change them. */
mock_cuda *mock_cuda_install(void);

/* While this is set, the same wrap refuses to load a plain file, as a noexec mount does. */
extern bool folders_are_noexec;

#endif
