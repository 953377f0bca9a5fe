#include "panels.h"

/* Of some values: the largest size, and a sum that any NaN reaches. Only where products saturate is that of their squares. */
typedef struct { floats top, sum; } spread;

INLINE spread spread_with(spread so_far, floats x) {
    floats size = magnitude(x), floored = size + 1e-15f; /* a subnormal square would be a hundred times slower */
    return (spread){larger(so_far.top, size), so_far.sum + (SATURATES ? floored * floored : size)};
}

/* The value of a byte's 1. */
INLINE floats unit_of(spread of, whole count, fineness how) {
    floats unit = of.top * (1 / how.top);
    if (SATURATES) unit = larger(unit, square_root(of.sum / (float)count) / how.rms);
    return larger(unit, splat(1e-30f)) + of.sum * 0;
}

INLINE void start_panel(panel *to, whole count) {
    to->steps = round_up(count, STEP) / STEP;
    to->weights = to->room;
    to->factored = false;
    to->bits = 7;
}

INLINE void copy_rows(columns *to, const float *from, whole stride, whole rows, whole width, const float *factors) {
    for (whole k = 0; k < rows; k++, from += stride) {
        float factor = factors ? factors[k] : 1;
        UNROLLED(v, PANEL / LANES)
            store(to->at[k] + v * LANES, LANES, v * LANES < width ? factor * load(from + v * LANES, width - v * LANES) : splat(0));
    }
}

void copy_columns(columns *to, matrix from, span rows, whole column, const float *factors) {
    whole count = rows.stop - rows.start, width = from.columns - column;
    const float *first = row_of(from, rows.start) + column;
    if (width >= PANEL) copy_rows(to, first, from.columns, count, PANEL, factors);
    else copy_rows(to, first, from.columns, count, width, factors);
    to->rows = round_up(count, STEP);
    memset(to->at[count], 0, (to->rows - count) * sizeof *to->at);
}

void round_columns(panel *to, const columns *from, fineness how) {
    spread spreads[PANEL / LANES];
    floats inverse[PANEL / LANES];
    start_panel(to, from->rows);
    UNROLLED(v, PANEL / LANES) spreads[v] = (spread){{0}, {0}};
    for (whole k = 0; k < from->rows; k++) UNROLLED(v, PANEL / LANES)
        spreads[v] = spread_with(spreads[v], load(from->at[k] + v * LANES, LANES));
    UNROLLED(v, PANEL / LANES) {
        floats unit = unit_of(spreads[v], from->rows, how);
        store(to->scales + v * LANES, LANES, unit);
        inverse[v] = 1 / unit;
    }
    for (whole k = 0; k < from->rows; k += 4) UNROLLED(v, PANEL / LANES) {
        words cells = {0};
        UNROLLED(i, 4) cells |= ((words)(load(from->at[k + i] + v * LANES, LANES) * inverse[v] + ROUNDER) & 255) << 8 * i;
        memcpy(to->room[k / STEP][k / 4 % 4][v * LANES], &cells, sizeof cells);
    }
}

/* Up to a BLOCK of values as bytes, and the value of their 1. */
INLINE float round_row(uint8_t *to, const float *values, const float *factors, whole count, fineness how) {
    spread of = {{0}, {0}};
    _Pragma("GCC unroll 16") for (whole at = 0; at < count; at += LANES) of = spread_with(of, scaled(values, factors, at, count));
    float unit = unit_of((spread){splat(highest(of.top)), splat(total(of.sum))}, count, how)[0], inverse = 1 / unit;
    _Pragma("GCC unroll 16") for (whole at = 0; at < round_up(count, STEP); at += LANES)
        store_low_bytes(to + at, (ints)(scaled(values, factors, at, count) * inverse + ROUNDER));
    return unit;
}

static void gather_columns(panel *to, const void *weights, whole column, span depth) {
    const float_weights *it = weights;
    columns copy;
    copy_columns(&copy, it->w, depth, column, it->factors ? it->factors + depth.start % SLAB : NULL);
    round_columns(to, &copy, it->how);
    UNROLLED(v, PANEL / LANES) store(to->scales + v * LANES, LANES, it->gain * load(to->scales + v * LANES, LANES));
}

static void gather_rows(panel *to, const void *weights, whole first, span depth) {
    const float_weights *it = weights;
    const float *factors = it->factors ? it->factors + depth.start % SLAB : NULL;
    whole count = depth.stop - depth.start, rows = least(PANEL, it->w.rows - first), padded = round_up(rows, STEP);
    _Alignas(64) float cells[PANEL][BLOCK / 4]; /* four bytes each, which are moved as floats */
    start_panel(to, count);
    for (whole row = 0; row < rows; row++) {
        const float *values = row_of(it->w, first + row) + depth.start;
        uint8_t *bytes = (uint8_t *)cells[row];
        to->scales[row] = it->gain * (count == BLOCK ? round_row(bytes, values, factors, BLOCK, it->how)
                                                     : round_row(bytes, values, factors, count, it->how));
    }
    memset(cells[rows], 0, (padded - rows) * sizeof *cells);
    memset(to->scales + rows, 0, (PANEL - rows) * sizeof *to->scales);
    transpose((block){(float *)to->room, PANEL, 4 * to->steps, padded}, plain(*cells, BLOCK / 4));
}

static void wish_for_columns(wishes *list, const void *weights, whole column, span depth) {
    matrix w = ((const float_weights *)weights)->w;
    wish(list, row_of(w, depth.start) + column, depth.stop - depth.start, 4 * w.columns, 4 * PANEL);
}

static void wish_for_rows(wishes *list, const void *weights, whole first, span depth) {
    matrix w = ((const float_weights *)weights)->w;
    wish(list, row_of(w, first) + depth.start, least(PANEL, w.rows - first), 4 * w.columns, 4 * (depth.stop - depth.start));
}

term times(const rounded_block *x, span depth, const float_weights *w) {
    return (term){x, depth, w, gather_columns, wish_for_columns};
}

term times_transposed(const rounded_block *x, span depth, const float_weights *w) {
    return (term){x, depth, w, gather_rows, wish_for_rows};
}
