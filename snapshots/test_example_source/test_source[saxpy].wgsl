// saxpy: cubes of 256 x 1 x 1 units, in checked mode.
// Bind buffers as declared, and fill Arguments at the offsets noted. Lengths and strides count items.

struct Arguments {
    a: f32, // 0
    x_len: u32, // 4
    y_len: u32, // 8
}

@group(0) @binding(0) var<storage, read> x: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4<f32>>;
@group(0) @binding(2) var<uniform> args: Arguments;

@compute @workgroup_size(256, 1, 1)
fn saxpy(
    @builtin(local_invocation_id) unit_id: vec3<u32>,
    @builtin(workgroup_id) cube_id: vec3<u32>,
    @builtin(num_workgroups) cubes: vec3<u32>,
) {
    let i = cube_id.x * 256u + unit_id.x + cubes.x * 256u * (cube_id.y + cubes.y * cube_id.z);
    if i < args.y_len {
        var x_i = vec4<f32>(0.0f);
        if i < args.x_len { x_i = x[i]; }
        y[i] = vec4<f32>(args.a) * x_i + y[i];
    }
}
