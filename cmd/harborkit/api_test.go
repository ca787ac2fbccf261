package main

import (
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/harborkit/harborkit/fake"
)

func TestABodyPassesThroughFromAnySource(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Handle("/echo", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) }))
		const body = "{\"z\":\t12345678901234567890.10,\"a\":\"é<\"}"
		utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(body)
		r.write("body.json", utf16)
		r.run(exitOK, "api POST /echo --raw").prints("")
		r.stdin = "\ufeff" + body
		for _, source := range []string{" -d " + body, " -f body.json", " -f -", ""} {
			r.run(exitOK, "api post /echo --raw"+source).prints(body)
		}
		r.run(exitOK, "api DELETE /echo --json").prints("null\n")
		r.run(exitOK, "api PUT /echo").prints("{\n  \"z\": 12345678901234567890.10,\n  \"a\": \"é<\"\n}\n")
	})
}

func TestALoopsInputIsNotTakenForABody(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Handle("/echo", http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { _, _ = io.Copy(w, req.Body) }))
		r.stdin = "22\n"
		r.run(exitUsage, "api POST /echo").prints("").says("</dev/null", "--file -")
		r.run(exitOK, "api POST /echo --file -").prints("22\n")
		r.stdin = " [22]"
		r.run(exitOK, "api POST /echo --raw").prints(r.stdin)
	})
}

func TestAnErrorHasTheServersDetails(t *testing.T) {
	withRig(t, func(r *rig) {
		const body = `{"error":"refused","details":{"field":"n"}}`
		r.harbor.Inject(fake.Fault{Status: http.StatusUnprocessableEntity, Body: body}, fake.Fault{Status: http.StatusUnauthorized, Body: body, Times: 2})
		r.run(exitFailed, "api POST /demo/records -d {}").says(`{"field":"n"}`)
		r.write("calls.jsonl", "\n"+posts(1))
		r.run(exitUsage, "run calls.jsonl").says("harborkit: at line 2: ", `{"field":"n"}`)
	})
}

func TestAWriteIsNotDoubled(t *testing.T) {
	withRig(t, func(r *rig) {
		fault := fake.Fault{At: fake.AfterWrite, Status: http.StatusBadGateway}
		r.harbor.Inject(fault, fault)
		r.run(exitFailed, "api POST /demo/records -d {}").says("outcome unknown")
		r.wantRecords(1)
		r.run(exitOK, "api POST /demo/records -d {} --repeatable")
		r.wantRecords(3)
	})
}

func TestCtrlCEndsTheWaitOfOneCall(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Inject(fake.Fault{Status: http.StatusTooManyRequests, RetryAfter: time.Minute})
		time.AfterFunc(time.Second, func() { r.signals <- os.Interrupt })
		r.run(exitInterrupted, "api POST /demo/records -d {}")
		r.wantRecords(0)
	})
}

func TestCtrlCLetsOneCallInFlightFinish(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Inject(fake.Fault{At: fake.AfterWrite, Delay: 10 * time.Second})
		time.AfterFunc(time.Second, func() { r.signals <- os.Interrupt })
		r.run(exitOK, "api POST /demo/records -d {}").shows("rec_1").says("Stopping")
	})
}

func TestCtrlCDuringTheListingsLastRequestStopsASync(t *testing.T) {
	withRig(t, func(r *rig) {
		r.write("links.csv", "slug\na\n")
		r.harbor.Inject(fake.Fault{Path: demoPath, Delay: 10 * time.Second})
		time.AfterFunc(time.Second, func() { r.signals <- os.Interrupt })
		r.run(exitInterrupted, syncLinks)
		r.wantRecords(0)
	})
}

func TestTextCannotDriveTheTerminal(t *testing.T) {
	withRig(t, func(r *rig) {
		const text, inJSON = "\x1b[2J\r\u009b\u202e", "\\u001b[2J\\r\u009b\u202e"
		r.harbor.Handle("/v1/pages", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"items":["`+inJSON+`"]}`)
		}))
		r.harbor.Handle("/text", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
		r.harbor.Handle("/refusal", http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"message":"`+inJSON+`","details":"`+inJSON+`"}`, http.StatusUnprocessableEntity)
		}))
		r.write("calls.jsonl", `{"method":"GET","path":"/refusal","id":"`+inJSON+`"}`)
		for line, code := range map[string]int{
			"pages": exitOK, "api GET /v1/pages": exitOK, "api GET /text": exitOK, "api GET /refusal": exitFailed,
			"run calls.jsonl": exitFailed, "run " + text: exitUsage, "ingest --event a --id " + text: exitOK,
		} {
			for _, flag := range []string{"", " --json"} {
				o := r.run(code, line+flag)
				o.holds(o.stdout+o.stderr, []string{"[2J"}).hides("\x1b", "\r", "\u009b", "\u202e")
			}
		}
	})
}

func TestLimits(t *testing.T) {
	withRig(t, func(r *rig) {
		r.harbor.Spend(100)
		r.run(exitOK, "limits").shows("linkharbor:    499 of 600 left this minute; more in 1m", "freefiletools: not known")

		r.write("a.jpg", photo(1, 16))
		r.run(exitOK, "compress a.jpg -o out")
		r.harbor.Spend(600)
		start := time.Now()
		for range 2 {
			r.run(exitOK, "limits --json").shows(`"freefiletools":{"known":true,"limit":50,"left":49,`, `"limit":600,"left":0,`)
		}
		if waited, refused, uploads := time.Since(start), r.harbor.Stats().RateLimited, r.files.Stats().Requests; waited > 0 || refused > 1 || uploads > 1 {
			r.Errorf("it waited %v, with %d 429s and %d FreeFileTools requests", waited, refused, uploads)
		}

		t.Setenv("LH_KEY_ID", "")
		r.run(exitOK, "limits").hides("linkharbor")
		t.Setenv("FFT_API_KEY", "")
		r.run(exitUsage, "limits").says("no key is set")
	})
}

func TestIngest(t *testing.T) {
	withRig(t, func(r *rig) {
		r.run(exitOK, "ingest --event Done --id 1").prints("Sent event 1 (done) with the id 1.\n")
		r.run(exitOK, "ingest --event Done --id 1 --json").prints(`{"id":"1","number":1,"event":"done","duplicate":true}` + "\n")

		r.stdin = `{"state":{"type":"status","state":"busy","title":"` + strings.Repeat("a", 81) + `"}}`
		r.run(exitUsage, "ingest").says("title")
		r.run(exitOK, "ingest --fit")
		r.run(exitOK, "ingest --fit")
		if card := decode[struct{ Title string }](r.T, string(r.cards.Card())); len(card.Title) != 80 || len(r.cards.Events()) != 3 {
			r.Errorf("the card is %s, after %d events", r.cards.Card(), len(r.cards.Events()))
		}

		r.cards.Inject(fake.Fault{At: fake.AfterWrite, Status: http.StatusBadGateway, Times: 5})
		r.run(exitTryLater, "ingest --event lost").says(`--id "` + r.cards.Events()[3].ID)
	})
}
