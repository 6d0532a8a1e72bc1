// A courier between Claude Code and Spotter's server, which decides everything (src/spotter/judges/couriers.py).
// Nothing here is awaited by a hook, so it can neither hold nor drop a prompt. The host skips a hook that throws.

import type { ClassicHookInputs, EngineInterface, Register } from "claude-code";

type TurnEvent = ClassicHookInputs["UserPromptSubmit" | "Stop"];

const SERVER = "plugin:spotter:spotter";
// MCP servers connect one by one after the start.
const VISITS_AFTER_START_MS = [500, 2000, 5000, 15000];
// A call costs the host 5 ms. By then a prompt that does not wait for the judge has gone to the model.
const VISIT_AFTER_PROMPT_MS = 30;
// `claude -p` waits at its exit for an open call, but not for a timer. By then a finished run has gone.
const VISIT_AFTER_REPLY_MS = 500;

let latestCall = new AbortController();
let hasListedTools = false;

const tell = async ($: EngineInterface, message: Record<string, unknown>) => {
  const reply = await $.mcp.call(SERVER, "courier", message, { asApp: true });
  return JSON.parse(reply.content[0]?.text ?? "null");
};

const listTools = async ($: EngineInterface, event: string) => {
  const tools = await $.tool.list();
  await tell($, { event, tools: tools.filter((tool) => tool.mcp) });
  hasListedTools = true;
};

const runErrands = async ($: EngineInterface, e: TurnEvent) => {
  const hook = { event: e.hook_event_name, prompt_id: e.prompt_id };
  let errand = await tell($, hook);
  while (errand) {
    const result = await $.model
      .complete(errand.request, { signal: latestCall.signal })
      .catch((error) => ({ refusal: String(error) }));
    errand = await tell($, { ...hook, id: errand.id, result });
  }
};

// A verdict on a prompt is of no use after the reply, nor one on a reply after the next prompt.
const callOff = () => {
  latestCall.abort();
  latestCall = new AbortController();
};

// If the server cannot be reached, it asks in another way and reports what fails.
const later = ($: EngineInterface, milliseconds: number, work: () => Promise<void>) =>
  $.clock.after(milliseconds, () => work().catch(() => {}));

export const register: Register = (on) => {
  on("session.start", ($, e, next) => {
    for (const milliseconds of VISITS_AFTER_START_MS) later($, milliseconds, () => listTools($, "SessionStart"));
    return next(e);
  });
  on("classic.UserPromptSubmit", ($, e, next) => {
    callOff();
    later($, VISIT_AFTER_PROMPT_MS, () => runErrands($, e));
    if (!hasListedTools) later($, 0, () => listTools($, e.hook_event_name));
    return next(e);
  });
  on("classic.Stop", ($, e, next) => {
    callOff();
    later($, VISIT_AFTER_REPLY_MS, () => runErrands($, e));
    later($, VISIT_AFTER_REPLY_MS, () => listTools($, e.hook_event_name));
    return next(e);
  });
};
