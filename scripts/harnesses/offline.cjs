// promptfoo reports that telemetry is off by sending an event, so it gets no network at all.
const refuse = () => {
  throw new Error("offline");
};
globalThis.fetch = async () => refuse();
require("node:net").Socket.prototype.connect = refuse;
