/* A stand-in for the CUDA driver and NVRTC, which the suite's --wrap of dlopen and dlsym puts in
 * their place. Its memory is the host's and its kernels do nothing. */
#ifndef PIRLS_TEST_MOCK_CUDA_H
#define PIRLS_TEST_MOCK_CUDA_H

#include "support/faults.h"

enum { UNKNOWN_ERROR = 999 }; /* a result that the library has no special message for */

/* What the driver says of its one device. */
typedef struct mock_card {
    int architecture, processors, shared_bytes;
    int kilohertz, memory_kilohertz, bus_bits, double_ratio;
    int cluster; /* the largest */
    bool watchdog;
} mock_card;

typedef struct mock_cuda {
    mock_card card;
    int nvrtc_minor, newest; /* the last architecture that NVRTC knows */
    const char *nvrtc_path;  /* the only place where it is, or NULL for any */
    char option[40];         /* the first of its latest compilation */
    bool loaded_ptx;         /* the latest module was PTX */
    /* Optional. It hears of each launch that is not in a graph. */
    void (*launched)(const char *kernel, const void *arguments);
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
