#include "gpu/joint/plan.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "gpu/dense/factor.h"

enum {
    CREW = 8,
    LARGE_CREW = 12, /* keeps the tensor cores busier, where it leaves no more warps idle */
    MOST_RIGHTS = 6,
    FIXED_BYTES = 4608, /* of shared memory: a ladder's totals, or the signals */
    LINE_BYTES = PIRLS_GPU_LINE * sizeof(double)
};

/* Seconds of an H100: for an eta's share of a row's terms, in a multinomial and in any other; for a
 * value that is written and read back; and for forming a product, and adding it with a weight. */
static const double CLASS = 12e-12, TERM = 30e-12, VALUE = 6e-12, PRODUCT = 0.6e-12,
                    WEIGHTED = 0.045e-12;

static int ceiling(int count, int unit) { return (count + unit - 1) / unit; }

static int products_of(const pirls_gpu_extras *extras) {
    return extras->width * (extras->width + 1) / 2;
}

static int lines_of(const pirls_gpu_route *route) {
    return route->etas > 8 && route->extras.width <= 96 ? 16 : 8;
}

bool pirls_gpu_eta_is_stored(const pirls_joint *joint, int eta) {
    int k = pirls_joint_owner(joint, eta);
    for (int64_t j = joint->first[k]; j < joint->first[k + 1]; j++)
        if (joint->source[j] >= 0) return true;
    return false;
}

/* What the blocks of a base mean for its tiles. */
typedef struct survey {
    int64_t intercept;
    bool listed, valued; /* it has listed columns, and some of them have more than ones */
} survey;

static survey survey_base(const pirls_data *base) {
    survey found = {.intercept = -1};
    for (const pirls_block *block = base->blocks; block < base->blocks + base->block_count;
         block++) {
        if (block->kind == PIRLS_BLOCK_INTERCEPT) found.intercept = block->first;
        found.listed |= pirls_block_has_zeros(block);
        found.valued |= pirls_block_has_zeros(block) && block->values.values;
    }
    return found;
}

/* What the coefficients need of the spread. */
typedef struct needs {
    int base, classes, changed;
    int stored; /* etas with a column of the base */
    bool ones;
} needs;

static needs needs_of(const pirls_data *data, const pirls_request *request) {
    const pirls_joint *joint = data->joint;
    bool null = request->point.intercept_only;
    needs found = {.base = null ? 0 : (int)joint->base->columns,
                   .classes = joint->shape == PIRLS_SHAPE_ORDINAL ? joint->constants : 0,
                   .ones = null};
    for (int64_t j = 0; !null && j < data->columns; j++) {
        found.ones |= joint->source[j] == PIRLS_SOURCE_ONES;
        found.changed += request->transform && pirls_transform_changes(request->transform, j);
    }
    for (int k = 0; !null && k < pirls_joint_etas(joint); k++)
        found.stored += pirls_gpu_eta_is_stored(joint, k);
    return found;
}

static pirls_gpu_extras extras_of(const needs *need, bool ones) {
    int first_class = need->base + ones, first_changed = first_class + need->classes;
    return (pirls_gpu_extras){.base = need->base,
                              .first_class = first_class,
                              .first_changed = first_changed,
                              .width = first_changed + need->changed};
}

/* Singly, each weight takes a pass for the base's own products and one for each extra column. */
static double seconds_singly(const pirls_gpu_route *route, const needs *need, pirls_cost base) {
    int squares = route->diagonal ? need->stored : need->stored * (need->stored + 1) / 2;
    double lines =
        route->diagonal
            ? need->changed
            : need->stored * (route->etas - need->stored + need->classes + need->changed);
    return squares * base.gram_pass + lines * base.gradient_pass;
}

