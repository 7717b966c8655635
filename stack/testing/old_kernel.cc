#include "weft/stack/testing/kernel.h"

namespace {

[[gnu::constructor]] void SimulateOldKernel() { weft::stack_testing::DenyGuardRegions(); }

}  // namespace
