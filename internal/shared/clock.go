package shared

import (
	"os"
	"sync"
	"time"
)

// MaxSkew is how far apart the clocks of machines that share a store may be.
const MaxSkew = time.Minute

// A Clock is one machine's wall clock, which need not agree with those of others.
type Clock struct {
	// Host tells this machine from others.
	Host func() string
	// Now has no monotonic reading, so differences include time spent suspended.
	Now func() time.Time
}

// SystemClock returns this machine's clock.
func SystemClock() Clock {
	return Clock{Host: hostname, Now: func() time.Time { return time.Now().UTC() }}
}

var hostname = sync.OnceValue(func() string {
	name, _ := os.Hostname() // Without a name, every stamp counts as another machine's.
	return name
})

// A Stamp is a reading of some machine's clock.
type Stamp struct {
	Host string    `json:"host"`
	At   time.Time `json:"at"`
}

// Stamp reads the clock.
func (c Clock) Stamp() Stamp { return Stamp{Host: c.Host(), At: c.Now()} }

// Since bounds the time that has passed since s. The bounds are equal when s
// was made on this machine.
func (c Clock) Since(s Stamp) (least, most time.Duration) {
	now := c.Now()
	var skew time.Duration
	if s.Host == "" || s.Host != c.Host() {
		skew = MaxSkew
	}
	return max(0, now.Add(-skew).Sub(s.At)), max(0, now.Add(skew).Sub(s.At))
}
