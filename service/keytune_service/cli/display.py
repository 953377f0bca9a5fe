"""Runs, models and suggestions, for a person at a terminal. No text is ever read as markup."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table

from keytune import (
    AnswerSample,
    Change,
    DeviceCheck,
    DeviceInfo,
    Evaluation,
    Metric,
    ModelInfo,
    Record,
    Report,
    Suggested,
    Suggestion,
    Suggestions,
    Trainer,
)
from keytune.export.compatibility import NOT_A_KEYBOARDS
from keytune.pretraining.block_list import BLOCKED

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)

_LABELS = {
    Metric.EXACT: "answers that match",
    Metric.CHRF: "partial score (chrF)",
    Metric.VALID_JSON: "valid JSON",
    Metric.PREFERRED: "chosen preferred",
    Metric.BAR_KEYSTROKES_SAVED: "keystrokes saved (bar)",
    Metric.KEYSTROKES_SAVED: "keystrokes saved (model)",
    Metric.NO_MODEL_KEYSTROKES_SAVED: "keystrokes with no model",
    Metric.AUTOCORRECT: "typos repaired",
    Metric.REPLACED: "good words replaced",
    Metric.TOP3: "next word, top 3",
    Metric.TOP1: "next word, top 1",
    Metric.LOSS: "loss",
    Metric.DICTIONARY_KEYSTROKES_SAVED: "dictionary: keystrokes",
    Metric.DICTIONARY_AUTOCORRECT: "dictionary: repaired",
    Metric.GENERAL_AUTOCORRECT: "general: repaired",
    Metric.GENERAL_REPLACED: "general: replaced",
    Metric.GENERAL_KEPT: "general answers kept",
    Metric.GENERAL_LOSS: "general loss",
}
_MOST_PASSED_OVER = 20
_SHOWN_CHARACTERS = 200  # of a prompt or an answer


def printable(text: str) -> str:
    """Without the control characters by which a model file could drive the terminal."""
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def say(console: Console, message: str) -> None:
    console.print(printable(message), soft_wrap=True)


def show_report(report: Report, trainer: Trainer, output: Path, adapter: Path | None) -> None:
    words = f", {report.new_words} new words" if report.new_words else ""
    part = (
        f"{report.examples_learned:,} of " if report.examples_learned not in (None, report.examples) else ""
    )
    _show_training(report, f"Tuned on {part}{report.examples:,} examples ({report.tokens:,} tokens{words})")
    if report.figures:
        _show_figures(f"{report.held_out:,} held out" if report.held_out else "", report.figures)
    if out.is_terminal:  # they are the person's text, and a pipe may lead to a log
        _show_words(trainer)
        _show_answers(trainer.answers)
    _show_verdict(report, f"{output} and {adapter}" if adapter else str(output))
    if report.accepted and report.cut_short:
        say(out, "The time budget cut it short. To go on from here, run it again with --continue.")


def _show_words(trainer: Trainer) -> None:
    passed_over = list(trainer.passed_over.items())
    if trainer.new_words:
        say(out, f"New words: {', '.join(trainer.new_words)}.")
    if trainer.still_offered:
        say(
            out, f"Without the Word Blacklist, the model may still offer: {', '.join(trainer.still_offered)}."
        )
    for word, reason in passed_over[:_MOST_PASSED_OVER]:
        say(out, f"{word} was not learned: {reason}.")
    if rest := [word for word, _ in passed_over[_MOST_PASSED_OVER:]]:
        say(out, f"Not learned either: {', '.join(rest)}.")


def _show_answers(answers: Sequence[AnswerSample]) -> None:
    if not answers:
        return
    columns = ["prompt", "wanted", *["before"] * (answers[0].before is not None), "after"]
    table = Table(box=box.HORIZONTALS, show_lines=True)
    table.add_column()
    for name in columns:
        table.add_column(name, overflow="fold")
    for answer in answers:
        table.add_row(
            "right" if answer.matches else "wrong", *(_shortened(getattr(answer, name)) for name in columns)
        )
    out.print(table)


def _shortened(text: str) -> str:
    """Both ends stay, since a prompt's question is often its last line."""
    half = _SHOWN_CHARACTERS // 2
    text = text if len(text) <= _SHOWN_CHARACTERS else f"{text[:half]} … {text[-half:]}"
    return "\n".join(map(printable, text.expandtabs(4).splitlines()))


