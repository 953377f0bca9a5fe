"""What keytune raises. A message says what was wrong and what to do, and never quotes anyone's text."""


class KeytuneError(Exception):
    """A job could not be done."""


class InputError(KeytuneError, ValueError):
    """The examples, settings or paths cannot be used as given."""


class WordError(InputError):
    """A word of the owner's lists cannot be used. The message, which may be logged, gives its place."""

    def __init__(self, name: str, number: int, word: str, problem: str) -> None:
        super().__init__(f"{name}: word {number} {problem}")
        shown = word if len(word) <= 40 else f"{word[:39]}…"
        self.for_owner = f"“{shown}” {problem}"
        """The same with the word itself."""


class ModelError(InputError):
    """A model file is damaged, or of a kind that keytune does not support."""


class ChatRefused(ModelError):
    """One conversation is unwanted, or a model's chat template does not take it. A run leaves it out."""


class KeyboardModelError(ModelError):
    """A model that was trained elsewhere would not work in FUTO Keyboard."""

    def __init__(self, problems: list[str]) -> None:
        heading = "FUTO Keyboard could not use this model, so nothing was written."
        super().__init__("\n- ".join([heading, *problems]))
        self.problems = problems
        """Each with what to do about it."""


class SenderError(InputError):
    """A file has several people's messages and nobody was chosen, or none by the one who was."""

    def __init__(self, message: str, senders: dict[str, int]) -> None:
        super().__init__(message)
        self.senders = senders
        """Everyone's number of messages, the largest first."""


class DestinationError(InputError):
    """An output file could not be written there, as found before any work was done."""


class TrainingError(KeytuneError):
    """Training or merging went wrong on input that looked right."""


class NotFinite(TrainingError):
    """A step's loss or gradient is not a number."""


class MemoryShortage(TrainingError):
    """Too little memory is free just now. A checkpoint is kept, and the same job can succeed later."""


class DeviceError(TrainingError):
    """A GPU cannot go on. A run then trains on the CPU, so its caller never sees this."""


class WriteError(KeytuneError):
    """The disk refused a file whose destination had been checked."""


class DownloadError(KeytuneError):
    """The hub could not be reached, or a download broke off."""


class Cancelled(KeytuneError):
    """The caller stopped the job."""

    def __init__(self, message: str = "The run was cancelled, and nothing was written.") -> None:
        super().__init__(message)
