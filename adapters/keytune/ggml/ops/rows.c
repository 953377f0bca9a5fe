/* What works on one token at a time. Each has its equation in stock.py, in ggml's own operations. */
#include "op.h"

INLINE float inverse_rms(const float *x, whole width, float epsilon) {
    return 1 / sqrtf(dot(x, x, width) / width + epsilon);
}

struct norm { matrix y, x, weight; double epsilon; };

OP(norm) {
    EACH_OWN_ROW(t, op->x) {
        float *x = row_of(op->x, t), *y = row_of(op->y, t), inverse = inverse_rms(x, op->x.columns, op->epsilon);
        EACH_VECTOR(i, left, op->x.columns)
            store(y + i, left, load(x + i, left) * inverse * load(op->weight.data + i, left));
    }
}

struct norm_back { matrix dx, dy, x, weight, plus; double epsilon; };

OP(norm_back) {
    whole width = op->x.columns;
    EACH_OWN_ROW(t, op->x) {
        float *x = row_of(op->x, t), *dx = row_of(op->dx, t), *dy = row_of(op->dy, t);
        float inverse = inverse_rms(x, width, op->epsilon);
        EACH_VECTOR(i, left, width) store(dx + i, left, load(dy + i, left) * load(op->weight.data + i, left));
        float along = dot(dx, x, width) / width * inverse * inverse;
        EACH_VECTOR(i, left, width) {
            floats d = (load(dx + i, left) - along * load(x + i, left)) * inverse;
            store(dx + i, left, op->plus.data ? d + load(row_of(op->plus, t) + i, left) : d);
        }
    }
}

/* total += Σ dy * x / rms(x), over the tokens. */
struct norm_gradient { matrix total, dy, x; double epsilon; };

OP(norm_gradient) {
    span own = share(op->x.columns, PANEL, thread, threads);
    float *total = op->total.data + own.start;
    for (whole t = 0; own.start < own.stop && t < op->x.rows; t++) {
        float *x = row_of(op->x, t) + own.start, *dy = row_of(op->dy, t) + own.start;
        float inverse = inverse_rms(row_of(op->x, t), op->x.columns, op->epsilon);
        EACH_VECTOR(i, left, own.stop - own.start)
            store(total + i, left, load(total + i, left) + load(dy + i, left) * load(x + i, left) * inverse);
    }
}

/* table[places] += rows */
struct accumulate_at { matrix table; indices places; matrix rows; };

OP(accumulate_at) {
    span own = share(op->rows.columns, PANEL, thread, threads);
    for (whole t = 0; t < op->rows.rows; t++)
        add_scaled(row_of(op->table, op->places.data[t]) + own.start, 1, row_of(op->rows, t) + own.start, own.stop - own.start);
}

/* dx[places] += dy, from zeros. */
struct take_back { matrix dx, dy; indices places; };

OP(take_back) {
    span own = share(op->dx.rows, ROWS, thread, threads);
    memset(row_of(op->dx, own.start), 0, (own.stop - own.start) * op->dx.columns * sizeof(float));
    for (whole t = 0; t < least(op->dy.rows, live); t++) {
        whole place = op->places.data[t];
        if (own.start <= place && place < own.stop) add_scaled(row_of(op->dx, place), 1, row_of(op->dy, t), op->dy.columns);
    }
}

INLINE floats sigmoid(floats x) { return 1 / (1 + exponential(-larger(splat(-40), x))); }

/* The activation is gate * sigmoid(linear * gate + cubic * gate³), which SiLU and GELU both are. */
struct glu { matrix y, gate, up; double linear, cubic; };

OP(glu) {
    float linear = op->linear, cubic = op->cubic;
    EACH_OWN_ROW(t, op->y) EACH_VECTOR(i, left, op->y.columns) {
        floats gate = load(row_of(op->gate, t) + i, left), open = sigmoid(gate * (linear + cubic * gate * gate));
        store(row_of(op->y, t) + i, left, gate * open * load(row_of(op->up, t) + i, left));
    }
}

struct glu_back { matrix d_gate, d_up, dy, gate, up; double linear, cubic; };

OP(glu_back) {
    float linear = op->linear, cubic = op->cubic;
    EACH_OWN_ROW(t, op->dy) EACH_VECTOR(i, left, op->dy.columns) {
        floats gate = load(row_of(op->gate, t) + i, left), bend = cubic * gate * gate;
        floats open = sigmoid(gate * (linear + bend)), steepness = gate * (linear + 3 * bend);
        floats d = load(row_of(op->dy, t) + i, left) * open;
        store(row_of(op->d_up, t) + i, left, d * gate);
        store(row_of(op->d_gate, t) + i, left, d * load(row_of(op->up, t) + i, left) * (1 + steepness * (1 - open)));
    }
}

/* The logits become their own gradient, and the base's are spoilt. */
struct cross_entropy { matrix likelihood, logits, base; indices targets; matrix hard, soft; double unlikely; };

OP(cross_entropy) {
    whole count = op->logits.columns;
    EACH_OWN_ROW(t, op->logits) {
        float *p = row_of(op->logits, t), *target = p + op->targets.data[t];
        float hard = op->hard.data[t], soft = op->soft.data[t], top = highest_in(p, count);
        float odds = expf(*target - top), sum = exponentiate(p, count, top);
        op->likelihood.data[t] = odds / sum;
        if (hard < 0 && odds / sum <= op->unlikely) hard = 0;
        float own = (hard + soft) / sum;
        if (soft) {
            float *q = row_of(op->base, t), anchor = soft / exponentiate(q, count, highest_in(q, count));
            EACH_VECTOR(i, left, count) store(p + i, left, own * load(p + i, left) - anchor * load(q + i, left));
        } else {
            EACH_VECTOR(i, left, count) store(p + i, left, own * load(p + i, left));
        }
        *target -= hard;
    }
}

/* The logits become their softmax. */
struct probabilities { matrix logits; };

OP(probabilities) {
    whole count = op->logits.columns;
    EACH_OWN_ROW(t, op->logits) {
        float *p = row_of(op->logits, t), inverse = 1 / exponentiate(p, count, highest_in(p, count));
        EACH_VECTOR(i, left, count) store(p + i, left, load(p + i, left) * inverse);
    }
}

/* Each target's probability, and how many tokens are likelier. The logits are spoilt. */
struct standing { matrix likelihood, rank, logits; indices targets; };

OP(standing) {
    whole count = op->logits.columns;
    EACH_OWN_ROW(t, op->logits) {
        float *logits = row_of(op->logits, t), own = logits[op->targets.data[t]], top = highest_in(logits, count);
        ints above = {0};
        EACH_VECTOR(i, left, count) above -= load_or(logits + i, left, -INFINITY) > own;
        op->rank.data[t] = total(__builtin_convertvector(above, floats));
        op->likelihood.data[t] = expf(own - top) / exponentiate(logits, count, top);
    }
}
