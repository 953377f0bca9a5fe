/* A linear map with its adapter, forward or backward: y = plus + x @ W + u @ up, where u = gain * x @ downᵀ.
 *
 * W is int8, a panel after another, in the form that the forward pass reads. Each output has a scale for every STEP of
 * its weights, which is a small whole factor times the scale of its BLOCK, so Q6_K fits exactly. The backward pass sums
 * over outputs, and can have just one scale for each. It rounds the weights to those and transposes them on the way into
 * the cache, so one copy serves both directions.
 *
 * The adapter's two products are in int8 too, with a rank of up to BLOCK. In float32 they would take as long as W's.
 */
#include "panels.h"

#define FEW 128 /* tokens */

typedef struct { const int8_t *data; whole rows, columns; } bytes;

struct linear {
    matrix y, u, x, plus, down, up;
    indices exact; /* backward only: one value of each token that would drown its block, so is not rounded */
    matrix scratch;
    double gain;
    whole backward, bits; /* of the tiles' values */
    bytes tiles;          /* both sides padded to whole panels */
    bytes factors;        /* [outputs / PANEL, inputs / STEP, PANEL] */
    matrix block_scales;  /* [outputs / PANEL, blocks, PANEL] */
    matrix output_scales; /* above zero */
};

typedef int16_t shorts __attribute__((vector_size(4 * LANES)));
typedef uint16_t unsigned_shorts __attribute__((vector_size(4 * LANES)));

INLINE const step_weights *step_at(const struct linear *op, whole output, whole input) {
    return (const step_weights *)(op->tiles.data + (output & -PANEL) * op->tiles.columns) + input / STEP;
}

INLINE const int8_t *factor_at(const struct linear *op, whole output, whole input) {
    return op->factors.data + (output & -PANEL) * op->factors.columns + (input & -STEP) * (PANEL / STEP) + (output & (PANEL - 1));
}

INLINE const float *scale_at(const struct linear *op, whole output, whole input) {
    return row_of(op->block_scales, output & -PANEL) + (input & -BLOCK) / (BLOCK / PANEL) + (output & (PANEL - 1));
}

INLINE floats tile_scales(const struct linear *op, whole output, whole input) {
    return __builtin_convertvector(load_bytes(factor_at(op, output, input)), floats) * load(scale_at(op, output, input), LANES);
}

static void gather_forward(panel *to, const struct linear *op, whole output, whole input) {
    to->weights = step_at(op, output, input);
    to->factored = true;
    to->bits = op->bits;
    memcpy(to->scales, scale_at(op, output, input), sizeof to->scales);
    for (whole step = 0; step < to->steps; step++) UNROLLED(v, PANEL / LANES)
        to->factors[step][v] = as_factor(load_bytes(factor_at(op, output + v * LANES, input + step * STEP)));
}

/* LANES outputs by a STEP of inputs. Each weight is multiplied by its scale over its output's, with 8 bits after the point. */
INLINE void turn_tile(step_weights to, whole place, whole column, const struct linear *op, whole output, whole input) {
    floats ratios = tile_scales(op, output, input) / load(op->output_scales.data + output, LANES);
    ints low = (ints)(256 * ratios + ROUNDER) & 0xffff;
    shorts factors = (shorts)(low | low << 16), w;
    UNROLLED(i, 4) {
        memcpy(&w, (*step_at(op, output, input))[i][output % PANEL], sizeof w);
        shorts even = (w << 8 >> 8) * factors + 128, odd = (w >> 8) * factors + 128;
        ints cells = transposed_cells((ints)((shorts)((unsigned_shorts)even >> 8) | (odd & -256)));
        UNROLLED(j, LANES / 4) store_cell(to[place / 4 + j][column + 4 * i], cells, j);
    }
}

static void gather_backward(panel *to, const struct linear *op, whole input, whole output) {
    const struct linear own = *op; /* or every byte that is written might change it */
    to->weights = to->room;
    to->factored = false;
    to->bits = 8;
    UNROLLED(v, PANEL / LANES) store(to->scales + v * LANES, LANES, splat(1)); /* x has had them */
    for (whole step = 0, steps = to->steps; step < steps; step++) UNROLLED(half, PANEL / STEP) UNROLLED(v, STEP / LANES)
        turn_tile(to->room[step], v * LANES, half * STEP, &own, output + step * STEP + v * LANES, input + half * STEP);
}

static void gather(panel *to, const void *of, whole column, span depth) {
    const struct linear *op = of;
    if (op->backward) gather_backward(to, op, column, depth.start);
    else gather_forward(to, op, column, depth.start);
}

