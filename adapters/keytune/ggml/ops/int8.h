/* Sums of products of bytes on each instruction set, a STEP of each token's values at a time.
 *
 * `w` is four vectors, each with four weights of LANES outputs. `a` is a token's values, plus OFFSET. Where there is a
 * `factor`, the step's sum is multiplied by it. `as_factor` and `as_floats` hide in what form that is quickest.
 */
#pragma once

#include "op.h"

#define STEP 16

/* A step of a panel's weights: four times four for each output. */
typedef int8_t step_weights[4][PANEL][4];

/* A cell is 16 bytes of a vector: four weights of four outputs. */
#define TRANSPOSED 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15

#if LANES == 4

#define OFFSET 0
#define SATURATES false

INLINE ints as_factor(ints factors) { return factors; }
INLINE floats as_floats(ints sum, bool factored __attribute__((unused))) { return __builtin_convertvector(sum, floats); }

INLINE ints add_products(ints sum, const ints w[4], const uint8_t *a, const ints *factor, int fit __attribute__((unused))) {
    int8x16_t values = vld1q_s8((const int8_t *)a);
    ints products = vdotq_laneq_s32(factor ? (ints){0} : sum, (int8x16_t)w[0], values, 0);
    products = vdotq_laneq_s32(products, (int8x16_t)w[1], values, 1);
    products = vdotq_laneq_s32(products, (int8x16_t)w[2], values, 2);
    products = vdotq_laneq_s32(products, (int8x16_t)w[3], values, 3);
    return factor ? sum + products * *factor : products;
}

INLINE void store_low_bytes(uint8_t *to, ints x) {
    int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(x), vdup_n_s16(0)));
    memcpy(to, &bytes, LANES);
}

INLINE ints load_bytes(const int8_t *from) { return (ints){from[0], from[1], from[2], from[3]}; }
INLINE ints transposed_cells(ints x) { return (ints)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t){TRANSPOSED}); }
INLINE void store_cell(int8_t *to, ints x, int which __attribute__((unused))) { memcpy(to, &x, sizeof x); }

#else

#define OFFSET 128 /* x86 multiplies unsigned bytes by signed ones */

#if LANES == 16
#define X86(name) _mm512_##name
typedef __m512i bits;

INLINE void store_low_bytes(uint8_t *to, ints x) { _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((bits)x)); }
INLINE ints load_bytes(const int8_t *from) { return (ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((void *)from)); }
INLINE ints transposed_cells(ints x) { return (ints)_mm512_shuffle_epi8((bits)x, _mm512_broadcast_i32x4(_mm_setr_epi8(TRANSPOSED))); }
INLINE bool any_above(bits shorts, short limit) { return _mm512_cmpgt_epi16_mask(shorts, X86(set1_epi16)(limit)); }
#else
#define X86(name) _mm256_##name
typedef __m256i bits;

