/* A linear map with its adapter, forward or backward: y = plus + x @ W + u @ up, where u = gain * x @ downᵀ.
 *
 * W is int8, in tiles of 16 outputs by 16 inputs, each made of cells of 4 by 4. Each output has a scale in each
 * tile, which is a small whole factor times the scale of its BLOCK, so Q6_K fits exactly. The backward pass sums over
 * outputs, and can have just one scale for each. It rounds the tiles to those and transposes their cells on the way
 * into the cache, so one copy serves both directions.
 *
 * x is rounded to int8 too, with a scale for each BLOCK of a token, as ggml rounds it for a K-quant. Larger
 * models have a few activations that are thousands of times the rest, and would drown their block. Those stay floats.
 */
#include "int8.h"
#include "product.h"

#define STEP 16
#define BLOCK 256
#define TOKENS 128 /* that share one pass over the weights */
#define SLAB 1024  /* of each token's values are rounded at once */
#define STRIP (VECTORS * LANES)
#define OUTLYING 24 /* times its block's mean size */
#define OUTLIERS 8  /* at most, in a block of a token. Forward only: gradients gain nothing by it */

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

typedef struct { float value; uint16_t token, place; } outlier;

typedef struct {
    uint8_t values[SLAB / BLOCK][TOKENS / ROWS][BLOCK / STEP][ROWS][STEP];
    float scales[SLAB / BLOCK][TOKENS];
    outlier outliers[SLAB / BLOCK][TOKENS * OUTLIERS];
    whole outlier_counts[SLAB / BLOCK];
} rounded;

/* A BLOCK of the weights of PANEL columns of y. */
typedef struct {
    _Alignas(64) int8_t weights[BLOCK / STEP][4][PANEL][4];
    float scales[BLOCK / STEP][PANEL]; /* forward only */
    whole steps;
} panel;

typedef int8_t cell __attribute__((vector_size(16)));
typedef int16_t shorts __attribute__((vector_size(4 * LANES)));
typedef uint16_t unsigned_shorts __attribute__((vector_size(4 * LANES)));

typedef struct { float top, sum; } sizes;

/* A NaN must reach the loss, and rounding would lose it. The sum has it. */
INLINE sizes sizes_of(const float *values, whole count) {
    floats top = {0}, sum = {0};
    for (whole i = 0; i < count; i += LANES) {
        floats size = (floats)((ints)load(values + i, LANES) & INT32_MAX);
        top = larger(top, size), sum += size;
    }
    return (sizes){highest(top), total(sum)};
}

static void round_block(rounded *to, whole slot, whole token, const float *x, const float *factors, whole count,
                        whole skipped, whole most_outliers) {
    _Alignas(64) float values[BLOCK];
    whole padded = round_up(count, STEP);
    for (whole i = 0; i < padded; i += LANES)
        store(values + i, LANES, load(x + i, count - i) * (factors ? load(factors + i, LANES) : splat(1)));
    if (0 <= skipped && skipped < count) values[skipped] = 0;
    sizes size = sizes_of(values, padded);
    for (; most_outliers-- && size.top * count > OUTLYING * size.sum; size = sizes_of(values, padded)) {
        whole place = 0;
        while (fabsf(values[place]) != size.top) place++;
        to->outliers[slot][to->outlier_counts[slot]++] = (outlier){values[place], token, place};
        values[place] = 0;
    }
    float inverse = size.top > 1e-25f ? 127 / size.top : 0;
    to->scales[slot][token] = (inverse ? size.top / 127 : 0) + size.sum * 0;
    for (whole i = 0; i < padded; i += LANES)
        store_low_bytes(&to->values[slot][token / ROWS][i / STEP][token % ROWS][i % STEP],
                        (ints)(load(values + i, LANES) * inverse + (ROUNDER + OFFSET)));
}

