package freefiletools

// For the tests of the parsers.
var (
	CutOff      = cutOff
	EntryHeader = entryHeader
	ParseEntry  = parseEntry
)
