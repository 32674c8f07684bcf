// The GPU's twins of kernels.py, lazy.py and losses.py, which explain them. No #include: NVRTC has
// no standard library. Launch on any grid of one dimension, in whole warps. Arrays are in C order.

#define EACH(i, size) \
    for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < (size); \
         i += (long long)gridDim.x * blockDim.x)

enum { WARP = 32 };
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

// z = max(z + bias, 0), which keeps a NaN.
template <typename T>
__global__ void relu_forward(T* z, const T* bias, long long rows, long long units) {
    EACH(i, rows * units) {
        const T value = z[i] + bias[i % units];
        z[i] = value < 0 ? T(0) : value;
    }
}

// total = the sums of delta's columns, in a fixed order. With `active`, delta is first zeroed where
// that is not positive. A block has up to 32 warps, which share the rows of 32 columns at a time.
template <typename T>
__device__ void sum_columns(T* delta, const T* active, T* total, long long rows, long long units) {
    __shared__ T partial[WARP][WARP];
    const unsigned lane = threadIdx.x % WARP, warp = threadIdx.x / WARP, warps = blockDim.x / WARP;
    for (long long first = blockIdx.x * WARP; first < units; first += gridDim.x * WARP) {
        const long long unit = first + lane;
        T sum = 0;
        for (long long row = warp; row < rows && unit < units; row += warps) {
            const long long i = row * units + unit;
            if (active && !(active[i] > 0)) delta[i] = 0;
            sum += delta[i];
        }
        partial[warp][lane] = sum;
        __syncthreads();  // written before read
        if (warp == 0 && unit < units) {
            for (unsigned other = 1; other < warps; ++other) sum += partial[other][lane];
            total[unit] = sum;
        }
        __syncthreads();  // read before reused
    }
}

template <typename T>
__global__ void relu_backward(T* delta, const T* active, T* total, long long rows,
                              long long units) {
    sum_columns(delta, active, total, rows, units);
}

template <typename T>
__global__ void bias_gradient(T* delta, T* total, long long rows, long long units) {
    sum_columns(delta, (const T*)nullptr, total, rows, units);
}

// The losses add the last bias and turn z into `weight` times their gradient, as in losses.py.
// Each row of a batch adds its loss to a line of its own in `totals`, so nothing is atomic.
template <typename T>
__global__ void squared_error(T* z, const T* bias, const T* y, double* totals, T weight,
                              long long rows, long long units) {
    EACH(i, rows * units) {
        const T error = z[i] + bias[i % units] - y[i];
        totals[i] += error * error / T(units);
        z[i] = error * (2 * weight / T(units));
    }
}

// A warp for each row. Every lane ends up with the row's largest logit, and then with its sum.
template <typename T>
__global__ void cross_entropy(T* z, const T* bias, const long long* y, double* totals, T weight,
                              T least, long long rows, long long units) {
    EACH(item, rows * WARP) {
        const long long row = item / WARP, lane = item % WARP;
        T* own = z + row * units;
        T largest = T(-3e38), sum = 0, right = 0;
        for (long long k = lane; k < units; k += WARP) {
            own[k] += bias[k];
            if (own[k] > largest) largest = own[k];
        }
        for (int mask = WARP / 2; mask > 0; mask /= 2) {
            const T other = __shfl_xor_sync(0xffffffffu, largest, mask);
            if (other > largest) largest = other;
        }
        for (long long k = lane; k < units; k += WARP) {
            const T logit = own[k] - largest;
            if (k == y[row]) right = logit;
            own[k] = exp(logit < least ? least : logit);
            sum += own[k];
        }
        for (int mask = WARP / 2; mask > 0; mask /= 2)
            sum += __shfl_xor_sync(0xffffffffu, sum, mask);
        for (long long k = lane; k < units; k += WARP)
            own[k] = own[k] * (weight / sum) - (k == y[row] ? weight : T(0));
        if (lane == y[row] % WARP) totals[row] += log(sum) - right;
    }
}