INLINE void store_low_bytes(uint8_t *to, ints x) {
    bits halves = _mm256_shuffle_epi8((bits)x, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((void *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}
INLINE ints load_bytes(const int8_t *from) { return (ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((void *)from)); }
INLINE ints transposed_cells(ints x) { return (ints)_mm256_shuffle_epi8((bits)x, _mm256_setr_epi8(TRANSPOSED, TRANSPOSED)); }
INLINE bool any_above(bits shorts, short limit) {
    return _mm256_movemask_epi8(_mm256_cmpgt_epi16(shorts, X86(set1_epi16)(limit)));
}
#endif

INLINE void store_cell(int8_t *to, ints x, int which) {
    union { ints all; __m128i cells[LANES / 4]; } it = {x};
    _mm_storeu_si128((void *)to, it.cells[which]);
}

INLINE bits four_values(const uint8_t *a) {
    int32_t values;
    memcpy(&values, a, sizeof values);
    return X86(set1_epi32)(values);
}

#if defined(__AVX512VNNI__) || defined(__AVXVNNI__)

#define SATURATES false
#if LANES == 16
#define DOT_PRODUCTS _mm512_dpbusd_epi32
#else
#define DOT_PRODUCTS _mm256_dpbusd_avx_epi32
#endif

/* Multiplying 32-bit integers is slow, so a sum with factors holds floats. */
INLINE ints as_factor(ints factors) { return (ints)__builtin_convertvector(factors, floats); }
INLINE floats as_floats(ints sum, bool factored) { return factored ? (floats)sum : __builtin_convertvector(sum, floats); }

INLINE ints add_products(ints sum, const ints w[4], const uint8_t *a, const ints *factor, int fit __attribute__((unused))) {
    ints products = factor ? (ints){0} : sum;
    UNROLLED(i, 4) products = (ints)DOT_PRODUCTS((bits)products, four_values(a + 4 * i), (bits)w[i]);
    return factor ? (ints)((floats)sum + __builtin_convertvector(products, floats) * (floats)*factor) : products;
}

#else

/* Here products are summed in 16 bits first, and `fit` says how many surely do: 2 for weights of 7 bits, 4 for
 * those of 6, and 8 for roomy ones. Sixteen products then take 12, 10 or 9 instructions. Widening the sums is a
 * multiplication anyway, so the factor is free. */
#define SATURATES true

INLINE ints as_factor(ints factors) { return (factors & 0xffff) * 0x10001; }
INLINE floats as_floats(ints sum, bool factored __attribute__((unused))) { return __builtin_convertvector(sum, floats); }

INLINE ints add_products(ints sum, const ints w[4], const uint8_t *a, const ints *factor, int fit) {
    bits sums[4], times = factor ? (bits)*factor : X86(set1_epi16)(1);
    UNROLLED(i, 4) sums[i] = X86(maddubs_epi16)(four_values(a + 4 * i), (bits)w[i]);
    if (fit >= 4) sums[0] = X86(add_epi16)(sums[0], sums[1]), sums[1] = X86(add_epi16)(sums[2], sums[3]);
    if (fit == 8) sums[0] = X86(add_epi16)(sums[0], sums[1]);
    ints products = (ints)X86(madd_epi16)(sums[0], times);
    UNROLLED(i, 8 / fit - 1) products += (ints)X86(madd_epi16)(sums[i + 1], times);
    return sum + products;
}

#endif
#endif

/* Without it GCC starts every product first, and runs out of registers. */
#if LANES == 4
#define SETTLE(vector) __asm__ volatile("" : "+w"(vector))
#else
#define SETTLE(vector) __asm__ volatile("" : "+v"(vector))
#endif

/* `first` is an output's first cell in a `step_weights`. */
INLINE void load_weights(ints w[4], const int8_t *first) {
    UNROLLED(i, 4) memcpy(&w[i], first + i * 4 * PANEL, sizeof(ints));
}

#ifdef __ARM_FEATURE_MATMUL_INT8

/* i8mm multiplies eight values of two tokens by eight weights of two outputs. So the values of two tokens are stored
 * interleaved, and until `sort_into_rows`, their two vectors of sums each hold two outputs of both. */
INLINE whole value_at(whole token, whole i) { return token / 2 * 2 * STEP + i / 8 * 16 + token % 2 * 8 + i % 8; }

INLINE ints first_halves(ints x, ints y) { return SHUFFLE(ints, x, y, 0, 1, 4, 5); }
INLINE ints second_halves(ints x, ints y) { return SHUFFLE(ints, x, y, 2, 3, 6, 7); }

INLINE void add_tile(ints sums[ROWS][VECTORS], const int8_t *weights, const uint8_t *a, const ints *factors,
                     int fit __attribute__((unused)), int vectors __attribute__((unused))) {
    ints early[VECTORS][2], late[VECTORS][2], times[VECTORS][2];
    UNROLLED(v, VECTORS) {
        ints w[4];
        load_weights(w, weights + v * sizeof(ints));
        early[v][0] = vzip1q_s32(w[0], w[1]), early[v][1] = vzip2q_s32(w[0], w[1]);
        late[v][0] = vzip1q_s32(w[2], w[3]), late[v][1] = vzip2q_s32(w[2], w[3]);
        if (factors) times[v][0] = first_halves(factors[v], factors[v]), times[v][1] = second_halves(factors[v], factors[v]);
    }
    UNROLLED(i, ROWS / 2) {
        const int8_t *values = (const int8_t *)a + 2 * i * STEP;
        int8x16_t first = vld1q_s8(values), second = vld1q_s8(values + 16);
        UNROLLED(v, VECTORS) UNROLLED(pair, 2) {
            ints sum = sums[2 * i + pair][v];
            ints products = vmmlaq_s32(factors ? (ints){0} : sum, first, (int8x16_t)early[v][pair]);
            products = vmmlaq_s32(products, second, (int8x16_t)late[v][pair]);
            sum = factors ? sum + products * times[v][pair] : products;
            SETTLE(sum);
            sums[2 * i + pair][v] = sum;
        }
    }
}

INLINE void sort_into_rows(ints sums[ROWS][VECTORS]) {
    UNROLLED(i, ROWS / 2) UNROLLED(v, VECTORS) {
        ints low = sums[2 * i][v], high = sums[2 * i + 1][v];
        sums[2 * i][v] = first_halves(low, high), sums[2 * i + 1][v] = second_halves(low, high);
    }
}

#else

INLINE whole value_at(whole token, whole i) { return token * STEP + i; }

/* One step, for ROWS tokens and VECTORS of outputs. Where a vector is a whole STEP wide, `vectors` may be 1. */
#if SATURATES && LANES == 8

/* `add_products` for four tokens side by side. With only 16 registers, that is faster. */
INLINE void add_tile(ints sums[ROWS][VECTORS], const int8_t *weights, const uint8_t *a, const ints *factors, int fit,
                     int vectors __attribute__((unused))) {
    bits times = factors ? (bits)*factors : _mm256_set1_epi16(1), narrow[4];
    UNROLLED(half, 2) UNROLLED(cell, 4) {
        bits w = _mm256_loadu_si256((const bits *)(weights + cell * 4 * PANEL));
        UNROLLED(i, 4) {
            bits pairs = _mm256_maddubs_epi16(four_values(a + (4 * half + i) * STEP + 4 * cell), w);
            narrow[i] = cell % (fit / 2) ? _mm256_add_epi16(narrow[i], pairs) : pairs;
            SETTLE(narrow[i]);
        }
        if ((cell + 1) % (fit / 2) == 0) UNROLLED(i, 4) {
            sums[4 * half + i][0] += (ints)_mm256_madd_epi16(narrow[i], times);
            SETTLE(sums[4 * half + i][0]);
        }
    }
}

#else

INLINE void add_tile(ints sums[ROWS][VECTORS], const int8_t *weights, const uint8_t *a, const ints *factors, int fit,
                     int vectors) {
    ints w[VECTORS][4], factor[VECTORS];
    UNROLLED(v, vectors) {
        load_weights(w[v], weights + v * sizeof(ints));
        if (factors) factor[v] = factors[v];
    }
    UNROLLED(i, ROWS) UNROLLED(v, vectors) {
        sums[i][v] = add_products(sums[i][v], w[v], a + i * STEP, factors ? &factor[v] : NULL, fit);
        SETTLE(sums[i][v]);
    }
}

#endif

INLINE void sort_into_rows(ints sums[ROWS][VECTORS] __attribute__((unused))) {}

#endif

/* Whether no values can overflow a sum of eight: the weights of either sign add up to at most ROOM. */
#define ROOM 128

INLINE bool is_roomy(const ints w[4] __attribute__((unused))) {
#if SATURATES
    bits ones = X86(set1_epi8)(1), sum = {0}, size = {0};
    UNROLLED(i, 4) {
        sum = X86(add_epi16)(sum, X86(maddubs_epi16)(ones, (bits)w[i]));
        size = X86(add_epi16)(size, X86(maddubs_epi16)(ones, X86(abs_epi8)((bits)w[i])));
    }
    return !any_above(X86(add_epi16)(size, X86(abs_epi16)(sum)), 2 * ROOM);
#else
    return true;
#endif
}
