// Package bench compares harborkit with other HTTP clients. It is a module of its
// own, so that they stay out of the go.mod of harborkit's users.
//
// From the repository's root, this prints the first three tables of docs/figures.md:
//
//	TMPDIR=/dev/shm go -C bench test -bench . -timeout 30m
//
// The test plays the pacing workloads in virtual time, and the benchmarks measure
// speed and memory in real time. TMPDIR keeps the journals of a million items off
// the disk; without a folder in memory, add -skip BulkHeap. Add -svg ../docs/pacing.svg to redraw the chart.
package bench
