"""Forwards 127.0.0.2:PORT to 127.0.0.1:PORT, delaying each chunk. Usage: PORT DELAY_SECONDS."""

import asyncio
import contextlib
import random
import sys


async def copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while chunk := await reader.read(65536):
            await asyncio.sleep(float(sys.argv[2]) * random.uniform(0.8, 1.2))
            writer.write(chunk)
            await writer.drain()


async def forward_connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    upstream_reader, upstream_writer = await asyncio.open_connection("127.0.0.1", sys.argv[1])
    await asyncio.gather(copy_stream(reader, upstream_writer), copy_stream(upstream_reader, writer))


async def run_proxy() -> None:
    server = await asyncio.start_server(forward_connection, "127.0.0.2", sys.argv[1])
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(run_proxy())
