"""A hub model is tuned on chats with the defaults, and then asked here, in llama.cpp and in PEFT."""

import argparse
import tempfile
from pathlib import Path

import llama_cpp
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

import keytune
from keytune.model import open_model

EXAMPLES = Path(__file__).parents[1] / "examples/chats.jsonl"
MAX_TOKENS = 40


def compare_tokens(name: str, base: Path, chats: list[keytune.Conversation]) -> None:
    theirs = AutoTokenizer.from_pretrained(name)
    same = 0
    with open_model(base) as model:
        for chat in chats:
            window = model.tokenizer.encode_whole(chat)[-1]
            expected = theirs.apply_chat_template([turn._asdict() for turn in chat.turns])["input_ids"]
            same += [window.start, *window.tokens] == expected[: window.size + 1]
    print(f"transformers' tokens in {same} of {len(chats)} chats")


def ask_llama_cpp(messages: list[dict], model: Path, lora: Path | None = None) -> str:
    llama = llama_cpp.Llama(str(model), lora_path=lora and str(lora), verbose=False)
    completion = llama.create_chat_completion(messages, temperature=0, max_tokens=MAX_TOKENS)
    return completion["choices"][0]["message"]["content"]


def ask_peft(messages: list[dict], name: str, folder: Path) -> str:
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32), folder)
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
    tokens = model.generate(**prompt, max_new_tokens=MAX_TOKENS, do_sample=False)
    return tokenizer.decode(tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True)


def main(name: str, file: Path, question: str, folder: Path) -> None:
    base = keytune.pull(name, output=folder / "base.gguf")
    tuned = folder / "tuned.gguf"
    lora = folder / "lora.gguf"
    chats = keytune.read_examples(file, chats=True)
    compare_tokens(name, base, chats)
    report = keytune.tune(chats, model=base, output=tuned, adapter=lora)
    loss = report.figures[keytune.Metric.LOSS]
    print(
        f"{report.steps} steps in {report.seconds:.0f} s; held-out loss {loss.before:.3f} to {loss.after:.3f}"
    )
    messages = [{"role": "user", "content": question}]
    answers = {
        "before": keytune.generate(question, model=base, chat=True, max_tokens=MAX_TOKENS).text,
        "keytune": keytune.generate(question, model=tuned, chat=True, max_tokens=MAX_TOKENS).text,
        "llama.cpp, merged": ask_llama_cpp(messages, tuned),
        "llama.cpp, with the LoRA": ask_llama_cpp(messages, base, lora),
        "PEFT": ask_peft(messages, name, keytune.export_adapter(lora, model=base, output=folder / "peft")),
    }
    for who, answer in answers.items():
        print(f"{who}: {answer!r}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", nargs="?", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--chats", type=Path, default=EXAMPLES)
    parser.add_argument("--question", default="The radiator in the lounge is leaking.")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(given.name, given.chats, given.question, Path(scratch))
