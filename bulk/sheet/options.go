package sheet

import (
	"cmp"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/harborkit/harborkit"
	"github.com/harborkit/harborkit/bulk"
	"github.com/harborkit/harborkit/internal/plain"
	"github.com/harborkit/harborkit/internal/route"
)

// Options say how to read a file and where its rows go. Path and Key are required.
type Options struct {
	// Path is the collection, which is listed by GET and added to by POST. It may
	// hold {column}: each value of that column is then a collection of its own, and
	// the column is not sent.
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
	// Columns maps a header to the field that it stands for, which may end in a type.
	Columns map[string]string
	// Ignore lists the columns that are left out of every request and comparison.
	Ignore []string
	// Omit lists the fields that an update neither compares nor sends.
	Omit []string
	// WriteOnly and AcceptStored are as in [bulk.Reconciler].
	WriteOnly, AcceptStored []string
	// ClearEmpty makes a cell stand for null even if it was always empty.
	ClearEmpty bool
	// Unordered lets the creates in one collection overlap. Otherwise they start one
	// at a time, in the file's order.
	Unordered bool

	// Delete removes the records whose rows have been removed.
	Delete bool
	// MaxDeletes is required with Delete, and counts all collections together.
	MaxDeletes int
	// DeleteAfterFailure and SkipDuplicates are as in [bulk.Syncer].
	DeleteAfterFailure, SkipDuplicates bool

	// Base names what remembers the last sync. If [Read] is given an [os.File], it is by
	// default [BaseOf] that file, and otherwise there is none. With State it must be named.
	Base string
	// These are as in [bulk.Reconciler].
	State                                                    bulk.State
	ForceConflicts, Overwrite, Adopt, Restart, DryRun, Check bool
	LockDir                                                  string

	// Encoding names that of a text file with no byte order mark, such as
	// "windows-1252". By default it is UTF-8.
	Encoding string
	// Sheet names a workbook's sheet. By default it is the one visible sheet that
	// has the key column. If several have it, one must be named.
	Sheet string

	// Workers, Stop, OnProgress and OnResult are as in [bulk.Reconciler].
	Workers    int
	Stop       <-chan struct{}
	OnProgress func(bulk.Progress)
	OnResult   func(Change, bulk.Result)

	recalled settings // by [Recall]
}

// Recalling is for a caller who cannot build on the result of [Recall], as a command's flags
// are set before its base is known, and who has copied what it wants from that into o. It returns
// o with their Base and State. Like them, it lets the file lack a column that they name.
func (o Options) Recalling(recalled Options) Options {
	o.Base = recalled.Base
	o.State = recalled.State
	o.recalled = recalled.recalled
	return o
}

// errNoBaseName keeps two people's links.csv from sharing a base by accident.
var errNoBaseName = plain.Errorf("with a state, %s must name the base", plain.Option("Base"))

// complete names the key by its field, and checks what reading a file needs.
func (o *Options) complete() error {
	o.Key = parseHeader(o.Key).name // It may be spelled as its header is, with a type.
	for header, field := range o.Columns {
		if parseHeader(header).name == o.Key {
			o.Key = parseHeader(field).name
			break
		}
	}
	switch {
	case o.Path == "" || o.Key == "":
		return plain.Errorf("both %s and %s are needed", plain.Option("Options.Path"), plain.Option("Options.Key"))
	case o.State != nil && o.Base == "":
		return errNoBaseName
	case slices.Contains(route.Placeholders(o.Path), o.Key):
		return plain.Errorf("the column %s cannot be both the key and in %s, where it is not sent",
			plain.Quote(o.Key), plain.Option("Options.Path"))
	}
	return nil
}

// checkEncoding refuses a remembered encoding for a file that has since been saved as UTF-8.
// Nearly any bytes are valid in the others, so its text would be garbled in silence.
func (o *Options) checkEncoding(data []byte) error {
	isRecalled := o.Encoding != "" && o.Encoding == o.recalled.Encoding
	isUTF8 := utf8.Valid(data) && utf8.RuneCount(data) < len(data)
	if !isRecalled || !isUTF8 {
		return nil
	}
	asNamed, _ := decodeText(data, o.Encoding) // A failure gives no text.
	asUTF8, _ := decodeText(data, "")
	if asNamed == asUTF8 {
		return nil
	}
	return plain.Errorf("the file was %s at its last sync, and now looks like UTF-8: if it is, set %s to utf-8", plain.Line(o.Encoding), plain.Option("Options.Encoding"))
}

// keyHeader returns what the file calls the key column.
func (o *Options) keyHeader() string {
	for _, header := range slices.Sorted(maps.Keys(o.Columns)) {
		if parseHeader(o.Columns[header]).name == o.Key {
			return parseHeader(header).name
		}
	}
	return o.Key
}

func (o *Options) idField() string { return cmp.Or(o.IDField, "id") }

func (o *Options) routes() harborkit.Routes {
	r := harborkit.Routes{Path: o.Path, ItemPath: o.UpdatePath, UpdateMethod: o.UpdateMethod, Key: o.Key, Paging: o.Paging}
	if o.IDField != "id" { // A listing finds that one by itself, and does without it if need be.
		r.IDField = o.IDField
	}
	return r
}

func (o *Options) reconciler() bulk.Reconciler {
	return bulk.Reconciler{
		Base: o.Base, State: o.State, Check: o.Check, WriteOnly: o.WriteOnly, Adopt: o.Adopt, Restart: o.Restart, ForceConflicts: o.ForceConflicts, Overwrite: o.Overwrite,
		ClearEmpty: o.ClearEmpty, Delete: o.Delete, MaxDeletes: o.MaxDeletes, DeleteAfterFailure: o.DeleteAfterFailure,
		SkipDuplicates: o.SkipDuplicates, Unordered: o.Unordered, DryRun: o.DryRun, LockDir: o.LockDir,
		Workers: o.Workers, Stop: o.Stop, OnProgress: o.OnProgress, OnResult: o.OnResult,
	}
}
