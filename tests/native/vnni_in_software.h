/* Makes the AVX-512 build take its VNNI path, on a CPU that lacks the one instruction. */
#include <immintrin.h>

static __attribute__((noinline, unused)) __m512i software_dpbusd(__m512i sums, __m512i a, __m512i b) {
    __v16si result = (__v16si)sums;
    for (int i = 0; i < 64; i++) result[i / 4] += ((__v64qu)a)[i] * (signed char)((__v64qi)b)[i];
    return (__m512i)result;
}

#define __AVX512VNNI__ 1
#define _mm512_dpbusd_epi32 software_dpbusd
