"""A zarr store behind a URL, on a server that may stumble."""

import asyncio
from http import HTTPStatus
from typing import Any

import aiohttp
import zarr
from zarr.abc.store import ByteRequest, OffsetByteRequest, RangeByteRequest, SuffixByteRequest
from zarr.core.buffer import Buffer, BufferPrototype
from zarr.storage import FsspecStore

PAUSES = (0.2, 1, 3)  # seconds before each further attempt
PASSING = (408, 429, 500, 502, 503, 504)
METADATA = ("zarr.json", ".zarray", ".zgroup", ".zattrs", ".zmetadata")


class ServerError(OSError):
    """The server failed or refused. The data behind it may well be sound."""


def open_url(url: str) -> Any:
    """The group or array at a URL."""
    try:
        store = RemoteStore.from_url(url, read_only=True)
    except ImportError as error:
        raise ValueError(f"this kind of URL needs another package: {error}") from error
    assert isinstance(store, RemoteStore)
    try:
        return zarr.open(store, mode="r")
    except FileNotFoundError as error:
        if store.forbids_absent_keys:
            raise ServerError(
                "the server denies access (403). Check the address, and that the data is public"
            ) from error
        raise FileNotFoundError(
            "there is no zarr store at this address. Other formats must be downloaded first"
        ) from error


class RemoteStore(FsspecStore):
    """Asks again after a passing failure, and copes with two habits of servers.

    A bucket that may not be listed answers 403 for a key that is absent. A plain file server sends
    a whole file when it is asked for a part.
    """

    forbids_absent_keys = False
    known_key = ""  # one that has been read

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        is_metadata = key.endswith(METADATA)
        # From the length of such a part, nothing would tell whether it is the whole.
        asked = None if isinstance(byte_range, OffsetByteRequest) else byte_range
        try:
            content = await self._fetch(key, prototype, asked)
        except PermissionError as error:
            if is_metadata:  # zarr asks for the metadata of both its formats, so some is absent
                self.forbids_absent_keys = True
            elif not (self.forbids_absent_keys and await self._is_still_allowed(prototype)):
                raise ServerError(f"the server denies access to {key} (403)") from error
            return None
        if content is None:
            return None
        if is_metadata:
            self.known_key = key
        return _part_of(content, byte_range)

    async def _is_still_allowed(self, prototype: BufferPrototype) -> bool:
        """Access that has run out must not read as empty chunks."""
        try:
            return await self._fetch(self.known_key, prototype, None) is not None
        except PermissionError:
            return False

    async def _fetch(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None
    ) -> Buffer | None:
        pauses = list(PAUSES)
        while True:
            try:
                return await super().get(key, prototype, byte_range)
            except aiohttp.ClientResponseError as error:
                if error.status == HTTPStatus.FORBIDDEN:
                    raise PermissionError(key) from error
                if error.status not in PASSING or not pauses:
                    answer = f"{error.status} {error.message}"
                    raise ServerError(f"the server answered {answer} for {key}") from error
            except (aiohttp.ClientError, ConnectionError, TimeoutError) as error:
                if not pauses:
                    cause = str(error) or type(error).__name__
                    raise ServerError(f"the connection to the server failed: {cause}") from error
            await asyncio.sleep(pauses.pop(0))


def _part_of(content: Buffer, byte_range: ByteRequest | None) -> Buffer:
    """The bytes that were asked for, whether the server sent those or the whole file."""
    if isinstance(byte_range, OffsetByteRequest):
        return content[byte_range.offset :]
    if isinstance(byte_range, SuffixByteRequest):
        return content[max(0, len(content) - byte_range.suffix) :]
    if isinstance(byte_range, RangeByteRequest):
        is_whole = len(content) > byte_range.end - byte_range.start
        return content[byte_range.start : byte_range.end] if is_whole else content
    return content
