"""The commands. Exit status: 0 done, 1 failed, 2 bad usage or input, 3 nothing better, 130 interrupted."""

from collections.abc import Callable

import typer

from keytune_service.cli import (
    blacklist,
    generate,
    model_commands,
    reading,
    server_commands,
    suggest,
    train_commands,
)
from keytune_service.cli.help_groups import GroupedCommand

app = typer.Typer(
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    rich_markup_mode=None,  # its boxes leave a third of a narrow terminal to the words
    pretty_exceptions_enable=False,  # they print local variables, which hold a person's text
)

_EXAMPLES = {
    "tune": "keytune tune chat.txt --sender NAME -o tuned.gguf",
    "read": "keytune read chats.zip --sender NAME --sender NICKNAME",
    "predict": 'keytune predict "see you at the" --model tuned.gguf',
    "suggest": 'keytune suggest "see you at the" --typed al --learn messages.txt',
    "blacklist": "keytune blacklist --model tuned.gguf",
    "eval": "keytune eval tuned.gguf later-messages.txt",
    "pretrain": "keytune pretrain text.txt -o de.gguf --language de",
    "pull": "keytune pull HuggingFaceTB/SmolLM2-135M",
    "generate": 'keytune generate "What is a LoRA?" --model tuned.gguf --chat',
    "export": "keytune export lora.gguf --model base.gguf --format peft -o lora",
    "convert": "keytune convert my-llama --language de -o de.gguf",
    "import": "keytune import stories15M.bin --tokenizer tokenizer.bin -o stories.gguf",
}

_COMMANDS: dict[str, Callable[..., None]] = {
    "app": server_commands.app,
    "tune": train_commands.tune,
    "read": reading.read,
    "predict": model_commands.predict,
    "suggest": suggest.suggest,
    "blacklist": blacklist.blacklist,
    "eval": model_commands.evaluate,
    "inspect": model_commands.inspect,
    "serve": server_commands.serve,
    "page": server_commands.page,
    "pair": server_commands.pair,
    "sessions": server_commands.sessions,
    "revoke": server_commands.revoke,
    "status": server_commands.status,
    "pretrain": train_commands.pretrain,
    "convert": model_commands.convert,
    "pull": model_commands.pull,
    "generate": generate.generate,
    "export": model_commands.export,
    "import": model_commands.import_checkpoint,
    "devices": model_commands.devices,
}

for name, command in _COMMANDS.items():
    epilog = f"Example: {_EXAMPLES[name]}" if name in _EXAMPLES else None
    app.command(name, epilog=epilog, cls=GroupedCommand if name in ("tune", "pretrain") else None)(command)