def show_new_model(report: Report, output: Path) -> None:
    _show_training(report, f"Trained on {report.examples:,} lines (about {report.tokens:,} tokens)")
    if report.against:
        _show_figures(f"{report.held_out:,} held out", report.figures)
    elif report.figures:
        say(out, f"On {report.held_out:,} held-out lines: {in_a_line(report.figures)}.")
    _show_verdict(report, str(output))
    if report.accepted and report.cut_short:
        say(out, "The time budget cut it short. A longer one gives a better model.")


def in_a_line(figures: Mapping[Metric, Change]) -> str:
    return "; ".join(
        f"{_LABELS[metric]} {_value(metric, change.after)}" for metric, change in figures.items()
    )


def _show_training(report: Report, what: str) -> None:
    private = ", ".join(f"{kind} {count:,}" for kind, count in report.left_out.items() if kind != BLOCKED)
    if private:
        say(out, f"Left out as private: {private}.")
    if BLOCKED in report.left_out:
        say(out, f"Lines left out for a blocked word: {report.left_out[BLOCKED]:,}.")
    if report.steps:
        losses = f"training loss {report.first_loss:.2f} to {report.last_loss:.2f}"
        where = "" if report.device.startswith("CPU") else f" on {report.device}"
        say(out, f"{what}: {report.steps:,} steps in {report.seconds:.1f} s{where}, {losses}.")
    if report.stopped:
        say(
            out,
            f"It stopped early, {'on a plateau' if report.stopped == 'plateau' else 'at the target loss'}.",
        )


def _show_verdict(report: Report, files: str) -> None:
    say(out, f"{'Accepted' if report.accepted else 'Rejected'}. {report.reason}")
    say(out, f"Wrote {files}" if report.accepted else "Nothing was written.")
    for note in report.notes:
        say(out, note)
    if report.keyboard_problems and report.keyboard_problems != [NOT_A_KEYBOARDS]:  # a note has said that
        say(err, f"Do not import it into FUTO Keyboard: {'; '.join(report.keyboard_problems)}.")


def show_evaluation(result: Evaluation) -> None:
    for note in result.notes:
        say(err, note)
    if result.figures:
        say(out, f"Compared with {result.against}:")
        _show_figures(f"{result.examples:,} examples", result.figures)
    else:
        _show_values(result.model_dump())
    if out.is_terminal:
        _show_answers(result.answers)
    if result.suggester:
        say(out, "\nWith keytune's own suggestions (`keytune suggest`):")
        _show_values(result.suggester.model_dump(), _LABELS | {Metric.KEYSTROKES_SAVED: "keystrokes saved"})


def _show_values(values: Mapping[str, float | None], labels: Mapping[Metric, str] = _LABELS) -> None:
    for metric, label in labels.items():
        if (value := values.get(metric)) is not None:
            say(out, f"{label:<25}{_value(metric, value):>7}")


def _show_figures(title: str, figures: Mapping[Metric, Change]) -> None:
    table = Table(title, box=None)
    for heading in ("before", "after", "change", "95 % interval"):
        table.add_column(heading, justify="right")
    for metric, change in figures.items():
        if metric == Metric.NO_MODEL_KEYSTROKES_SAVED:  # no model can change it
            table.add_row(_LABELS[metric], _value(metric, change.before))
            continue
        per, unit = (100 / change.before, "%") if metric.endswith("loss") else (100, "points")
        table.add_row(
            _LABELS[metric],
            _value(metric, change.before),
            _value(metric, change.after),
            f"{(change.after - change.before) * per:+.1f} {unit}",
            f"{change.low * per:+.1f} to {change.high * per:+.1f}",
        )
    out.print(table)


