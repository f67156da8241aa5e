/* Uploads through the ring of pinned slots, to a card and to the mock. */
#include <string.h>

#include "gpu/driver/pack.h"
#include "support/gpu_support.h"
#include "support/mock_cuda.h"

enum { PIECE = PIRLS_GPU_PIECE_BYTES };

/* More pieces than the ring has slots: whole lines, stretches of lines, and both with gaps. */
static const pirls_gpu_move SHAPES[] = {
    {.bytes = 3 * PIECE + 5, .lines = 1},
    {.bytes = 1, .lines = 1},
    {.bytes = 0, .lines = 3},
    {.bytes = 1000, .lines = 9000, .device_pitch = 1000, .host_pitch = 1000},
    {.bytes = 4099, .lines = 2500, .device_pitch = 4099, .host_pitch = 4200},
    {.bytes = 24, .lines = 50000, .device_pitch = 32, .host_pitch = 25},
    {.bytes = PIECE + 300, .lines = 2, .device_pitch = PIECE + 512, .host_pitch = PIECE + 301}};
/* Then enough short ones for a second round. */
static const pirls_gpu_move SHORT = {.bytes = 700, .lines = 1};
enum { LONG_MOVES = sizeof SHAPES / sizeof *SHAPES, MOVES = LONG_MOVES + 300, SPACE = 8 * PIECE };

typedef struct cargo {
    pirls_gpu_move moves[MOVES];
    char *device, *expected;
} cargo;

/* Each move starts at an odd address on both sides. */
static cargo load(void) {
    cargo all = {.device = device_memory(SPACE), .expected = scratch(SPACE, 1)};
    char *host = scratch(SPACE, 1);
    ck_assert(all.device);
    for (uint32_t i = 0; i < SPACE; i++) host[i] = (char)(i * 2654435761U >> 24 | 1);
    for (size_t k = 0, used = 3; k < MOVES; k++) {
        pirls_gpu_move move = k < LONG_MOVES ? SHAPES[k] : SHORT;
        move.device = all.device + used;
        move.host = host + 2 * k + 1;
        for (size_t line = 0; line < move.lines; line++)
            memcpy(all.expected + used + line * move.device_pitch,
                   move.host + line * move.host_pitch, move.bytes);
        used += ((move.lines - 1) * move.device_pitch + move.bytes) / 2 * 2 + 2;
        ck_assert(used <= SPACE);
        all.moves[k] = move;
    }
    return all;
}

static pirls_status upload(pirls_context *sender, const cargo *all) {
    pirls_gpu *gpu = NULL;
    ASSERT_OK(pirls_gpu_enter(sender, NULL, &gpu, &error));
    pirls_status status = pirls_gpu_upload_moves(gpu, all->moves, MOVES, NULL, &error);
    pirls_gpu_leave(gpu);
    return status;
}

static void assert_arrives(pirls_context *sender, const cargo *all) {
    char *copy = scratch(SPACE, 1);
    pirls_gpu *gpu = NULL;
    ASSERT_OK(pirls_gpu_enter(sender, NULL, &gpu, &error));
    ASSERT_OK(pirls_gpu_upload(gpu, all->device, copy, SPACE, &error));
    ASSERT_OK(pirls_gpu_upload_moves(gpu, all->moves, MOVES, NULL, &error));
    ASSERT_OK(pirls_gpu_download(gpu, copy, all->device, SPACE, &error));
    pirls_gpu_leave(gpu);
    ck_assert(memcmp(copy, all->expected, SPACE) == 0);
}

static void assert_arrives_on_any_threads(void) {
    const cargo all = load();
    for (int threads = 1; threads <= 16; threads *= 4) assert_arrives(make_context(threads), &all);
}

GPU_TEST(moves_of_every_shape_reach_the_card) { assert_arrives_on_any_threads(); }

TEST(moves_of_every_shape_reach_the_mock) {
    if (!in_own_process(_i)) return;
    mock_cuda_install();
    assert_arrives_on_any_threads();
}

TEST(a_failure_on_one_thread_ends_the_upload_on_all) {
    if (!in_own_process(_i)) return;
    mock_cuda *mock = mock_cuda_install();
    mock->result = UNKNOWN_ERROR;
    const cargo all = load();
    pirls_context *sender = make_context(16);
    ASSERT_OK(upload(sender, &all));
    meter_arm(&mock->calls, 0, 0);
    ASSERT_OK(upload(sender, &all));
    int64_t calls = mock->calls.requests, gap = is_thorough() ? 17 : calls / 4;
    for (int64_t refused = 1; refused <= calls; refused += gap) {
        meter_arm(&mock->calls, refused, refused);
        ASSERT_FAILS(upload(sender, &all), PIRLS_ERROR_GPU, "receiving data");
    }
    meter_arm(&mock->calls, 0, 0);
    assert_arrives(sender, &all);
    ck_assert_int_eq(mock->depth, 0);
}
