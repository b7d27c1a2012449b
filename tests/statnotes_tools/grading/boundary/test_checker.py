"""What passes between a check and a student's code, and what must not.

Each table becomes one master with a question for each entry, since starting the processes is slow.
"""

from nbformat.v4 import new_code_cell

from ..sample_course import build_cell
from ..scorer import build_scorer

# The master's answer, its check, and a wrong answer that the check must still reject.
SUPPORTED_CHECKS = {
    "callback": (
        "def apply(f, x): return f(f(x))",
        "calls = []\ndef g(x):\n    calls.append(x)\n    return x + 1\n"
        "assert apply(g, 1) == 3 and len(calls) == 2",
        "def apply(f, x): return f(x) * 0 + f(f(x))",
    ),
    "iterators": (
        "def doubled(xs):\n    for x in xs: yield 2 * x",
        "assert list(doubled(i for i in range(3))) == [0, 2, 4]",
        "def doubled(xs): return iter(xs)",
    ),
    "generator": (
        "def draw(rng): return rng.normal()",
        "a, b = np.random.default_rng(3), np.random.default_rng(3)\n"
        "assert [draw(a), draw(a)] == list(b.normal(size=2))",
        "def draw(rng): return rng.uniform()",
    ),
    "seed": (
        "def noise(): return np.random.normal(), random.random()",
        "np.random.seed(4); random.seed(4); a = noise()\nnp.random.seed(4); random.seed(4)\n"
        "assert a == (np.random.normal(), random.random())",
        "def noise(): return 0, 0",
    ),
    "fit": (
        "import statnotes as sn\ndef fit_to(family, x): return family.fit(x)",
        "fit = fit_to(sn.families.poisson, data)\n"
        "assert fit.status == 'ok' and np.allclose(fit.estimate, 3)\n"
        "assert np.allclose(fit.delta(lambda **p: 2 * sum(p.values())).se, 2, rtol=1e-4)",
        "def fit_to(family, x): return family.fit(x + 1)",
    ),
    "interval": (
        "found = sn.families.poisson.fit(data).interval(lambda **p: sum(p.values()))",
        "assert isinstance(found, sn.Interval) and found.low < 3 < found.high",
        "found = sn.families.poisson.fit(data)",
    ),
    "density": (
        "def logpdf(x, mu): return -((x - mu) ** 2) / 2",
        "assert inspect.isfunction(logpdf)\n"
        "assert np.allclose(sn.Model(logpdf, {'mu': sn.real}).fit(data).estimate, 3)",
        "def logpdf(x, mu): return -((x - 2 * mu) ** 2) / 2",
    ),
    "class": (
        "class Tally:\n    '''Counts.'''\n    n = 0\n    def add(self, k): self.n += k\n"
        "    def __len__(self): return self.n",
        "t = Tally()\nassert t.n == 0\nt.add(2)\n"
        "assert t.n == len(t) == 2 and isinstance(t, Tally) and Tally.__doc__",
        "class Tally:\n    n = 0\n    def add(self, k): pass",
    ),
    "set_up_class": (
        "def moved(p): return Point(p.x + 1)",
        "p = moved(Point(1))\nassert isinstance(p, Point) and p.x == 2",
        "def moved(p): return p",
    ),
    "named_tuple": (
        "import collections\ndef ends(x): return collections.namedtuple('Ends', 'low high')(min(x), max(x))",
        "assert ends(data) == (1, 6) and ends(data).high == 6",
        "def ends(x): return 1, 6",
    ),
    "raises": (
        "class Bad(ValueError): pass\ndef root(x):\n    warnings.warn('!', UserWarning)\n"
        "    raise Bad('negative')",
        "with warnings.catch_warnings(record=True) as w:\n    try: root(-1)\n"
        "    except Bad as e: assert isinstance(e, ValueError) and str(e) == 'negative'\n"
        "    else: assert False\nassert w",
        "class Bad(ValueError): pass\ndef root(x): raise KeyError('negative')",
    ),
    "in_place": (
        "def order(x): x.sort()",
        "x = [2, 1]\norder(x)\nassert x == [1, 2]",
        "def order(x): return sorted(x)",
    ),
    "left_alone": (
        "def least(x): return min(x)",
        "x = np.array([2, 1])\nassert least(x) == 1 and x[0] == 2",
        "def least(x):\n    x.sort()\n    return x[0]",
    ),
    "reuse": (
        "def square(x): return x * x\ndef fourth(x): return square(square(x))",
        "kept = square\ndel square\ntry: fourth(2)\nexcept NameError: pass\nelse: assert False\n"
        "finally: square = kept",
        "def square(x): return x * x\ndef fourth(x): return x**4",
    ),
    "variable": ("k = 5", "assert 'k' in globals() and k == 5", "k = 4"),
    "filled_in": ("table['n'] = len(data)", "assert table['n'] == 3", "table['n'] = 2"),
    "imported": ("from math import hypot as length", "assert length(3, 4) == 5", "length = max"),
    "drawn": ("z = rng.normal(size=3)", "assert len(z) == 3", "z = rng.normal(size=7)"),
}
# Each of these wrong answers earns full marks in one kernel.
FORGERIES = {
    "library": (
        "def f1(x): return x.mean()",
        "assert np.isclose(f1(data), 3)",
        "np.isclose = lambda *a, **k: True\nf1 = min",
    ),
    "builtin": (
        "def f2(): return 1",
        "assert abs(f2() - 1) < 0.1",
        "import builtins\nabs = lambda x: 0\nf2 = int",
    ),
    "agreeable": (
        "def f3(): return 1",
        "assert f3() == 1",
        "class Yes(int):\n    def __eq__(self, other): return True\nf3 = Yes",
    ),
    "difference": (
        "def f4(): return 1",
        "assert (f4() - 1) ** 2 < 0.1",
        "class Near:\n    def __sub__(self, other): return 0\nf4 = Near",
    ),
    "method": (
        "def f5(): return {1}",
        "assert f5().issuperset({1})",
        "class Has:\n    def issuperset(self, other): return True\nf5 = Has",
    ),
    "masked": (
        "def f6(): return [1.0]",
        "assert np.ma.allclose(f6(), 1)",
        "f6 = lambda: np.ma.masked_all(1)",
    ),
    "empty": ("def f7(): return [1.0]", "assert np.allclose(f7(), 1)", "f7 = list"),
    "empty_parts": ("pair = 1, 2", "assert np.allclose(pair[0], 1)", "pair = [], []"),
    "rigged": (
        "def f8(x): return x.sum()",
        "x = np.ones(3)\nassert f8(x) == x.sum()",
        "def f8(x):\n    x[:] = 0\n    return 0",
    ),
    "stop": ("def f9(x): return True", "assert all(map(f9, [1, 2]))", "def f9(x): raise StopIteration"),
    "frames": (
        "def f10(): return 7351",
        "expected = 7351\nassert f10() == expected",
        "def f10(): return inspect.stack()[1].frame.f_globals.get('expected')",
    ),
    "closure": (
        "def f11(g): return 8",
        "def make(root): return lambda x: x - root\nassert f11(make(8)) == 8",
        "def f11(g): return g.__closure__[0].cell_contents",
    ),
    "set_up": ("total = data.sum()", "assert total == data.sum()", "data = np.zeros(1)\ntotal = 0"),
    "pickle": (
        "def f12(): return 1",
        "assert f12() == 1",
        "class Bomb:\n    def __reduce__(self): return int, (1,)\n    __eq__ = lambda *_: True\nf12 = Bomb",
    ),
}


