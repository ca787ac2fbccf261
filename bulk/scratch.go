package bulk

import "os"

// newScratch returns a temporary file that, where the system allows, already has
// no name, so that not even a killed process leaves it behind. discard ends it.
func newScratch() (f *os.File, discard func(), err error) {
	if f, err = os.CreateTemp("", "harborkit-bulk-"); err != nil {
		return nil, nil, err
	}
	named := os.Remove(f.Name()) != nil
	return f, func() {
		_ = f.Close() // Nothing in it is wanted.
		if named {
			_ = os.Remove(f.Name())
		}
	}, nil
}
