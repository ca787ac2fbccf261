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
//   - :date is ISO 8601, day.month.year, year/month/day, or has its month in English as
//     in 4 Mar 2027. It may have a time, and is sent as ISO 8601. Other dates with
//     slashes are refused, and so are years of two digits.
//   - :url is the address of a cell's link, or the cell's text if that is an address.
//   - :json is any JSON value.
//
// With no suffix, a column is :number, :bool or :date if all of its listed values are, and
// otherwise text, so 007 stays "007". A suffix that is nearly one of these, such as
// :numbr, is refused. To name a field such as og:url that no record has yet, write og:url:text.
//
// A header with dots, such as style.color, names a key of an object, at any depth. That
// is so where the listed records have the field style, as an object or only as null, and no
// field named style.color. Such a column cannot be the key, or stand beside a column style.
//
// Only the file's columns are compared, and CRLF is the same as LF. A cell that has been
// emptied since the last sync sends null, and one that was always empty leaves its field
// alone. In JSON Lines a row is a line, values keep their types, and the columns are the
// fields that any line has.
//
// # What is refused
//
// Unless its column is :text, a cell may not hold what a spreadsheet writes in place of
// a value: an error such as #N/A in those four languages, or a long number cut to
// 1.23457E+11.
//
// A date may not be the number 0, which a formula gives for an empty cell, and which
// a spreadsheet shows as a day in December 1899.
//
// Totals and notes under a table must not become records. These rows are refused, unless
// they have an id or a cell with no digit:
//
//   - one whose key has a word such as Total, and one of whose figures is the sum of the rows above,
//     give or take 2% for rounding;
//   - a last one with such a key, if it leaves empty a column that the others fill;
//   - a last one whose figures are all sums, if it also leaves such a gap, or has the only key
//     with a capital, or has a word for its key and at least three rows above it. If its only figures
//     are 1, 2 and 3, it needs both the gap and the capital;
//   - a last one whose key ends in a word such as Total, and does not begin with a small letter, even
//     if its figures do not add up.
//
// A row of the last two kinds is a record if the server has its key.
//
// A row at the end that has only a key is refused if it follows a total. With no total above it, it
// is refused if its key has a space and is new to the server, the rows above are all filled in,
// and either their keys have no space or an empty row sets it apart. The first row is always a record.
//
// # Limits
//
// A file is refused as soon as it passes one of these, and so is an export that would:
//
//   - 128 MiB for the file, and as much for the text of its cells, which counts each
//     copy of a shared string, a link or a merged cell;
//   - 1,048,576 rows and 16,384 columns, as in a spreadsheet;
//   - 5 million filled cells, and 20 million with the empty ones;
//   - 1 MiB for a cell, and 4 MiB for a row of a text file;
//   - 64 levels of nesting, in a value or in a workbook's XML.
//
// A workbook may have 1,000 sheets and 65,536 parts, and unpack to 1 GiB. What is read of it
// may have 5 million rows and 30 million XML elements. It may have 5 million shared strings,
// 1,048,576 styles, as many links and merged ranges, and 10,000 number formats of 1 KiB each.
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
