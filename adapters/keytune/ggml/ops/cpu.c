/* Whether this CPU can run this build. It is compiled like the rest, so it must stay this plain. */
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "export.h"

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
        ;
#elif defined(__linux__)
    return (getauxval(AT_HWCAP) & 1 << 20) != 0; /* HWCAP_ASIMDDP */
#elif defined(__APPLE__)
    return 1;
#else
    return 0;
#endif
}
