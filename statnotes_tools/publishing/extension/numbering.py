"""Look up the numbers that Sphinx has assigned to chapters, blocks and equations."""

from sphinx.environment import BuildEnvironment


def get_chapter_number(env: BuildEnvironment, docname: str) -> int | None:
    section_number = env.toc_secnumbers.get(docname, {}).get("")
    return section_number[0] if section_number else None


def format_page_title(env: BuildEnvironment, docname: str) -> str:
    """The page's title, after its number if it is a chapter."""
    title = env.titles[docname].astext()
    chapter_number = get_chapter_number(env, docname)
    return title if chapter_number is None else f"{chapter_number}. {title}"


def format_block_number(env: BuildEnvironment, docname: str, label: str) -> str:
    """The number of a block or an equation, such as "5.1", or "" if it has none."""
    for numbers in env.toc_fignumbers.get(docname, {}).values():
        if label in numbers:
            return ".".join(map(str, numbers[label]))
    return ""
