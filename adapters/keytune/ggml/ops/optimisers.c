/* Each takes many parameters at once, and an update clears their gradients. rules.py has ggml's own way. */
#include "product.h"

/* Adds the penalties' slopes to each gradient. Then `sums` has a row of Σ gradient², Σ |value| and Σ value² for each. */
struct measure { matrix sums, slopes; whole count; struct { matrix value, gradient; } each[]; };

OP(measure) {
    float l1 = op->slopes.data[0], l2 = op->slopes.data[1];
    for (whole p = thread; p < op->count; p += threads) {
        float *values = op->each[p].value.data, *gradient = op->each[p].gradient.data, *sums = row_of(op->sums, p);
        whole size = op->each[p].value.rows * op->each[p].value.columns;
        floats lengths = {0}, squares = {0};
        if (l1 || l2) EACH_VECTOR(i, left, size) {
            floats value = load(values + i, left), sign = __builtin_convertvector((value < 0) - (value > 0), floats);
            store(gradient + i, left, load(gradient + i, left) + l1 * sign + l2 * value);
            lengths += sign * value, squares += value * value;
        }
        sums[0] = dot(gradient, gradient, size), sums[1] = total(lengths), sums[2] = total(squares);
    }
}

/* As rules.py writes them. */
typedef struct {
    float rate, beta1, beta2, epsilon, decay, correction1, correction2, factor, coupled, dither;
} kernel_args;

typedef uint16_t halves __attribute__((vector_size(2 * LANES)));

INLINE floats recall(matrix moment, whole i, whole left, bool half) {
    if (!half) return load(moment.data + i, left);
    halves bits = {0};
    if (left < LANES) memcpy(&bits, (uint16_t *)moment.data + i, 2 * left);
    else memcpy(&bits, (uint16_t *)moment.data + i, sizeof bits);
    return (floats)(__builtin_convertvector(bits, words) << 16);
}

INLINE void remember(matrix moment, whole i, whole left, bool half, float dither, floats x) {
    halves bits = __builtin_convertvector(((words)x + (uint32_t)(dither * 65535)) >> 16, halves);
    if (!half) store(moment.data + i, left, x);
    else if (left < LANES) memcpy((uint16_t *)moment.data + i, &bits, 2 * left);
    else memcpy((uint16_t *)moment.data + i, &bits, sizeof bits);
}

struct adam { matrix args; whole half, count; struct { matrix value, gradient, mean, variance; } each[]; };

OP(adam) {
    kernel_args d = *(kernel_args *)op->args.data;
    bool half = op->half;
    for (whole p = 0; p < op->count; p++) {
        __auto_type it = op->each[p];
        span own = share(it.value.rows * it.value.columns, 2 * LANES, thread, threads);
        for (whole i = own.start, left; (left = own.stop - i) > 0; i += LANES) {
            floats value = load(it.value.data + i, left);
            floats gradient = load(it.gradient.data + i, left) * d.factor + d.coupled * value;
            floats mean = d.beta1 * recall(it.mean, i, left, half) + (1 - d.beta1) * gradient;
            floats variance = d.beta2 * recall(it.variance, i, left, half) + (1 - d.beta2) * gradient * gradient;
            floats step = mean * d.correction1 / (square_root(variance * d.correction2) + d.epsilon);
            store(it.gradient.data + i, left, splat(0));
            /* A rare token's mean would decay into the subnormals, which are a hundred times slower. */
            remember(it.mean, i, left, half, d.dither, (floats)((ints)mean & ((mean > 1e-30f) | (mean < -1e-30f))));
            remember(it.variance, i, left, half, d.dither, variance);
            store(it.value.data + i, left, (1 - d.rate * d.decay) * value - d.rate * step);
        }
    }
}

struct muon {
    matrix args, scratch;
    double rms, quintic[3];
    whole iterations, half, count;
    struct { matrix value, gradient, momentum; } each[];
};

