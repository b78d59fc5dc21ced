// The globals of an Errand workflow. `errand workflows --types` prints this file.

/** What the workflow was started with: any JSON, or undefined. */
declare const args: any

interface AgentOptions {
  /** The task's title. */
  label?: string
  /** The phase to show it under, in place of the current one. */
  phase?: string
  /** An alias such as sonnet, provider/model, or harness:model. */
  model?: string
  effort?: string
  /** An agent from `errand agents`, or general-purpose, Explore or Plan. */
  agentType?: string
  /** Work in a worktree, and hold the edits. */
  isolation?: 'worktree'
  disallowedTools?: string[]
}

/** Runs an agent, and gives an object that fits the JSON Schema, or null if the agent failed. */
declare function agent(prompt: string, options: AgentOptions & { schema: object }): Promise<any>
/** Runs an agent, and gives its answer, or null if it failed. */
declare function agent(prompt: string, options?: AgentOptions): Promise<string | null>

/** Runs the functions side by side, and gives their results in order. One that throws gives null. */
declare function parallel<T>(functions: Array<() => T>): Promise<Array<Awaited<T> | null>>

/** Takes each item through the stages, without waiting for the others. A throw or a null ends that item with null. */
declare function pipeline<T>(items: T[], ...stages: Array<(previous: any, item: T, index: number) => any>): Promise<any[]>

/** Runs a saved workflow, and gives its result. It throws if that fails. */
declare function workflow(which: string | { scriptPath: string }, args?: any): Promise<any>

/** Shows the calls that follow under a title. */
declare function phase(title: string): void
/** Adds a line to the workflow's log and progress. */
declare function log(...values: any[]): void
declare const console: Record<'log' | 'info' | 'warn' | 'error' | 'debug', typeof log>

/** The timer is durable: it outlasts a restart, and holds no process. */
declare function setTimeout(callback: (...values: any[]) => void, milliseconds?: number, ...values: any[]): number
declare function clearTimeout(id: number | undefined): void

/** The run's budget_tokens, and the tokens of the calls that have returned. */
declare const budget: { readonly total: number | null, spent(): number, remaining(): number }

declare const errand: {
  /** Runs any task, and gives it once it has ended. One that fails is a value, not a throw. */
  task(spec: Errand.Spec): Promise<Errand.Task>
  /** Runs a program. No shell reads the list. The output is the last 1 MiB of both streams. */
  exec(argv: Array<string | number>, spec?: Errand.Spec): Promise<{
    ok: boolean, exit_code: number | null, output: string, truncated?: true, error?: Errand.Error
  }>
  /** Continues an agent that has ended, and gives it after that turn. */
  message(task: string | Errand.Task, text: string): Promise<Errand.Task>
  /** Lands held edits, in the checkout or on a branch, and gives the task after that. */
  land(task: string | Errand.Task, options?: { branch?: string, message?: string }): Promise<Errand.Task>
  /** Asks whoever started the workflow, and gives the answer. */
  ask(question: string): Promise<string>
  /** The run's own access and budget. */
  readonly access: 'read' | 'ask' | 'write' | 'full'
  readonly budget_usd: number | null
  readonly budget_tokens: number | null
}

