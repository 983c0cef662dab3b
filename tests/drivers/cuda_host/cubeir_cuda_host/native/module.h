// What a compiled kernel and the stand-in driver know of each other.
#pragma once

struct uint3 { unsigned x, y, z; };
extern "C" uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace stand_in {

using Word = unsigned long long;
constexpr unsigned static_shared_limit = 48 * 1024, shared_limit = 64 * 1024;

struct Kernel {
    unsigned max_units;                      // from __launch_bounds__
    unsigned argument_bytes;
    void (*check_pointers)(const char* arguments);
    void (*run_unit)(const char* arguments);
    unsigned char *shared_start, *shared_end;
    unsigned char* dynamic_shared;           // shared_limit bytes, or null
};

struct Exchange {
    Word value;                              // what the source lane offered
    unsigned ballot;                         // the lanes that offered other than zero
};

void check_pointer(const void* pointer);
void report(const char* fault);
void sync_cube(int line);
Exchange exchange(unsigned mask, Word value, unsigned source_lane);

}  // namespace stand_in
