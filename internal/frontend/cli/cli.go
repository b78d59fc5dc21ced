package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/errand/errand/client"
	"github.com/errand/errand/internal/frontend/launch"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// Program holds the parts of Errand that the command line starts but does not import.
type Program struct {
	// RunDaemon serves until its context ends or a client stops it.
	RunDaemon func(context.Context, config.Env) error
	// Migrate copies a home's store into its cluster's database.
	Migrate func(context.Context, config.Env) (task.Migration, error)
	// Backup copies a home's tasks to a new folder.
	Backup func(context.Context, config.Env, string) (task.Backup, error)
	// ServeMCP serves MCP on standard input and output until the host leaves.
	ServeMCP func(context.Context, *client.Client) error
}

// app is one run of the command line.
type app struct {
	program        Program
	env            config.Env
	stdin          *os.File
	stdout, stderr *stream
	json           bool
	// private is set while the daemon is one that ends with this process.
	private bool
}

// Main runs the command in os.Args and returns its exit status.
func Main(program Program) int {
	// With a handler, a write to a broken pipe fails where it would have ended
	// the process, so that an unread notice can be handed back.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	a := &app{
		program: program, env: config.Env(os.Environ()),
		stdin: os.Stdin, stdout: newStream(os.Stdout), stderr: newStream(os.Stderr),
	}
	return a.exit(a.root(os.Args[1:]).Execute())
}

// Commands returns the tree of commands, for the manual to describe. They cannot be run.
func Commands() *cobra.Command { return new(app).root(nil) }

func (a *app) root(args []string) *cobra.Command {
	root := &cobra.Command{
		Use:   "errand",
		Short: "Delegate work to agents and commands, carry on, and collect the result",
		Long: `Errand runs delegated work for coding agents and for people. A task outlives the
terminal that started it. With no command, errand shows the current tasks.`,
		Example: `  errand demo
  errand run "Find out why TestLogin is flaky, and fix it"
  errand run -b --name audit --agent reviewer "Review the last commit"
  errand wait audit`,
		Version:       launch.Version(),
		Args:          knownCommand,
		RunE:          a.withClient(a.current),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetArgs(args)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetVersionTemplate("errand {{.Version}}\n")
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print only JSON on standard output, refusals too")
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		// Parsing stopped at the bad flag, which may come before --json.
		options := args
		if end := slices.Index(args, "--"); end >= 0 {
			options = args[:end]
		}
		a.json = a.json || slices.Contains(options, "--json") || slices.Contains(options, "--json=true")
		return flagError(cmd, err)
	})

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Start work", a.runCommand(), a.execCommand(), a.workflowsCommand(), a.teamCommand(), a.retryCommand())
	group("Follow and steer it", a.listCommand(), a.getCommand(), a.waitCommand(), a.logsCommand(), a.artifactCommand(),
		a.eventsCommand(), a.messageCommand(), a.cancelCommand(), a.attachCommand())
	group("Review and land edits", a.diffCommand(), a.pathCommand(), a.landCommand(), a.undoCommand(),
		a.discardCommand(), a.gcCommand())
	group("See everything", a.topCommand(), a.uiCommand(), a.usageCommand(), a.metricsCommand())
	group("Run a cluster", a.nodesCommand(), a.migrateCommand())
	group("Set up", a.setupCommand(), a.demoCommand(), a.agentsCommand(), a.doctorCommand(), a.trustCommand(),
		a.mcpCommand(), a.daemonCommand(), a.backupCommand(), a.tokenCommand(), a.schemaCommand(),
		a.completionCommand(), a.versionCommand())
	root.AddCommand(a.hookCommand(), a.paneCommand())
	root.SetHelpCommandGroupID("Set up")
	return root
}

// verb is a command that talks to the daemon.
type verb func(ctx context.Context, c *client.Client, args []string) error

func (a *app) withClient(run verb) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		c, err := a.connect(task.ViaCLI)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd.Context(), c, args)
	}
}

// connect returns a client that starts the daemon at its first call, if none runs.
func (a *app) connect(via task.Via) (*client.Client, error) {
	dir, err := workingDir()
	if err != nil {
		return nil, err
	}
	return launch.Connect(a.env, dir, via)
}

func workingDir() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", fmt.Errorf("find the working directory: %w", err)
	}
	return dir, nil
}

// interruptible returns a context that ends at Ctrl-C or SIGTERM. A second signal ends the process.
func interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// knownCommand refuses a word that names none of cmd's commands.
func knownCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if !cmd.HasParent() {
		if advice := adviceFor(args[0]); advice != "" {
			return invalid("unknown command %q; %s", text.Clip(args[0], 100), advice)
		}
	}
	var names []string
	for _, command := range cmd.Commands() {
		if command.IsAvailableCommand() {
			names = append(names, command.Name())
		}
	}
	return invalid("%s", text.Unknown("command", args[0], names))
}

// adviceFor answers a first word that is no typo, but a prompt or a habit from other tools.
func adviceFor(word string) string {
	switch word {
	case "status", "ps":
		return "`errand` alone shows the current tasks, and `errand get TASK` shows one"
	case "stop", "kill":
		return "`errand cancel TASK` stops a task, and `errand daemon stop` the daemon"
	case "init", "login", "config":
		return "`errand doctor` says what is missing and where the settings are, " +
			"and `errand setup` joins a coding agent"
	case "restore":
		return "`errand backup --help` says how to restore a backup"
	}
	if len(strings.Fields(word)) > 1 {
		return `to give a task to an agent, use: errand run "PROMPT"`
	}
	return ""
}
