"""The families of models that keytune knows. A new one is a `Family`, and a place in `FAMILIES`."""

from keytune.errors import ModelError
from keytune.files.families.family import Family
from keytune.files.families.gemma import GEMMA_3
from keytune.files.families.llama import LLAMA, MISTRAL
from keytune.files.families.qwen import QWEN_2, QWEN_3

__all__ = ["FAMILIES", "LLAMA", "Family", "family_named", "family_on_hub"]

FAMILIES = LLAMA, MISTRAL, QWEN_2, QWEN_3, GEMMA_3


def family_named(name: str) -> Family:
    for family in FAMILIES:
        if family.name == name:
            return family
    raise _unknown(name)


def family_on_hub(model_type: str) -> Family:
    for family in FAMILIES:
        if family.hub_type == model_type:
            return family
    raise _unknown(model_type)


def _unknown(name: str) -> ModelError:
    known = ", ".join(family.title for family in FAMILIES)
    return ModelError(
        f"The architecture {name[:40]!r} is not supported. keytune tunes text models of {known}."
    )