pirls_gpu_route pirls_gpu_joint_route(const pirls_data *data, const pirls_gpu_design *design,
                                      const pirls_request *request, bool single) {
    const pirls_joint *joint = data->joint;
    const needs need = needs_of(data, request);
    const survey base = need.base ? survey_base(joint->base) : (survey){.intercept = -1};
    const pirls_cost cost = design->cost(joint->base);
    double rows = (double)data->rows, read = need.base ? cost.gradient_pass : 0;
    pirls_gpu_route route = {.etas = pirls_joint_etas(joint),
                             .diagonal = request->stage.mode == PIRLS_STAGE_INTERVAL ||
                                         request->stage.weight == PIRLS_WEIGHT_SOLVER,
                             .extras = extras_of(&need, need.ones && base.intercept < 0),
                             .intercept = base.intercept};
    if (request->gram)
        route.weights = route.diagonal ? route.etas : route.etas * (route.etas + 1) / 2;
    /* A predictor that is only a constant is summed singly without the base's products. */
    const pirls_gpu_extras apart =
        extras_of(&need, need.ones && (base.intercept < 0 || need.stored < route.etas));
    route.tiled =
        apart.width <= PIRLS_GPU_WIDEST_PANEL && !(single && (base.valued || need.changed));
    double singly = seconds_singly(&route, &need, cost);
    double together = fmax(read, rows * products_of(&route.extras) *
                                     fmax(PRODUCT * ceiling(route.weights, 8 * MOST_RIGHTS),
                                          WEIGHTED * 8 * ceiling(route.weights, 8)));
    double reads_singly = 2 * need.stored * read;
    route.singly = !route.tiled ||
                   (request->gram && need.base && singly + base.listed * reads_singly < together);
    if (route.singly) route.extras = apart;
    route.tiled &= !(route.singly && base.listed);
    route.singly &= request->kind != PIRLS_ASK_LADDER;
    double terms = rows * route.etas * (joint->shape == PIRLS_SHAPE_MULTINOMIAL ? CLASS : TERM);
    route.row_seconds = route.tiled ? ceiling(route.etas, lines_of(&route)) * fmax(read, terms)
                                    : reads_singly + terms;
    if (request->gram)
        route.gram_seconds = rows * VALUE * route.weights + (route.singly ? singly : together);
    return route;
}

pirls_cost pirls_gpu_joint_cost(const pirls_data *data, const pirls_gpu_design *design) {
    pirls_request request = {.stage.weight = PIRLS_WEIGHT_HESSIAN};
    double gradient = pirls_gpu_joint_route(data, design, &request, false).row_seconds;
    request.gram = true;
    const pirls_gpu_route route = pirls_gpu_joint_route(data, design, &request, false);
    return (pirls_cost){.setup = design->cost(data->joint->base).setup,
                        .gram_pass = route.row_seconds + route.gram_seconds,
                        .gradient_pass = gradient,
                        .factor = pirls_gpu_factor_cost((double)data->columns)};
}

/* Plans at most so many slots, each with a tile of the spread and some lines. */
static pirls_gpu_source plan_slots(const pirls_gpu_target *target, const pirls_gpu_route *route,
                                   const pirls_gpu_columns *columns, int lines, int most,
                                   pirls_gpu_joint_plan *plan) {
    pirls_gpu_plan *tiles = &plan->tiles;
    tiles->groups = ceiling(route->extras.width, 8);
    tiles->cluster = 1;
    int bytes = pirls_gpu_tile_bytes(&columns->x, tiles->groups) + lines * LINE_BYTES;
    tiles->slots = MIN(most, (target->shared_bytes - FIXED_BYTES) / bytes);
    tiles->shared_bytes = tiles->slots * bytes;
    pirls_gpu_plan_complete(target, &columns->x, tiles);
    return (pirls_gpu_source){
        .defines = tiles->defines,
        .generated = columns->generated,
        .files = {"gpu/kernels/joint.h", "gpu/kernels/ptx.cuh", "gpu/kernels/tile.cuh",
                  columns->loader ? columns->loader : "gpu/kernels/matrix.cuh",
                  "gpu/kernels/joint_tile.cuh"}};
}

enum { OWN_FILE = 5 };

