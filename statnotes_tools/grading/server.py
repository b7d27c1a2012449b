"""`statnotes mark`: an HTTP server for the marking page, on the loopback interface."""

import asyncio
import contextlib
import json
import secrets
import signal
import socket
import webbrowser
from collections.abc import Iterator
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote

from tornado import httpserver, netutil, web

from . import marks, pages
from .record import QuestionRecord, StudentRecord, compute_digest
from .session import EDITABLE_FIELDS, MarkingSession
from .store import Store

LOOPBACK_ADDRESS = "127.0.0.1"
TOKEN_BYTES = 24
MAX_BODY_BYTES = 2**20


class BaseHandler(web.RequestHandler):
    def initialize(self, session: MarkingSession, token: str) -> None:
        self.session = session
        self.token = token
        self.token_query = f"?token={token}"

    def set_default_headers(self) -> None:
        self.set_header("Referrer-Policy", "no-referrer")
        self.set_header("X-Content-Type-Options", "nosniff")
        self.set_header("X-Frame-Options", "DENY")
        self.set_header("Cache-Control", "no-store")

    def prepare(self) -> None:
        is_local_host = self.request.host_name in (LOOPBACK_ADDRESS, "localhost")  # against DNS rebinding
        token = self.get_query_argument("token", "")
        if not is_local_host or not secrets.compare_digest(token.encode(), self.token.encode()):
            self.send_text(
                HTTPStatus.FORBIDDEN, "Open the URL that `statnotes mark` printed, with its token."
            )

    def write_error(self, status_code: int, **kwargs: Any) -> None:
        error = kwargs["exc_info"][1] if "exc_info" in kwargs else None
        self.send_text(status_code, str(error) if isinstance(error, ValueError | OSError) else self._reason)

    def log_exception(self, error_type: Any, error: Any, traceback: Any) -> None:
        if not isinstance(error, ValueError | OSError | web.HTTPError):  # the page shows those
            super().log_exception(error_type, error, traceback)

    def send_text(self, status_code: int, message: str) -> None:
        self.set_status(status_code)
        self.set_header("Content-Type", "text/plain; charset=utf-8")
        self.finish(message)

    def get_question(self) -> QuestionRecord:
        name = self.get_query_argument("question", strip=False)
        return _require_match(question for question in self.session.record.items if question.name == name)

    def get_student(self) -> StudentRecord:
        digest = self.get_query_argument("student")
        students = self.session.record.students
        return _require_match(student for student in students if compute_digest(student.key) == digest)


class PageHandler(BaseHandler):
    def get(self) -> None:
        record = self.session.record
        rows = self.session.read_rows()
        if "question" in self.request.query_arguments:
            question = self.get_question()
        else:  # the first question with pending rows, preferring a written one
            pending = [
                q
                for q in record.items
                if any(marks.is_pending(student, rows[student.key, q.name]) for student in record.students)
            ]
            question = min(pending or record.items, key=lambda q: not q.written)
        hide_names = self.get_query_argument("hide", "") == "1"
        page = pages.render_marking_page(record, question, rows, self.token_query, hide_names=hide_names)
        self.finish(page.encode(errors="replace"))


class MarksHandler(BaseHandler):
    def get(self) -> None:
        self.finish({"rows": self.serialize_rows(self.session.record.students)})

    def post(self) -> None:
        result = self.session.save_edit(
            self.get_student(), self.get_question(), json.loads(self.request.body)
        )
        self.set_status(result.status)
        self.finish({"rows": self.serialize_rows([self.get_student()]), "message": result.message})

    def serialize_rows(self, students: list[StudentRecord]) -> dict[str, dict[str, Any]]:
        rows = self.session.read_rows()
        question = self.get_question()
        serialized = {}
        for student in students:
            row = rows[student.key, question.name]
            serialized[compute_digest(student.key)] = {
                **{field: row[field] for field in EDITABLE_FIELDS},
                "flagText": marks.format_flags(student, row),
                "isPending": marks.is_pending(student, row),
            }
        return serialized


