// Carries messages between Claude Code and Spotter's server, which decides what is asked, shown and answered.
// It holds a prompt only for the server's hint, and lets it go on at a deadline, at Esc and on any error.
// It uses no `classic.*` event, since the host skips those on Team logins and under managed settings.
import type { EngineInterface, Register } from "claude-code";

type Stage = "user_input" | "turn_end";
type Descriptions = Record<string, string>;
type ModelCall = { stage: Stage; abortAfterTurn: number | null; controller: AbortController };

const SERVER = "plugin:spotter:spotter";
// A call fails until the server has connected, so the first one is repeated.
const RETRY_MS = 500;
const TRIES = 30;
const COMMAND_TRIES = 10;
// MCP servers connect one by one after the start.
const LIST_AFTER_START_MS = [1500, 4500, 14_500];
// The server answers within `wait_seconds`, which is at most 15. This limit is for a server that is frozen.
const HOLD_MS = 17_000;
// A call costs the host 5 ms, so the poll waits until a prompt that does not need the judge has gone to the model.
const POLL_AFTER_PROMPT_MS = 30;
// `claude -p` waits at its exit for an open call, but not for a timer. This delay lets a finished run exit first.
const POLL_AFTER_REPLY_MS = 500;
const POLL_SECONDS = 20;

// Esc withdraws a turn's opening prompt if the agent has not answered yet.
const newTurn = (unansweredRow = "") => ({ promptId: "", unansweredRow });

let isConnected = false;
// The skills' shorter descriptions, for `trim`. Those shown stay fixed during a conversation, to keep its prompt cache.
let latestDescriptions: Descriptions = {};
let shownDescriptions: Descriptions = {};
let hasConversationBegun = false;
let promptsEntered = 0;
let turnsCompleted = 0;
let replyPoll: { cancel: () => void } | undefined;
let endHold = () => {};
// The latest prompt's turn. A queued prompt can open the next one before the host reports that the last is complete.
let turn = newTurn();
let stoppedTurn = turn;
const modelCalls = new Set<ModelCall>();

const callServer = async ($: EngineInterface, message: Record<string, unknown>) => {
  const reply = await $.mcp.call(SERVER, "bridge", message, { asApp: true });
  return JSON.parse(reply.content[0]?.text ?? "null");
};

// The fields that every hook has. The server answers an event that has them as it does a hook.
const hookFields = async ($: EngineInterface) => {
  const [info, id, cwd] = await Promise.all([$.session.info(), $.session.id(), $.session.cwd()]);
  return { session_id: id, cwd, transcript_path: info.transcriptPath, prompt_id: info.promptId ?? "" };
};

const callAsHook = async ($: EngineInterface, event: string, fields: Record<string, unknown>) =>
  callServer($, { event, ...(await hookFields($)), ...fields });

// Errors are ignored: a server that the module cannot reach asks the judge in another way, and reports what fails.
const later = ($: EngineInterface, milliseconds: number, work: () => Promise<unknown>) =>
  $.clock.after(milliseconds, () => work().catch(() => {}));

// The host puts the plugin's name before each line.
const withoutOwnName = (text: string) => text.replace(/^Spotter(: | (?=suggested ))/gm, "");

const listTools = async ($: EngineInterface, isAfterTurn = false) => {
  const tools = await $.tool.list();
  const answer = await callServer($, {
    tools: tools.filter((tool) => tool.mcp),
    is_after_turn: isAfterTurn,
    rate_limits: (await $.session.usage()).rateLimits,
  });
  if (!answer) return;
  isConnected = true;
  latestDescriptions = answer.descriptions;
  if (hasConversationBegun || JSON.stringify(latestDescriptions) === JSON.stringify(shownDescriptions)) return;
  shownDescriptions = latestDescriptions;
  $.ui.invalidate("command.describe");
};

const connect = async ($: EngineInterface, triesLeft: number) => {
  await listTools($).catch(() => {});
  if (isConnected) for (const delay of LIST_AFTER_START_MS) later($, delay, () => listTools($));
  else if (triesLeft) later($, RETRY_MS, () => connect($, triesLeft - 1));
};

// Outside the terminal, an open model call holds up the next turn. The server says how long it may outlast its turn.
const abortInTime = ($: EngineInterface, { abortAfterTurn, controller }: ModelCall) => {
  if (abortAfterTurn !== null) $.clock.after(abortAfterTurn, () => controller.abort());
};

const askModel = async ($: EngineInterface, request: Record<string, any>, isTurnOver: boolean) => {
  const { stage, abortAfterTurn, model, effort, system, prompt, schema, maxTokens, timeoutMs } = request;
  const call = { stage, abortAfterTurn, controller: new AbortController() };
  modelCalls.add(call);
  if (isTurnOver) abortInTime($, call);
  const result = await $.model
    .complete({ model, effort, system, prompt, schema, maxTokens, timeoutMs }, { signal: call.controller.signal })
    .catch((error) => ({ refusal: String(error) }));
  modelCalls.delete(call);
  return result;
};

const poll = async ($: EngineInterface, stage: Stage, completedBefore = turnsCompleted) => {
  let next = await callServer($, { stage, timeout_seconds: POLL_SECONDS });
  while (next?.request) {
    const result = await askModel($, next.request, turnsCompleted > completedBefore);
    next = await callServer($, { stage, timeout_seconds: POLL_SECONDS, id: next.id, result });
  }
  for (const line of next?.lines ?? []) $.ui.log(line);
};

