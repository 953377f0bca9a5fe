#include "rounded.h"

#define OUTLYING 24 /* times its block's mean size */
#define STRIP (VECTORS * LANES)

/* What the Python side must know of this build. */
EXPORT const whole rounded_scratch = sizeof(rounded_slab) / sizeof(float);
EXPORT const whole weight_bits = SATURATES ? 7 : 8;

typedef struct { float top, sum; } sizes;

/* A NaN must reach the loss, and rounding would lose it. The sum has it. */
INLINE sizes sizes_of(const float *values, whole count) {
    floats top[STEP / LANES] = {{0}}, sum[STEP / LANES] = {{0}};
    for (whole i = 0; i < count; i += STEP) UNROLLED(v, STEP / LANES) {
        floats size = magnitude(load(values + i + v * LANES, LANES));
        top[v] = larger(top[v], size), sum[v] += size;
    }
    UNROLLED(v, STEP / LANES - 1) top[0] = larger(top[0], top[v + 1]), sum[0] += sum[v + 1];
    return (sizes){highest(top[0]), total(sum[0])};
}

INLINE void round_block(rounded_block *to, whole token, const float *x, const float *factors, whole count, whole skipped,
                        whole most_outliers) {
    _Alignas(64) float values[BLOCK];
    whole padded = round_up(count, STEP);
    for (whole i = 0; i < padded; i += LANES)
        store(values + i, LANES, load(x + i, count - i) * (factors ? load(factors + i, LANES) : splat(1)));
    if (0 <= skipped && skipped < count) values[skipped] = 0;
    sizes size = sizes_of(values, padded);
    for (; most_outliers-- && size.top * count > OUTLYING * size.sum; size = sizes_of(values, padded)) {
        whole place = 0;
        while (fabsf(values[place]) != size.top) place++;
        to->outliers[to->outlier_count++] = (outlier){values[place], token, place};
        values[place] = 0;
    }
    float inverse = size.top > 1e-25f ? 127 / size.top : 0;
    to->scales[token] = (inverse ? size.top / 127 : 0) + size.sum * 0;
    for (whole step = 0; step < padded / STEP; step++) UNROLLED(v, STEP / LANES)
        store_low_bytes(&to->values[token / ROWS][step][value_at(token % ROWS, v * LANES)],
                        (ints)(load(values + step * STEP + v * LANES, LANES) * inverse + (ROUNDER + OFFSET)));
}

void round_slab(rounded_slab *to, matrix x, span tokens, span depth, const float *factors, indices exact, whole most_outliers) {
    for (whole i = 0; i < SLAB / BLOCK; i++) {
        memset(to->blocks[i].scales, 0, sizeof to->blocks[i].scales);
        to->blocks[i].outlier_count = 0;
    }
    for (whole token = tokens.start; token < tokens.stop; token++)
        for (whole at = depth.start; at < depth.stop; at += BLOCK) {
            rounded_block *block = &to->blocks[(at - depth.start) / BLOCK];
            const float *values = row_of(x, token) + at, *own_factors = factors ? factors + at : NULL;
            whole row = token - tokens.start, count = depth.stop - at, skipped = exact.data ? exact.data[token] - at : -1;
            if (count >= BLOCK) round_block(block, row, values, own_factors, BLOCK, skipped, most_outliers);
            else round_block(block, row, values, own_factors, count, skipped, most_outliers);
        }
}

/* What a strip of a panel's columns needs before any token: what OFFSET adds to a sum, and its steps, the roomy first. */
typedef struct { floats excess[VECTORS]; whole steps[BLOCK / STEP], roomy; } strip;

INLINE strip strip_at(const panel *from, whole column, bool factored) {
    static const uint8_t offsets[STEP] = {[0 ... STEP - 1] = OFFSET};
    strip it = {.roomy = 0};
    unsigned tight = 0;
    UNROLLED(v, VECTORS) {
        ints excess = {0}, w[4];
        for (int step = 0; OFFSET && step < from->steps; step++) {
            load_weights(w, from->weights[step][0][column + v * LANES]);
            excess = add_products(excess, w, offsets, factored ? &from->factors[step][column / LANES + v] : NULL, 2);
            tight |= (unsigned)!is_roomy(w) << step;
        }
        it.excess[v] = factored && !SATURATES ? -(floats)excess : (floats)-excess;
    }
    for (whole step = 0, last = from->steps; step < from->steps; step++)
        it.steps[tight >> step & 1 ? --last : it.roomy++] = step;
    return it;
}

INLINE void add_steps(ints sums[ROWS][VECTORS], const panel *from, whole column, const uint8_t (*a)[ROWS * STEP],
                      const whole *step, const whole *stop, int fit, bool factored) {
    for (; step < stop; step++) {
        const int8_t *weights = from->weights[*step][0][column];
        const uint8_t *values = a[*step];
        __asm__("" : "+r"(weights), "+r"(values)); /* so that every address is one register and a constant */
        add_tile(sums, weights, values, factored ? &from->factors[*step][column / LANES] : NULL, fit);
    }
}

