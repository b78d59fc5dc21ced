package strictjson

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"github.com/goccy/go-yaml"

	"github.com/errand/errand/task"
)

// FromYAML returns one YAML or JSON document as JSON. Its errors call it what.
func FromYAML(data []byte, what string) ([]byte, error) {
	if json.Valid(data) {
		return data, nil
	}
	var documents []any
	for decoder := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if fault, ok := errors.AsType[yaml.Error](err); ok && fault.GetToken() != nil {
			return nil, task.Errorf(task.ErrInvalid, "line %d: %s", fault.GetToken().Position.Line, fault.GetMessage())
		}
		if err != nil {
			return nil, err
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
	switch {
	case len(documents) == 0:
		return nil, task.Errorf(task.ErrInvalid, "the %s is empty", what)
	case len(documents) > 1:
		return nil, task.Errorf(task.ErrInvalid, "the file holds %d YAML documents, and a %s is one", len(documents), what)
	case roomAfter(documents[0], task.MaxRequestBytes) < 0:
		return nil, task.Errorf(task.ErrTooLarge, "with its aliases written out, the %s is over the limit of 16 MiB", what)
	}
	return json.Marshal(documents[0])
}

// roomAfter takes the least size of value from room, and gives up below zero.
// Aliases let a small file stand for a huge one.
func roomAfter(value any, room int) int {
	if room < 0 {
		return room
	}
	switch value := value.(type) {
	case string:
		room -= len(value)
	case []any:
		for _, item := range value {
			room = roomAfter(item, room)
		}
	case map[string]any:
		for key, item := range value {
			room = roomAfter(item, room-len(key))
		}
	}
	return room - len(`1,`)
}
