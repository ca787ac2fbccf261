package record_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/harborkit/harborkit/internal/record"
)

func TestALostCreateIsKnownOnlyOnEvidence(t *testing.T) {
	const none = "none" // no listing from before the write
	for _, tc := range []struct{ name, listed, before, found, doubt string }{
		{name: "nothing near", listed: `{"id":1,"slug":"d","url":"/abc1"}`, before: none},
		{name: "the same", listed: `{"id":1,"slug":"C#","url":"/abc1"}`, before: none, found: "1"},
		{name: "another case", listed: `{"id":1,"slug":"c#","url":"/abc1"}`, before: none, found: "1"},
		{name: "a near key", listed: `{"id":1,"slug":"C","url":"/abc1"}`, before: none, doubt: `id 1 (C) has a similar "slug"`},
		{name: "a near key that is new", listed: `{"id":1,"slug":"c","url":"/abc1/"}`, found: "1"},
		{name: "a near key that is old", listed: `{"id":1,"slug":"C","url":"/abc1"}`, before: "1"},
		{name: "a respelled value", listed: `{"id":1,"slug":"C#","url":"/ABC1"}`, before: none, doubt: `differs in "url"`},
		{name: "another value", listed: `{"id":1,"slug":"C#","url":"/AbC-1"}`, doubt: `differs in "url"`},
		{name: "the exact key first", listed: `{"id":1,"slug":"c","url":"/abc1"} {"id":2,"slug":"C#","url":"/abc1"}`, found: "2"},
		{name: "a double", listed: `{"id":1,"slug":"C#","url":"/abc1"} {"id":2,"slug":"C#","url":"/abc1"}`, doubt: "twice, as id 1 (C#) and id 2 (C#)"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			l := record.Lookup{Sent: record.Parse([]byte(`{"slug":"C#","url":"/abc1"}`)), IDField: "id", KeyField: "slug"}
			if tc.before != none {
				l.ExistedBefore = func(id string) bool { return id == tc.before }
			}
			var records []json.RawMessage
			for data := range strings.FieldsSeq(tc.listed) {
				records = append(records, []byte(data))
			}
			found, err := l.Find(records)
			if record.Parse(found).Text("id") != tc.found || (err == nil) != (tc.doubt == "") || err != nil && !strings.Contains(err.Error(), tc.doubt) {
				t.Errorf("got %s, %v", found, err)
			}
		})
	}
}
