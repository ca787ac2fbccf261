//go:build !unix

package proxy

import "os"

var otherSignals []os.Signal

// fromTerminal is always true, as a Windows console tells all of its processes.
func fromTerminal(os.Signal) bool { return true }
