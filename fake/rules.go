package fake

import (
	"bytes"
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
)

// Rules make a [Collection] as strict or as untidy as a real route. In a nested
// collection, Unique and Max apply under each parent.
//
// Assumption: the statuses are the fake's choice, as LinkHarbor documents none.
type Rules struct {
	// FirstID, unless it is zero, makes ids numbers that count up from it.
	FirstID int64
	// Unique lists fields in which no two records may have the same value, other
	// than null. A write that would repeat one gets a 409.
	Unique []string
	// ReadOnly lists fields that no request may send: it gets a 422. A PUT keeps them.
	ReadOnly []string
	// Max caps the number of records, as a plan does. A create beyond it gets a 403.
	Max int

	// Check is given each record as a POST, PUT or PATCH would leave it, and the
	// record as it was, which is nil for a POST. It may change, add and delete the
	// fields of record, or refuse the write with an error, whose text becomes the
	// message of a 422. It runs before Unique and Max are checked, and under no lock,
	// so it may call the collection's methods, as to move other records aside.
	Check func(record, old Record) error
}

// Record is a decoded JSON object, in which a number is a [json.Number].
type Record map[string]any

// SetRules replaces the rules, for the requests that follow.
func (c *Collection) SetRules(r Rules) {
	r.Unique = slices.Clone(r.Unique)
	r.ReadOnly = slices.Clone(r.ReadOnly)
	r.Max = setting("Max", r.Max, 0)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.rules = r
}

// revise returns what a request makes of the record old, or responds with an error and returns nil.
func (c *Collection) revise(w http.ResponseWriter, r *http.Request, old object) object {
	fields, ok := readObject(w, r.Body)
	if !ok {
		return nil
	}
	c.mu.Lock()
	rules := c.rules
	c.mu.Unlock()
	for _, name := range rules.ReadOnly {
		if fields[name] != nil {
			invalid(name, "read_only", 0).write(w, http.StatusUnprocessableEntity)
			return nil
		}
	}
	for name, value := range old {
		keptUnlessSent := r.Method == http.MethodPatch || slices.Contains(rules.ReadOnly, name)
		if name == "id" || fields[name] == nil && keptUnlessSent {
			fields[name] = value
		}
	}
	if rules.Check == nil {
		return fields
	}
	checked := fields.record()
	if err := rules.Check(checked, old.record()); err != nil {
		harborError{Message: err.Error()}.write(w, http.StatusUnprocessableEntity)
		return nil
	}
	return decode[object](encode(checked))
}

// checkUnique returns an error if fields repeats a unique value of a record other than self. It needs the lock.
func (c *Collection) checkUnique(fields object, self *record) *harborError {
	for _, name := range c.rules.Unique {
		value := plain(fields[name])
		taken := func(r *record) bool { return r != self && !absent(r.fields[name]) && plain(r.fields[name]) == value }
		if !absent(fields[name]) && slices.ContainsFunc(c.visible(), taken) {
			return &harborError{Message: "Another record has this " + strconv.Quote(name) + "."}
		}
	}
	return nil
}

// record decodes o for the user. A nil object gives a nil Record.
func (o object) record() (r Record) {
	dec := json.NewDecoder(bytes.NewReader(encode(o)))
	dec.UseNumber()
	_ = dec.Decode(&r) // It has just been encoded.
	return r
}
