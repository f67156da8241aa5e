/* Deciding which rows go where. */
#include "gpu/stream/division.h"

#include <math.h>
#include <sys/param.h>

#include "base/error.h"
#include "base/widest.h"
#include "gpu/resident.h"
#include "gpu/stream/slice.h"

/* Segments start on a multiple of the longest period of a subsample, or else lie within one period,
 * so a subsample has the same rows however the design is divided. */
enum { LEAST_ROWS = 1024, PERIOD = 256 * PIRLS_GPU_RUN };

/* Bytes: too few to ask what is free, those of a slot, those left for scratch memory, and those of
 * a device that has not been started. */
static const double SMALL = 0x1p26, SLOT = 0x1p29, SCRATCH = 0x1p31, UNSEEN = 8e10;
/* Bytes a second from the host. */
static const double STREAM = 3.5e10;

/* A problem, and the form that its design is to have. */
typedef struct subject {
    const pirls_problem *problem;
    const pirls_data *data; /* that passes read */
    const pirls_gpu_design *design;
    const pirls_block *apart;
    int arrays;
} subject;

static subject subject_of(const pirls_problem *problem, const pirls_gpu_design *design) {
    const pirls_joint *joint = problem->data->joint;
    subject what = {problem, pirls_data_base(problem->data), design,
                    design->apart ? pirls_data_widest(problem->data) : NULL, 0};
    for (int k = 0; k < pirls_gpu_joint_arrays(joint); k++)
        what.arrays += pirls_gpu_joint_array(joint, k).values != NULL;
    return what;
}

static double others_of(const subject *what) {
    return (double)(what->problem->data->columns - (what->apart ? what->apart->width : 0));
}

static double square_bytes(const subject *what) {
    return sizeof(double) * others_of(what) * others_of(what);
}

/* What the lanes keep for a factor apart: its sums, and some vectors. */
static double level_bytes(const subject *what) {
    double levels = what->apart ? (double)what->apart->width : 0;
    return PIRLS_GPU_LANES * sizeof(double) * levels * (others_of(what) + 8);
}

/* With the padding of each. */
static double array_bytes(const subject *what, int64_t rows) {
    return sizeof(double) * (double)what->arrays * (double)(rows + 32);
}

static double footprint(const subject *what, int64_t first, int64_t rows) {
    return pirls_slice_bytes(what->data, what->apart, first, rows) + array_bytes(what, rows) +
           PIRLS_GPU_RESPONSE_BYTES * (double)rows;
}

static double whole_bytes(const subject *what) {
    const pirls_problem *problem = what->problem;
    const pirls_array *arrays[] = {&problem->response.y, &problem->response.weights,
                                   &problem->response.offset};
    double bytes = pirls_slice_bytes(what->data, what->apart, 0, what->data->rows) +
                   array_bytes(what, what->data->rows);
    for (int k = 0; k < 3; k++)
        bytes += (double)pirls_type_bytes(arrays[k]->type, arrays[k]->length);
    return bytes;
}

/* The bytes that data may take. What is free is rounded down to four bits, so that a little more or
 * less seldom changes the division, and with it the rounding of sums. */
static double room_on(const pirls_gpu_device *device, const subject *what, double wanted) {
    double limit = (double)what->problem->context->device_memory, room = UNSEEN;
    if (device && wanted > SMALL) room = fmax((double)pirls_gpu_free_bytes(device), 1);
    room -= fmin(room / 2, SCRATCH + 6 * square_bytes(what) + level_bytes(what));
    room -= fmod(room, exp2(logb(room) - 3));
    return limit > 0 ? fmin(limit, room) : room;
}

/* Under the notes' lock. */
static pirls_gpu_division *find(const subject *what) {
    const pirls_problem *problem = what->problem;
    const pirls_context *context = problem->context;
    for (pirls_gpu_division *known = what->data->notes->divided.state; known; known = known->next) {
        bool same = !known->abandoned && known->design == what->design &&
                    known->arrays == what->arrays && known->limit == context->device_memory &&
                    known->shards == context->device_count;
        for (int64_t s = 0; s < known->shards && same; s++)
            same = known->lanes[PIRLS_GPU_LANES * s].device->ordinal == context->devices[s];
        if (same) return known;
    }
    return NULL;
}

/* Whether the problem goes undivided. If not, `*known` is its division, or NULL. */
static bool stays_whole(const subject *what, pirls_gpu_division **known) {
    const pirls_problem *problem = what->problem;
    const pirls_context *context = problem->context;
    const pirls_data *data = what->data;
    *known = NULL;
    if (pirls_needs_device(problem->data, &problem->response)) return true;
    const pirls_gpu_device *device = pirls_gpu_device_find(context->device);
    double bytes = whole_bytes(what);
    bool allowed = context->device_count == 1 &&
                   (context->device_memory == 0 || bytes <= (double)context->device_memory);
    if (allowed && device && pirls_gpu_is_resident(device, data, what->design)) return true;
    pthread_mutex_lock(&data->notes->lock);
    *known = find(what);
    pthread_mutex_unlock(&data->notes->lock);
    if (!problem->response.y.values) bytes = footprint(what, 0, data->rows); /* for later fits */
    return allowed && !*known && bytes <= room_on(device, what, bytes);
}

