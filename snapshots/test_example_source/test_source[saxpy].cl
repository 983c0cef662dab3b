// saxpy: cubes of 256 x 1 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.

#pragma OPENCL FP_CONTRACT OFF

static inline uint absolute_pos_u32(void) {
    const size_t row = get_global_id(1) + get_global_size(1) * get_global_id(2);
    const size_t position = get_global_id(0) + get_global_size(0) * row;
#ifdef cl_intel_vec_len_hint
    // Told that positions cannot wrap, Intel's CPU compiler lets neighbouring units share one vector access.
    __builtin_assume(position <= UINT_MAX);
#endif
    return position;
}

__attribute__((reqd_work_group_size(256, 1, 1)))
__attribute__((vec_type_hint(float4)))
kernel void saxpy_kernel(
    float a,
    global const float4* restrict x,
    global float4* restrict y,
    uint x_len,
    uint y_len
) {
    const uint i = absolute_pos_u32();
    if (i < y_len) {
        y[i] = (float4)(a) * (i < x_len ? x[i] : (float4)(0.0f)) + y[i];
    }
}
