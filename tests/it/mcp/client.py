"""Drives `sentinel mcp` with the official client. It prints `stop` or `start` to ask the test to
do that to Prometheus."""

import asyncio
import json
import os
import sys

from mcp import Client, StdioServerParameters


async def main(binary, mode, culprit):
    server = StdioServerParameters(command=binary, args=["mcp", "--agent", "coder"], env=dict(os.environ))
    changed = asyncio.Event()

    async def on_message(message):
        if "ToolListChanged" in type(message).__name__:
            changed.set()

    async with Client(server, mode=mode, message_handler=on_message) as client:

        async def names():
            return {tool.name for tool in (await client.list_tools()).tools}

        async def text(tool, /, **arguments):
            result = await client.call_tool(tool, arguments)
            assert not result.is_error, result
            return result.content[0].text

        async def call(tool, /, **arguments):
            return json.loads(await text(tool, **arguments))

        expected = {"sweep", "check_claims", "score_step", "gate", "recall_incidents", "query_metrics"}
        assert expected <= await names()
        report = await call("sweep")
        assert report["suspects"][0]["name"] == culprit, report

        claims = (await call("check_claims", answer=report["answer"]))["claims"]
        # The headline is the analyst's conclusion, and cites no evidence.
        claims = [claim for claim in claims if claim["evidence"]]
        assert {"verified"} <= {claim["check"] for claim in claims} <= {"verified", "unchecked"}, claims
        lie = f"{culprit} has 98765 open connections [{report['suspects'][0]['evidence'][0]}]."
        assert (await call("check_claims", answer=lie))["claims"][0]["check"] == "unsupported"

        digest = await text("query_metrics", query='label_replace(up, "note", "password=hunter2", "", "")')
        assert "«secret:" in digest and "hunter2" not in digest, digest
        assert (await client.call_tool("query_metrics", {})).is_error
        assert "HISTORY" in await text("recall_incidents", query=culprit)

        step = {"tool": "query_metrics", "arguments": '{"query": "up"}'}
        scores = [await call("score_step", **step) for _ in range(2)]
        assert "looping" not in scores[0]["faults"] and "looping" in scores[1]["faults"], scores

        assert (await call("gate", action="restart"))["rule"] == "risk_unscored"
        proposal = (await call("propose_fix", summary="Restart it.", action="restart"))["proposal"]
        assert proposal["agent"] == "coder" and proposal["action"]["command"] == "touch restarted"

        async def follow(notified):
            for order, offered in [("stop", False), ("start", True)]:
                print(order, flush=True)
                await notified()
                assert ("query_metrics" in await names()) == offered

        if mode == "legacy":

            async def notified():
                await changed.wait()
                changed.clear()

            await follow(notified)
        else:
            async with client.listen(tools_list_changed=True) as events:
                await follow(lambda: anext(events))


asyncio.run(asyncio.wait_for(main(*sys.argv[1:]), 150))
