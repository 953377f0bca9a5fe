/* Weights that are floats, rounded into panels on their way into the cache, so that nothing more is stored. */
#pragma once

#include "rounded.h"

/* How finely: the largest byte, and the most for the bytes' root mean square. The second keeps most of a panel roomy. */
typedef struct { float top, rms; } fineness;

#define FINEST ((fineness){127, 127})
#define FOR_ADAPTERS ((fineness){SATURATES ? 63 : 127, 127})
#define FOR_WEIGHTS ((fineness){SATURATES ? 63 : 127, SATURATES ? 14 : 127})
/* A column of activations tends to keep its sign from token to token, so it needs more room. */
#define FOR_ACTIVATIONS ((fineness){SATURATES ? 63 : 127, SATURATES ? 11 : 127})

/* gain * w. If there are `factors`, the n-th of the weights that one sum runs over is multiplied by the n-th. */
typedef struct { matrix w; fineness how; float gain; const float *factors; } float_weights;

/* x @ w, and x @ wᵀ. The factors start at the start of `depth`. */
term times(const rounded_block *x, span depth, const float_weights *w);
term times_transposed(const rounded_block *x, span depth, const float_weights *w);

typedef struct { _Alignas(64) float at[BLOCK][PANEL]; whole rows; } columns;

/* Each row times its factor, if there are any. Rows past the last are zeros, up to a whole STEP. */
void copy_columns(columns *to, matrix from, span rows, whole column, const float *factors);
void round_columns(panel *to, const columns *from, fineness how);
