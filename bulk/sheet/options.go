package sheet

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/plain"
)

// Options say how to read a file and where its rows go. Path and Key are required.
type Options struct {
	// Path is the collection, which is listed by GET and added to by POST, at most
	// once. It may hold {column}: each value of that column is then a collection of
	// its own, and the column is not sent.
	Path string
	// Paging says how the listing is paged.
	Paging harborkit.Paging
	// Key is the column that matches a row to a record within its collection. Space
	// around a key makes no difference.
	Key string

	// UpdatePath is where updates and deletes go: by default, Path/{id}. It may also
	// hold the columns of Path, and other fields of the listed record.
	UpdatePath string
	// UpdateMethod is PATCH, the default, or POST, which send the changed fields; or
	// PUT, which sends the listed record with the row laid over it.
	UpdateMethod string
	// IDField is the field that fills {id}: by default "id". Unless it is the key,
	// its column is never compared or sent.
	IDField string
	// Omit lists the fields that an update neither compares nor sends.
	Omit []string
	// ClearEmpty makes an empty cell stand for null.
	ClearEmpty bool
	// Unordered lets the creates in one collection overlap. Otherwise they start one
	// at a time, in the file's order.
	Unordered bool

	// Delete removes the records that no row has. If Path holds a column, that is
	// only in the collections that the file names.
	Delete bool
	// MaxDeletes is required with Delete, and counts all collections together.
	MaxDeletes int
	// DeleteAfterFailure and SkipDuplicates are as in [bulk.Syncer].
	DeleteAfterFailure, SkipDuplicates bool

	// Encoding names that of a text file with no byte order mark, such as
	// "windows-1252". By default it is UTF-8.
	Encoding string
	// Sheet names a workbook's sheet. By default it is the one visible sheet that
	// has the key column. If several have it, one must be named.
	Sheet string

	// Workers, Stop, OnProgress and OnResult are as in [bulk.Job], and serve [Plan.Apply].
	Workers    int
	Stop       <-chan struct{}
	OnProgress func(bulk.Progress)
	OnResult   func(Change, bulk.Result)
}

// complete fills in the defaults, and checks what can be checked without a file.
func (o *Options) complete() error {
	o.Key = parseHeader(o.Key).name // It may be spelled as its header is, with a type.
	o.IDField = cmp.Or(o.IDField, "id")
	o.UpdateMethod = strings.ToUpper(cmp.Or(o.UpdateMethod, http.MethodPatch))
	columns := placeholders(o.Path)
	ownPath := slices.ContainsFunc(placeholders(o.UpdatePath), func(name string) bool {
		return name == "id" || !slices.Contains(columns, name)
	})
	switch {
	case o.Path == "" || o.Key == "":
		return plain.Errorf("both %s and %s are needed", plain.Option("Options.Path"), plain.Option("Options.Key"))
	case slices.Contains(columns, o.Key):
		return plain.Errorf("the column %s cannot be both the key and in %s, where it is not sent",
			quote(o.Key), plain.Option("Options.Path"))
	case !fillable(o.Path) || !fillable(o.UpdatePath):
		return errors.New(`a path may have braces only around a name, and before any "?" (write a plain "{" as %7B)`)
	case o.UpdatePath != "" && !ownPath:
		return plain.Errorf("every record would have the same %s: put {id} in it", plain.Option("Options.UpdatePath"))
	case !slices.Contains([]string{http.MethodPatch, http.MethodPut, http.MethodPost}, o.UpdateMethod):
		return plain.Errorf("the method %s cannot update a record: %s is PATCH, PUT or POST",
			quote(o.UpdateMethod), plain.Option("Options.UpdateMethod"))
	case o.Delete && o.MaxDeletes < 1:
		return plain.Errorf("deleting needs a limit: set %s to 1 or more", plain.Option("Options.MaxDeletes"))
	}
	return nil
}
