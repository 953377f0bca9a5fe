"""Chat templates in the manner of each family's, made-up chats, and small models that have a template."""

import itertools
import json
import random

import transformers

import keytune
from foreign_models import hub_llama

TEMPLATES = {
    # A system message of its own where there is none, as SmolLM2 and Qwen 2.5 have.
    "chatml": """\
{% if messages[0].role != 'system' %}<|start|>system
be brief<|end|>
{% endif %}
{% for m in messages %}<|start|>{{ m.role }}
{{ m.content }}<|end|>
{% endfor %}
{% if add_generation_prompt %}<|start|>assistant
{% endif %}""",
    # Only the last answer has a block for reasoning, as in Qwen 3.
    "reasoning": """\
{% for m in messages %}<|start|>{{ m.role }}
{% if m.role == 'assistant' and loop.last %}<tool>
{% endif %}{{ m.content }}<|end|>
{% endfor %}
{% if add_generation_prompt %}<|start|>assistant
{% endif %}""",
    # BOS, trimmed turns that must alternate, and an end that is not EOS, as in Gemma.
    "strict": """\
{{ bos_token }}{% for m in messages %}
{% if (m.role == 'user') != (loop.index0 % 2 == 0) %}{{ raise_exception('Roles must alternate') }}{% endif %}
{{ 'model' if m.role == 'assistant' else m.role }}:
{% generation %}{{ m.content | trim }}<|pad|>{% endgeneration %}
{% endfor %}
{% if add_generation_prompt %}model:
{% endif %}""",
}
# Settings under which `made_up_chats` are learned and accepted, and under which a run is rejected.
JUDGED = {"steps": 40, "lr": 0.01, "replay": 0, "threads": 1}
TOO_SLOW = JUDGED | {"steps": 1, "lr": 1e-12}
_THINGS = ["gym", "train", "bus", "dog", "cake", "keys", "garden", "shop", "film", "lunch", "coffee", "phone"]
_WHEN = ["today", "tomorrow", "tonight", "later", "soon", "now"]


def chat_model(folder, template="chatml", output_type="f32", **options):
    """Its GGUF, and transformers' model and tokenizer."""
    model = hub_llama(folder / "hub", **{"initializer_range": 0.1} | options)
    settings = {"bos_token": "<|start|>", "eos_token": "<|end|>"}
    if template:
        settings["chat_template"] = TEMPLATES.get(template, template)
    (folder / "hub/tokenizer_config.json").write_text(json.dumps(settings))
    path = keytune.pull(folder / "hub", output=folder / "base.gguf", output_type=output_type)
    file = str(folder / "hub/tokenizer.json")
    return path, model, transformers.PreTrainedTokenizerFast(tokenizer_file=file, **settings)


def said(*texts):
    """By the user and the assistant in turn."""
    roles = itertools.cycle(("user", "assistant"))
    return [{"role": role, "content": text} for role, text in zip(roles, texts, strict=False)]


def made_up_chats(count):
    """All different, and every answer is the same two lines."""
    questions = [f"is the {a} or the {b} {when}" for a in _THINGS for b in _THINGS for when in _WHEN]
    return [{"messages": said(q, "yes\nsee you")} for q in random.Random(0).sample(questions, count)]


def write_lines(path, records):
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records), encoding="utf-8")
    return path
