package listing

import (
	"errors"
	"iter"
)

// ErrChanged ends the error of a listing that may come whole if it is read again.
var ErrChanged = errors.New("if the listing was changing, try again; otherwise check the style of paging and its names")

// Collect returns what read does, which is to read a whole listing. If the listing
// changed meanwhile it starts again, twice at most.
func Collect[T any](read func() (T, error)) (T, error) {
	const maxRestarts = 2
	for restarts := 0; ; restarts++ {
		all, err := read()
		if !errors.Is(err, ErrChanged) || restarts == maxRestarts {
			return all, err
		}
	}
}

// CollectAll is [Collect] for the items of a listing, which begin starts anew each time.
func CollectAll[T any](begin func() iter.Seq2[T, error]) ([]T, error) {
	return Collect(func() ([]T, error) {
		items := []T{}
		for item, err := range begin() {
			if err != nil {
				return nil, err
			}
			items = append(items, item)
		}
		return items, nil
	})
}
