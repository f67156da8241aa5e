#include "gpu/joint/seats.h"

#include "base/error.h"

typedef struct seater {
    const pirls_gpu_problem *problem;
    const pirls_request *request;
    const pirls_gpu_route *route;
    int padded_etas;
    pirls_gpu_seating *out;
    pirls_error *error;
} seater;

pirls_gpu_range pirls_gpu_eta_range(const pirls_joint *joint, const pirls_request *request,
                                    int eta) {
    int k = pirls_joint_owner(joint, eta);
    if (!request->point.intercept_only)
        return (pirls_gpu_range){(int)joint->first[k], (int)joint->first[k + 1]};
    if (joint->shape != PIRLS_SHAPE_ORDINAL) return (pirls_gpu_range){k, k + 1};
    if (request->stage.mode == PIRLS_STAGE_START)
        return (pirls_gpu_range){0, k ? 0 : joint->constants};
    return (pirls_gpu_range){k, k ? joint->constants : 1};
}

/* The check of an ordinal response finds the weight of each class as a gradient of mu. */
static void seat_eta(const seater *s, const int *ranks, int eta) {
    const pirls_joint *joint = s->problem->whole->joint;
    const pirls_gpu_extras *extras = &s->route->extras;
    const pirls_gpu_range range = pirls_gpu_eta_range(joint, s->request, eta);
    bool null = s->request->point.intercept_only, ordinal = joint->shape == PIRLS_SHAPE_ORDINAL;
    bool has_own_ones = extras->first_class > extras->base &&
                        (s->route->intercept < 0 || !pirls_gpu_eta_is_stored(joint, eta));
    for (int j = range.first; j < range.end; j++) {
        int64_t source = null || joint->source[j] < 0 ? s->route->intercept : joint->source[j];
        int column = extras->base;
        if (ordinal && (eta > 0 || s->request->stage.mode == PIRLS_STAGE_START))
            column = extras->first_class + j - range.first + (eta == 1);
        else if (source >= 0 && !(has_own_ones && joint->source[j] < 0))
            column = ranks ? ranks[source] : (int)source;
        s->out->seats[j][ordinal && eta == 2] = (pirls_gpu_seat){eta, column};
    }
}

/* Sends `count` values, and frees them. They are NULL if there was no memory. */
static pirls_status send(const seater *s, pirls_gpu_slot slot, void *values, int64_t count,
                         const double **device) {
    pirls_status status =
        values ? pirls_gpu_send_values(s->problem, slot, values, count, device, s->error)
               : PIRLS_FAIL_MEMORY(s->error);
    pirls_free(values);
    return status;
}

static pirls_status send_vector(const seater *s, pirls_gpu_slot slot, const double *vector,
                                const double **device) {
    bool tiled = s->route->tiled;
    int64_t width = s->route->extras.width, etas = tiled ? s->padded_etas : s->route->etas;
    int64_t count = etas * (tiled ? (width + 7) / 8 * 8 : width);
    double *matrix = pirls_alloc_zeros(count, sizeof *matrix);
    for (int k = 0; matrix && k < 2 * s->out->p; k++) {
        const pirls_gpu_seat seat = s->out->seats[k / 2][k % 2];
        if (seat.eta < 0) continue;
        matrix[tiled ? (seat.column / 4 * etas + seat.eta) * 4 + seat.column % 4
                     : seat.eta * width + seat.column] += vector[k / 2];
    }
    return send(s, slot, matrix, count, device);
}

/* Moves the changed columns' seats, and sends what they are made of, for tiles and without. */
static pirls_status send_changes(const seater *s, pirls_gpu_turn *turns) {
    const pirls_transform *transform = s->request->transform;
    pirls_gpu_seating *out = s->out;
    pirls_gpu_extras *extras = &out->extras;
    int target = extras->width;
    for (int j = out->p - 1; j >= 0; j--) {
        if (!pirls_transform_changes(transform, j)) continue;
        turns[extras->turn_count++] = (pirls_gpu_turn){--target, out->seats[j]->column, 1};
        PIRLS_EACH_SOURCE (source, transform, j)
            turns[extras->turn_count++] =
                (pirls_gpu_turn){target, out->seats[source->column]->column, source->value};
        out->seats[j]->column = target;
    }
    const double *sent = NULL;
    if (s->route->tiled)
        PIRLS_TRY(pirls_gpu_send_values(s->problem, PIRLS_GPU_CENTRES, (const double *)turns,
                                        2 * extras->turn_count, &sent, s->error));
    extras->turns = (const pirls_gpu_turn *)sent;
    if (!s->route->singly) return PIRLS_OK;
    int64_t count = (int64_t)(extras->width - target) * extras->width;
    double *changes = pirls_alloc_zeros(count, sizeof *changes);
    for (const pirls_gpu_turn *turn = turns; changes && turn < turns + extras->turn_count; turn++)
        changes[(int64_t)(turn->target - target) * extras->width + turn->source] += turn->value;
    return send(s, PIRLS_GPU_TRANSFORM, changes, count, &out->changes);
}

pirls_status pirls_gpu_seat_all(const pirls_gpu_problem *problem, const pirls_request *request,
                                const pirls_gpu_route *route, const int *ranks, int padded_etas,
                                pirls_gpu_seating *seating, pirls_error *error) {
    const seater s = {problem, request, route, padded_etas, seating, error};
    int p = (int)pirls_request_width(request, problem->whole->columns);
    *seating = (pirls_gpu_seating){
        .p = p, .seats = pirls_alloc(p, sizeof *seating->seats), .extras = route->extras};
    if (!seating->seats) return PIRLS_FAIL_MEMORY(error);
    for (int k = 0; k < 2 * p; k++) seating->seats[k / 2][k % 2] = (pirls_gpu_seat){-1, 0};
    for (int eta = 0; eta < route->etas; eta++) seat_eta(&s, ranks, eta);
    PIRLS_TRY(send_vector(&s, PIRLS_GPU_BETA, request->point.beta, &seating->beta));
    if (request->kind == PIRLS_ASK_LADDER)
        return send_vector(&s, PIRLS_GPU_DIRECTION, request->direction, &seating->direction);
    if (route->extras.width > route->extras.first_changed) {
        pirls_gpu_turn *turns =
            pirls_alloc(pirls_transform_size(request->transform) + p, sizeof *turns);
        pirls_status status = turns ? send_changes(&s, turns) : PIRLS_FAIL_MEMORY(error);
        pirls_free(turns);
        PIRLS_TRY(status);
    }
    const double *sent = NULL;
    PIRLS_TRY(pirls_gpu_send_values(problem, PIRLS_GPU_LINES, (const double *)seating->seats,
                                    2 * (int64_t)p, &sent, error));
    seating->sent = (const pirls_gpu_seat(*)[2])sent;
    return PIRLS_OK;
}