/* c = gain * a @ b, where that is known to be symmetric. So only one triangle is computed. */
static void symmetric_product(float *c, whole rank, float gain, view a, view b, whole depth) {
    for (whole j = 0; j < rank; j += PANEL) {
        whole stop = least(j + PANEL, rank);
        view right = {b.data + j * b.across, b.down, b.across};
        multiply((block){c + j, rank, stop, stop - j}, SET, gain, a, right, depth);
        transpose((block){c + j * rank, rank, stop - j, j}, plain(c + j, rank));
    }
}

/* Every matrix here is a polynomial in the first Gram matrix, so all their products are symmetric. */
static void square_product(float *c, const float *a, const float *b, whole rank) {
    symmetric_product(c, rank, 1, plain(a, rank), plain(b, rank), rank);
}

/* The matrix that makes x orthogonal, from gram = x @ xᵀ. It needs room for three more after `gram`. */
static const float *orthogonaliser(const struct muon *op, float *gram, whole rank) {
    float *step = gram + rank * rank, *product = step + rank * rank, *spare = product + rank * rank;
    float a = op->quintic[0], b = op->quintic[1], c = op->quintic[2];
    for (whole iteration = 0;; iteration++) {
        square_product(step, gram, gram, rank);
        EACH_VECTOR(i, left, rank * rank) store(step + i, left, b * load(gram + i, left) + c * load(step + i, left));
        for (whole i = 0; i < rank; i++) step[i * rank + i] += a;
        if (iteration) square_product(spare, product, step, rank);
        memcpy(product, iteration ? spare : step, rank * rank * sizeof(float));
        if (iteration + 1 == op->iterations) return product;
        square_product(spare, step, gram, rank);
        square_product(gram, spare, step, rank);
    }
}

/* Gives a matrix to the thread that has the fewest products so far. Every thread finds the same. */
static int deal(whole *loads, int threads, matrix m, whole iterations) {
    whole rank = least(m.rows, m.columns);
    int idlest = 0;
    for (int thread = 1; thread < threads; thread++) idlest = loads[thread] < loads[idlest] ? thread : idlest;
    loads[idlest] += rank * (3 * m.rows * m.columns / 2 + 2 * iterations * rank * rank);
    return idlest;
}

/* The last matrix is the dearest. A tall one is treated as its transpose. */
OP(muon) {
    kernel_args d = *(kernel_args *)op->args.data;
    whole loads[threads];
    memset(loads, 0, sizeof loads);
    for (whole p = op->count - 1; p >= 0; p--) {
        if (deal(loads, threads, op->each[p].value, op->iterations) != thread) continue;
        __auto_type it = op->each[p];
        whole rows = it.value.rows, columns = it.value.columns, size = rows * columns, rank = least(rows, columns);
        float *x = it.gradient.data, *gram = row_of(op->scratch, thread);
        EACH_VECTOR(i, left, size) {
            floats gradient = load(x + i, left) * (d.factor * (1 - d.beta1));
            floats momentum = d.beta1 * recall(it.momentum, i, left, op->half) + gradient;
            remember(it.momentum, i, left, op->half, d.dither, momentum);
            store(x + i, left, gradient + d.beta1 * momentum);
            store(it.value.data + i, left, (1 - d.rate * d.decay) * load(it.value.data + i, left));
        }
        bool tall = rows > columns;
        view along = plain(x, columns), across = transposed(x, columns);
        float squares = dot(x, x, size) + 1e-30f * size, gain = -d.rate * op->rms * sqrtf(size / rank) / sqrtf(squares);
        symmetric_product(gram, rank, 1 / squares, tall ? across : along, tall ? along : across, size / rank);
        view mixer = plain(orthogonaliser(op, gram, rank), rank);
        block value = {it.value.data, columns, rows, columns};
        multiply_with_help(own_queue, value, ADD, gain, tall ? along : mixer, tall ? mixer : along, rank);
        memset(x, 0, size * sizeof *x);
    }
}
