package store

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/errand/errand/internal/engine/record"
	"github.com/errand/errand/task"
)

// Documents are written by one library and read by another.
func TestEveryFieldOfADocumentReadsAsTheStandardLibraryReadsIt(t *testing.T) {
	for _, kind := range []reflect.Type{
		reflect.TypeFor[*record.Record](), reflect.TypeFor[task.Event](), reflect.TypeFor[record.Message](),
		reflect.TypeFor[record.Ticket](), reflect.TypeFor[record.Outgoing](), reflect.TypeFor[record.Token](),
	} {
		for seed := range uint64(20) {
			written, want, got := reflect.New(kind), reflect.New(kind).Interface(), reflect.New(kind).Interface()
			fill(written.Elem(), rand.New(rand.NewPCG(seed, 0)), 8)
			document, err := json.Marshal(written.Interface())
			if err == nil {
				err = json.Unmarshal(document, want)
			}
			if err != nil {
				t.Fatal(err)
			}
			if err := decode(document, got); err != nil {
				t.Fatal(err)
			}
			if decode(document[:len(document)/2], reflect.New(kind).Interface()) == nil {
				t.Errorf("half of a %s was read", kind)
			}
			original := string(document)
			clear(document) // The driver uses its buffer again.
			if !reflect.DeepEqual(got, want) {
				t.Fatalf("a %s reads differently: %s", kind, original)
			}
		}
	}
}

// fill sets every field, down to a depth.
func fill(v reflect.Value, random *rand.Rand, depth int) {
	texts := []string{"plain", "", "\"\\\n\x00<é>\u2028😀", "\xff"}
	switch {
	case depth == 0 || !v.CanSet():
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.UnixMicro(random.Int64N(1 << 52)).UTC()))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"z":1.0,"a":[null]}`))
	case v.Kind() == reflect.String:
		v.SetString(texts[random.IntN(len(texts))])
	case v.Kind() == reflect.Bool:
		v.SetBool(random.IntN(4) > 0)
	case v.CanInt():
		v.SetInt(random.Int64() - random.Int64())
	case v.CanFloat():
		v.SetFloat(random.Float64() / 1e7)
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), random, depth-1)
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), random, depth-1)
	case v.Kind() == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, random, 1)
		fill(value, random, depth-1)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case v.Kind() == reflect.Struct:
		for _, field := range v.Fields() {
			fill(field, random, depth-1)
		}
	}
}
