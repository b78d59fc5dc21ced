package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/errand/errand/internal/frontend/launch"
	"github.com/errand/errand/internal/settings/service"
)

func (a *app) installCommand() *cobra.Command {
	var onlyPrint bool
	cmd := &cobra.Command{
		Use:   "install",
		Short: "Start the daemon at each login, so that schedules and waiting tasks survive a reboot",
		Long: `Write and enable a systemd user unit, or on macOS a launchd agent. It holds your
PATH and the place of Errand's home, and no secret.`,
		Example:           "  errand daemon install\n  errand daemon install --print",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.service()
			if err != nil {
				return err
			}
			status, err := launch.Status(cmd.Context(), a.env)
			if err == nil && !onlyPrint {
				err = s.Install(cmd.Context(), !status.Running)
			}
			switch {
			case err != nil:
				return err
			case a.json:
				a.stdout.json(s)
			case onlyPrint:
				a.stdout.printf("%s", s.Content)
			default:
				a.stdout.printf("Installed %s\n", s.Path)
				if status.Running {
					a.stderr.hint("The daemon that runs now is left as it is.")
				}
				if s.Advice != "" {
					a.stderr.hint("%s", s.Advice)
				}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&onlyPrint, "print", false, "print the file, and change nothing")
	return cmd
}

func (a *app) uninstallCommand() *cobra.Command {
	return &cobra.Command{
		Use:               "uninstall",
		Short:             "Undo install; a daemon that runs is left running",
		Args:              takes(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := a.service()
			if err != nil {
				return err
			}
			switch removed, err := s.Uninstall(cmd.Context()); {
			case err != nil:
				return err
			case a.json:
				a.stdout.json(map[string]any{"path": s.Path, "removed": removed})
			case removed:
				a.stdout.printf("Removed %s\n", s.Path)
			default:
				a.stdout.printf("Nothing is installed at %s\n", s.Path)
			}
			return nil
		},
	}
}

// service names errand as it was called, since a package manager's link outlasts
// the version that it leads to.
func (a *app) service() (service.Service, error) {
	binary, err := exec.LookPath(os.Args[0])
	if err == nil {
		binary, err = filepath.Abs(binary)
	}
	if err != nil {
		return service.Service{}, invalid("cannot tell where errand is (%v); call it by its full path", err)
	}
	return service.New(runtime.GOOS, binary, a.env)
}
