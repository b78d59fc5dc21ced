// A remote agent on the official JavaScript SDK. It prints its URL, and then a line
// for each message and each cancel. A task that holds ends at its next message.
const express = require("express");
const { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } = require("@a2a-js/sdk");
const { AgentEvent, DefaultRequestHandler, InMemoryTaskStore } = require("@a2a-js/sdk/server");
const { UserBuilder, agentCardHandler, jsonRpcHandler } = require("@a2a-js/sdk/server/express");

const holding = new Map();

function status(bus, ids, state, text) {
  const message = { ...ids, messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text }] };
  bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ ...ids, status: { state: `TASK_STATE_${state}`, message } })));
}

const executor = {
  async execute({ userMessage, task, taskId, contextId }, bus) {
    const ids = { taskId, contextId };
    const words = userMessage.parts[0].content.value;
    console.log(`heard ${words}`);
    const begun = { id: taskId, contextId, status: { state: "TASK_STATE_SUBMITTED" } };
    bus.publish(AgentEvent.task(task ?? Task.fromJSON(begun)));
    status(bus, ids, "WORKING", "thinking");
    if (words === "ask") {
      return status(bus, ids, "INPUT_REQUIRED", "Which colour?");
    }
    if (words === "hold") {
      return new Promise((release) => holding.set(taskId, { ids, release }));
    }
    const artifact = { artifactId: "1", name: "answer.txt", parts: [{ text: `did ${words}` }] };
    bus.publish(AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ ...ids, artifact, lastChunk: true })));
    status(bus, ids, "COMPLETED", "finished");
    holding.get(taskId)?.release();
  },
  async cancelTask(taskId, bus) {
    console.log("canceled");
    status(bus, holding.get(taskId).ids, "CANCELED", "stopped");
    holding.get(taskId).release();
  },
};

const app = express();
const server = app.listen(0, "127.0.0.1", () => {
  const url = `http://127.0.0.1:${server.address().port}`;
  const card = AgentCard.fromJSON({
    name: "far",
    capabilities: { streaming: true },
    supportedInterfaces: [{ url: `${url}/rpc`, protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  });
  const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
  app.use((request, response, next) => (request.get("Authorization") === "Bearer dummy-key" ? next() : response.sendStatus(401)));
  app.use("/.well-known/agent-card.json", agentCardHandler({ agentCardProvider: requestHandler }));
  app.use("/rpc", jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }));
  console.log(url);
});
