"""A workload of many short Python calls, as a web service has. It prints the seconds that its work has taken."""

import ast
import inspect
import sys
import time


def render(tree: ast.AST, depth: int) -> str:
    """Works below as many frames as a web framework has."""
    return render(tree, depth - 1) if depth > 0 else ast.unparse(tree)


def main() -> None:
    tree = ast.parse(inspect.getsource(inspect))
    # A profiler that attaches gets the time to do so.
    time.sleep(0.2)
    start = time.perf_counter()
    for _ in range(int(sys.argv[1])):
        render(tree, 30)
    print(time.perf_counter() - start, flush=True)


main()
