package doctor

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/internal/shared"
)

const storeTimeout = 3 * time.Second

// checkStore writes a value that soon expires, and reads it back. It goes by the
// quickest update, as the first may have to connect.
func checkStore(ctx context.Context, store harborkit.Store) Check {
	a := assumption{"store", fmt.Sprintf("it keeps a value, and takes under %d ms to update it", shared.SlowUpdate.Milliseconds())}
	const consequence = "Each run paces itself alone and fetches its own token, so runs together get 429s. See --store."
	if store == nil {
		return a.skipped("no store is in use")
	}
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	key := "doctor-" + rand.Text()
	quickest := storeTimeout
	var written []byte
	for range 3 {
		var read []byte
		start := time.Now()
		next := []byte(rand.Text())
		err := store.Update(ctx, key, time.Minute, func(old []byte) ([]byte, error) {
			read = bytes.Clone(old)
			return next, nil
		})
		switch {
		case err != nil:
			return a.mismatch(err.Error(), consequence)
		case !bytes.Equal(read, written):
			return a.mismatch("a value did not come back as it was written", consequence)
		}
		written = next
		quickest = min(quickest, time.Since(start))
	}
	saw := fmt.Sprintf("an update took %v", quickest.Round(10*time.Microsecond))
	if quickest >= shared.SlowUpdate {
		return a.mismatch(saw, consequence)
	}
	return a.ok(saw)
}
