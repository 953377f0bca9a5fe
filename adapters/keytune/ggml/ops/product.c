/* Products in float32, for the small and the thin matrices on which ggml's is slow. */
#include "product.h"

#define DEPTH 128
#define HEIGHT (LANES == 8 ? 6 : 8) /* of a tile, which is two vectors wide and stays in registers */

typedef float four __attribute__((vector_size(16)));
typedef int32_t four_ints __attribute__((vector_size(16)));

INLINE void transpose_cell(float *to, whole to_stride, const float *from, whole stride) {
    four row[4], low[2], high[2];
    UNROLLED(i, 4) memcpy(&row[i], from + i * stride, sizeof(four));
    UNROLLED(i, 2) {
        low[i] = SHUFFLE(four_ints, row[2 * i], row[2 * i + 1], 0, 4, 1, 5);
        high[i] = SHUFFLE(four_ints, row[2 * i], row[2 * i + 1], 2, 6, 3, 7);
    }
    row[0] = SHUFFLE(four_ints, low[0], low[1], 0, 1, 4, 5);
    row[1] = SHUFFLE(four_ints, low[0], low[1], 2, 3, 6, 7);
    row[2] = SHUFFLE(four_ints, high[0], high[1], 0, 1, 4, 5);
    row[3] = SHUFFLE(four_ints, high[0], high[1], 2, 3, 6, 7);
    UNROLLED(i, 4) memcpy(to + i * to_stride, &row[i], sizeof(four));
}

void transpose(block c, view a) {
    whole cell_rows = c.rows & -4, cell_columns = c.columns & -4;
    for (whole j = 0; j < cell_columns; j += 4)
        for (whole i = 0; i < cell_rows; i += 4) transpose_cell(c.data + i * c.stride + j, c.stride, a.data + j * a.down + i, a.down);
    for (whole j = 0; j < c.columns; j++)
        for (whole i = j < cell_columns ? cell_rows : 0; i < c.rows; i++) c.data[i * c.stride + j] = a.data[j * a.down + i];
}

/* A copy of b whose rows are whole vectors. */
static void gather(float panel[DEPTH][PANEL], view b, whole depth, whole columns) {
    if (b.across == 1) {
        for (whole k = 0; k < depth; k++) EACH_VECTOR(j, left, columns) {
            __builtin_prefetch(b.data + k * b.down + j + PANEL, 0, 2);
            store(panel[k] + j, LANES, load(b.data + k * b.down + j, left));
        }
        return;
    }
    if (columns % LANES) memset(panel, 0, depth * sizeof *panel);
    transpose((block){*panel, PANEL, depth, columns}, plain(b.data, b.across));
}

INLINE void tile(block c, enum writing writing, float gain, view a, view b, whole depth, int vectors) {
    floats sums[HEIGHT][2];
    const float *rows[HEIGHT];
    UNROLLED(i, HEIGHT) {
        rows[i] = a.data + least(i, c.rows - 1) * a.down; /* past the last row, it is computed again */
        UNROLLED(v, vectors) sums[i][v] = (floats){0};
    }
    for (whole k = 0; k < depth; k++) {
        floats right[2];
        UNROLLED(v, vectors) right[v] = load(b.data + k * b.down + v * LANES, LANES);
        UNROLLED(i, HEIGHT) UNROLLED(v, vectors) sums[i][v] += rows[i][k * a.across] * right[v];
    }
    if (c.rows >= HEIGHT && c.columns >= vectors * LANES) {
        UNROLLED(i, HEIGHT) UNROLLED(v, vectors) {
            float *to = c.data + i * c.stride + v * LANES;
            store(to, LANES, gain * sums[i][v] + (writing == ADD ? load(to, LANES) : (floats){0}));
        }
        return;
    }
    floats edge[HEIGHT][2];
    UNROLLED(i, HEIGHT) UNROLLED(v, vectors) edge[i][v] = sums[i][v];
    for (whole i = 0; i < least(HEIGHT, c.rows); i++) EACH_VECTOR(j, left, least(c.columns, vectors * LANES)) {
        float *to = c.data + i * c.stride + j;
        store(to, left, gain * edge[i][j / LANES] + (writing == ADD ? load(to, left) : (floats){0}));
    }
}

