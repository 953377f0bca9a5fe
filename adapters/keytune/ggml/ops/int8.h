/* Sums of sixteen products of bytes, for LANES outputs at once, on each instruction set.
 *
 * `w` is four vectors, each with four weights of every output. `a` is a token's sixteen values, plus OFFSET.
 */
#pragma once

#include "op.h"

#if LANES == 4

#define OFFSET 0
#define SATURATES false

INLINE ints add_products(ints sum, const ints w[4], const uint8_t *a, int fit __attribute__((unused))) {
    int8x16_t values = vld1q_s8((const int8_t *)a);
    sum = vdotq_laneq_s32(sum, (int8x16_t)w[0], values, 0);
    sum = vdotq_laneq_s32(sum, (int8x16_t)w[1], values, 1);
    sum = vdotq_laneq_s32(sum, (int8x16_t)w[2], values, 2);
    return vdotq_laneq_s32(sum, (int8x16_t)w[3], values, 3);
}

INLINE void store_low_bytes(uint8_t *to, ints x) {
    int8x8_t bytes = vmovn_s16(vcombine_s16(vmovn_s32(x), vdup_n_s16(0)));
    memcpy(to, &bytes, LANES);
}

INLINE ints load_bytes(const int8_t *from) { return (ints){from[0], from[1], from[2], from[3]}; }

#else

#define OFFSET 128 /* x86 multiplies unsigned bytes by signed ones */

#if LANES == 16
#define X86(name) _mm512_##name
typedef __m512i bits;

INLINE void store_low_bytes(uint8_t *to, ints x) { _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((bits)x)); }
INLINE ints load_bytes(const int8_t *from) { return (ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((void *)from)); }
INLINE bool any_above(bits shorts, short limit) { return _mm512_cmpgt_epi16_mask(shorts, X86(set1_epi16)(limit)); }
#else
#define X86(name) _mm256_##name
typedef __m256i bits;

INLINE void store_low_bytes(uint8_t *to, ints x) {
    bits halves = _mm256_shuffle_epi8((bits)x, _mm256_set1_epi32(0x0c080400));
    _mm_storel_epi64((void *)to, _mm_unpacklo_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256(halves, 1)));
}
INLINE ints load_bytes(const int8_t *from) { return (ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((void *)from)); }
INLINE bool any_above(bits shorts, short limit) {
    return _mm256_movemask_epi8(_mm256_cmpgt_epi16(shorts, X86(set1_epi16)(limit)));
}
#endif

INLINE bits four_values(const uint8_t *a) {
    int32_t values;
    memcpy(&values, a, sizeof values);
    return X86(set1_epi32)(values);
}

#ifdef __AVX512VNNI__

#define SATURATES false

INLINE ints add_products(ints sum, const ints w[4], const uint8_t *a, int fit __attribute__((unused))) {
    UNROLLED(i, 4) sum = (ints)_mm512_dpbusd_epi32((bits)sum, four_values(a + 4 * i), (bits)w[i]);
    return sum;
}

#else

/* Here products are summed in 16 bits first, and `fit` says how many surely do: 2 for weights of 7 bits, 4 for
 * those of 6, and 8 for roomy ones. Sixteen products then take 12, 10 or 9 instructions. */
#define SATURATES true

INLINE ints add_products(ints sum, const ints w[4], const uint8_t *a, int fit) {
    bits sums[4], ones = X86(set1_epi16)(1);
    UNROLLED(i, 4) sums[i] = X86(maddubs_epi16)(four_values(a + 4 * i), (bits)w[i]);
    if (fit >= 4) sums[0] = X86(add_epi16)(sums[0], sums[1]), sums[1] = X86(add_epi16)(sums[2], sums[3]);
    if (fit == 8) sums[0] = X86(add_epi16)(sums[0], sums[1]);
    ints products = (ints)X86(madd_epi16)(sums[0], ones);
    UNROLLED(i, 8 / fit - 1) products += (ints)X86(madd_epi16)(sums[i + 1], ones);
    return sum + products;
}

#endif
#endif

/* Whether no values can overflow a sum of eight: the weights of either sign add up to at most 128. */
INLINE bool is_roomy(const int8_t *first __attribute__((unused)), whole stride __attribute__((unused))) {
#if SATURATES
    bits ones = X86(set1_epi8)(1), sum = {0}, size = {0};
    UNROLLED(i, 4) {
        bits w = *(const bits *)(first + i * stride);
        sum = X86(add_epi16)(sum, X86(maddubs_epi16)(ones, w));
        size = X86(add_epi16)(size, X86(maddubs_epi16)(ones, X86(abs_epi8)(w)));
    }
    return !any_above(X86(add_epi16)(size, X86(abs_epi16)(sum)), 2 * 128);
#else
    return true;
#endif
}
