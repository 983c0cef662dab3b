// sum_of_positives: cubes of 1 x 1 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.

#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void sum_of_positives_kernel(
    global const int* restrict x,
    global int* restrict out,
    uint x_len,
    uint out_len
) {
    int total = 0;
    for (uint i = 0u; i < x_len; i++) {
        const int item = x[i];
        if (item > 0) {
            total = (int)((uint)total + (uint)item);
        }
    }
    if (0u < out_len) out[0u] = total;
}
