/* What a thread does once its own share is done: it takes parts of the others', and waits a moment without sleeping.
 *
 * Cores are seldom equally fast. A phone has large and small ones, and a server's have neighbours.
 *
 * ggml's own barrier follows each operation. A core that sleeps there can take longer to wake than an operation takes,
 * and one that only spins there keeps a thread that it waits for off its core. Yielding does neither.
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

/* The owner takes the first part that is left, and a helper the last. It gives -1 if there is none. */
static whole take(queue *from, bool first) {
    uint64_t left = __atomic_load_n(&from->left, __ATOMIC_RELAXED);
    for (;;) {
        uint64_t start = (uint32_t)left, stop = left >> 32;
        if (start == stop) return -1;
        uint64_t rest = first ? left + 1 : left - (1ull << 32);
        if (__atomic_compare_exchange_n(&from->left, &left, rest, true, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
            return first ? start : stop - 1;
    }
}

void do_with_help(queue *own, whole parts, part_of_work *work, const void *job) {
    own->work = work, own->job = job, own->helped = 0;
    __atomic_store_n(&own->left, (uint64_t)parts << 32, __ATOMIC_RELEASE);
    whole done = 0;
    for (; take(own, true) >= 0; done++) work(job, done);
    while (done + __atomic_load_n(&own->helped, __ATOMIC_ACQUIRE) < parts) sched_yield();
}

static bool help(queue *other) {
    whole part = take(other, false);
    if (part < 0) return false;
    other->work(other->job, part);
    __atomic_add_fetch(&other->helped, 1, __ATOMIC_RELEASE);
    return true;
}

void await_others(call *it, int thread, int threads) {
    whole all = round_up(__atomic_add_fetch(&it->arrivals, 1, __ATOMIC_RELAXED), threads), idle_since = now();
    while (__atomic_load_n(&it->arrivals, __ATOMIC_RELAXED) < all && now() - idle_since < PATIENCE) {
        for (int step = 1; step < threads; step++)
            while (help(queue_of(it, (thread + step) % threads))) idle_since = now();
        sched_yield();
    }
}
