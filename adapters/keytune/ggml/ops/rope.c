#include "rope.h"

typedef uint64_t pairs __attribute__((vector_size(4 * LANES)));

INLINE floats turned(floats x, floats partner, const float *turn, whole size, whole left, float direction) {
    return x * load(turn, left) + direction * partner * load(turn + size, left);
}

INLINE void rotate_rows(const rope *by, whole first, block to, view from, float direction, whole size) {
    const float *turn = row_of(by->turns, first);
    whole half = size / 2, halves = by->halves;
    for (whole t = 0; t < to.rows; t++, to.data += to.stride, from.data += from.down, turn += 2 * size) {
        if (halves) _Pragma("GCC unroll 4") EACH_VECTOR(i, left, half) {
            floats low = load(from.data + i, left), high = load(from.data + half + i, left);
            store(to.data + i, left, turned(low, high, turn + i, size, left, direction));
            store(to.data + half + i, left, turned(high, low, turn + half + i, size, left, direction));
        }
        else _Pragma("GCC unroll 4") EACH_VECTOR(i, left, size) {
            floats x = load(from.data + i, left), swapped = (floats)((pairs)x << 32 | (pairs)x >> 32);
            store(to.data + i, left, turned(x, swapped, turn + i, size, left, direction));
        }
    }
}

void rotate(const rope *by, whole first, block to, view from, float direction) {
    FOR_ITS_SIZE(rotate_rows, by->size, by, first, to, from, direction);
}

struct turns { matrix turns; indices positions; matrix factors; double base; whole halves; };

#define KNOWN 32 /* positions. A keyboard's lines are short, so most tokens have one that came before */

OP(turns) {
    whole size = op->turns.columns / 2;
    float ratio = powf(op->base, -2.f / size);
    const float *known[KNOWN] = {0};
    EACH_OWN_ROW(t, op->turns) {
        uint32_t position = op->positions.data[t];
        float *cosines = row_of(op->turns, t), *sines = cosines + size, angle = position;
        if (position < KNOWN && known[position]) {
            memcpy(cosines, known[position], 2 * size * sizeof(float));
            continue;
        }
        if (position < KNOWN) known[position] = cosines;
        for (whole pair = 0; pair < size / 2; pair++, angle *= ratio) {
            float slowed = op->factors.data ? angle / op->factors.data[pair] : angle;
            whole first = op->halves ? pair : 2 * pair, second = first + (op->halves ? size / 2 : 1);
            cosines[first] = cosines[second] = cosf(slowed);
            sines[first] = -(sines[second] = sinf(slowed));
        }
    }
}
