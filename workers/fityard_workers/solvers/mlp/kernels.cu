// The GPU's twins of kernels.py and lazy.py, which explain them. No #include: NVRTC has no
// standard library. Launch on any grid of one dimension. Arrays are in C order.

#define EACH(i, size) \
    for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < (size); \
         i += (long long)gridDim.x * blockDim.x)

enum { ADAM, ADADELTA, SGD };
enum { FIRST_LEFT, SECOND_LEFT, MOVE_LEFT, COAST, EPSILON, SERIES_COLUMNS };

// One step of parameter i. `m` and `v` are the two moments; SGD has no `v`.
template <typename T>
__device__ void step_one(int rule, T* w, T* m, T* v, long long i, T gradient, T rate, T first,
                         T second, T epsilon) {
    if (rule == SGD) {
        m[i] = first * m[i] - rate * gradient;
        w[i] += m[i];
        return;
    }
    v[i] = second * v[i] + (1 - second) * gradient * gradient;
    if (rule == ADAM) {
        m[i] = first * m[i] + (1 - first) * gradient;
        w[i] -= rate * m[i] / (sqrt(v[i]) + epsilon);
    } else {
        const T move = sqrt((m[i] + epsilon) / (v[i] + epsilon)) * gradient;
        m[i] = first * m[i] + (1 - first) * move * move;
        w[i] -= rate * move;
    }
}

// The first `decayed` parameters are weights, and the rest biases.
template <typename T>
__global__ void update(int rule, T* w, const T* g, T* m, T* v, T rate, T decay, T first, T second,
                       T epsilon, long long decayed, long long size) {
    EACH(i, size) {
        const T gradient = g[i] + (i < decayed ? decay * w[i] : T(0));
        step_one(rule, w, m, v, i, gradient, rate, first, second, epsilon);
    }
}

// A thread for each of the `count` touched rows and each unit. `g` has only those rows.
template <typename T>
__global__ void update_rows(int rule, T* w, const T* g, T* m, T* v, const int* rows,
                            long long* updated, T rate, T decay, T first, T second, T epsilon,
                            long long step, long long count, long long units) {
    EACH(item, count * units) {
        const long long row = rows[item / units], i = row * units + item % units;
        step_one(rule, w, m, v, i, g[item] + decay * w[i], rate, first, second, epsilon);
        if (item % units == 0) updated[row] = step;
    }
}

// Threads as above. `end` is the last line of `table`.
template <typename T>
__global__ void catch_up(int rule, T* w, T* m, T* v, const int* rows, const long long* updated,
                         const double* table, T rate, T decay, long long step, long long end,
                         long long count, long long units) {
    EACH(item, count * units) {
        const long long row = rows[item / units], i = row * units + item % units;
        const long long skipped = step - updated[row];
        if (skipped == 0) continue;
        const double* gap = table + SERIES_COLUMNS * (skipped < end ? skipped : end);
        const double* since = table + SERIES_COLUMNS * (updated[row] < end ? updated[row] : end);
        const double* now = table + SERIES_COLUMNS * (step < end ? step : end);
        const T coast = T(since[COAST] - gap[MOVE_LEFT] * now[COAST]);
        const T epsilon = T(since[EPSILON]), owed = T(skipped) * rate * decay;
        const T halfway = sqrt(T(gap[SECOND_LEFT]));
        if (rule == ADAM) {
            w[i] -= rate * coast * m[i] / (sqrt(v[i]) + epsilon);
            const T pull = decay * w[i], square = halfway * v[i] + (1 - halfway) * pull * pull;
            w[i] /= 1 + owed * T(sqrt(1 - now[SECOND_LEFT])) / (sqrt(square) + epsilon);
        } else if (rule == ADADELTA) {
            w[i] /= 1 + owed * sqrt((halfway * m[i] + epsilon) / (halfway * v[i] + epsilon));
        } else {
            w[i] = (w[i] + coast * m[i]) / (1 + owed * (1 + T(now[COAST])));
        }
        m[i] *= T(gap[FIRST_LEFT]);
        if (rule != SGD) v[i] *= T(gap[SECOND_LEFT]);
    }
}

// out += X w, a thread for each row and unit.
template <typename T>
__global__ void sparse_product(const long long* indptr, const int* indices, const T* values,
                               const T* w, T* out, long long rows, long long units) {
    EACH(i, rows * units) {
        T sum = 0;
        for (long long entry = indptr[i / units]; entry < indptr[i / units + 1]; ++entry)
            sum += values[entry] * w[indices[entry] * units + i % units];
        out[i] += sum;
    }
}

// out += X' delta. Rows share columns, so the additions are atomic and in no fixed order.
template <typename T>
__global__ void sparse_gradient(const long long* indptr, const int* indices, const T* values,
                                const T* delta, T* out, long long rows, long long units) {
    EACH(i, rows * units) {
        for (long long entry = indptr[i / units]; entry < indptr[i / units + 1]; ++entry)
            atomicAdd(out + indices[entry] * units + i % units, values[entry] * delta[i]);
    }
}
