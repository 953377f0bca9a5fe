"""Fields to spoil a SentencePiece model with, such as bad text and enums, which protobuf will not write."""

import struct

import numpy as np

# Field numbers in sentencepiece_model.proto
PIECE, TRAINER, SELF_TEST, NORMALISER, DENORMALISER = 1, 2, 4, 3, 5
TEXT, SCORE, KIND = 1, 2, 3
RULES = 2
TRAINER_NUMBERS, TRAINER_TEXTS = [3, 4, 24, 26, 35, 40, 41, 42, 43], [44, 45, 46, 47, 48]


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, value):
    """In protobuf the last value of a field wins, and messages merge, so appending one overrides."""
    if isinstance(value, bytes):
        return varint(number << 3 | 2) + varint(len(value)) + value
    if isinstance(value, float):
        return varint(number << 3 | 5) + packed("<f", value)
    return varint(number << 3) + varint(value)


def packed(code, number):
    if code in ("<f", "<d"):
        with np.errstate(over="ignore"):
            return np.array(number, code).tobytes()
    size = struct.calcsize(code)
    return (number % 256**size).to_bytes(size, "little")
