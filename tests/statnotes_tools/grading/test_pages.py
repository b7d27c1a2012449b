"""The files of the feedback pages. test_server.py renders them in a browser."""


def test_stale_feedback_is_deleted_and_other_files_are_kept(marked_course):
    (marked_course.download_directory / "007.ipynb").unlink()
    (marked_course.output_directory / "feedback" / "mine.html").write_text("<title>Notes</title>")
    marked_course.run_grade("--replace")
    assert {path.stem for path in (marked_course.output_directory / "feedback").iterdir()} == {
        "Zoë",
        "@bo",
        "mine",
    }
