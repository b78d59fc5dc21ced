package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// worthWaiting is the longest hold that a task sits out when it has another model.
const worthWaiting = 20 * time.Second

const modelNameLength = 200

// ErrNoModel is returned by BeginCall when every model has been ruled out.
var ErrNoModel = errors.New("no model is left to try")

// ErrHandOver is returned by an agent's worker when the task has moved to a model
// that another worker runs. The conversation so far is stored.
var ErrHandOver = errors.New("the task goes on with another harness")

// Models is an attempt's use of its task's models: which to call, and when it may.
type Models struct {
	attempt *Attempt
	// called is the id of the model that BeginCall last returned.
	called atomic.Pointer[string]
	// held is set while a harness is in a prompt under a concurrency cap.
	held atomic.Pointer[heldTicket]

	mu sync.Mutex
	// ruledOut holds the models that cannot serve the attempt, and lastFailure says why the latest cannot.
	ruledOut    map[string]bool
	lastFailure error
}

// Models returns the attempt's use of models.
func (a *Attempt) Models() *Models { return &a.models }

// usable lists the task's models as this node calls them.
func (m *Models) usable() []record.Model {
	models, _ := m.reachable(m.attempt.latest.Load().Rules.Models) // BeginCall says why there are none.
	return models
}

// BeginCall returns the model that the task may now send one request to. It
// checks the budgets, moves along the task's models past those that are ruled out
// or held for long, and parks the task through a hold or a full cap. Call end
// when the request is over, after Conversation.Record or Hold. A harness's request is a whole prompt.
func (m *Models) BeginCall(
	ctx context.Context, ruledOut []string,
) (model record.Model, end func() error, err error) {
	var ticketFor string
	end = func() error {
		if ticketFor == "" {
			return nil
		}
		ticketFor = ""
		return m.attempt.update(ctx, (*txn).returnTicket)
	}
	for {
		var chosen choice
		chosen, err = m.chooseModel(ctx, m.withRuledOut(ruledOut))
		model = chosen.model
		hold := chosen.hold
		if err != nil || !hold.Until.IsZero() || ticketFor != model.ID() {
			if err := errors.Join(err, end()); err != nil {
				return model, nil, err
			}
		}
		switch {
		case !hold.Until.IsZero():
			detail := fmt.Sprintf("waiting until %s: %s", hold.Until.Format(time.RFC3339), hold.Reason)
			// Siblings that share a hold must not all come back at the same instant.
			jitter := rand.N(min(time.Until(hold.Until).Abs()/4, 5*time.Second) + 10*time.Millisecond)
			err = m.pauseWhile(ctx, hold.Until.Add(jitter), detail, func(r *record.Record) bool {
				return r.CurrentModel() == model.ID() && !m.reservesChanged(ctx, chosen.reserves)
			})
		case model.ProviderCap+model.ModelCap > 0 && ticketFor == "":
			// Look again afterwards: a hold may have begun, or the budget run out.
			ticketFor = model.ID()
			err = m.takeTicket(ctx, model)
		default:
			if err = m.noteBegun(ctx, model); err != nil {
				break
			}
			m.noteCalled(model)
			if model.Harness != "" && ticketFor != "" {
				return model, m.holdTicket(model, end), nil
			}
			return model, end, nil
		}
		if err != nil {
			return model, nil, errors.Join(err, end())
		}
	}
}

// choice is the model that a task is to call next.
type choice struct {
	model record.Model
	// hold is what it must wait for first, if anything.
	hold record.Hold
	// reserves are the holds that reserve_percent puts on any of the task's models.
	reserves []record.Hold
}

// chooseModel picks the task's model, and stores the change if that is another.
func (m *Models) chooseModel(ctx context.Context, ruledOut []string) (chosen choice, err error) {
	a := m.attempt
	var current string
	err = a.engine.store.View(ctx, func(reader record.Reader) error {
		reader = a.engine.withWorking(reader)
		r, err := load(reader, a.ID())
		if err != nil {
			return err
		}
		current = r.CurrentModel()
		chosen, err = m.choose(reader, r, ruledOut)
		return err
	})
	if err != nil || chosen.model.ID() == current {
		return chosen, err
	}
	for _, reserve := range chosen.reserves {
		a.Notef("! %s", reserve.Reason)
	}
	return chosen, a.update(ctx, func(t *txn, r *record.Record) error {
		if r.CurrentModel() != current {
			return nil // A message has named another since.
		}
		return t.apply(r, record.FallBack{Model: chosen.model})
	})
}

func (m *Models) choose(reader record.Reader, r *record.Record, ruledOut []string) (chosen choice, err error) {
	payers, err := lineage(reader, r)
	if err != nil {
		return chosen, err
	}
	if err := overBudget(reader, payers); err != nil {
		return chosen, err
	}
	holds, err := reader.Holds(now())
	if err != nil {
		return chosen, err
	}
	quotas, err := quotasAhead(reader, r)
	if err != nil {
		return chosen, err
	}
	// No harness starts on settings that cannot be read, and the built-in agent must not fail for them.
	chosen.reserves, _ = m.reserveHolds(quotas)
	models, err := m.reachable(r.Rules.Models)
	if err != nil {
		return chosen, err
	}
	for _, model := range models {
		// Admission lets a standby pass that a budget cannot count.
		if model.Standby && !isMeasurable(payers, model) {
			ruledOut = append(ruledOut, model.ID())
		}
	}
	holds = append(holds, chosen.reserves...)
	chosen.model, chosen.hold, err = pickModel(models, r.CurrentModel(), ruledOut, holds, now())
	return chosen, err
}

