"""Runs, models and suggestions, for a person at a terminal. No text is ever read as markup."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from keytune import Event, ModelInfo, Report, StatusEvent, StepEvent, Suggestion
from keytune.events import OnEvent

out = Console(markup=False, emoji=False, highlight=False)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def printable(text: str) -> str:
    """Without the control characters by which a model file could drive the terminal."""
    return "".join(c if c.isprintable() else "\N{REPLACEMENT CHARACTER}" for c in text)


def say(console: Console, message: str) -> None:
    console.print(printable(message), soft_wrap=True)


@contextmanager
def progress_bar() -> Iterator[OnEvent]:
    """A live bar on a terminal; anywhere else, a line for each tenth of the run."""
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[figures]}"),
    )
    with Progress(
        *columns, TimeRemainingColumn(), console=err, transient=True, disable=not err.is_terminal
    ) as bar:
        task = bar.add_task("reading", total=None, figures="")

        def show(event: Event) -> None:
            if isinstance(event, StatusEvent):
                bar.update(task, description=event.phase)
            elif isinstance(event, StepEvent):
                figures = f"loss {event.loss:.3f}  {event.tokens_per_s:,.0f} tokens/s"
                bar.update(task, completed=event.step, total=event.steps, figures=figures)
                if bar.disable and event.step * 10 // event.steps > (event.step - 1) * 10 // event.steps:
                    say(err, f"step {event.step}/{event.steps}  {figures}")

        yield show


def show_report(report: Report, output: Path, adapter: Path | None) -> None:
    say(
        out,
        f"Tuned on {report.examples:,} examples ({report.tokens:,} tokens): {report.steps:,} steps in "
        f"{report.seconds:.1f} s, training loss {report.first_loss:.2f} to {report.last_loss:.2f}.",
    )
    say(out, f"Wrote {output}" + (f" and {adapter}" if adapter else ""))
    if report.keyboard_problems:
        say(err, f"Do not import it into FUTO Keyboard: {'; '.join(report.keyboard_problems)}.")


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
    ]
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for label, value in rows:
        table.add_row(label, printable(value))
    out.print(table)


def show_suggestions(suggestions: Sequence[Suggestion]) -> None:
    for suggestion in suggestions:
        say(out, f"{suggestion.probability:6.1%}  {suggestion.word}")
