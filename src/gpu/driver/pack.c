#include "gpu/driver/pack.h"

#include <string.h>
#include <sys/param.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { CACHE_LINE = 64, AHEAD = 4096, LEAST_PART = 1 << 18 };

static pirls_gpu_move joined(pirls_gpu_move move) {
    if (move.device_pitch != move.bytes || move.host_pitch != move.bytes) return move;
    move.bytes *= move.lines;
    move.lines = 1;
    return move;
}

static size_t lines_a_piece(const pirls_gpu_move *move) {
    bool alone = move->bytes > PIRLS_GPU_PIECE_BYTES || move->device_pitch > INT32_MAX;
    return alone ? 1 : PIRLS_GPU_PIECE_BYTES / move->bytes;
}

static size_t pieces_a_line(const pirls_gpu_move *move) {
    return (move->bytes - 1) / PIRLS_GPU_PIECE_BYTES + 1;
}

size_t pirls_gpu_count_pieces(pirls_gpu_move move) {
    if (move.bytes == 0 || move.lines == 0) return 0;
    move = joined(move);
    return ((move.lines - 1) / lines_a_piece(&move) + 1) * pieces_a_line(&move);
}

pirls_gpu_move pirls_gpu_piece(pirls_gpu_move move, size_t index) {
    move = joined(move);
    size_t line = index / pieces_a_line(&move) * lines_a_piece(&move);
    size_t within = index % pieces_a_line(&move) * PIRLS_GPU_PIECE_BYTES;
    move.device += line * move.device_pitch + within;
    move.host += line * move.host_pitch + within;
    move.lines = MIN(lines_a_piece(&move), move.lines - line);
    move.bytes = MIN(move.bytes - within, PIRLS_GPU_PIECE_BYTES);
    return move;
}

/* Only the device reads a slot, so stores that pass the cache by save fetching its old contents,
 * which is a quarter of an upload's traffic. memcpy uses them only for far longer stretches.
 * Meanwhile it fetches what lies `ahead` of `from`, up to `reach`. */
static void copy_past_cache(char *to, const char *from, size_t bytes, size_t ahead, size_t reach) {
    size_t done = 0;
#ifdef __SSE2__
    if (bytes >= (size_t)4 * CACHE_LINE) {
        done = -(uintptr_t)to % CACHE_LINE;
        memcpy(to, from, done);
        for (; done + CACHE_LINE <= bytes; done += CACHE_LINE) {
            if (done + ahead < reach) _mm_prefetch(from + done + ahead, _MM_HINT_T1);
            for (size_t k = done; k < done + CACHE_LINE; k += sizeof(__m128i))
                _mm_stream_si128((void *)(to + k), _mm_loadu_si128((const void *)(from + k)));
        }
    }
#else
    (void)ahead, (void)reach;
#endif
    memcpy(to + done, from + done, bytes - done);
}

static size_t part_bytes(const pirls_gpu_move *piece) {
    size_t total = piece->bytes * piece->lines;
    return ((total - 1) / PIRLS_GPU_PIECE_PARTS / LEAST_PART + 1) * LEAST_PART;
}

bool pirls_gpu_has_part(const pirls_gpu_move *piece, size_t part) {
    return part * part_bytes(piece) < piece->bytes * piece->lines;
}

void pirls_gpu_pack(const pirls_gpu_move *piece, size_t part, char *slot) {
    size_t done = part * part_bytes(piece);
    size_t end = MIN(done + part_bytes(piece), piece->bytes * piece->lines);
    size_t lines_ahead = AHEAD / piece->bytes;
    size_t ahead = lines_ahead > 0 ? lines_ahead * piece->host_pitch : AHEAD;
    for (size_t line = done / piece->bytes, within = done % piece->bytes; done < end; line++) {
        size_t bytes = MIN(piece->bytes - within, end - done);
        size_t reach = MIN(lines_ahead, piece->lines - 1 - line) * piece->host_pitch + bytes;
        copy_past_cache(slot + done, piece->host + line * piece->host_pitch + within, bytes, ahead,
                        reach);
        done += bytes;
        within = 0;
    }
#ifdef __SSE2__
    _mm_sfence();
#endif
}
