/* Lets a binding put off its search for NVRTC until that library is needed. */
#ifndef PIRLS_GPU_DRIVER_FINDER_H
#define PIRLS_GPU_DRIVER_FINDER_H

/* It is given a pointer to an int, the newest major release of CUDA that the driver runs. It may
 * call pirls_nvrtc_set_path. It is called whenever a device is wanted, if the driver has started
 * and NVRTC is not loaded, under none of the process's locks. It gets a thread of its own, because
 * an interpreter would raise a pending interrupt in the caller's, where it would be lost.
 */
typedef void *pirls_nvrtc_finder(void *release);

void pirls_nvrtc_set_finder(pirls_nvrtc_finder *find);

#endif
