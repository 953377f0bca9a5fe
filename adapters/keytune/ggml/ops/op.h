/* What every operation shares: its calling convention, and vectors of the CPU's own width. */
#pragma once

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "export.h"

#if defined(__AVX512BW__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif

/* A tile of results stays in registers: ROWS by VECTORS, which takes half of them. */
#define ROWS 8
#define VECTORS (LANES == 8 ? 1 : 2)
#define PANEL 32 /* columns that are worked on at once */

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)
#ifdef __clang__
#define SHUFFLE(type, x, y, ...) __builtin_shufflevector(x, y, __VA_ARGS__)
#else
#define SHUFFLE(type, x, y, ...) __builtin_shuffle(x, y, (type){__VA_ARGS__})
#endif

typedef int64_t whole;

/* A tensor, as fused.py passes it. An absent one is all zeros. */
typedef struct { float *data; whole rows, columns; } matrix;
typedef struct { const int32_t *data; whole rows, columns; } indices;

typedef void part_of_work(const void *job, whole part);

/* A thread's work, in parts that idle threads may take. `left` is the span of those that nobody has taken, as
 * stop << 32 | start. Outside `do_with_help` it is empty. */
typedef struct { uint64_t left; whole helped; part_of_work *work; const void *job; } queue;

/* What stands before an operation's own arguments. `queues` has a row for each thread. */
typedef struct { whole arrivals; indices live; matrix queues; } call;

INLINE queue *queue_of(call *it, int thread) { return (queue *)(it->queues.data + thread * it->queues.columns); }

/* It returns once all the parts are done, by whichever thread. */
void do_with_help(queue *own, whole parts, part_of_work *work, const void *job);
void await_others(call *it, int thread, int threads);

#define SHARE_OF(name) \
    static void name##_share(int thread, int threads, whole live __attribute__((unused)), \
                             queue *own_queue __attribute__((unused)), const struct name *op)

/* A ggml custom op. Every thread is called, and no result may depend on how many there are, or on which does what.
 * Tokens past the first `live` are left out, and their results are undefined. */
#define OP(name) \
    SHARE_OF(name); \
    EXPORT void name(void *node __attribute__((unused)), int thread, int threads, call *it) { \
        name##_share(thread, threads, it->live.data ? *it->live.data : INT32_MAX, queue_of(it, thread), (void *)(it + 1)); \
        await_others(it, thread, threads); \
    } \
    SHARE_OF(name)

typedef struct { whole start, stop; } span;

INLINE whole least(whole a, whole b) { return a < b ? a : b; }
INLINE whole round_up(whole count, whole unit) { return (count + unit - 1) / unit * unit; }
INLINE whole panels_in(whole columns) { return (columns + PANEL - 1) / PANEL; }
INLINE float *row_of(matrix m, whole row) { return m.data + row * m.columns; }

INLINE span share(whole count, whole unit, int thread, int threads) {
    whole units = (count + unit - 1) / unit;
    return (span){units * thread / threads * unit, least(count, units * (thread + 1) / threads * unit)};
}

/* Most operations share out the same rows, so a token's values stay in one core's cache. */
#define EACH_OWN_ROW(row, m) \
    for (whole row = share(least((m).rows, live), ROWS, thread, threads).start, \
               stop = share(least((m).rows, live), ROWS, thread, threads).stop; row < stop; row++)

typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t words __attribute__((vector_size(4 * LANES)));

INLINE floats splat(float x) { return x - (floats){0}; }

static __attribute__((noinline, cold, unused)) floats load_part(const float *from, whole left, float fill) {
    floats x = splat(fill);
    if (left > 0) memcpy(&x, from, 4 * left);
    return x;
}

static __attribute__((noinline, cold, unused)) void store_part(float *to, whole left, floats x) {
    if (left > 0) memcpy(to, &x, 4 * left);
}

/* `left` is how many values the row still has. Nothing past them is touched. */
INLINE floats load_or(const float *from, whole left, float fill) {
    if (left < LANES) return load_part(from, left, fill);
    floats x;
    memcpy(&x, from, sizeof x);
    return x;
}

INLINE floats load(const float *from, whole left) { return load_or(from, left, 0); }

