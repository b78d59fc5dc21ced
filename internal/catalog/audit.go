package catalog

import (
	"fmt"

	"github.com/errand/errand/internal/config"
	"github.com/errand/errand/internal/text"
	"github.com/errand/errand/task"
)

// UnmatchedOverrides returns the [agents.NAME] settings that apply to no agent, in any scope.
func (c *Catalog) UnmatchedOverrides(s *config.Settings, env config.Env, dir string) []task.Problem {
	agents := c.agentStack(s, env, dir, config.ScopeAll)
	var problems []task.Problem
	for _, name := range sortedKeys(s.Agents) {
		if o := s.Agents[name]; len(agents.find(name)) == 0 && !o.Disabled {
			problems = append(problems, task.Problem{
				Path: o.Source, Line: o.Line, Message: fmt.Sprint("the override matches no agent: ", text.Unknown("agent", name, agents.keys())),
			})
		}
	}
	return problems
}
