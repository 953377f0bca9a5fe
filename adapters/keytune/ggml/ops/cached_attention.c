/* Attention over a KV cache, straight from and to [tokens, heads * size].
 *
 * A search's cache holds many branches, so a query sees few of the keys, and its neighbour sees others. Only those are
 * worked on, a query at a time. No query may see a key to its right.
 */
#include "rope.h"

#define RUN 8 /* vectors of a head that stay in registers */

struct cached_attention {
    matrix mixed, q, k, v, mask, scratch;
    rope rope;
    whole context;
    matrix keys, values; /* [rows, kv_heads, slots, size], which k and v join first */
    indices slots;       /* rising */
};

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

/* One query of one head. `p` has room for a value for each key that it sees. */
INLINE void attend(float *to, const float *q, const float *keys, const float *values, const int32_t *seen, whole count,
                   float *p, whole size) {
    whole padded = round_up(count, LANES);
    float scale = 1 / sqrtf(size);
    store(p + padded - LANES, LANES, splat(-INFINITY));
    dots(p, q, keys, seen, count, size);
    for (whole i = 0; i < padded; i += LANES) store(p + i, LANES, load(p + i, LANES) * scale);
    float inverse = 1 / exponentiate(p, padded, highest_in(p, padded));
    for (whole i = 0; i < padded; i += LANES) store(p + i, LANES, load(p + i, LANES) * inverse);
    mix(to, p, values, seen, count, size);
}

/* A query's keys are found once for all of the thread's heads in its row. */
OP(cached_attention) {
    whole size = op->rope.size, kv_heads = op->k.columns / size, group = op->q.columns / op->k.columns;
    whole tokens = least(op->q.rows, live), length = op->mask.columns;
    float *p = row_of(op->scratch, thread), *q = p + 2 * round_up(length, 16);
    int32_t *seen = (int32_t *)(p + round_up(length, 16));
    span own = own_tasks(tokens, op->context, kv_heads, thread, threads);
    for (whole token = own.start / kv_heads * op->context; token < tokens; token++) {
        whole first = token / op->context * kv_heads, slot = op->slots.data[token % op->context];
        span tasks = {first > own.start ? first : own.start, least(first + kv_heads, own.stop)};
        if (tasks.start >= tasks.stop) break;
        whole count = find_keys(seen, row_of(op->mask, token), slot + 1);
        for (whole task = tasks.start; task < tasks.stop; task++) {
            whole kv_head = task - first;
            float *keys = row_of(op->keys, task * length), *values = row_of(op->values, task * length);
            rotate(&op->rope, token, (block){keys + slot * size, size, 1, size}, view_of(head_of(op->k, token, 1, kv_head, size)), 1);
            memcpy(values + slot * size, row_of(op->v, token) + kv_head * size, size * sizeof(float));
            for (whole head = kv_head * group; head < (kv_head + 1) * group; head++) {
                rotate(&op->rope, token, (block){q, size, 1, size}, view_of(head_of(op->q, token, 1, head, size)), 1);
                FOR_ITS_SIZE(attend, size, row_of(op->mixed, token) + head * size, q, keys, values, seen, count, p);
            }
        }
    }
}
