package file

import (
	"os"

	"golang.org/x/sys/unix"
)

// replace moves temp to path in one step. It swaps the two where it can, because
// ext4 writes a file to the disk when it is renamed over another, which makes an
// update several times slower.
func replace(temp, path string) error {
	if err := unix.Renameat2(unix.AT_FDCWD, temp, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE); err != nil {
		return os.Rename(temp, path) // There is no old file, or the file system cannot swap.
	}
	_ = os.Remove(temp) // If the old value stays, the next write removes it.
	return nil
}
