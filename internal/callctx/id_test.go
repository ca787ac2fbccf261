package callctx

import "testing"

// A job resumed by a later release must send the ids that this one would.
func TestIDsArePinned(t *testing.T) {
	ctx := WithSeed(t.Context(), "seed")
	for _, want := range []string{"ed18da3d59bb91456172b70db76ca5ae", "ae6cadaa355bbc85ea7f32eae6fe9c0b"} {
		if got, _ := NextID(ctx, "name"); got != want {
			t.Errorf("id = %s, want %s", got, want)
		}
	}
}