// pickModel goes round the models from the current one, and takes the first that
// is free or soon will be; failing that, the one whose hold ends first. A standby
// is taken only if all before it are ruled out.
func pickModel(
	models []record.Model, current string, ruledOut []string, holds []record.Hold, now time.Time,
) (best record.Model, bestHold record.Hold, err error) {
	start := max(0, slices.IndexFunc(models, func(model record.Model) bool { return model.ID() == current }))
	err = ErrNoModel
	for _, model := range slices.Concat(models[start:], models[:start]) {
		if slices.Contains(ruledOut, model.ID()) || model.Standby && err == nil {
			continue
		}
		var longest record.Hold
		for _, hold := range holds {
			if (hold.Key == model.Provider || hold.Key == model.ID()) && hold.Until.After(longest.Until) {
				longest = hold
			}
		}
		if longest.Until.Before(now.Add(worthWaiting)) {
			return model, longest, nil
		}
		if err != nil || longest.Until.Before(bestHold.Until) {
			best, bestHold, err = model, longest, nil
		}
	}
	return best, bestHold, err
}

// noteCalled has usage booked under the model, or under the name that its harness has given for it.
func (m *Models) noteCalled(model record.Model) {
	id := model.ID()
	if r := m.attempt.latest.Load(); r.GivenModel == id {
		id = r.Task.Model
	}
	m.called.Store(&id)
}

// NoteRunning records the name of the model that a harness really runs, when it was given another or none.
func (m *Models) NoteRunning(ctx context.Context, given record.Model, name string) error {
	running := given
	running.Name = text.Line(name, modelNameLength)
	m.called.Store(new(running.ID()))
	return m.attempt.update(ctx, func(t *txn, r *record.Record) error {
		// A message may have named another model since.
		if r.CurrentModel() == given.ID() && r.Task.Model != running.ID() {
			r.GivenModel, r.Task.Model = given.ID(), running.ID()
			t.save(r)
			t.emit(r, task.EventStep)
		}
		return nil
	})
}

// Hold keeps every task from calling a model or a provider for a time.
func (m *Models) Hold(ctx context.Context, hold record.Hold) error {
	hold.Until = hold.Until.UTC()
	return m.attempt.update(ctx, func(t *txn, _ *record.Record) error {
		t.PutHold(hold)
		return nil
	})
}

// RuleOut takes a model from the rest of the attempt, whichever worker has it then.
func (m *Models) RuleOut(model string, why error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ruledOut == nil {
		m.ruledOut = map[string]bool{}
	}
	m.ruledOut[model], m.lastFailure = true, why
}

// LastFailure says why the latest model was ruled out.
func (m *Models) LastFailure() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.lastFailure
}

func (m *Models) withRuledOut(more []string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.AppendSeq(slices.Clone(more), maps.Keys(m.ruledOut))
}

// Reconnect counts a new attempt with the same model, after a connection broke.
func (m *Models) Reconnect(ctx context.Context) error {
	return m.attempt.update(ctx, func(t *txn, r *record.Record) error { return t.apply(r, record.Reconnect{}) })
}

// Pause parks the task until a time, with detail as the reason that it shows.
func (m *Models) Pause(ctx context.Context, until time.Time, detail string) error {
	return m.pauseWhile(ctx, until, detail, func(*record.Record) bool { return true })
}

// pauseWhile is Pause, cut short by a change of the task that ends its reason.
func (m *Models) pauseWhile(
	ctx context.Context, until time.Time, detail string, holds func(*record.Record) bool,
) error {
	a := m.attempt
	changed, stop := a.engine.hub.Watch(a.ID())
	defer stop()
	return a.park(ctx, record.Park{Reason: record.ForModel, Detail: detail}, func() error {
		// Timers stand still while the machine sleeps, so the wall clock is read again.
		for until = until.Round(0); time.Until(until) > 0 && holds(a.latest.Load()); {
			select {
			case <-changed:
			case <-time.After(min(time.Until(until), time.Minute)):
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		return nil
	})
}

// reachable returns the models as this node calls them. A pool's task has the node's
// own providers and keys, and passes over a model that the node lacks.
func (m *Models) reachable(models []record.Model) (own []record.Model, err error) {
	a := m.attempt
	if a.first.PoolPhase != record.PhaseRemote {
		return models, nil
	}
	for _, model := range models {
		model, reachErr := a.engine.planner.Reach(model)
		err = cmp.Or(err, reachErr)
		if reachErr == nil {
			own = append(own, model)
		}
	}
	if len(own) == 0 && err != nil {
		return nil, task.Errorf(task.ErrModel, "on the node %s: %v", a.engine.node, err)
	}
	return own, nil
}
