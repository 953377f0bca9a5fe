"""LoRA fine-tuning of keyboard language models, on ggml.

report = keytune.tune(["see you at the bouldering gym"], output="tuned.gguf")
keytune.predict("see you at the", model="tuned.gguf")
"""

from keytune.chat.generation import Generation, Stream
from keytune.chat.sampling import Sampling
from keytune.converting.adapters import export_adapter
from keytune.converting.hub import pull
from keytune.converting.keyboard import Conversion, convert
from keytune.converting.llama2c import import_checkpoint
from keytune.data.documents import Conversation, Document, Preference, ToolCall
from keytune.data.example import Correction, Example
from keytune.device_check import DeviceCheck, DeviceInfo, devices
from keytune.engine.learner import StepResult
from keytune.errors import (
    Cancelled,
    DestinationError,
    DownloadError,
    InputError,
    KeyboardModelError,
    KeytuneError,
    MemoryShortage,
    ModelError,
    SenderError,
    TrainingError,
    WordError,
    WriteError,
)
from keytune.evaluating import Evaluation, evaluate
from keytune.events import (
    AnswerSample,
    Change,
    DoneEvent,
    EvalEvent,
    Event,
    Metric,
    NoticeEvent,
    Phase,
    Report,
    RunStatus,
    StatusEvent,
    StepEvent,
)
from keytune.files.record import Record
from keytune.generating import Generator, generate
from keytune.inspection import ModelInfo, inspect
from keytune.keyboard.predict import Predictor, Suggestion, predict
from keytune.keyboard.suggest.figures import SuggesterFigures
from keytune.keyboard.suggest.suggester import Suggested, Suggester, Suggestions
from keytune.manual import ManualTrainer
from keytune.pretraining.job import pretrain
from keytune.settings import Settings
from keytune.sources import FileSummary, Parsed, parse_examples, read_examples, read_files
from keytune.sources.word_lists.dictionary import read_dictionary
from keytune.starter import FIRST_STARTER, SECOND_STARTER, STARTER
from keytune.tuning.trainer import Trainer, tune

__all__ = [
    "FIRST_STARTER",
    "SECOND_STARTER",
    "STARTER",
    "AnswerSample",
    "Cancelled",
    "Change",
    "Conversation",
    "Conversion",
    "Correction",
    "DestinationError",
    "DeviceCheck",
    "DeviceInfo",
    "Document",
    "DoneEvent",
    "DownloadError",
    "EvalEvent",
    "Evaluation",
    "Event",
    "Example",
    "FileSummary",
    "Generation",
    "Generator",
    "InputError",
    "KeyboardModelError",
    "KeytuneError",
    "ManualTrainer",
    "MemoryShortage",
    "Metric",
    "ModelError",
    "ModelInfo",
    "NoticeEvent",
    "Parsed",
    "Phase",
    "Predictor",
    "Preference",
    "Record",
    "Report",
    "RunStatus",
    "Sampling",
    "SenderError",
    "Settings",
    "StatusEvent",
    "StepEvent",
    "StepResult",
    "Stream",
    "Suggested",
    "Suggester",
    "SuggesterFigures",
    "Suggestion",
    "Suggestions",
    "ToolCall",
    "Trainer",
    "TrainingError",
    "WordError",
    "WriteError",
    "convert",
    "devices",
    "evaluate",
    "export_adapter",
    "generate",
    "import_checkpoint",
    "inspect",
    "parse_examples",
    "predict",
    "pretrain",
    "pull",
    "read_dictionary",
    "read_examples",
    "read_files",
    "tune",
]
