#include "weft/netpoll/uring_poller.h"

#include <liburing.h>

#include <array>

#include "gtest/gtest.h"

namespace weft {
namespace {

// The conformance suite would pass even if every batch used the fallback.
TEST(UringPoller, BatchesIfKernelAllowsIoUring) {
  io_uring ring{};
  if (io_uring_queue_init(1, &ring, IORING_SETUP_SUBMIT_ALL) != 0) {
    GTEST_SKIP() << "io_uring is unavailable";
  }
  io_uring_queue_exit(&ring);

  UringPoller poller;
  IoBatch& batch = poller.NewBatch();
  Transfer invalid = Transfer::Send(-1, "x", 1);
  batch.Run(std::array{&invalid, &invalid});
  EXPECT_TRUE(batch.batches());
  EXPECT_NE(&poller.NewBatch(), &batch);
}

}  // namespace
}  // namespace weft
