/* Attention with RoPE, straight from and to [tokens, heads * size].
 *
 * A row holds many short lines and questions, and a search's cache many branches, so a query sees few of the keys.
 * Only those are worked on, a query at a time. The backward pass finds the probabilities again, so memory grows with
 * the context and not with its square. No query may see a key to its right.
 */
#include "product.h"

#define RUN 8 /* vectors of a head that stay in registers */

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

/* One head of one row. `seen` has the keys that a query sees, and `p` and `dp` a value for each. */
typedef struct { float *q, *k, *v, *dk, *dv, *p, *dp; int32_t *seen; } workspace;
typedef uint64_t pairs __attribute__((vector_size(4 * LANES)));

static workspace workspace_of(const struct attention *op, int thread) {
    whole head = op->context * op->size, keys = round_up(op->mask.columns, 16);
    float *q = row_of(op->scratch, thread), *p = q + 5 * head;
    return (workspace){q, q + head, q + 2 * head, q + 3 * head, q + 4 * head, p, p + keys, (int32_t *)(p + 2 * keys)};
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

static void copy_head(const struct attention *op, float *to, whole stride, view from) {
    for (whole t = 0; t < op->context; t++) memcpy(to + t * stride, from.data + t * from.down, op->size * sizeof *to);
}

/* Fills `seen` from a row of the mask, and gives their count. */
INLINE whole find_keys(int32_t *seen, const float *mask, whole keys) {
    whole count = 0;
    EACH_VECTOR(i, left, keys)
        for (unsigned bits = bits_of(load_or(mask + i, left, -INFINITY) > -INFINITY); bits; bits &= bits - 1)
            seen[count++] = i + __builtin_ctz(bits);
    return count;
}

/* to[j] = x · table[seen[j]] */
INLINE void dots(float *to, const float *x, const float *table, const int32_t *seen, whole count, whole size) {
    for (whole j = 0; j < count; j += 4) {
        floats sums[4] = {{0}};
        const float *rows[4];
        UNROLLED(r, 4) rows[r] = table + seen[least(j + r, count - 1)] * size;
        _Pragma("GCC unroll 4") EACH_VECTOR(i, left, size) UNROLLED(r, 4) sums[r] += load(x + i, left) * load(rows[r] + i, left);
        UNROLLED(r, 4) to[least(j + r, count - 1)] = total(sums[r]);
    }
}

/* to = Σ weights[j] * table[seen[j]] */
INLINE void mix(float *to, const float *weights, const float *table, const int32_t *seen, whole count, whole size) {
    for (whole at = 0; at < size; at += RUN * LANES) {
        floats sums[RUN] = {{0}};
        for (whole j = 0; j < count; j++) UNROLLED(v, RUN) {
            whole i = at + v * LANES;
            if (i < size) sums[v] += weights[j] * load(table + seen[j] * size + i, size - i);
        }
        UNROLLED(v, RUN) if (at + v * LANES < size) store(to + at + v * LANES, size - at - v * LANES, sums[v]);
    }
}

/* table[seen[j]] += weights[j] * x */
INLINE void spread(float *table, const float *weights, const float *x, const int32_t *seen, whole count, whole size) {
    for (whole at = 0; at < size; at += RUN * LANES) {
        floats values[RUN];
        UNROLLED(v, RUN) values[v] = at + v * LANES < size ? load(x + at + v * LANES, size - at - v * LANES) : splat(0);
        for (whole j = 0; j < count; j++) {
            float *row = table + seen[j] * size, weight = weights[j];
            UNROLLED(v, RUN) {
                whole i = at + v * LANES;
                if (i < size) store(row + i, size - i, load(row + i, size - i) + weight * values[v]);
            }
        }
    }
}

/* Fills `seen` and `p` for a query of the row that starts at the token `first`, and gives their count. */
INLINE whole probabilities(const struct attention *op, workspace w, whole first, whole query, whole size) {
    whole count = find_keys(w.seen, row_of(op->mask, first + query), 1 + (op->slots.data ? op->slots.data[query] : query));
    whole padded = round_up(count, LANES);
    float scale = 1 / sqrtf(size);
    store(w.p + padded - LANES, LANES, splat(-INFINITY));
    dots(w.p, w.q + query * size, w.k, w.seen, count, size);
    for (whole i = 0; i < padded; i += LANES) store(w.p + i, LANES, load(w.p + i, LANES) * scale);
    float inverse = 1 / exponentiate(w.p, padded, highest_in(w.p, padded));
    for (whole i = 0; i < padded; i += LANES) store(w.p + i, LANES, load(w.p + i, LANES) * inverse);
    return count;
}

INLINE void head_forward(const struct attention *op, workspace w, whole first, whole head, whole size) {
    for (whole query = 0; query < op->context; query++)
        mix(head_of(op, op->mixed, first + query, head), w.p, w.v, w.seen, probabilities(op, w, first, query, size), size);
}

static float *remember(const struct attention *op, matrix memory, whole task, const float *news) {
    float *slots = row_of(memory, task * op->mask.columns);
    for (whole t = 0; t < op->context; t++)
        memcpy(slots + op->slots.data[t] * op->size, news + t * op->size, op->size * sizeof(float));
    return slots;
}

static workspace with_keys(const struct attention *op, int thread, whole first, whole kv_head) {
    workspace w = workspace_of(op, thread);
    take_rotated(op, w.k, op->k, first, kv_head);
    copy_head(op, w.v, op->size, plain(head_of(op, op->v, first, kv_head), op->v.columns));
    return w;
}

/* The usual size of a head is worth code of its own. */
#define FOR_ITS_SIZE(function, size, ...) ((size) == 64 ? function(__VA_ARGS__, 64) : function(__VA_ARGS__, size))

/* For the row that starts at the token `first`, without its tokens that are not live. */
INLINE struct attention live_part(const struct attention *op, whole first, whole live) {
    struct attention part = *op;
    part.context = least(op->context, live - first);
    return part;
}

INLINE span own_tasks(const struct attention *op, whole live, int thread, int threads) {
    whole rows = round_up(least(op->q.rows, live), op->context) / op->context;
    return share(rows * op->k.columns / op->size, 1, thread, threads);
}

OP(attention) {
    whole kv_heads = op->k.columns / op->size, group = op->q.columns / op->k.columns;
    span own = own_tasks(op, live, thread, threads);
    for (whole task = own.start; task < own.stop; task++) {
        whole first = task / kv_heads * op->context, kv_head = task % kv_heads;
        struct attention row = live_part(op, first, live);
        workspace w = with_keys(&row, thread, first, kv_head);
        if (op->slots.data) w.k = remember(&row, op->keys, task, w.k), w.v = remember(&row, op->values, task, w.v);
        for (whole head = kv_head * group; head < (kv_head + 1) * group; head++) {
            take_rotated(&row, w.q, op->q, first, head);
            FOR_ITS_SIZE(head_forward, op->size, &row, w, first, head);
        }
    }
}

INLINE void head_back(const struct attention *op, matrix dq, workspace w, whole first, whole head, whole size) {
    float scale = 1 / sqrtf(size);
    for (whole query = 0; query < op->context; query++) {
        const float *d_mixed = head_of(op, op->mixed, first + query, head);
        whole count = probabilities(op, w, first, query, size), padded = round_up(count, LANES);
        store(w.dp + padded - LANES, LANES, splat(0));
        dots(w.dp, d_mixed, w.v, w.seen, count, size);
        spread(w.dv, w.p, d_mixed, w.seen, count, size);
        float mean = dot(w.p, w.dp, padded); /* through the softmax */
        for (whole i = 0; i < padded; i += LANES)
            store(w.dp + i, LANES, scale * load(w.p + i, LANES) * (load(w.dp + i, LANES) - mean));
        mix(head_of(op, dq, first + query, head), w.dp, w.k, w.seen, count, size);
        spread(w.dk, w.dp, w.q + query * size, w.seen, count, size);
    }
}

OP(attention_back) {
    whole kv_heads = op->of.k.columns / op->of.size, group = op->of.q.columns / op->of.k.columns;
    span own = own_tasks(&op->of, live, thread, threads);
    for (whole task = own.start; task < own.stop; task++) {
        whole first = task / kv_heads * op->of.context, kv_head = task % kv_heads;
        const struct attention row = live_part(&op->of, first, live), *of = &row;
        workspace w = with_keys(of, thread, first, kv_head);
        memset(w.dk, 0, of->context * of->size * sizeof(float));
        memset(w.dv, 0, of->context * of->size * sizeof(float));
        for (whole head = kv_head * group; head < (kv_head + 1) * group; head++) {
            take_rotated(of, w.q, of->q, first, head);
            FOR_ITS_SIZE(head_back, of->size, of, op->dq, w, first, head);
            float *dq = head_of(of, op->dq, first, head);
            rotate(of, first, dq, op->dq.columns, plain(dq, op->dq.columns), -1);
        }
        rotate(of, first, head_of(of, op->dk, first, kv_head), op->dk.columns, plain(w.dk, of->size), -1);
        copy_head(of, head_of(of, op->dv, first, kv_head), op->dv.columns, plain(w.dv, of->size));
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
