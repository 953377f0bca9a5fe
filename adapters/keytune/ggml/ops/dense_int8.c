/* The three products of dense.c in int8, and an adapter's gradients.
 *
 * Each side has a scale for every BLOCK of the values that one sum runs over. `exact` is as in linear.c.
 */
#include "panels.h"

/* y = plus + x @ wᵀ, or backward plus + x @ w. */
struct dense_int8 { matrix y, x, w, plus; indices exact; matrix scratch; whole backward; };

static void add_slab(const struct dense_int8 *op, span tokens, span slab, span outputs, rounded_rows *x, queue *own_queue) {
    round_slab(x->slab, op->x, tokens, slab, NULL, op->exact, op->backward ? 0 : OUTLIERS);
    float_weights w = {op->w, FOR_WEIGHTS, 1, NULL};
    slab_product product = product_into(op->y, op->plus, tokens, outputs, slab);
    add_term(&product, (op->backward ? times : times_transposed)(x->slab, slab, &w));
    multiply_slab(own_queue, &product);
}

OP(dense_int8) {
    span outputs = share(op->y.columns, PANEL, thread, threads);
    whole tokens = outputs.start < outputs.stop ? least(op->y.rows, live) : 0;
    for (whole t = 0; t < tokens; t += TOKENS)
        for (whole k = 0; k < op->x.columns; k += SLAB)
            add_slab(op, (span){t, least(t + TOKENS, tokens)}, (span){k, least(k + SLAB, op->x.columns)}, outputs,
                     (void *)row_of(op->scratch, thread), own_queue);
    for (whole t = 0; op->exact.data && t < tokens; t++) {
        whole row = op->exact.data[t];
        add_scaled(row_of(op->y, t) + outputs.start, row_of(op->x, t)[row], row_of(op->w, row) + outputs.start,
                   outputs.stop - outputs.start);
    }
}

/* total += dyᵀ @ x */
typedef struct { matrix total, dy, x; } token_sum;

/* Some columns of dy, as the rows of a product. Their exact values go to the total at once. */
static void round_dy(rounded_block *to, token_sum sum, span tokens, span outputs, indices exact, const float *factors) {
    for (whole first = outputs.start; first < outputs.stop; first += PANEL) {
        columns copy;
        copy_columns(&copy, sum.dy, tokens, first, factors);
        for (whole t = tokens.start; exact.data && t < tokens.stop; t++) {
            whole output = exact.data[t];
            if (output < first || output >= first + PANEL) continue;
            add_scaled(row_of(sum.total, output), row_of(sum.dy, t)[output], row_of(sum.x, t), sum.x.columns);
            copy.at[t - tokens.start][output - first] = 0;
        }
        panel cells;
        round_columns(&cells, &copy, FINEST);
        whole row = first - outputs.start;
        memcpy(to->scales + row, cells.scales, sizeof cells.scales);
        for (whole j = 0; j < least(PANEL, outputs.stop - first); j += ROWS)
            for (whole step = 0; step < cells.steps; step++) UNROLLED(r, ROWS) UNROLLED(i, 4) {
                uint32_t cell;
                memcpy(&cell, cells.room[step][i][j + r], sizeof cell);
                cell ^= OFFSET * 0x01010101u;
                memcpy(&to->values[(row + j) / ROWS][step][value_at(r, 4 * i)], &cell, sizeof cell);
            }
    }
    to->outlier_count = 0;
}

/* For a BLOCK of tokens, whose dy has been rounded. */
static void add_tokens(token_sum sum, span tokens, span outputs, span inputs, const rounded_block *dy, fineness how,
                       const float *factors, queue *own_queue) {
    float_weights x = {{row_of(sum.x, tokens.start), tokens.stop - tokens.start, sum.x.columns}, how, 1, factors};
    span depth = {0, x.w.rows};
    slab_product product = product_into(sum.total, sum.total, outputs, inputs, depth);
    add_term(&product, times(dy, depth, &x));
    multiply_slab(own_queue, &product);
}

struct dense_int8_gradient { token_sum sum; indices exact; matrix scratch; };

OP(dense_int8_gradient) {
    span own = share(op->sum.total.rows, PANEL, thread, threads), inputs = {0, op->sum.x.columns};
    whole count = least(op->sum.x.rows, live);
    rounded_block *dy = (void *)row_of(op->scratch, thread);
    for (whole output = own.start; output < own.stop; output += TOKENS)
        for (whole t = 0; t < count; t += BLOCK) {
            span tokens = {t, least(t + BLOCK, count)}, outputs = {output, least(output + TOKENS, own.stop)};
            round_dy(dy, op->sum, tokens, outputs, op->exact, NULL);
            add_tokens(op->sum, tokens, outputs, inputs, dy, FOR_ACTIVATIONS, NULL, own_queue);
        }
}

/* `outer_products`, for a rank of up to TOKENS. One token may be huge on one side and tiny on the other, and would drown
 * the rest. So each is given the same size on the narrow side, and its true weight on the wide one. */
struct outer_products_int8 { token_sum each[2]; matrix scratch; };

OP(outer_products_int8) {
    rounded_block *narrow = (void *)row_of(op->scratch, thread);
    for (int i = 0; i < 2; i++) {
        token_sum sum = op->each[i];
        span own = share(sum.total.columns, PANEL, thread, threads), ranks = {0, sum.total.rows};
        whole count = own.start < own.stop ? least(sum.x.rows, live) : 0;
        for (whole t = 0; t < count; t += BLOCK) {
            span tokens = {t, least(t + BLOCK, count)};
            float sizes[BLOCK], inverses[BLOCK];
            for (whole k = 0; k < tokens.stop - t; k++) {
                floats top = {0};
                EACH_VECTOR(r, left, ranks.stop) top = larger(top, magnitude(load(row_of(sum.dy, t + k) + r, left)));
                sizes[k] = highest(top);
                inverses[k] = sizes[k] > 1e-30f ? 1 / sizes[k] : 0;
            }
            round_dy(narrow, sum, tokens, ranks, (indices){0}, inverses);
            add_tokens(sum, tokens, ranks, own, narrow, FOR_ADAPTERS, sizes, own_queue);
        }
    }
}
