// Connects the client of discord.js to a fake, and prints each event as a line of JSON.
// It answers "ping", and ends at "bye" by printing the channel's history.
//
//   node client.js API_URL TOKEN

import process from "node:process";

import { REST } from "@discordjs/rest";
import { WebSocketManager, WebSocketShardEvents } from "@discordjs/ws";

const GUILDS_AND_THEIR_MESSAGES = 33281;

const [api, token] = process.argv.slice(2);
if (!api?.startsWith("http://127.0.0.1:")) {
  throw new Error("the first argument must be the address of a fake on loopback");
}
const rest = new REST({ api }).setToken(token);
const manager = new WebSocketManager({ token, rest, intents: GUILDS_AND_THEIR_MESSAGES });
const print = (event, text) => process.stdout.write(`${JSON.stringify({ event, text })}\n`);

manager.on(WebSocketShardEvents.HeartbeatComplete, () => print("ACK"));
manager.on(WebSocketShardEvents.Dispatch, async ({ t, d }) => {
  print(t, d.content);
  const messages = `/channels/${d.channel_id}/messages`;
  if (d.content === "ping") {
    const body = { content: "pong", allowed_mentions: { parse: [] }, flags: 4 };
    await rest.post(messages, { body });
  } else if (d.content === "bye") {
    const history = await rest.get(messages, { query: "after=0" });
    print("HISTORY", history.map((message) => message.content).join(" "));
    await manager.destroy();
    process.exit();
  }
});
await manager.connect();