static void wish_for_weights(wishes *list, const void *of, whole column, span block) {
    const struct linear *op = of;
    whole depth = block.start, steps = round_up(block.stop - depth, STEP) / STEP, inputs = op->tiles.columns;
    if (op->backward) {
        wish(list, step_at(op, depth, column), (steps + 1) / 2, PANEL * inputs, PANEL * PANEL);
        wish(list, factor_at(op, depth, column), (steps + 1) / 2, PANEL * op->factors.columns, 64);
        wish(list, scale_at(op, depth, column), (steps + 1) / 2, 4 * PANEL * op->block_scales.columns, 4 * PANEL);
    } else {
        wish(list, step_at(op, column, depth), 1, 0, steps * sizeof(step_weights));
        wish(list, factor_at(op, column, depth), 1, 0, steps * PANEL);
        wish(list, scale_at(op, column, depth), 1, 0, 4 * PANEL);
    }
}

/* The part of some tokens' u that comes from a slab of their x. */
static void narrow_slab(const struct linear *op, span tokens, span slab, const rounded_block *x, queue *own_queue) {
    _Alignas(64) float inverses[SLAB];
    if (op->backward) EACH_VECTOR(i, left, slab.stop - slab.start) /* x has been multiplied by them */
        store(inverses + i, LANES, 1 / load(op->output_scales.data + slab.start + i, LANES));
    float_weights down = {op->down, FOR_ADAPTERS, op->gain, op->backward ? inverses : NULL};
    slab_product product = product_into(op->u, (matrix){0}, tokens, (span){0, op->u.columns}, slab);
    add_term(&product, times_transposed(x, slab, &down));
    multiply_slab(own_queue, &product);
}

static void add_exact_to_u(const struct linear *op, whole token) {
    whole output = op->exact.data[token];
    float factor = op->gain * row_of(op->x, token)[output], *u = row_of(op->u, token);
    for (whole r = 0; r < op->u.columns; r++) u[r] += factor * row_of(op->down, r)[output];
}

static void add_exact_to_y(const struct linear *op, whole token, span inputs) {
    whole output = op->exact.data[token];
    float factor = row_of(op->x, token)[output], *y = row_of(op->y, token);
    for (whole input = inputs.start; input < inputs.stop; input += STEP) {
        const step_weights *step = step_at(op, output, input);
        float scale = factor * *scale_at(op, output, input) * *factor_at(op, output, input);
        UNROLLED(i, STEP) y[input + i] += scale * (*step)[i / 4][output % PANEL][i % 4];
    }
}

/* The same for y. After the last slab u is whole, and its product is added too. */
static void add_slab(const struct linear *op, span tokens, span slab, span columns, rounded_rows *x, queue *own_queue) {
    round_slab(x->slab, op->x, tokens, slab, op->backward ? op->output_scales.data : NULL, op->exact, op->backward ? 0 : OUTLIERS);
    slab_product product = product_into(op->y, op->plus, tokens, columns, slab);
    float_weights up = {op->up, FOR_ADAPTERS, 1, NULL};
    span ranks = {0, op->u.columns};
    if (op->down.data) narrow_slab(op, tokens, slab, x->slab, own_queue);
    if (op->down.data && slab.stop == op->x.columns) {
        for (whole token = tokens.start; op->exact.data && token < tokens.stop; token++) add_exact_to_u(op, token);
        round_slab(&x->narrow, op->u, tokens, ranks, NULL, (indices){0}, 0);
        add_term(&product, times(&x->narrow, ranks, &up));
    }
    add_term(&product, (term){x->slab, slab, op, gather, wish_for_weights});
    multiply_slab(own_queue, &product);
}

/* Without `y` it finds only u. */
OP(linear) {
    /* A few tokens are not worth a pass over the weights on every thread, so they share out the columns. */
    whole few_forward = op->y.columns > 8 * op->x.columns ? FEW : 4 * ROWS * threads;
    whole few_backward = op->x.columns > 8 * op->y.columns ? FEW / 2 : 0; /* through a large vocabulary's head */
    whole tokens = least(op->x.rows, live), inputs = op->x.columns;
    bool few = !op->down.data && tokens <= (op->backward ? few_backward : few_forward);
    span rows = few ? (span){0, tokens} : share(tokens, ROWS, thread, threads);
    span columns = few ? share(op->y.columns, PANEL, thread, threads) : (span){0, op->y.columns};
    for (whole first = rows.start; first < rows.stop; first += TOKENS) {
        span own = {first, least(first + TOKENS, rows.stop)};
        for (whole start = 0; start < inputs; start += SLAB)
            add_slab(op, own, (span){start, least(start + SLAB, inputs)}, columns, (void *)row_of(op->scratch, thread), own_queue);
        for (whole token = first; op->exact.data && token < own.stop; token++) add_exact_to_y(op, token, columns);
    }
}
