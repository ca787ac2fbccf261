package ingest

import "slices"

const statusType = "status"

// Status is a card that shows the condition of anything, with one labelled
// value. Limits are in characters, and an empty string is left out.
type Status struct {
	Title string // at most 80
	State Condition
	Label string // at most 40
	Value string // at most 40
	Text  string // at most 200

	ImageURL string // http or https, at most 512
	URL      string // http or https, at most 512
	CTA      string // the call to action, at most 40
}

// Condition is the state that a [Status] shows.
type Condition string

// The conditions that the vendor documents. No other is accepted.
const (
	Online      Condition = "online"
	Offline     Condition = "offline"
	Busy        Condition = "busy"
	Away        Condition = "away"
	Maintenance Condition = "maintenance"
	Unknown     Condition = "unknown"
)

// Fit returns a copy of s with each text cut to its limit. The URLs would mislead
// if cut, so they are left as they are, and Send still refuses a bad one.
func (s Status) Fit() Status {
	s.textFields().fit()
	return s
}

// MarshalJSON returns s in the vendor's format. It checks no limit.
func (s Status) MarshalJSON() ([]byte, error) { return encode(s.jsonFields()) }

// UnmarshalJSON reads a card as [ParseEvent] does, but "type" may be left out. Null does nothing.
func (s *Status) UnmarshalJSON(data []byte) error {
	return unmarshalCard(data, s, statusType, readStatus)
}

func (s Status) fitted() State { return s.Fit() }

func (s *Status) textFields() textFields {
	return append(textFields{
		{"title", &s.Title, 80, prose},
		{"state", (*string)(&s.State), unlimited, exact},
		{"label", &s.Label, 40, prose},
		{"value", &s.Value, 40, prose},
		{"text", &s.Text, 200, prose},
	}, linkFields(&s.ImageURL, &s.URL, &s.CTA)...)
}

func (s Status) check(p *problems) {
	s.textFields().check(p, "state.")
	known := []Condition{Online, Offline, Busy, Away, Maintenance, Unknown}
	if s.State != "" && !slices.Contains(known, s.State) {
		p.add("state.state", "%.40q is not one of %v", s.State, known)
	}
}

func (s Status) jsonFields() map[string]any { return s.textFields().jsonFields(statusType) }

func readStatus(o object) Status {
	var s Status
	s.textFields().read(o)
	return s
}
