// Carries messages between Claude Code and Spotter's server, which decides what is asked, shown and answered
// (src/spotter/judges/host_bridge.py). No prompt waits for it, so it can neither hold nor drop one.
// It uses no `classic.*` event, since the host skips those on Team logins and under managed settings.
import type { EngineInterface, Register } from "claude-code";

type Stage = "user_input" | "turn_end";
type Schedule = { pollAfterPrompt: number; pollAfterReply: number; abortAfterTurn: number; listAfterStart: number[] };
type Descriptions = Record<string, string>;

const SERVER = "plugin:spotter:spotter";
// A call fails until the server has connected, so the first one is repeated.
const RETRY_MS = 500;
const TRIES = 30;
const COMMAND_TRIES = 10;

let schedule: (Schedule & { descriptions?: Descriptions }) | null = null;
// With `trim`, the shorter descriptions of skills. Once a conversation has begun they stay, so its prompt cache holds.
let listed: Descriptions = {};
let hasConversationBegun = false;
// By stage, what calls off the judge's calls on the latest prompt and on the latest reply.
const stages = { user_input: new AbortController(), turn_end: new AbortController() };
let wasPromptQueued = false;
let wasReplyAsked = false;

const tell = async ($: EngineInterface, message: Record<string, unknown>) => {
  const reply = await $.mcp.call(SERVER, "courier", message, { asApp: true });
  return JSON.parse(reply.content[0]?.text ?? "null");
};

// If the server cannot be reached, it asks in another way and reports what fails.
const later = ($: EngineInterface, milliseconds: number | undefined, work: () => Promise<unknown>) =>
  $.clock.after(milliseconds ?? 0, () => work().catch(() => {}));

const updateDescriptions = ($: EngineInterface) => {
  const latest = schedule?.descriptions ?? {};
  if (hasConversationBegun || JSON.stringify(latest) === JSON.stringify(listed)) return;
  listed = latest;
  $.ui.invalidate("command.describe");
};

const listTools = async ($: EngineInterface, event: string) => {
  const tools = await $.tool.list();
  schedule = (await tell($, { event, tools: tools.filter((tool) => tool.mcp) })) ?? schedule;
  updateDescriptions($);
};

const connect = async ($: EngineInterface, triesLeft: number) => {
  await listTools($, "SessionStart").catch(() => {});
  if (!schedule && triesLeft) later($, RETRY_MS, () => connect($, triesLeft - 1));
  for (const delay of schedule?.listAfterStart ?? []) later($, delay, () => listTools($, "SessionStart"));
};

const ask = ($: EngineInterface, request: Record<string, any>) => {
  const { stage, model, effort, system, prompt, schema, maxTokens, timeoutMs } = request;
  const { signal } = stages[stage as Stage];
  if (signal.aborted) return { reason: "aborted" };
  wasReplyAsked ||= stage === "turn_end";
  return $.model
    .complete({ model, effort, system, prompt, schema, maxTokens, timeoutMs }, { signal })
    .catch((error) => ({ refusal: String(error) }));
};

const poll = async ($: EngineInterface, hook: Record<string, unknown>) => {
  let next = await tell($, hook);
  while (next?.request) {
    const result = await ask($, next.request);
    next = await tell($, { ...hook, id: next.id, result });
  }
  for (const line of next?.lines ?? []) $.ui.log(line);
};

// The server knows each poll by the hook that comes with it.
const begin = ($: EngineInterface, stage: Stage, event: string, delay: number | undefined) => {
  stages[stage].abort();
  stages[stage] = new AbortController();
  later($, 0, async () => {
    const { promptId } = await $.session.info();
    later($, delay, () => poll($, { event, prompt_id: promptId }));
  });
};

// The answer has the shape of a hook's. With none, the command goes to the agent, and its hook carries it out.
const runCommand = async ($: EngineInterface, prompt: string) => {
  const { transcriptPath } = await $.session.info();
  const where = { session_id: await $.session.id(), cwd: await $.session.cwd(), transcript_path: transcriptPath };
  for (let tries = 0; tries < COMMAND_TRIES; tries++) {
    try {
      return await tell($, { event: "Command", prompt, ...where });
    } catch {
      await $.clock.sleep(RETRY_MS);
    }
  }
  return null;
};

export const register: Register = (on) => {
  on("session.start", ($, e, next) => {
    later($, RETRY_MS, () => connect($, TRIES));
    return next(e);
  });

  on("session.end", async ($, e, next) => {
    hasConversationBegun = false;
    const isTrimming = Object.keys({ ...listed, ...schedule?.descriptions }).length > 0;
    if (e.reason === "clear" && isTrimming) await listTools($, "Clear").catch(() => {});
    return next(e);
  });

  on("command.run", async ($, e, next) => {
    if (!e.command.startsWith("spotter:")) return next(e);
    later($, RETRY_MS, () => listTools($, "Command")); // A pause or a mute changes what is trimmed.
    const answer = await runCommand($, `/${e.command} ${e.args}`);
    if (!answer?.systemMessage) return next(e);
    const context = answer.hookSpecificOutput?.additionalContext;
    const text = answer.systemMessage.replace(/^Spotter: /gm, ""); // The host puts the plugin's name first.
    return { text, context: context ? [context] : undefined, isTextDisplayOnly: true };
  });

  on("command.describe", ($, e, next) => {
    const description = Object.hasOwn(listed, e.command) ? listed[e.command] : undefined;
    return next(description ? { ...e, description } : e);
  });

  on("prompt.submit", ($, e, next) => {
    stages.turn_end.abort(); // A verdict on a reply is of no use after the next prompt.
    hasConversationBegun = true;
    wasPromptQueued = e.turnId !== undefined;
    begin($, "user_input", "UserPromptSubmit", schedule?.pollAfterPrompt);
    if (!schedule) later($, 0, () => listTools($, "UserPromptSubmit"));
    return next(e);
  });

  on("turn.step", async function* ($, e, next) {
    const step = yield* next(e);
    if (!e.agentId && !step.toolUses.length && step.stopReason !== null) {
      wasReplyAsked = false;
      begin($, "turn_end", "Stop", schedule?.pollAfterReply);
      later($, schedule?.pollAfterReply, () => listTools($, "Stop"));
    }
    return step;
  });

  // It comes after the Stop hook, which may wait for the verdict on the prompt.
  on("turn.complete", ($, e, next) => {
    if (e.agentId) return next(e);
    const { user_input: onPrompt, turn_end: onReply } = stages;
    if (!wasPromptQueued) onPrompt.abort();
    wasPromptQueued = false;
    if (wasReplyAsked) later($, schedule?.abortAfterTurn, async () => onReply.abort());
    return next(e);
  });
};
