// shared_sum: cubes of 256 x 1 x 1 units, in checked mode.
// Bind buffers as declared, and fill Arguments at the offsets noted. Lengths and strides count items.

struct Arguments {
    x_len: u32, // 0
    sums_len: u32, // 4
}

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
@group(0) @binding(2) var<uniform> args: Arguments;

var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256, 1, 1)
fn shared_sum(
    @builtin(local_invocation_index) unit_pos: u32,
    @builtin(local_invocation_id) unit_id: vec3<u32>,
    @builtin(workgroup_id) cube_id: vec3<u32>,
    @builtin(num_workgroups) cubes: vec3<u32>,
) {
    let unit = unit_pos;
    let sum_z5 = cube_id.y + cubes.y * cube_id.z;
    let absolute_pos = cube_id.x * 256u + unit_id.x + cubes.x * 256u * sum_z5;
    let cube_pos = cube_id.x + cubes.x * sum_z5;
    var x_item = 0.0f;
    if absolute_pos < args.x_len { x_item = x[absolute_pos]; }
    partial[unit] = x_item;
    workgroupBarrier();
    if unit < 128u {
        partial[unit] += partial[unit + 128u];
    }
    workgroupBarrier();
    if unit < 64u {
        partial[unit] += partial[unit + 64u];
    }
    workgroupBarrier();
    if unit < 32u {
        partial[unit] += partial[unit + 32u];
    }
    workgroupBarrier();
    if unit < 16u {
        partial[unit] += partial[unit + 16u];
    }
    workgroupBarrier();
    if unit < 8u {
        partial[unit] += partial[unit + 8u];
    }
    workgroupBarrier();
    if unit < 4u {
        partial[unit] += partial[unit + 4u];
    }
    workgroupBarrier();
    if unit < 2u {
        partial[unit] += partial[unit + 2u];
    }
    workgroupBarrier();
    if unit < 1u {
        partial[unit] += partial[1u];
    }
    if unit == 0u {
        if cube_pos < args.sums_len { sums[cube_pos] = partial[0u]; }
    }
}
