"""Drives Tidings with the official MCP client, for the Rust tests.

    mcp_client.py MODE stdio PROGRAM [ARGUMENT...]
    mcp_client.py MODE http URL TOKEN

It prints the protocol version and the tools. Then, for each line of input that
holds a tool's name and arguments, it calls the tool and prints the result.
The names resources/list and resources/read stand for those requests.
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters, stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client


def connect(kind, arguments):
    if kind == "stdio":
        return stdio_client(
            StdioServerParameters(command=arguments[0], args=arguments[1:])
        )
    url, token = arguments
    http = create_mcp_http_client(headers={"Authorization": f"Bearer {token}"})
    return streamable_http_client(url, http_client=http)


def dump(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


async def main(mode, kind, *arguments):
    async with Client(connect(kind, list(arguments)), mode=mode) as client:
        listed = dump(await client.list_tools())
        print(json.dumps({"version": client.protocol_version, **listed}), flush=True)
        while line := await asyncio.to_thread(sys.stdin.readline):
            name, tool_arguments = json.loads(line)
            if name == "resources/list":
                result = await client.list_resources()
            elif name == "resources/read":
                result = await client.read_resource(tool_arguments)
            else:
                result = await client.call_tool(name, tool_arguments)
            print(json.dumps(dump(result)), flush=True)


asyncio.run(main(*sys.argv[1:]))
