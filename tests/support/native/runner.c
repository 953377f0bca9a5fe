/* Runs the operations of a build that the test process cannot load. remote_kernels.py has the protocol.
 *
 * Each array ends at a page that may not be touched, so an overrun is a crash.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

static void take(void *to, int64_t size) {
    if (fread(to, size, 1, stdin) != 1) exit(0);
}

static int64_t number(void) {
    int64_t value;
    take(&value, sizeof value);
    return value;
}

int main(int count, char **arguments) {
    void *build = dlopen(arguments[count - 1], RTLD_NOW);
    if (!build || !((int (*)(void))dlsym(build, "runs_here"))()) return 1;
    for (int64_t page = sysconf(_SC_PAGESIZE);; fflush(stdout)) {
        char name[32];
        take(name, sizeof name);
        void *symbol = dlsym(build, name);
        int64_t threads = number();
        if (!threads) {
            fwrite(symbol, sizeof(int64_t), 1, stdout);
            continue;
        }
        int64_t size = number(), arrays = number(), sizes[arrays], rooms[arrays];
        _Alignas(8) char fields[size];
        char *ends[arrays];
        take(fields, size);
        for (int i = 0; i < arrays; i++) {
            char **field = (char **)(fields + number());
            sizes[i] = number(), rooms[i] = (sizes[i] / page + 1) * page;
            ends[i] = (char *)mmap(0, rooms[i] + page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + rooms[i];
            mprotect(ends[i], page, PROT_NONE);
            take(*field = ends[i] - sizes[i], sizes[i]);
        }
        for (int thread = 0; thread < threads; thread++) ((void (*)(void *, int, int, void *))symbol)(0, thread, threads, fields);
        for (int i = 0; i < arrays; i++) {
            fwrite(ends[i] - sizes[i], sizes[i], 1, stdout);
            munmap(ends[i] - rooms[i], rooms[i] + page);
        }
    }
}
