"""The process of a deployment's run: Prefect's own engine."""

import runpy

from coldlap.system import collect_garbage_less

if __name__ == "__main__":
    collect_garbage_less()
    runpy.run_module("prefect.engine", run_name="__main__")
