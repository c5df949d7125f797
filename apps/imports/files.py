"""Imports files from start to finish in this process, as a source that then shows in the portal like any other."""

import os
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, BinaryIO

from tqdm import tqdm

from apps.connections.models import Kind
from apps.connections.services import create_connection
from apps.core.errors import InvalidInput
from apps.imports.changes import choose_traffic, delete_connection
from apps.imports.intake import upload_file
from apps.imports.lifecycle import begin
from apps.imports.locking import changing
from apps.imports.models import Source
from apps.imports.runner import run_source, with_work
from apps.mappings.language import expand_definition
from apps.mappings.services import initialize_mapping, save_mapping
from apps.projects.models import Project
from apps.streams.models import State
from apps.streams.sampling.services import request_sample
from apps.streams.uploads import BrokenOff


def import_files(
    project: Project,
    paths: Sequence[Path],
    *,
    name: str,
    definition: dict[str, Any] | None = None,
    date_order: str | None = None,
    overwrite: bool = False,
    show_progress: bool = False,
) -> Source:
    """Without a `definition`, one is proposed. If any file cannot be read to its end, nothing is imported.

    Turns that the project already has are left as they are, unless `overwrite` is set.
    """
    definition = None if definition is None else expand_definition(definition)
    connection = create_connection(project, name=name[:120], provider=Kind.FILE)
    source = choose_traffic(connection, revision=connection.revision, external_project_id=Kind.FILE.value, filters=[])
    stream = source.stream
    try:
        total = sum(_read(source, path, date_order, show_progress) for path in paths)
        if definition:
            mapping = save_mapping(stream, expected_revision=0, definition=definition)
        else:
            sample = request_sample(stream, revision=stream.revision)
            mapping = initialize_mapping(stream, expected_revision=0, sample=sample)
    except BaseException as error:
        delete_connection(stream.connection, revision=stream.connection.revision)
        if isinstance(error, BrokenOff):
            raise InvalidInput(f"{error.cause} Nothing was imported.", code=error.code) from None
        raise

    # There is no validation step: a mapping that fits nothing leaves every record held, each with its reason.
    with changing(source) as source:
        begin(source, mapping_revision=mapping.revision)
        source.overwrites = overwrite
    _map_all(source, total, show_progress)
    source.refresh_from_db()
    return source


def _read(source: Source, path: Path, date_order: str | None, show_progress: bool) -> int:
    with _open(path) as file, _bar(path.name, os.fstat(file.fileno()).st_size, "B", show_progress) as bar:
        upload = upload_file(
            source, file, name=path.name, date_order=date_order, on_batch=lambda: bar.update(file.tell() - bar.n)
        )
    return upload.new_records


def _open(path: Path) -> BinaryIO:
    if not (path.is_file() or path.is_fifo()):
        raise InvalidInput(f"{path} is not a file." if path.exists() else f"There is no file {path}.")
    try:
        if path.is_file():
            return path.open("rb")
        # The readers go over a file more than once, which a pipe does not allow.
        copy = TemporaryFile()  # noqa: SIM115
        with path.open("rb") as pipe:
            shutil.copyfileobj(pipe, copy)
        copy.seek(0)
        return copy
    except OSError as error:
        raise InvalidInput(f"{path} cannot be read: {error.strerror}.") from None


def _map_all(source: Source, total: int, show_progress: bool) -> None:
    waiting = source.stream.records.filter(state=State.NEW).order_by("id").values_list("id", flat=True)
    first = waiting.first() or 0
    with _bar("Importing", total, " records", show_progress) as bar:

        def advance() -> None:
            # Ids are nearly consecutive, and cheaper to ask for than a count.
            bar.update(min(total, (waiting.first() or first + total) - first) - bar.n)

        while with_work().filter(pk=source.pk).exists():
            if not run_source(source.pk, on_step=advance):
                # A running server has taken the work.
                time.sleep(0.2)
                advance()


def _bar(label: str, total: int, unit: str, shown: bool) -> tqdm[Any]:
    return tqdm(desc=label, total=total, unit=unit, unit_scale=True, leave=False, disable=None if shown else True)
