package provider

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/internal/settings/config"
	"github.com/errand/errand/task"
)

// Status describes a provider that the user has set up, by a key or in the settings.
type Status struct {
	// Model has the provider's fields, and no Name.
	Model record.Model
	// Err says why the provider cannot be called, or is nil.
	Err error
	// Disabled is set if that is the user's own choice.
	Disabled bool
}

// Configured lists the providers that the user has set up, best default first.
func Configured(s *config.Settings, env config.Env) []Status {
	return slices.Collect(configured(s, env))
}

func configured(s *config.Settings, env config.Env) iter.Seq[Status] {
	isSet := func(name string) bool { return variable(env, name) != "" }
	return func(yield func(Status) bool) {
		for _, name := range names(s) {
			p, k := table(s, name), wellKnown().byName[name]
			if p.BaseURL == "" && p.API == "" && p.Key == nil &&
				(k.onlyByName || !slices.ContainsFunc(k.keyEnvs, isSet)) {
				continue
			}
			if m, err := connect(s, env, name); !yield(Status{m, err, slices.Contains(s.DisabledProviders, name)}) {
				return
			}
		}
	}
}

// Default returns default_model, else the large model of the first available provider.
func Default(s *config.Settings, env config.Env) (record.Model, error) {
	if s.DefaultModel != "" {
		m, err := Find(s, env, s.DefaultModel)
		if err != nil {
			return record.Model{}, fmt.Errorf("default_model: %w", err)
		}
		return m, nil
	}
	var cause error
	for status := range configured(s, env) {
		name := status.Model.Provider
		switch large := largeModel(s, name); {
		case status.Err != nil:
			cause = cmp.Or(cause, status.Err)
		case large == "":
			cause = cmp.Or(cause, error(task.Errorf(task.ErrInvalid,
				"no model is named; set default_model = \"%s/MODEL\" in config.toml, or pass --model", name)))
		default:
			return Find(s, env, name+"/"+large)
		}
	}
	return record.Model{}, cmp.Or(s.RequireTrust("providers"), cause, error(task.Errorf(task.ErrInvalid,
		"no model is available; "+
			"set ANTHROPIC_API_KEY, OPENAI_API_KEY, GEMINI_API_KEY, OPENROUTER_API_KEY or another provider's key, "+
			"install a coding agent and run `errand setup`, or add a provider and default_model to config.toml")))
}

// Usual lists default_model, and then the large model of each available provider that has one.
func Usual(s *config.Settings, env config.Env) (models []record.Model) {
	var refs []string
	if s.DefaultModel != "" {
		refs = append(refs, s.DefaultModel)
	}
	for status := range configured(s, env) {
		if large := largeModel(s, status.Model.Provider); status.Err == nil && large != "" {
			refs = append(refs, status.Model.Provider+"/"+large)
		}
	}
	for _, ref := range refs {
		if m, err := Find(s, env, ref); err == nil {
			models = append(models, m)
		}
	}
	return models
}

// largeModel returns a well-known provider's usual model, or the only one that
// the settings describe for another.
func largeModel(s *config.Settings, provider string) string {
	if k := wellKnown().byName[provider]; k != nil {
		return k.large
	}
	if own := ownModels(s, provider); len(own) == 1 {
		return own[0]
	}
	return ""
}

func ownModels(s *config.Settings, provider string) []string {
	var own []string
	for _, id := range slices.Sorted(maps.Keys(s.Models)) {
		if strings.HasPrefix(id, provider+"/") {
			_, name, _ := strings.Cut(s.Models[id].Name, "/")
			own = append(own, name)
		}
	}
	return own
}

// Small returns the quick and cheap model of m's provider, or m if none is known.
// A model that is not itself well known may be behind a gateway that serves no other.
func Small(s *config.Settings, env config.Env, m record.Model) record.Model {
	if k := wellKnown().byName[m.Provider]; k != nil && (m.Name == k.large || factsOf(m.Provider, m.Name).name != "") {
		if small, err := Find(s, env, m.Provider+"/"+k.small); err == nil {
			return small
		}
	}
	return m
}

// served returns provider/model for an alias or a model's name alone, or "".
func served(s *config.Settings, env config.Env, name string) string {
	lower := strings.ToLower(name)
	family, _, _ := strings.Cut(lower, "-")
	maker := map[string]string{"claude": "anthropic", "gpt": "openai", "gemini": "google"}[family]
	for status := range configured(s, env) {
		provider := status.Model.Provider
		k := cmp.Or(wellKnown().byName[provider], &known{})
		switch {
		case status.Err != nil:
		case k.aliases[lower] != "":
			return provider + "/" + k.aliases[lower]
		case provider == maker || k.models[lower].name != "" || s.Models[provider+"/"+lower] != nil:
			return provider + "/" + name
		}
	}
	return ""
}