declare namespace Errand {
  interface Artifact {
    name?: string
    path?: string
    url?: string
  }
  interface Changes {
    state?: string
    reason?: string
    ref?: string
    base?: string
    files?: Array<string>
    conflicts?: Array<string>
    protected?: Array<string>
    in_place?: boolean
    undone?: Array<string>
    verified?: boolean
    checks_changed?: Array<string>
    review?: Verdict
    gate?: Array<GateRun>
    branch?: string
    replaces?: Array<string>
    gathered_in?: string
    path?: string
    aside?: string
    landing?: boolean
  }
  interface Child {
    id?: string
    name?: string
    state?: 'queued' | 'running' | 'awaiting_input' | 'succeeded' | 'failed' | 'canceled'
    summary?: string
    phase?: string
    changes?: string
    branch?: string
    gathered_in?: string
  }
  interface Error {
    kind?: string
    message?: string
  }
  interface Finding {
    path?: string
    line?: number
    text?: string
  }
  interface Firing {
    started_at?: string
    finished_at?: string
    exit_code?: number
    error?: Error
    changed?: boolean
  }
  interface GateRun {
    round?: number
    tree?: string
    kind?: string
    passed?: boolean
    seconds?: number
  }
  interface HarnessSession {
    harness?: string
    id?: string
    dir?: string
  }
  interface InputRequest {
    id?: string
    prompt?: string
    approval?: boolean
    asked_at?: string
    deadline?: string
  }
  interface Item {
    id?: string
    subject?: string
    description?: string
    status?: string
    owner?: string
    blocked_by?: Array<string>
  }
  interface Member {
    id?: string
    name?: string
    lead?: boolean
    status?: string
    state?: 'queued' | 'running' | 'awaiting_input' | 'succeeded' | 'failed' | 'canceled'
    agent?: string
    category?: string
    harness?: string
    model?: string
    unread?: number
  }
  interface Monitor {
    schedule?: string
    timezone?: string
    next_at?: string
    firings?: number
    history?: Array<Firing>
  }
  interface Progress {
    current?: number
    total?: number
    label?: string
  }
  interface Remark {
    kind?: string
    tool?: string
    text?: string
  }
  interface Spec {
    /** An agent's whole instruction: unless forked it sees nothing else. */
    prompt?: string
    /** A shell command, in place of a prompt. */
    command?: string
    /** Specs to run side by side, or by their needs. They inherit model, cwd and so on. */
    tasks?: Array<Spec>
    /** Specs to run in order. In a prompt, {previous} is the last step's output. */
    chain?: Array<Spec>
    /** A saved one, from list_agents. */
    workflow?: string
    /** JavaScript workflow: await agent(prompt), parallel(fns), errand.task(spec), errand.exec(argv). */
    script?: string
    /** The file that script was read from, which errors name. */
    script_file?: string
    /** For a workflow. */
    args?: any
    /** A step's id. */
    id?: string
    /** Ids to wait for. In a prompt, {steps.ID} is that step's output. */
    needs?: Array<string>
    /** Cancel the other tasks at a failure. */
    fail_fast?: boolean
    /** Isolated tries, of which one lands. */
    best_of?: number
    /** With best_of: the agent that picks. Default: the smallest change. */
    judge?: Spec
    /** Works in place of the id. */
    name?: string
    /** A short title. */
    description?: string
    /** A role from list_agents. Default: worker. */
    agent?: string
    /** Picks the models, as quick or deep does. */
    category?: string
    /** provider/model, or as in claude:opus. */
    model?: string
    /** Reasoning: low to max. */
    effort?: string
    /** Who runs it: claude, codex or one from list_agents. */
    harness?: string
    /** Skills for its prompt. */
    skills?: Array<string>
    /** Pictures or text files to attach. */
    files?: Array<string>
    /** The user's MCP servers to give it, or none. Default: the usual. */
    mcp?: Array<string>
    /** A cluster pool. Implies isolated. */
    pool?: string
    /** Your phase of work, which bars some agents. */
    phase?: string
    /** fresh (default), or fork: it gets your conversation. */
    context?: string
    /** A task whose conversation it gets. */
    fork?: string
    /** What context fork starts from, for a caller that is not a task. */
    conversation?: Array<Remark>
    /** Nobody will answer it, and approvals are denied. */
    unattended?: boolean
    /** Where to work. Default: here. */
    cwd?: string
    /** read, ask (you approve each change), write (default: inside cwd) or full (no sandbox). */
    access?: 'read' | 'ask' | 'write' | 'full'
    /** What its commands may reach: [all], [off] or hosts. */
    network?: string | Array<string>
    /** Work in a git worktree, and merge the edits at the end. */
    isolated?: boolean
    /** auto (default), manual (hold for land_task) or branch. Implies isolated. */
    land?: string
    /** A command that must pass before the edits are merged. Implies isolated. */
    verify?: string
    /** A git ref to start from. Implies land: branch. */
    base?: string
    /** An agent that must approve the edits: {agent: reviewer}, or {prompt: what to look for}. Implies isolated. */
    review?: Spec
    /** Tries at verify and review. Default 3. */
    rounds?: number
    /** Globs that it may not change. Implies isolated. */
    protect?: Array<string>
    /** JSON Schema of its result. */
    result_schema?: any
    /** Limit on one prompt or message. */
    timeout_seconds?: number
    /** How often to start over after a failure. */
    retries?: number
    /** Cap on the cost of it and all below it. */
    budget_usd?: number
    /** Cap on the tokens of it and all below it. */
    budget_tokens?: number
    /** With command or workflow: cron, @every 5m or a time. */
    schedule?: string
    /** Such as Europe/Berlin. */
    timezone?: string
    /** Repeating a key returns the first task. */
    key?: string
    /** Notices: on_end (default; also questions), on_activity (also progress) or silent. */
    wake?: 'on_end' | 'on_activity' | 'silent'
    /** true (delegate's default) returns at once; false waits for the end. */
    background?: boolean
  }
  interface Task {
    id: string
    name: string
    kind: 'subagent' | 'background_tool' | 'group' | 'monitor' | 'external_agent' | 'team' | 'workflow'
    display_name?: string
    state: 'queued' | 'running' | 'awaiting_input' | 'succeeded' | 'failed' | 'canceled'
    state_detail?: string
    activity?: string
    turn?: number
    attempt?: number
    session_id?: string
    parent_id?: string
    step_id?: string
    needs?: Array<string>
    phase?: string
    agent?: string
    category?: string
    harness?: string
    model?: string
    access?: 'read' | 'ask' | 'write' | 'full'
    cwd?: string
    node?: string
    project?: string
    harness_session?: HarnessSession
    progress?: Progress
    input_request?: InputRequest
    summary?: string
    output?: string
    result?: any
    exit_code?: number
    artifacts?: Array<Artifact>
    error?: Error
    usage?: Usage
    changes?: Changes
    children?: Array<Child>
    monitor?: Monitor
    team?: Team
    tries?: Tries
    unsettled?: boolean
    failing?: boolean
    warnings?: Array<string>
    notice_id?: string
    created_at?: string
    started_at?: string
    finished_at?: string
    cancel_requested_at?: string
  }
  interface Team {
    members?: Array<Member>
    unread?: number
    sent?: number
    board?: Array<Item>
  }
  interface Tries {
    count?: number
    winner?: string
    reason?: string
  }
  interface Usage {
    input_tokens?: number
    output_tokens?: number
    cache_read_tokens?: number
    cache_write_tokens?: number
    cost_usd?: number
    known_cost_usd?: number
    steps?: number
  }
  interface Verdict {
    approved?: boolean
    findings?: Array<Finding>
  }
}
