"""Python runs this in each process that a test starts. Imports stay in the program's own order."""

import importlib.util
import sys


class _AfterPyOpenCL:
    def find_spec(self, name, path, target=None):
        if name != "pyopencl":
            return None
        sys.meta_path.remove(self)
        spec = importlib.util.find_spec(name)
        run = spec.loader.exec_module

        def run_and_share(module):
            run(module)
            importlib.import_module("shared_builds").install()

        spec.loader.exec_module = run_and_share
        return spec


sys.meta_path.insert(0, _AfterPyOpenCL())
