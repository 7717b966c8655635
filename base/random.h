#ifndef WEFT_BASE_RANDOM_H_
#define WEFT_BASE_RANDOM_H_

#include <cstdint>

namespace weft::internal {

// A fast generator for hot paths, with one word of state and one multiplication for each value.
// Unlike with Abseil's generators, the sequence depends only on the seed, on every platform.
class Random {
 public:
  constexpr explicit Random(std::uint64_t seed = 0) : state_(seed) {}

  std::uint64_t Next() {
    state_ += 0xa0761d6478bd642f;
    const auto product = static_cast<__uint128_t>(state_) * (state_ ^ 0xe7037ed1a0b428db);
    return static_cast<std::uint64_t>(product >> 64) ^ static_cast<std::uint64_t>(product);
  }

  // Returns a uniformly distributed value in [0, bound).
  std::uint32_t Uniform(std::uint32_t bound) {
    return static_cast<std::uint32_t>(((Next() >> 32) * bound) >> 32);
  }

 private:
  std::uint64_t state_;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_RANDOM_H_