static void panel_product(block c, enum writing writing, float gain, view a, view b, whole depth) {
    for (whole i = 0; i < c.rows; i += HEIGHT)
        for (whole j = 0; j < c.columns; j += 2 * LANES) {
            block part = {c.data + i * c.stride + j, c.stride, c.rows - i, c.columns - j};
            view left = {a.data + i * a.down, a.down, a.across}, right = plain(b.data + j, b.down);
            if (part.columns > LANES) tile(part, writing, gain, left, right, depth, 2);
            else tile(part, writing, gain, left, right, depth, 1);
        }
}

void multiply(block c, enum writing writing, float gain, view a, view b, whole depth) {
    _Alignas(64) float panel[DEPTH][PANEL];
    for (whole k = 0; k < depth; k += DEPTH, writing = ADD)
        for (whole j = 0; j < c.columns; j += PANEL) {
            block part = {c.data + j, c.stride, c.rows, least(PANEL, c.columns - j)};
            view left = {a.data + k * a.across, a.down, a.across};
            view right = {b.data + k * b.down + j * b.across, b.down, b.across};
            if (b.across != 1 || part.columns % LANES || b.down > 4 * PANEL) { /* long rows would share cache sets */
                gather(panel, right, least(DEPTH, depth - k), part.columns);
                right = plain(*panel, PANEL);
            }
            panel_product(part, writing, gain, left, right, least(DEPTH, depth - k));
        }
}

#define PART (2 * PANEL) /* columns */

typedef struct { block c; enum writing writing; float gain; view a, b; whole depth; } product;

static void multiply_part(const void *job, whole part) {
    const product *it = job;
    whole first = part * PART;
    block c = {it->c.data + first, it->c.stride, it->c.rows, least(PART, it->c.columns - first)};
    multiply(c, it->writing, it->gain, it->a, (view){it->b.data + first * it->b.across, it->b.down, it->b.across}, it->depth);
}

void multiply_with_help(queue *own_queue, block c, enum writing writing, float gain, view a, view b, whole depth) {
    do_with_help(own_queue, round_up(c.columns, PART) / PART, multiply_part, &(product){c, writing, gain, a, b, depth});
}

/* An adapter alone: y = plus + u @ up, where u = gain * x @ downᵀ. Without `y` it finds only u. */
struct low_rank { matrix y, u, x, plus, down, up; double gain; };

OP(low_rank) {
    span own = share(least(op->x.rows, live), ROWS, thread, threads);
    whole tokens = own.stop - own.start, inputs = op->x.columns, rank = op->u.columns;
    if (tokens <= 0) return;
    block u = {row_of(op->u, own.start), rank, tokens, rank}, y = {row_of(op->y, own.start), op->y.columns, tokens, op->y.columns};
    multiply(u, SET, op->gain, plain(row_of(op->x, own.start), inputs), transposed(op->down.data, inputs), inputs);
    if (!y.columns) return;
    memcpy(y.data, row_of(op->plus, own.start), tokens * y.columns * sizeof(float));
    multiply_with_help(own_queue, y, ADD, 1, plain(u.data, rank), plain(op->up.data, y.columns), rank);
}

/* Two sums over tokens: total += xᵀ @ y. */
struct outer_products { struct { matrix total, x, y; } each[2]; };

OP(outer_products) {
    for (int i = 0; i < 2; i++) {
        matrix sum = op->each[i].total, x = op->each[i].x, y = op->each[i].y;
        span own = share(sum.columns, PANEL, thread, threads);
        block part = {sum.data + own.start, sum.columns, sum.rows, own.stop - own.start};
        view own_y = plain(y.data + own.start, y.columns);
        multiply_with_help(own_queue, part, ADD, 1, transposed(x.data, x.columns), own_y, least(x.rows, live));
    }
}
