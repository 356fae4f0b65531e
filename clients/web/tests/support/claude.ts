// Claude sessions: made up record by record, or the real CLI talking to the scripted model.
import { randomUUID } from "node:crypto";
import { existsSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { DRIGA, type Home, type Running } from "./home";
import { KEY, LAB, prepareLab, startInTmux } from "./lab";

/** Becomes its argument, with the same pid and input, and a controlling terminal. */
const IN_TERMINAL = `
import os, sys
os.setsid()
outer, inner = os.openpty()
for end in outer, os.open(os.ttyname(inner), os.O_RDWR): os.set_inheritable(end, True)
os.execv(sys.argv[1], sys.argv[1:])`;

export class Claude {
  readonly id = randomUUID();
  readonly transcript: string;
  /** A shell that has Claude's name, and runs each line of its input. */
  readonly process: Running;

  constructor(
    readonly home: Home,
    title: string,
    readonly cwd = home.project,
    hasTerminal = false,
  ) {
    const standIn = join(home.path, "claude");
    if (!existsSync(standIn)) symlinkSync(join(LAB, "stand-in"), standIn);
    this.process = hasTerminal ? home.start("python3", ["-c", IN_TERMINAL, standIn]) : home.start(standIn);
    this.transcript = join(home.path, `.claude/projects/-any-name/${this.id}.jsonl`);
    this.#row("user", { role: "user", content: "go" });
    this.title(title).status("busy");
  }

  title(aiTitle: string) {
    return this.#write({ type: "ai-title", aiTitle });
  }

  status(status: string, waitingFor?: string) {
    const { pid } = this.process.child;
    const stat = `/proc/${pid}/stat`;
    const procStart = existsSync(stat) ? readFileSync(stat, "utf8").split(") ")[1]?.split(" ")[19] : "";
    const file = { pid, procStart, sessionId: this.id, cwd: this.cwd, startedAt: 0, entrypoint: "cli" };
    const state = { status, waitingFor, statusUpdatedAt: Date.now() };
    this.home.write(`.claude/sessions/${pid}.json`, JSON.stringify({ ...file, ...state }));
    return this;
  }

  finish(text: string) {
    return this.#reply({ type: "text", text }, "end_turn").status("idle");
  }

  /** Starts a subagent in the background, which is at work or else has failed. */
  delegate(agentId: string, hasFailed = false) {
    const path = `${this.transcript.replace(/\.jsonl$/, "")}/subagents/agent-${agentId}`;
    this.home.write(
      `${path}.meta.json`,
      JSON.stringify({ agentType: "Explore", description: agentId, requestShape: "background" }),
    );
    const common = {
      sessionId: this.id,
      agentId,
      isSidechain: true,
      cwd: this.cwd,
      timestamp: new Date().toISOString(),
    };
    const failure = {
      type: "assistant",
      isApiErrorMessage: true,
      message: { id: agentId, model: "<synthetic>", content: [] },
    };
    const rows = [{ type: "user", message: { role: "user", content: "go" } }, ...(hasFailed ? [failure] : [])];
    this.home.write(`${path}.jsonl`, rows.map((row) => `${JSON.stringify({ ...common, ...row })}\n`).join(""));
    return this;
  }

  edit(path: string) {
    const id = this.call("Write", { file_path: path, content: "" });
    return this.#row("user", { content: [{ type: "tool_result", tool_use_id: id }] });
  }

  /** Makes the call, runs the hook and opens the dialog, in the order that Claude does. Returns the hook. */
  async ask(tool_name: string, tool_input: object): Promise<Running> {
    const count = async () => (await this.home.data("prompts")).prompts.length;
    const before = await count();
    this.call(tool_name, tool_input);
    const hook = this.offer(tool_name, tool_input);
    await expect.poll(count).toBe(before + 1);
    this.status("waiting", "permission prompt");
    return hook;
  }

  offer(tool_name: string, tool_input: object, more = {}): Running {
    const hook = this.home.start(DRIGA, ["hook", "claude", "PermissionRequest"]);
    const payload = { session_id: this.id, transcript_path: this.transcript, tool_name, tool_input, ...more };
    hook.child.stdin.end(JSON.stringify(payload));
    return hook;
  }

  call(name: string, input: object): string {
    const id = randomUUID();
    this.#reply({ type: "tool_use", id, name, input }, "tool_use");
    return id;
  }

  #reply(block: object, stop_reason: string) {
    const usage = { input_tokens: 1000, output_tokens: 200, cache_read_input_tokens: 4000 };
    return this.#row("assistant", { id: randomUUID(), model: "claude-opus-5-6", content: [block], stop_reason, usage });
  }

  #row(type: string, message: object) {
    const timestamp = new Date().toISOString();
    return this.#write({ parentUuid: null, type, message, timestamp, cwd: this.cwd, version: "2.1.358" });
  }

  #write(row: object) {
    this.home.append(this.transcript, `${JSON.stringify({ ...row, sessionId: this.id })}\n`);
    return this;
  }
}

export async function decisionOf(hook: Running) {
  return JSON.parse(await hook.firstLine()).hookSpecificOutput.decision;
}

/** Points the real CLI at a scripted model. Call it before starting the collector, whose Chat runs the CLI. */
export async function prepareRealClaude(home: Home) {
  prepareLab(home);
  const model = home.start("python3", [join(LAB, "claude_model.py"), "--log", home.write("model/requests", "")]);
  Object.assign(home.variables, {
    ANTHROPIC_BASE_URL: await model.firstLine(),
    ANTHROPIC_API_KEY: KEY,
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
    DISABLE_AUTOUPDATER: "1",
  });
  const state = {
    hasCompletedOnboarding: true,
    theme: "dark",
    hasSeenAutoDefaultNudge: true,
    customApiKeyResponses: { approved: [KEY], rejected: [] },
    projects: { [home.project]: { hasTrustDialogAccepted: true } },
  };
  home.write(".claude.json", JSON.stringify(state));
  home.write(".claude/settings.json", JSON.stringify({ permissions: { defaultMode: "default" } }));
}

export const startRealClaude = (home: Home, script: string) => startInTmux(home, "claude", script);
