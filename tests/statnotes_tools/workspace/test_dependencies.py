import pytest

from statnotes_tools.workspace.student_notebooks.dependencies import DependencyGraph

IMPORTS = "import random"


def compute_result(sources):
    namespace = {}
    exec("\n".join(sources), namespace)
    return namespace["result"]


@pytest.mark.parametrize(
    ("chapter", "solution"),
    [
        ("x = unused = 1\nx = 2\ny = x + 1\nx = 5", "result = x * y"),
        ("x = 1", "x = x + 1\nresult = x"),
        ("x = 1\nx += 2", "result = x"),
        ("x = 1\nif x > 5:\n    x = 2", "result = x"),
        ("x = 1\nsquares = [x**2 for x in range(3)]", "result = x"),
        ("def f():\n    return g() + k\nk = 1\ndef g():\n    return k\nk = 7", "result = f()"),
        ("k = 1\nfunctions = {'f': lambda: k}\nk = 2", "result = functions['f']()"),
        ("k = 1\ndef f(k=k):\n    return k\nk = 2", "result = f()"),
        ("rows = []\nfor n in range(3):\n    rows.append(n)\nrows[0] = 9", "result = rows"),
        ("rows = []\ndef add(n):\n    rows.append(n)\nadd(1)\nadd(2)", "result = rows"),
        ("rng = random.Random(1)\nfirst = rng.random()", "result = rng.random()"),
        ("rng = random.Random(1)\ndef draw():\n    return rng.random()\ndraw()", "result = draw()"),
        ("k = 3\nclass Box:\n    def get(self):\n        return k", "result = Box().get()"),
    ],
)
def test_prerequisites_give_the_result_of_the_whole_notebook(chapter, solution):
    cells = [IMPORTS, chapter, "slow = sum(range(9))\nprint(slow)", solution]
    prerequisites = DependencyGraph(cells).select_prerequisites([3])
    assert compute_result([*prerequisites, solution]) == compute_result(cells)
    assert "slow" not in "".join(prerequisites)


def test_ipython_syntax_makes_every_earlier_cell_a_prerequisite():
    cells = [IMPORTS, "%time x = 1", "y = 2", "print(x)", "z = 3"]
    assert DependencyGraph(cells).select_prerequisites([3]) == cells[:3]
