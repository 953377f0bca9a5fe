/* Whether this CPU can run this build. It is compiled like the rest, so it must stay this plain. */
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#elif defined(__APPLE__)
#include <sys/sysctl.h>
#endif

#include "export.h"

#ifdef __AVXVNNI__
#include <cpuid.h>

/* Older compilers have the instruction, but no name for it in __builtin_cpu_supports. */
static int has_avx_vnni(void) {
    unsigned a, b, c, d;
    return __get_cpuid_count(7, 1, &a, &b, &c, &d) && (a & 1 << 4);
}
#endif

EXPORT int runs_here(void) {
#if defined(__x86_64__)
    __builtin_cpu_init();
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")
#ifdef __AVX512BW__
        && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")
        && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")
#endif
#ifdef __AVX512VNNI__
        && __builtin_cpu_supports("avx512vnni")
#endif
#ifdef __AVXVNNI__
        && has_avx_vnni()
#endif
        ;
#elif defined(__linux__) && defined(__ARM_FEATURE_MATMUL_INT8)
    return (getauxval(AT_HWCAP) & 1 << 20) && (getauxval(AT_HWCAP2) & 1 << 13); /* and HWCAP2_I8MM */
#elif defined(__APPLE__) && defined(__ARM_FEATURE_MATMUL_INT8)
    int has = 0;
    size_t size = sizeof has;
    return !sysctlbyname("hw.optional.arm.FEAT_I8MM", &has, &size, NULL, 0) && has;
#elif defined(__linux__)
    return (getauxval(AT_HWCAP) & 1 << 20) != 0; /* HWCAP_ASIMDDP */
#elif defined(__APPLE__)
    return 1;
#else
    return 0;
#endif
}
