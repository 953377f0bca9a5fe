#include "rounded.h"

#define OUTLYING 24 /* times its block's mean size */
#define STRIP (VECTORS * LANES)

/* What the Python side must know of this build. */
EXPORT const whole rounded_scratch = sizeof(rounded_rows) / sizeof(float);
EXPORT const whole weight_bits = SATURATES ? 7 : 8;

typedef struct { float top, sum; } sizes;

/* A NaN must reach the loss, and rounding would lose it. The sum has it. */
INLINE sizes sizes_of(const float *x, const float *factors, whole count) {
    floats top[2] = {{0}}, sum[2] = {{0}};
    _Pragma("GCC unroll 8") for (whole i = 0; i < count; i += 2 * LANES) UNROLLED(v, 2) if (i + v * LANES < count) {
        floats size = magnitude(scaled(x, factors, i + v * LANES, count));
        top[v] = larger(top[v], size), sum[v] += size;
    }
    return (sizes){highest(larger(top[0], top[1])), total(sum[0] + sum[1])};
}

INLINE bool has_outlier(sizes size, whole count) { return size.top * count > OUTLYING * size.sum; }

INLINE void store_block(rounded_block *to, whole token, const float *x, const float *factors, whole count, sizes size) {
    float inverse = size.top > 1e-25f ? 127 / size.top : 0;
    uint8_t (*steps)[ROWS * STEP] = to->values[token / ROWS];
    to->scales[token] = (inverse ? size.top * (1.f / 127) : 0) + size.sum * 0;
    _Pragma("GCC unroll 16") for (whole at = 0; at < count; at += STEP) UNROLLED(v, STEP / LANES)
        store_low_bytes(&steps[at / STEP][value_at(token % ROWS, v * LANES)],
                        (ints)(scaled(x, factors, at + v * LANES, count) * inverse + (ROUNDER + OFFSET)));
}

/* The rare block in which some values are kept apart. */
static __attribute__((noinline)) void round_the_rest(rounded_block *to, whole token, const float *x, const float *factors,
                                                     whole count, whole skipped, whole most_outliers) {
    _Alignas(64) float values[BLOCK];
    EACH_VECTOR(i, left, count) store(values + i, LANES, scaled(x, factors, i, count));
    if (0 <= skipped && skipped < count) values[skipped] = 0;
    sizes size = sizes_of(values, NULL, count);
    for (; most_outliers-- && has_outlier(size, count); size = sizes_of(values, NULL, count)) {
        whole place = 0;
        while (fabsf(values[place]) != size.top) place++;
        to->outliers[to->outlier_count++] = (outlier){values[place], token, place};
        values[place] = 0;
    }
    store_block(to, token, values, NULL, count, size);
}

INLINE void round_block(rounded_block *to, whole token, const float *x, const float *factors, whole count, whole skipped,
                        whole most_outliers) {
    sizes size = sizes_of(x, factors, count);
    if ((0 <= skipped && skipped < count) || (most_outliers && has_outlier(size, count)))
        round_the_rest(to, token, x, factors, count, skipped, most_outliers);
    else store_block(to, token, x, factors, count, size);
}

void round_slab(rounded_block *to, matrix x, span tokens, span depth, const float *factors, indices exact, whole most_outliers) {
    whole count = tokens.stop - tokens.start;
    for (whole i = 0; i * BLOCK < depth.stop - depth.start; i++) {
        memset(to[i].scales + count, 0, (round_up(count, ROWS) - count) * sizeof(float));
        to[i].outlier_count = 0;
    }
    for (whole token = tokens.start; token < tokens.stop; token++)
        for (whole at = depth.start; at < depth.stop; at += BLOCK) {
            rounded_block *block = &to[(at - depth.start) / BLOCK];
            const float *values = row_of(x, token) + at;
            whole row = token - tokens.start, left = depth.stop - at, skipped = exact.data ? exact.data[token] - at : -1;
            if (left < BLOCK) round_block(block, row, values, factors ? factors + at : NULL, left, skipped, most_outliers);
            else if (factors) round_block(block, row, values, factors + at, BLOCK, skipped, most_outliers);
            else round_block(block, row, values, NULL, BLOCK, skipped, most_outliers);
        }
}

