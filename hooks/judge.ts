// Carries messages between Claude Code and Spotter's server, which decides what is asked and when
// (src/spotter/judges/host_bridge.py). No hook awaits anything here, so this can neither hold nor drop a prompt.
// It uses no `classic.*` event, since the host skips those on Team logins and under managed settings.
import type { EngineInterface, Register } from "claude-code";

// The server knows each by the hook that comes with it.
const PROMPT = { event: "UserPromptSubmit", stage: "user_input" };
const REPLY = { event: "Stop", stage: "turn_end" };
type Occasion = typeof PROMPT;
type Schedule = { pollAfterPrompt: number; pollAfterReply: number; abortAfterTurn: number; listAfterStart: number[] };

const SERVER = "plugin:spotter:spotter";
// A call fails until the server has connected, so the first one is repeated.
const RETRY_MS = 500;
const TRIES = 30;

let schedule: Schedule | null = null;
let current = { occasion: PROMPT, abort: new AbortController(), hasAsked: false };

const tell = async ($: EngineInterface, message: Record<string, unknown>) => {
  const reply = await $.mcp.call(SERVER, "courier", message, { asApp: true });
  return JSON.parse(reply.content[0]?.text ?? "null");
};

// If the server cannot be reached, it asks in another way and reports what fails.
const later = ($: EngineInterface, milliseconds: number | undefined, work: () => Promise<unknown>) =>
  $.clock.after(milliseconds ?? 0, () => work().catch(() => {}));

const listTools = async ($: EngineInterface, event: string) => {
  const tools = await $.tool.list();
  schedule = (await tell($, { event, tools: tools.filter((tool) => tool.mcp) })) ?? schedule;
};

const connect = async ($: EngineInterface, triesLeft: number) => {
  await listTools($, "SessionStart").catch(() => {});
  if (!schedule && triesLeft) later($, RETRY_MS, () => connect($, triesLeft - 1));
  for (const delay of schedule?.listAfterStart ?? []) later($, delay, () => listTools($, "SessionStart"));
};

const ask = ($: EngineInterface, request: Record<string, any>) => {
  const { stage, model, effort, system, prompt, schema, maxTokens, timeoutMs } = request;
  if (stage !== current.occasion.stage) return { reason: "aborted" };
  current.hasAsked = true;
  return $.model
    .complete({ model, effort, system, prompt, schema, maxTokens, timeoutMs }, { signal: current.abort.signal })
    .catch((error) => ({ refusal: String(error) }));
};

const poll = async ($: EngineInterface, hook: Record<string, unknown>) => {
  let next = await tell($, hook);
  while (next) {
    const result = await ask($, next.request);
    next = await tell($, { ...hook, id: next.id, result });
  }
};

// A verdict on a prompt is of no use after the reply, nor one on a reply after the next prompt.
const begin = ($: EngineInterface, occasion: Occasion, delay: number | undefined) => {
  current.abort.abort();
  current = { occasion, abort: new AbortController(), hasAsked: false };
  later($, 0, async () => {
    const { promptId } = await $.session.info();
    later($, delay, () => poll($, { event: occasion.event, prompt_id: promptId }));
  });
};

export const register: Register = (on) => {
  on("session.start", ($, e, next) => {
    later($, RETRY_MS, () => connect($, TRIES));
    return next(e);
  });

  on("prompt.submit", ($, e, next) => {
    begin($, PROMPT, schedule?.pollAfterPrompt);
    if (!schedule) later($, 0, () => listTools($, PROMPT.event));
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    const step = yield* next(e);
    if (!e.agentId && !step.toolUses.length && step.stopReason !== null) {
      begin($, REPLY, schedule?.pollAfterReply);
      later($, schedule?.pollAfterReply, () => listTools($, REPLY.event));
    }
    return step;
  });

  on("turn.complete", ($, e, next) => {
    const { occasion, abort, hasAsked } = current;
    if (!e.agentId && hasAsked) later($, occasion === REPLY ? schedule?.abortAfterTurn : 0, async () => abort.abort());
    return next(e);
  });
};
