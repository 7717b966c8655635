// A stack allocator for programs with secrets: it clears the top of a stack before releasing it.

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>

#include "weft/stack/allocator.h"
#include "weft/stack/mapped_allocator.h"

namespace {

class WipingAllocator final : public weft::StackAllocator {
 public:
  const char* name() const override { return "wiping"; }

  std::size_t Allocate(std::size_t limit, std::span<weft::Stack> stacks) override {
    return base_->Allocate(limit, stacks);
  }

  void Free(std::span<const weft::Stack> stacks) override {
    constexpr std::size_t kWiped = 1024;
    for (const weft::Stack& stack : stacks) explicit_bzero(stack.top - kWiped, kWiped);
    base_->Free(stacks);
  }

  bool Trim() override { return base_->Trim(); }
  weft::StackStats Measure() override { return base_->Measure(); }

 private:
  const std::unique_ptr<weft::StackAllocator> base_ = weft::MakeMappedStackAllocator();
};

}  // namespace

std::unique_ptr<weft::StackAllocator> weft::MakeStackAllocator() {
  return std::make_unique<WipingAllocator>();
}
