// saxpy: cubes of 256 x 1 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.
// Compile with --fmad=false.

extern "C" __global__ void __launch_bounds__(256) saxpy_kernel(
    float a,
    const float4* __restrict__ x,
    float4* __restrict__ y,
    unsigned x_len,
    unsigned y_len
) {
    const unsigned i = blockIdx.x * 256u + threadIdx.x + gridDim.x * 256u * (blockIdx.y + gridDim.y * blockIdx.z);
    if (i < y_len) {
        const float4 x_i = i < x_len ? x[i] : make_float4(0.0f, 0.0f, 0.0f, 0.0f);
        const float4 y_i = y[i];
        y[i] = make_float4(a * x_i.x + y_i.x, a * x_i.y + y_i.y, a * x_i.z + y_i.z, a * x_i.w + y_i.w);
    }
}
