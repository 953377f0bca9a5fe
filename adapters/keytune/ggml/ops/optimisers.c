/* Each takes every parameter at once, and an update clears their gradients. optimiser.py has the same in ggml's own operations. */
#include "product.h"

struct sum_of_squares { matrix parts; whole count; matrix each[]; };

OP(sum_of_squares) {
    for (whole i = thread; i < op->count; i += threads)
        op->parts.data[i] = dot(op->each[i].data, op->each[i].data, op->each[i].rows * op->each[i].columns);
}

struct adamw { matrix factor, knobs; whole count; struct { matrix value, gradient, mean, variance; } each[]; };

OP(adamw) {
    const float *knobs = op->knobs.data, factor = *op->factor.data;
    float rate = knobs[0], beta1 = knobs[1], beta2 = knobs[2], epsilon = knobs[3], keep = 1 - rate * knobs[4];
    for (whole p = 0; p < op->count; p++) {
        __auto_type it = op->each[p];
        span own = share(it.value.rows * it.value.columns, LANES, thread, threads);
        for (whole i = own.start, left; (left = own.stop - i) > 0; i += LANES) {
            floats gradient = load(it.gradient.data + i, left) * factor;
            floats mean = beta1 * load(it.mean.data + i, left) + (1 - beta1) * gradient;
            floats variance = beta2 * load(it.variance.data + i, left) + (1 - beta2) * gradient * gradient;
            floats step = mean * knobs[5] / (square_root(variance * knobs[6]) + epsilon);
            store(it.gradient.data + i, left, splat(0));
            store(it.mean.data + i, left, mean);
            store(it.variance.data + i, left, variance);
            store(it.value.data + i, left, keep * load(it.value.data + i, left) - rate * step);
        }
    }
}

struct muon {
    matrix factor, descent, scratch;
    double beta, decay, rms, quintic[3];
    whole iterations, count;
    struct { matrix value, gradient, momentum; } each[];
};

static void square_product(float *c, const float *a, const float *b, whole rank) {
    multiply((block){c, rank, rank, rank}, SET, 1, plain(a, rank), plain(b, rank), rank);
}

/* The matrix that makes x orthogonal, from gram = x @ xᵀ. It needs room for three more after `gram`. */
static const float *orthogonaliser(const struct muon *op, float *gram, whole rank) {
    float *step = gram + rank * rank, *product = step + rank * rank, *spare = product + rank * rank;
    float a = op->quintic[0], b = op->quintic[1], c = op->quintic[2];
    for (whole iteration = 0; iteration < op->iterations; iteration++) {
        square_product(step, gram, gram, rank);
        EACH_VECTOR(i, left, rank * rank) store(step + i, left, b * load(gram + i, left) + c * load(step + i, left));
        for (whole i = 0; i < rank; i++) step[i * rank + i] += a;
        if (iteration) square_product(spare, product, step, rank);
        memcpy(product, iteration ? spare : step, rank * rank * sizeof(float));
        square_product(spare, step, gram, rank);
        square_product(gram, spare, step, rank);
    }
    return product;
}

/* Tasks are dealt from the last, as the head's are by far the longest. */
OP(muon) {
    float beta = op->beta, factor = *op->factor.data, descent = *op->descent.data, keep = 1 + descent * op->decay;
    for (whole p = op->count - 1 - thread; p >= 0; p -= threads) {
        __auto_type it = op->each[p];
        whole rank = it.value.rows, columns = it.value.columns, size = rank * columns;
        float *x = it.gradient.data, *gram = row_of(op->scratch, thread);
        EACH_VECTOR(i, left, size) {
            floats gradient = load(x + i, left) * factor, momentum = beta * load(it.momentum.data + i, left) + gradient;
            store(it.momentum.data + i, left, momentum);
            store(x + i, left, gradient + beta * momentum);
            store(it.value.data + i, left, keep * load(it.value.data + i, left));
        }
        float squares = dot(x, x, size) + 1e-30f * size;
        multiply((block){gram, rank, rank, rank}, SET, 1 / squares, plain(x, columns), transposed(x, columns), columns);
        float gain = descent * op->rms * sqrtf(rank > columns ? rank : columns) / sqrtf(squares);
        view mixer = plain(orthogonaliser(op, gram, rank), rank);
        multiply((block){it.value.data, columns, rank, columns}, ADD, gain, mixer, plain(x, columns), rank);
        memset(x, 0, size * sizeof *x);
    }
}