def _value(metric: Metric, value: float) -> str:
    return f"{value:.3f}" if metric.endswith("loss") else f"{value:.1%}"


def show_model(info: ModelInfo) -> None:
    problems = "; ".join(info.keyboard_problems)
    rows = [
        ("name", info.name),
        ("file", f"GGUF version {info.gguf_version}, {info.bytes:,} bytes, {info.parameters:,} parameters"),
        ("tensors", ", ".join(f"{count} {kind}" for kind, count in info.tensor_types.items())),
        ("shape", f"{info.layers} layers, width {info.width}, feed-forward {info.feed_forward}"),
        ("attention", f"{info.heads} heads, {info.kv_heads} key-value heads, context {info.context:,}"),
        ("vocabulary", f"{info.vocabulary:,}, {'tied' if info.tied_output else 'separate'} output"),
        ("languages", " ".join(info.languages)),
        ("features", " ".join(info.features)),
        ("keyboard", f"will not work: {problems}" if problems else "no known problem"),
        ("times tuned", str(info.finetuning_count)),
        *(("" if number else "history", line) for number, line in enumerate(info.history)),
        *(_record_rows(info.run) if info.run else ()),
    ]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for label, value in rows:
        table.add_row(label, printable(value))
    out.print(table)


def _record_rows(run: Record) -> Iterator[tuple[str, str]]:
    loss = f", final loss {run.final_loss:.3f}" if run.final_loss is not None else ""
    speed = f", {run.tokens_per_s:,.0f} tokens/s" if run.tokens_per_s else ""
    yield "last run", f"{run.job}: {run.steps:,} steps in {run.seconds:.1f} s{loss}{speed}, on {run.device}"
    yield "verdict", f"{run.verdict}. {run.reason}"
    if run.figures:
        yield "figures", in_a_line(run.figures)
    yield "settings", " ".join(f"{name}={_setting(value)}" for name, value in run.settings.items())


def _setting(value: object) -> str:
    if isinstance(value, list):
        return ",".join(value)
    return f"{value:g}" if isinstance(value, float) else str(value)


def show_converted(path: Path) -> None:
    say(out, f"Wrote {path}")
    if err.is_terminal:
        say(err, f"To tune it: keytune tune FILE --model {shlex.quote(str(path))} -o tuned.gguf")


def show_devices(devices: Sequence[DeviceInfo]) -> None:
    for device in devices:
        say(out, f"{device.name:9}{device.kind:11}{device.description}{'  (auto)' * device.auto}")
        check = device.check
        if check:
            say(out, f"{'':9}{'passed' if check.passed else 'FAILED':11}{check.problem or _proof(check)}")


def _proof(check: DeviceCheck) -> str:
    return f"loss {check.first_loss:.2f} to {check.last_loss:.2f}, within {check.difference:.1%} of the CPU's"


def show_qr(modules: Iterable[Iterable[int]]) -> None:
    """Two rows to a line, and dark on light whatever the terminal's colours."""
    rows = [list(row) for row in modules]
    for upper, lower in zip(rows[::2], [*rows[1::2], [0] * len(rows)], strict=False):
        line = "".join(" ▀▄█"[top + 2 * bottom] for top, bottom in zip(upper, lower, strict=True))
        out.print(line, style="#000000 on #ffffff", soft_wrap=True)


def show_suggestions(suggestions: Sequence[Suggestion]) -> None:
    _show_probabilities(suggestions)
    if any(suggestion.autocorrects for suggestion in suggestions):
        say(err, "The space bar would put the first in place of what was typed.")


def show_suggestion_bar(answer: Suggestions) -> None:
    _show_probabilities(answer.suggestions)
    if answer.autocorrect:
        replaced = "the last word and the typed letters" if answer.joins else "what was typed"
        say(err, f'The space bar would put "{answer.autocorrect}" in place of {replaced}.')


def _show_probabilities(suggestions: Iterable[Suggestion | Suggested]) -> None:
    for suggestion in suggestions:
        say(out, f"{suggestion.probability:6.1%}  {suggestion.word}")
