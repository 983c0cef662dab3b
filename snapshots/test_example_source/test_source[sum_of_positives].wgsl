// sum_of_positives: cubes of 1 x 1 x 1 units, in checked mode.
// Bind buffers as declared, and fill Arguments at the offsets noted. Lengths and strides count items.

struct Arguments {
    x_len: u32, // 0
    out_len: u32, // 4
}

@group(0) @binding(0) var<storage, read> x: array<i32>;
@group(0) @binding(1) var<storage, read_write> out: array<i32>;
@group(0) @binding(2) var<uniform> args: Arguments;

@compute @workgroup_size(1, 1, 1)
fn sum_of_positives() {
    var total = 0i;
    for (var i = 0u; i < args.x_len; i++) {
        let item = x[i];
        if item > 0i {
            total += item;
        }
    }
    if 0u < args.out_len { out[0u] = total; }
}