/* What a strip of a panel's columns needs before any token: what OFFSET adds to a sum, and its steps, the roomy first. */
typedef struct { floats excess[VECTORS]; whole steps[BLOCK / STEP], roomy; } strip;

INLINE strip strip_at(const panel *from, whole column, bool factored, int vectors) {
    static const uint8_t offsets[STEP] = {[0 ... STEP - 1] = OFFSET};
    strip it = {.roomy = 0};
    unsigned tight = 0;
    UNROLLED(v, vectors) {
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
                      const whole *step, const whole *stop, int fit, bool factored, int vectors) {
    for (; step < stop; step++) {
        const int8_t *weights = from->weights[*step][0][column];
        const uint8_t *values = a[*step];
        __asm__("" : "+r"(weights), "+r"(values)); /* so that every address is one register and a constant */
        add_tile(sums, weights, values, factored ? &from->factors[*step][column / LANES] : NULL, fit, vectors);
    }
}

/* A panel of y on its way. Its rows are worked on in whole groups of ROWS. */
typedef struct {
    _Alignas(64) float totals[TOKENS][PANEL];
    block y;
    const float *before;
    bool is_first, is_last; /* block */
} panel_sums;

INLINE void add_strip(panel_sums *to, const rounded_block *x, whole token, const panel *from, whole column, const strip *it,
                      bool factored, int vectors) {
    ints sums[ROWS][VECTORS];
    UNROLLED(i, ROWS) UNROLLED(v, vectors) sums[i][v] = OFFSET ? (ints)it->excess[v] : (ints){0};
    __auto_type a = x->values[token / ROWS];
    const whole *tight = it->steps + it->roomy, *stop = it->steps + from->steps;
    add_steps(sums, from, column, a, it->steps, tight, 8, factored, vectors);
    if (SATURATES && factored) add_steps(sums, from, column, a, tight, from->bits <= 6 ? stop : tight, 4, factored, vectors);
    if (SATURATES) add_steps(sums, from, column, a, tight, from->bits > 6 ? stop : tight, 2, factored, vectors);
    UNROLLED(i, ROWS) UNROLLED(v, vectors) SETTLE(sums[i][v]); /* or GCC does what follows after every step */
    sort_into_rows(sums);
    static const float zeros[ROWS][PANEL] __attribute__((aligned(64)));
    const float *so_far = to->is_first ? *zeros : to->totals[token];
    UNROLLED(i, ROWS) UNROLLED(v, vectors) {
        whole at = column + v * LANES;
        floats scale = load(from->scales + at, LANES) * x->scales[token + i];
        store(to->totals[token + i] + at, LANES, load(so_far + i * PANEL + at, LANES) + as_floats(sums[i][v], factored) * scale);
    }
}

static void add_outlier(panel_sums *to, outlier one, const panel *from) {
    whole step = one.place / STEP;
    for (whole v = 0; v * LANES < to->y.columns; v++) {
        ints cells, factor = from->factors[step][v];
        memcpy(&cells, from->weights[step][one.place / 4 % 4][v * LANES], sizeof cells);
        floats w = __builtin_convertvector(cells << (24 - 8 * (one.place % 4)) >> 24, floats);
        if (from->factored) w *= as_floats(SATURATES ? factor >> 16 : factor, true);
        float *total = to->totals[one.token] + v * LANES;
        store(total, LANES, load(total, LANES) + w * load(from->scales + v * LANES, LANES) * one.value);
    }
}

INLINE void fetch_rows(const float *first, whole stride) {
    UNROLLED(i, ROWS) UNROLLED(line, PANEL / 16) __builtin_prefetch(first + i * stride + 16 * line);
}

INLINE void store_rows(const panel_sums *from, whole token, whole rows, whole columns) {
    float *y = from->y.data;
    const float *before = from->before;
    whole stride = from->y.stride;
    UNROLLED(i, ROWS) UNROLLED(v, PANEL / LANES) if (i < rows && v * LANES < columns) {
        whole at = (token + i) * stride + v * LANES, left = columns - v * LANES;
        floats sum = load(from->totals[token + i] + v * LANES, LANES);
        store(y + at, left, before ? sum + load(before + at, left) : sum);
    }
}

static __attribute__((noinline)) void store_edge(const panel_sums *from, whole token) {
    store_rows(from, token, from->y.rows - token, from->y.columns);
}

/* totals += x @ weights. After the last block, each group of rows goes to y while the next is worked on. */
INLINE void add_rows(panel_sums *to, const rounded_block *x, const panel *from, const wishes *next, bool factored, int vectors) {
    block y = to->y;
    strip strips[PANEL / STRIP];
    whole count = round_up(y.columns, STRIP) / STRIP;
    for (whole s = 0; s < count; s++) strips[s] = strip_at(from, s * STRIP, factored, vectors);
    whole fetched = 0, at_once = next->count * ROWS / (round_up(y.rows, ROWS) * count) + 1, outliers = 0;
    for (whole token = 0; token < y.rows; token += ROWS) {
        if (to->is_last) fetch_rows(y.data + token * y.stride, y.stride);
        if (to->is_last && to->before && to->before != y.data) fetch_rows(to->before + token * y.stride, y.stride);
        for (whole s = 0; s < count; s++) {
            for (whole stop = least(next->count, fetched + at_once); fetched < stop; fetched++)
                __builtin_prefetch(next->lines[fetched], 0, 2);
            add_strip(to, x, token, from, s * STRIP, &strips[s], factored, vectors);
        }
        for (; outliers < x->outlier_count && x->outliers[outliers].token < token + ROWS; outliers++)
            add_outlier(to, x->outliers[outliers], from);
        if (!to->is_last) continue;
        if (token + ROWS <= y.rows && y.columns == PANEL) store_rows(to, token, ROWS, PANEL);
        else store_edge(to, token);
    }
}

static __attribute__((noinline)) void add_panel(panel_sums *to, const rounded_block *x, const panel *from, const wishes *next) {
    if (from->factored) add_rows(to, x, from, next, true, VECTORS);
    else if (STRIP > STEP && to->y.columns <= LANES) add_rows(to, x, from, next, false, 1); /* as for an adapter's rank */
    else add_rows(to, x, from, next, false, VECTORS);
}

INLINE span block_at(whole start, span depth) { return (span){start, least(start + BLOCK, depth.stop)}; }

static void wish_for_block(wishes *list, const term *of, whole column, whole start) {
    of->wish_for(list, of->weights, column, block_at(start, of->depth));
}

static void multiply_panel(const void *job, whole part) {
    const slab_product *it = job;
    const term *end = it->terms + it->count;
    whole column = it->columns.start + part * PANEL;
    panel_sums sums;
    sums.y = (block){it->y.data + column, it->y.stride, it->y.rows, least(PANEL, it->columns.stop - column)};
    sums.before = it->before ? it->before + column : NULL;
    sums.is_first = true;
    for (const term *now = it->terms; now < end; now++)
        for (whole at = now->depth.start; at < now->depth.stop; at += BLOCK, sums.is_first = false) {
            wishes next;
            next.count = 0;
            sums.is_last = now + 1 == end && at + BLOCK >= now->depth.stop;
            if (at + BLOCK < now->depth.stop) wish_for_block(&next, now, column, at + BLOCK);
            if (sums.is_last && column + PANEL < it->columns.stop)
                for (const term *each = it->terms; each < end; each++) wish_for_block(&next, each, column + PANEL, each->depth.start);
            panel weights;
            weights.steps = round_up(least(BLOCK, now->depth.stop - at), STEP) / STEP;
            now->gather(&weights, now->weights, column, block_at(at, now->depth));
            add_panel(&sums, &now->x[(at - now->depth.start) / BLOCK], &weights, &next);
        }
}

void multiply_slab(queue *own_queue, const slab_product *product) {
    do_with_help(own_queue, panels_in(product->columns.stop - product->columns.start), multiply_panel, product);
}
