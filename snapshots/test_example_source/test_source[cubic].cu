// cubic: cubes of 4 x 1 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.
// Compile with --fmad=false.

extern "C" __global__ void __launch_bounds__(4) cubic_kernel(
    float* __restrict__ x,
    unsigned x_len
) {
    const unsigned unit_pos = threadIdx.x;
    if (unit_pos < x_len) {
        const float value = x[unit_pos];
        x[unit_pos] = powf(value, 3.0f) + powf(value, 2.0f);
    }
}
