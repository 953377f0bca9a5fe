/* Prints one core's peak in GOP/s, for int8 and then for float32: its multiplying instructions alone, on registers. */
#include <immintrin.h>
#include <stdio.h>
#include <time.h>

#ifdef __AVX512BW__
#define X86(name) _mm512_##name
typedef __m512i bytes;
typedef __m512 floats;
#else
#define X86(name) _mm256_##name
typedef __m256i bytes;
typedef __m256 floats;
#endif

#if defined(__AVX512VNNI__)
#define ADD_PRODUCTS(sum, a, b) _mm512_dpbusd_epi32(sum, a, b)
#elif defined(__AVXVNNI__)
#define ADD_PRODUCTS(sum, a, b) _mm256_dpbusd_avx_epi32(sum, a, b)
#else
#define ADD_PRODUCTS(sum, a, b) X86(add_epi16)(sum, X86(maddubs_epi16)(a, b))
#endif

#define SUMS 12
#define ROUNDS 4000000
#define TRIES 20

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

/* The empty assembly keeps the compiler from finding a product once. */
#define PRINT_PEAK(type, products, operation) { \
    type sums[SUMS] = {0}, x = {0}; \
    double best = 1e9; \
    for (int try = 0; try < TRIES; try++) { \
        double start = now(); \
        for (int round = 0; round < ROUNDS; round++) _Pragma("GCC unroll 12") for (int i = 0; i < SUMS; i++) { \
            sums[i] = operation; \
            __asm__ volatile("" : "+v"(sums[i]), "+v"(x)); \
        } \
        double seconds = now() - start; \
        if (seconds < best) best = seconds; \
    } \
    printf("%.1f\n", 2e-9 * (products) * SUMS * ROUNDS / best); \
}

int main(void) {
    PRINT_PEAK(bytes, sizeof(bytes), ADD_PRODUCTS(sums[i], x, x))
    PRINT_PEAK(floats, sizeof(floats) / sizeof(float), X86(fmadd_ps)(x, x, sums[i]))
}
