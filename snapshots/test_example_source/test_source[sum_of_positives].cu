// sum_of_positives: cubes of 1 x 1 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.
// Compile with --fmad=false.

extern "C" __global__ void __launch_bounds__(1) sum_of_positives_kernel(
    const int* __restrict__ x,
    int* __restrict__ out,
    unsigned x_len,
    unsigned out_len
) {
    int total = 0;
    for (unsigned i = 0u; i < x_len; i++) {
        const int item = x[i];
        if (item > 0) {
            total = (int)((unsigned)total + (unsigned)item);
        }
    }
    if (0u < out_len) out[0u] = total;
}
