// The GPU's twins of kernels.py, which gives their sources. No #include: NVRTC has no standard
// library. Launch on any grid of one dimension. Arrays are in C order.

#define EACH(i, size) \
    for (long long i = blockIdx.x * (long long)blockDim.x + threadIdx.x; i < (size); \
         i += (long long)gridDim.x * blockDim.x)

// In each optimiser the first `decayed` parameters are weights, and the rest biases.
template <typename T>
__global__ void adam(T* w, const T* g, T* mean, T* square, T rate, T decay, T first, T second,
                     T epsilon, long long decayed, long long size) {
    EACH(i, size) {
        const T gradient = g[i] + (i < decayed ? decay * w[i] : T(0));
        mean[i] = first * mean[i] + (1 - first) * gradient;
        square[i] = second * square[i] + (1 - second) * gradient * gradient;
        w[i] -= rate * mean[i] / (sqrt(square[i]) + epsilon);
    }
}

template <typename T>
__global__ void adadelta(T* w, const T* g, T* moves, T* square, T rate, T decay, T first, T second,
                         T epsilon, long long decayed, long long size) {
    EACH(i, size) {
        const T gradient = g[i] + (i < decayed ? decay * w[i] : T(0));
        square[i] = second * square[i] + (1 - second) * gradient * gradient;
        const T move = sqrt((moves[i] + epsilon) / (square[i] + epsilon)) * gradient;
        moves[i] = first * moves[i] + (1 - first) * move * move;
        w[i] -= rate * move;
    }
}

template <typename T>
__global__ void sgd(T* w, const T* g, T* velocity, T*, T rate, T decay, T first, T, T,
                    long long decayed, long long size) {
    EACH(i, size) {
        velocity[i] = first * velocity[i] - rate * (g[i] + (i < decayed ? decay * w[i] : T(0)));
        w[i] += velocity[i];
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
