"""`--help` with a heading for each kind of flag."""

from typing import Any

from typer.core import TyperCommand

_GROUPS = {
    "Your text": "sender keep_secrets keep_languages forget allow layout",
    "Your words": "teach block unteach unblock dictionary backup",
    "Time and hardware": "time_budget go_on cpu_share threads max_memory device",
    "Judging the result": "gate valid max_general_loss scale",
    "What is trained": "preset from_adapter method targets rank head_rank alpha replay anchor",
    "The length of the run": "steps epochs batch context accumulate target_loss patience seed",
    "The optimiser": "optimiser lr warmup schedule beta1 beta2 epsilon half_state weight_decay l1 l2 clip",
}
_GROUP_OF = {name: heading for heading, names in _GROUPS.items() for name in names.split()}


class GroupedCommand(TyperCommand):
    """Typer groups flags only in its boxed help."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[tuple[str, str]]] = {name: [] for name in ("Arguments", "Options", *_GROUPS)}
        for parameter in self.get_params(ctx):
            record = parameter.get_help_record(ctx)
            if record:
                kind = "Arguments" if parameter.param_type_name == "argument" else "Options"
                sections[_GROUP_OF.get(parameter.name or "", kind)].append(record)
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)
