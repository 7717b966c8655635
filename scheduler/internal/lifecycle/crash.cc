#include "weft/scheduler/internal/lifecycle/crash.h"

#include <cxxabi.h>

#include <atomic>
#include <cstdlib>
#include <exception>
#include <typeinfo>

#include "weft/base/escaped_text.h"
#include "weft/base/fatal.h"
#include "weft/scheduler/internal/stacks/fault_report.h"
#include "weft/scheduler/internal/state/machine.h"
#include "weft/scheduler/internal/task/cold_data.h"
#include "weft/scheduler/internal/task/goroutine.h"

namespace weft::internal {
namespace {

constinit std::atomic<std::terminate_handler> previous_terminate_handler{nullptr};

const char* DescribeCurrentException() {
#ifdef __cpp_exceptions
  try {
    throw;
  } catch (const std::exception& exception) {
    return exception.what();
  } catch (...) {
  }
#endif
  return "not a std::exception";
}

// No handler is at the base of a goroutine, so the frames that threw are still on the stack.
[[noreturn]] void OnTerminate() {
  const Goroutine* goroutine = CurrentGoroutine();
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (goroutine != nullptr && type != nullptr) {
    const char* name = abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr);
    ReportFatal("uncaught exception in %s: %s: %s", DescribeGoroutine(*goroutine).data(),
                name == nullptr ? type->name() : name,
                EscapedText(DescribeCurrentException(), EscapedText::kUnquoted).c_str());
  }
  if (const std::terminate_handler previous = previous_terminate_handler.load()) previous();
  std::abort();
}

}  // namespace

void InstallCrashReports() {
  InstallStackFaultReports();
  // It is installed only once, because a handler that the program installs later may call it.
  if (previous_terminate_handler.load() == nullptr) {
    previous_terminate_handler.store(std::set_terminate(&OnTerminate));
  }
}

}  // namespace weft::internal
