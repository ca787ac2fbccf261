package proxy

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/harborkit/harborkit"
)

// A response is one that the proxy gives itself.
type response struct {
	status int
	header http.Header
	body   body
}

// A body has the vendors' fields. An Error that is not theirs begins with "proxy_".
type body struct {
	Error         string `json:"error,omitzero"`
	Message       string `json:"message,omitzero"`
	RetryAfterSec int    `json:"retry_after_sec,omitzero"`
	RetryAfter    int    `json:"retryAfter,omitzero"`
	Token         string `json:"token,omitzero"`
	ExpiresIn     int    `json:"expires_in,omitzero"`
}

func (reply response) write(w http.ResponseWriter) {
	data, _ := json.Marshal(reply.body) // Strings and numbers cannot fail.
	maps.Copy(w.Header(), reply.header)
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(data)+1))
	w.WriteHeader(reply.status)
	fmt.Fprintf(w, "%s\n", data)
}

func refusal(status int, code, message string) response {
	return response{status: status, body: body{Error: code, Message: message}}
}

var unauthorized = refusal(http.StatusUnauthorized, "proxy_unauthorized",
	"Use the local credentials of this start of the proxy: the token that POST /v1/token gives for its LH_KEY_ID and LH_KEY_SECRET, or its FFT_API_KEY.")

// A withheldError is why the body of the service's response cannot be passed on.
type withheldError struct {
	status int
	header http.Header
	cause  error
}

func (e *withheldError) Error() string {
	return fmt.Sprintf("the service responded with %d, but the body cannot be passed on: %v", e.status, e.cause)
}

// explain returns the response that stands for err.
func (s *service) explain(err error) response {
	api, _ := errors.AsType[*harborkit.APIError](err)
	withheld, _ := errors.AsType[*withheldError](err)
	switch {
	case errors.Is(err, errFull):
		reply := refusal(http.StatusServiceUnavailable, "proxy_full", fmt.Sprintf("The proxy holds %d MiB of bodies already. The request was not sent.", maxHeld>>20))
		reply.header = http.Header{"Retry-After": {"5"}}
		return reply
	case errors.Is(err, harborkit.ErrOutcomeUnknown):
		return refusal(http.StatusBadGateway, "proxy_outcome_unknown", "The request may have been applied ("+err.Error()+").")
	case errors.Is(err, harborkit.ErrWaitTooLong) && api != nil && errors.Is(api, harborkit.ErrRateLimited):
		return s.tooManyRequests(api.RetryAfter)
	case errors.Is(err, harborkit.ErrNoToken):
		return refusal(http.StatusBadGateway, "proxy_no_token", "The proxy got no token: "+whyNoToken(err, api))
	case errors.Is(err, harborkit.ErrInvalidRequest) && errors.Is(err, harborkit.ErrTooLarge):
		return refusal(http.StatusRequestEntityTooLarge, "proxy_too_large", err.Error())
	case errors.Is(err, harborkit.ErrInvalidRequest):
		return refusal(http.StatusBadRequest, "proxy_bad_request", err.Error())
	case withheld != nil && withheld.status >= 400:
		withheld.header.Del("Content-Encoding")
		s.tags.weaken(withheld.header)
		return response{withheld.status, withheld.header, body{Error: "proxy_bad_answer", Message: err.Error()}}
	case withheld != nil, errors.Is(err, harborkit.ErrBadResponse) && !errors.Is(err, harborkit.ErrNetwork):
		return refusal(http.StatusBadGateway, "proxy_bad_answer", err.Error())
	}
	return refusal(http.StatusBadGateway, "proxy_no_answer", err.Error())
}

// whyNoToken leaves out the service's own words, which may quote the real key's id.
func whyNoToken(err error, api *harborkit.APIError) string {
	switch {
	case errors.Is(err, harborkit.ErrKeyLocked):
		return "the real key is locked for now, after failed exchanges."
	case errors.Is(err, harborkit.ErrUnauthorized):
		return "the service rejected the real key. Check LH_KEY_ID and LH_KEY_SECRET where the proxy was started."
	case api != nil:
		return fmt.Sprintf("the service gave no usable response (status %d).", api.StatusCode)
	}
	return err.Error()
}

// tooManyRequests is the 429 that the service would give.
func (s *service) tooManyRequests(wait time.Duration) response {
	reply := refusal(http.StatusTooManyRequests, s.rateLimited, "The wait for budget is longer than the proxy's --max-wait.")
	reply.header = http.Header{"Retry-After": {strconv.Itoa(seconds(wait))}}
	reply.body.RetryAfterSec = seconds(wait) // as LinkHarbor names it
	reply.body.RetryAfter = seconds(wait)    // as FreeFileTools does
	if r := s.Remaining(); r.Known {
		reply.header.Set("X-RateLimit-Limit", strconv.Itoa(r.Limit))
		reply.header.Set("X-RateLimit-Remaining", "0")
		if r.Bucket != "" {
			reply.header.Set("X-RateLimit-Bucket", r.Bucket)
		}
	}
	return reply
}

// seconds rounds a wait up, to at least 1.
func seconds(d time.Duration) int { return max(1, int((d+time.Second-1)/time.Second)) }
