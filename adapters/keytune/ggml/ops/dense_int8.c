/* The three products of dense.c in int8. Both sides are rounded on their way into the cache, so nothing more is stored.
 *
 * Each side has a scale for every BLOCK of the values that one sum runs over. `exact` is as in linear.c.
 */
#include "rounded.h"

/* How finely a side is rounded: its largest byte, and the most for the bytes' root mean square. The second keeps
 * most of a panel roomy. A column of x tends to keep its sign from token to token, so it needs more room. */
typedef struct { float top, rms; } fineness;
static const fineness FINEST = {127, 127};
static const fineness OF_WEIGHTS = {SATURATES ? 63 : 127, SATURATES ? 14 : 127};
static const fineness OF_COLUMNS = {SATURATES ? 63 : 127, SATURATES ? 11 : 127};

typedef struct { _Alignas(64) float at[BLOCK][PANEL]; whole rows; } columns;

/* Rows past the last are zeros, up to a whole STEP. */
static void copy_columns(columns *to, matrix from, span rows, whole column) {
    whole count = rows.stop - rows.start;
    to->rows = round_up(count, STEP);
    for (whole k = 0; k < count; k++) UNROLLED(v, PANEL / LANES) {
        whole at = column + v * LANES;
        store(to->at[k] + v * LANES, LANES, load(row_of(from, rows.start + k) + at, from.columns - at));
    }
    memset(to->at[count], 0, (to->rows - count) * sizeof *to->at);
}

/* The value of a byte's 1. A NaN reaches it through the squares. */
INLINE floats unit_of(floats top, floats mean_square, fineness how) {
    floats unit = larger(top / how.top, square_root(mean_square) / how.rms);
    return larger(unit, splat(1e-30f)) + mean_square * 0;
}

INLINE void start_panel(panel *to, whole count) {
    to->steps = round_up(count, STEP) / STEP;
    to->factored = false;
    to->bits = 7;
}

static void round_columns(panel *to, const columns *from, fineness how) {
    floats top[PANEL / LANES] = {{0}}, squares[PANEL / LANES] = {{0}}, inverse[PANEL / LANES];
    start_panel(to, from->rows);
    for (whole k = 0; k < from->rows; k++) UNROLLED(v, PANEL / LANES) {
        floats x = load(from->at[k] + v * LANES, LANES);
        top[v] = larger(top[v], magnitude(x)), squares[v] += x * x;
    }
    UNROLLED(v, PANEL / LANES) {
        floats unit = unit_of(top[v], squares[v] / (float)from->rows, how);
        store(to->scales + v * LANES, LANES, unit);
        inverse[v] = 1 / unit;
    }
    for (whole k = 0; k < from->rows; k += 4) UNROLLED(v, PANEL / LANES) {
        words cells = {0};
        UNROLLED(i, 4) cells |= ((words)(load(from->at[k + i] + v * LANES, LANES) * inverse[v] + ROUNDER) & 255) << 8 * i;
        memcpy(to->weights[k / STEP][k / 4 % 4][v * LANES], &cells, sizeof cells);
    }
}

/* For a w whose rows are the panel's columns. */
static void round_rows(panel *to, matrix w, whole first, span depth) {
    whole count = depth.stop - depth.start;
    start_panel(to, count);
    if (first + PANEL > w.rows) memset(to->weights, 0, sizeof to->weights), memset(to->scales, 0, sizeof to->scales);
    for (whole column = 0; column < least(PANEL, w.rows - first); column++) {
        const float *values = row_of(w, first + column) + depth.start;
        floats top[2] = {{0}}, squares[2] = {{0}};
        for (whole k = 0; k < count; k += 2 * LANES) UNROLLED(v, 2) {
            floats x = load(values + k + v * LANES, count - k - v * LANES);
            top[v] = larger(top[v], magnitude(x)), squares[v] += x * x;
        }
        floats mean_square = splat(total(squares[0] + squares[1]) / count);
        floats unit = unit_of(splat(highest(larger(top[0], top[1]))), mean_square, OF_WEIGHTS), inverse = 1 / unit;
        to->scales[column] = unit[0];
        for (whole step = 0; step < to->steps; step++) {
            uint8_t cells[4][4];
            UNROLLED(v, STEP / LANES) {
                whole k = step * STEP + v * LANES;
                store_low_bytes(cells[v * LANES / 4], (ints)(load(values + k, count - k) * inverse + ROUNDER));
            }
            UNROLLED(i, 4) memcpy(to->weights[step][i][column], cells[i], 4);
        }
    }
}

/* y = plus + x @ wᵀ, or backward plus + x @ w. */
struct dense_int8 { matrix y, x, w, plus; indices exact; matrix scratch; whole backward; };

static void wish_for_weights(wishes *list, const struct dense_int8 *op, whole column, whole depth) {
    if (op->backward) wish(list, row_of(op->w, depth) + column, least(BLOCK, op->w.rows - depth), 4 * op->w.columns, 4 * PANEL);
    else wish(list, row_of(op->w, column) + depth, PANEL, 4 * op->w.columns, 4 * least(BLOCK, op->w.columns - depth));
}

