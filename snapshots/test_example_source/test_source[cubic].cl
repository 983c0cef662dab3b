// cubic: cubes of 4 x 1 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.

#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void cubic_kernel(
    global float* restrict x,
    uint x_len
) {
    const uint unit_pos = (uint)get_local_id(0);
    if (unit_pos < x_len) {
        const float value = x[unit_pos];
        x[unit_pos] = pow(value, 3.0f) + pow(value, 2.0f);
    }
}
