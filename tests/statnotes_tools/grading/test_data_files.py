"""Detection of the files that a master's code refers to."""

import pytest

from statnotes_tools.grading.data_files import find_referenced_files


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('open(Path("data") / "rain.csv")', ["data/rain.csv"]),
        ('os.path.join("data", "sun.csv")', ["data/sun.csv"]),
        ('open("./data/rain.csv")', ["data/rain.csv"]),
        ('open(f"data/{name}.csv")', ["data/rain.csv", "data/sun.csv"]),
        ('Path("data").iterdir()', ["data/rain.csv", "data/sun.csv"]),
        ("from tools.plots import draw", ["tools/plots.py"]),
        ('open(f"{name}.csv")', []),
        ('frame["data"]', []),
    ],
)
def test_data_files_are_found_however_their_paths_are_joined(tmp_path, source, expected):
    for name in "data/rain.csv", "data/sun.csv", "tools/plots.py", "grades.csv":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("")
    assert [path.as_posix() for path in find_referenced_files(source, tmp_path)] == expected
