#!/usr/bin/env python3
"""Imports two builds of one extension module: one contains weft, and one uses libweft.so.

Usage: python_extension_test.py INTERPRETER. The modules are compiled for that interpreter.
"""

import faulthandler
import importlib.machinery
import importlib.util
import os
import signal
import subprocess
import sys
import threading
import unittest
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

TIMEOUT_SECONDS = 40


def import_extension(file_name: str) -> ModuleType:
    path = f"tests/libraries/{file_name}"
    loader = importlib.machinery.ExtensionFileLoader("goroutines", path)
    spec = importlib.machinery.ModuleSpec("goroutines", loader, origin=path)
    module = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


class ExtensionTest(unittest.TestCase):
    modules: list[ModuleType]

    @classmethod
    def setUpClass(cls) -> None:
        file_names = ["libextension_with_weft.so", "libextension_uses_libweft.so"]
        cls.modules = [import_extension(file_name) for file_name in file_names]
        for module in cls.modules:
            module.run_checks()

    def test_runs_on_several_threads(self) -> None:
        with ThreadPoolExecutor() as pool:
            futures = [pool.submit(module.run_checks) for module in self.modules * 2]
        self.assertEqual([future.exception() for future in futures], [None] * 4)

    def test_callback_keeps_its_thread_across_wait(self) -> None:
        for module in self.modules:

            def compute_square(index: int, module: ModuleType = module) -> int:
                thread_id = threading.get_native_id()
                module.sleep_briefly()
                self.assertEqual(threading.get_native_id(), thread_id)
                self.assertNotEqual(thread_id, os.getpid())
                return index * index

            expected = [index * index for index in range(50)]
            self.assertEqual(module.map_in_goroutines(compute_square, 50), expected)

    def test_handler_receives_only_the_programs_signal(self) -> None:
        received: list[int] = []
        signal.signal(signal.SIGURG, lambda number, frame: received.append(number))
        for module in self.modules:
            module.run_checks()
        signal.raise_signal(signal.SIGURG)
        self.assertEqual(received, [signal.SIGURG])

    def test_subprocess_runs(self) -> None:
        self.assertEqual(subprocess.check_output(["echo", "text"], text=True), "text\n")


if __name__ == "__main__":
    if len(sys.argv) > 1:
        os.execv(sys.argv[1], [sys.argv[1], sys.argv[0]])
    faulthandler.dump_traceback_later(TIMEOUT_SECONDS, exit=True)
    unittest.main()