/* The next length of segment, at or below `rows`, that keeps to the periods; 0 if there is none. */
static int64_t snap(double rows) {
    if (rows < LEAST_ROWS) return 0;
    return (int64_t)(rows < PERIOD ? exp2(logb(rows)) : rows - fmod(rows, PERIOD));
}

typedef struct shard {
    int64_t first, rows;
    int64_t resident, step; /* rows: of the first segment, and of each streamed one */
    double slot;            /* bytes */
} shard;

static double largest_segment(const subject *what, const shard *part) {
    double most = 0;
    for (int64_t done = 0; done < part->rows; done += part->step)
        most = fmax(most, footprint(what, part->first + done, MIN(part->step, part->rows - done)));
    return most;
}

/* The slots take up to a quarter of the room, or all of it if they must. A segment should have far
 * more bytes than the Gram matrix that it sends back. */
static pirls_status cut_shard(const subject *what, double room, shard *part, pirls_error *error) {
    part->resident = part->rows;
    double bytes = part->rows > 0 ? footprint(what, part->first, part->rows) : 0;
    if (bytes <= room) return PIRLS_OK;
    double wanted = fmin(fmax(SLOT, 64 * square_bytes(what)), room / 4 / PIRLS_GPU_LANES);
    part->step = snap(fmax((double)part->rows * wanted / bytes, LEAST_ROWS));
    while ((part->slot = largest_segment(what, part)) > 2 * wanted && part->step > LEAST_ROWS)
        part->step = snap((double)part->step / 2);
    double left = room - PIRLS_GPU_LANES * part->slot;
    if (left < 0)
        return PIRLS_FAIL(error, PIRLS_ERROR_MEMORY,
                          "out of device memory: streaming this design takes %.0f bytes, and there "
                          "is room for %.0f. Fix: raise the limit on device memory, free some on "
                          "the GPU, or use the cpu backend.",
                          PIRLS_GPU_LANES * part->slot, room);
    part->resident = 0;
    while (part->resident + part->step < part->rows &&
           footprint(what, part->first, part->resident + part->step) <= left)
        part->resident += part->step;
    return PIRLS_OK;
}

/* Segments of the shards take turns, and so do the lanes of each. */
static void list_segments(pirls_gpu_division *division, shard *parts) {
    for (int64_t turn = 0, before = -1; before < division->count; turn++) {
        before = division->count;
        for (int s = 0; s < division->shards; s++) {
            shard *part = &parts[s];
            if (part->rows == 0) continue;
            bool streamed = turn > 0 || part->resident == 0;
            int64_t rows = streamed ? MIN(part->step, part->rows) : part->resident;
            int lane = PIRLS_GPU_LANES * s + (int)(turn % PIRLS_GPU_LANES);
            division->segments[division->count++] =
                (pirls_gpu_segment){.first = part->first,
                                    .rows = rows,
                                    .lane = lane,
                                    .turn = (int)(turn / PIRLS_GPU_LANES),
                                    .streamed = streamed};
            division->lanes[lane].slot_bytes = (size_t)part->slot;
            division->lanes_in_use += turn < PIRLS_GPU_LANES;
            part->first += rows;
            part->rows -= rows;
        }
    }
}

static pirls_status cut_segments(const subject *what, pirls_gpu_division *division,
                                 pirls_error *error) {
    const pirls_problem *problem = what->problem;
    const pirls_context *context = problem->context;
    const pirls_data *data = what->data;
    double even = ceil((double)data->rows / division->shards),
           bytes = footprint(what, 0, data->rows);
    int64_t each = even > PERIOD ? snap(even + PERIOD - 1) : snap(fmax(2 * even - 1, LEAST_ROWS));
    int64_t segments = 0;
    shard parts[PIRLS_MAX_DEVICES];
    for (int s = 0; s < division->shards; s++) {
        const pirls_gpu_device *device = NULL;
        PIRLS_TRY(pirls_gpu_device_get(context->devices[s], &device, error));
        int sharers = 0;
        for (int k = 0; k < division->shards; k++)
            sharers += context->devices[k] == device->ordinal;
        for (int k = 0; k < PIRLS_GPU_LANES; k++)
            division->lanes[PIRLS_GPU_LANES * s + k].device = device;
        int64_t first = MIN(s * each, data->rows);
        parts[s] = (shard){.first = first, .rows = MIN(each, data->rows - first)};
        PIRLS_TRY(cut_shard(what, room_on(device, what, bytes) / sharers, &parts[s], error));
        int64_t streamed = parts[s].rows - parts[s].resident;
        if (streamed > division->most_streamed) division->most_streamed = streamed;
        segments += 2 + (streamed > 0 ? streamed / parts[s].step : 0);
    }
    division->segments = pirls_alloc(segments, sizeof *division->segments);
    if (!division->segments) return PIRLS_FAIL_MEMORY(error);
    list_segments(division, parts);
    return PIRLS_OK;
}

