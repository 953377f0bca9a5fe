/* Attention with RoPE, straight from and to [tokens, heads * size].
 *
 * The probabilities exist for a few queries at a time, and the backward pass finds them again, so memory grows
 * with the context and not with its square. No query may see a key to its right.
 */
#include "product.h"

#define QUERIES 32

struct attention {
    matrix mixed; /* backward, its gradient */
    matrix q, k, v, mask;
    matrix turns; /* for each token, cos for each value of a head, then -sin for the first of a pair and sin for the second */
    matrix scratch;
    whole size, context;
    whole halves;        /* RoPE pairs the two halves of a head, and not neighbours */
    matrix keys, values; /* a memory, [rows, kv_heads, slots, size], which k and v join first */
    indices slots;       /* rising */
};

struct attention_back { matrix dq, dk, dv; struct attention of; };

typedef struct { float *q, *k, *p, *dp; } workspace;
typedef uint64_t pairs __attribute__((vector_size(4 * LANES)));

static workspace workspace_of(const struct attention *op, int thread) {
    float *q = row_of(op->scratch, thread), *k = q + op->context * op->size, *p = k + op->context * op->size;
    return (workspace){q, k, p, p + QUERIES * op->mask.columns};
}

INLINE float *head_of(const struct attention *op, matrix m, whole token, whole head) {
    return row_of(m, token) + head * op->size;
}

INLINE floats turned(floats x, floats partner, const float *turn, whole size, whole left, float direction) {
    return x * load(turn, left) + direction * partner * load(turn + size, left);
}

static void rotate(const struct attention *op, whole first, float *to, whole stride, view from, float direction) {
    whole size = op->size, half = size / 2;
    for (whole t = 0; t < op->context; t++, to += stride, from.data += from.down) {
        const float *turn = row_of(op->turns, first + t);
        if (op->halves) EACH_VECTOR(i, left, half) {
            floats low = load(from.data + i, left), high = load(from.data + half + i, left);
            store(to + i, left, turned(low, high, turn + i, size, left, direction));
            store(to + half + i, left, turned(high, low, turn + half + i, size, left, direction));
        }
        else EACH_VECTOR(i, left, size) {
            floats x = load(from.data + i, left), swapped = (floats)((pairs)x << 32 | (pairs)x >> 32);
            store(to + i, left, turned(x, swapped, turn + i, size, left, direction));
        }
    }
}

static void take_rotated(const struct attention *op, float *to, matrix from, whole first, whole head) {
    rotate(op, first, to, op->size, plain(head_of(op, from, first, head), from.columns), 1);
}

static void rotate_back(const struct attention *op, matrix m, whole first, whole head) {
    float *values = head_of(op, m, first, head);
    rotate(op, first, values, m.columns, plain(values, m.columns), -1);
}

/* For the queries from `query` on, of the row that starts at the token `first`. */
static block probabilities(const struct attention *op, workspace w, whole first, whole query) {
    whole queries = least(QUERIES, op->context - query), last = query + queries - 1;
    block p = {w.p, op->mask.columns, queries, 1 + (op->slots.data ? op->slots.data[last] : last)};
    multiply(p, SET, 1 / sqrtf(op->size), plain(w.q + query * op->size, op->size), transposed(w.k, op->size), op->size);
    for (whole t = 0; t < queries; t++) {
        float *row = p.data + t * p.stride;
        const float *mask = row_of(op->mask, first + query + t);
        EACH_VECTOR(i, left, p.columns) store(row + i, left, load(row + i, left) + load(mask + i, left));
        float inverse = 1 / exponentiate(row, p.columns, highest_in(row, p.columns));
        EACH_VECTOR(i, left, p.columns) store(row + i, left, load(row + i, left) * inverse);
    }
    return p;
}

static float *remember(const struct attention *op, matrix memory, whole task, view news) {
    float *slots = row_of(memory, task * op->mask.columns);
    for (whole t = 0; t < op->context; t++)
        memcpy(slots + op->slots.data[t] * op->size, news.data + t * news.down, op->size * sizeof(float));
    return slots;
}

