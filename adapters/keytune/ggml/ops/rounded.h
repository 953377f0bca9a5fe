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
    outlier outliers[TOKENS * OUTLIERS]; /* in the order of their tokens */
    whole outlier_count, rest_of_the_cache_line[7];
} rounded_block;

/* A thread's scratch. */
typedef struct { rounded_block slab[SLAB / BLOCK], narrow; } rounded_rows;

/* A vector of x's `count` values, each times its factor if there are any. */
INLINE floats scaled(const float *x, const float *factors, whole at, whole count) {
    return load(x + at, count - at) * (factors ? load(factors + at, LANES) : splat(1));
}

/* Some of x's rows and up to SLAB of its columns, each times its factor if there are any.
 * A token's `exact` value counts as zero. */
void round_slab(rounded_block *to, matrix x, span tokens, span depth, const float *factors, indices exact, whole most_outliers);

/* A BLOCK of the weights of PANEL columns of the result. Each is its byte, times its factor if any, times its scale. */
typedef struct {
    _Alignas(64) step_weights room[BLOCK / STEP]; /* for weights that are not stored in this form */
    ints factors[BLOCK / STEP][PANEL / LANES];
    float scales[PANEL];
    const step_weights *weights;
    whole steps, bits;
    bool factored;
} panel;

/* Cache lines that should come from memory while a panel is worked on: at most two panels of floats. */
typedef struct { whole count; const char *lines[2 * BLOCK * PANEL / 16]; } wishes;

/* Runs of `length` bytes, each `stride` after the last. */
INLINE void wish(wishes *list, const void *first, whole runs, whole stride, whole length) {
    const char **to = list->lines + list->count;
    for (whole run = 0; run < runs; run++)
        for (whole at = 0; at < length; at += 64) *to++ = (const char *)first + run * stride + at;
    list->count = to - list->lines;
}

/* Rounded rows, times weights that are found a panel at a time. `weights` tells the two functions where they are. */
typedef struct {
    const rounded_block *x;
    span depth;
    const void *weights;
    void (*gather)(panel *to, const void *weights, whole column, span depth);
    void (*wish_for)(wishes *list, const void *weights, whole column, span depth);
} term;

/* y = before + the terms, in some of y's columns. `before` has y's stride, or is NULL. */
typedef struct { block y; const float *before; span columns; whole count; term terms[2]; } slab_product;

/* For a slab of some tokens, with no term yet. The first slab adds `plus`, and the later ones add to y. */
INLINE slab_product product_into(matrix y, matrix plus, span tokens, span columns, span depth) {
    block rows = {row_of(y, tokens.start), y.columns, tokens.stop - tokens.start, y.columns};
    const float *before = depth.start ? rows.data : plus.data ? row_of(plus, tokens.start) : NULL;
    return (slab_product){.y = rows, .before = before, .columns = columns};
}

INLINE void add_term(slab_product *to, term more) { to->terms[to->count++] = more; }

void multiply_slab(queue *own_queue, const slab_product *product);