static void add_slab(const struct dense_int8 *op, span own, span slab, span outputs, rounded_slab *x) {
    whole tokens = own.stop - own.start, stride = op->y.columns;
    clear_slab(x);
    for (whole token = 0; token < tokens; token++)
        round_row(x, token, row_of(op->x, own.start + token) + slab.start, NULL, slab.stop - slab.start,
                  op->exact.data ? op->exact.data[own.start + token] - slab.start : -1, op->backward ? 0 : OUTLIERS);

    float *y = row_of(op->y, own.start), *before = slab.start ? y : op->plus.data ? row_of(op->plus, own.start) : NULL;
    for (whole column = outputs.start; column < outputs.stop; column += PANEL) {
        _Alignas(64) float totals[TOKENS][PANEL];
        memset(totals, 0, round_up(tokens, ROWS) * sizeof *totals);
        for (whole depth = slab.start; depth < slab.stop; depth += BLOCK) {
            wishes next;
            next.count = 0;
            if (depth + BLOCK < slab.stop) wish_for_weights(&next, op, column, depth + BLOCK);
            else {
                if (column + PANEL < outputs.stop) wish_for_weights(&next, op, column + PANEL, slab.start);
                wish_for_totals(&next, (block){y + column, stride, tokens, PANEL}, before ? before + column : NULL);
            }
            span some = {depth, least(depth + BLOCK, slab.stop)};
            panel weights;
            if (op->backward) {
                columns copy;
                copy_columns(&copy, op->w, some, column);
                round_columns(&weights, &copy, OF_WEIGHTS);
            } else round_rows(&weights, op->w, column, some);
            add_panel(totals, &x->blocks[(depth - slab.start) / BLOCK], tokens, &weights, &next);
        }
        block part = {y + column, stride, tokens, least(PANEL, outputs.stop - column)};
        store_totals(part, before ? before + column : NULL, totals);
    }
}

OP(dense_int8) {
    span outputs = share(op->y.columns, PANEL, thread, threads);
    whole tokens = outputs.start < outputs.stop ? least(op->y.rows, live) : 0;
    for (whole t = 0; t < tokens; t += TOKENS)
        for (whole k = 0; k < op->x.columns; k += SLAB)
            add_slab(op, (span){t, least(t + TOKENS, tokens)}, (span){k, least(k + SLAB, op->x.columns)}, outputs,
                     (void *)row_of(op->scratch, thread));
    for (whole t = 0; op->exact.data && t < tokens; t++) {
        whole row = op->exact.data[t];
        add_scaled(row_of(op->y, t) + outputs.start, row_of(op->x, t)[row], row_of(op->w, row) + outputs.start,
                   outputs.stop - outputs.start);
    }
}

/* total += dyᵀ @ x */
struct dense_int8_gradient { matrix total, dy, x; indices exact; matrix scratch; };

/* Some columns of dy, as the rows of a product. Their exact values go to the total at once. */
static void round_dy(const struct dense_int8_gradient *op, span tokens, span outputs, rounded_block *to) {
    for (whole first = outputs.start; first < outputs.stop; first += PANEL) {
        columns copy;
        copy_columns(&copy, op->dy, tokens, first);
        for (whole t = tokens.start; op->exact.data && t < tokens.stop; t++) {
            whole output = op->exact.data[t];
            if (output < first || output >= first + PANEL) continue;
            float *value = &copy.at[t - tokens.start][output - first];
            add_scaled(row_of(op->total, output), *value, row_of(op->x, t), op->x.columns);
            *value = 0;
        }
        panel cells;
        round_columns(&cells, &copy, FINEST);
        whole row = first - outputs.start;
        memcpy(to->scales + row, cells.scales, sizeof cells.scales);
        for (whole step = 0; step < cells.steps; step++)
            for (whole j = 0; j < PANEL; j += ROWS) UNROLLED(r, ROWS) UNROLLED(i, 4) {
                uint32_t cell;
                memcpy(&cell, cells.weights[step][i][j + r], sizeof cell);
                cell ^= OFFSET * 0x01010101u;
                memcpy(&to->values[(row + j) / ROWS][step][value_at(r, 4 * i)], &cell, sizeof cell);
            }
    }
    to->outlier_count = 0;
}

static void add_gradient(const struct dense_int8_gradient *op, span tokens, span outputs, rounded_block *dy) {
    whole rows = outputs.stop - outputs.start, inputs = op->x.columns;
    round_dy(op, tokens, outputs, dy);
    for (whole column = 0; column < inputs; column += PANEL) {
        _Alignas(64) float totals[TOKENS][PANEL];
        block part = {row_of(op->total, outputs.start) + column, inputs, rows, least(PANEL, inputs - column)};
        columns copy;
        panel x;
        wishes next;
        next.count = 0;
        wish_for_totals(&next, part, NULL);
        wish(&next, row_of(op->x, tokens.start) + column + PANEL, tokens.stop - tokens.start, 4 * inputs, 4 * PANEL);
        copy_columns(&copy, op->x, tokens, column);
        round_columns(&x, &copy, OF_COLUMNS);
        memset(totals, 0, round_up(rows, ROWS) * sizeof *totals);
        add_panel(totals, dy, rows, &x, &next);
        store_totals(part, part.data, totals);
    }
}

OP(dense_int8_gradient) {
    span own = share(op->total.rows, PANEL, thread, threads);
    whole tokens = least(op->x.rows, live);
    for (whole output = own.start; output < own.stop; output += TOKENS)
        for (whole t = 0; t < tokens; t += BLOCK)
            add_gradient(op, (span){t, least(t + BLOCK, tokens)}, (span){output, least(output + TOKENS, own.stop)},
                         (void *)row_of(op->scratch, thread));
}
