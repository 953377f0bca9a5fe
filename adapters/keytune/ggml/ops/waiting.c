/* Waiting for the other threads without going to sleep. No result depends on it: ggml's own barrier follows.
 *
 * A core that sleeps there can take longer to wake than an operation takes, and one that only spins there keeps a
 * thread that it waits for off its core. Yielding does neither.
 */
#include <sched.h>
#include <time.h>

#include "op.h"

#define PATIENCE 1000000 /* nanoseconds */

static whole now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

void await_others(whole *arrivals, int threads) {
    whole all = round_up(__atomic_add_fetch(arrivals, 1, __ATOMIC_RELAXED), threads), start = now();
    while (__atomic_load_n(arrivals, __ATOMIC_RELAXED) < all && now() - start < PATIENCE) sched_yield();
}
