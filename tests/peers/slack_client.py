"""Drives the fake Slack with Slack's own SDK.

Usage: slack_client.py API_URL BOT_TOKEN APP_TOKEN SIGNING_SECRET CHANNEL BODY TIMESTAMP SIGNATURE
"""

import queue
import sys

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.signature import SignatureVerifier
from slack_sdk.socket_mode import SocketModeClient
from slack_sdk.socket_mode.response import SocketModeResponse

PATIENCE_SECONDS = 60

api_url, bot_token, app_token, secret, channel, body, timestamp, signature = sys.argv[
    1:
]
assert SignatureVerifier(secret).is_valid(body, timestamp, signature)

web = WebClient(bot_token, base_url=api_url + "/")
me = web.auth_test()
assert web.users_info(user=me["user_id"])["user"]["team_id"] == me["team_id"]
assert web.conversations_info(channel=channel)["channel"]["name"] == "ops"
pages = web.users_conversations(types="public_channel", limit=1)
assert [item["name"] for page in pages for item in page["channels"]] == [
    "ops",
    "random",
]
try:
    web.conversations_info(channel="C0GONE")
    raise AssertionError("an unknown channel was found")
except SlackApiError as refusal:
    assert refusal.response["error"] == "channel_not_found"

greetings, events = queue.Queue(), queue.Queue()


def on_frame(_client, frame, _raw):
    if frame.get("type") == "hello":
        greetings.put(frame)


def on_envelope(client, envelope):
    client.send_socket_mode_response(SocketModeResponse(envelope.envelope_id))
    events.put(envelope.payload["event"])


def post(text, **where):
    ts = web.chat_postMessage(channel=channel, text=text, **where)["ts"]
    event = events.get(timeout=PATIENCE_SECONDS)
    assert (event["ts"], event["text"], event["bot_id"]) == (ts, text, me["bot_id"])
    return ts


socket = SocketModeClient(app_token, web_client=web)
socket.message_listeners.append(on_frame)
socket.socket_mode_request_listeners.append(on_envelope)
socket.connect()
greetings.get(timeout=PATIENCE_SECONDS)
parent = post("one")
# The test answers the first acknowledgement with a notice to reconnect.
greetings.get(timeout=PATIENCE_SECONDS)
post("two")
reply = post("three", thread_ts=parent)
socket.close()

pages = web.conversations_history(channel=channel, limit=1)
history = [message for page in pages for message in page["messages"]]
assert [message["text"] for message in history] == ["two", "one"]
assert history[1]["latest_reply"] == reply
thread = web.conversations_replies(channel=channel, ts=parent)["messages"]
assert [message["text"] for message in thread] == ["one", "three"]
