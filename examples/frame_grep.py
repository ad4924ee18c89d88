#!/usr/bin/env python3
"""A stage of a pipeline that keeps the records in which a regular expression matches.

    ss-source access.log | frame_grep.py ' 50[0-9] ' | ss-sink

It reads and writes frames itself, as ss-frame(5) describes them, and needs only the standard
library. To make a filter of your own, copy this file and give Filter another function in main.
A checksum in plain Python is slow; for speed, take xxh64_intdigest from the package xxhash.
"""

import io
import json
import os
import re
import signal
import socket
import struct
import sys
from collections.abc import Callable
from typing import BinaryIO

NAME = os.path.basename(sys.argv[0])

MAGIC = b"\x89SSF\r\n"
MAJOR, MINOR = 1, 0
OPENING = MAGIC + bytes([MAJOR, MINOR])

# The start of a frame: kind, zero, checksum of the start, length and checksum of the payload.
FRAME_START = struct.Struct("<BBHIQ")
HEADER, BATCH, MARK, NOTE, END = 1, 2, 3, 4, 5
STOPPING = 128
FIRST_OPTIONAL = 128

# The fields and flags of a batch that this filter changes, and all those that version 1.0 has.
TAG_FLAGS, TAG_LENGTHS = 3, 14
FLAG_EXACT_LINES = 2
KNOWN_TAGS = range(1, 19)
KNOWN_FLAGS = 16383

DEFAULT_MAX_RECORD = 64 << 20
HIGHEST_MAX_RECORD = 1 << 30
PAYLOAD_SLACK = 16 << 20

STATUS_USAGE, STATUS_BAD_INPUT = 2, 3


class BadInput(Exception):
    """The input is not frames, is damaged, or is cut short. The text completes "stdin is"."""


# The checksum: xxhash64 with seed 0.

MASK = (1 << 64) - 1
PRIME1 = 0x9E3779B185EBCA87
PRIME2 = 0xC2B2AE3D27D4EB4F
PRIME3 = 0x165667B19E3779F9
PRIME4 = 0x85EBCA77C2B2AE63
PRIME5 = 0x27D4EB2F165667C5


def rotate(n: int, bits: int) -> int:
    n &= MASK
    return (n << bits | n >> (64 - bits)) & MASK


def mix(total: int, word: int) -> int:
    return rotate(total + word * PRIME2, 31) * PRIME1 & MASK


def xxhash64(data: bytes) -> int:
    striped = len(data) // 32 * 32
    total = PRIME5
    if striped:
        a, b, c, d = PRIME1 + PRIME2, PRIME2, 0, -PRIME1
        for w, x, y, z in struct.iter_unpack("<4Q", data[:striped]):
            a, b, c, d = mix(a, w), mix(b, x), mix(c, y), mix(d, z)
        total = rotate(a, 1) + rotate(b, 7) + rotate(c, 12) + rotate(d, 18)
        for part in a, b, c, d:
            total = (total ^ mix(0, part)) * PRIME1 + PRIME4
    total += len(data)

    rest = data[striped:]
    while len(rest) >= 8:
        total = rotate(total ^ mix(0, int.from_bytes(rest[:8], "little")), 27) * PRIME1 + PRIME4
        rest = rest[8:]
    if len(rest) >= 4:
        total = rotate(total ^ int.from_bytes(rest[:4], "little") * PRIME1, 23) * PRIME2 + PRIME3
        rest = rest[4:]
    for byte in rest:
        total = rotate(total ^ byte * PRIME5, 11) * PRIME1

    total &= MASK
    total = (total ^ total >> 33) * PRIME2 & MASK
    total = (total ^ total >> 29) * PRIME3 & MASK
    return total ^ total >> 32


# Frames.


def start_checksum(kind: int, length: int) -> int:
    return xxhash64(struct.pack("<BBHI", kind, 0, 0, length)) & 0xFFFF


def read_exactly(source: BinaryIO, size: int) -> bytes:
    data = source.read(size)
    if len(data) < size:
        raise BadInput("cut short: its writer was killed, or its link was lost")
    return data


class Reader:
    def __init__(self, source: BinaryIO) -> None:
        self.source = source
        self.max_record = DEFAULT_MAX_RECORD

    def open_stream(self) -> bool:
        """Read the bytes that open a stream. Return False if the input has ended instead."""
        magic = self.source.read(len(MAGIC))
        if not magic:
            return False
        if magic != MAGIC:
            raise BadInput("not frames; start the pipeline with ss-source")
        major, _minor = read_exactly(self.source, 2)
        if major != MAJOR:
            raise BadInput(f"in frame version {major}, and this filter reads version {MAJOR}")
        return True

    def frame(self) -> tuple[int, bytes]:
        """Return the kind and the payload of the next frame."""
        start = read_exactly(self.source, FRAME_START.size)
        kind, zero, start_sum, length, payload_sum = FRAME_START.unpack(start)
        if zero != 0 or start_sum != start_checksum(kind, length):
            raise BadInput("damaged: the start of a frame has a wrong checksum")
        if length > self.max_record + PAYLOAD_SLACK:
            raise BadInput(f"over the size limit: a frame has {length} bytes")
        payload = read_exactly(self.source, length)
        if payload_sum != xxhash64(payload):
            raise BadInput("damaged: a payload has a wrong checksum")
        return kind, payload


def encode_frame(kind: int, payload: bytes) -> bytes:
    length = len(payload)
    return FRAME_START.pack(kind, 0, start_checksum(kind, length), length, xxhash64(payload)) + payload


def send(data: bytes) -> None:
    sys.stdout.buffer.write(data)
    # A mark must not wait in a buffer, because the head may send nothing more until it returns.
    sys.stdout.buffer.flush()


