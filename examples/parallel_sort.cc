// Sorts the lines of standard input by their bytes, with a stable merge sort in which both the
// recursion and the merge are parallel.
//
//   parallel_sort < words.txt

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <iostream>
#include <print>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft/weft.h"

namespace {

using Lines = std::span<std::string_view>;

// At or below this many lines, the standard library's serial algorithms are used.
constexpr std::size_t kMaxSerialSize = 1024;

// Splits the longer input at its middle line and the other at the same value, so that the two
// halves of `output` are independent.
void MergeLines(Lines left, Lines right, Lines output) {
  if (output.size() <= kMaxSerialSize) {
    std::ranges::merge(left, right, output.begin());
    return;
  }
  std::size_t left_count = left.size() / 2;
  std::size_t right_count = right.size() / 2;
  if (left.size() >= right.size()) {
    right_count = std::ranges::lower_bound(right, left[left_count]) - right.begin();
  } else {
    left_count = std::ranges::upper_bound(left, right[right_count]) - left.begin();
  }
  const std::size_t output_count = left_count + right_count;
  weft::ParallelInvoke(
      [&] {
        MergeLines(left.first(left_count), right.first(right_count), output.first(output_count));
      },
      [&] {
        MergeLines(left.subspan(left_count), right.subspan(right_count),
                   output.subspan(output_count));
      });
}

// Sorts `lines`. `scratch` must have the same contents, and is overwritten.
void SortLines(Lines lines, Lines scratch) {
  if (lines.size() <= kMaxSerialSize) {
    std::ranges::stable_sort(lines);
    return;
  }
  const std::size_t middle = lines.size() / 2;
  weft::ParallelInvoke([&] { SortLines(scratch.first(middle), lines.first(middle)); },
                       [&] { SortLines(scratch.subspan(middle), lines.subspan(middle)); });
  MergeLines(scratch.first(middle), scratch.subspan(middle), lines);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc > 1) {
    std::println(stderr, "unexpected argument \"{}\"\nusage: parallel_sort < FILE", argv[1]);
    return 2;
  }
  std::ios::sync_with_stdio(false);
  std::vector<std::string> storage;
  for (std::string line; std::getline(std::cin, line);) storage.push_back(line);
  if (std::cin.bad()) {
    std::println(stderr, "cannot read standard input");
    return 1;
  }

  std::vector<std::string_view> lines(storage.begin(), storage.end());
  std::vector<std::string_view> scratch = lines;
  weft::Run([&] { SortLines(lines, scratch); });

  for (const std::string_view line : lines) std::cout << line << '\n';
  if (!std::cout.flush()) {
    std::println(stderr, "cannot write to standard output");
    return 1;
  }
}