OP(attention) {
    whole context = op->context, kv_heads = op->k.columns / op->size, group = op->q.columns / op->k.columns;
    span own = share(op->q.rows / context * kv_heads, 1, thread, threads);
    for (whole task = own.start; task < own.stop; task++) {
        whole first = task / kv_heads * context, kv_head = task % kv_heads;
        workspace w = workspace_of(op, thread);
        view v = plain(head_of(op, op->v, first, kv_head), op->v.columns);
        take_rotated(op, w.k, op->k, first, kv_head);
        if (op->slots.data) {
            w.k = remember(op, op->keys, task, plain(w.k, op->size));
            v = plain(remember(op, op->values, task, v), op->size);
        }
        for (whole head = kv_head * group; head < (kv_head + 1) * group; head++) {
            take_rotated(op, w.q, op->q, first, head);
            for (whole query = 0; query < context; query += QUERIES) {
                block p = probabilities(op, w, first, query);
                block mixed = {head_of(op, op->mixed, first + query, head), op->mixed.columns, p.rows, op->size};
                multiply(mixed, SET, 1, plain(p.data, p.stride), v, p.columns);
            }
        }
    }
}

static void head_back(const struct attention_back *back, workspace w, whole first, whole head, whole kv_head) {
    const struct attention *op = &back->of;
    whole context = op->context, size = op->size;
    float scale = 1 / sqrtf(size);
    take_rotated(op, w.q, op->q, first, head);
    for (whole query = 0; query < context; query += QUERIES) {
        block p = probabilities(op, w, first, query), dp = {w.dp, context, p.rows, p.columns};
        block dq = {head_of(op, back->dq, first + query, head), back->dq.columns, p.rows, size};
        block dk = {head_of(op, back->dk, first, kv_head), back->dk.columns, p.columns, size};
        block dv = {head_of(op, back->dv, first, kv_head), back->dv.columns, p.columns, size};
        view d_mixed = plain(head_of(op, op->mixed, first + query, head), op->mixed.columns);
        multiply(dv, ADD, 1, transposed(p.data, context), d_mixed, p.rows);
        multiply(dp, SET, 1, d_mixed, transposed(head_of(op, op->v, first, kv_head), op->v.columns), size);
        for (whole t = 0; t < p.rows; t++) { /* through the softmax */
            float *row = p.data + t * context, *d = dp.data + t * context, mean = dot(row, d, p.columns);
            EACH_VECTOR(i, left, p.columns) store(d + i, left, load(row + i, left) * (load(d + i, left) - mean));
        }
        multiply(dq, SET, scale, plain(dp.data, context), plain(w.k, size), p.columns);
        multiply(dk, ADD, scale, transposed(dp.data, context), plain(w.q + query * size, size), p.rows);
    }
    rotate_back(op, back->dq, first, head);
}

OP(attention_back) {
    const struct attention *of = &op->of;
    whole context = of->context, kv_heads = of->k.columns / of->size, group = of->q.columns / of->k.columns;
    workspace w = workspace_of(of, thread);
    span own = share(of->q.rows / context * kv_heads, 1, thread, threads);
    for (whole task = own.start; task < own.stop; task++) {
        whole first = task / kv_heads * context, kv_head = task % kv_heads;
        for (whole t = first; t < first + context; t++) {
            memset(head_of(of, op->dk, t, kv_head), 0, of->size * sizeof(float));
            memset(head_of(of, op->dv, t, kv_head), 0, of->size * sizeof(float));
        }
        take_rotated(of, w.k, of->k, first, kv_head);
        for (whole head = kv_head * group; head < (kv_head + 1) * group; head++) head_back(op, w, first, head, kv_head);
        rotate_back(of, op->dk, first, kv_head);
    }
}

struct turns { matrix turns; indices positions; matrix factors; double base; whole halves; };

OP(turns) {
    whole size = op->turns.columns / 2;
    float ratio = powf(op->base, -2.f / size);
    EACH_OWN_ROW(t, op->turns) {
        float *cosines = row_of(op->turns, t), *sines = cosines + size, angle = op->positions.data[t];
        for (whole pair = 0; pair < size / 2; pair++, angle *= ratio) {
            float slowed = op->factors.data ? angle / op->factors.data[pair] : angle;
            whole first = op->halves ? pair : 2 * pair, second = first + (op->halves ? size / 2 : 1);
            cosines[first] = cosines[second] = cosf(slowed);
            sines[first] = -(sines[second] = sinf(slowed));
        }
    }
}
