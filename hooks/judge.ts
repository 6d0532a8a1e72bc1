// A courier between Claude Code and Spotter's server, which decides everything (src/spotter/judges/couriers.py).
// Nothing here is awaited by a hook, so it can neither hold nor drop a prompt. The host skips a hook that throws.
// It uses no `classic.*` event, since the host skips those on Team logins and under managed settings.

import type { EngineInterface, Register } from "claude-code";

// The server knows each by the hook that comes with it.
const PROMPT = { event: "UserPromptSubmit", stage: "user_input" };
const REPLY = { event: "Stop", stage: "turn_end" };
type Occasion = typeof PROMPT;

const SERVER = "plugin:spotter:spotter";
// MCP servers connect one by one after the start.
const VISITS_AFTER_START_MS = [500, 2000, 5000, 15000];
// A call costs the host 5 ms. By then a prompt that does not wait for the judge has gone to the model.
const VISIT_AFTER_PROMPT_MS = 30;
// `claude -p` waits at its exit for an open call, but not for a timer. By then a finished run has gone.
const VISIT_AFTER_REPLY_MS = 500;
// A call that is open when a turn ends holds the next turn of a host that is fed through stream-json.
const CALL_AFTER_TURN_MS = 3000;

let current = { occasion: PROMPT, abort: new AbortController(), hasAsked: false };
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

const ask = ($: EngineInterface, request: Record<string, any>) => {
  const { stage, model, effort, system, prompt, schema, maxTokens, timeoutMs } = request;
  if (stage !== current.occasion.stage) return { reason: "aborted" };
  current.hasAsked = true;
  return $.model
    .complete({ model, effort, system, prompt, schema, maxTokens, timeoutMs }, { signal: current.abort.signal })
    .catch((error) => ({ refusal: String(error) }));
};

const runErrands = async ($: EngineInterface, hook: Record<string, unknown>) => {
  let errand = await tell($, hook);
  while (errand) {
    const result = await ask($, errand.request);
    errand = await tell($, { ...hook, id: errand.id, result });
  }
};

// If the server cannot be reached, it asks in another way and reports what fails.
const later = ($: EngineInterface, milliseconds: number, work: () => Promise<unknown>) =>
  $.clock.after(milliseconds, () => work().catch(() => {}));

// A verdict on a prompt is of no use after the reply, nor one on a reply after the next prompt.
const begin = ($: EngineInterface, occasion: Occasion, milliseconds: number) => {
  current.abort.abort();
  current = { occasion, abort: new AbortController(), hasAsked: false };
  later($, 0, async () => {
    const { promptId } = await $.session.info();
    later($, milliseconds, () => runErrands($, { event: occasion.event, prompt_id: promptId }));
  });
};

export const register: Register = (on) => {
  on("session.start", ($, e, next) => {
    for (const milliseconds of VISITS_AFTER_START_MS) later($, milliseconds, () => listTools($, "SessionStart"));
    return next(e);
  });
  on("prompt.submit", ($, e, next) => {
    begin($, PROMPT, VISIT_AFTER_PROMPT_MS);
    if (!hasListedTools) later($, 0, () => listTools($, PROMPT.event));
    return next(e);
  });
  on("turn.step", async function* ($, e, next) {
    const step = yield* next(e);
    if (!e.agentId && !step.toolUses.length && step.stopReason !== null) {
      begin($, REPLY, VISIT_AFTER_REPLY_MS);
      later($, VISIT_AFTER_REPLY_MS, () => listTools($, REPLY.event));
    }
    return step;
  });
  on("turn.complete", ($, e, next) => {
    const { occasion, abort, hasAsked } = current;
    if (!e.agentId && hasAsked) $.clock.after(occasion === REPLY ? CALL_AFTER_TURN_MS : 0, () => abort.abort());
    return next(e);
  });
};
