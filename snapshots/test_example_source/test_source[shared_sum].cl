// shared_sum: cubes of 256 x 1 x 1 units, in checked mode.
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
kernel void shared_sum_kernel(
    global const float* restrict x,
    global float* sums,
    uint x_len,
    uint sums_len
) {
    local float partial[256];
    const ulong unit = (ulong)get_local_id(0);
    const uint absolute_pos = absolute_pos_u32();
    const uint product_n9 = (uint)get_num_groups(0) * ((uint)get_group_id(1) + (uint)get_num_groups(1) * (uint)get_group_id(2));
    const uint cube_pos = (uint)get_group_id(0) + product_n9;
    partial[unit] = absolute_pos < x_len ? x[absolute_pos] : 0.0f;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 128ul) {
        partial[unit] += partial[unit + 128ul];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 64ul) {
        partial[unit] += partial[unit + 64ul];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 32ul) {
        partial[unit] += partial[unit + 32ul];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 16ul) {
        partial[unit] += partial[unit + 16ul];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 8ul) {
        partial[unit] += partial[unit + 8ul];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 4ul) {
        partial[unit] += partial[unit + 4ul];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 2ul) {
        partial[unit] += partial[unit + 2ul];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (unit < 1ul) {
        partial[unit] += partial[1u];
    }
    if (unit == 0ul) {
        if (cube_pos < sums_len) sums[cube_pos] = partial[0u];
    }
}
