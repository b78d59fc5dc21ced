package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/errand/errand/internal/agents/tools"
	"github.com/errand/errand/internal/frontend/cli"
	"github.com/errand/errand/internal/support/golden"
	"github.com/errand/errand/internal/support/shape"
)

const referenceDir = "../../../docs/reference/"

// page is a reference page in the making.
type page struct{ strings.Builder }

func newPage(title, introduction string) *page {
	p := &page{}
	fmt.Fprintf(&p.Builder, "<!-- Written by `make generate`, from the code. -->\n\n# %s\n", title)
	p.say("%s", introduction)
	return p
}

func (p *page) say(format string, args ...any) { fmt.Fprintf(&p.Builder, "\n"+format+"\n", args...) }

func (p *page) table(rows [][]string, titles ...string) {
	if len(rows) > 0 {
		p.say("| %s |\n|%s", strings.Join(titles, " | "), strings.Repeat("---|", len(titles)))
	}
	for _, row := range rows {
		fmt.Fprintf(&p.Builder, "| %s |\n", strings.Join(row, " | "))
	}
}

func (p *page) check(t *testing.T, name string) {
	t.Helper()
	golden.Check(t, referenceDir+name, p.String())
}

// code is for a table's cell.
func code(words string) string {
	if words == "" {
		return ""
	}
	return "`" + strings.ReplaceAll(words, "|", `\|`) + "`"
}

func decode[T any](t *testing.T, document []byte) (value T) {
	t.Helper()
	if err := json.Unmarshal(document, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func TestGoldenCommands(t *testing.T) {
	p := newPage("Commands", "`errand COMMAND --help` and `man errand-COMMAND` say more, with examples. "+
		"[The command line](../cli.md) has what all commands share.")
	all := commands(cli.Commands())
	var overview [][]string
	for _, cmd := range all[1:] {
		overview = append(overview, []string{
			code(strings.TrimPrefix(strings.Replace(cmd.UseLine(), " [flags]", "", 1), "errand ")), plain(cmd.Short),
		})
	}
	p.table(overview, "Command", "Does")

	// A flag that several commands share is listed once, under all their names.
	var flags []string
	takers := map[string][]string{}
	for _, cmd := range all {
		for _, flag := range flagRows(cmd.LocalFlags()) {
			row := code(flag[0]) + " | " + plain(flag[1])
			if takers[row] == nil {
				flags = append(flags, row)
			}
			takers[row] = append(takers[row], code(strings.TrimPrefix(cmd.CommandPath(), "errand ")))
		}
	}
	var rows [][]string
	for _, row := range flags {
		rows = append(rows, []string{strings.Replace(strings.Join(takers[row], ", "), "`errand`", "All", 1), row})
	}
	slices.SortStableFunc(rows, func(a, b []string) int { return cmp.Compare(a[0], b[0]) })
	p.say("## Flags")
	p.table(rows, "Commands", "Flag", "Meaning")
	p.check(t, "commands.md")
}

// fieldRows describes the named properties of an object.
func fieldRows(object *jsonschema.Schema, names []string) (rows [][]string) {
	for _, name := range names {
		field := object.Properties[name]
		kind := typeOf(field)
		if slices.Contains(object.Required, name) {
			kind += "; required"
		}
		rows = append(rows, []string{code(name), kind, plain(field.Description)})
	}
	return rows
}

func typeOf(schema *jsonschema.Schema) string {
	var choices []string
	for _, choice := range schema.Enum {
		choices = append(choices, code(choice.(string)))
	}
	if schema.Items != nil {
		return "list of " + typeOf(schema.Items)
	}
	return cmp.Or(strings.Join(choices, ", "), schema.Type, strings.TrimPrefix(schema.Ref, "#/$defs/"), "JSON")
}

func TestGoldenSpec(t *testing.T) {
	p := newPage("Spec",
		"A spec asks for a task: in a [plan file](../groups.md), the `delegate` tool and `POST /v1/tasks`. "+
			"It has exactly one of\n"+
			"`prompt`, `command`, `tasks`, `chain`, `workflow` and `script`. "+
			"[plan.schema.json](../plan.schema.json) says the same to an editor.")
	spec := shape.Plan().Defs["Spec"]
	p.table(fieldRows(spec, spec.PropertyOrder), "Field", "Type", "Meaning")
	p.check(t, "spec.md")
}

func TestGoldenTools(t *testing.T) {
	p := newPage("MCP tools",
		"These are the words that a model reads. A host's tools also take `parent`. "+
			"[The MCP server](../mcp.md) has the replies.")
	spec := shape.Plan().Defs["Spec"]
	describe := func(offered []tools.Tool, remark string) {
		for _, tool := range offered {
			schema := decode[*jsonschema.Schema](t, tool.Schema)
			p.say("## %s\n\n%s%s", tool.Name, plain(tool.Description), remark)
			if tool.Name == "delegate" {
				p.say("Its arguments are a [spec](spec.md).")
				maps.DeleteFunc(schema.Properties, func(name string, _ *jsonschema.Schema) bool {
					return spec.Properties[name] != nil
				})
			}
			p.table(fieldRows(schema, slices.Sorted(maps.Keys(schema.Properties))), "Argument", "Type", "Meaning")
		}
	}
	describe(append(tools.Verbs(), tools.TeamTools()...), "")
	describe(tools.WorkerTools(), " (Offered only inside a task.)")
	p.check(t, "tools.md")
}

// The tests of e2e keep openapi.json current.
func TestGoldenRoutes(t *testing.T) {
	p := newPage("HTTP routes",
		"[openapi.json](openapi.json) has each route's parameters and shapes, "+
			"and [The HTTP API](../api.md) the rest.\n"+
			"*Token* is the least access with which a [token](../network.md#tokens) may call it. "+
			"With none, it is for the socket alone.")
	document, err := os.ReadFile(referenceDir + "openapi.json")
	if err != nil {
		t.Fatal(err)
	}
	type operation struct {
		Summary  string
		Security []struct{ Token []string }
	}
	paths := decode[struct {
		Paths map[string]map[string]json.RawMessage
	}](t, document).Paths
	var rows [][]string
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		delete(paths[path], "parameters")
		for _, method := range slices.Sorted(maps.Keys(paths[path])) {
			route, least := decode[operation](t, paths[path][method]), ""
			if len(route.Security) > 0 {
				least = route.Security[0].Token[0]
			}
			rows = append(rows, []string{code(strings.ToUpper(method) + " " + path), least, plain(route.Summary)})
		}
	}
	p.table(rows, "Route", "Token", "Does")
	p.check(t, "routes.md")
}
