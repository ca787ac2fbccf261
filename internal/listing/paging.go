package listing

// Paging is what a harborkit.Paging holds.
type Paging struct {
	Style       Style
	Field       string // that holds the cursor
	Param       string // of the query, that takes the position
	In, IDField string
}

// A Style is a way to ask for the next response. The functions of package harborkit with these names describe them.
type Style int

// The styles.
const (
	ByLink Style = iota
	ByCursor
	ByPage
	ByOffset
	ByLastID
	Unpaged
)

// LacksName reports whether a name that the style needs is empty.
func (p Paging) LacksName() bool {
	needsParam := p.Style != ByLink && p.Style != Unpaged
	return needsParam && p.Param == "" || p.Style == ByCursor && p.Field == ""
}
