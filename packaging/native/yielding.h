/* Included before ggml-cpu.c on Windows. Without OpenMP, its threads wait for each other by spinning, and
 * keep the one that they wait for off its core whenever another program is busy. With this, they yield. */
#include <immintrin.h>

__declspec(dllimport) int __stdcall SwitchToThread(void);

#define _mm_pause() SwitchToThread()
