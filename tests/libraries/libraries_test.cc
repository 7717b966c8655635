// Real libraries that keep state in their threads, called from goroutines that wait.

#include <Python.h>
#include <dlfcn.h>
#include <jni.h>
#include <openssl/bio.h>
#include <openssl/err.h>
#include <spdlog/logger.h>
#include <spdlog/mdc.h>
#include <spdlog/sinks/ostream_sink.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <memory>
#include <sstream>
#include <string>

#include "gtest/gtest.h"
#include "weft/scheduler/go.h"
#include "weft/scheduler/migrating_thread_local.h"
#include "weft/scheduler/preemption.h"
#include "weft/scheduler/runtime.h"
#include "weft/testing/fixture.h"
#include "weft/testing/test_util.h"

namespace weft {
namespace {

using namespace std::chrono_literals;

constexpr int kGoroutineCount = 8;

void WaitSeveralTimes() {
  for (int round = 0; round < 8; ++round) SleepOrYield(round);
}

TEST(GcovDeathTest, WritesCountersWhenMainExits) {
  const std::string output_directory = testing::TempDir() + "/gcov";
  setenv("GCOV_PREFIX", output_directory.c_str(), 1);
  std::filesystem::remove_all(output_directory);
  EXPECT_EXIT(Main([] { Go([] { Sleep(1h); }); }), testing::ExitedWithCode(0), "");
  EXPECT_TRUE(std::ranges::any_of(
      std::filesystem::recursive_directory_iterator(output_directory), [](const auto& entry) {
        return entry.path().extension() == ".gcda" && entry.file_size() != 0;
      }));
}

// libgomp keeps the team and the loop's state in thread-local variables.
WEFT_TEST(OpenMp, LoopBodyMayWait) {
  RunInParallel(kGoroutineCount, [](int /*index*/) {
    int sum = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic) reduction(+ : sum)
    for (int value = 0; value < 50; ++value) {
      Sleep(20us);
      sum += value;
    }
    EXPECT_EQ(sum, 49 * 50 / 2);
  });
}

// Returns a BIO that calls `kOnWrite` for each write.
template <void (*kOnWrite)()>
std::unique_ptr<BIO, decltype(&BIO_free)> MakeCallbackBio() {
  static BIO_METHOD* const kMethod = [] {
    BIO_METHOD* const method = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "callback");
    BIO_meth_set_write(method, [](BIO* /*bio*/, const char* /*data*/, int size) {
      kOnWrite();
      return size;
    });
    return method;
  }();
  return {BIO_new(kMethod), &BIO_free};
}

WEFT_TEST(OpenSsl, ErrorQueueSurvivesWaitInBio) {
  RunInParallel(kGoroutineCount, [](int index) {
    ERR_raise(ERR_LIB_USER, 100 + index);
    EXPECT_EQ(BIO_write(MakeCallbackBio<&WaitSeveralTimes>().get(), "x", 1), 1);
    EXPECT_EQ(ERR_GET_REASON(ERR_get_error()), 100 + index);
    EXPECT_EQ(ERR_get_error(), 0U);
  });
}

constexpr int kMigratingCount = 100;
constinit std::atomic<int> waiting_count{0};

void WaitForAllWithoutThread() {
  const AllowMigration allow_migration;
  ++waiting_count;
  SleepUntil([] { return waiting_count == kMigratingCount; });
}

TEST(OpenSsl, AllowMigrationFreesThreadInBio) {
  weft::Run({.procs = 2, .max_threads = 4}, [] {
    RunInParallel(kMigratingCount, [](int /*index*/) {
      EXPECT_EQ(BIO_write(MakeCallbackBio<&WaitForAllWithoutThread>().get(), "x", 1), 1);
    });
  });
}

// The loader's lock is recursive, so another goroutine on the thread would find the library loaded
// before its constructor has returned.
WEFT_TEST(Dlopen, ConstructorMayWait) {
  RunInParallel(kGoroutineCount, [](int /*index*/) {
    void* const plugin = dlopen("tests/libraries/libplugin.so", RTLD_NOW);
    ASSERT_NE(plugin, nullptr) << dlerror();
    EXPECT_EQ(reinterpret_cast<int (*)()>(dlsym(plugin, "IsPluginInitialized"))(), 1);
    EXPECT_EQ(dlclose(plugin), 0);
  });
}

PyObject* WaitWithoutGil(PyObject* /*module*/, PyObject* /*arguments*/) {
  PyThreadState* const thread_state = PyEval_SaveThread();
  WaitSeveralTimes();
  PyEval_RestoreThread(thread_state);
  Py_RETURN_NONE;
}

