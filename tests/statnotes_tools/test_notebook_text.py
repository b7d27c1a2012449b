import nbformat

from statnotes_tools.notebook_text import format_notebook


def test_format_notebook_lists_sources_and_outputs(tmp_path):
    outputs = [nbformat.v4.new_output("stream", text="é\n2")]
    cell = nbformat.v4.new_code_cell("a\nb", metadata={"tags": ["solution"]}, outputs=outputs)
    nbformat.write(nbformat.v4.new_notebook(cells=[cell]), tmp_path / "a.ipynb")
    assert format_notebook(tmp_path / "a.ipynb") == "## code solution\na\nb\n## output\né\n2"
