"""The whole of pretraining: text files in, a keyboard model out."""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from threading import Event as Flag
from typing import Any

from keytune.errors import InputError
from keytune.events import DoneEvent, OnEvent, Report, failure_reported, ignore
from keytune.export.report import report_on
from keytune.files.destination import claimed, destination, require_room, same_file
from keytune.files.draft import scratch_folder
from keytune.files.keyboard import language_codes
from keytune.model import StrPath
from keytune.pretraining.block_list import BlockList
from keytune.pretraining.corpus import Corpus
from keytune.pretraining.run import PretrainJob, run
from keytune.pretraining.start import ExistingModel, NewModel, Start
from keytune.pretraining.work_dir import CorpusSpec, WorkDir
from keytune.settings import Settings, settings_from
from keytune.training.checkpoint import require_checkpoint
from keytune.training.clock import Clock, OutOfTime
from keytune.training.setup import gpu_for

DEFAULT_SIZE = "starter"


def pretrain(
    files: StrPath | Iterable[StrPath],
    *,
    output: StrPath,
    language: str | Iterable[str] = (),
    size: str = DEFAULT_SIZE,
    vocabulary: int | None = None,
    model: StrPath | None = None,
    field: str | None = None,
    block: Iterable[str] = (),
    settings: Settings | Mapping[str, Any] | None = None,
    on_event: OnEvent | None = None,
    cancel: Flag | None = None,
    keep_secrets: bool = False,
    checkpoint: StrPath | None = None,
    spent_s: float = 0.0,
    force: bool = False,
) -> Report:
    """Make a keyboard model from a corpus, and write it if the report is `accepted`.

    Args:
        files: text, JSON Lines or Parquet of any size, best with a sentence or a message on each line.
        language: its code, such as `de`, or a list of them. The first gives the usual `layout`.
        size: `tiny`, `starter`, `medium` or `official`.
        vocabulary: the most tokens, in place of the size's own.
        model: one to go on from. It gives the size, the tokenizer and, by default, the languages.
        field: the field or column that holds the text, if it has none of the usual names.
        block: words and phrases. The lines that hold one are left out.
        checkpoint: as for `Trainer`. Three files beside it, one of them a copy of the text, go when it does.
        force: replace a file that is at `output`.

    The other arguments are those of `Trainer`.
    """
    emit = on_event or ignore
    output = Path(output)
    with failure_reported(emit), ExitStack() as stack:
        given = settings_from(settings)
        start = _start(model, size, vocabulary, output)
        corpus = Corpus(_paths(files), _languages(language, start), field, BlockList(block), keep_secrets)
        recipe = start.recipe(given)
        gpu_for(recipe)  # to refuse a mistyped name before the text is read
        stack.enter_context(destination(output, force, corpus.files))
        if checkpoint is None:
            checkpoint = stack.enter_context(scratch_folder(beside=output)) / "checkpoint"
        if same_file(Path(checkpoint), output):
            raise InputError("The checkpoint needs a path of its own.")
        stack.enter_context(claimed(Path(checkpoint)))
        require_room(Path(checkpoint), 0)
        require_checkpoint(Path(checkpoint), force=False)
        spec = CorpusSpec(corpus, start, recipe.seed, recipe.time_budget)
        clock = Clock(cancel, recipe.time_budget, recipe.cpu_share, spent_s, recipe.threads)
        work_dir = WorkDir(Path(checkpoint))
        try:
            report = run(PretrainJob(spec, given, recipe, output, work_dir, clock, emit))
        except OutOfTime:
            report = report_on(None, reason=clock.complaint, seconds=clock.seconds, cut_short=True)
        except InputError:
            if not work_dir.checkpoint.exists():  # or a mistyped option would cost the training so far
                work_dir.clear()
            raise
    emit(DoneEvent.of_report(report))
    work_dir.clear()
    return report


def _start(model: StrPath | None, size: str, vocabulary: int | None, output: Path) -> Start:
    if model is None:
        return NewModel.of(size, vocabulary)
    if size != DEFAULT_SIZE or vocabulary is not None:
        raise InputError("A model that goes on keeps its size and its vocabulary. Leave those out.")
    if same_file(Path(model), output):
        raise InputError(f"{output} is the model to go on from, your only way back. Choose another name.")
    return ExistingModel.at(Path(model))


def _languages(given: str | Iterable[str], start: Start) -> tuple[str, ...]:
    codes = [given] if isinstance(given, str) else list(given)
    return start.languages if not codes and isinstance(start, ExistingModel) else language_codes(codes)


def _paths(files: StrPath | Iterable[StrPath]) -> list[Path]:
    paths = [*map(Path, [files] if isinstance(files, str | os.PathLike) else files)]
    for path in paths:
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises where it may not look)
            raise InputError(f"Cannot read {path}: there is no such file. A pipe or a folder will not do.")
    return paths
