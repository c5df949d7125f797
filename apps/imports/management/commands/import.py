from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from apps.core import jsontext
from apps.core.commands import TurnlightCommand
from apps.core.errors import InvalidInput
from apps.imports.changes import delete_connection
from apps.imports.files import import_files
from apps.imports.held import reason_counts
from apps.imports.models import Source
from apps.imports.status import record_counts
from apps.projects.services import ensure_project
from apps.streams.models import State


class Command(TurnlightCommand):
    help = "Import exported traces or chat logs. The format is recognised, and a mapping proposed, from the content."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
        parser.add_argument("--mapping", type=Path, metavar="FILE", help="a mapping definition, as JSON")
        parser.add_argument("--project", metavar="NAME", help="created if need be; the first project by default")
        parser.add_argument("--date-order", choices=["day-first", "month-first"], help="for dates like 01/02/2026")
        parser.add_argument("--replace", action="store_true", help="replace turns that were imported before")

    def handle(self, *, files: list[Path], mapping: Path | None, project: str | None, **options: Any) -> None:
        try:
            source = import_files(
                ensure_project(project),
                files,
                name=jsontext.storable(files[0].name) + (f" and {len(files) - 1} more" if files[1:] else ""),
                definition=_read_mapping(mapping) if mapping else None,
                date_order=options["date_order"],
                overwrite=options["replace"],
                show_progress=True,
            )
        except InvalidInput as error:
            if error.code == "ambiguous_date":
                error.message += " Give --date-order day-first or --date-order month-first."
            raise
        counts = record_counts(source)
        self._report(source, counts)
        if counts["replayed"] and not (counts["imported"] or counts["held"] or counts["pending"] or options["replace"]):
            connection = source.stream.connection
            delete_connection(connection, revision=connection.revision, lifecycle_revision=source.revision)
            self.stdout.write(
                "The project already had all of these turns, so no source is kept. --replace maps them again."
            )

    def _report(self, source: Source, counts: dict[str, int]) -> None:
        write = self.stdout.write
        for upload in source.stream.uploads.all():
            write(f"{upload.name}: {upload.label}")
            for note in upload.notes:
                write(f"  {note}")
        for warning in source.mapping().warnings:
            write(f"Mapping: {warning}")
        parts = ", ".join(f"{counts[name]:,} {name}" for name in ("imported", "replayed", "held", "excluded"))
        write(f"{counts['read']:,} read: {parts}. {counts['messages']:,} messages added.")
        for state in (State.HELD, State.EXCLUDED):
            for code, records, reason in reason_counts(source, state):
                needs_action = state == State.HELD or not (counts["imported"] or counts["replayed"])
                advice = f" {reason.advice}" if needs_action else ""
                write(f"  {records:,} {state.name.lower()} ({code}): {reason.title.rstrip('.')}.{advice}")
        if counts["held"]:
            write(f"Held records are kept. To fix them, run `turnlight serve` and open Sources, then {source}.")


def _read_mapping(path: Path) -> dict[str, Any]:
    try:
        document = jsontext.decode(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeDecodeError, InvalidInput) as error:
        raise InvalidInput(f"The mapping {path} cannot be read. {error}") from None
    if not isinstance(document, dict):
        raise InvalidInput(f"The mapping {path} must be a JSON object.")
    return document.get("definition", document)