/* As many warps as leave each the registers for its gradient and its row. */
static int most_warps(const pirls_gpu_route *route, int lines) {
    int values = ceiling(route->extras.width, 16) * lines / 2 + 4 * route->etas;
    return values <= 16 ? 16 : values <= 48 ? 12 : 8;
}

pirls_gpu_source pirls_gpu_plan_rows(const pirls_gpu_target *target, const pirls_gpu_route *route,
                                     const pirls_gpu_columns *columns, const pirls_family *family,
                                     bool ladder, pirls_gpu_joint_plan *plan) {
    *plan = (pirls_gpu_joint_plan){.tiles = {.crew = 1, .warps = PIRLS_GPU_THREADS / 32},
                                   .lines = lines_of(route),
                                   .blocks = route->tiled ? 1 : 4};
    char *defines = plan->tiles.defines;
    pirls_gpu_source source = {.defines = defines, .files = {"gpu/kernels/joint.h"}};
    if (route->tiled)
        source =
            plan_slots(target, route, columns, plan->lines, most_warps(route, plan->lines), plan);
    size_t used = strlen(defines);
    (void)snprintf(defines + used, PIRLS_GPU_DEFINES - used,
                   "#define JOINT_ETAS %d\n#define JOINT_ORDINAL %d\n#define JOINT_TILED %d\n"
                   "#define JOINT_LINES %d\n#define JOINT_LADDER %d\n"
                   "#define JOINT_INVALID_RESPONSE %u\n",
                   route->etas, pirls_family_likelihood(family)->shape == PIRLS_SHAPE_ORDINAL,
                   route->tiled, plan->lines, ladder, (unsigned)PIRLS_FLAG_INVALID_RESPONSE);
    used = strlen(defines);
    if (route->shared) {
        (void)snprintf(defines + used, PIRLS_GPU_DEFINES - used, "#define JOINT_VARYING %#xU\n",
                       ~route->shared);
        source.parted = pirls_likelihood_parted(family).statements;
    }
    source.likelihood = pirls_likelihood_device_code(family);
    source.files[OWN_FILE] = "gpu/kernels/joint_terms.cuh";
    source.files[OWN_FILE + 1] = "gpu/kernels/joint_rows.cu";
    return source;
}

static int runs_of(const pirls_gpu_route *route, int tops) {
    int runs = 0;
    for (int left = route->extras.width; left > 0; left -= 2 * tops) runs += left;
    return runs;
}

pirls_gpu_source pirls_gpu_plan_products(const pirls_gpu_target *target,
                                         const pirls_gpu_route *route,
                                         const pirls_gpu_columns *columns,
                                         pirls_gpu_joint_plan *plan) {
    int eights = ceiling(route->weights, 8), rights = ceiling(eights, ceiling(eights, MOST_RIGHTS));
    int tops = 1;
    while (tops < (rights > 3 ? 2 : 4) && runs_of(route, tops) > 8 * CREW) tops *= 2;
    int runs = runs_of(route, tops), crew = CREW;
    if (target->tensor && rights > 3 &&
        LARGE_CREW * ceiling(runs, 8 * LARGE_CREW) <= CREW * ceiling(runs, 8 * CREW))
        crew = LARGE_CREW;
    bool light = tops * rights <= 2;
    *plan = (pirls_gpu_joint_plan){.tiles.crew = crew, .tops = tops, .rights = rights};
    pirls_gpu_source source = plan_slots(target, route, columns, 8 * rights, light ? 7 : 4, plan);
    plan->blocks =
        light && 2 * (plan->tiles.shared_bytes + FIXED_BYTES) <= target->shared_bytes ? 2 : 1;
    plan->shares = ceiling(runs, 8 * crew);
    size_t used = strlen(plan->tiles.defines);
    (void)snprintf(plan->tiles.defines + used, PIRLS_GPU_DEFINES - used,
                   "#define JOINT_TOPS %d\n#define JOINT_RIGHTS %d\n#define JOINT_BLOCKS %d\n",
                   tops, rights, plan->blocks);
    source.files[OWN_FILE] = "gpu/kernels/joint_products.cu";
    return source;
}
