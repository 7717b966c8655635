// A Python extension module that runs goroutines.

#include <Python.h>

#include <chrono>

#include "weft/scheduler/go.h"
#include "weft/scheduler/runtime.h"
#include "weft/sync/wait_group.h"
#include "weft/tests/linking/checks.h"

namespace {

template <class F>
void CallWithoutGil(F f) {
  PyThreadState* const thread_state = PyEval_SaveThread();
  f();
  PyEval_RestoreThread(thread_state);
}

PyObject* RunLinkChecks(PyObject* /*module*/, PyObject* /*arguments*/) {
  CallWithoutGil(&RunChecks);
  Py_RETURN_NONE;
}

PyObject* SleepBriefly(PyObject* /*module*/, PyObject* /*arguments*/) {
  CallWithoutGil([] { weft::Sleep(std::chrono::milliseconds(1)); });
  Py_RETURN_NONE;
}

// Returns [function(index) for index in range(count)], with each call on its own goroutine.
PyObject* MapInGoroutines(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  int count = 0;
  if (PyArg_ParseTuple(arguments, "Oi", &function, &count) == 0) return nullptr;
  PyObject* const results = PyList_New(count);
  CallWithoutGil([&] {
    weft::EnsureRuntime();
    weft::WaitGroup group;
    for (int index = 0; index < count; ++index) {
      group.Go([=] {
        const PyGILState_STATE gil_state = PyGILState_Ensure();
        PyObject* const result = PyObject_CallFunction(function, "i", index);
        PyList_SetItem(results, index, result != nullptr ? result : PyErr_GetRaisedException());
        PyGILState_Release(gil_state);
      });
    }
  });
  return results;
}

}  // namespace

PyMODINIT_FUNC PyInit_goroutines() {
  static PyMethodDef methods[] = {
      {"run_checks", &RunLinkChecks, METH_NOARGS, nullptr},
      {"sleep_briefly", &SleepBriefly, METH_NOARGS, nullptr},
      {"map_in_goroutines", &MapInGoroutines, METH_VARARGS, nullptr},
      {},
  };
  static PyModuleDef module{};
  module.m_base = PyModuleDef_HEAD_INIT;
  module.m_name = "goroutines";
  module.m_methods = methods;
  return PyModuleDef_Init(&module);
}
