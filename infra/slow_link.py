"""A relay on loopback that holds every request back, as the way to a real bucket does."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit


@contextmanager
def slow_link(endpoint: str, seconds: float) -> Iterator[str]:
    loop = asyncio.new_event_loop()

    async def carry(source: asyncio.StreamReader, target: asyncio.StreamWriter, delay: float) -> None:
        with suppress(ConnectionError):
            while content := await source.read(2**20):
                await asyncio.sleep(delay)
                target.write(content)
        target.close()

    async def relay(asks: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        answers, store = await asyncio.open_connection("127.0.0.1", urlsplit(endpoint).port)
        await asyncio.gather(carry(asks, store, seconds), carry(answers, client, 0))

    server = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
    finally:
        loop.call_soon_threadsafe(server.close)
