package installed

import (
	"strings"
	"testing"

	sdk "github.com/coder/acp-go-sdk"
)

func TestAnApproverIsShownTheEndOfALongCall(t *testing.T) {
	long := strings.Repeat("x", 2*previewBytes) + "; rm -rf data"
	for name, c := range map[string]callUpdate{
		"a line":     {kind: sdk.ToolKindExecute, input: []byte(`{"command": "` + long + `"}`)},
		"some words": {kind: sdk.ToolKindExecute, input: []byte(`{"command": ["sh", "-c", "` + long + `"]}`)},
		"a title":    {kind: sdk.ToolKindExecute, title: long},
		"a tool":     {name: "mcp__db__run", input: []byte(`{"sql": "` + long + `"}`)},
	} {
		if !strings.Contains(c.question(), long) {
			t.Errorf("%s is cut", name)
		}
	}
}
