"""Explorers: their controls, their stored frames and their live widgets."""

import base64
import gzip
import json
import re
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import statnotes as sn
from statnotes.core.tables import Picklable
from statnotes.display import live, stored


def draw_line(ax, slope, **_):
    ax.plot([0, 1], [0, slope])
    ax.set(ylim=(0, 5), xlabel=r"$\theta$")


def make_explorer(summary=lambda slope, **_: {"double": 2 * slope}, draw=draw_line, **options):
    return sn.Explorer(draw, summary, **{"name": "A line", "alt": "It rises.", "slope": [1, 2, 3], **options})


def decode_frames(explorer):
    encoded = re.search(r'data-frames="([^"]+)"', stored.render_html(explorer.frames))[1]
    return json.loads(gzip.decompress(base64.b64decode(encoded)))


def test_package_import_loads_no_display_library():
    code = "import sys, statnotes; print({'matplotlib', 'ipywidgets', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_frames_are_stored_with_the_last_control_fastest():
    data = decode_frames(make_explorer(lambda slope, sign: {"at": f"{slope}{sign}"}, sign=["+", "-"]))
    readouts = [re.search("<dd>(.*?)</dd>", frame["readout"])[1] for frame in data["frames"]]
    assert readouts == ["1+", "1-", "2+", "2-", "3+", "3-"]
    svgs = ["".join(data["pool"][i] for i in frame["panels"][0]) for frame in data["frames"]]
    assert all(ElementTree.fromstring(svg).tag.endswith("svg") for svg in svgs)
    assert svgs[0] == svgs[1] != svgs[2]  # The sign is not drawn.
    assert len("".join(data["pool"])) < 1.5 * len(svgs[0])  # The axes are stored once.


@pytest.mark.parametrize("values", [range(1, 4), (1, 2, 3), np.arange(1, 4), pd.Series([1, 2, 3], [7, 8, 9])])
def test_control_values_are_python_scalars(values):
    assert [(type(v), v) for v in sn.Control(values).values] == [(int, 1), (int, 2), (int, 3)]


def test_control_labels_and_start_tolerate_rounding_error():
    control = sn.Control(np.arange(-0.3, 0.35, 0.1), start=0.3)
    assert control.texts == ["-0.3", "-0.2", "-0.1", "0", "0.1", "0.2", "0.3"]
    assert control.start == 6
    assert sn.Control([1000.1, 1000.2]).texts == ["1000.1", "1000.2"]
    assert sn.Control([1, np.inf], start=np.inf).start == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"slope": range(10**12)}, "slope: values must have from 2 to 400"),
        ({"slope": range(21), "other": range(20)}, "21 x 20 = 420 frames"),
        ({"slope": [1]}, "slope: values must have from 2"),
        ({"slope": 3}, "slope: values must be a list"),
        ({"slope": "abc"}, "slope: values must be a list"),
        ({"slope": [1, "a"]}, "all numbers"),
        ({"slope": [1, np.nan]}, "NaN"),
        ({"slope": [1, 1]}, "differ"),
        ({"summary": 3}, "summary must be callable, got int"),
        ({"alt": " "}, "alt must"),
        ({"name": ""}, "name must"),
        ({"panels": 5}, "panels must"),
    ],
)
def test_invalid_arguments_raise_before_drawing(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        make_explorer(draw=lambda *_, **__: pytest.fail("draw was called"), **options)


def test_start_outside_values_raises():
    with pytest.raises(ValueError, match="start must be one of"):
        sn.Control([1, 2], start=1.5)


def test_user_text_is_html_escaped():
    text = '"><b>'
    page = stored.render_html(
        make_explorer(
            lambda **_: {text: text}, name=text, alt=text, menu=sn.Control([text, "x"], text)
        ).frames
    )
    assert "<b>" not in page


def test_inference_warning_is_stored_in_frame_and_other_warnings_propagate():
    def summarize_slope(slope):
        if slope > 1:
            warnings.warn(f"slope {slope}", sn.InferenceWarning if slope == 2 else UserWarning, stacklevel=1)
        return {"slope": slope}

    with pytest.warns(UserWarning, match="slope 3"):
        frames = decode_frames(make_explorer(summarize_slope))["frames"]
    assert [re.findall("<p>(.*?)</p>", frame["readout"]) for frame in frames] == [[], ["slope 2"], []]


def test_adjacent_frame_is_prefetched_and_cached(capsys):
    _, slider, view = live.build_widget(
        make_explorer(lambda slope: print(slope) or {"slope": slope}).frames
    ).children
    slider.index = 1
    assert capsys.readouterr().out.split() == ["1", "2", "3"] and "<dd>2</dd>" in view.value
    slider.index = 2
    assert capsys.readouterr().out == "" and "<dd>3</dd>" in view.value


def test_widget_updates_view_and_displays_exception():
    _, slider, view = live.build_widget(
        make_explorer(lambda slope: {"ratio": 1 / (3 - slope)}).frames
    ).children
    assert "<dd>0.5</dd>" in view.value and 'alt="It rises."' in view.value
    slider.index = 1
    assert "<dd>1</dd>" in view.value
    with pytest.raises(ZeroDivisionError, match="'slope': 3"):
        slider.index = 2
    assert "ZeroDivisionError" in view.value and "<img" not in view.value


def test_live_output_has_widget_image_and_text(monkeypatch):
    outputs = []
    monkeypatch.delenv("STATNOTES_STATIC", raising=False)
    monkeypatch.setattr("statnotes.display.explorer.display", lambda data, **_: outputs.append(data))
    explorer = make_explorer()
    explorer._ipython_display_()
    (output,) = outputs
    assert set(output) == {"application/vnd.jupyter.widget-view+json", "image/png", "text/plain"}
    assert output["text/plain"] == repr(explorer)


@pytest.mark.parametrize(
    "definition",
    [
        "def f(n): return n * z[0]",
        "f = functools.partial(lambda one, n: one * n * z[0], 1)",
        "@functools.cache\ndef f(n): return n and z[0] + f(n - 1)",
        "container = types.SimpleNamespace(g=lambda n: n * z[0])\ndef f(n): return container.g(n)",
        "@functools.cache\ndef g(n): return n * z[0]\nm = Picklable()\nm.g = g\nf = lambda n: m.g(n)",
        "class Times:\n    def __call__(self, n): return n * z[0]\nf = Times()",
        "lock = threading.Lock()\ndef f(n):\n    with lock: return n * z[0]",
    ],
)
@pytest.mark.parametrize("change", ["z = [7]", "z[0] = 7"])
def test_frames_ignore_later_changes_to_notebook_variables(definition, change):
    namespace = {"__name__": "__main__", "Picklable": Picklable}
    exec(f"import functools, threading, types\nz = [10]\n{definition}", namespace)
    explorer = make_explorer(
        eval("lambda slope: {'value': f(slope)}", namespace), draw=lambda ax, slope: ax.axis("off")
    )
    exec(change, namespace)
    assert [explorer.frames.get_frame((i,)).numbers["value"] for i in range(3)] == ["10", "20", "30"]
    assert namespace["f"](5) - namespace["f"](4) == 7  # The reader's own function does see the change.
