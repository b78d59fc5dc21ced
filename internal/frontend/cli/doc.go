// Package cli is Errand's command line. It reaches the daemon only through the
// client. Results go to standard output, and all else to standard error.
//
// cli.go lists the commands. Most are in a file of their name, and these are not:
//
//	current.go               the bare command
//	land.go                  also undo, diff and path
//	spending.go              usage and metrics
//	views.go                 top and ui
//	nodes.go, planfile.go    also migrate; also schema
//	install.go, adapters.go  daemon install; what setup installs with npm
//
// The other files serve several commands:
//
//	arguments.go, values.go     refusing a wrong call; reading a flag's value
//	specflags.go, delegate.go   the flags of run and exec, and their start
//	input.go, preview.go        prompts and documents; --dry-run
//	foreground.go, person.go    staying with a task; putting its questions to the person
//	progress.go, live.go        what is shown meanwhile, as lines or as a live tree
//	outcome.go, exit.go         the verdict and its receipt; the exit status
//	advice.go                   the next steps, and what they call a task
//	stream.go, logwriter.go     all printing, which makes text safe for a terminal
//	format.go                   what package view leaves to the command line
package cli
