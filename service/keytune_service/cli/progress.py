"""A run's events, shown as they come."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

import typer
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from keytune import EvalEvent, Event, NoticeEvent, Phase, StatusEvent, StepEvent
from keytune.events import OnEvent
from keytune_service.cli.display import err, in_a_line, say


@contextmanager
def following(as_json: bool, verbose: bool, *, figures: bool = False) -> Iterator[OnEvent]:
    """A live bar on a terminal. Anywhere else it shows only notices, unless `verbose`."""
    columns = (
        TextColumn("{task.description}"),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[now]}"),
    )
    hidden = as_json or not err.is_terminal
    with Progress(*columns, TimeRemainingColumn(), console=err, transient=True, disable=hidden) as bar:
        task = bar.add_task("reading", total=None, now="")

        def show(event: Event) -> None:
            if verbose and isinstance(event, StepEvent):
                say(err, _in_full(event))
            if as_json:
                typer.echo(json.dumps(event.model_dump(mode="json")))
            elif isinstance(event, StatusEvent) and event.share is not None:
                bar.update(task, description=f"{event.phase} {event.share:.0%}")
            elif isinstance(event, StatusEvent):
                bar.update(task, description=event.phase)
                if event.phase == Phase.RESUMING:
                    say(err, "Going on from where this run was stopped.")
            elif isinstance(event, StepEvent):
                now = f"loss {event.loss:.3f}  {event.tokens_per_s:,.0f} tokens/s"
                bar.update(task, completed=event.step, total=event.steps, now=now)
            elif isinstance(event, NoticeEvent):
                say(err, event.message)
            elif isinstance(event, EvalEvent) and figures and (verbose or not hidden):
                say(err, f"held out, after step {event.step}: {in_a_line(event.figures)}")

        yield show


def _in_full(step: StepEvent) -> str:
    penalties = "".join(
        f"  {name} {loss:.4g}" for name, loss in (("L1", step.l1_loss), ("L2", step.l2_loss)) if loss
    )
    return (
        f"step {step.step}/{step.steps}  loss {step.loss:.4f}  mean {step.mean_loss:.4f}{penalties}  "
        f"gradient {step.grad_norm:.3f}  rate {step.lr:.2e}  {step.step_ms:.0f} ms  "
        f"{step.tokens_per_s:,.0f} tokens/s"
    )
