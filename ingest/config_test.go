package ingest_test

import (
	"encoding/hex"
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/ingest"
)

const someURL = "https://linkharbor.invalid/v1/ingest/a"

func TestNewNamesWhatIsWrong(t *testing.T) {
	for want, config := range map[string]ingest.Config{
		"URL is empty":     {Secret: "hunter2"},
		"secret is empty":  {URL: someURL, Secret: " \n"},
		"line break":       {URL: someURL, Secret: "hunter2\nmore"},
		"https://":         {URL: "hunter2", Secret: someURL},
		"plain http":       {URL: "http://linkharbor.invalid/v1/ingest/a", Secret: "hunter2"},
		"query":            {URL: someURL + "?secret=hunter2", Secret: "hunter2"},
		"lacks the":        {URL: "https://linkharbor.invalid/v1/ingest/\n", Secret: "hunter2"},
		"integration's id": {URL: "https://linkharbor.invalid/v1/ingest/{id}", Secret: "hunter2"},
		`".."`:             {URL: someURL + "/../b", Secret: "hunter2"},
	} {
		if _, err := ingest.New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q and no secret", err, want)
		}
	}
	for _, path := range []string{"", "/", "/hook", "/v1/ingest"} { // As a test's server may have.
		if _, err := ingest.New(ingest.Config{URL: "https://linkharbor.invalid" + path, Secret: "hunter2"}); err != nil {
			t.Error(err)
		}
	}
	if _, err := ingest.New(ingest.Config{URL: someURL, Secret: "hunter2"}, harborkit.WithMaxRetries(-1)); err == nil {
		t.Error("a bad option was accepted")
	}
}

func TestSecretsAreNeverPrinted(t *testing.T) {
	config := ingest.Config{URL: someURL, Secret: "hunter2-secret", SigningKey: "hunter2-key"}
	client, err := ingest.New(config)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	for _, v := range []any{
		config, &config, []ingest.Config{config}, struct{ Ingest ingest.Config }{config},
		ingest.Config{URL: config.Secret}, client, *client,
	} {
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%d", "%t", "%10.3f"} {
			fmt.Fprintf(&out, verb+"\n", v)
		}
		slog.New(slog.NewTextHandler(&out, nil)).Info("", "v", v)
		slog.New(slog.NewJSONHandler(&out, nil)).Info("", "v", v)
	}
	for line := range strings.Lines(out.String()) {
		if strings.Contains(line, "hunter2") || strings.Contains(line, hex.EncodeToString([]byte("hunter2"))) {
			t.Errorf("a secret is in %s", line)
		}
	}
	if got, want := fmt.Sprintf("%q", config), `{"`+someURL+`" "[redacted]" "[redacted]"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
