package tools

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/errand/errand/internal/support/strictjson"
	"github.com/errand/errand/internal/support/text"
)

// MaxReplyBytes bounds every reply.
const MaxReplyBytes = 10_000

// A reply is made to fit by giving each text and list in it the same allowance
// of bytes, and finding the largest that will do. Short parts so stay whole.
const (
	// leastAllowance keeps an id whole.
	leastAllowance = 48
	// itemsPerList is how many long items share the allowance of their list.
	itemsPerList = 4
	// fullAllowance cuts nothing that could fit.
	fullAllowance = itemsPerList * MaxReplyBytes
)

var errNoFit = errors.New("the reply does not fit in 10,000 bytes; ask for fewer tasks, or for one part with get_task")

// notes ends every reply.
type notes struct {
	Cut  []string `json:"cut,omitempty"`
	Next string   `json:"next,omitempty"`
}

// fit encodes the reply that build makes with the largest allowance that fits.
func fit(build func(*cutter) any) (Reply, error) {
	_, data, err := largest(leastAllowance, fullAllowance, func(allowance int) any {
		return build(&cutter{allowance: allowance})
	})
	return Reply{JSON: data}, err
}

// fitItems is fit for a reply that can also leave out some of its count items.
// It keeps as many as fit with the allowance that it is given, and at least one.
func fitItems(count, fair int, build func(c *cutter, kept int) any) (reply Reply, kept int, err error) {
	most := min(count, MaxReplyBytes)
	kept, _, err = largest(min(1, count), most, func(kept int) any { return build(&cutter{allowance: fair}, kept) })
	if err != nil {
		kept = min(1, count)
	}
	reply, err = fit(func(c *cutter) any { return build(c, kept) })
	return reply, kept, err
}

// largest searches least..most for a large n with which build's reply fits. It
// tries most first, since a whole reply can be shorter than one with notes on a cut.
func largest(least, most int, build func(n int) any) (best int, data []byte, err error) {
	for n := most; least <= most; n = (least + most) / 2 {
		encoded, err := text.JSON(build(n))
		if err != nil {
			return 0, nil, err
		}
		if len(encoded) <= MaxReplyBytes {
			best = n
			data = encoded
			least = n + 1
		} else {
			most = n - 1
		}
	}
	if data == nil {
		return 0, nil, errNoFit
	}
	return best, data, nil
}

// cutter shortens values to an allowance, and remembers which parts it cut.
type cutter struct {
	allowance int
	cut       []string
}

func (c *cutter) mark(parts ...string) {
	for _, part := range parts {
		if !slices.Contains(c.cut, part) {
			c.cut = append(c.cut, part)
		}
	}
}

// notes gives what has been cut so far, and the advice that is not empty.
func (c *cutter) notes(advice ...string) notes {
	return notes{Cut: c.cut, Next: strings.Join(strings.Fields(strings.Join(advice, " ")), " ")}
}

// within runs build with another allowance.
func within[T any](c *cutter, allowance int, build func(*cutter) T) T {
	inner := &cutter{allowance: allowance}
	built := build(inner)
	c.mark(inner.cut...)
	return built
}

// trim returns a copy of value in which no text or list is past the allowance.
// It walks the type, so a field that is added later is bounded too.
func trim[T any](c *cutter, name string, value T) T {
	c.shorten(name, reflect.ValueOf(&value).Elem())
	return value
}

// shorten changes v itself, but nothing that v points to.
func (c *cutter) shorten(name string, v reflect.Value) {
	switch kind := v.Kind(); {
	case v.IsZero():
	case kind == reflect.Map || v.Type() == reflect.TypeFor[json.RawMessage]():
		// Half of a JSON value would mislead.
		if v.Len() > c.allowance || encodedSize(v) > c.allowance {
			v.SetZero()
			c.mark(name)
		}
	case kind == reflect.String && v.Len() > c.allowance:
		v.SetString(text.Clip(v.String(), c.allowance))
		c.mark(name)
	case kind == reflect.Pointer:
		clone := reflect.New(v.Type().Elem())
		clone.Elem().Set(v.Elem())
		c.shorten(name, clone.Elem())
		v.Set(clone)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				c.shorten(strings.Trim(name+"."+strictjson.Name(field), "."), value)
			}
		}
	case kind == reflect.Slice:
		// A list goes by its own name, which is also get_task's name for it.
		c.shortenList(name[strings.LastIndex(name, ".")+1:], v)
	}
}

func (c *cutter) shortenList(name string, list reflect.Value) {
	items := &cutter{allowance: max(leastAllowance, c.allowance/itemsPerList)}
	kept := reflect.MakeSlice(list.Type(), 0, 0)
	for size := 0; kept.Len() < list.Len() && size < c.allowance; {
		kept = reflect.Append(kept, list.Index(kept.Len()))
		item := kept.Index(kept.Len() - 1)
		items.shorten(name, item)
		size += encodedSize(item)
	}
	if kept.Len() < list.Len() || len(items.cut) > 0 {
		c.mark(name)
	}
	list.Set(kept)
}

// encodedSize counts a value that cannot be encoded as too large.
func encodedSize(v reflect.Value) int {
	encoded, err := text.JSON(v.Interface())
	if err != nil {
		return fullAllowance + 1
	}
	return len(encoded)
}
