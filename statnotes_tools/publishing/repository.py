"""Find the web URL of a book's repository."""

import os
import re
import shutil
import subprocess
from pathlib import Path

# On these hosts, the path of a git remote is also the path of its web page.
_REMOTE_URL = re.compile(
    r"(?:\w+://)?(?:[^/]*@)?"  # The scheme and the credentials, which must not be published.
    r"(?P<host>github\.com|gitlab\.com|codeberg\.org|bitbucket\.org)[:/]"
    r"(?P<path>[\w./-]+?)(?:\.git)?/?"
)


def find_repository_url(book_directory: Path) -> str:
    """The repository of the running GitHub workflow, or else the remote `origin`, or else ""."""
    server_url = os.environ.get("GITHUB_SERVER_URL")
    repository = os.environ.get("GITHUB_REPOSITORY")
    if server_url and repository:
        return f"{server_url}/{repository}"
    if not shutil.which("git") or not (book_directory / ".git").exists():
        return ""
    result = subprocess.run(
        ["git", "-C", book_directory, "remote", "get-url", "origin"], capture_output=True, text=True
    )
    match = _REMOTE_URL.fullmatch(result.stdout.strip())
    return f"https://{match['host']}/{match['path']}" if match else ""
