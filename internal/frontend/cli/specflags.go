package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// specFlag is the flag for one field of a Spec.
type specFlag struct {
	name, short string
	// value is the placeholder in the help, or switchValue.
	value string
	help  string
	set   func(spec *task.Spec, value string) error
	// agentOnly keeps the flag off exec.
	agentOnly bool
	// repeats gathers every use of the flag, with commas between unless separator is set.
	repeats   bool
	separator string
	complete  cobra.CompletionFunc
}

// switchValue marks a flag that needs no value. The flag parser knows it by this name.
const switchValue = "bool"

const (
	budgetUSDHelp    = "limit on the cost of the task and all below it"
	budgetTokensHelp = "limit on the tokens of the task and all below it"
)

// specFlags is the table of every field that a flag can set.
func (a *app) specFlags() []specFlag {
	return []specFlag{{
		name: "background", short: "b", value: switchValue, help: "print the task's id and return at once",
		set: field(optional(strconv.ParseBool), func(s *task.Spec) **bool { return &s.Background }),
	}, {
		name: "workflow", value: "NAME", help: "run a saved workflow or plan, in place of a prompt", agentOnly: true,
		set: field(anyText, func(s *task.Spec) *string { return &s.Workflow }), complete: a.completeWorkflows,
	}, {
		name: "name", value: "NAME", help: "a handle that works wherever an id does",
		set: field(anyText, func(s *task.Spec) *string { return &s.Name }),
	}, {
		name: "description", value: "TEXT", help: "a short title for lists",
		set: field(anyText, func(s *task.Spec) *string { return &s.Description }),
	}, {
		name: "agent", value: "NAME", help: "the agent definition (default worker)", agentOnly: true,
		set: field(anyText, func(s *task.Spec) *string { return &s.Agent }), complete: a.completeAgents,
	}, {
		name: "category", value: "NAME", help: "a kind of work, such as quick or deep, that picks the models",
		agentOnly: true,
		set:       field(anyText, func(s *task.Spec) *string { return &s.Category }), complete: a.completeCategories,
	}, {
		name: "model", value: "PROVIDER/MODEL", help: "the model", agentOnly: true,
		set: field(anyText, func(s *task.Spec) *string { return &s.Model }),
	}, {
		name: "effort", value: "LEVEL", help: "the model's reasoning effort, such as low or high", agentOnly: true,
		set:      field(anyText, func(s *task.Spec) *string { return &s.Effort }),
		complete: completeChoices(config.Efforts()),
	}, {
		name: "harness", value: "NAME", agentOnly: true,
		help: "who runs the agent: builtin, claude, codex, opencode, gemini, pi, qwen, copilot or a configured one",
		set:  field(anyText, func(s *task.Spec) *string { return &s.Harness }),
	}, {
		name: "skill", value: "NAME", help: "a skill to put into the agent's prompt; may be repeated", agentOnly: true,
		repeats: true,
		set:     field(commaList, func(s *task.Spec) *[]string { return &s.Skills }),
	}, {
		name: "attach", value: "PATH", help: "a picture or a text file to go with the prompt; may be repeated",
		agentOnly: true, repeats: true, separator: pathSeparator, complete: completeFiles,
		set: field(pathList, func(s *task.Spec) *[]string { return &s.Files }),
	}, {
		name: "fork", value: "TASK", help: "start the agent with that task's conversation", agentOnly: true,
		set: field(anyText, func(s *task.Spec) *string { return &s.Fork }),
	}, {
		name: "context", value: "WHICH",
		help: "fresh (default), or inside a task, fork: start with that task's conversation", agentOnly: true,
		set:      field(oneOf("context", task.Contexts()), func(s *task.Spec) *task.Context { return &s.Context }),
		complete: completeChoices(task.Contexts()),
	}, {
		name: "fail-fast", value: switchValue, help: "with a plan's tasks: cancel the rest at the first failure",
		agentOnly: true,
		set:       field(strconv.ParseBool, func(s *task.Spec) *bool { return &s.FailFast }),
	}, {
		name: "best-of", value: "N", help: "run N isolated tries, and land the smallest change that passes --verify",
		set: field(positive(wholeNumber[int]), func(s *task.Spec) *int { return &s.BestOf }),
	}, {
		name: "judge", value: "PROMPT", help: "with --best-of: have an agent pick the winner, by these words",
		set: field(func(rubric string) (*task.Spec, error) { return &task.Spec{Prompt: rubric}, nil },
			func(s *task.Spec) **task.Spec { return &s.Judge }),
	}, {
		name: "mcp", value: "NAME", help: "one of your MCP servers to give the agent, or none; may be repeated",
		agentOnly: true, repeats: true,
		set: field(commaList, func(s *task.Spec) *[]string { return &s.MCP }),
	}, {
		name: "result-schema", value: "FILE", help: "JSON Schema that the task's structured result must fit",
		set: field(a.readSchema, func(s *task.Spec) *rawJSON { return &s.ResultSchema }), complete: completeDocuments,
	}, {
		name: "cwd", value: "DIR", help: "where to work (default here)",
		set: field(anyText, func(s *task.Spec) *string { return &s.Cwd }), complete: completeDirectories,
	}, {
		name: "access", value: "LEVEL",
		help: "read, ask, write or full (default write for an agent, full for a command)",
		set: field(oneOf("access level", task.AccessLevels()),
			func(s *task.Spec) *task.Access { return &s.Access }),
		complete: completeChoices(task.AccessLevels()),
	}, {
		name: "network", value: "HOSTS", help: "what its commands may reach: all, off or hosts; implies a sandbox",
		repeats: true,
		set: field(func(hosts string) (task.Network, error) { return task.Network{hosts}, nil },
			func(s *task.Spec) *task.Network { return &s.Network }),
	}, {
		name: "isolated", value: switchValue, help: "work in a private git worktree, and merge the edits at the end",
		set: field(optional(strconv.ParseBool), func(s *task.Spec) **bool { return &s.Isolated }),
	}, {
		name: "land", value: "HOW", help: "auto (into the checkout), manual (hold them) or branch; implies --isolated",
		set:      field(oneOf("way to land", task.Lands()), func(s *task.Spec) *task.Land { return &s.Land }),
		complete: completeChoices(task.Lands()),
	}, {
		name: "verify", value: "COMMAND", help: "a command that the merged edits must pass; implies --isolated",
		set: field(anyText, func(s *task.Spec) *string { return &s.Verify }),
	}, {
		name: "review", value: "TEXT", help: "have an agent approve the edits, by these words; implies --isolated",
		set: field(anyText, func(s *task.Spec) *string { return &reviewOf(s).Prompt }),
	}, {
		name: "reviewer", value: "MODEL", help: "the model that must approve the edits, such as codex:",
		set: field(anyText, func(s *task.Spec) *string { return &reviewOf(s).Model }),
	}, {
		name: "rounds", value: "N", help: "how often the edits may face --verify and --review (default 3)",
		set: field(positive(wholeNumber[int]), func(s *task.Spec) *int { return &s.Rounds }),
	}, {
		name: "protect", value: "GLOB", help: "files that the task may not change; may be repeated; implies --isolated",
		repeats: true,
		set:     field(globList, func(s *task.Spec) *[]string { return &s.Protect }),
	}, {
		name: "base", value: "REF", help: "a git ref to start from; implies --land branch",
		set: field(anyText, func(s *task.Spec) *string { return &s.Base }),
	}, {
		name: "unattended", value: switchValue,
		help: "nobody will answer: an agent decides for itself, and approvals are denied",
		set:  field(strconv.ParseBool, func(s *task.Spec) *bool { return &s.Unattended }),
	}, {
		name: "timeout", value: "DURATION", help: "limit on one turn, such as 90s or 15m",
		set: field(positive(seconds), func(s *task.Spec) *float64 { return &s.TimeoutSeconds }),
	}, {
		name: "retries", value: "N", help: "how many times to start over after a failure",
		set: field(optional(wholeNumber[int]), func(s *task.Spec) **int { return &s.Retries }),
	}, {
		name: "budget-usd", value: "DOLLARS", help: budgetUSDHelp,
		set: field(positive(amount), func(s *task.Spec) *float64 { return &s.BudgetUSD }),
	}, {
		name: "budget-tokens", value: "N", help: budgetTokensHelp,
		set: field(positive(wholeNumber[int64]), func(s *task.Spec) *int64 { return &s.BudgetTokens }),
	}, {
		name: "schedule", value: "WHEN", help: "make a monitor, in the background: a cron line, '@every 5m' or a time",
		set: field(anyText, func(s *task.Spec) *string { return &s.Schedule }),
	}, {
		name: "timezone", value: "ZONE", help: "the schedule's zone, such as Europe/Berlin (default yours)",
		set: field(anyText, func(s *task.Spec) *string { return &s.Timezone }),
	}, {
		name: "key", value: "KEY", help: "repeating a key gives the first task and starts nothing",
		set: field(anyText, func(s *task.Spec) *string { return &s.Key }),
	}, {
		name: "wake", value: "WHEN", help: "which notices to send: on_end (default), on_activity or silent",
		set:      field(oneOf("wake", task.Wakes()), func(s *task.Spec) *task.Wake { return &s.Wake }),
		complete: completeChoices(task.Wakes()),
	}, {
		name: "pool", value: "NAME", help: "run on any node of the cluster that serves this pool",
		set: field(anyText, func(s *task.Spec) *string { return &s.Pool }),
	}, {
		name: "phase", value: "NAME", help: "your workflow phase, in which some agents refuse to run",
		set: field(anyText, func(s *task.Spec) *string { return &s.Phase }),
	}}
}

