"""Which task a run is. The options and the examples decide, and nothing else asks."""

from keytune.chat import recipe as chat
from keytune.chat.task import ChatTask
from keytune.corpus.corpus import Corpus
from keytune.errors import InputError
from keytune.keyboard import presets as keyboard
from keytune.keyboard.job import NO_WORDS, OwnWords
from keytune.keyboard.task import KeyboardTask
from keytune.model import Model
from keytune.settings import Settings
from keytune.task.task import Task

PRESETS = keyboard.PRESETS | chat.PRESETS


def choose_task(model: Model, settings: Settings, words: OwnWords, corpus: Corpus) -> Task:
    """Documents are taken as messages where an option is given that only the keyboard task has."""
    if corpus.has_conversations or (corpus.has_documents and not KeyboardTask.is_asked_for(settings, words)):
        return _chat_task(model, settings, words)
    return named_task(model, settings, words)


def likely_task(model: Model, settings: Settings, words: OwnWords) -> Task:
    """To check a job by, before its examples are known. Chats take less memory, so they may still fit."""
    task = named_task(model, settings, words)
    may_be_chats = ChatTask.suits(model) and not KeyboardTask.is_asked_for(settings, words)
    return ChatTask(model, settings) if may_be_chats and not task.memory.can_fit(task.recipe) else task


def named_task(model: Model, settings: Settings, words: OwnWords = NO_WORDS) -> Task:
    """By the options alone."""
    if ChatTask.is_asked_for(settings):
        return _chat_task(model, settings, words)
    return KeyboardTask(model, settings, words)


def _chat_task(model: Model, settings: Settings, words: OwnWords) -> ChatTask:
    task = ChatTask(model, settings)
    if words:
        raise InputError("Words to teach or to block, and a dictionary, are for a keyboard. Leave them out.")
    return task
