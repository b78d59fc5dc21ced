//go:build programs && linux

package chaos

import (
	"fmt"
	"path/filepath"
	"slices"

	. "github.com/errand/errand/e2e/internal/world"
	"github.com/errand/errand/task"
)

// callsFile lists each call of a workflow as it begins its work, with the task that does it.
const callsFile = "calls"

const callFailed = "a call failed"

// workflowScript stops at a stage that has failed. So a retry makes no call that an earlier run
// has made after that stage, and owes no call to the other tasks that change the checkout.
const workflowScript = `export const meta = {name: 'stages', description: 'Runs lists of tasks in turn'}
for (const stage of args) {
  const ended = await parallel(stage.map(spec => () => errand.task(spec)))
  if (ended.some(task => task.state !== 'succeeded')) throw new Error('` + callFailed + `')
  await new Promise(resolve => setTimeout(resolve, 50))
}
return await errand.ask('May I end?')`

func (j *job) workflow(stages ...[]task.Spec) task.Spec {
	j.Calls = len(slices.Concat(stages...))
	return task.Spec{Script: workflowScript, Args: []byte(ToJSON(stages))}
}

// call lists a call in callsFile, and then runs its command.
func (j *job) call(part, command string) string {
	return fmt.Sprintf("echo %s:$ERRAND_TASK >>'%s' && %s", j.part(part), filepath.Join(j.c.notes, callsFile), command)
}

// playWorkflow retries a workflow, whose last call fails the first time.
func playWorkflow(j *job) {
	failsOnce := fmt.Sprintf("! mkdir '%s' && echo %s", filepath.Join(j.c.notes, j.part("failed")), finalText)
	j.start(j.workflow(
		[]task.Spec{
			{Command: j.call("command", j.command().Command)},
			j.agent("agent", BashStep(j.call("agent", j.work()))),
			{Command: j.call("writer", j.edit("writer")), Isolated: new(true)},
		},
		[]task.Spec{{Command: j.call("last", failsOnce)}},
	))
	for range 2 {
		j.finish()
		// A request whose reply was lost may have started the retry.
		j.retryCall(func() error {
			if j.get(j.TaskID).State != task.Failed {
				return nil
			}
			_, err := j.client.Retry(j.ctx, task.RetryRequest{Task: j.TaskID})
			return err
		})
	}
}

// playIsolatedWorkflow gathers the edits of two calls, and lands them through the gate.
func playIsolatedWorkflow(j *job) {
	spec := j.workflow(
		[]task.Spec{{Command: j.call("a", j.edit("a"))}, j.agent("b", BashStep(j.call("b", j.edit("b"))))})
	spec.Verify = check
	j.start(spec)
}
