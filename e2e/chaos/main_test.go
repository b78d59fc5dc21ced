// Package chaos runs the real binary for minutes under faults, and checks its promises. See docs/testing.md.
package chaos

import (
	"testing"

	. "github.com/errand/errand/e2e/internal/world"
)

func TestMain(m *testing.M) { Main(m) }
