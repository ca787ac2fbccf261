// Package sheet syncs the rows of a spreadsheet to collections of JSON records,
// as "harborkit sync" does, and writes records as a workbook.
//
// [Read] checks a file, [Table.Plan] merges it with the server's listings as
// [bulk.Reconcile] does, and the plan's Apply makes the changes. Only the last writes
// anything. To finish after a failure or a crash, do all three again. [Export] saves
// a collection as a file to edit.
//
// # Columns
//
// A header names a field. If it differs from a listed field, the key or a column of
// the path only in letter case, it is that one. It may end in a type:
//
//   - :text is sent as it is.
//   - :number keeps every digit, and is compared by value. It may have a decimal comma.
//     1,234 could be read in two ways, and is refused. So is 1.234 in a file with
//     semicolons, or with a decimal comma in another number.
//   - :bool is true, false, yes, no, 1 or 0, or what a spreadsheet writes for true and
//     false in Polish, German or Czech.
//   - :date is ISO 8601, day.month.year or year/month/day, with or without a time, and
//     is sent as ISO 8601. Other dates with slashes are refused.
//   - :url is the address of a cell's link, or the cell's text if that is an address.
//   - :json is any JSON value.
//
// With no suffix, a column is :number or :bool if all of its listed values are, and
// otherwise text, so 007 stays "007". A suffix that is nearly one of these, such as
// :numbr, is refused. To name a field such as og:url that no record has yet, write og:url:text.
//
// Only the file's columns are compared, an empty cell is neither compared nor sent, and
// CRLF is the same as LF. In JSON Lines, values keep their types, an absent field is not
// compared, and a row is a line.
//
// # What is refused
//
// Unless its column is :text, a cell may not hold what a spreadsheet writes in place of
// a value: an error such as #N/A in those four languages, or a long number cut to
// 1.23457E+11.
//
// The last row is taken for a total if it has only figures beside its key, and shows two
// of three signs: the key is a word such as Total, the figures are their columns' sums,
// or it leaves empty a column that every other row fills. Moved up, it is a record.
//
// # Workbooks
//
// A date becomes ISO 8601. A number has all its digits, however few are shown, and as
// text keeps the zeros and marks of a format such as 00-000 or ###-###. A cell that is merged
// downwards stands in each of its rows. Hidden rows and columns count like the rest.
//
// A formula gives its saved result. It is refused if it has none, if that is an error,
// or if that is 0 or empty in a workbook that asks to be calculated on opening, as
// libraries write them. A link in a column with no suffix gives its text if that is an
// address, and is otherwise refused.
//
// # Routes
//
// LinkHarbor documents no routes that write, so [Options] names them. Assumption:
// setting a record's fields twice by PATCH or PUT is the same as doing it once.
package sheet
