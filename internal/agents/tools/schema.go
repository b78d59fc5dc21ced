package tools

import (
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/errand/errand/internal/support/shape"
	"github.com/errand/errand/internal/support/text"
	"github.com/errand/errand/task"
)

// wholeSchemaOf describes a struct of arguments down to its steps, which no model is shown. It says
// which empty values mean nothing, so that a model which fills in every field is understood.
func wholeSchemaOf(arguments reflect.Type) *jsonschema.Schema {
	set := shape.New("#/$defs/")
	whole := set.Of(arguments)
	whole.Defs = set.Definitions
	for _, object := range whole.Defs {
		for name, field := range object.Properties {
			switch {
			case name == "mcp": // An empty list means no server.
			case name == "judge":
				field.MinProperties = new(1)
			case name == "result_schema":
				field.Type, field.MinProperties = "object", new(1)
			case field.Items != nil:
				field.Type, field.Types, field.MinItems = "array", nil, new(1)
			}
		}
	}
	return whole
}

// schemasOf describes a struct of arguments to a worker, and to a host.
func schemasOf(arguments reflect.Type) (worker, host json.RawMessage) {
	schema := shape.Arguments(arguments, shape.Overrides{
		// These two are left open, and the daemon checks them.
		reflect.TypeFor[task.Spec]():       {Type: "object"},
		reflect.TypeFor[json.RawMessage](): {Type: "object"},

		reflect.TypeFor[task.State]():          shape.Enum(task.States()),
		reflect.TypeFor[task.Kind]():           shape.Enum(task.Kinds()),
		reflect.TypeFor[task.BoardAction]():    shape.Enum(task.BoardActions()),
		reflect.TypeFor[task.ItemStatus]():     shape.Enum(task.ItemStatuses()),
		reflect.TypeFor[task.ShutdownAction](): shape.Enum(task.ShutdownActions()),
		reflect.TypeFor[task.Outcome]():        shape.Enum(task.Outcomes()),
		reflect.TypeFor[partName]():            shape.Enum(partNames()),
	})
	worker = encodeSchema(schema)
	schema.Properties["parent"] = &jsonschema.Schema{Type: "string", Description: "Leave out."}
	schema.PropertyOrder = append(schema.PropertyOrder, "parent")
	return worker, encodeSchema(schema)
}

func encodeSchema(schema *jsonschema.Schema) json.RawMessage {
	encoded, err := text.JSON(schema)
	if err != nil {
		panic(fmt.Sprintf("encode a tool's schema: %v", err))
	}
	return encoded
}
