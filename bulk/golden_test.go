package bulk_test

import (
	"context"
	"errors"
	"reflect"
	"testing"
	"time"

	"go.etcd.io/bbolt"

	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/fake"
	"github.com/harborkit/harborkit/harbortest"
	"github.com/harborkit/harborkit/ingest"
)

// buckets is the content of a bbolt file. A bucket's sequence is its number of
// entries if it is "items", and otherwise 0.
type buckets map[string]map[string]string

// golden is a journal of format 1. Users have such files: it must never change.
func golden() buckets {
	return buckets{
		"harborkit-bulk": {
			"format": "1",
			"header": `525d55dc {"client":"unlimited","job":"GOLDEN"}`,
		},
		"items": {
			"1": `80086ad3 {"state":"done"}`,
			"2": `06df14cd {"state":"done","fingerprint":"3e23e8160039594a33894f6564e1b134","edits":1}`,
			"3": `1db319d1 {"state":"sent"}`,
			"4": `bbb857aa {"state":"partial"}`,
			"5": `b3789958 {"state":"failed","outage":true}`,
		},
	}
}

// describeGolden gives the items as the golden journal last saw them.
func describeGolden(n int) bulk.Item {
	if n == 2 {
		return describe(bulk.Item{Fingerprint: "b", Repeatable: true})(n)
	}
	return describe(bulk.Item{})(n)
}

func TestFormat1IsRead(t *testing.T) {
	outcomes := map[int]bulk.Outcome{}
	runJob(t, upTo(6), bulk.Job[int]{
		Client: unlimited{}, Journal: writeBuckets(t, golden()), Describe: describeGolden, Do: succeed,
		OnResult: func(n int, r bulk.Result) { outcomes[n] = r.Outcome },
	}, bulk.Counts{Skipped: 2, Unknown: 1, Partial: 1, Done: 2}, bulk.ErrIncomplete)
	if outcomes[3] != bulk.Unknown || outcomes[4] != bulk.Partial || outcomes[5] != bulk.Done {
		t.Errorf("got %v", outcomes)
	}
}

func TestFormat1IsWritten(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		begun := golden() // Its header, as a job's name is random.
		begun["items"] = map[string]string{"1": begun["items"]["1"]}
		r.job.Client, r.job.Journal, r.job.Workers = unlimited{}, writeBuckets(t, begun), 1
		r.job.Describe = func(n int) bulk.Item { return describe(bulk.Item{Fingerprint: map[int]string{2: "a"}[n]})(n) }
		r.run(2, bulk.Counts{Skipped: 1, Done: 1}, nil)

		r.job.Describe = describeGolden
		r.server.Inject(fake.Fault{}, fake.Fault{Status: 302}, fake.Fault{}, fake.Fault{Path: route, Status: 503, RetryAfter: time.Second, Times: 5}, fake.Fault{Path: route, Status: 422})
		r.job.Do = func(ctx context.Context, n int) error {
			return errors.Join(r.create(ctx, n), map[int]error{4: errBroken}[n])
		}
		r.run(6, bulk.Counts{Skipped: 1, Done: 1, Unknown: 1, Partial: 1, Failed: 2}, bulk.ErrIncomplete)
		if got := readBuckets(t, r.job.Journal); !reflect.DeepEqual(got, golden()) {
			t.Errorf("got  %v\nwant %v", got, golden())
		}
	})
}

func TestNewJournalHasAFormat1Header(t *testing.T) {
	meta := readBuckets(t, finishedJob(t, 1).Journal)["harborkit-bulk"]
	if len(meta) != 2 || meta["format"] != "1" {
		t.Errorf("got %v", meta)
	}
	wantText(t, meta["header"], ` {"client":"unlimited","job":"`)
}

func TestFormat1GivesTheSameEventIDs(t *testing.T) {
	client, server := harbortest.Ingest(t)
	runJob(t, bulk.Values([]int{2}), bulk.Job[int]{
		Client: unlimited{}, Journal: writeBuckets(t, golden()), Describe: describe(bulk.Item{Fingerprint: "b", Redo: true}),
		Do: func(ctx context.Context, _ int) error {
			_, err := client.Send(ctx, ingest.Event{Name: "ping"})
			return err
		},
	}, bulk.Counts{Done: 1}, nil)
	if got, want := server.Events()[0].ID, "89defa4dd10ee77fa868d5017c74139b"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLaterFormatIsLeftAlone(t *testing.T) {
	path := writeBuckets(t, buckets{"harborkit-bulk": {"format": "2"}})
	wantRefused(t, bulk.Job[int]{Journal: path, Restart: true, Describe: describeGolden}, bulk.ErrJournalVersion)
}

func writeBuckets(t *testing.T, content buckets) string {
	t.Helper()
	path := journalPath(t)
	update(t, path, func(tx *bbolt.Tx) error {
		for name, entries := range content {
			b, err := tx.CreateBucket([]byte(name))
			if err != nil {
				return err
			}
			for key, value := range entries {
				err = errors.Join(err, b.Put([]byte(key), []byte(value)))
			}
			if err = errors.Join(err, b.SetSequence(sequence(name, entries))); err != nil {
				return err
			}
		}
		return nil
	})
	return path
}

func readBuckets(t *testing.T, path string) buckets {
	t.Helper()
	content := buckets{}
	update(t, path, func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, b *bbolt.Bucket) error {
			entries := map[string]string{}
			content[string(name)] = entries
			err := b.ForEach(func(key, value []byte) error { entries[string(key)] = string(value); return nil })
			if want := sequence(string(name), entries); b.Sequence() != want {
				t.Errorf("the sequence of %s is %d, want %d", name, b.Sequence(), want)
			}
			return err
		})
	})
	return content
}

func sequence(bucket string, entries map[string]string) uint64 {
	if bucket != "items" {
		return 0
	}
	return uint64(len(entries))
}

func update(t *testing.T, path string, f func(*bbolt.Tx) error) {
	t.Helper()
	db, err := bbolt.Open(path, 0o600, nil)
	if err == nil {
		err = errors.Join(db.Update(f), db.Close())
	}
	if err != nil {
		t.Fatal(err)
	}
}
