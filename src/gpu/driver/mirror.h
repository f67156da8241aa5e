/* Host arrays that have a copy on a device, from which uploads take them. */
#ifndef PIRLS_GPU_MIRROR_H
#define PIRLS_GPU_MIRROR_H

#include "gpu/driver/session.h"

/* Whether the context's mirrors on the session's device hold all that the move reads. */
bool pirls_gpu_is_mirrored(const pirls_gpu *gpu, const pirls_gpu_move *move);
/* Does such a move, and waits for it. */
pirls_status pirls_gpu_move_mirrored(pirls_gpu *gpu, const pirls_gpu_move *move,
                                     pirls_error *error);

#endif
