// shared_sum: cubes of 256 x 1 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.
// Compile with --fmad=false.

extern "C" __global__ void __launch_bounds__(256) shared_sum_kernel(
    const float* __restrict__ x,
    float* sums,
    unsigned x_len,
    unsigned sums_len
) {
    __shared__ float partial[256];
    const unsigned unit = threadIdx.x;
    const unsigned sum_y7 = blockIdx.y + gridDim.y * blockIdx.z;
    const unsigned absolute_pos = blockIdx.x * 256u + unit + gridDim.x * 256u * sum_y7;
    const unsigned cube_pos = blockIdx.x + gridDim.x * sum_y7;
    partial[unit] = absolute_pos < x_len ? x[absolute_pos] : 0.0f;
    __syncthreads();
    if (unit < 128u) {
        partial[unit] += partial[unit + 128u];
    }
    __syncthreads();
    if (unit < 64u) {
        partial[unit] += partial[unit + 64u];
    }
    __syncthreads();
    if (unit < 32u) {
        partial[unit] += partial[unit + 32u];
    }
    __syncthreads();
    if (unit < 16u) {
        partial[unit] += partial[unit + 16u];
    }
    __syncthreads();
    if (unit < 8u) {
        partial[unit] += partial[unit + 8u];
    }
    __syncthreads();
    if (unit < 4u) {
        partial[unit] += partial[unit + 4u];
    }
    __syncthreads();
    if (unit < 2u) {
        partial[unit] += partial[unit + 2u];
    }
    __syncthreads();
    if (unit < 1u) {
        partial[unit] += partial[1u];
    }
    if (unit == 0u) {
        if (cube_pos < sums_len) sums[cube_pos] = partial[0u];
    }
}
