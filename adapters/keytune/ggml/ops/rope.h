/* RoPE, for both kinds of attention. */
#pragma once

#include "product.h"

/* `turns` has for each token cos for each value of a head, then -sin for the first of a pair and sin for the second.
 * With `halves`, the pairs are from the two halves of a head, and not neighbours. */
typedef struct { matrix turns; whole size, halves; } rope;

/* Rows of one head, for the tokens from `first` on. A direction of -1 turns them back. */
void rotate(const rope *by, whole first, block to, view from, float direction);

INLINE block head_of(matrix m, whole token, whole tokens, whole head, whole size) {
    return (block){row_of(m, token) + head * size, m.columns, tokens, size};
}

INLINE view view_of(block rows) { return plain(rows.data, rows.stride); }

/* The usual size of a head is worth code of its own. */
#define FOR_ITS_SIZE(function, size, ...) ((size) == 64 ? function(__VA_ARGS__, 64) : function(__VA_ARGS__, size))

/* A task is one key-value head of one row of `context` tokens. */
INLINE span own_tasks(whole tokens, whole context, whole kv_heads, int thread, int threads) {
    return share(round_up(tokens, context) / context * kv_heads, 1, thread, threads);
}
