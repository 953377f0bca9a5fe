/* Makes a build take its VNNI path, on a CPU that lacks the one instruction. */
#include <immintrin.h>

#ifdef __AVX512BW__
#define __AVX512VNNI__ 1
#define _mm512_dpbusd_epi32 software_dpbusd
typedef __m512i whole_register;
#else
#define __AVXVNNI__ 1
#define _mm256_dpbusd_avx_epi32 software_dpbusd
typedef __m256i whole_register;
#endif

typedef int sums_of_four __attribute__((vector_size(sizeof(whole_register))));
typedef unsigned char single_bytes __attribute__((vector_size(sizeof(whole_register))));

static __attribute__((noinline, unused)) whole_register software_dpbusd(whole_register sums, whole_register a, whole_register b) {
    sums_of_four result = (sums_of_four)sums;
    for (unsigned i = 0; i < sizeof a; i++) result[i / 4] += ((single_bytes)a)[i] * (signed char)((single_bytes)b)[i];
    return (whole_register)result;
}