// Runs `script` on several goroutines. Each has its own `index`, and `wait` is WaitWithoutGil.
void RunPythonOnGoroutines(const char* script) {
  if (Py_IsInitialized() == 0) {
    Py_InitializeEx(0);
    PyEval_SaveThread();
  }
  static PyMethodDef wait_method = {"wait", &WaitWithoutGil, METH_NOARGS, nullptr};
  RunAtEachProcs({}, [&] {
    RunInParallel(kGoroutineCount, [&](int index) {
      const PyGILState_STATE gil_state = PyGILState_Ensure();
      PyObject* const globals =
          Py_BuildValue("{sisN}", "index", index, "wait", PyCFunction_New(&wait_method, nullptr));
      PyObject* const result = PyRun_String(script, Py_file_input, globals, globals);
      EXPECT_NE(result, nullptr);
      if (result == nullptr) PyErr_Print();
      Py_XDECREF(result);
      Py_DECREF(globals);
      PyGILState_Release(gil_state);
    });
  });
}

TEST(Python, CallbackMayWait) {
  RunPythonOnGoroutines(R"(
import _thread
thread_id = _thread.get_ident()
local = _thread._local()
local.index = index
wait()
assert (_thread.get_ident(), local.index) == (thread_id, index)
)");
}

// Python 3.14 compares the stack pointer with the thread's stack bounds.
TEST(Python, DetectsRecursionAtGoroutineStackLimit) {
  RunPythonOnGoroutines(R"(
def is_printable(depth: int) -> bool:
    nested: list[object] = []
    for _ in range(depth):
        nested = [nested]
    try:
        return len(repr(nested)) == 2 * depth + 2
    except RecursionError:
        return False

wait()
assert is_printable(200) and not is_printable(30_000)
)");
}

// Calls hashCode on a list that contains itself, and returns the exception.
jthrowable OverflowJavaStack(JNIEnv& java) {
  jclass list_class = java.FindClass("java/util/ArrayList");
  jobject list = java.NewObject(list_class, java.GetMethodID(list_class, "<init>", "()V"));
  java.CallBooleanMethod(list, java.GetMethodID(list_class, "add", "(Ljava/lang/Object;)Z"), list);
  java.CallIntMethod(list, java.GetMethodID(list_class, "hashCode", "()I"));
  jthrowable exception = java.ExceptionOccurred();
  java.ExceptionClear();
  return exception;
}

TEST(Jvm, AttachesGoroutineAndDetectsStackOverflow) {
  JavaVM* virtual_machine = nullptr;
  void* environment = nullptr;
  JavaVMInitArgs arguments{};
  arguments.version = JNI_VERSION_10;
  ASSERT_EQ(JNI_CreateJavaVM(&virtual_machine, &environment, &arguments), JNI_OK);
  RunAtEachProcs({}, [&] {
    RunInParallel(kGoroutineCount, [&](int /*index*/) {
      JNIEnv* java = nullptr;
      ASSERT_EQ(virtual_machine->AttachCurrentThread(reinterpret_cast<void**>(&java), nullptr),
                JNI_OK);
      WaitSeveralTimes();
      jthrowable exception = OverflowJavaStack(*java);
      ASSERT_NE(exception, nullptr);
      EXPECT_TRUE(java->IsInstanceOf(exception, java->FindClass("java/lang/StackOverflowError")));
      WaitSeveralTimes();
      EXPECT_EQ(virtual_machine->DetachCurrentThread(), JNI_OK);
    });
    // The JVM has put guard pages in those stacks, which later goroutines reuse.
    RunInParallel(4 * kGoroutineCount,
                  [](int /*index*/) { EXPECT_EQ(CallAtDepth(100, &WaitSeveralTimes), 100); });
  });
  EXPECT_EQ(virtual_machine->DestroyJavaVM(), JNI_OK);
}

WEFT_TEST(Spdlog, DiagnosticContextFollowsGoroutine) {
  constexpr int kRequestCount = 1000;
  const MigratingThreadLocal<spdlog::mdc::get_context> diagnostic_context;
  std::stringstream output;
  spdlog::logger logger("test", std::make_shared<spdlog::sinks::ostream_sink_mt>(output));
  logger.set_pattern("%& %v");
  RunInParallel(kRequestCount, [&](int index) {
    spdlog::mdc::put("id", std::to_string(index));
    WaitSeveralTimes();
    logger.info("id:" + std::to_string(index));
  });
  int correct_count = 0;
  for (std::string context, message; output >> context >> message;) {
    if (context == message) ++correct_count;
  }
  EXPECT_EQ(correct_count, kRequestCount);
}

}  // namespace
}  // namespace weft

extern "C" void OnPluginLoaded() { weft::WaitSeveralTimes(); }
