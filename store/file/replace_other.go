//go:build !linux

package file

import "os"

// replace moves temp to path in one step.
func replace(temp, path string) error { return os.Rename(temp, path) }
