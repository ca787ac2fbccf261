package xlsx

import "github.com/harborkit/harborkit/bulk/sheet/internal/grid"

// The limits on a workbook, beside those that package grid sets on any table.
const (
	maxUnpackedBytes = 1 << 30
	maxParts         = 1 << 16
	maxSheets        = 1000
	maxRowsRead      = 5_000_000  // of all the sheets that are searched or read, with the empty rows
	maxElements      = 30_000_000 // of all the XML that is read; a filled cell takes up to five
	maxListLength    = 1 << 20    // of the styles, the relationships, and the links and merged ranges
	maxFormats       = 10_000     // Excel allows about 250
	maxFormatBytes   = 1 << 10    // Excel allows 255 characters
	maxAreaWork      = 20_000_000 // the rows and cells that links and merged ranges reach, in all

	// maxTokenBytes bounds one tag or one run of text, as it is written. An escape takes up to 7 bytes.
	maxTokenBytes = 8 * grid.MaxCellBytes
)

const (
	errUnpackedTooLarge grid.LimitError = "the workbook unpacks to over the limit of 1 GiB"
	errTooManyParts     grid.LimitError = "the workbook is over the limit of 65,536 parts"
	errTooManySheets    grid.LimitError = "the workbook is over the limit of 1,000 sheets"
	errTooManyRowsRead  grid.LimitError = "the workbook's sheets are over the limit of 5 million rows in all: name the one to read, or delete the others"
	errTooManyElements  grid.LimitError = "the workbook is over the limit of 30 million XML elements: delete the formatted rows and columns that hold nothing, or save the sheet as CSV"
	errTooManyStyles    grid.LimitError = "the workbook is over the limit of 1,048,576 styles or 10,000 number formats: save the sheet as CSV"
	errFormatTooLong    grid.LimitError = "a number format is over the limit of 1,024 bytes"
	errTooManyAreas     grid.LimitError = "the sheet is over the limit of 1,048,576 links and merged ranges: remove some"
	errAreasTooLarge    grid.LimitError = "the sheet's links and merged ranges are over the limit of 20 million rows and cells in all: remove some"
	errXMLTooDeep       grid.LimitError = "the workbook's XML is nested deeper than the limit of 64 levels"
)
