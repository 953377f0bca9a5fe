"""A chat with tools and reasoning, and chat templates that write those as each family's does."""

import json

WEATHER = {
    "name": "weather",
    "description": "The weather in a café's town",
    "parameters": {"type": "object", "properties": {"town": {"type": "string"}}},
}
TOOLS = [{"type": "function", "function": WEATHER}]


def call(town, id="abcdefgh1", spelled=json.dumps):
    """OpenAI's API spells the arguments as JSON, and transformers takes them as they are."""
    return {
        "id": id,
        "type": "function",
        "function": {"name": "weather", "arguments": spelled({"town": town})},
    }


def tool_chat(town="Tromsø", spelled=json.dumps):
    return [
        {"role": "system", "content": "be brief"},
        {"role": "user", "content": "is it cold"},
        {"role": "assistant", "content": None, "tool_calls": [call(town, spelled=spelled)]},
        {"role": "tool", "tool_call_id": "abcdefgh1", "content": '{"degrees": 3}'},
        {"role": "assistant", "content": "yes"},
    ]


TOOL_TEMPLATES = {
    # Tags around each call, results as the user's, and reasoning only since the last question.
    "qwen": """\
{% set last = namespace(question=0) %}
{% for m in messages %}{% if m.role == 'user' %}{% set last.question = loop.index %}{% endif %}{% endfor %}
{% if tools %}<|start|>tools
{{ tools | map('tojson') | join('\n') }}<|end|>
{% endif %}
{% for m in messages %}<|start|>{{ 'user' if m.role == 'tool' else m.role }}
{% if m.reasoning_content and loop.index > last.question %}<think>{{ m.reasoning_content }}</think>{% endif %}
{{ '<tool_response>' + m.content + '</tool_response>' if m.role == 'tool' else m.content or '' }}
{%- for c in m.tool_calls %}<tool_call>
{"name": "{{ c.function.name }}", "arguments": {{ c.function.arguments | tojson }}}
</tool_call>{% endfor %}<|end|>
{% endfor %}
{% if add_generation_prompt %}<|start|>assistant
{% endif %}""",
    # Indented tools, one call as bare JSON in place of any text, and a role for results.
    "llama": """\
{% if tools is not none %}{% for t in tools %}{{ t | tojson(indent=4) }}{% endfor %}{% endif %}
{% for m in messages %}<|start|>{{ 'ipython' if m.role == 'tool' else m.role }}
{% if 'tool_calls' in m %}
{% if m.tool_calls | length > 1 %}{{ raise_exception('One call at a time') }}{% endif %}
{% set f = m.tool_calls[0].function %}{"name": "{{ f.name }}", "parameters": {{ f.arguments | tojson }}}
{%- else %}{{ m.content }}{% endif %}<|end|>{% endfor %}
{% if add_generation_prompt %}<|start|>assistant
{% endif %}""",
    # The tools before the last question, a list of calls after a special token, and ids of nine characters.
    "mistral": """\
{% set question = messages | selectattr('role', 'eq', 'user') | list | last %}
{% for m in messages if m.role != 'system' %}
{% if m.role == 'user' %}{{ tools | tojson if tools and m == question }}<|start|>
{{- messages[0].content if loop.last and messages[0].role == 'system' }}{{ m.content }}<|pad|>
{%- elif m.tool_calls is defined %}[TOOL_CALLS][{% for c in m.tool_calls %}
{% if c.id | length != 9 %}{{ raise_exception('An id has nine characters') }}{% endif %}
{{ dict(c.function, id=c.id) | tojson }}{{ ', ' if not loop.last }}{% endfor %}]<|end|>
{%- elif m.role == 'tool' %}<|start|>{{ m.tool_call_id }}{{ m.content }}<|pad|>
{%- else %}{{ m.content }}<|end|>{% endif %}{% endfor %}""",
}
TOOL_TOKENS = {
    "qwen": {"<tool_call>": False, "</tool_call>": False, "<think>": False, "</think>": False},
    "mistral": {"[TOOL_CALLS]": True},
}
"""What each family adds to its vocabulary, and whether it declares that special."""
