// Package sheet syncs the rows of a spreadsheet to collections of JSON records,
// as "harborkit sync" does, and writes records as a workbook.
//
// [Read] checks a file, [Table.Plan] compares it with the server's listings, and
// [Plan.Apply] makes the changes. Only the last writes anything. There is no
// journal: to finish after a failure or a crash, do all three again.
//
// # Cells
//
// A cell is text, so 007 stays "007", unless its header ends in :number, :bool or
// :json. The suffix is no part of the field's name. Only the file's columns are
// compared, and an empty cell is neither compared nor sent. In JSON Lines, values
// keep their types, an absent field is not compared, and a row is a line.
//
// Numbers keep every digit, and are compared by value. Where semicolons or tabs
// separate the cells, a decimal comma is understood. A spelling that could be read
// in two ways, such as 1,234, is refused. A workbook's dates become ISO 8601, and
// a cell that is merged downwards stands in each of its rows.
//
// A formula gives its saved result. A :bool is true, false, yes, no, 1 or 0. 1.234
// has two readings with semicolons, or with tabs and a decimal comma elsewhere.
//
// # Routes
//
// LinkHarbor documents no routes that write, so [Options] names them. Assumption:
// setting a record's fields twice by PATCH or PUT is the same as doing it once.
package sheet