const reportPrompt = async ($: EngineInterface, fields: Record<string, unknown>) => {
  promptsEntered += 1;
  // A verdict on a reply is of no use after the next prompt.
  replyPoll?.cancel();
  for (const call of modelCalls) if (call.stage === "turn_end") call.controller.abort();
  const common = await hookFields($);
  turn.promptId = common.prompt_id;
  const answered = callServer($, { event: "PromptEntered", ...common, ...fields });
  const completedBefore = turnsCompleted;
  later($, POLL_AFTER_PROMPT_MS, () => poll($, "user_input", completedBefore));
  if (!isConnected) later($, 0, () => listTools($));
  return answered;
};

// Holds a prompt that every hook has let through, until the server has said whether a hint goes with it.
const holdForHint = async ($: EngineInterface, row: Record<string, any>, joinsTurn: boolean) => {
  if (row.agentId || (joinsTurn && row.message.name !== "queued_command")) return;
  if (!joinsTurn) turn = newTurn(row.uuid);
  const prompt = row.message.content.flatMap((block: { text?: string }) => block.text ?? []).join("\n");
  const released = new Promise((release) => (endHold = () => release(null)));
  const deadline = $.clock.after(HOLD_MS, endHold);
  const answered = reportPrompt($, { prompt, row: row.uuid, joins_turn: joinsTurn }).catch(() => null);
  const answer = await Promise.race([answered, released]);
  deadline.cancel();
  const text = answer?.hookSpecificOutput?.additionalContext;
  if (text) await $.session.append({ message: { type: "user", content: [{ type: "text", text }] } });
  if (answer?.systemMessage) for (const line of withoutOwnName(answer.systemMessage).split("\n")) $.ui.log(line);
};

const reportEsc = async ($: EngineInterface, stopped: typeof turn) => {
  const rows = await $.session.messages({ last: 20 });
  const row = stopped.unansweredRow;
  stopped.unansweredRow = "";
  await callAsHook($, "Interrupted", { prompt_id: stopped.promptId, no_reply: true });
  if (row && Array.isArray(rows) && !rows.some(({ uuid }) => uuid === row)) {
    await callAsHook($, "Rewound", { last_kept_row: rows.at(-1)?.uuid ?? "", no_reply: true });
  }
};

// If the server does not answer, the command goes to the agent as a prompt, and the prompt's hook carries it out.
const runCommand = async ($: EngineInterface, prompt: string) => {
  for (let tries = 0; tries < COMMAND_TRIES; tries++) {
    try {
      return await callAsHook($, "Command", { prompt, prompt_id: "" });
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
    const isTrimming = Object.keys({ ...shownDescriptions, ...latestDescriptions }).length > 0;
    if (e.reason === "clear" && isTrimming) await listTools($).catch(() => {});
    return next(e);
  });

  on("command.run", async ($, e, next) => {
    if (!e.command.startsWith("spotter:")) return next(e);
    later($, RETRY_MS, () => listTools($)); // A pause or a mute changes what is trimmed.
    const answer = await runCommand($, `/${e.command} ${e.args}`);
    if (!answer?.systemMessage) return next(e);
    const context = answer.hookSpecificOutput?.additionalContext;
    const text = withoutOwnName(answer.systemMessage);
    return { text, context: context ? [context] : undefined, isTextDisplayOnly: true };
  });

  on("command.describe", ($, e, next) => {
    const description = Object.hasOwn(shownDescriptions, e.command) ? shownDescriptions[e.command] : undefined;
    return next(description ? { ...e, description } : e);
  });

  // Reports a blocked prompt, and one that passed neither `session.append` door: a typed skill, or any prompt if a policy
  // closes the doors.
  on("prompt.submit", async ($, e, next) => {
    hasConversationBegun = true;
    const enteredBefore = promptsEntered;
    const result = await next(e);
    if (result.drop !== undefined) await callAsHook($, "PromptBlocked", { no_reply: true }).catch(() => {});
    if (result.drop === undefined && e.turnId === undefined && promptsEntered === enteredBefore) {
      turn = newTurn();
      later($, 0, () => reportPrompt($, { prompt: result.text, no_reply: true }));
    }
    return result;
  });

  on("session.append", { door: "prompt" }, async ($, e, next) => {
    await holdForHint($, e, false).catch(() => {});
    return next(e);
  });

  on("session.append", { door: "delivery" }, async ($, e, next) => {
    await holdForHint($, e, true).catch(() => {});
    return next(e);
  });

  on("session.stop", ($, e, next) => {
    stoppedTurn = turn;
    endHold();
    return next(e);
  });

  on("session.load", async ($, e, next) => {
    const isSameConversation = e.id === (await $.session.id());
    const result = await next(e);
    if (e.messages && isSameConversation && result.skip === undefined) {
      const lastKept = e.messages.findLast((row) => row.handle)?.handle ?? "";
      later($, 0, () => callAsHook($, "Rewound", { last_kept_row: lastKept, no_reply: true }));
    }
    return result;
  });

  on("turn.step", async function* ($, e, next) {
    const running = turn;
    const step = yield* next(e);
    if (e.agentId || step.stopReason === null) return step;
    running.unansweredRow = "";
    if (!step.toolUses.length) {
      replyPoll?.cancel();
      replyPoll = later($, POLL_AFTER_REPLY_MS, () => poll($, "turn_end"));
      later($, POLL_AFTER_REPLY_MS, () => listTools($, true));
    }
    return step;
  });

  on("turn.complete", ($, e, next) => {
    if (e.agentId) return next(e);
    const stopped = stoppedTurn;
    turnsCompleted += 1;
    if (e.reason === "aborted") later($, 0, () => reportEsc($, stopped));
    for (const call of modelCalls) abortInTime($, call);
    return next(e);
  });
};
