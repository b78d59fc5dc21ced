package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/plan"
	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

const (
	// maxKeptBytes bounds the files of one report, together.
	maxKeptBytes = 256 << 20
	// maxFileName keeps the end of a file's name, which has its extension.
	maxFileName = 100
	// maxReason bounds what an error repeats of the output.
	maxReason = 300
)

// Opener gives the content of an artifact that has the given path.
type Opener func(path string) (io.ReadCloser, error)

// Results holds an attempt's structured result and its files.
type Results struct{ attempt *Attempt }

// Results returns the attempt's way to report a result.
func (a *Attempt) Results() Results { return Results{a} }

// Reported is true once this try has reported a result.
func (res Results) Reported() bool { return res.attempt.latest.Load().Reported }

// Outcome is the one that this try has last reported, or "".
func (res Results) Outcome() task.Outcome { return res.attempt.latest.Load().Outcome }

// Failure is that of a task whose worker says, for a reason, that the work is not done.
// It is nil for any other outcome.
func (res Results) Failure(outcome task.Outcome, reason string) error {
	if !outcome.Fails() {
		return nil
	}
	stopped := res.attempt.Task()
	next := HowToGoOn(stopped)
	if stopped.Kind == task.KindRemote {
		next = "a message continues it"
	}
	kind, verdict := task.ErrBlocked, "It is blocked"
	if outcome == task.OutcomeIncomplete {
		kind, verdict = task.ErrIncomplete, "It is only partly done"
	}
	return task.Errorf(kind, "%s\n%s; %s",
		cmp.Or(text.Line(reason, maxReason), "No reason was given."), verdict, next)
}

// Require fails if the task has reported that its work is not done. It returns nil if the task needs
// no structured result or has reported one. Otherwise it takes output for that result, if it can.
func (res Results) Require(ctx context.Context, output string) error {
	a := res.attempt
	if err := res.Failure(res.Outcome(), output); err != nil {
		return err
	}
	if a.Plan.Spec.ResultSchema == nil || res.Reported() {
		return nil
	}
	result := json.RawMessage(strings.TrimSpace(output))
	if !json.Valid(result) {
		return task.Errorf(task.ErrNoResult,
			"the task has a result_schema, but reported no result, and its output is not JSON")
	}
	err := a.Caller().ReportResult(ctx, task.Report{Result: result})
	if task.IsKind(err, task.ErrInvalid) {
		return task.Errorf(task.ErrNoResult, "%v", err)
	}
	return err
}

// ReportResult records the calling task's structured result, if it fits the
// task's schema. It becomes part of the turn when that ends.
func (c *Caller) ReportResult(ctx context.Context, report task.Report) error {
	a, err := c.self()
	if err != nil {
		return err
	}
	if report.Result, err = plan.CheckReport(a.Plan.Spec.ResultSchema, report); err != nil {
		return err
	}
	return a.Results().Keep(ctx, report, c.openArtifact)
}

// Keep records a report that has been checked. Its files are copied at once, so
// that they outlive the place where the task works.
func (res Results) Keep(ctx context.Context, report task.Report, open Opener) (err error) {
	a := res.attempt
	c := a.Caller()
	folder := filepath.Join(c.engine.artifactDir(a.ID()), newID("report"))
	var replaced task.Report
	if report.Artifacts, err = keepFiles(folder, report.Artifacts, open); err == nil {
		err = c.engine.shareFiles(ctx, a.ID(), report.Artifacts)
	}
	if err == nil {
		err = c.update(ctx, func(t *txn, r *record.Record) error {
			r.Outcome = report.Outcome
			t.save(r)
			if report.Outcome != "" && report.Result == nil && len(report.Artifacts) == 0 {
				return nil // An outcome alone leaves an earlier result in place.
			}
			if _, err := attachment(t, r.Task.ID, reportAttachment, &replaced); err != nil {
				return err
			}
			r.Reported = true
			t.save(r)
			return t.attach(r.Task.ID, reportAttachment, report)
		})
	}
	if err != nil {
		return errors.Join(err, os.RemoveAll(folder))
	}
	c.engine.relocate(replaced.Artifacts)
	for _, artifact := range replaced.Artifacts {
		if artifact.Path != "" {
			_ = os.RemoveAll(filepath.Dir(artifact.Path)) // What stays goes with its task.
		}
	}
	return nil
}