void pirls_gpu_form_clear(const pirls_gpu_division *division, const pirls_gpu_device *device,
                          pirls_gpu_form *form) {
    if (form->resident) division->design->release(device, form->resident);
    pirls_free(form->image);
    *form = (pirls_gpu_form){0};
}

void pirls_gpu_division_abandon(pirls_gpu_division *division) {
    pthread_mutex_lock(&division->lock);
    division->abandoned = true;
    for (int64_t k = 0; k < division->count; k++) {
        pirls_gpu_segment *segment = &division->segments[k];
        for (int f = 0; f < PIRLS_GPU_FORMS; f++)
            pirls_gpu_form_clear(division, division->lanes[segment->lane].device,
                                 &segment->forms[f]);
    }
    for (int k = 0; k < PIRLS_GPU_LANES * division->shards; k++) {
        pirls_gpu_free(division->lanes[k].device, division->lanes[k].slot);
        division->lanes[k].slot = NULL;
    }
    pthread_mutex_unlock(&division->lock);
}

static void release(void *state) {
    for (pirls_gpu_division *old = state, *next; old; old = next) {
        next = old->next;
        pirls_gpu_division_abandon(old);
        for (int k = 0; k < PIRLS_GPU_LANES * old->shards; k++) {
            pirls_buffer_free(&old->lanes[k].moves);
            pthread_mutex_destroy(&old->lanes[k].lock);
            pthread_mutex_destroy(&old->lanes[k].bus);
        }
        pthread_mutex_destroy(&old->lock);
        pirls_free(old->segments);
        pirls_free(old);
    }
}

/* Under the notes' lock. */
static pirls_status add(const subject *what, pirls_gpu_division **added, pirls_error *error) {
    const pirls_problem *problem = what->problem;
    *added = find(what);
    if (*added) return PIRLS_OK;
    int shards = (int)problem->context->device_count, lanes = PIRLS_GPU_LANES * shards;
    pirls_gpu_division *fresh = pirls_alloc_zeros(1, sizeof *fresh + lanes * sizeof *fresh->lanes);
    if (!fresh) return PIRLS_FAIL_MEMORY(error);
    fresh->data = what->data;
    fresh->arrays = what->arrays;
    fresh->design = what->design;
    fresh->limit = problem->context->device_memory;
    fresh->shards = shards;
    pthread_mutex_init(&fresh->lock, NULL);
    for (int k = 0; k < lanes; k++) {
        pthread_mutex_init(&fresh->lanes[k].lock, NULL);
        pthread_mutex_init(&fresh->lanes[k].bus, NULL);
    }
    pirls_status status = cut_segments(what, fresh, error);
    if (status != PIRLS_OK) {
        release(fresh);
        return status;
    }
    pirls_attachment *slot = &what->data->notes->divided;
    fresh->next = slot->state;
    *slot = (pirls_attachment){*added = fresh, release};
    return PIRLS_OK;
}

pirls_status pirls_gpu_divide(const pirls_problem *problem, const pirls_gpu_design *design,
                              pirls_gpu_division **division, pirls_error *error) {
    const subject what = subject_of(problem, design);
    if (stays_whole(&what, division) || *division) return PIRLS_OK;
    pthread_mutex_lock(&what.data->notes->lock);
    pirls_status status = add(&what, division, error);
    pthread_mutex_unlock(&what.data->notes->lock);
    return status;
}

/* Sharing out leaves the ratio of the pass costs as it was. Streaming hides the work, or the work
 * hides it. */
void pirls_gpu_divide_cost(const pirls_problem *problem, const pirls_gpu_design *design,
                           pirls_cost *cost) {
    const subject own = subject_of(problem, design), *what = &own;
    pirls_gpu_division *known = NULL;
    if (stays_whole(what, &known)) return;
    const pirls_context *context = problem->context;
    double bytes = whole_bytes(what), rows = (double)problem->data->rows, share = 0;
    double ways = exp2(logb((double)context->device_count));
    if (known) {
        share = (double)known->most_streamed / rows;
    } else {
        double room = room_on(pirls_gpu_device_find(context->device), what, bytes);
        share = fmax(1 / ways - room / footprint(what, 0, problem->data->rows), 0);
    }
    cost->setup = known ? 0 : cost->setup / ways;
    cost->gram_pass = fmax(cost->gram_pass / ways, share * bytes / STREAM);
    cost->gradient_pass = fmax(cost->gradient_pass / ways, share * bytes / STREAM);
    if (cost->rough_pass > 0) cost->rough_pass = fmax(cost->rough_pass / ways, cost->gradient_pass);
    if (cost->rough_pass >= cost->gram_pass) cost->rough_pass = 0;
}
