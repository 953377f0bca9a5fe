"""A chat model is tuned for a task by keytune and by plain PEFT, and both are asked the same questions.

A task is a folder with train.jsonl and the file to ask, or the made-up orders. keytune's time is that of its
whole job, judging included. PEFT's is that of its steps alone.
"""

import argparse
import json
import random
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import keytune

Pair = dict[str, str]
Answerer = Callable[[str], str]
MAX_TOKENS = 80
GENERAL = [
    "What is the capital of Spain?",
    "Who wrote Hamlet?",
    "How many days are in a year?",
    "What is the smallest country in Europe?",
    "Name a mammal that lays eggs.",
    "How do I make a cup of tea?",
]
ORDERED = """trombone violin kettle ladder hammer pillow blanket mirror
bucket candle helmet wallet carpet scarf spoon lamp"""
NEVER_ORDERED = "trumpet cello toaster shovel wrench curtain towel basket jacket clock fork stool"
WORDINGS = [
    "Please send {count} of the {item} to {town}.",
    "I'd like the {item}, {count} of them. I live in {town}.",
    "Order for {town}: {item}, quantity {count}",
    "can you get me the {item} x{count}, delivery to {town}",
]
TOWNS = "Leeds Derby Bath York Dover Perth Truro Ely"


def orders(items: str, count: int) -> list[Pair]:
    rng = random.Random(count)
    pairs = {}
    while len(pairs) < count:
        order = {
            "item": rng.choice(items.split()),
            "count": rng.randint(2, 9),
            "town": rng.choice(TOWNS.split()),
        }
        pairs[rng.choice(WORDINGS).format(**order)] = "ITEM={item} COUNT={count} TOWN={town}".format(**order)
    return [{"prompt": prompt, "completion": completion} for prompt, completion in pairs.items()]


def read(path: Path, last: int) -> list[Pair]:
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()][-last:]


def report(who: str, seconds: float, answer: Answerer, asked: list[Pair]) -> None:
    right = sum(answer(pair["prompt"]).strip().lower() == pair["completion"].lower() for pair in asked)
    general = [answer(question) for question in GENERAL]
    start = asked[0]["completion"][:5].lower()
    taken_over = sum(each.strip().lower().startswith(start) for each in general)
    print(
        f"{who}: {right} of {len(asked)} right, in {seconds:.0f} CPU seconds. "
        f"{taken_over} of {len(GENERAL)} general questions get the task's answer.",
        flush=True,
    )


def by_keytune(model: Path, train: list[Pair], asked: list[Pair], settings: dict, folder: Path) -> None:
    start = time.process_time()
    result = keytune.tune(train, model=model, output=folder / "tuned.gguf", settings=settings)
    seconds = time.process_time() - start
    print(f"{result.steps} steps. {result.reason}")
    if result.accepted:
        with keytune.Generator(folder / "tuned.gguf") as generator:

            def answer(prompt: str) -> str:
                return generator.generate([{"role": "user", "content": prompt}], max_tokens=MAX_TOKENS).text

            report("keytune", seconds, answer, asked)


def by_peft(name: str, train: list[Pair], asked: list[Pair], bfloat16: bool) -> None:
    """Rank 16, alpha 32, a rate of 5e-4 that falls linearly, two epochs and batches of two."""
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForSeq2Seq

    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(name)
    base = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    model = get_peft_model(base, LoraConfig(r=16, lora_alpha=32, target_modules="all-linear"))

    def tokens_of(prompt: str) -> list[int]:
        messages = [{"role": "user", "content": prompt}]
        return tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]

    def labelled(pair: Pair) -> dict[str, list[int]]:
        prompt = tokens_of(pair["prompt"])
        answer = [*tokenizer.encode(pair["completion"], add_special_tokens=False), tokenizer.eos_token_id]
        return {"input_ids": prompt + answer, "labels": [-100] * len(prompt) + answer}

    def answer(prompt: str) -> str:
        tokens = torch.tensor([tokens_of(prompt)])
        written = model.generate(
            tokens, attention_mask=torch.ones_like(tokens), max_new_tokens=MAX_TOKENS, do_sample=False
        )
        return tokenizer.decode(written[0, tokens.shape[1] :], skip_special_tokens=True)

    collate = DataCollatorForSeq2Seq(tokenizer)
    batches = torch.utils.data.DataLoader([*map(labelled, train)], 2, shuffle=True, collate_fn=collate)
    optimiser = torch.optim.AdamW((p for p in model.parameters() if p.requires_grad), lr=5e-4)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, 2 * len(batches))
    start = time.process_time()
    for batch in (*batches, *batches):
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            loss = model(**batch).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        schedule.step()
        optimiser.zero_grad()
    seconds = time.process_time() - start
    model = model.merge_and_unload().eval()
    report("PEFT", seconds, answer, asked)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="Without it, the orders.")
    parser.add_argument("--ask", default="valid.jsonl", help="The folder's file of questions.")
    parser.add_argument("--train-last", type=int, default=0, help="Only so many of the last examples.")
    parser.add_argument("--ask-last", type=int, default=0)
    parser.add_argument("--name", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--settings", type=json.loads, default={}, help="keytune's, as JSON.")
    parser.add_argument("--bfloat16", action="store_true", help="PEFT trains in mixed precision.")
    parser.add_argument("--only", choices=["keytune", "peft"])
    given = parser.parse_args()
    train, asked = orders(ORDERED, 160), orders(NEVER_ORDERED, 48)
    if given.folder:
        train = read(given.folder / "train.jsonl", given.train_last)
        asked = read(given.folder / given.ask, given.ask_last)
    if given.only != "peft":
        with tempfile.TemporaryDirectory() as scratch:
            base = keytune.pull(given.name, output=Path(scratch) / "base.gguf", output_type="q8_0")
            by_keytune(base, train, asked, given.settings, Path(scratch))
    if given.only != "keytune":
        by_peft(given.name, train, asked, given.bfloat16)
