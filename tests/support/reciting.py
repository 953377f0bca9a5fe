"""A small chat model that PyTorch has taught some answers by heart."""

import torch

import keytune
from chats import chat_model, said
from keytune.model import open_model

TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": {"type": "object"}}}]
CALL = '<tool_call>\n{"name": "weather", "arguments": {"city": "Köln"}}\n</tool_call>'
ANSWERS = {
    "party": "Zoë 🎉 世界 one\u2028two ENDLESS END three",
    "colours": "\x1b[31mred\x07\x9b\r\n\tand\u202e blue 👩\u200d🔬",
    "weather": f"I will look. {CALL}",
}
"""The last question comes with the tools."""


def reciting_model(folder):
    base, model, tokenizer = chat_model(folder, initializer_range=0.02, max_position_embeddings=1024)
    rows = []
    with open_model(base) as opened:
        for question, answer in ANSWERS.items():
            chat = keytune.Conversation(said(question), tools=TOOLS if CALL in answer else None)
            prompt, tokens = opened.tokenizer.chat_prompt(chat), tokenizer.encode(f"{answer}<|end|>")
            rows.append((torch.tensor([prompt + tokens]), torch.tensor([[-100] * len(prompt) + tokens])))
    optimiser = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(120):
        sum(model(tokens, labels=labels).loss for tokens, labels in rows).backward()
        optimiser.step()
        optimiser.zero_grad()
    model.save_pretrained(folder / "hub")
    return keytune.pull(folder / "hub", output=folder / "reciting.gguf", output_type="f32")