class BlankAnswersHandler(BaseHandler):
    def post(self) -> None:
        self.send_text(HTTPStatus.OK, self.session.mark_blank_answers())


class ResultsHandler(BaseHandler):
    def get(self) -> None:
        hide_names = self.get_query_argument("hide", "") == "1"
        page = pages.render_results_page(
            self.session.record, self.session.read_rows(), self.token_query, hide_names=hide_names
        )
        self.finish(page.encode(errors="replace"))


class NotebookHandler(BaseHandler):
    def get(self) -> None:
        student = self.get_student()
        self.finish(
            pages.render_instructor_page("notebook.html", student=student, token_query=self.token_query)
        )


class FileHandler(BaseHandler):
    def get(self) -> None:
        """Send the file as an attachment, since a student's HTML must not run in this origin."""
        stored_name = self.get_query_argument("file")
        files = self.get_student().others
        path = Path(_require_match(path for path, name in files.items() if name and name == stored_name))
        file_name = f"file{path.suffix}" if self.get_query_argument("hide", "") else path.name
        self.set_header("Content-Type", "application/octet-stream")
        self.set_header("Content-Disposition", f"attachment; filename*=UTF-8''{quote(file_name)}")
        self.finish((self.session.store.files_directory / stored_name).read_bytes())


class ScriptHandler(BaseHandler):
    def get(self, name: str) -> None:
        path = pages.find_mathjax_script() if name == "mathjax.js" else pages.TEMPLATE_DIRECTORY / name
        self.set_header("Content-Type", "text/javascript; charset=utf-8")
        self.finish(path.read_bytes())


ROUTES = (
    ("/", PageHandler),
    ("/marks", MarksHandler),
    ("/blanks", BlankAnswersHandler),
    ("/results", ResultsHandler),
    ("/notebook", NotebookHandler),
    ("/file", FileHandler),
    (r"/(mathjax\.js|marking\.js)", ScriptHandler),
)


def serve_marking_page(output_directory: Path, port: int | None, *, open_browser: bool) -> str:
    """Serve until interrupted, and return a report."""
    session = MarkingSession(output_directory)
    session.flush_journal()
    sockets, token = _bind_sockets(session.store, port)
    port = sockets[0].getsockname()[1]
    session.store.save_json("address", {"port": port, "token": token})

    async def run_server() -> None:
        routes = [(pattern, handler, {"session": session, "token": token}) for pattern, handler in ROUTES]
        application = web.Application(list(routes), log_function=lambda _: None)
        httpserver.HTTPServer(application, max_body_size=MAX_BODY_BYTES).add_sockets(sockets)
        url = f"http://{LOOPBACK_ADDRESS}:{port}/?token={token}"
        print(f"Mark {session.record.assignment} at {url}\nPress Ctrl+C to stop.", flush=True)
        if open_browser:
            asyncio.get_running_loop().run_in_executor(None, webbrowser.open, url)
        await asyncio.Event().wait()

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(run_server())
    warning = session.flush_journal()
    return f"{warning}\nRun your `statnotes grade` command again to update the grades and feedback."


def _bind_sockets(store: Store, port: int | None) -> tuple[list[socket.socket], str]:
    """Return the sockets and a token. Both default to the last used, so an open page survives a restart."""
    address = store.load_json("address") or {"port": 0, "token": secrets.token_hex(TOKEN_BYTES)}
    try:
        sockets = netutil.bind_sockets(address["port"] if port is None else port, LOOPBACK_ADDRESS)
    except OSError as error:
        if port is not None:
            raise ValueError(
                f"port {port} cannot be used ({error.strerror}): choose another --port"
            ) from None
        # An open page may have sent the old token to the program that now has the old port.
        return netutil.bind_sockets(0, LOOPBACK_ADDRESS), secrets.token_hex(TOKEN_BYTES)
    return sockets, address["token"]


def _require_match[T](matches: Iterator[T]) -> T:
    match = next(matches, None)
    if match is None:
        raise web.HTTPError(HTTPStatus.NOT_FOUND, reason="No such student or question: reload the page")
    return match
