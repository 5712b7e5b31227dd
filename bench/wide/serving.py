"""The proxy at work: its routes, misses, large inputs and many streams."""

import asyncio
import base64
import json
import random
import ssl
import statistics
import time
import uuid
from collections.abc import Callable, Iterator
from http.client import HTTPConnection, HTTPSConnection

from harness import workload
from harness.client import wire_request
from harness.limits import Deadline, Flagged
from harness.upstream import Upstream
from harness.workload import PATH, STREAM_EVENTS, encode

from wide.project import ROUTE, Project, Row, Server

ROUNDS = 5


def _upstream(provider: Upstream) -> str:
    return f"--upstream=openai={provider.url}/v1"


def routes(project: Project) -> Iterator[Row]:
    """The server's CPU for 200 agent calls, each once, with a job id in the question that the answer repeats."""

    def with_job(index: int, body: bytes, seed: str) -> tuple[bytes, str]:
        job = str(uuid.UUID(int=random.Random(f"{seed}{index}").getrandbits(128), version=4))
        return body[: -len('"}]}')] + f' {workload.ECHO}{job}"}}]}}'.encode(), job

    def calls(seed: str) -> list[tuple[bytes, str]]:
        return [with_job(index, body, seed) for index, body in enumerate(workload.agent(200).bodies)]

    with Upstream() as provider, project.serve(_upstream(provider)) as server:
        for body, _ in calls("recorded"):
            server.client.expect_ok(ROUTE, body)

    def direct(server: Server) -> tuple[HTTPConnection, str]:
        return HTTPConnection("127.0.0.1", server.port), ROUTE

    def tunnel(server: Server) -> tuple[HTTPConnection, str]:
        context = ssl.create_default_context(cafile=project.root / "ca.pem")
        connection = HTTPSConnection("127.0.0.1", server.port, context=context)
        connection.set_tunnel("api.openai.com")
        return connection, PATH

    def cpu_ms(connect: Callable[[Server], tuple[HTTPConnection, str]], seed: str) -> float:
        (project.root / "ca.pem").unlink(missing_ok=True)
        with project.serve("--mode=replay", "--ca-file=ca.pem") as server:
            while not (project.root / "ca.pem").exists():
                server.process.pause(Deadline("writing the CA", 10))
            (connection, path), before, answers = connect(server), server.process.cpu_seconds(), []
            for body, job in calls(seed):
                connection.request("POST", path, body, {"content-type": "application/json"})
                answers.append((connection.getresponse().read(), job))
            used = server.process.cpu_seconds() - before
            connection.close()
        if not all(job in workload.text_of(answer) for answer, job in answers):
            raise Flagged("an answer lacks its job id")
        return used * 1e3

    kinds = [(direct, "recorded"), (tunnel, "recorded"), (direct, "new")]
    rounds = [[cpu_ms(*kind) for kind in kinds] for _ in range(ROUNDS)]
    plain, tunnelled, rewritten = map(statistics.median, zip(*rounds, strict=True))
    yield "Replay of 200 agent calls", f"{plain:.0f} ms of CPU"
    yield "The same through CONNECT", f"{tunnelled:.0f} ms ({tunnelled / plain:.1f}×)"
    yield "The same with a new UUID written back into each", f"{rewritten:.0f} ms ({rewritten / plain:.1f}×)"


def recording_and_misses(project: Project) -> Iterator[Row]:
    bodies, marks = workload.small(10_000).bodies, []
    with Upstream() as provider, project.serve(_upstream(provider)) as server:
        for start in range(0, len(bodies), 1000):
            before = server.process.cpu_seconds()
            for body in bodies[start : start + 1000]:
                server.client.expect_ok(ROUTE, body)
            marks.append(server.process.cpu_seconds() - before)
    yield "Recording 10,000 calls", f"{marks[0]:.2f} ms of CPU a call for the first 1,000, {marks[-1]:.2f} for the last"

    times = []
    with project.serve("--mode=replay") as server:
        for body in bodies[::500]:
            reply = server.client.send(ROUTE, workload.edited(body, -1))
            if b"messages[1].content" not in reply.body:
                raise Flagged(f"not explained: {reply.body!r}")
            times.append(reply.first_byte_s * 1e3)
    yield "A miss among 10,000 recordings", f"{times[0]:.0f} ms for the first, at most {max(times[1:]):.0f} ms after"


def growth(project: Project) -> Iterator[Row]:
    """Each input in a named scope, so that its golden is made too, at a usual size and at ten times that."""

    def image(megabytes: int) -> list[bytes]:
        url = "data:image/png;base64," + base64.b64encode(random.Random(0).randbytes(megabytes * 10**6)).decode()
        content = [{"type": "image_url", "image_url": {"url": url}}]
        return [encode({"model": workload.MODEL, "messages": [{"role": "user", "content": content}]})]

    inputs = [
        *((f"A {turns}-turn conversation", workload.conversation(turns).bodies, STREAM_EVENTS) for turns in (20, 200)),
        *((f"A {size} MB image", image(size), STREAM_EVENTS) for size in (2, 20)),
        *((f"A {events:,}-event stream", workload.agent(1).bodies, events) for events in (10_000, 100_000)),
    ]
    for number, (name, bodies, events) in enumerate(inputs):
        results = []
        with Upstream() as provider:
            provider.events = events
            for mode, verb in (("auto", "record"), ("replay", "replay")):
                with project.serve(f"--mode={mode}", _upstream(provider)) as server:
                    if (verdict := server.in_scope(f"input-{number}", bodies))["status"]:
                        raise Flagged(verdict["summary"])
                    cpu, memory = server.process.cpu_seconds() * 1e3, server.process.peak_rss_mb()
                    results.append(f"{verb} {cpu:,.0f} ms of CPU, {memory:.0f} MB")
        traffic = sum(len(body) + len(workload.answer_to(body, events).body) for body in bodies)
        yield f"{name} ({traffic / 1e6:.1f} MB of traffic)", "; ".join(results)


def paced_streams(project: Project, count: int = 1000) -> Iterator[Row]:
    body, events, gap = encode({**json.loads(workload.small(1).bodies[0]), "stream": True}), 100, 0.02
    with Upstream() as provider, project.serve(_upstream(provider)) as server:
        provider.events, provider.gap_s = events, gap
        started = time.perf_counter()
        server.client.expect_ok(ROUTE, body)
        recorded = time.perf_counter() - started

    async def stream(port: int) -> float:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        started = time.perf_counter()
        writer.write(wire_request(port, ROUTE, body))
        if (await reader.readuntil(b"[DONE]")).count(b"data: ") != events:
            raise Flagged("a stream lost events")
        writer.close()
        return time.perf_counter() - started

    async def all_streams(port: int) -> list[float]:
        return await asyncio.gather(*(stream(port) for _ in range(count)))

    with project.serve("--mode=replay", "--pace") as server:
        slowest = max(asyncio.run(all_streams(server.port)))
        result = (
            f"the slowest takes {slowest:.2f} s, as recorded {recorded:.2f} s; {server.process.peak_rss_mb():.0f} MB"
        )
    yield f"{count:,} paced streams at once", result