// reviewOf returns the spec's review, which two flags fill in.
func reviewOf(spec *task.Spec) *task.Spec {
	if spec.Review == nil {
		spec.Review = &task.Spec{}
	}
	return spec.Review
}

// listedGlob is one pattern of a list with commas between. A comma in braces is part of the pattern.
var listedGlob = regexp.MustCompile(`(?:\{[^}]*\}|[^,])+`)

func globList(value string) ([]string, error) {
	patterns := listedGlob.FindAllString(value, -1)
	for i := range patterns {
		patterns[i] = strings.TrimSpace(patterns[i])
	}
	return patterns, nil
}

// pathSeparator is the one character that no path has.
const pathSeparator = "\x00"

func pathList(value string) ([]string, error) { return strings.Split(value, pathSeparator), nil }

func completeFiles(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return nil, cobra.ShellCompDirectiveDefault
}

func field[T any](parse parser[T], at func(*task.Spec) *T) func(*task.Spec, string) error {
	return func(spec *task.Spec, value string) (err error) {
		*at(spec), err = parse(value)
		return err
	}
}

// addSpecFlags gives cmd the flags that fit a kind of task. The function that
// it returns sets the fields whose flags were given, and leaves the others.
func (a *app) addSpecFlags(cmd *cobra.Command, kind task.Kind) func(*task.Spec) error {
	table := a.specFlags()
	given := map[string]string{}
	cmd.Flags().SortFlags = false
	for _, f := range table {
		if f.agentOnly && kind != task.KindAgent {
			continue
		}
		flag := cmd.Flags().VarPF(flagFunc{f.value, func(value string) error {
			if f.repeats {
				value = text.Joined(cmp.Or(f.separator, ","), given[f.name], value)
			}
			given[f.name] = value
			return nil
		}}, f.name, f.short, f.help)
		if f.value == switchValue {
			flag.NoOptDefVal = "true"
		}
		completeFlag(cmd, f.name, f.complete)
	}
	return func(spec *task.Spec) error {
		for _, f := range table {
			if value, ok := given[f.name]; ok {
				if err := f.set(spec, value); err != nil {
					return invalidIn("--"+f.name, err)
				}
			}
		}
		return nil
	}
}

// invalidIn names the flag or file that err is about.
func invalidIn(place string, err error) error {
	if task.IsKind(err, task.ErrOther) {
		return invalid("%s: %v", place, err)
	}
	return fmt.Errorf("%s: %w", place, err)
}

// addVerifyFlag lets a verb replace the verify command of a task that exists.
func addVerifyFlag(cmd *cobra.Command, command *string) {
	cmd.Flags().Var(into(command, "COMMAND", anyText), "verify", "replace the task's verify command from now on")
}

// addBudgetFlags lets a verb raise the budget of a task that exists.
func addBudgetFlags(cmd *cobra.Command, budget *task.Budget) {
	cmd.Flags().Var(into(&budget.BudgetUSD, "DOLLARS", positive(amount)), "budget-usd", "a new "+budgetUSDHelp)
	cmd.Flags().Var(into(&budget.BudgetTokens, "N", positive(wholeNumber[int64])), "budget-tokens",
		"a new "+budgetTokensHelp)
}
