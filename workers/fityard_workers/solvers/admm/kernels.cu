// The two elementwise halves of an ADMM step, for a batch of problems that share one sparse D.
// No #include: NVRTC has no standard library.
//
// Launch on a grid of (batch, any) blocks, each a multiple of 32 threads. Arrays are in C order,
// one row a problem. D and its transpose are in compressed sparse rows.

template <typename T>
__device__ T warp_sum(T value) {
    for (int offset = 16; offset > 0; offset /= 2)
        value += __shfl_down_sync(0xffffffffu, value, offset);
    return value;
}

// Writes the block's sum of `value` to *total. Every thread of the block must call it.
template <typename T>
__device__ void write_block_sum(T value, T* total) {
    __shared__ T partial[32];
    const unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    value = warp_sum(value);
    if (lane == 0) partial[warp] = value;
    __syncthreads();  // written before read
    if (warp == 0) {
        value = warp_sum(lane < blockDim.x / 32 ? partial[lane] : T(0));
        if (lane == 0) *total = value;
    }
    __syncthreads();  // read before reused
}

// rhs = target + rho D'(z - u). Each row of `target` serves `sharing` problems in turn.
template <typename T>
__global__ void pull_back(const int* starts, const int* rows, const T* values, const T* target,
                          const T* rho, const T* z, const T* u, T* rhs, int sharing, int m, int p) {
    const long long problem = blockIdx.x;
    for (int j = blockIdx.y * blockDim.x + threadIdx.x; j < p; j += gridDim.y * blockDim.x) {
        T sum = 0;
        for (int k = starts[j]; k < starts[j + 1]; ++k) {
            const long long i = problem * m + rows[k];
            sum += values[k] * (z[i] - u[i]);
        }
        rhs[problem * p + j] = target[problem / sharing * p + j] + rho[problem] * sum;
    }
}

// D x, over-relaxation, the soft threshold and the dual update in one pass. Row i of D has the
// penalty l1 weight[i] |z| + l2 (weight[i] z)^2 / 2. With `measure`, each block writes four `sums`:
// the squares of D x - z, of z's change, of z and of u. They set rho, so they are not added to
// those of other blocks here, where the order would differ from run to run.
template <typename T>
__global__ void shrink(const int* starts, const int* columns, const T* values, const T* weight,
                       const T* l1, const T* l2, const T* rho, const T* x, T* z, T* u, T* sums,
                       T relax, int measure, int m, int p) {
    const long long problem = blockIdx.x;
    const T step = T(1) / rho[problem];
    T residual = 0, change = 0, primal = 0, dual = 0;
    // A strided loop, not an early return: idle threads still take part in the sums.
    for (int row = blockIdx.y * blockDim.x + threadIdx.x; row < m; row += gridDim.y * blockDim.x) {
        T dx = 0;
        for (int k = starts[row]; k < starts[row + 1]; ++k)
            dx += values[k] * x[problem * p + columns[k]];
        const long long i = problem * m + row;
        const T old = z[i], w = weight[row], bound = l1[problem] * w * step;
        const T v = relax * dx + (T(1) - relax) * old + u[i];
        // v - clamp(v) is the soft threshold, and unlike a three-way branch it keeps a NaN.
        const T clamped = v > bound ? bound : (v < -bound ? -bound : v);
        const T fresh = (v - clamped) / (T(1) + l2[problem] * w * w * step);
        z[i] = fresh;
        u[i] = v - fresh;
        residual += (dx - fresh) * (dx - fresh);
        change += (fresh - old) * (fresh - old);
        primal += fresh * fresh;
        dual += (v - fresh) * (v - fresh);
    }
    if (measure) {
        T* own = sums + 4 * (problem * gridDim.y + blockIdx.y);
        write_block_sum(residual, own);
        write_block_sum(change, own + 1);
        write_block_sum(primal, own + 2);
        write_block_sum(dual, own + 3);
    }
}
