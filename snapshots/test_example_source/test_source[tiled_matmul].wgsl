// tiled_matmul: cubes of 16 x 16 x 1 units, in checked mode.
// Bind buffers as declared, and fill Arguments at the offsets noted. Lengths and strides count items.

struct Arguments {
    a_len: u32, // 0
    a_shape0: u32, // 4
    a_shape1: u32, // 8
    a_stride0: u32, // 12
    a_stride1: u32, // 16
    b_len: u32, // 20
    b_shape0: u32, // 24
    b_shape1: u32, // 28
    b_stride0: u32, // 32
    b_stride1: u32, // 36
    c_len: u32, // 40
    c_shape0: u32, // 44
    c_shape1: u32, // 48
    c_stride0: u32, // 52
    c_stride1: u32, // 56
}

@group(0) @binding(0) var<storage, read> a: array<f32>;
@group(0) @binding(1) var<storage, read> b: array<f32>;
@group(0) @binding(2) var<storage, read_write> c: array<f32>;
@group(0) @binding(3) var<uniform> args: Arguments;

var<workgroup> a_tile: array<f32, 256>;
var<workgroup> b_tile: array<f32, 256>;

@compute @workgroup_size(16, 16, 1)
fn tiled_matmul(
    @builtin(local_invocation_id) unit_id: vec3<u32>,
    @builtin(workgroup_id) cube_id: vec3<u32>,
) {
    let x = unit_id.x;
    let y = unit_id.y;
    let row = cube_id.y * 16u + y;
    let column = cube_id.x * 16u + x;
    var total = 0.0f;
    let y_times_16 = y * 16u;
    let slot = y_times_16 + x;
    let row_times_a_stride0 = row * args.a_stride0;
    let column_times_b_stride1 = column * args.b_stride1;
    for (var start = 0u; start < args.a_shape1; start += min(16u, args.a_shape1 - start)) {
        let start_plus_x = start + x;
        var a_item_l8 = 0.0f;
        if row < args.a_shape0 && start_plus_x < args.a_shape1 { a_item_l8 = a[row_times_a_stride0 + start_plus_x * args.a_stride1]; }
        a_tile[slot] = a_item_l8;
        let start_plus_y = start + y;
        var b_item_v9 = 0.0f;
        if start_plus_y < args.b_shape0 && column < args.b_shape1 { b_item_v9 = b[start_plus_y * args.b_stride0 + column_times_b_stride1]; }
        b_tile[slot] = b_item_v9;
        workgroupBarrier();
        for (var i = 0u; i < 16u; i++) {
            total += a_tile[y_times_16 + i] * b_tile[i * 16u + x];
        }
        workgroupBarrier();
    }
    if row < args.c_shape0 && column < args.c_shape1 { c[row * args.c_stride0 + column * args.c_stride1] = total; }
}
