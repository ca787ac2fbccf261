package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/bulk/calls"
	"github.com/harborkit/harborkit/bulk/sheet"
	"github.com/harborkit/harborkit/store"
	"github.com/harborkit/harborkit/store/postgres"
)

// openState returns the State that --state or HARBORKIT_STATE names, or nil if progress is kept in files.
//
// In a State nothing is named after the input file, as two people's links.csv must not share
// a base or a journal by accident. So it fails if name, the value of nameFlag, is empty.
// It also tries the database: one that is down gives exit code 3, and any other problem 2.
func openState(ctx context.Context, a *app, nameFlag, name string) (bulk.State, error) {
	state, err := newState(a)
	if state == nil {
		return nil, err
	}
	if name == "" {
		return nil, fmt.Errorf("with a state, %s is needed too: it names this work in the database, and must be the same in every run", nameFlag)
	}
	if _, err := stateHas(ctx, state, name); err != nil {
		return nil, err
	}
	return state, nil
}

// stateHas reports whether anything was ever written under a name.
func stateHas(ctx context.Context, state bulk.State, name string) (bool, error) {
	r, err := state.Read(ctx, name, math.MaxInt64) // Past the end, so that nothing is fetched.
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case errors.Is(err, store.ErrUnavailable):
		return false, workError{err}
	case err != nil:
		return false, err
	}
	return true, r.Close()
}

// stateURL matches the URLs whose password cannot spill into the host or the database's name,
// which errors quote. That is what an "@", "/", "?" or "#" in it would do.
var stateURL = regexp.MustCompile(`^postgres(ql)?://([^@/?#]*@)?[^@#]*$`)

// errStateURL shows the form in two parts, as [withoutPasswords] would redact it whole.
var errStateURL = errors.New("the state's URL is not valid: write postgres:// and then USER:PASSWORD@HOST:PORT/DATABASE, " +
	"with any special character in a password percent-encoded")

// newState is openState without its checks. It does no I/O with the database.
func newState(a *app) (bulk.State, error) {
	url := strings.TrimSpace(cmp.Or(a.state, os.Getenv("HARBORKIT_STATE")))
	if url == "" || url == "none" {
		return nil, nil
	}
	if !stateURL.MatchString(url) {
		return nil, errStateURL
	}
	config, err := pgx.ParseConfig(url)
	if unread, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, fmt.Errorf("the state's URL names a file that cannot be read: %w", unread)
	}
	if err != nil {
		return nil, errStateURL // The parser's error may quote the password.
	}
	if config.DefaultQueryExecMode == pgx.QueryExecModeCacheStatement {
		config.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe // A transaction pooler may not keep prepared statements.
	}
	config.RuntimeParams["application_name"] = cmp.Or(config.RuntimeParams["application_name"], "harborkit")

	const connections = 3 // for a write, a read and the renewal of a lease
	db := stdlib.OpenDB(*config)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	a.cleanup = append(a.cleanup, func() { _ = db.Close() }) // Nothing is buffered.
	state, err := postgres.New(db)
	if err != nil {
		return nil, err
	}
	return state, nil
}

// checkForWorkInFile refuses to begin a journal in a State for a file whose calls were being sent without one.
func checkForWorkInFile(ctx context.Context, state bulk.State, name, file, baseURL string, list []calls.Call) error {
	usual, err := usualJournal(file, baseURL)
	if err != nil {
		return nil //nolint:nilerr // Such input, as from a pipe, has no usual journal.
	}
	if has, err := stateHas(ctx, state, name); has || err != nil {
		return err
	}
	keys := make([]string, len(list))
	for i, call := range list {
		keys[i] = call.Key
	}
	if sent, err := bulk.HasSent(usual, keys); !sent && err == nil {
		return nil
	}
	return fmt.Errorf("nothing was sent, as this file has run with the journal %s, and nothing is imported into a state\n"+
		"To finish that job, add --state none and leave out --journal. To send every call again, add --restart", usual)
}

// checkForBaseInFile comes before the first sync in a State, of a file that may have been synced without one.
// A new base loses nobody's work, so that sync may go on, unless it would let out a column that was kept private.
// It returns what the bases in files remember.
func checkForBaseInFile(ctx context.Context, out *screen, file string, f *syncFlags) (remembered []setting, _ error) {
	for _, path := range slices.Compact([]string{f.Base, sheet.BaseOf(file)}) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		old, err := sheet.Recall(ctx, nil, path)
		if err != nil { // It may be any file that happens to have the name.
			continue
		}
		remembered = append(remembered, settingsOf(old)...)
		private := without(settingsOf(sheet.Options{Ignore: old.Ignore, WriteOnly: old.WriteOnly}), f.forget)
		given := settingsOf(f.Options)
		lacking := slices.DeleteFunc(private, func(s setting) bool { return slices.Contains(given, s) })
		if len(lacking) > 0 {
			return nil, fmt.Errorf("nothing was sent, as the file %s remembers %s, and nothing is imported into a state\n"+
				"Give each of those flags again, or drop it with --forget. To go on with that base, use --state none --base %s",
				path, joinSettings(lacking), path)
		}
		out.note("The state has no base %s, so this sync begins one. The file %s is not imported.", f.Base, path)
	}
	return remembered, nil
}
