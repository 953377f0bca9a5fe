"""The bundled models in the terminal: their names, and the way from an older one to the new one."""

from pathlib import Path

from keytune import STARTER, InputError
from keytune.starter import STARTER_ID, STARTERS, id_of
from keytune.tuning.base_choice import choose_base
from keytune_service.cli import display

MODEL_HELP = f"A file, or a bundled model: {', '.join(STARTERS)} (the default)."
_TO_MOVE = "To move to the new starter, tune on all your messages again"
_SMALL = (
    "No --model was given, so this is the bundled starter, which is far smaller than "
    "FUTO Keyboard's own model. For your phone, export that one from the app and give it as --model."
)


def named_model(path: Path | None) -> Path | None:
    """A starter's id stands for its file, unless a file here has that name."""
    if path is None or str(path) not in STARTERS or path.is_file():
        return path
    return STARTERS[str(path)]


def base_to_tune(
    model: Path | None, continued: Path | None, from_adapter: Path | None, checkpoint: Path | None
) -> Path:
    """`continued` is the output, with `--continue`."""
    if model and model != STARTER:
        return model
    stopped = None if model else checkpoint  # a run that names its model leaves a stopped one behind
    base = choose_base(None, follows=continued, from_adapter=from_adapter, checkpoint=stopped)
    if base == STARTER:
        return base
    if continued:
        earlier, how = str(continued), "without --continue"
    elif from_adapter:
        earlier, how = str(from_adapter), "without --from-adapter"
    else:
        earlier, how = "the stopped run", f"with --model {STARTER_ID}"
    if model:
        raise InputError(f"{earlier} was made on {_name_of(base)}. {_TO_MOVE}, {how}.")
    display.say(display.err, f"keytune: this run stays on {_name_of(base)}, on which {earlier} was made.")
    display.say(display.err, f"{_TO_MOVE}, {how}.")
    return base


def show_starter_taken(earlier: Path, starter: Path) -> None:
    if starter != STARTER:
        display.say(display.err, f"keytune: {earlier} rests on {_name_of(starter)}. {_TO_MOVE}.")


def show_starter_is_small() -> None:
    display.say(display.out, _SMALL)


def _name_of(starter: Path) -> str:
    return f"an older starter ({id_of(starter)})"
