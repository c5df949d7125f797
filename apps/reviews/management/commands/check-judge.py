import sys
import time
from argparse import ArgumentParser
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management import CommandError

from apps.core.commands import TurnlightCommand
from apps.evaluation.judges.asking import Bench
from apps.projects.services import ensure_project, find_project
from apps.reviews.checking.cases import read_cases
from apps.reviews.checking.report import outcome, report
from apps.reviews.checking.running import Result, judge_cases

MOST_CALLS = 100
LONGEST_TIMEOUT = 86_400


class Command(TurnlightCommand):
    help = "Score the project's judge on a JSON Lines file of labelled sessions or pairs. No verdict is stored."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, metavar="FILE")
        parser.add_argument("--project", metavar="NAME", help="whose model and rubric to use; by default the oldest")
        parser.add_argument("--concurrency", type=int, metavar="N", help="calls at once; by default the project's")
        parser.add_argument("--timeout", type=int, metavar="SECONDS", help="for each call; by default the project's")

    def handle(
        self, *args: Any, file: Path, project: str | None, concurrency: int | None, timeout: int | None, **options: Any
    ) -> None:
        for name, value, most in (("concurrency", concurrency, MOST_CALLS), ("timeout", timeout, LONGEST_TIMEOUT)):
            if value is not None and not 1 <= value <= most:
                raise CommandError(f"--{name} must be from 1 to {most}.")
        cases = read_cases(file)
        if not (bench := Bench.of((find_project(project) if project else ensure_project()).pk)):
            raise CommandError(
                "The project has no model. Choose one on its Judge page, or set TURNLIGHT_JUDGE_URL and "
                "TURNLIGHT_JUDGE_MODEL."
            )
        bench = Bench(replace(bench.model, timeout=timeout or bench.model.timeout), bench.settings)
        results: list[Result] = []
        began = time.monotonic()
        with suppress(KeyboardInterrupt):
            for result in judge_cases(bench, cases, concurrency=concurrency or bench.settings.concurrency_limit):
                results.append(result)
                progress = f"{len(results)}/{len(cases)} after {time.monotonic() - began:.0f} s"
                sys.stderr.write(f"{progress}  {result.case.id}: {outcome(result)}\n")
        lines = report(results, cases=len(cases), model=bench.model, seconds=time.monotonic() - began)
        self.stdout.write("\n".join(lines))
        if causes := [result.error.message for result in results if result.error and result.ends_the_run]:
            raise CommandError(f"Stopped early. {causes[0]}")
        if len(results) < len(cases):
            raise CommandError(f"Interrupted after {len(results)} of {len(cases)}.")
        if all(result.error for result in results):
            raise CommandError("The judge gave no usable answer.")
