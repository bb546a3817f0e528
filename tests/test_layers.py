"""What import-linter's layers leave open: cycles among the modules of one layer."""

from graphlib import TopologicalSorter

import pytest


def test_no_module_imports_itself_through_others_even_inside_a_function():
    grimp = pytest.importorskip("grimp")
    packages = "optframe", "optframe_plugins"
    graph = grimp.build_graph(*packages, exclude_type_checking_imports=True, cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    order = list(TopologicalSorter(imports).static_order())  # a cycle raises, and is named
    assert order.index("optframe.model.point") < order.index("optframe.model.problem")
