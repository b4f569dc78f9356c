// Connects OpenCode to rtk-hook. `rtk-hook install opencode` writes this file.
//
// rtk-hook makes the decision. This plugin adds what only code inside OpenCode
// can know: the permission rules of the agent that is at work.
import { execFile } from "node:child_process"

const RTK_HOOK = []

const TIMEOUT_MS = 10_000
// rtk-hook never changes an output of fewer bytes, so a shorter one is not sent.
const SHORTEST_RESULT = 400
const UNKNOWN_RULES = [{ permission: "*", pattern: "*", action: "ask" }]

export const RtkHook = async ({ client, directory }) => {
  // The agents that each session has used, the latest first.
  const used = new Map()

  async function rules(id) {
    const [agents, session] = await Promise.all([client.app.agents(), client.session.get({ path: { id } })])
    // Hidden agents write titles and summaries on the side.
    const agent = used
      .get(id)
      .map((name) => agents.data.find((known) => known.name === name))
      .find((known) => !(known.hidden && known.native))
    return [...agent.permission, ...(session.data.permission ?? [])]
  }

  return {
    "chat.params": async ({ sessionID, agent }) => {
      used.set(sessionID, [...new Set([agent, ...(used.get(sessionID) ?? [])])])
    },

    "tool.execute.before": async ({ tool, sessionID }, { args }) => {
      if (tool !== "bash") return
      const payload = {
        tool_name: tool,
        tool_input: args,
        cwd: directory,
        rules: await rules(sessionID).catch(() => UNKNOWN_RULES),
      }
      const reply = await ask(payload).catch(unanswered)
      if (reply.block) throw new Error(reply.block)
      if (reply.command) args.command = reply.command
    },

    "tool.execute.after": async ({ tool, sessionID, callID, args }, result) => {
      if (tool !== "bash" || Buffer.byteLength(result?.output ?? "") < SHORTEST_RESULT) return
      const payload = {
        hook_event_name: "tool.execute.after",
        tool_name: tool,
        tool_input: args,
        tool_response: result.output,
        exit_code: result.metadata?.exit,
        cwd: directory,
        session_id: sessionID,
        tool_use_id: callID,
      }
      // If the hook fails, the output stands.
      const reply = await ask(payload).catch(() => ({}))
      if (reply.output) result.output = reply.output
    },
  }
}

async function ask(payload) {
  const output = await new Promise((resolve, reject) => {
    const [program, ...args] = RTK_HOOK
    const hook = execFile(program, args, { timeout: TIMEOUT_MS }, (error, stdout) => (error ? reject(error) : resolve(stdout)))
    hook.stdin.on("error", reject).end(JSON.stringify(payload))
  })
  return JSON.parse(output || "{}") ?? {}
}

// Without the publish guard, a broken hook only costs the rewrite.
function unanswered(error) {
  if (!RTK_HOOK.includes("--publish-guard")) return {}
  return { block: `rtk-hook's publish guard: the command is blocked, because the hook cannot judge it: ${error.message}` }
}
