"""The file names in downloads from learning management systems: Canvas, Moodle, Brightspace, Blackboard."""

import re
import statistics
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from dateutil import parser

CANVAS_PATTERN = (
    r"(?P<stem>(?:(?P<name>[^\s.]+?)_)??(?P<late>LATE_|late_)?(?P<id>[1-9]\d*|anon_[A-Za-z0-9]+)_"
    r"(?:(?P<attachment>[1-9]\d*)_|(?=(?:text|link)(?:\.html)?$)))(?P<file>.+)"
)
# A group's name may end in a number, so that `team_1_4821_90311_a.ipynb` matches both patterns.
CANVAS_GROUP_PATTERN = CANVAS_PATTERN.replace(r"[^\s.]+?)_)??", r"[^\s.]+?_\d+)_)")
CANVAS_RESUBMISSION_PATTERN = r"-\d+(?=\.)"  # Canvas appends -1, -2, ... to a resubmitted file's stem
MAX_GROUP_NUMBER = 99
MOODLE_PATTERN = r"(?P<stem>(?P<name>.+?)_(?P<id>\d+)_assignsubmission_[a-z0-9]+_?)(?P<file>.*)"
BRIGHTSPACE_PATTERN = (
    r"(?P<stem>(?P<id>\d+)-\d+ - (?P<name>.+?) - (?P<time>(?:(?! - ).)*\b20\d\d\b.*?))(?: - (?P<file>.+))?"
)
BLACKBOARD_PATTERN = r"(?P<stem>(?P<id>.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5}))(?:_(?P<file>.+)|\.txt)?"
RECEIPT_PATTERN = r"_attempt_[\d-]+\.txt$"  # Blackboard writes one receipt for each attempt
# Canvas is last because its pattern is the least specific.
NAME_PATTERNS = frozendict(
    Moodle=MOODLE_PATTERN,
    Brightspace=BRIGHTSPACE_PATTERN,
    Blackboard=BLACKBOARD_PATTERN,
    Canvas=CANVAS_PATTERN,
)


@dataclass(frozen=True)
class Origin:
    """The metadata in a file's or a directory's name. The defaults are for a name that has none."""

    site: str = ""
    id: str = ""  # on Blackboard, "TITLE_USERNAME"
    name: str = ""
    attempt_order: float = 0  # higher is newer
    feedback_path: str = ""  # where the site expects the feedback page in an uploaded zip
    is_late: bool | None = None
    submission_time: datetime | None = None
    file_name: str = ""  # the name that the student gave the file


class BlackboardUser(NamedTuple):
    username: str
    name: str


def parse_origin(
    site: str, file_name: str, *, is_directory: bool = False, is_group: bool = False
) -> Origin | None:
    """Parse the name of a file or a directory. Returns None if `site` does not generate such names."""
    match = re.fullmatch(
        CANVAS_GROUP_PATTERN if is_group and site == "Canvas" else NAME_PATTERNS[site], file_name
    )
    if not match:
        return None
    if site == "Canvas":
        return _parse_canvas_origin(match)
    if site == "Moodle":
        time = None
        separator = "/" if is_directory else ""
    elif site == "Brightspace":
        time = _parse_brightspace_time(match["time"])
        separator = "/" if is_directory else " - "
    else:
        time = _parse_blackboard_time(match["time"])
        separator = "_"
    return Origin(
        site=site,
        id=match["id"],
        name=match.groupdict().get("name") or "",
        attempt_order=(time.replace(tzinfo=None) - datetime.min).total_seconds() if time else 0,
        feedback_path=f"{match['stem']}{separator}feedback.html",
        submission_time=time,
        file_name=match["file"] or "",
    )


def find_student_origin(site: str, site_id: str, parts: list[str]) -> tuple[int, Origin]:
    """Return the index and the origin of the path component that names the student with `site_id`."""
    for index, part in enumerate(parts):
        for is_group in False, True:
            origin = parse_origin(site, part, is_group=is_group)
            if origin and origin.id == site_id:
                return index, origin
    raise ValueError(f"{'/'.join(parts)} is not a {site} file of the student {site_id}")


