// tiled_matmul: cubes of 16 x 16 x 1 units, in checked mode.
// Arguments go in the order of the signature. Lengths and strides count items.

#pragma OPENCL FP_CONTRACT OFF

__attribute__((reqd_work_group_size(16, 16, 1)))
kernel void tiled_matmul_kernel(
    global const float* restrict a,
    global const float* restrict b,
    global float* c,
    uint a_len,
    uint a_shape0,
    uint a_shape1,
    uint a_stride0,
    uint a_stride1,
    uint b_len,
    uint b_shape0,
    uint b_shape1,
    uint b_stride0,
    uint b_stride1,
    uint c_len,
    uint c_shape0,
    uint c_shape1,
    uint c_stride0,
    uint c_stride1
) {
    local float a_tile[256];
    local float b_tile[256];
    const ulong x = (ulong)get_local_id(0);
    const ulong y = (ulong)get_local_id(1);
    const uint row = (uint)get_global_id(1);
    const uint column = (uint)get_global_id(0);
    float total = 0.0f;
    const ulong y_times_16 = y * 16ul;
    const ulong slot = y_times_16 + x;
    const uint row_times_a_stride0 = row * a_stride0;
    const uint column_times_b_stride1 = column * b_stride1;
    for (uint start = 0u; start < a_shape1; start += min(16u, a_shape1 - start)) {
        const uint sum_x3 = start + (uint)x;
        a_tile[slot] = row < a_shape0 && sum_x3 < a_shape1 ? a[row_times_a_stride0 + sum_x3 * a_stride1] : 0.0f;
        const uint sum_a7 = start + (uint)y;
        b_tile[slot] = sum_a7 < b_shape0 && column < b_shape1 ? b[sum_a7 * b_stride0 + column_times_b_stride1] : 0.0f;
        barrier(CLK_LOCAL_MEM_FENCE);
        for (uint i = 0u; i < 16u; i++) {
            total += a_tile[y_times_16 + (ulong)i] * b_tile[(ulong)(i * 16u) + x];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (row < c_shape0 && column < c_shape1) c[row * c_stride0 + column * c_stride1] = total;
}
