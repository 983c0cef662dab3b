#pragma once
#include "narrow.h"

struct __nv_bfloat16 { unsigned short bits; };

inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 x) { return x.bits; }
inline __nv_bfloat16 __ushort_as_bfloat16(unsigned short x) { return {x}; }
inline __nv_bfloat16 __double2bfloat16(double x) { return {stand_in::narrow(x, 7)}; }
inline __nv_bfloat16 __float2bfloat16_rn(float x) { return __double2bfloat16(x); }
inline float __bfloat162float(__nv_bfloat16 x) { return __uint_as_float(unsigned(x.bits) << 16); }

inline __nv_bfloat16 __hfma(__nv_bfloat16 a, __nv_bfloat16 b, __nv_bfloat16 c) {
    return __double2bfloat16(stand_in::sticky_fma(__bfloat162float(a), __bfloat162float(b), __bfloat162float(c)));
}