INLINE void add_strip(float (*totals)[PANEL], const rounded_block *x, whole token, const panel *from, whole column,
                      const strip *it, bool factored) {
    ints sums[ROWS][VECTORS];
    UNROLLED(i, ROWS) UNROLLED(v, VECTORS) sums[i][v] = OFFSET ? (ints)it->excess[v] : (ints){0};
    __auto_type a = x->values[token / ROWS];
    const whole *tight = it->steps + it->roomy, *stop = it->steps + from->steps;
    add_steps(sums, from, column, a, it->steps, tight, 8, factored);
    if (SATURATES && factored) add_steps(sums, from, column, a, tight, from->bits <= 6 ? stop : tight, 4, factored);
    if (SATURATES) add_steps(sums, from, column, a, tight, from->bits > 6 ? stop : tight, 2, factored);
    UNROLLED(i, ROWS) UNROLLED(v, VECTORS) SETTLE(sums[i][v]); /* or GCC does what follows after every step */
    sort_into_rows(sums);
    UNROLLED(i, ROWS) UNROLLED(v, VECTORS) {
        float *to = &totals[token + i][column + v * LANES];
        floats scale = load(from->scales + column + v * LANES, LANES) * x->scales[token + i];
        store(to, LANES, load(to, LANES) + as_floats(sums[i][v], factored) * scale);
    }
}

INLINE void add_outliers(float (*totals)[PANEL], const rounded_block *x, const panel *from) {
    for (whole n = 0; n < x->outlier_count; n++) {
        outlier one = x->outliers[n];
        whole step = one.place / STEP;
        UNROLLED(v, PANEL / LANES) {
            ints cells, factor = from->factors[step][v];
            memcpy(&cells, from->weights[step][one.place / 4 % 4][v * LANES], sizeof cells);
            floats w = __builtin_convertvector(cells << (24 - 8 * (one.place % 4)) >> 24, floats);
            if (from->factored) w *= as_floats(SATURATES ? factor >> 16 : factor, true);
            float *to = totals[one.token] + v * LANES;
            store(to, LANES, load(to, LANES) + w * load(from->scales + v * LANES, LANES) * one.value);
        }
    }
}

INLINE void add_rows(float (*totals)[PANEL], const rounded_block *x, whole tokens, const panel *from, const wishes *next,
                     bool factored) {
    strip strips[PANEL / STRIP];
    for (whole s = 0; s < PANEL / STRIP; s++) strips[s] = strip_at(from, s * STRIP, factored);
    whole fetched = 0, at_once = next->count * ROWS / (round_up(tokens, ROWS) * (PANEL / STRIP)) + 1;
    for (whole token = 0; token < tokens; token += ROWS)
        for (whole s = 0; s < PANEL / STRIP; s++) {
            for (whole stop = least(next->count, fetched + at_once); fetched < stop; fetched++)
                __builtin_prefetch(next->lines[fetched], 0, 2);
            add_strip(totals, x, token, from, s * STRIP, &strips[s], factored);
        }
}

void add_panel(float (*totals)[PANEL], const rounded_block *x, whole tokens, const panel *weights, const wishes *next) {
    if (weights->factored) add_rows(totals, x, tokens, weights, next, true);
    else add_rows(totals, x, tokens, weights, next, false);
    add_outliers(totals, x, weights);
}

void store_totals(block y, const float *before, float (*totals)[PANEL]) {
    for (whole token = 0; token < y.rows; token++) UNROLLED(v, PANEL / LANES) {
        whole at = token * y.stride + v * LANES, left = y.columns - v * LANES;
        floats sum = load(totals[token] + v * LANES, LANES);
        store(y.data + at, left, before ? sum + load(before + at, left) : sum);
    }
}

INLINE span block_at(whole start, span depth) { return (span){start, least(start + BLOCK, depth.stop)}; }

static void multiply_panel(const void *job, whole part) {
    const slab_product *it = job;
    whole column = it->columns.start + part * PANEL;
    block y = {it->y.data + column, it->y.stride, it->y.rows, least(PANEL, it->columns.stop - column)};
    const float *before = it->before ? it->before + column : NULL;
    _Alignas(64) float totals[TOKENS][PANEL];
    memset(totals, 0, round_up(y.rows, ROWS) * sizeof *totals);
    for (whole at = it->depth.start; at < it->depth.stop; at += BLOCK) {
        wishes next;
        next.count = 0;
        if (at + BLOCK < it->depth.stop) it->wish_for(&next, it->op, column, block_at(at + BLOCK, it->depth));
        else {
            if (column + PANEL < it->columns.stop) it->wish_for(&next, it->op, column + PANEL, block_at(it->depth.start, it->depth));
            wish_for_totals(&next, y, before);
        }
        panel weights;
        weights.steps = round_up(least(BLOCK, it->depth.stop - at), STEP) / STEP;
        it->gather(&weights, it->op, column, block_at(at, it->depth));
        add_panel(totals, &it->x->blocks[(at - it->depth.start) / BLOCK], y.rows, &weights, &next);
    }
    if (it->rank)
        multiply((block){*totals, PANEL, y.rows, y.columns}, ADD, 1, it->u, plain(it->up.data + column, it->up.down), it->rank);
    store_totals(y, before, totals);
}

void multiply_slab(queue *own_queue, const slab_product *product) {
    do_with_help(own_queue, panels_in(product->columns.stop - product->columns.start), multiply_panel, product);
}
