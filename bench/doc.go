// Package bench compares harborkit with other HTTP clients. It is a module of its
// own, so that they stay out of the go.mod of harborkit's users.
//
// From the repository's root, this prints both tables of docs/figures.md:
//
//	go -C bench test -bench .
//
// The test plays the pacing workloads in virtual time, and the benchmarks measure
// speed and memory in real time. Add -svg ../docs/pacing.svg to redraw the chart.
package bench
