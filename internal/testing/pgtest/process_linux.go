package pgtest

import (
	"os"
	"syscall"
)

// nobody runs the server when the test runs as root, which PostgreSQL refuses to be.
const nobody = 65534

func processAttributes() *syscall.SysProcAttr {
	attributes := &syscall.SysProcAttr{Pdeathsig: syscall.SIGQUIT} // A test that is killed leaves no server.
	if os.Geteuid() == 0 {
		attributes.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	return attributes
}

// handOver gives dir to the user who runs the server.
func handOver(dir string) error {
	if os.Geteuid() != 0 {
		return nil
	}
	return os.Chown(dir, nobody, nobody)
}
