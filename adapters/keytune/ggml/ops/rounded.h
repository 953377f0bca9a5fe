/* The int8 product's core, for frozen and for trained weights alike: rounded rows times a panel of weights.
 *
 * A row has a scale for each BLOCK of its values, as ggml rounds it for a K-quant. Larger models have a few
 * activations that are thousands of times the rest, and would drown their block. Those stay floats.
 */
#pragma once

#include "int8.h"
#include "product.h"

#define BLOCK 256
#define TOKENS 256 /* rows that share one pass over the weights */
#define SLAB 1024  /* of each row's values are rounded at once */
#define OUTLIERS 8 /* at most, in a block of a row. Forward only: gradients gain nothing by it */

typedef struct { float value; uint16_t token, place; } outlier;

typedef struct {
    uint8_t values[TOKENS / ROWS][BLOCK / STEP][ROWS * STEP];
    float scales[TOKENS];
    outlier outliers[TOKENS * OUTLIERS];
    whole outlier_count, rest_of_the_cache_line[7];
} rounded_block;

typedef struct { rounded_block blocks[SLAB / BLOCK]; } rounded_slab;

/* A BLOCK of the weights of PANEL columns of the result. Each is its byte, times its factor if any, times its scale. */
typedef struct {
    _Alignas(64) step_weights weights[BLOCK / STEP];
    ints factors[BLOCK / STEP][PANEL / LANES];
    float scales[PANEL];
    whole steps, bits;
    bool factored;
} panel;

/* Cache lines that should come from memory while a panel is worked on. */
typedef struct { whole count; const char *lines[(BLOCK + 2 * TOKENS) * PANEL / 16]; } wishes;

/* Runs of `length` bytes, each `stride` after the last. */
INLINE void wish(wishes *list, const void *first, whole runs, whole stride, whole length) {
    const char **to = list->lines + list->count;
    for (whole run = 0; run < runs; run++)
        for (whole at = 0; at < length; at += 64) *to++ = (const char *)first + run * stride + at;
    list->count = to - list->lines;
}

/* All that `store_totals` will touch. */
INLINE void wish_for_totals(wishes *list, block y, const float *before) {
    wish(list, y.data, y.rows, 4 * y.stride, 4 * PANEL);
    if (before && before != y.data) wish(list, before, y.rows, 4 * y.stride, 4 * PANEL);
}

/* Some of x's rows and up to SLAB of its columns, each times its factor if there are any.
 * A token's `exact` value counts as zero. */
void round_slab(rounded_slab *to, matrix x, span tokens, span depth, const float *factors, indices exact, whole most_outliers);

/* totals += x @ weights. Its rows are used in whole groups of ROWS. */
void add_panel(float (*totals)[PANEL], const rounded_block *x, whole tokens, const panel *weights, const wishes *next);

/* y = before + totals, where `before` has y's stride, or is NULL. */
void store_totals(block y, const float *before, float (*totals)[PANEL]);

/* y = before + x @ W + u @ up, in some of y's columns. `op` is whatever tells `gather` and `wish_for` where W is. */
typedef struct {
    block y;
    const float *before;
    span columns, depth;
    const rounded_slab *x;
    const void *op;
    void (*gather)(panel *to, const void *op, whole column, span depth);
    void (*wish_for)(wishes *list, const void *op, whole column, span depth);
    view u, up;
    whole rank;
} slab_product;

/* For a slab of some tokens, without its W. The first slab adds `plus`, and the later ones add to y. */
INLINE slab_product product_into(matrix y, matrix plus, span tokens, span columns, span depth, const rounded_slab *x) {
    block rows = {row_of(y, tokens.start), y.columns, tokens.stop - tokens.start, y.columns};
    const float *before = depth.start ? rows.data : plus.data ? row_of(plus, tokens.start) : NULL;
    return (slab_product){.y = rows, .before = before, .columns = columns, .depth = depth, .x = x};
}

void multiply_slab(queue *own_queue, const slab_product *product);
