// The peers of the ready kernels, shaped for a CPU: one unit a group, long vectors, and no care for ragged sizes.
// SIDE is the matrices' size. LANES, HEIGHT and WIDTH give the product's tile: HEIGHT rows of WIDTH vectors.

#define JOIN(a, b) a##b
#define FLOATS(n) JOIN(float, n)
typedef FLOATS(LANES) lanes_t;

#define FOLD(name, combine)                                   \
    float name(float16 v) {                                   \
        const float8 eight = combine(v.even, v.odd);          \
        const float4 four = combine(eight.even, eight.odd);   \
        const float2 two = combine(four.even, four.odd);      \
        return combine(two.x, two.y);                         \
    }
#define PLUS(a, b) ((a) + (b))
FOLD(total_of, PLUS)
FOLD(largest_of, fmax)

kernel void saxpy(float a, global const float16* x, global float16* y, uint share) {
    const size_t first = get_group_id(0) * share;
    for (size_t i = first; i != first + share; i++) y[i] = fma(a, x[i], y[i]);
}

kernel void partial_sums(global const float16* x, global float* sums, uint share) {
    float16 running[4] = {0};
    global const float16* const end = x + (get_group_id(0) + 1) * share;
    for (global const float16* next = end - share; next != end; next += 4) {
#pragma unroll
        for (int n = 0; n < 4; n++) running[n] += next[n];
    }
    sums[get_group_id(0)] = total_of((running[0] + running[1]) + (running[2] + running[3]));
}

kernel void softmax(global const float16* rows, global float16* results, uint length) {
    global const float16* const row = rows + get_group_id(0) * length;
    global float16* const result = results + get_group_id(0) * length;
    float16 peaks = row[0], sums = 0;
    for (size_t i = 1; i < length; i++) peaks = fmax(peaks, row[i]);
    const float peak = largest_of(peaks);
    for (size_t i = 0; i < length; i++) {
        const float16 power = exp(row[i] - peak);
        result[i] = power;
        sums += power;
    }
    const float share = 1 / total_of(sums);
    for (size_t i = 0; i < length; i++) result[i] *= share;
}

// A group keeps its columns of b side by side in local memory. The last tile overlaps the one before it.
kernel void matmul(global const float* a, global const lanes_t* b, global lanes_t* out) {
    local lanes_t columns[SIDE * WIDTH];
    b += get_group_id(0) * WIDTH;
    out += get_group_id(0) * WIDTH;
    for (size_t i = 0; i < SIDE * WIDTH; i++) columns[i] = b[i / WIDTH * (SIDE / LANES) + i % WIDTH];
    for (size_t done = 0; done < SIDE; done += HEIGHT) {
        const size_t top = done + HEIGHT > SIDE ? SIDE - HEIGHT : done;
        lanes_t tile[HEIGHT * WIDTH] = {0};
        for (size_t inner = 0; inner < SIDE; inner++) {
#pragma unroll
            for (size_t n = 0; n < HEIGHT * WIDTH; n++) {
                tile[n] = fma((lanes_t)a[(top + n / WIDTH) * SIDE + inner], columns[inner * WIDTH + n % WIDTH], tile[n]);
            }
        }
#pragma unroll
        for (size_t n = 0; n < HEIGHT * WIDTH; n++) out[(top + n / WIDTH) * (SIDE / LANES) + n % WIDTH] = tile[n];
    }
}
