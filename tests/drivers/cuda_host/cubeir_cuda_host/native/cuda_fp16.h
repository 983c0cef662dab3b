#pragma once
#include "narrow.h"

struct __half { unsigned short bits; };

inline unsigned short __half_as_ushort(__half x) { return x.bits; }
inline __half __ushort_as_half(unsigned short x) { return {x}; }
inline __half __double2half(double x) { return {stand_in::narrow(x, 10)}; }
inline __half __float2half_rn(float x) { return __double2half(x); }

inline float __half2float(__half x) {
    const unsigned moved = (x.bits & 0x8000u) << 16 | (x.bits & 0x7fffu) << 13;
    return (x.bits & 0x7c00) == 0x7c00 ? __uint_as_float(moved | 0x7f800000) : __uint_as_float(moved) * 0x1p112f;
}

inline __half __hfma(__half a, __half b, __half c) {
    return __double2half(stand_in::sticky_fma(__half2float(a), __half2float(b), __half2float(c)));
}