# Batches.


def read_varint(source: BinaryIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        byte = source.read(1)
        if not byte:
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise BadInput("damaged: a batch has a broken number")


def varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    encoded.append(number)
    return bytes(encoded)


def decode_batch(payload: bytes) -> tuple[dict[int, bytes], list[bytes]]:
    """Return the known fields of a batch by their tags, and its records with their ends."""
    source = io.BytesIO(payload)
    fields = {}
    while (tag := read_varint(source)) != 0:
        length = read_varint(source)
        if length > len(payload) - source.tell():
            raise BadInput("damaged: a field is longer than its batch")
        value = source.read(length)
        if tag in KNOWN_TAGS:
            fields[tag] = value

    if not fields.get(TAG_LENGTHS):
        return fields, source.readlines()
    table = io.BytesIO(fields[TAG_LENGTHS])
    lengths = []
    while table.tell() < len(fields[TAG_LENGTHS]):
        lengths.append(read_varint(table))
    if sum(lengths) != len(payload) - source.tell():
        raise BadInput("damaged: a batch's lengths do not fit its records")
    return fields, [source.read(length) for length in lengths]


def encode_batch(fields: dict[int, bytes], records: list[bytes]) -> bytes:
    encoded = [varint(tag) + varint(len(value)) + value for tag, value in fields.items() if value]
    return b"".join([*encoded, b"\0", *records])


# The filter.


class Filter:
    def __init__(self, reader: Reader, wanted: Callable[[bytes], bool]) -> None:
        self.reader = reader
        self.wanted = wanted
        self.interrupted = False

    def run(self) -> bool:
        """Filter all the streams of the input. Return False if one of them had failed upstream."""
        if not self.reader.open_stream():
            raise BadInput("empty, with no frames")
        while True:
            end = self.stream()
            ending = json.loads(end)
            good = ending.get("status") in ("complete", "stopped")
            self.interrupted = self.interrupted or ending.get("signal") == signal.SIGINT
            if not good or not self.reader.open_stream():
                send(encode_frame(END, end))
                return good
            # These go in one write. Output that stopped between them would pass for complete.
            send(encode_frame(END, end) + OPENING)

    def stream(self) -> bytes:
        """Filter one stream up to its end frame, and return the payload of that frame."""
        while True:
            kind, payload = self.reader.frame()
            if kind == HEADER:
                send(encode_frame(kind, self.header(payload)))
            elif kind == BATCH:
                send(encode_frame(kind, self.batch(payload)))
            elif kind in (MARK, NOTE, STOPPING):
                send(encode_frame(kind, payload))
            elif kind == END:
                return payload
            elif kind < FIRST_OPTIONAL:
                raise BadInput(f"of a newer format: it has a frame of kind {kind}")

    def header(self, payload: bytes) -> bytes:
        header = json.loads(payload)
        asked = min(header.get("max_record", 0), HIGHEST_MAX_RECORD)
        self.reader.max_record = max(self.reader.max_record, asked)
        stage = {"tool": NAME, "host": socket.gethostname(), "pid": os.getpid()}
        header.setdefault("stages", []).append(stage)
        return json.dumps(header).encode()

    def batch(self, payload: bytes) -> bytes:
        """Filter one frame of a batch.

        The frame goes on even with no records left. Its place tells later tools that nothing
        is missing, and its flags may say that it is the last part of its batch.
        """
        fields, records = decode_batch(payload)
        kept = [record for record in records if self.wanted(record)]
        flags = read_varint(io.BytesIO(fields.get(TAG_FLAGS, b"\0"))) & KNOWN_FLAGS
        if len(kept) < len(records):
            flags &= ~FLAG_EXACT_LINES
        fields[TAG_FLAGS] = varint(flags)
        if fields.get(TAG_LENGTHS):
            fields[TAG_LENGTHS] = b"".join(varint(len(record)) for record in kept)
        return encode_batch(fields, kept)


def fail(problem: str, own_fault: bool) -> None:
    """Tell the user and the tools that follow. An empty blame tells a queue that no batch is at fault."""
    message = f"{NAME}: {problem}"
    print(message, file=sys.stderr)
    end: dict[str, object] = {"status": "failed", "message": message}
    if own_fault:
        end["blame"] = {}
    send(encode_frame(END, json.dumps(end).encode()))


def main() -> int:
    # Ctrl-C and a service manager signal every process of a pipeline. The first tool then ends
    # the stream, and this one must live to pass on the rest of it.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    # When the reader has gone, die quietly, as other Unix filters do.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)

    if sys.stdout.isatty():
        print(f"{NAME}: this writes frames; end the pipeline with ss-sink", file=sys.stderr)
        return STATUS_USAGE
    send(OPENING)
    if len(sys.argv) != 2:
        fail("give one regular expression", own_fault=True)
        return STATUS_USAGE
    try:
        pattern = re.compile(os.fsencode(sys.argv[1]))
    except re.error as error:
        fail(f"bad regular expression: {error}", own_fault=True)
        return STATUS_USAGE

    def wanted(record: bytes) -> bool:
        return pattern.search(record) is not None

    try:
        stage = Filter(Reader(sys.stdin.buffer), wanted)
        if stage.run():
            if stage.interrupted:
                # bash leaves its script after Ctrl-C only if the last process to end has died of it.
                signal.signal(signal.SIGINT, signal.SIG_DFL)
                signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
            return 0
    except BadInput as error:
        fail(f"stdin is {error}", own_fault=False)
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        fail(f"stdin is damaged: a frame is not JSON: {error}", own_fault=False)
    return STATUS_BAD_INPUT


if __name__ == "__main__":
    sys.exit(main())
