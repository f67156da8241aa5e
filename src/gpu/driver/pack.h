/* Cutting a move into pieces that each fit a pinned slot, and packing them there. */
#ifndef PIRLS_GPU_PACK_H
#define PIRLS_GPU_PACK_H

#include "gpu/driver/session.h"

/* Each copy over the bus costs up to 14 microseconds besides its bytes, a tenth of a slot's time.
 */
enum { PIRLS_GPU_PIECE_BYTES = 8 << 20, PIRLS_GPU_PIECE_PARTS = 8 };

/* A piece is some whole lines of a move, or a stretch of one. Lines that touch are one line. */
size_t pirls_gpu_count_pieces(pirls_gpu_move move);
pirls_gpu_move pirls_gpu_piece(pirls_gpu_move move, size_t index);

/* A short piece has nothing in its later parts. */
bool pirls_gpu_has_part(const pirls_gpu_move *piece, size_t part);
/* The parts of a piece can be packed at the same time, and together leave its lines end to end. */
void pirls_gpu_pack(const pirls_gpu_move *piece, size_t part, char *slot);

#endif