def find_canvas_group_files(file_names: set[str]) -> set[str]:
    """Return the names in which the first number ends a group's name, and is not the user id.

    The alternative is that the third number starts the student's own file name.
    """
    individual = {name: origin for name in file_names if (origin := parse_origin("Canvas", name))}
    ambiguous = {
        name: group
        for name, origin in individual.items()
        if (group := parse_origin("Canvas", name, is_group=True))
        and group.name == f"{origin.name}_{origin.id}"
        and group.id.isdecimal()
    }
    certain = [origin for name, origin in individual.items() if name not in ambiguous]
    attachment_ids = [origin.attempt_order for origin in certain if origin.attempt_order]
    id_counts = Counter(name for name, _ in {(origin.name, origin.id) for origin in individual.values()})
    name_counts = Counter(id_ for _, id_ in {(origin.name, origin.id) for origin in individual.values()})
    attachment_counts = Counter(origin.attempt_order for origin in ambiguous.values())
    group_files = set()
    for name, group in ambiguous.items():
        origin = individual[name]
        if any((other.name, other.id) == (origin.name, origin.id) for other in certain):
            continue
        if group.attempt_order and attachment_counts[group.attempt_order] > 1:  # attachment ids are unique
            continue
        if attachment_ids and group.attempt_order:  # one assignment's attachment ids are close together
            median_id = statistics.median(attachment_ids)
            is_group = abs(group.attempt_order - median_id) < abs(origin.attempt_order - median_id)
        else:
            is_shared = id_counts[origin.name] > 1 or name_counts[origin.id] > 1
            is_ascending = not 0 < group.attempt_order <= int(group.id)
            is_group = is_shared or (int(origin.id) <= MAX_GROUP_NUMBER and is_ascending)
        if is_group:
            group_files.add(name)
    return group_files


def _parse_canvas_origin(match: re.Match[str]) -> Origin | None:
    name = match["name"] or ""
    if name != name.lower() or not (name or match["id"].startswith("anon")):
        return None
    # In an upload, Canvas reads the first number between underscores as the user id.
    stem = re.sub(r"_(?=\d+$)", "", name) + match["stem"].removeprefix(name)
    return Origin(
        site="Canvas",
        id=match["id"],
        name=name,
        attempt_order=int(match["attachment"] or 0),
        # Canvas accepts feedback only under both a user id and one of that user's attachment ids.
        feedback_path=f"{stem}feedback.html" if match["attachment"] else "",
        is_late=bool(match["late"]),
        file_name=match["file"],
    )


def is_false_canvas_match(origins_by_path: dict[tuple[str, ...], Origin]) -> bool:
    """Whether names such as `ana_2027_1_final.ipynb` match CANVAS_PATTERN with numbers that are not ids."""
    # This filter drops the notebooks inside a student's own zip.
    paths = [path for path in origins_by_path if re.fullmatch(CANVAS_PATTERN, path[-1])]
    origins = [origins_by_path[path] for path in paths]
    ids = {origin.id for origin in origins}
    names = {origin.name for origin in origins}
    attachments = {(origin.id, origin.attempt_order) for origin in origins}
    file_names = {re.sub(CANVAS_RESUBMISSION_PATTERN, "", origin.file_name) for origin in origins}
    directories = {path[:-1] for path in paths}
    has_shared_ids = len(names) >= 2 * len(ids) > 0
    has_unrelated_files = len(ids) == 1 and len(file_names) > min(len(attachments), 2)
    # Canvas's zip is flat, although a directory may contain two extracted downloads.
    is_nested = len(directories) > max(2, len(origins) / 2)
    return has_shared_ids or has_unrelated_files or is_nested


def parse_blackboard_users(receipts: dict[str, str]) -> dict[str, BlackboardUser]:
    """Split each "TITLE_USERNAME" id, using its receipt's text. Both parts may contain underscores."""
    users = {}
    for origin_id, text in receipts.items():
        match = re.match(r"[^:\n]+: *(?P<name>.*) \((?P<username>\S+)\)\s*$", text, re.MULTILINE)
        if match and origin_id.endswith(f"_{match['username']}"):
            users[origin_id] = BlackboardUser(match["username"], match["name"])
    prefixes = [origin_id.removesuffix(user.username) for origin_id, user in users.items()] or list(receipts)
    title = _find_common_title(prefixes)
    return {
        origin_id: users.get(origin_id, BlackboardUser(origin_id.removeprefix(f"{title}_"), name=""))
        for origin_id in receipts
    }


def _find_common_title(texts: list[str]) -> str:
    """Return the longest prefix that is followed by an underscore in every text."""
    title = texts[0].rpartition("_")[0]
    while title and not all(text.startswith(f"{title}_") for text in texts):
        title = title.rpartition("_")[0]
    return title


def _parse_brightspace_time(text: str) -> datetime | None:
    """Parse a time such as `Jan 4, 2027 1159 PM`, where the file name omits the colon."""
    match = re.fullmatch(r"(.+)\s(\d{1,2})[_:.]?(\d\d)\s*([AP]M)?(?:\s*\(\d+\))?", text, re.IGNORECASE)
    if not match:
        return None
    date, hour, minute, meridiem = match.groups(default="")
    if not re.search(r"[A-Za-z]|^\d{4}", date):  # 04-01-2027 is ambiguous
        return None
    try:
        return parser.parse(f"{date} {hour}:{minute} {meridiem}")
    except ValueError, OverflowError:
        return None


def _parse_blackboard_time(text: str) -> datetime | None:
    try:
        return datetime.strptime(text, "%Y-%m-%d-%H-%M-%S")
    except ValueError:
        return None