INLINE void store(float *to, whole left, floats x) {
    if (left < LANES) store_part(to, left, x);
    else memcpy(to, &x, sizeof x);
}

#define EACH_VECTOR(i, left, count) for (whole i = 0, left = (count); left > 0; i += LANES, left -= LANES)

INLINE ints choose(ints where, ints yes, ints no) { return (where & yes) | (~where & no); }
INLINE floats magnitude(floats x) { return (floats)((ints)x & INT32_MAX); }

/* `larger` gives b if either is NaN. `bits_of` has a bit for each lane of a comparison. */
#if LANES == 4
#include <arm_neon.h>
INLINE floats larger(floats a, floats b) { return (floats)choose(a > b, (ints)a, (ints)b); }
INLINE unsigned bits_of(ints where) { return vaddvq_s32(where & (ints){1, 2, 4, 8}); }
INLINE float total(floats x) { return vaddvq_f32((float32x4_t)x); }
INLINE float highest(floats x) { return vmaxvq_f32((float32x4_t)x); }
INLINE floats square_root(floats x) { return (floats)vsqrtq_f32((float32x4_t)x); }
#elif LANES == 8
#include <immintrin.h>
#define FOLD(x, with) \
    x = with(x, _mm256_permute2f128_ps(x, x, 1)), x = with(x, _mm256_permute_ps(x, 0x4e)), \
    with(x, _mm256_permute_ps(x, 0xb1))[0]
INLINE floats larger(floats a, floats b) { return _mm256_max_ps(a, b); }
INLINE unsigned bits_of(ints where) { return _mm256_movemask_ps((floats)where); }
INLINE float total(floats x) { return FOLD(x, _mm256_add_ps); }
INLINE float highest(floats x) { return FOLD(x, _mm256_max_ps); }
INLINE floats square_root(floats x) { return _mm256_sqrt_ps(x); }
#else
#include <immintrin.h>
INLINE floats larger(floats a, floats b) { return _mm512_max_ps(a, b); }
INLINE unsigned bits_of(ints where) { return _mm512_movepi32_mask((__m512i)where); }
INLINE float total(floats x) { return _mm512_reduce_add_ps(x); }
INLINE float highest(floats x) { return _mm512_reduce_max_ps(x); }
INLINE floats square_root(floats x) { return _mm512_sqrt_ps(x); }
#endif

/* Adding it rounds a float to a whole number, which then stands in the low bits. */
#define ROUNDER 0x1.8p23f

/* For x up to 88. It is 0 below -50, since subnormal products would be a hundred times slower. */
INLINE floats exponential(floats x) {
    floats shifted = x * 1.44269504f + ROUNDER, twos = shifted - ROUNDER;
    floats r = x - twos * 0.693359375f + twos * 2.12194440e-4f; /* ln 2, in two parts */
    floats series =
        1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
    ints power = (((ints)shifted + 127) & 255) << 23;
    return (floats)((ints)(series * (floats)power) & ~(x < -50));
}

INLINE float highest_in(const float *row, whole count) {
    floats top = splat(-INFINITY);
    whole done = 0;
    for (; done + 4 * LANES <= count; done += 4 * LANES) { /* so that few wait for the one before */
        floats x[4];
        UNROLLED(v, 4) x[v] = load(row + done + v * LANES, LANES);
        top = larger(top, larger(larger(x[0], x[1]), larger(x[2], x[3])));
    }
    EACH_VECTOR(i, left, count - done) top = larger(top, load_or(row + done + i, left, -INFINITY));
    return highest(top);
}

/* row = exp(row - top), and its sum. */
INLINE float exponentiate(float *row, whole count, float top) {
    floats sum = {0};
    EACH_VECTOR(i, left, count) {
        floats odds = exponential(load_or(row + i, left, -INFINITY) - top);
        store(row + i, left, odds);
        sum += odds;
    }
    return total(sum);
}

INLINE float dot(const float *a, const float *b, whole count) {
    floats sum = {0};
    EACH_VECTOR(i, left, count) sum += load(a + i, left) * load(b + i, left);
    return total(sum);
}

/* to += factor * from */
INLINE void add_scaled(float *to, float factor, const float *from, whole count) {
    EACH_VECTOR(i, left, count) store(to + i, left, load(to + i, left) + factor * load(from + i, left));
}
