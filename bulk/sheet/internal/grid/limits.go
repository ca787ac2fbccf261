package grid

import "fmt"

// MaxDepth is how deep a value, or a workbook's XML, may be nested.
const MaxDepth = 64

// ErrTooDeep is the error for passing MaxDepth.
var ErrTooDeep = fmt.Errorf("it is nested deeper than the limit of %d levels", MaxDepth)
