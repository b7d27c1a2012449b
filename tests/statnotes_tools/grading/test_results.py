"""The class's results by question. No notebook runs here."""


def test_report_has_the_results_by_question(marked_course):
    marked_course.add_submission("dee.ipynb", why="")
    marked_course.edit_row("007", "why", mark="3")
    marked_course.edit_row("007", "range", mark="0")
    lines = [line.split() for line in marked_course.run_grade()[1].splitlines()]
    assert ["range", "2", "0.75", "0", "3", "1", "0", "0"] in lines
    assert ["why", "3", "2.75", "1", "1", "0", "1", "2"] in lines
    assert "2.75" in (marked_course.output_directory / "results.html").read_text()
