//go:build !unix

package proxy

import "os"

var otherSignals []os.Signal

// A witness has nothing to do here, as a Windows console signals all of its processes.
type witness struct{}

func startWitness() witness { return witness{} }

func (witness) missedBy(*os.Process, []os.Signal) []os.Signal { return nil }

func (witness) stop() {}
