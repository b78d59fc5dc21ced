package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/errand/errand/internal/support/fspath"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// CheckToken returns the request of a caller in dir with its defaults filled in, or refuses it.
func CheckToken(dir string, req task.TokenRequest) (task.TokenRequest, error) {
	req.Access = cmp.Or(req.Access, task.AccessWrite)
	switch {
	case blank(req.Name):
		return req, invalid("a token needs a name, such as ci")
	case !slices.Contains(task.AccessLevels(), req.Access):
		return req, invalid("%s", text.Unknown("access level", req.Access, task.AccessLevels()))
	case req.BudgetUSD < 0 || req.BudgetTokens < 0:
		return req, invalid("a budget cannot be negative")
	case len(req.Dirs) == 0:
		req.Dirs = []string{"."}
	}
	req.Dirs = slices.Clone(req.Dirs)
	for i, given := range req.Dirs {
		given = fspath.From(dir, given)
		resolved, err := realDir(given)
		if err != nil || !filepath.IsAbs(given) {
			return req, invalid("a token's directories must exist, and %q does not", given)
		}
		req.Dirs[i] = resolved
	}
	return req, checkName(req.Name)
}

// CheckReach refuses a directory that is outside a token's, whether or not it exists.
func CheckReach(token *task.Token, dir string) error {
	if token == nil {
		return nil
	}
	resolved, err := filepath.EvalSymlinks(dir)
	if err != nil {
		resolved = filepath.Clean(dir)
	}
	if slices.ContainsFunc(token.Dirs, func(own string) bool { return fspath.Inside(own, resolved) }) {
		return nil
	}
	return task.Errorf(task.ErrForbidden, "the token %q works only in %s, and %s is not there. Do not try again",
		token.Name, strings.Join(token.Dirs, " and "), dir)
}

// shareBudget gives a token's task the token's budget, unless it has a lower one,
// so that whatever that budget could not measure is refused.
func (d *draft) shareBudget() error {
	if token := d.caller.Token; token != nil {
		d.Rules.BudgetUSD = lowerCap(d.Rules.BudgetUSD, token.BudgetUSD)
		d.Rules.BudgetTokens = lowerCap(d.Rules.BudgetTokens, token.BudgetTokens)
	}
	return nil
}

// lowerCap takes zero for no cap.
func lowerCap[N int | int64 | float64](a, b N) N { return min(cmp.Or(a, b), cmp.Or(b, a)) }
