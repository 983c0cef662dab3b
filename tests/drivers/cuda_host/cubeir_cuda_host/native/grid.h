#pragma once
#include <string>

#include "module.h"

namespace stand_in {

constexpr unsigned char garbage = 0xa5;  // Fills memory that a GPU would not have zeroed.

// Runs every cube, one after another, and gives the first fault or "". Not for two threads at once.
std::string run_grid(const Kernel& kernel, const char* arguments, uint3 grid, uint3 block, unsigned dynamic_bytes);

}  // namespace stand_in
