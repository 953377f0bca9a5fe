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

static void gather(panel *to, const void *of, whole column, span depth) {
    const struct dense_int8 *op = of;
    if (op->backward) {
        columns copy;
        copy_columns(&copy, op->w, depth, column);
        round_columns(to, &copy, OF_WEIGHTS);
    } else round_rows(to, op->w, column, depth);
}

static void wish_for_weights(wishes *list, const void *of, whole column, span depth) {
    const struct dense_int8 *op = of;
    whole count = depth.stop - depth.start;
    if (op->backward) wish(list, row_of(op->w, depth.start) + column, count, 4 * op->w.columns, 4 * PANEL);
    else wish(list, row_of(op->w, column) + depth.start, PANEL, 4 * op->w.columns, 4 * count);
}

static void add_slab(const struct dense_int8 *op, span tokens, span slab, span outputs, rounded_slab *x, queue *own_queue) {
    round_slab(x, op->x, tokens, slab, NULL, op->exact, op->backward ? 0 : OUTLIERS);
    slab_product product = product_into(op->y, op->plus, tokens, outputs, slab, x);
    product.op = op, product.gather = gather, product.wish_for = wish_for_weights;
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

typedef struct { const struct dense_int8_gradient *op; span tokens, outputs; const rounded_block *dy; } gradient_rows;

static void add_gradient_panel(const void *job, whole part) {
    const gradient_rows *it = job;
    matrix x = it->op->x;
    whole rows = it->outputs.stop - it->outputs.start, column = part * PANEL;
    block total = {row_of(it->op->total, it->outputs.start) + column, x.columns, rows, least(PANEL, x.columns - column)};
    _Alignas(64) float totals[TOKENS][PANEL];
    columns copy;
    panel rounded;
    wishes next;
    next.count = 0;
    wish_for_totals(&next, total, NULL);
    wish(&next, row_of(x, it->tokens.start) + column + PANEL, it->tokens.stop - it->tokens.start, 4 * x.columns, 4 * PANEL);
    copy_columns(&copy, x, it->tokens, column);
    round_columns(&rounded, &copy, OF_COLUMNS);
    memset(totals, 0, round_up(rows, ROWS) * sizeof *totals);
    add_panel(totals, it->dy, rows, &rounded, &next);
    store_totals(total, total.data, totals);
}

OP(dense_int8_gradient) {
    span own = share(op->total.rows, PANEL, thread, threads);
    whole tokens = least(op->x.rows, live);
    rounded_block *dy = (void *)row_of(op->scratch, thread);
    for (whole output = own.start; output < own.stop; output += TOKENS)
        for (whole t = 0; t < tokens; t += BLOCK) {
            gradient_rows job = {op, {t, least(t + BLOCK, tokens)}, {output, least(output + TOKENS, own.stop)}, dy};
            round_dy(op, job.tokens, job.outputs, dy);
            do_with_help(own_queue, panels_in(op->x.columns), add_gradient_panel, &job);
        }
}
