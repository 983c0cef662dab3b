// Rounding to the 16-bit floats.
#pragma once

namespace stand_in {

// The bits of the nearest number with that many fraction bits, ties to even.
inline unsigned short narrow(double number, int fraction_bits) {
    if (isnan(number)) return 0x7fff;
    const Word word = bits<Word>(number), sign = word >> 63 << 15, infinity = 0x7fff >> fraction_bits << fraction_bits;
    const int exponent = int(word >> 52 & 0x7ff) - 1023 + (0x3fff >> fraction_bits);
    const int dropped = 52 - fraction_bits + max(1 - exponent, 0);
    if (dropped > 53) return sign;
    const Word digits = word << 12 >> 12 | Word(1) << 52;
    const Word rounded = (digits + (Word(1) << (dropped - 1)) - 1 + (digits >> dropped & 1)) >> dropped;
    return sign | min((Word(max(exponent - 1, 0)) << fraction_bits) + rounded, infinity);
}

// a * b + c for 16-bit operands, rounded to odd, so that rounding it again is as good as rounding once.
inline double sticky_fma(double a, double b, double c) {
    const double product = a * b, sum = product + c, from_c = sum - product;
    const double lost = (product - (sum - from_c)) + (c - from_c);
    const Word word = bits<Word>(sum);
    if (lost == 0 || isnan(lost) || word & 1) return sum;
    return bits<double>((lost > 0) == (sum > 0) ? word + 1 : word - 1);
}

}  // namespace stand_in