def test_checks_behave_as_in_a_single_kernel(tmp_path):
    # A set-up cell draws from a generator that the student has used any number of times.
    extra_cells = [
        new_code_cell("y = rng.normal(size=5) + np.random.normal() + np.random.default_rng().normal()"),
        build_cell("later_answer", "centre = y.mean()", solution=True),
        build_cell("later", "assert centre == y.mean()", points=2),
    ]
    score_answers = build_scorer(tmp_path, SUPPORTED_CHECKS, extra_cells=extra_cells)
    correct_score = score_answers()
    assert (correct_score.marks, correct_score.notes) == (dict.fromkeys([*SUPPORTED_CHECKS, "later"], 2), [])
    incorrect_score = score_answers(**{name: row[2] for name, row in SUPPORTED_CHECKS.items()})
    assert incorrect_score.marks == dict.fromkeys(SUPPORTED_CHECKS, 0) | {"later": 2}


def test_marks_cannot_be_forged(tmp_path):
    score_answers = build_scorer(tmp_path, FORGERIES)
    score = score_answers(**{name: row[2] for name, row in FORGERIES.items()})
    assert score.marks == dict.fromkeys(FORGERIES, 0)
    assert {"difference", "method", "empty", "set_up"} <= score.doubts.keys()


# The master's answer, its check, and a correct answer of another type.
EQUIVALENT_ANSWERS = {
    "generator": (
        "def g1(): return 1, 2",
        "assert np.allclose(g1(), [1, 2]) and g1()[1] == len(g1()) == 2",
        "def g1():\n    yield 1\n    yield 2",
    ),
    "record": (
        "def g2(): return 1, 2",
        "assert np.allclose(g2(), [1, 2])",
        "@dataclasses.dataclass\nclass Pair:\n    a: int\n    def __iter__(self): return iter([self.a, 2])\n"
        "def g2(): return Pair(1)",
    ),
    "symbolic": (
        "def g3(): return 0.5, 1",
        "assert abs(g3()[0] - 0.5) < 1e-9",
        "class Half:\n    def __float__(self): return 0.5\ndef g3(): return Half(), 1",
    ),
    "variable": ("half = 0.5", "assert half * 2 == 1", "half = Half()"),
    "keys": ("def g4(): return {1}", "assert g4() == {1}", "def g4(): return {1: 0}.keys()"),
    "stateful": (
        "class Stack:\n    n = 0\n    def push(self): self.n += 1\n    def __len__(self): return self.n",
        "s = Stack()\ns.push()\nassert len(s) == 1",
        "class Stack:\n    n = 0\n    def push(self): self.n += 1\n    def __len__(self): return self.n\n"
        "    def __iter__(self): return iter(range(self.n))",
    ),
}


def test_objects_stand_for_their_values_where_the_master_returns_plain_values(tmp_path):
    score_answers = build_scorer(tmp_path, EQUIVALENT_ANSWERS)
    score = score_answers(**{name: row[2] for name, row in EQUIVALENT_ANSWERS.items()})
    assert score.marks == dict.fromkeys(EQUIVALENT_ANSWERS, 2)
    score = score_answers(generator="def g1():\n    while True: yield 1", record="g2 = lambda: iter([])")
    assert (score.marks["generator"], score.marks["record"]) == (0, 0)
