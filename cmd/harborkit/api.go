package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk/calls"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/wire"
)

type apiFlags struct {
	bodyFlags
	repeatable, raw, include bool
}

func newAPICommand(a *app) *cobra.Command {
	var f apiFlags
	cmd := &cobra.Command{
		Use:   "api METHOD PATH",
		Short: "Make one call to any LinkHarbor route",
		Long: `Api makes one call, and prints the response's body, even that of a refusal.

The request's body is JSON, and is sent unchanged. Without --data or --file, a
POST, PUT or PATCH reads it from standard input, unless that is a terminal. It
must then be an object or an array; --file - takes any JSON. In a loop such as
"while read", add </dev/null to a call with no body, or it takes the loop's input.

A POST or a PATCH that may have been applied is not sent again.`,
		Example: `  harborkit api GET /v1/pages
  harborkit api -i GET /v1/pages
  harborkit api POST /demo/records --data '{"title": "Shop"}'
  harborkit api PUT /demo/records/rec_1 --file record.json
  jq -n '{title: "Blog"}' | harborkit api POST /demo/records`,
		Args: operands("METHOD", "PATH"),
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) (methods []string, _ cobra.ShellCompDirective) {
			if len(args) == 0 {
				methods = []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}
			}
			return methods, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: action(func(ctx context.Context, args []string) error {
			return runAPI(ctx, a, calls.Call{Method: strings.ToUpper(args[0]), Path: args[1]}, f)
		}),
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&f.repeatable, "repeatable", false, "declare that doing this POST or PATCH twice is harmless")
	cmd.Flags().BoolVar(&f.raw, "raw", false, "print the response's exact bytes, which are not safe for a terminal")
	cmd.Flags().BoolVarP(&f.include, "include", "i", false, "print the response's status and headers before its body")
	return cmd
}

func runAPI(ctx context.Context, a *app, call calls.Call, f apiFlags) error {
	client, err := connect(a, harborkit.NewLinkHarborFromEnv)
	if err != nil {
		return err
	}
	takesBody := call.Method == http.MethodPost || call.Method == http.MethodPut || call.Method == http.MethodPatch
	call.Body, err = readBody(a, f.bodyFlags, takesBody)
	if err != nil {
		return err
	}
	if call.Body != nil {
		// In a shell loop, standard input is the rest of the loop's list.
		if first := bytes.TrimSpace(call.Body)[0]; !f.named() && first != '{' && first != '[' {
			return errors.New("standard input is not a JSON object or array: add </dev/null to send no body, or --file - to send that input")
		}
		if err := json.Unmarshal(call.Body, new(json.RawMessage)); err != nil {
			return fmt.Errorf("the body is not valid JSON: %w", err)
		}
	}
	var resp harborkit.Response
	err = a.call(ctx, func(ctx context.Context) (err error) {
		resp, err = call.Send(ctx, client, f.repeatable)
		return err
	})
	// A page in place of a token leaves no response, and one that is not whole has a wire.Error.
	webPage := errors.Is(err, wire.ErrWebPage) && resp.StatusCode/100 == 2 && !errors.As(err, new(*wire.Error))
	printResponse(a, resp, err == nil || webPage || isWholeRefusal(resp), f)
	if webPage && call.Method == http.MethodGet {
		return nil // The page is all that a read has to show, and it changed nothing.
	}
	return err
}

// isWholeRefusal reports whether resp is no success, and its body is within what the client reads of one.
func isWholeRefusal(resp harborkit.Response) bool {
	declared, _ := strconv.Atoi(resp.Header.Get("Content-Length"))
	return resp.StatusCode >= 300 && max(declared, len(resp.Body)) <= wire.MaxErrorBody
}

// printResponse prints what the flags ask for of resp, which is zero if none came. A body that is not whole is left out.
func printResponse(a *app, resp harborkit.Response, whole bool, f apiFlags) {
	if f.include && resp.StatusCode != 0 {
		if a.json && !f.raw {
			var body json.RawMessage
			if whole {
				body = asJSON(resp.Body)
			}
			_ = a.screen.json(struct { // It cannot fail, as the body is valid JSON.
				Status  int             `json:"status"`
				Headers http.Header     `json:"headers"`
				Body    json.RawMessage `json:"body,omitzero"`
			}{resp.StatusCode, resp.Header, body})
			return
		}
		printHead(a.screen, resp)
	}
	if whole {
		printBody(a, resp.Body, f.raw)
	}
}

func printHead(out *screen, resp harborkit.Response) {
	out.result("%s", strings.TrimSpace(fmt.Sprintf("HTTP %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))))
	for _, name := range slices.Sorted(maps.Keys(resp.Header)) {
		for _, value := range resp.Header[name] {
			out.result("%s: %s", name, value)
		}
	}
	out.result("")
}

func printBody(a *app, body []byte, raw bool) {
	switch {
	case raw:
		a.screen.raw(body)
	case a.json:
		_ = a.screen.json(asJSON(body)) // Valid JSON cannot fail.
	case json.Valid(body):
		a.screen.raw(plain.IndentJSON(body))
	case len(body) > 0:
		for line := range strings.Lines(string(body)) {
			a.screen.result("%s", strings.TrimRight(line, "\r\n"))
		}
		a.screen.note("note: the response is not JSON, and is shown as text; --raw gives its exact bytes.")
	}
}

// asJSON returns body if it is JSON, null if it is empty, and otherwise its text as a string.
func asJSON(body []byte) json.RawMessage {
	switch {
	case len(body) == 0:
		return json.RawMessage("null")
	case json.Valid(body):
		return body
	}
	text, _ := plain.JSONLine(string(body)) // A string cannot fail.
	return text
}
