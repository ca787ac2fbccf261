package pace

import (
	"math"
	"slices"
	"time"
)

const (
	// recently is how long others must have been slow to be believed.
	recently  = 8 * time.Second
	markEvery = 2 * time.Second
	// usualOver is the most minutes that demand.Usual averages.
	usualOver = 10
)

// demand measures how much of a fixed minute others use. Others are all that the
// headers count and that is not our background work.
type demand struct {
	End      time.Time `json:"end"`
	Spent    int       `json:"spent,omitzero"`     // background requests that count in this minute
	InFlight int       `json:"in_flight,omitzero"` // background permits of this minute not yet reported

	Others int       `json:"others,omitzero"` // they had spent at least this many
	AsOf   time.Time `json:"as_of"`           // by about this time
	Marks  []mark    `json:"marks,omitempty"` // earlier readings, back to one that is not recent

	LastRate float64 `json:"last_rate,omitzero"` // theirs in the last minute, per second
	Usual    float64 `json:"usual,omitzero"`     // their mean count in the last Minutes minutes of background work
	Minutes  int     `json:"minutes,omitzero"`
}

type mark struct {
	At     time.Time `json:"at"`
	Others int       `json:"others,omitzero"`
}

// advance moves on to the minute m, if that is a new one.
func (d *demand) advance(m *minute, limit int) {
	if d.End.Equal(m.End) {
		return
	}
	next := demand{End: m.End, AsOf: m.start(), Marks: []mark{{At: m.start()}}}
	if d.End.Equal(m.start()) {
		next.LastRate = d.rateSoFar()
	}
	if d.End.Equal(m.start()) && d.Spent > 0 {
		count := float64(d.Others)
		if d.End.Sub(d.AsOf) < time.Minute-recently { // Enough was seen to tell the rest.
			count = min(60*next.LastRate, float64(limit-d.Spent))
		}
		if next.Minutes = min(d.Minutes+1, usualOver); math.Abs(count-d.Usual) > 2*scatter(d.Usual) {
			next.Minutes = 1 // They have changed their ways.
		}
		next.Usual = d.Usual + (count-d.Usual)/float64(next.Minutes)
	}
	*d = next
}

// report books an answer whose headers say that used requests of m are gone, or -1.
func (d *demand) report(m *minute, t Permit, sent time.Time, charged bool, used int) {
	if t.background && m.holds(t.at) {
		d.InFlight = max(0, d.InFlight-1)
	}
	if t.background && charged {
		d.Spent++
	}
	if used < 0 {
		return
	}
	d.Others = max(d.Others, used-d.Spent-d.InFlight-m.Carried)
	d.AsOf = later(d.AsOf, sent)
	if len(d.Marks) == 0 || d.AsOf.Sub(d.Marks[len(d.Marks)-1].At) >= markEvery {
		d.Marks = append(d.Marks, mark{d.AsOf, d.Others})
	}
	for len(d.Marks) > 1 && d.AsOf.Sub(d.Marks[1].At) >= recently {
		d.Marks = slices.Delete(d.Marks, 0, 1)
	}
}

func (d *demand) rateSoFar() float64 {
	return float64(d.Others) / max(1, (time.Minute-d.End.Sub(d.AsOf)).Seconds())
}

// rate is how many requests a second others are expected to make in the rest of m.
// It falls once they have provably slowed, or else jobs that cannot see each other
// would all give way to each other's opening bursts.
func (d *demand) rate(m *minute) float64 {
	rate := max(d.LastRate, d.rateSoFar())
	if len(d.Marks) > 0 && d.AsOf.Sub(d.Marks[0].At) >= recently {
		most := float64(max(0, m.Used-d.Spent-d.Marks[0].Others))
		rate = min(rate, (most+scatter(most)+2)/d.AsOf.Sub(d.Marks[0].At).Seconds())
	}
	return rate
}

// scatter is three standard deviations of a count of random arrivals.
func scatter(mean float64) float64 { return 3 * math.Sqrt(mean) }