INLINE const int8_t *tile_at(const struct linear *op, whole output, whole input) {
    return op->tiles.data + output * op->tiles.columns + input * STEP;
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
    for (whole step = 0; step < to->steps; step++) UNROLLED(v, PANEL / LANES)
        store(to->scales[step] + v * LANES, LANES, tile_scales(op, output + v * LANES, input + step * STEP));
    for (whole step = 0; step < to->steps; step++) UNROLLED(half, PANEL / STEP) UNROLLED(i, 4)
        memcpy(to->weights[step][i][half * STEP], tile_at(op, output + half * STEP, input + step * STEP) + 64 * i, 64);
}

/* Each weight times its tile's scale over its output's, with 8 bits after the point. */
INLINE void round_tile(int8_t to[4][STEP][4], const struct linear *op, whole output, whole input) {
    UNROLLED(v, STEP / LANES) {
        floats ratios = tile_scales(op, output + v * LANES, input) / load(op->output_scales.data + output + v * LANES, LANES);
        ints low = (ints)(256 * ratios + ROUNDER) & 0xffff;
        shorts factors = (shorts)(low | low << 16), w;
        UNROLLED(i, 4) {
            memcpy(&w, tile_at(op, output, input) + 64 * i + sizeof w * v, sizeof w);
            shorts even = (w << 8 >> 8) * factors + 128, odd = (w >> 8) * factors + 128;
            w = (shorts)((unsigned_shorts)even >> 8) | (odd & -256);
            memcpy(to[i][v * LANES], &w, sizeof w);
        }
    }
}

