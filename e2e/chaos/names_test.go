package chaos

// The checker's rules: the seven promises, and then what the features add to them.
const (
	ruleStored  = "accepted means stored"
	ruleStatus  = "status is true"
	ruleEndings = "every ending reaches the parent once"
	ruleWork    = "work is never destroyed"
	ruleCancel  = "cancel stops everything below"
	ruleLimits  = "a child never exceeds its parent"
	ruleContext = "a parent's context is scarce"

	ruleVerified    = "a verified tree passes its check"
	ruleBatches     = "only the bad result of a batch is sent back"
	ruleReviews     = "each round is reviewed once"
	ruleCalls       = "no finished call runs twice"
	ruleCheckpoints = "an edit in the checkout can be undone"
	ruleSandbox     = "the sandbox holds"
	ruleUser        = "the user's work is left alone"
)

// The kinds of fault, as the summary lists them.
const (
	killedDaemon     = "kills: daemon"
	killedSupervisor = "kills: supervisor"
	killedHarness    = "kills: harness"
	// killedBoth leaves nobody who knows a task's processes.
	killedBoth    = "kills: supervisor and daemon"
	killedCommand = "faults: killed command"
	killedScript  = "faults: killed workflow script"
)
