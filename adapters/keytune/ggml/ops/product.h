#pragma once

#include "op.h"

/* Element (i, j) is at data[i * down + j * across], so a transpose or a slice copies nothing. One of the two is 1. */
typedef struct { const float *data; whole down, across; } view;

INLINE view plain(const float *data, whole stride) { return (view){data, stride, 1}; }
INLINE view transposed(const float *data, whole stride) { return (view){data, 1, stride}; }

typedef struct { float *data; whole stride, rows, columns; } block;
enum writing { SET, ADD };

/* c = gain * a @ b, or c += that. */
void multiply(block c, enum writing writing, float gain, view a, view b, whole depth);

/* The same, but idle threads may take some of c's columns. */
void multiply_with_help(queue *own_queue, block c, enum writing writing, float gain, view a, view b, whole depth);

/* c = aᵀ, for an `a` that is plain. */
void transpose(block c, view a);
