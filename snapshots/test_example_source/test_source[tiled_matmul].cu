// tiled_matmul: cubes of 16 x 16 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.
// Compile with --fmad=false.

extern "C" __global__ void __launch_bounds__(256) tiled_matmul_kernel(
    const float* __restrict__ a,
    const float* __restrict__ b,
    float* c,
    unsigned a_len,
    unsigned a_shape0,
    unsigned a_shape1,
    unsigned a_stride0,
    unsigned a_stride1,
    unsigned b_len,
    unsigned b_shape0,
    unsigned b_shape1,
    unsigned b_stride0,
    unsigned b_stride1,
    unsigned c_len,
    unsigned c_shape0,
    unsigned c_shape1,
    unsigned c_stride0,
    unsigned c_stride1
) {
    __shared__ float a_tile[256];
    __shared__ float b_tile[256];
    const unsigned x = threadIdx.x;
    const unsigned y = threadIdx.y;
    const unsigned row = blockIdx.y * 16u + y;
    const unsigned column = blockIdx.x * 16u + x;
    float total = 0.0f;
    const unsigned y_times_16 = y * 16u;
    const unsigned slot = y_times_16 + x;
    const unsigned row_times_a_stride0 = row * a_stride0;
    const unsigned column_times_b_stride1 = column * b_stride1;
    for (unsigned start = 0u; start < a_shape1; start += min(16u, a_shape1 - start)) {
        const unsigned start_plus_x = start + x;
        a_tile[slot] = row < a_shape0 && start_plus_x < a_shape1 ? a[row_times_a_stride0 + start_plus_x * a_stride1] : 0.0f;
        const unsigned start_plus_y = start + y;
        b_tile[slot] = start_plus_y < b_shape0 && column < b_shape1 ? b[start_plus_y * b_stride0 + column_times_b_stride1] : 0.0f;
        __syncthreads();
        for (unsigned i = 0u; i < 16u; i++) {
            total += a_tile[y_times_16 + i] * b_tile[i * 16u + x];
        }
        __syncthreads();
    }
    if (row < c_shape0 && column < c_shape1) c[row * c_stride0 + column * c_stride1] = total;
}
