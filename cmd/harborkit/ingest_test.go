package main

import (
	"bufio"
	"io"
	"os"
	"sync"
	"testing"
)

func TestFakeChecksASignatureAgainstTheKeyThatItPrints(t *testing.T) {
	setEnvironment(t, "http://127.0.0.1:1")
	serving, r := newRig(t), newRig(t)
	printed, w := io.Pipe()
	serving.stdout = w
	var running sync.WaitGroup
	running.Go(func() {
		defer w.Close() //nolint:errcheck // It cannot fail.
		serving.run(exitOK, "fake --json")
	})
	defer running.Wait()
	defer func() { serving.signals <- os.Interrupt }()

	line, err := bufio.NewReader(printed).ReadString('\n')
	r.must(err)
	variables := decode[map[string]string](t, line)
	if variables["LH_INGEST_SIGNING_KEY"] == "" {
		t.Fatalf("no signing key in %s", line)
	}
	for name, value := range variables {
		t.Setenv(name, value)
	}
	r.run(exitOK, "ingest --event signed")
	t.Setenv("LH_INGEST_SIGNING_KEY", "wrong")
	r.run(exitUsage, "ingest --event forged").says("signature_invalid")
	t.Setenv("LH_INGEST_SIGNING_KEY", "")
	r.run(exitOK, "ingest --event unsigned")
}
