/* Attention within a batch, straight from and to [tokens, heads * size].
 *
 * A row holds many short lines and questions, so a TILE of queries sees few of the keys. Only those are gathered. The
 * queries lie side by side in a vector, so no sum runs across one. The backward pass finds the probabilities again, so
 * memory grows with the context and not with its square. No query may see a key to its right.
 */
#include "rope.h"

#define TILE 16
#define EACH_LANE_GROUP(v) UNROLLED(v, TILE / LANES)

/* A row of `sights` for each tile: how many keys it sees, and then each one's place << TILE | a bit for each query. */
struct sights { matrix sights, mask; whole context; };

OP(sights) {
    whole tiles = round_up(op->context, TILE) / TILE;
    span own = share(op->sights.rows, 1, thread, threads);
    for (whole tile = own.start; tile < own.stop; tile++) {
        whole start = tile % tiles * TILE, first = tile / tiles * op->context + start;
        whole queries = least(least(TILE, op->context - start), live - first);
        uint32_t *sights = (uint32_t *)row_of(op->sights, tile), count = 0;
        if (queries > 0) EACH_VECTOR(key, left, start + queries) {
            ints viewers = {0};
            for (whole i = 0; i < queries; i++)
                viewers |= (load_or(row_of(op->mask, first + i) + key, left, -INFINITY) > -INFINITY) & (1 << i);
            for (unsigned bits = bits_of(viewers != 0); bits; bits &= bits - 1)
                sights[++count] = (key + __builtin_ctz(bits)) << TILE | viewers[__builtin_ctz(bits)];
        }
        *sights = count;
    }
}

struct attention { matrix mixed /* backward, its gradient */, q, k, v, sights, scratch; rope rope; whole context; };
struct attention_back { matrix dq, dk, dv; struct attention of; };

typedef float (*by_query)[TILE];

/* A thread's scratch, for one key-value head of one row. */
typedef struct {
    float *k, *dk, *dv;                           /* [context, size] */
    float *seen_k, *seen_v, *seen_dk, *seen_dv;   /* the same, but of a tile's keys alone */
    by_query p, dp;                               /* [its keys, TILE] */
    float *q;                                     /* [TILE, size] */
    by_query across;                              /* [size, TILE] */
    whole row, tokens, kv_head;                   /* the row's first token, and how many are live */
    whole first, queries, keys;                   /* the same of the tile */
    const uint32_t *sights;
} workspace;

static workspace start_task(const struct attention *op, whole task, whole tokens, int thread) {
    whole size = op->rope.size, kv_heads = op->k.columns / size, head = round_up(op->context * size, 16);
    float *k = row_of(op->scratch, thread), *p = k + 7 * head, *q = p + 2 * op->context * TILE;
    workspace w = {.k = k, .dk = k + head, .dv = k + 2 * head, .seen_k = k + 3 * head, .seen_v = k + 4 * head,
                   .seen_dk = k + 5 * head, .seen_dv = k + 6 * head, .p = (by_query)p, .dp = (by_query)p + op->context,
                   .q = q, .across = (by_query)(q + TILE * size), .row = task / kv_heads * op->context, .kv_head = task % kv_heads};
    w.tokens = least(op->context, tokens - w.row);
    rotate(&op->rope, w.row, (block){w.k, size, w.tokens, size}, view_of(head_of(op->k, w.row, w.tokens, w.kv_head, size)), 1);
    return w;
}

INLINE void start_tile(const struct attention *op, workspace *w, whole start, whole size) {
    const uint32_t *sights = (uint32_t *)row_of(op->sights, w->row / op->context * (round_up(op->context, TILE) / TILE) + start / TILE);
    const float *v = row_of(op->v, w->row) + w->kv_head * size;
    w->first = w->row + start, w->queries = least(TILE, w->tokens - start), w->keys = *sights, w->sights = sights + 1;
    for (whole j = 0; j < w->keys; j++) {
        whole key = w->sights[j] >> TILE;
        _Pragma("GCC unroll 4") EACH_VECTOR(i, left, size) {
            store(w->seen_k + j * size + i, left, load(w->k + key * size + i, left));
            store(w->seen_v + j * size + i, left, load(v + key * op->v.columns + i, left));
        }
    }
}

/* to = gain * seen @ rowsᵀ, for a row of each query. */
static void meet(const workspace *w, by_query to, float gain, const float *seen, view rows, whole size) {
    if (w->queries < TILE) memset(w->across, 0, size * sizeof *w->across);
    transpose((block){*w->across, TILE, size, w->queries}, rows);
    multiply((block){*to, TILE, w->keys, TILE}, SET, gain, plain(seen, size), plain(*w->across, TILE), size);
}