func (e *Engine) artifactDir(taskID string) string {
	return filepath.Join(e.home.Data, "artifacts", taskID)
}

// relocate points kept files at this home, which may be a copy of the one that kept them.
func (e *Engine) relocate(artifacts []task.Artifact) {
	for i, artifact := range artifacts {
		if report, name := filepath.Split(artifact.Path); artifact.Path != "" && e.cluster == nil {
			owner, report := filepath.Split(filepath.Clean(report))
			artifacts[i].Path = filepath.Join(e.artifactDir(filepath.Base(owner)), report, name)
		}
	}
}

// keepFiles copies the files among artifacts into folder, and returns the list
// with the paths of the copies. An artifact's name is no part of a path.
func keepFiles(folder string, artifacts []task.Artifact, open Opener) ([]task.Artifact, error) {
	kept, room := slices.Clone(artifacts), int64(maxKeptBytes)
	for i, artifact := range artifacts {
		if artifact.Path == "" {
			continue
		}
		source, err := open(artifact.Path)
		if err != nil {
			return nil, fmt.Errorf("artifact %q: %w", artifact.Name, err)
		}
		kept[i].Path = filepath.Join(folder,
			fmt.Sprintf("%d-%s", i+1, text.Tail(filepath.Base(artifact.Path), maxFileName)))
		size, err := writeDurably(kept[i].Path, io.LimitReader(source, room+1))
		_ = source.Close()
		if err != nil {
			return nil, fmt.Errorf("keep artifact %q: %w", artifact.Name, err)
		}
		room -= size
		if room < 0 {
			return nil, errArtifactsTooLarge
		}
	}
	return kept, nil
}

var errArtifactsTooLarge = task.Errorf(task.ErrTooLarge,
	"the files of a result are over the limit of 256 MiB; give a url in their place")

func writeDurably(path string, content io.Reader) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	size, err := io.Copy(file, content)
	return size, errors.Join(err, file.Sync(), file.Close())
}

// openArtifact opens a file that the calling task could have made.
func (c *Caller) openArtifact(given string) (io.ReadCloser, error) {
	a := c.Attempt
	path := fspath.From(cmp.Or(c.Dir, a.Place().Dir), given)
	path, err := filepath.EvalSymlinks(a.Place().Inward(filepath.Clean(path)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, task.Errorf(task.ErrInvalid, "%s does not exist; write the file first", given)
	} else if err != nil {
		return nil, task.Errorf(task.ErrInvalid, "%v", err)
	}
	within := func(dir string) bool {
		dir, err := filepath.EvalSymlinks(dir)
		return err == nil && fspath.Inside(dir, path)
	}
	elsewhere := a.Plan.Spec.Access == task.AccessFull || within("/tmp") || within(a.Env.Dir("TMPDIR", ""))
	if !within(a.Place().Dir) && (!elsewhere || within(c.engine.home.Data)) {
		return nil, task.Errorf(task.ErrForbidden,
			"%s is in neither the task's directory nor a temporary folder; copy it to one of those", given)
	}
	// Without the flag, opening a pipe would wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, task.Errorf(task.ErrInvalid, "%v", err)
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = task.Errorf(task.ErrInvalid, "%s is not a regular file; pack a folder into an archive", given)
	case info.Size() > maxKeptBytes:
		err = errArtifactsTooLarge
	default:
		return file, nil
	}
	return nil, errors.Join(err, file.Close())
}
