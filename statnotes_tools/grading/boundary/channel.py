"""Length-prefixed messages between the two processes, over their standard input and output."""

import os
import sys
from typing import BinaryIO

MAX_MESSAGE_BYTES = 2**28  # decoding a message takes several times its size in memory
HEADER_BYTES = 8


class Channel:
    """Redirects the standard streams to the null device, so that a cell's I/O cannot corrupt a message."""

    def __init__(self) -> None:
        self.reader: BinaryIO = os.fdopen(os.dup(0), "rb")
        self.writer: BinaryIO = os.fdopen(os.dup(1), "wb")
        null_descriptor = os.open(os.devnull, os.O_RDWR)
        for descriptor in range(3):
            os.dup2(null_descriptor, descriptor)
        sys.stdin = open(os.devnull)  # noqa: SIM115

    def send_message(self, message: bytes) -> None:
        self.writer.write(frame_message(message))
        self.writer.flush()

    def receive_message(self) -> bytes:
        size = int.from_bytes(self.reader.read(HEADER_BYTES))
        if not 0 < size <= MAX_MESSAGE_BYTES:
            raise EOFError
        message = self.reader.read(size)
        if len(message) < size:
            raise EOFError
        return message


def frame_message(message: bytes) -> bytes:
    return len(message).to_bytes(HEADER_BYTES) + message
