package ingest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/strictjson"
)

// A Receipt is the server's response to an event.
type Receipt struct {
	// ID is the id that the event was sent with: its own, or the one that Send made.
	ID string
	// Number is the server's own number for the event, which its response calls event_id.
	Number int64
	// Name is the event's name as the server folded it, which its response calls event_type.
	Name string
	// Duplicate means that the server already had this ID, and changed nothing.
	// It is also true when a retry follows an attempt whose response was lost.
	Duplicate bool
	// Superseded means that the client had begun to send a newer card, so the event
	// went on without its own. The newer card's Send tells whether that one arrived.
	Superseded bool
}

func (r *Receipt) decode(resp *harborkit.Response, secret string) error {
	if resp.StatusCode == http.StatusNoContent {
		return nil
	}
	var fields struct {
		OK        bool   `json:"ok"`
		Number    int64  `json:"event_id"`
		Name      string `json:"event_type"`
		Duplicate bool   `json:"duplicate"`
	}
	// A body that stops short gives io.ErrUnexpectedEOF, and so is retried.
	if err := strictjson.Decode(resp.Body, &fields); err != nil {
		return fmt.Errorf("the body (Content-Type %q) is not a receipt: %w", resp.Header.Get("Content-Type"), err)
	}
	if !fields.OK {
		return refusal(resp.Body, secret)
	}
	r.Number = fields.Number
	r.Name = fields.Name
	r.Duplicate = fields.Duplicate
	return nil
}

// refusal is the error of a 2xx that is not "ok", with any reason that it gives.
func refusal(body []byte, secret string) error {
	var fields struct{ Error, Message string }
	_ = json.Unmarshal(body, &fields) // A field of another type is left out.
	reason := strings.Trim(fields.Error+": "+fields.Message, ": ")
	if reason == "" {
		return errors.New(`the response lacks "ok": true; check the integration's URL`)
	}
	if len(secret) >= 8 { // A shorter one is a test's placeholder, and may be an ordinary word.
		reason = strings.ReplaceAll(reason, secret, "[redacted]")
	}
	return fmt.Errorf(`the response is not "ok": %s`, reason)
}
