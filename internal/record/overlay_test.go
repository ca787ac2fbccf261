package record_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/record"
)

type theme struct {
	Colour string `json:"colour"`
}

type variant struct {
	ID    int    `json:"id,omitempty"`
	SKU   string `json:"sku"`
	Stock int    `json:"stock,omitempty"`
}

type audit struct {
	Note string `json:"note,omitempty"`
}

type product struct {
	audit
	Price    *int                 `json:"price,omitempty"`
	Theme    *theme               `json:"theme,omitempty"`
	Style    harborkit.Opt[theme] `json:"style,omitzero"`
	Labels   map[string]string    `json:"labels,omitempty"`
	Variants []variant            `json:"variants,omitempty"`
}

func TestOverlayKeepsWhatTheUserNeverHad(t *testing.T) {
	const two = `{"variants":[{"sku":"a","stock":5,"photo":"A"},{"sku":"b","stock":1,"photo":"B"}]}`
	for _, tc := range []struct{ name, stored, after, want, removed, lost string }{
		{name: "a nested field", stored: `{"theme":{"colour":"red","font":"serif"}}`, after: `{"theme":{"colour":"blue"}}`,
			want: `{"theme":{"colour":"blue","font":"serif"}}`},
		{name: "a field inside an Opt", stored: `{"style":{"colour":"red","font":"serif"}}`, after: `{"style":{"colour":"blue"}}`,
			want: `{"style":{"colour":"blue","font":"serif"}}`},
		{name: "an absent Opt", stored: `{"style":{"colour":"red"}}`, after: `{}`, want: `{"style":{"colour":"red"}}`},
		{name: "zero values that are left out", stored: `{"note":"x","price":790,"clicks":3}`, after: `{}`,
			want: `{"clicks":3,"note":"","price":null}`},
		{name: "a key of a map", stored: `{"labels":{"promo":"x","team":"web"}}`, after: `{"labels":{"team":"web"}}`,
			want: `{"labels":{"team":"web"}}`},
		{name: "the last key of a map", stored: `{"labels":{"promo":"x"}}`, after: `{}`, want: `{"labels":{}}`},
		{name: "a whole object", stored: `{"theme":{"colour":"red","font":"serif","size":3}}`, after: `{}`,
			want: `{"theme":null}`, removed: "[theme.font]"},
		{name: "the only element that differs", stored: two, after: `{"variants":[{"sku":"a"},{"sku":"b","stock":1}]}`,
			want: `{"variants":[{"photo":"A","sku":"a","stock":0},{"sku":"b","stock":1,"photo":"B"}]}`},
		{name: "one removed and another added", stored: two, after: `{"variants":[{"sku":"b","stock":1},{"sku":"c"}]}`,
			want: `{"variants":[{"sku":"b","stock":1,"photo":"B"},{"sku":"c"}]}`, lost: "[variants[0].photo]"},
		{name: "one with an id replaced by a new one", stored: `{"variants":[{"id":1,"sku":"a","photo":"A"}]}`, after: `{"variants":[{"sku":"c"}]}`,
			want: `{"variants":[{"sku":"c"}]}`, lost: "[variants[0].photo]"},
		{name: "elements with ids", stored: `{"variants":[{"id":1,"sku":"a","photo":"A"},{"id":2,"sku":"b","photo":"B"}]}`,
			after: `{"variants":[{"id":2,"sku":"y"},{"id":1,"sku":"x"}]}`,
			want:  `{"variants":[{"id":2,"photo":"B","sku":"y"},{"id":1,"photo":"A","sku":"x"}]}`},
		{name: "a new element", stored: two, after: `{"variants":[{"sku":"c"},{"sku":"a","stock":5},{"sku":"b","stock":1}]}`,
			want: `{"variants":[{"sku":"c"},{"sku":"a","stock":5,"photo":"A"},{"sku":"b","stock":1,"photo":"B"}]}`},
		{name: "a removed element", stored: two, after: `{"variants":[{"sku":"b","stock":1}]}`,
			want: `{"variants":[{"sku":"b","stock":1,"photo":"B"}]}`, removed: "[variants[0].photo]"},
		{name: "two elements that differ", stored: two, after: `{"variants":[{"sku":"a","stock":6},{"sku":"b","stock":2}]}`,
			want: `{"variants":[{"sku":"a","stock":6},{"sku":"b","stock":2}]}`, lost: "[variants[0].photo variants[1].photo]"},
		{name: "two that differ, with nothing to lose", stored: `{"variants":[{"sku":"a","stock":0},{"sku":"b"}]}`,
			after: `{"variants":[{"sku":"x"},{"sku":"y"}]}`, want: `{"variants":[{"sku":"x"},{"sku":"y"}]}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			shape := record.ShapeOf[product]()
			got := record.Overlay("", []byte(tc.stored), shape.Read([]byte(tc.stored)), []byte(tc.after), shape)
			if string(got.Value) != tc.want || names(got.Removed) != tc.removed || names(got.Lost) != tc.lost {
				t.Errorf("got %s, removed %v, lost %v", got.Value, got.Removed, got.Lost)
			}
		})
	}
}

func names(list []string) string {
	if list == nil {
		return ""
	}
	return fmt.Sprint(list)
}

// Pairing compares each element with many others, so it must not decode them each time.
func TestOverlayDecodesAListsElementsOnlyAFewTimes(t *testing.T) {
	const length = 300
	var list []json.RawMessage
	for i := range length {
		list = append(list, fmt.Appendf(nil, `{"x":%d}`, i))
	}
	before, after := record.Encode(list[1:]), record.Encode(list)
	allocations := testing.AllocsPerRun(1, func() { record.Overlay("points", before, before, after, record.Open) })
	if allocations > 500*length {
		t.Errorf("%.0f allocations for %d elements", allocations, length)
	}
}
