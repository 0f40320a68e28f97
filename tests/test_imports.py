import subprocess
import sys
from graphlib import TopologicalSorter

import grimp

import featrec


def test_no_modules_import_each_other_in_a_circle():
    """Lazy imports and those inside functions count. A failure names the circle."""
    graph = grimp.build_graph("featrec", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_a_list_from_the_command_line_loads_no_library_that_only_other_work_needs(tmp_path):
    """Each would add to the start-up, and some are in extras that may not be installed."""
    events = [{"user": user, "item": (user + step) % 9} for user in range(20) for step in range(3)]
    features = [{"item": item, "feature": f"kind={item % 3}"} for item in range(12)]
    rec = featrec.fit(featrec.Dataset(events, features), tune=False)
    rec.save(model := tmp_path / "model.featrec")
    script = f"""
import atexit, sys
atexit.register(lambda: print("loaded:", *{{"sqlalchemy", "fastapi", "sklearn", "scipy.sparse"}} & sys.modules.keys()))
from featrec.cli import main
main(["recommend", {str(model)!r}, "--user", "1"])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == "loaded:"
