"""The whole of pretraining: text files in, a keyboard model out."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from threading import Event as Flag
from typing import Any

from keytune.errors import InputError
from keytune.evaluation.compatibility import MIN_TOKENS
from keytune.events import DoneEvent, OnEvent, Report, failure_reported, ignore
from keytune.export.report import report_on
from keytune.files.destination import Kind, check_destination, same_file
from keytune.files.draft import scratch_folder
from keytune.files.keyboard import language_of
from keytune.model import StrPath
from keytune.pretraining.blank import SIZES
from keytune.pretraining.recipe import pretraining_recipe
from keytune.pretraining.run import PretrainJob, run
from keytune.pretraining.work_dir import CorpusSpec, WorkDir
from keytune.settings import Settings, settings_from
from keytune.training.clock import Clock, OutOfTime
from keytune.training.setup import gpu_for

MAX_VOCABULARY = 65_536


def pretrain(
    files: StrPath | Iterable[StrPath],
    *,
    output: StrPath,
    language: str,
    size: str = "starter",
    vocabulary: int | None = None,
    settings: Settings | Mapping[str, Any] | None = None,
    on_event: OnEvent | None = None,
    cancel: Flag | None = None,
    keep_secrets: bool = False,
    checkpoint: StrPath | None = None,
    spent_s: float = 0.0,
) -> Report:
    """Make a keyboard model from plain text, and write it if the report is `accepted`.

    Args:
        files: text of any size, best with a sentence or a message on each line.
        language: its code, such as `de`. It also gives the usual `layout`.
        size: `tiny`, `starter`, `medium` or `official`.
        vocabulary: the most tokens, in place of the size's own.
        checkpoint: as for `Trainer`. Three files beside it, one of them a copy of the text, go when it does.

    The other arguments are those of `Trainer`.
    """
    emit = on_event or ignore
    output = Path(output)
    with failure_reported(emit), ExitStack() as stack:
        given = settings_from(settings)
        paths = [*map(Path, [files] if isinstance(files, str | os.PathLike) else files)]
        _check(paths, language, size, vocabulary)
        recipe = pretraining_recipe(given, SIZES[size])
        gpu_for(recipe)  # to refuse a mistyped name before the text is read
        check_destination(output, 0)
        if checkpoint is None:
            checkpoint = stack.enter_context(scratch_folder(beside=output)) / "checkpoint"
        if same_file(Path(checkpoint), output):
            raise InputError("The checkpoint needs a path of its own.")
        check_destination(Path(checkpoint), 0, Kind.CHECKPOINT)
        tokens = vocabulary or SIZES[size].vocabulary
        corpus = CorpusSpec(
            paths, language_of(language), size, tokens, keep_secrets, recipe.seed, recipe.time_budget
        )
        clock = Clock(cancel, recipe.time_budget, recipe.cpu_share, spent_s)
        work_dir = WorkDir(Path(checkpoint))
        try:
            report = run(PretrainJob(corpus, given, recipe, output, work_dir, clock, emit))
        except OutOfTime:
            report = report_on(None, reason=clock.complaint, seconds=clock.seconds, cut_short=True)
        except InputError:
            if not work_dir.checkpoint.exists():  # or a mistyped option would cost the training so far
                work_dir.clear()
            raise
    emit(DoneEvent.of_report(report))
    work_dir.clear()
    return report


def _check(paths: list[Path], language: str, size: str, vocabulary: int | None) -> None:
    if not re.fullmatch("[a-z]{2,3}", language_of(language)):
        raise InputError("language: give its code of two or three letters, such as de.")
    if size not in SIZES:
        raise InputError(f"size: choose one of {', '.join(SIZES)}.")
    if vocabulary is not None and not MIN_TOKENS <= vocabulary <= MAX_VOCABULARY:
        raise InputError(f"vocabulary: it must be from {MIN_TOKENS} to {MAX_VOCABULARY:,}.")
    for path in paths:
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises where it may not look)
            raise InputError(f"Cannot read {path}: there is no such file. A pipe or a folder will not do.")
