package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"time"

	"github.com/harborkit/harborkit/internal/testing/load"
)

const (
	chartWidth, panelHeight = 800, 200
	plotLeft, plotWidth     = 50, 730
	plotTop, plotHeight     = 48, 120 // within a panel; the height stands for the budget
	chartMinutes, budget    = 5, 600
	blue, red, green, grey  = "#1f6fb2", "#d1242f", "#1a7f37", "#59636e"
)

type panel struct {
	title string
	load.Result
}

func (p panel) others() load.Visits { return load.Scenario{}.Judged(p.Result, p.Neighbours) }

// chart draws the first minutes of each run, as the server saw them.
func chart(panels ...panel) []byte {
	var b bytes.Buffer
	height := panelHeight*len(panels) + 40
	fmt.Fprintf(&b, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" font-family="sans-serif" font-size="12" fill="%s">`+"\n", chartWidth, height, grey)
	b.WriteString("<title>Requests and 429s over time</title>\n" + `<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, p := range panels {
		fmt.Fprintf(&b, `<g transform="translate(%d %d)">`+"\n", plotLeft, i*panelHeight+plotTop)
		p.drawFrame(&b)
		p.drawCalls(&b)
		p.drawOthers(&b)
		b.WriteString("</g>\n")
	}
	fmt.Fprintf(&b, `<text x="%d" y="%d">Blue: the client's requests served so far in the server's minute. Red bars: requests refused with 429. The first %d minutes of each run.</text>`+"\n",
		plotLeft, height-26, chartMinutes)
	fmt.Fprintf(&b, `<text x="%d" y="%d">Ticks: another program's bursts of 150 calls, green if they were served, and red if not.</text>`+"\n</svg>\n", plotLeft, height-10)
	return b.Bytes()
}

func (p panel) drawFrame(b *bytes.Buffer) {
	fmt.Fprintf(b, `<text y="-26" font-size="14" font-weight="bold" fill="#1f2328">%s</text>`+"\n", p.title)
	outcome := refusals(p.RateLimited)
	if others := p.others(); len(others) > 0 {
		outcome = fmt.Sprintf("%.0f%% of the bursts refused", 100*others.Lost())
	}
	fmt.Fprintf(b, `<text x="%d" y="-26" font-size="14" text-anchor="end">%d calls in %s, %s</text>`+"\n", plotWidth, p.Done, seconds(p.Elapsed), outcome)
	fmt.Fprintf(b, `<path d="M0 0H%d" stroke="%s" stroke-dasharray="3 4"/><path d="M0 %dH%[1]d" stroke="%[2]s"/>`+"\n", plotWidth, grey, plotHeight)
	fmt.Fprintf(b, `<text x="-6" y="4" text-anchor="end">%d</text><text x="-6" y="%d" text-anchor="end">0</text>`+"\n", budget, plotHeight+4)
	for minute := range chartMinutes + 1 {
		fmt.Fprintf(b, `<text x="%d" y="%d" text-anchor="middle">%d:00</text>`+"\n", minute*plotWidth/chartMinutes, plotHeight+16, minute)
	}
}

func (p panel) drawCalls(b *bytes.Buffer) {
	var served, refused [chartMinutes * 60]int // by second
	for _, call := range p.Log {
		second := int(call.Time.Sub(p.Start.Truncate(time.Minute)) / time.Second)
		switch {
		case call.Time.Before(p.Start.Truncate(time.Minute)) || second >= len(served) || call.Bucket != "user":
		case call.Status == http.StatusTooManyRequests:
			refused[second]++
		default:
			served[second]++
		}
	}
	x := func(second int) float64 { return float64(second) * plotWidth / float64(len(served)) }

	fmt.Fprintf(b, `<path stroke="%s" fill="%[1]s" fill-opacity=".2" d="M0 %d`, blue, plotHeight)
	spent := 0
	for second, n := range served {
		spent += n
		fmt.Fprintf(b, "L%.1f %.1f", x(second+1), plotHeight*(1-float64(spent)/budget))
		if second%60 == 59 {
			spent = 0
			fmt.Fprintf(b, "V%d", plotHeight)
		}
	}
	b.WriteString(`"/>` + "\n")

	for second := range refused {
		if n := refused[second]; n > 0 { // One bar for a minute, where its first refusal came.
			for later := second + 1; later%60 != 0; later++ {
				n += refused[later]
				refused[later] = 0
			}
			height := plotHeight * float64(n) / budget
			fmt.Fprintf(b, `<g fill="%s"><rect x="%.1f" y="%.1f" width="6" height="%.1f"/><text x="%.1f" y="-4">%s</text></g>`+"\n",
				red, x(second), -height, height, x(second)+10, refusals(n))
		}
	}
}

func (p panel) drawOthers(b *bytes.Buffer) {
	ticks := map[bool]string{} // by whether the call failed
	drawn := map[string]bool{}
	for _, v := range p.others() {
		if minutes := v.At.Sub(p.Start.Truncate(time.Minute)).Minutes(); minutes < chartMinutes {
			if tick := fmt.Sprintf("M%.0f %dv-12", minutes*plotWidth/chartMinutes, plotHeight); !drawn[tick] {
				ticks[v.Failed] += tick
				drawn[tick] = true
			}
		}
	}
	if len(ticks) > 0 {
		fmt.Fprintf(b, `<path stroke="%s" d="%s"/><path stroke="%s" d="%s"/>`+"\n", green, ticks[false], red, ticks[true])
	}
}
