/* A linear map whose float32 weights are themselves trained: its two products, and its gradient. */
#include "product.h"

#define SIDE 128
#define TOKENS 256
#define PITCH (SIDE + 16) /* the rows of a matrix are often a power of two long, and would share cache sets */

/* A copy of up to TOKENS rows and SIDE columns. */
static const float *piece_of(matrix m, whole row, whole column, float *to) {
    for (whole t = 0; t < least(TOKENS, m.rows - row); t++)
        memcpy(to + t * PITCH, row_of(m, row + t) + column, least(SIDE, m.columns - column) * sizeof *to);
    return to;
}

/* y = plus + x @ wᵀ, or backward plus + x @ w. */
struct dense { matrix y, x, w, plus, scratch; whole backward; };

OP(dense) {
    span own = share(op->y.columns, PANEL, thread, threads);
    whole tokens = least(op->y.rows, live);
    view w = op->backward ? plain(op->w.data, op->w.columns) : transposed(op->w.data, op->w.columns);
    for (whole t = 0; own.start < own.stop && t < tokens; t += TOKENS) {
        block y = {row_of(op->y, t) + own.start, op->y.columns, least(TOKENS, tokens - t), own.stop - own.start};
        for (whole i = 0; op->plus.data && i < y.rows; i++)
            memcpy(y.data + i * y.stride, row_of(op->plus, t + i) + own.start, y.columns * sizeof *y.data);
        for (whole k = 0; k < op->x.columns; k += SIDE)
            multiply(y, k || op->plus.data ? ADD : SET, 1, plain(piece_of(op->x, t, k, row_of(op->scratch, thread)), PITCH),
                     (view){w.data + k * w.down + own.start * w.across, w.down, w.across}, least(SIDE, op->x.columns - k));
    }
}

/* total += dyᵀ @ x */
struct dense_gradient { matrix total, dy, x, scratch; };

OP(dense_gradient) {
    span own = share(op->total.rows, SIDE, thread, threads);
    whole tokens = least(op->x.rows, live);
    for (whole i = own.start; i < own.stop; i += SIDE)
        for (whole t = 0; t < tokens; t += TOKENS)
            multiply((block){row_of(op->total, i), op->total.columns, least(SIDE, own.stop - i), op->total.columns}, ADD, 1,
                     transposed(piece_of(op->dy, t, i, row_of(op->scratch, thread)), PITCH),
                     plain(row_of(op->x, t), op->x.columns), least(TOKENS, tokens - t));
}

EXPORT const whole dense_scratch = TOKENS * PITCH;