static void gather_backward(panel *to, const struct linear *op, whole input, whole output) {
    for (whole step = 0; step < to->steps; step++) UNROLLED(half, PANEL / STEP) {
        _Alignas(64) int8_t tile[4][STEP][4];
        round_tile(tile, op, output + step * STEP, input + half * STEP);
        UNROLLED(i, 4) UNROLLED(j, 4) {
            cell c;
            memcpy(&c, tile[i][4 * j], sizeof c);
            c = SHUFFLE(cell, c, c, 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
            memcpy(to->weights[step][j][half * STEP + 4 * i], &c, sizeof c);
        }
    }
}

/* What should come from memory while a block is worked on: the next weights, and the rows of the result. */
typedef struct { whole column, depth, stop; const float *y, *before; } upcoming;

INLINE void fetch_some(const struct linear *op, upcoming *next, bool backward) {
    if (next->depth < next->stop) UNROLLED(half, PANEL / STEP) {
        whole column = next->column + half * STEP;
        whole output = backward ? next->depth : column, input = backward ? column : next->depth;
        UNROLLED(line, 4) __builtin_prefetch(tile_at(op, output, input) + 64 * line, 0, 2);
        __builtin_prefetch(factor_at(op, output, input), 0, 2);
        __builtin_prefetch(scale_at(op, output, input), 0, 2);
    }
    next->depth += STEP;
    if (next->y) UNROLLED(i, STRIP * ROWS / PANEL) {
        UNROLLED(line, 2) __builtin_prefetch(next->y + 16 * line, 1, 2);
        UNROLLED(line, 2) __builtin_prefetch(next->before + 16 * line, 0, 2);
        next->y += op->y.columns, next->before += op->y.columns;
    }
}

/* Backward, a sum stays whole through a block. Forward, each step has its scale, so a sum holds floats. */
INLINE ints add_step(ints sum, const panel *from, int step, whole column, const uint8_t *a, int fit, bool backward) {
    ints w[4];
    UNROLLED(i, 4) memcpy(&w[i], from->weights[step][i][column], sizeof(ints));
    if (backward) return add_products(sum, w, a, fit);
    floats products = __builtin_convertvector(add_products((ints){0}, w, a, fit), floats);
    return (ints)((floats)sum + products * load(from->scales[step] + column, LANES));
}

/* `steps` has a bit for each step to take. */
INLINE void add_steps(ints sums[ROWS][VECTORS], const panel *from, whole strip, const uint8_t (*a)[ROWS][STEP],
                      unsigned steps, int fit, bool backward) {
    for (; steps; steps &= steps - 1) {
        int step = __builtin_ctz(steps);
        UNROLLED(i, ROWS) UNROLLED(v, VECTORS) {
            sums[i][v] = add_step(sums[i][v], from, step, strip + v * LANES, a[step][i], fit, backward);
#if OFFSET
            __asm__ volatile("" : "+v"(sums[i][v])); /* or GCC starts every product first, and runs out of registers */
#endif
        }
    }
}

INLINE void add_outliers(float (*totals)[PANEL], const panel *from, const rounded *x, whole slot) {
    for (whole n = 0; n < x->outlier_counts[slot]; n++) {
        outlier one = x->outliers[slot][n];
        whole step = one.place / STEP;
        UNROLLED(v, PANEL / LANES) {
            ints cells;
            memcpy(&cells, from->weights[step][one.place / 4 % 4][v * LANES], sizeof cells);
            floats w = __builtin_convertvector(cells << (24 - 8 * (one.place % 4)) >> 24, floats);
            w *= load(from->scales[step] + v * LANES, LANES);
            float *to = totals[one.token] + v * LANES;
            store(to, LANES, load(to, LANES) + w * one.value);
        }
    }
}

INLINE void add_block(float (*totals)[PANEL], const struct linear *op, const panel *from, const rounded *x, whole slot,
                      whole tokens, upcoming next, bool backward) {
    static const uint8_t offsets[STEP] = {[0 ... STEP - 1] = OFFSET};
    for (whole strip = 0; strip < PANEL; strip += STRIP) {
        ints excess[VECTORS] = {{0}};
        unsigned all = (1u << from->steps) - 1, tight = 0;
        for (int step = 0; OFFSET && step < from->steps; step++) UNROLLED(v, VECTORS) {
            excess[v] = add_step(excess[v], from, step, strip + v * LANES, offsets, 2, backward);
            tight |= (unsigned)!is_roomy(from->weights[step][0][strip + v * LANES], 4 * PANEL) << step;
        }
        for (whole token = 0; token < tokens; token += ROWS) {
            fetch_some(op, &next, backward);
            ints sums[ROWS][VECTORS];
            UNROLLED(i, ROWS) UNROLLED(v, VECTORS) sums[i][v] = backward ? -excess[v] : (ints)-(floats)excess[v];
            __auto_type a = x->values[slot][token / ROWS];
            add_steps(sums, from, strip, a, all & ~tight, 8, backward);
            if (SATURATES && !backward) add_steps(sums, from, strip, a, op->bits <= 6 ? tight : 0, 4, backward);
            if (SATURATES) add_steps(sums, from, strip, a, backward || op->bits > 6 ? tight : 0, 2, backward);
            UNROLLED(i, ROWS) UNROLLED(v, VECTORS) {
                float *to = &totals[token + i][strip + v * LANES];
                floats sum = backward ? __builtin_convertvector(sums[i][v], floats) : (floats)sums[i][v];
                store(to, LANES, load(to, LANES) + sum * x->scales[slot][token + i]);
            }
        }
    }
    if (!backward) add_outliers(totals, from, x, slot);
}

/* The part of some tokens' y that comes from a slab of their x. The first slab brings all the rest too. */
static void add_slab(const struct linear *op, span own, span slab, span columns, rounded *x) {
    whole tokens = own.stop - own.start, stride = op->y.columns;
    memset(x->scales, 0, sizeof x->scales);
    memset(x->outlier_counts, 0, sizeof x->outlier_counts);
    for (whole token = 0; token < tokens; token++)
        for (whole depth = slab.start; depth < slab.stop; depth += BLOCK)
            round_block(x, (depth - slab.start) / BLOCK, token, row_of(op->x, own.start + token) + depth,
                        op->backward ? op->output_scales.data + depth : NULL, least(BLOCK, slab.stop - depth),
                        op->exact.data ? op->exact.data[own.start + token] - depth : -1,
                        op->backward ? 0 : OUTLIERS);

    float *y = row_of(op->y, own.start), *before = slab.start ? y : op->plus.data ? row_of(op->plus, own.start) : NULL;
    for (whole column = columns.start; column < columns.stop; column += PANEL) {
        _Alignas(64) float totals[TOKENS][PANEL];
        whole width = least(PANEL, columns.stop - column);
        memset(totals, 0, round_up(tokens, ROWS) * sizeof *totals);
        for (whole depth = slab.start, slot = 0; depth < slab.stop; depth += BLOCK, slot++) {
            upcoming next = {column, depth + BLOCK, slab.stop, NULL, NULL};
            if (next.depth >= slab.stop)
                next = (upcoming){column + PANEL, slab.start, column + PANEL < columns.stop ? slab.stop : 0,
                                  y + column, (before ? before : y) + column};
            panel weights;
            weights.steps = round_up(least(BLOCK, slab.stop - depth), STEP) / STEP;
            if (op->backward) {
                gather_backward(&weights, op, column, depth);
                add_block(totals, op, &weights, x, slot, tokens, next, true);
            } else {
                gather_forward(&weights, op, column, depth);
                add_block(totals, op, &weights, x, slot, tokens, next, false);
            }
        }
        if (op->up.data && !slab.start)
            multiply((block){*totals, PANEL, tokens, width}, ADD, 1, plain(row_of(op->u, own.start), op->u.columns),
                     plain(op->up.data + column, op->up.columns), op->up.rows);
        for (whole token = 0; token < tokens; token++) EACH_VECTOR(i, left, width) {
            floats sum = load(totals[token] + i, LANES);
            if (before) sum += load(before + token * stride + column + i, left);
            store(y + token * stride + column + i, left, sum);
        }
    }
}

static void add_exact(const struct linear *op, whole token, span inputs) {
    whole output = op->exact.data[token];
    const int8_t *weights = tile_at(op, output & -STEP, 0) + output % STEP * 4;
    float factor = row_of(op->x, token)[output], *y = row_of(op->y, token);
    for (whole input = inputs.start; input < inputs.stop; input++)
        y[input] += factor * *scale_at(op, output, input) * (*factor_at(op, output, input) * weights[input / 4 * 64 + input % 4]);
}

/* Without `tiles` it adds the adapter alone, and without `y` it finds only u. */
OP(linear) {
    /* A few tokens are not worth a pass over the weights on every thread, so they share out the columns. */
    whole few_forward = op->y.columns > 8 * op->x.columns ? TOKENS : 4 * ROWS * threads;
    whole few_backward = op->x.columns > 8 * op->y.columns ? TOKENS / 2 : 0; /* through a large vocabulary's head */
    bool few = !op->down.data && op->x.rows <= (op->backward ? few_backward : few_forward);
    span rows = few ? (span){0, op->x.rows} : share(op->x.rows, ROWS, thread, threads);
    span columns = few ? share(op->y.columns, PANEL, thread, threads) : (span){0, op->y.columns};
    whole inputs = op->x.columns, depth = op->tiles.data ? inputs : 0;
    for (whole first = rows.start; first < rows.stop; first += TOKENS) {
        span own = {first, least(first + TOKENS, rows.stop)};
        if (op->down.data)
            multiply((block){row_of(op->u, first), op->u.columns, own.stop - first, op->u.columns}, SET, op->gain,
                     plain(row_of(op->x, first), inputs), transposed(op->down.data, inputs), inputs);
        for (whole start = 0; !start || start < depth; start += SLAB)
            add_slab(op, own, (span){start, least(start + SLAB, depth)}, columns, (void *)row_of(op->scratch, thread));
        for (whole token = first; op->exact.data && token < own.stop; token++) add_exact(op, token, columns);
    }
}

/* What the Python side must know of this build. */
EXPORT const whole linear_scratch = sizeof(rounded) / sizeof(float);
EXPORT const whole weight_bits = SATURATES ? 7 : 8;
