import ast
import sys
from pathlib import Path

import coldlap.export.child

WITH_EXECUTORCH = {"executorch", "torch", "torchao", "numpy", "pytorch_tokenizers", "omegaconf"}


def test_an_export_starts_in_an_environment_that_has_only_executorch():
    imported = set()
    for path in Path(coldlap.export.child.__file__).parent.glob("*.py"):
        for node in ast.parse(path.read_text()).body:
            if isinstance(node, ast.Import):
                imported |= {each.name.partition(".")[0] for each in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module.partition(".")[0])
    assert imported - sys.stdlib_module_names - WITH_EXECUTORCH == {"coldlap"}