/* It fills `q` and `p`. */
static void find_probabilities(const struct attention *op, const workspace *w, whole head) {
    static const int32_t places[TILE] = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};
    whole size = op->rope.size;
    rotate(&op->rope, w->first, (block){w->q, size, w->queries, size}, view_of(head_of(op->q, w->first, w->queries, head, size)), 1);
    meet(w, w->p, 1 / sqrtf(size), w->seen_k, plain(w->q, size), size);
    EACH_LANE_GROUP(v) {
        ints own = (ints)load((const float *)places + v * LANES, LANES);
        floats top = splat(-1e30f), sum = {0};
        for (whole j = 0; j < w->keys; j++) {
            float *at = w->p[j] + v * LANES;
            floats score = (floats)choose((own & (int32_t)w->sights[j]) != 0, (ints)load(at, LANES), (ints)splat(-INFINITY));
            store(at, LANES, score);
            top = larger(top, score);
        }
        for (whole j = 0; j < w->keys; j++) {
            floats odds = exponential(load(w->p[j] + v * LANES, LANES) - top);
            store(w->p[j] + v * LANES, LANES, odds);
            sum += odds;
        }
        floats inverse = 1 / larger(splat(1e-30f), sum); /* a lane past the last query sees nothing */
        for (whole j = 0; j < w->keys; j++) store(w->p[j] + v * LANES, LANES, load(w->p[j] + v * LANES, LANES) * inverse);
    }
}

OP(attention) {
    whole size = op->rope.size, group = op->q.columns / op->k.columns, tokens = least(op->q.rows, live);
    span own = own_tasks(tokens, op->context, op->k.columns / size, thread, threads);
    for (whole task = own.start; task < own.stop; task++) {
        workspace w = start_task(op, task, tokens, thread);
        for (whole start = 0; start < w.tokens; start += TILE) {
            FOR_ITS_SIZE(start_tile, size, op, &w, start);
            for (whole head = w.kv_head * group; head < (w.kv_head + 1) * group; head++) {
                find_probabilities(op, &w, head);
                multiply(head_of(op->mixed, w.first, w.queries, head, size), SET, 1, transposed(*w.p, TILE), plain(w.seen_v, size), w.keys);
            }
        }
    }
}

/* From the gradient of the probabilities to that of the scores. */
static void through_softmax(const workspace *w, float scale) {
    EACH_LANE_GROUP(v) {
        floats mean = {0};
        for (whole j = 0; j < w->keys; j++) mean += load(w->p[j] + v * LANES, LANES) * load(w->dp[j] + v * LANES, LANES);
        for (whole j = 0; j < w->keys; j++)
            store(w->dp[j] + v * LANES, LANES, scale * load(w->p[j] + v * LANES, LANES) * (load(w->dp[j] + v * LANES, LANES) - mean));
    }
}

static void head_back(const struct attention_back *op, const workspace *w, whole head, enum writing writing) {
    whole size = op->of.rope.size;
    view d_mixed = view_of(head_of(op->of.mixed, w->first, w->queries, head, size));
    block dq = head_of(op->dq, w->first, w->queries, head, size);
    find_probabilities(&op->of, w, head);
    meet(w, w->dp, 1, w->seen_v, d_mixed, size);
    through_softmax(w, 1 / sqrtf(size));
    multiply((block){w->seen_dv, size, w->keys, size}, writing, 1, plain(*w->p, TILE), d_mixed, w->queries);
    multiply((block){w->seen_dk, size, w->keys, size}, writing, 1, plain(*w->dp, TILE), plain(w->q, size), w->queries);
    multiply(dq, SET, 1, transposed(*w->dp, TILE), plain(w->seen_k, size), w->keys);
    rotate(&op->of.rope, w->first, dq, view_of(dq), -1);
}

INLINE void end_tile(const workspace *w, whole size) {
    for (whole j = 0; j < w->keys; j++) {
        whole key = w->sights[j] >> TILE;
        _Pragma("GCC unroll 4") EACH_VECTOR(i, left, size) {
            whole to = key * size + i, from = j * size + i;
            store(w->dk + to, left, load(w->dk + to, left) + load(w->seen_dk + from, left));
            store(w->dv + to, left, load(w->dv + to, left) + load(w->seen_dv + from, left));
        }
    }
}

OP(attention_back) {
    const struct attention *of = &op->of;
    whole size = of->rope.size, group = of->q.columns / of->k.columns, tokens = least(of->q.rows, live);
    span own = own_tasks(tokens, of->context, of->k.columns / size, thread, threads);
    for (whole task = own.start; task < own.stop; task++) {
        workspace w = start_task(of, task, tokens, thread);
        memset(w.dk, 0, w.tokens * size * sizeof(float));
        memset(w.dv, 0, w.tokens * size * sizeof(float));
        for (whole start = 0; start < w.tokens; start += TILE) {
            FOR_ITS_SIZE(start_tile, size, of, &w, start);
            for (whole i = 0; i < group; i++) head_back(op, &w, w.kv_head * group + i, i ? ADD : SET);
            FOR_ITS_SIZE(end_tile, size, &w);
        }
        rotate(&of->rope, w.row, head_of(op->dk, w.row, w.tokens, w.kv_head, size), plain(w.dk, size), -1);
        for (whole t = 0; t < w.tokens; t++)
            memcpy(row_of(op->dv, w.row + t) + w.kv_head * size, w.dv + t * size, size * sizeof(float));
    }
}
